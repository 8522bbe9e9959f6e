#include "formats/text/spelling.h"

#include "base/memory.h"
#include "formats/text/spelling_number.h"
#include "formats/text/spelling_time.h"

static bool read_boolean(lm_bytes text, lm_reading *reading) {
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
        reading->value.integer = words[i].truth;
        reading->loose |= lm_is_digit(text.data[0]);
        reading->clues |= words[i].short_word;
        reading->weak |= words[i].short_word != 0 || lm_is_word(text, "no"); /* Also a country. */
        return true;
    }
    return false;
}

bool lm_spelling_read(lm_bytes text, lamina_type type, lm_notation notation, lm_reading *reading) {
    *reading = (lm_reading){.value.type = type};
    switch (type.kind) {
    case LAMINA_BOOLEAN:
        return read_boolean(text, reading);
    case LAMINA_DATE:
    case LAMINA_TIMESTAMP:
        return lm_spelling_read_time(text, notation, reading);
    default:
        return lm_spelling_read_number(text, notation, reading);
    }
}

bool lm_spelling_may_be(lm_bytes text, lamina_kind kind, lm_notation notation, lm_reading *reading) {
    for (int attempt = 0; attempt < 2; attempt++) {
        notation.decimal_mark = attempt == 0 ? '.' : ',';
        notation.day_first = attempt == 0;
        if (lm_spelling_read(text, (lamina_type){.kind = kind}, notation, reading)) return true;
    }
    return false;
}

bool lm_spelling_is_value(lm_bytes text) {
    static const lamina_kind kinds[] = {LAMINA_DOUBLE, LAMINA_TIMESTAMP, LAMINA_BOOLEAN};
    for (size_t i = 0; i < LM_LENGTH(kinds); i++) {
        lm_reading reading;
        if (lm_spelling_may_be(text, kinds[i], (lm_notation){0}, &reading) && !reading.loose && !reading.weak)
            return true;
    }
    return false;
}

static bool is_full_width_digit(lm_bytes text, size_t at) {
    lm_accept_bytes(&text, at);
    return lm_accept_text(&text, "\xef\xbc") && text.size > 0 && (uint8_t)text.data[0] >= 0x90 &&
           (uint8_t)text.data[0] <= 0x99;
}

bool lm_spelling_is_word(lm_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (lm_is_digit(text.data[i]) || is_full_width_digit(text, i)) return lm_is_word(text, "#DIV/0!");
    }
    double real = 0;
    return !lm_spelling_read_nonfinite(text, &real);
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
