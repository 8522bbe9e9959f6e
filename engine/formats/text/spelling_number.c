#include "formats/text/spelling_number.h"

#include "base/cast.h"
#include "base/memory.h"
#include "base/real.h"

#include <glib.h>
#include <math.h>

enum { LONGEST_GROUPED = 64, GROUP_DIGITS = 3 };

#define MINUS_SIGN "\xe2\x88\x92"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define CURLY_APOSTROPHE "\xe2\x80\x99"

/* The separator of thousands that `text` starts with, or NULL. */
static const char *find_separator(lm_bytes text, char mark) {
    const char *const separators[] = {mark == '.' ? "," : ".", " ", NO_BREAK_SPACE,
                                      NARROW_NO_BREAK_SPACE,   "'", CURLY_APOSTROPHE};
    for (size_t i = 0; i < LM_LENGTH(separators); i++) {
        if (lm_accept_text(&text, separators[i])) return separators[i];
    }
    return NULL;
}

/* Telephone numbers and lists have ordinary spaces too, but only an amount has decimals or a currency. */
static void remark_on_groups(const char *separator, lm_bytes first, bool is_amount, lm_reading *reading) {
    reading->notated |= *separator == ',' || *separator == '.';
    if (*separator != ' ') return;
    reading->weak |= !is_amount;
    reading->clues |= is_amount || first.size < GROUP_DIGITS ? LM_SPACED_LIKE_NUMBER : LM_SPACED_LIKE_LIST;
}

static void append(char *plain, size_t *size, lm_bytes bytes) {
    memcpy(plain + *size, bytes.data, bytes.size);
    *size += bytes.size;
}

/* East Asian keyboards type the characters from '+' to '9' at full width, as U+FF0B to U+FF19. */
static lm_bytes narrow(lm_bytes text, char narrowed[LONGEST_GROUPED]) {
    enum { FULL_WIDTH_PLUS = 0x8b, FULL_WIDTH_NINE = 0x99 }; /* The last of their three bytes. */
    size_t size = 0;
    while (text.size > 0) {
        uint8_t last = text.size > 2 ? (uint8_t)text.data[2] : 0;
        bool is_wide =
            last >= FULL_WIDTH_PLUS && last <= FULL_WIDTH_NINE && lm_accept_text(&text, "\xef\xbc");
        narrowed[size++] = (char)(is_wide ? '+' + last - FULL_WIDTH_PLUS : text.data[0]);
        lm_accept_bytes(&text, 1);
    }
    return (lm_bytes){narrowed, size};
}

static bool drop_suffix(lm_bytes *text, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = text->size >= size && memcmp(text->data + text->size - size, suffix, size) == 0;
    if (found) text->size -= size;
    return found;
}

static bool accept_minus(lm_bytes *text, bool accounting) {
    if (lm_accept(text, '-') || lm_accept_text(text, MINUS_SIGN)) return true;
    if (!accounting || text->size == 0) return false;
    return drop_suffix(text, "-") || (text->data[0] == '(' && drop_suffix(text, ")") && lm_accept(text, '('));
}

/* The currency sign that the text starts with, or 0. */
static uint16_t find_currency(lm_bytes text) {
    if (text.size == 0 || (text.data[0] != '$' && (uint8_t)text.data[0] < 0x80)) return 0;
    gunichar sign = g_utf8_get_char_validated(text.data, (gssize)text.size);
    return sign <= UINT16_MAX && g_unichar_type(sign) == G_UNICODE_CURRENCY_SYMBOL ? (uint16_t)sign : 0;
}

/* Takes a currency sign off either end of the text, with the space beside it. */
static uint16_t accept_currency(lm_bytes *text) {
    static const char *const spaces[] = {NO_BREAK_SPACE, NARROW_NO_BREAK_SPACE};
    if (text->size == 0) return 0;
    size_t last = text->size - 1;
    while (last > 0 && (text->data[last] & 0xc0) == 0x80) last--;
    uint16_t sign = find_currency(*text);
    if (sign != 0) {
        lm_accept_bytes(text, (size_t)g_unichar_to_utf8(sign, NULL));
    } else {
        sign = find_currency((lm_bytes){text->data + last, text->size - last});
        if (sign == 0 || last + (size_t)g_unichar_to_utf8(sign, NULL) != text->size) return 0;
        text->size = last;
    }
    for (size_t i = 0; i < LM_LENGTH(spaces); i++) {
        if (!lm_accept_text(text, spaces[i])) drop_suffix(text, spaces[i]);
    }
    *text = lm_trim(*text);
    return sign;
}

