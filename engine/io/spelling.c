#include "io/spelling.h"

#include "base/memory.h"

static bool read_boolean(lm_bytes text, lamina_value *value, lm_remarks *remarks) {
    static const struct {
        const char *word;
        bool truth;
        bool loose;
    } words[] = {
        {"true", true, false}, {"false", false, false}, {"yes", true, false}, {"no", false, false},
        {"t", true, true},     {"f", false, true},      {"y", true, true},    {"n", false, true},
        {"1", true, true},     {"0", false, true},      {"on", true, true},   {"off", false, true},
    };
    for (size_t i = 0; i < LM_LENGTH(words); i++) {
        if (!lm_is_word(text, words[i].word)) continue;
        value->integer = words[i].truth;
        remarks->loose |= words[i].loose;
        remarks->weak |= lm_is_word(text, "no"); /* Also a country, and a language. */
        return true;
    }
    return false;
}

bool lm_spelling_read(lm_bytes text, lamina_type type, lm_notation notation, lamina_value *value,
                      lm_remarks *remarks) {
    *value = (lamina_value){.type = type};
    switch (type.kind) {
    case LAMINA_BOOLEAN:
        return read_boolean(text, value, remarks);
    case LAMINA_DATE:
    case LAMINA_TIMESTAMP:
        return lm_spelling_read_time(text, notation.day_first, value, remarks);
    default:
        return lm_spelling_read_number(text, notation.decimal_mark, value, remarks);
    }
}

bool lm_spelling_is_missing(lm_bytes text) {
    static const char *const words[] = {"", "NA", "N/A", "#N/A", "NULL", "Null", "null", "\\N"};
    if (text.size > strlen("NULL")) return false;
    for (size_t i = 0; i < LM_LENGTH(words); i++) {
        if (lm_bytes_equal(text, lm_bytes_of(words[i]))) return true;
    }
    return false;
}
