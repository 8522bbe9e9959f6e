#include "formats/text/spelling.h"

#include "base/memory.h"

static bool read_boolean(lm_bytes text, lamina_value *value, lm_remarks *remarks) {
    static const struct {
        const char *word;
        bool truth;
        uint8_t short_word;
    } words[] = {
        {"true", true, 0}, {"false", false, 0}, {"yes", true, 0},    {"no", false, 0},
        {"t", true, LM_T}, {"f", false, LM_F},  {"y", true, LM_Y},   {"n", false, LM_N},
        {"1", true, 0},    {"0", false, 0},     {"on", true, LM_ON}, {"off", false, LM_OFF},
    };
    for (size_t i = 0; i < LM_LENGTH(words); i++) {
        if (!lm_is_word(text, words[i].word)) continue;
        value->integer = words[i].truth;
        remarks->loose |= lm_is_digit(text.data[0]);
        remarks->clues |= words[i].short_word;
        remarks->weak |= words[i].short_word != 0 || lm_is_word(text, "no"); /* Also a country. */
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
        return lm_spelling_read_time(text, notation, value, remarks);
    default:
        return lm_spelling_read_number(text, notation, value, remarks);
    }
}

bool lm_spelling_may_be(lm_bytes text, lamina_kind kind, lm_notation notation, lm_remarks *remarks) {
    for (int attempt = 0; attempt < 2; attempt++) {
        lamina_value value;
        notation.decimal_mark = attempt == 0 ? '.' : ',';
        notation.day_first = attempt == 0;
        *remarks = (lm_remarks){0};
        if (lm_spelling_read(text, (lamina_type){.kind = kind}, notation, &value, remarks)) return true;
    }
    return false;
}

bool lm_spelling_is_missing(lm_bytes text) {
    static const char *const words[] = {"", "NA", "N/A", "n/a", "#N/A", "NULL", "Null", "null", "\\N"};
    if (text.size > strlen("NULL")) return false;
    for (size_t i = 0; i < LM_LENGTH(words); i++) {
        if (lm_bytes_equal(text, lm_bytes_of(words[i]))) return true;
    }
    return false;
}

bool lm_spelling_is_totals_label(lm_bytes text) {
    static const char *const words[] = {"total",  "totals",      "subtotal",      "sum",
                                        "summe",  "somme",       "totale",        "totaal",
                                        "gesamt", "grand total", "gesamtergebnis"};
    /* Every row of a file comes here, and few get further. */
    if (text.size == 0) return false;
    char initial = lm_lower(text.data[0]);
    if (initial != 't' && initial != 's' && initial != 'g') return false;
    if (text.data[text.size - 1] == ':') text.size--;
    for (size_t i = 0; i < LM_LENGTH(words); i++) {
        if (lm_is_word(text, words[i])) return true;
    }
    return false;
}
