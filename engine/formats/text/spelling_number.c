/* Numbers as files have them: with either decimal mark, and with or without separated thousands. */
#include "base/cast.h"
#include "base/memory.h"
#include "base/real.h"
#include "formats/text/spelling.h"

#include <math.h>

enum { LONGEST_GROUPED = 64, GROUP_DIGITS = 3 };

#define MINUS_SIGN "\xe2\x88\x92"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"

/* The separator of thousands that `text` starts with, or NULL. */
static const char *find_separator(lm_bytes text, char mark) {
    const char *const separators[] = {mark == '.' ? "," : ".", " ", NO_BREAK_SPACE, NARROW_NO_BREAK_SPACE};
    for (size_t i = 0; i < LM_LENGTH(separators); i++) {
        if (lm_accept_text(&text, separators[i])) return separators[i];
    }
    return NULL;
}

/* Without decimals, telephone numbers and lists have ordinary spaces too. */
static void remark_on_groups(const char *separator, lm_bytes first, bool has_decimals, lm_remarks *remarks) {
    remarks->notated |= *separator == ',' || *separator == '.';
    if (*separator != ' ') return;
    remarks->weak |= !has_decimals;
    remarks->clues |= has_decimals || first.size < GROUP_DIGITS ? LM_SPACED_LIKE_NUMBER : LM_SPACED_LIKE_LIST;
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

static bool accept_minus(lm_bytes *text, bool accounting) {
    if (lm_accept(text, '-') || lm_accept_text(text, MINUS_SIGN)) return true;
    char last = text->data[text->size - 1];
    bool is_negative = accounting && (last == '-' || (last == ')' && lm_accept(text, '(')));
    text->size -= is_negative;
    return is_negative;
}

/* Rewrites `*text` into `plain` in ASCII, without its separators and with its minus in front. */
static bool ungroup(lm_bytes *text, lm_notation notation, char plain[LONGEST_GROUPED], lm_remarks *remarks) {
    if (text->size == 0 || text->size > LONGEST_GROUPED) return false;
    char narrowed[LONGEST_GROUPED];
    lm_bytes rest = narrow(*text, narrowed);
    size_t size = 0;
    if (accept_minus(&rest, notation.accounting)) plain[size++] = '-';
    const lm_bytes first = lm_accept_all(&rest, lm_is_digit);
    if (first.size == 0) return false;
    append(plain, &size, first);
    const char *separator = find_separator(rest, notation.decimal_mark);
    while (separator != NULL && lm_accept_text(&rest, separator)) {
        lm_bytes group = lm_accept_all(&rest, lm_is_digit);
        if (first.size > GROUP_DIGITS || first.data[0] == '0' || group.size != GROUP_DIGITS) return false;
        append(plain, &size, group);
    }
    if (separator != NULL) remark_on_groups(separator, first, rest.size > 0, remarks);
    append(plain, &size, rest);
    *text = (lm_bytes){plain, size};
    return true;
}

static bool read_nonfinite(lm_bytes text, double *real) {
    bool negative = !lm_accept(&text, '+') && lm_accept(&text, '-');
    if (lm_is_word(text, "nan")) {
        *real = NAN;
        return true;
    }
    *real = negative ? -INFINITY : INFINITY;
    return lm_is_word(text, "inf") || lm_is_word(text, "infinity");
}

/* `integral` is true if the numeral is digits only. */
static bool read_real(const lm_numeral *numeral, bool integral, lamina_value *value, lm_remarks *remarks) {
    if (!lm_real_from_numeral(numeral, value->type.kind, &value->real)) return false;
    if (!integral) return true;
    /* Long runs of digits are names as often as amounts, so each digit counts. */
    int64_t integer = 0;
    if (!lm_fixed_round(lm_fixed_from_numeral(numeral, 0), &integer)) {
        remarks->lossy = true;
        return true;
    }
    return value->real < 0x1p63 && (int64_t)value->real == integer;
}

static bool read_fixed(const lm_numeral *numeral, bool integral, lamina_value *value, lm_remarks *remarks) {
    lm_fixed fixed = lm_fixed_from_numeral(numeral, value->type.scale);
    lm_integer_range range = lm_type_range(value->type);
    bool is_decimal = value->type.kind == LAMINA_DECIMAL;
    remarks->lossy |= fixed.inexact;
    remarks->loose |= !integral && !is_decimal;
    return (is_decimal || !fixed.inexact) && lm_fixed_round(fixed, &value->integer) &&
           value->integer >= range.least && value->integer <= range.most;
}

bool lm_spelling_read_number(lm_bytes text, lm_notation notation, lamina_value *value, lm_remarks *remarks) {
    const char mark = notation.decimal_mark;
    bool is_real = lm_type_storage(value->type) == LM_REALS;
    char plain[LONGEST_GROUPED];
    lm_numeral numeral;
    if (!lm_numeral_parse(text, mark, &numeral)) {
        if (is_real && read_nonfinite(text, &value->real)) {
            remarks->weak = true;
            return true;
        }
        if (!ungroup(&text, notation, plain, remarks) || !lm_numeral_parse(text, mark, &numeral))
            return false;
    }
    const char *after_whole = numeral.whole.data + numeral.whole.size;
    bool integral = after_whole == text.data + text.size;
    remarks->notated |= !integral && *after_whole == mark;
    remarks->lossy |=
        (integral && text.data[0] == '+') || (numeral.whole.size > 1 && numeral.whole.data[0] == '0');
    return (is_real ? read_real : read_fixed)(&numeral, integral, value, remarks);
}
