#include "query/exact_sum.h"

#include <math.h>

/* There is room for the product of two sums of doubles. */
enum { DIGIT_BITS = 32, LOWEST_EXPONENT = -2304, DIGITS = 150, ADDS_BETWEEN_CARRIES = 1 << 29 };

/* A window starts this far below its first term, so that smaller terms fit it too. */
enum { WINDOW_BITS = 125, WINDOW_MARGIN = 24 };

/* Each digit has room to gather many terms before it carries. */
typedef struct lm_long_sum {
    int64_t digits[DIGITS];
    int64_t adds;
    int64_t nans;
    int64_t infinities[2]; /* Positive, and negative. */
} long_sum;

void lm_exact_sum_free(lm_exact_sum *sum) {
    free(sum->rest);
    *sum = (lm_exact_sum){0};
}

static lm_uint128 magnitude(lm_int128 units) {
    return units < 0 ? -(lm_uint128)units : (lm_uint128)units;
}

/* Leaves every digit but the last from 0 to 2^32 - 1. */
static void carry(long_sum *sum) {
    for (size_t i = 0; i + 1 < DIGITS; i++) {
        sum->digits[i + 1] += sum->digits[i] >> DIGIT_BITS;
        sum->digits[i] &= UINT32_MAX;
    }
    sum->adds = 0;
}

static void add_long(long_sum *sum, lm_binary term) {
    if (++sum->adds == ADDS_BETWEEN_CARRIES) carry(sum);
    unsigned place = (unsigned)(term.exponent - LOWEST_EXPONENT);
    int64_t *digit = &sum->digits[place / DIGIT_BITS];
    int64_t sign = term.units < 0 ? -1 : 1;
    for (lm_uint128 rest = magnitude(term.units); rest != 0; rest >>= DIGIT_BITS, digit++) {
        uint64_t shifted = (uint64_t)(uint32_t)rest << place % DIGIT_BITS;
        digit[0] += sign * (uint32_t)shifted;
        digit[1] += sign * (int64_t)(shifted >> DIGIT_BITS);
    }
}

static bool need_rest(lm_exact_sum *sum, lamina_status *status) {
    return sum->rest != NULL || LM_NEW(sum->rest, 1, status);
}

/* Lowers the exponent without changing the number. False if the units would not fit a window. */
static bool lower_to(lm_binary *number, int exponent) {
    int shift = number->exponent - exponent;
    if (shift > WINDOW_BITS || magnitude(number->units) >> (WINDOW_BITS - shift) != 0) return false;
    *number = (lm_binary){number->units * ((lm_int128)1 << shift), exponent};
    return true;
}

static lm_binary without_low_zeros(lm_binary number) {
    int zeros = (uint64_t)number.units == 0 ? 64 : __builtin_ctzll((uint64_t)number.units);
    return (lm_binary){number.units >> zeros, number.exponent + zeros};
}

bool lm_exact_sum_add(lm_exact_sum *sum, lm_binary term, lamina_status *status) {
    if (term.units == 0) return true;
    if (sum->window.units == 0) {
        if (magnitude(term.units) >> 64 == 0) lower_to(&term, term.exponent - WINDOW_MARGIN);
        sum->window = term;
        return true;
    }
    lm_binary window = sum->window;
    if (term.exponent < window.exponent - WINDOW_MARGIN) term = without_low_zeros(term);
    if (term.exponent > window.exponent + WINDOW_MARGIN) window = without_low_zeros(window);
    int exponent = term.exponent < window.exponent ? term.exponent : window.exponent;
    if (lower_to(&window, exponent) && lower_to(&term, exponent)) {
        sum->window = (lm_binary){window.units + term.units, exponent};
        return true;
    }
    /* The window starts afresh, in case it is full. */
    if (!need_rest(sum, status)) return false;
    add_long(sum->rest, window);
    sum->window.units = 0;
    return lm_exact_sum_add(sum, term, status);
}

bool lm_exact_sum_add_special(lm_exact_sum *sum, double real, int times, lamina_status *status) {
    if (!need_rest(sum, status)) return false;
    *(isnan(real) ? &sum->rest->nans : &sum->rest->infinities[real < 0]) += times;
    return true;
}

