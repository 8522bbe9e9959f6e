#include "base/decimal.h"

#include "base/ascii.h"

/* Larger than any text is long, so an exponent that stops growing here still means the same. */
enum { EXPONENT_CEILING = 200000000 };

int64_t lm_power_of_ten(unsigned exponent) {
    static const int64_t powers[LAMINA_NARROW_PRECISION + 1] = {1,
                                                                10,
                                                                100,
                                                                1000,
                                                                10000,
                                                                100000,
                                                                1000000,
                                                                10000000,
                                                                100000000,
                                                                1000000000,
                                                                10000000000,
                                                                100000000000,
                                                                1000000000000,
                                                                10000000000000,
                                                                100000000000000,
                                                                1000000000000000,
                                                                10000000000000000,
                                                                100000000000000000,
                                                                1000000000000000000};
    return powers[exponent];
}

lm_int128 lm_wide_power_of_ten(unsigned exponent) {
    lm_int128 power = 1;
    for (; exponent > LAMINA_NARROW_PRECISION; exponent -= LAMINA_NARROW_PRECISION) {
        power *= lm_power_of_ten(LAMINA_NARROW_PRECISION);
    }
    return power * lm_power_of_ten(exponent);
}

/* True for a minus. */
static bool accept_sign(lm_bytes *text) {
    return !lm_accept(text, '+') && lm_accept(text, '-');
}

static bool accept_exponent(lm_bytes *text, int *exponent) {
    bool negative = accept_sign(text);
    lm_bytes digits = lm_accept_all(text, lm_is_digit);
    for (size_t i = 0; i < digits.size && *exponent < EXPONENT_CEILING; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
    }
    if (negative) *exponent = -*exponent;
    return digits.size > 0;
}

bool lm_numeral_parse(lm_bytes text, char mark, lm_numeral *numeral) {
    *numeral = (lm_numeral){.negative = accept_sign(&text)};
    numeral->whole = lm_accept_all(&text, lm_is_digit);
    if (lm_accept(&text, mark)) numeral->fraction = lm_accept_all(&text, lm_is_digit);
    if (lm_numeral_length(numeral) == 0) return false;
    bool has_exponent = lm_accept(&text, 'e') || lm_accept(&text, 'E');
    return (!has_exponent || accept_exponent(&text, &numeral->exponent)) && text.size == 0;
}

static lm_uint128 append_digit(lm_uint128 units, unsigned digit) {
    return units >= LM_TOO_MANY_UNITS / 10 ? LM_TOO_MANY_UNITS : units * 10 + digit;
}

lm_fixed lm_fixed_from_numeral(const lm_numeral *numeral, unsigned scale) {
    lm_fixed fixed = {.negative = numeral->negative};
    int64_t length = (int64_t)lm_numeral_length(numeral);
    int64_t kept = (int64_t)numeral->whole.size + numeral->exponent + scale;

    /* Most numbers end within the digits that 64 bits hold, which are quicker to gather. */
    int64_t at = 0;
    uint64_t head = 0;
    for (; at < length && at < kept && at < LAMINA_NARROW_PRECISION; at++) {
        head = head * 10 + lm_numeral_digit(numeral, (size_t)at);
    }
    fixed.units = head;
    for (; at < length; at++) {
        unsigned digit = lm_numeral_digit(numeral, (size_t)at);
        if (at < kept) fixed.units = append_digit(fixed.units, digit);
        if (at == kept) fixed.past_half = digit >= 5;
        if (at >= kept && digit != 0) fixed.inexact = true;
    }
    for (; at < kept && fixed.units != 0 && fixed.units != LM_TOO_MANY_UNITS; at++) {
        fixed.units = append_digit(fixed.units, 0);
    }
    return fixed;
}

static lm_uint128 magnitude(lm_int128 integer) {
    return integer < 0 ? 0 - (lm_uint128)integer : (lm_uint128)integer;
}

lm_fixed lm_fixed_from_decimal(lm_int128 integer, unsigned from_scale, unsigned to_scale) {
    lm_fixed fixed = {.negative = integer < 0, .units = magnitude(integer)};
    if (to_scale == from_scale) return fixed;
    if (to_scale > from_scale) {
        lm_uint128 factor = (lm_uint128)lm_wide_power_of_ten(to_scale - from_scale);
        if (__builtin_mul_overflow(fixed.units, factor, &fixed.units)) fixed.units = LM_TOO_MANY_UNITS;
        return fixed;
    }
    lm_uint128 divisor = (lm_uint128)lm_wide_power_of_ten(from_scale - to_scale);
    lm_uint128 rest = fixed.units % divisor;
    fixed.units /= divisor;
    fixed.inexact = rest != 0;
    fixed.past_half = rest >= divisor / 2;
    return fixed;
}

static bool to_integer(lm_fixed fixed, bool away_from_zero, int64_t *integer) {
    uint64_t largest = (uint64_t)INT64_MAX + fixed.negative;
    if (fixed.units > largest - away_from_zero) return false;
    uint64_t units = (uint64_t)fixed.units + away_from_zero;
    *integer = (int64_t)(fixed.negative ? 0 - units : units);
    return true;
}

bool lm_fixed_round(lm_fixed fixed, int64_t *integer) {
    return to_integer(fixed, fixed.past_half, integer);
}

bool lm_fixed_floor(lm_fixed fixed, int64_t *integer) {
    return to_integer(fixed, fixed.negative && fixed.inexact, integer);
}

static bool to_wide(lm_fixed fixed, bool away_from_zero, unsigned precision, lm_int128 *integer) {
    if (fixed.units >= (lm_uint128)lm_wide_power_of_ten(precision) - away_from_zero) return false;
    lm_int128 units = (lm_int128)fixed.units + away_from_zero;
    *integer = fixed.negative ? -units : units;
    return true;
}

bool lm_fixed_round_wide(lm_fixed fixed, unsigned precision, lm_int128 *integer) {
    return to_wide(fixed, fixed.past_half, precision, integer);
}

bool lm_fixed_floor_wide(lm_fixed fixed, unsigned precision, lm_int128 *integer) {
    return to_wide(fixed, fixed.negative && fixed.inexact, precision, integer);
}

size_t lm_wide_text(lm_int128 integer, unsigned scale, char *text) {
    char backwards[LAMINA_TEXT_SIZE];
    size_t count = 0;
    lm_uint128 wide = magnitude(integer);

    /* Dividing 128 bits is slow, so it takes off many digits at a time. */
    while (wide > UINT64_MAX) {
        const uint64_t divisor = (uint64_t)lm_power_of_ten(LAMINA_NARROW_PRECISION);
        uint64_t low = (uint64_t)(wide % divisor);
        wide /= divisor;
        for (int i = 0; i < LAMINA_NARROW_PRECISION; i++, low /= 10)
            backwards[count++] = (char)('0' + low % 10);
    }
    for (uint64_t rest = (uint64_t)wide; rest > 0 || count <= scale; rest /= 10) {
        backwards[count++] = (char)('0' + rest % 10);
    }
    size_t size = 0;
    if (integer < 0) text[size++] = '-';
    while (count > 0) {
        if (count == scale) text[size++] = '.';
        text[size++] = backwards[--count];
    }
    text[size] = '\0';
    return size;
}

size_t lm_decimal_text(int64_t integer, unsigned scale, char *text) {
    return lm_wide_text(integer, scale, text);
}
