#include "query/big.h"

#include "base/assert.h"
#include "base/cast.h"

static lm_uint128 magnitude(lm_int128 units) {
    return units < 0 ? -(lm_uint128)units : (lm_uint128)units;
}

static void trim(lm_big *big) {
    while (big->length > 0 && big->words[big->length - 1] == 0) big->length--;
}

static lm_uint128 lowest(const lm_big *big) {
    return (lm_uint128)big->words[1] << 64 | big->words[0];
}

lm_big lm_big_of(lm_int128 units, unsigned scale) {
    lm_uint128 size = magnitude(units);
    lm_big big = {.words = {(uint64_t)size, (uint64_t)(size >> 64)}, 2, scale, units < 0};
    trim(&big);
    return big;
}

static void multiply_words(lm_big *big, lm_uint128 factor) {
    lm_assert(big->length + 2 <= LM_BIG_WORDS);
    uint64_t product[LM_BIG_WORDS] = {0};
    for (unsigned shift = 0; shift < 2 && factor != 0; shift++, factor >>= 64) {
        uint64_t carry = 0;
        for (unsigned i = 0; i < big->length; i++) {
            lm_uint128 sum = (lm_uint128)big->words[i] * (uint64_t)factor + product[i + shift] + carry;
            product[i + shift] = (uint64_t)sum;
            carry = (uint64_t)(sum >> 64);
        }
        product[big->length + shift] = carry;
    }
    memcpy(big->words, product, sizeof product);
    big->length += 2;
    trim(big);
}

/* Returns the remainder. The divisor is at most 2^127. */
static lm_uint128 divide_words(lm_big *big, lm_uint128 divisor) {
    lm_uint128 rest = 0;
    for (unsigned i = big->length; i-- > 0;) {
        uint64_t word = big->words[i];
        if (rest >> 64 == 0) {
            rest = rest << 64 | word;
            big->words[i] = (uint64_t)(rest / divisor);
            rest -= big->words[i] * divisor;
            continue;
        }
        for (unsigned bit = 64; bit-- > 0;) {
            rest = rest << 1 | (word >> bit & 1);
            big->words[i] = big->words[i] << 1 | (rest >= divisor);
            if (rest >= divisor) rest -= divisor;
        }
    }
    trim(big);
    return rest;
}

static unsigned step_of(unsigned digits) {
    return digits < LAMINA_MAX_PRECISION ? digits : LAMINA_MAX_PRECISION;
}

static void append_zeros(lm_big *big, unsigned digits) {
    for (; digits > 0; digits -= step_of(digits)) multiply_words(big, lm_wide_power_of_ten(step_of(digits)));
}

/* True if a digit that is cut off is not 0. */
static bool cut_digits(lm_big *big, unsigned digits) {
    bool inexact = false;
    for (; digits > 0; digits -= step_of(digits)) {
        inexact |= divide_words(big, lm_wide_power_of_ten(step_of(digits))) != 0;
    }
    return inexact;
}

static void widen(lm_big *big, unsigned scale) {
    if (scale <= big->scale) return;
    append_zeros(big, scale - big->scale);
    big->scale = scale;
}

static bool is_smaller(const lm_big *left, const lm_big *right) {
    for (unsigned i = left->length > right->length ? left->length : right->length; i-- > 0;) {
        if (left->words[i] != right->words[i]) return left->words[i] < right->words[i];
    }
    return false;
}

void lm_big_add(lm_big *big, lm_big other) {
    widen(big, other.scale);
    widen(&other, big->scale);
    if (is_smaller(big, &other)) {
        const lm_big smaller = *big;
        *big = other;
        other = smaller;
    }
    lm_int128 carry = 0;
    for (unsigned i = 0; i <= big->length; i++, carry >>= 64) {
        carry += big->negative == other.negative ? (lm_int128)big->words[i] + other.words[i]
                                                 : (lm_int128)big->words[i] - other.words[i];
        big->words[i] = (uint64_t)carry;
    }
    big->length++;
    trim(big);
}

void lm_big_multiply(lm_big *big, lm_int128 units, unsigned scale) {
    multiply_words(big, magnitude(units));
    big->scale += scale;
    big->negative ^= units < 0;
}

void lm_big_divide(lm_big *big, lm_int128 units, unsigned scale, unsigned places) {
    widen(big, places + 1 + scale);
    divide_words(big, magnitude(units));
    big->scale -= scale;
    big->negative ^= units < 0;
}

void lm_big_remainder(lm_big *big, lm_int128 units, unsigned scale) {
    lm_big divisor = lm_big_of(units, scale);
    widen(big, scale);
    widen(&divisor, big->scale);
    if (is_smaller(big, &divisor)) return;
    /* Only one of the two was widened, so the divisor is no larger than a decimal. */
    lm_int128 rest = (lm_int128)divide_words(big, lowest(&divisor));
    *big = lm_big_of(big->negative ? -rest : rest, big->scale);
}

void lm_big_round(lm_big *big, int places, lm_rounding rounding) {
    if (places >= (int)big->scale) {
        widen(big, (unsigned)places);
        return;
    }
    bool inexact = cut_digits(big, (unsigned)((int)big->scale - places - 1));
    unsigned digit = (unsigned)divide_words(big, 10);
    bool away = rounding == LM_HALF_AWAY
                    ? digit >= 5
                    : (inexact || digit > 0) && rounding == (big->negative ? LM_DOWNWARDS : LM_UPWARDS);
    big->scale = places < 0 ? 0 : (unsigned)places;
    if (away) lm_big_add(big, lm_big_of(big->negative ? -1 : 1, big->scale));
    if (places < 0) append_zeros(big, (unsigned)-places);
}

bool lm_big_units(lm_big big, lamina_type type, lm_int128 *units) {
    lm_big_round(&big, type.scale, LM_HALF_AWAY);
    if (big.length > 2 || big.words[1] > INT64_MAX) return false;
    *units = big.negative ? -(lm_int128)lowest(&big) : (lm_int128)lowest(&big);
    if (type.kind == LAMINA_DECIMAL) return lm_wide_fits(*units, type.precision);
    lm_integer_range range = lm_type_range(type);
    return *units >= range.least && *units <= range.most;
}