/* Rewrites `*text` into `plain` in ASCII, with only its minus, digits and decimal mark. */
static bool simplify(lm_bytes *text, lm_notation notation, char plain[LONGEST_GROUPED], lm_reading *reading) {
    if (text->size == 0 || text->size > LONGEST_GROUPED) return false;
    char narrowed[LONGEST_GROUPED];
    lm_bytes rest = narrow(*text, narrowed);
    size_t size = 0;
    bool negative = accept_minus(&rest, notation.accounting);
    reading->currency = accept_currency(&rest);
    if (!negative && reading->currency != 0) negative = accept_minus(&rest, notation.accounting);
    if (negative) plain[size++] = '-';
    const lm_bytes first = lm_accept_all(&rest, lm_is_digit);
    if (first.size == 0 && (rest.size == 0 || rest.data[0] != notation.decimal_mark)) return false;
    append(plain, &size, first);
    const char *separator = find_separator(rest, notation.decimal_mark);
    while (separator != NULL && lm_accept_text(&rest, separator)) {
        lm_bytes group = lm_accept_all(&rest, lm_is_digit);
        if (first.size > GROUP_DIGITS || first.data[0] == '0' || group.size != GROUP_DIGITS) return false;
        append(plain, &size, group);
    }
    if (separator != NULL)
        remark_on_groups(separator, first, rest.size > 0 || reading->currency != 0, reading);
    append(plain, &size, rest);
    *text = (lm_bytes){plain, size};
    return true;
}

bool lm_spelling_read_nonfinite(lm_bytes text, double *real) {
    bool negative = !lm_accept(&text, '+') && lm_accept(&text, '-');
    if (lm_is_word(text, "nan")) {
        *real = NAN;
        return true;
    }
    *real = negative ? -INFINITY : INFINITY;
    return lm_is_word(text, "inf") || lm_is_word(text, "infinity");
}

/* `integral` is true if the numeral is digits only. */
static bool read_real(const lm_numeral *numeral, bool integral, lm_reading *reading) {
    const lamina_kind kind = reading->value.type.kind;
    if (!lm_real_from_numeral(numeral, kind, &reading->value.real)) return false;
    const double real = reading->value.real;
    int64_t integer = 0;
    bool is_bigint = integral && lm_fixed_round(lm_fixed_from_numeral(numeral, 0), &integer);
    /* Long runs of digits are names as often as amounts, so even the zeros at their end count. */
    reading->rounded =
        is_bigint ? real >= 0x1p63 || (int64_t)real != integer : !lm_real_keeps_digits(real, kind, numeral);
    reading->is_code |= integral && (reading->rounded || !is_bigint);
    return true;
}

static bool read_fixed(const lm_numeral *numeral, bool integral, lm_reading *reading) {
    const lamina_type type = reading->value.type;
    const lm_fixed fixed = lm_fixed_from_numeral(numeral, type.scale);
    if (type.kind == LAMINA_DECIMAL) {
        lm_int128 units = 0;
        if (!lm_fixed_round_wide(fixed, type.precision, &units)) return false;
        reading->value = lm_value_of_units(type, units, reading->room);
        reading->rounded = fixed.inexact;
        return true;
    }
    const lm_integer_range range = lm_type_range(type);
    int64_t *integer = &reading->value.integer;
    reading->loose = !integral;
    return !fixed.inexact && lm_fixed_round(fixed, integer) && *integer >= range.least &&
           *integer <= range.most;
}

static void count_digits(const lm_numeral *numeral, bool integral, lm_reading *reading) {
    const lm_significand significand = lm_numeral_significand(numeral);
    const int64_t whole_digits = (int64_t)significand.count + significand.exponent;
    reading->whole_digits = (int)CLAMP(whole_digits, integral ? 1 : 0, LAMINA_MAX_PRECISION + 1);
    reading->places = (int)CLAMP(-significand.exponent, 0, LAMINA_MAX_PRECISION + 1);
}

bool lm_spelling_read_number(lm_bytes text, lm_notation notation, lm_reading *reading) {
    const char mark = notation.decimal_mark;
    bool is_real = lm_type_storage(reading->value.type) == LM_REALS;
    char plain[LONGEST_GROUPED];
    lm_numeral numeral;
    if (!lm_numeral_parse(text, mark, &numeral)) {
        if (is_real && lm_spelling_read_nonfinite(text, &reading->value.real)) {
            reading->weak = true;
            reading->whole_digits = LAMINA_MAX_PRECISION + 1;
            return true;
        }
        if (!simplify(&text, notation, plain, reading) || !lm_numeral_parse(text, mark, &numeral))
            return false;
    }
    const char *after_whole = numeral.whole.data + numeral.whole.size;
    bool integral = after_whole == text.data + text.size;
    reading->notated |= !integral && *after_whole == mark;
    reading->is_code =
        (integral && text.data[0] == '+') || (numeral.whole.size > 1 && numeral.whole.data[0] == '0');
    count_digits(&numeral, integral, reading);
    return (is_real ? read_real : read_fixed)(&numeral, integral, reading);
}