bool lm_exact_sum_merge(lm_exact_sum *sum, const lm_exact_sum *other, lamina_status *status) {
    if (other->rest != NULL) {
        if (!need_rest(sum, status)) return false;
        carry(sum->rest);
        for (size_t i = 0; i < DIGITS; i++) sum->rest->digits[i] += other->rest->digits[i];
        carry(sum->rest);
        sum->rest->nans += other->rest->nans;
        for (size_t i = 0; i < 2; i++) sum->rest->infinities[i] += other->rest->infinities[i];
    }
    return lm_exact_sum_add(sum, other->window, status);
}

/* Makes the digits those of the magnitude. True if the number is negative. */
static bool take_sign(long_sum *sum) {
    carry(sum);
    if (sum->digits[DIGITS - 1] >= 0) return false;
    for (size_t i = 0; i < DIGITS; i++) sum->digits[i] = -sum->digits[i];
    carry(sum);
    return true;
}

static bool spell_out(const lm_exact_sum *sum, long_sum *whole) {
    *whole = sum->rest != NULL ? *sum->rest : (long_sum){0};
    if (sum->window.units != 0) add_long(whole, sum->window);
    return take_sign(whole);
}

static int exponent_of(size_t digit) {
    return LOWEST_EXPONENT + (int)digit * DIGIT_BITS;
}

/* The first three digits, with the last bit set if any other is. That rounds to a double as the whole would.
 */
static lm_binary leading_digits(const long_sum *sum) {
    size_t last = DIGITS - 3;
    while (last > 0 && sum->digits[last + 2] == 0) last--;
    lm_int128 units = (lm_int128)sum->digits[last + 2] << 2 * DIGIT_BITS |
                      (lm_int128)sum->digits[last + 1] << DIGIT_BITS | sum->digits[last];
    for (size_t i = 0; i < last; i++) units |= sum->digits[i] != 0;
    return (lm_binary){units, exponent_of(last)};
}

/* 0 if all the terms are finite. */
static double special_value(const lm_exact_sum *sum) {
    const long_sum *rest = sum->rest;
    if (rest == NULL) return 0;
    if (rest->nans > 0 || (rest->infinities[0] > 0 && rest->infinities[1] > 0)) return NAN;
    return rest->infinities[0] > 0 ? INFINITY : rest->infinities[1] > 0 ? -INFINITY : 0;
}

double lm_exact_sum_value(const lm_exact_sum *sum, double divisor) {
    lm_binary total = sum->window;
    if (special_value(sum) != 0) return special_value(sum);
    if (sum->rest != NULL) {
        long_sum whole;
        bool negative = spell_out(sum, &whole);
        total = leading_digits(&whole);
        if (negative) total.units = -total.units;
    }
    return ldexp((double)total.units / divisor, total.exponent);
}

/* The variance is (count * squares - sum * sum) / (count * degrees), and that difference is taken exactly. */
double lm_exact_variance(const lm_exact_sum *sum, const lm_exact_sum *squares, int64_t count, bool of_sample,
                         bool root) {
    if (special_value(sum) != 0) return NAN;
    long_sum difference = {0};
    long_sum whole;
    spell_out(squares, &whole);
    for (size_t i = 0; i < DIGITS; i++) {
        if (whole.digits[i] != 0)
            add_long(&difference, (lm_binary){(lm_int128)whole.digits[i] * count, exponent_of(i)});
    }
    spell_out(sum, &whole);
    for (size_t i = 0; i < DIGITS; i++) {
        for (size_t j = 0; whole.digits[i] != 0 && j < DIGITS; j++) {
            if (whole.digits[j] == 0) continue;
            add_long(&difference, (lm_binary){-(lm_int128)whole.digits[i] * whole.digits[j],
                                              exponent_of(i) + exponent_of(j)});
        }
    }
    take_sign(&difference);
    lm_binary spread = leading_digits(&difference);
    double quotient = (double)spread.units / ((double)count * (double)(count - of_sample));
    return root ? ldexp(sqrt(quotient), spread.exponent / 2) : ldexp(quotient, spread.exponent);
}
