/* Sums of doubles without any rounding, so they depend neither on the order of their terms nor on the
 * threads. */
#ifndef LM_QUERY_EXACT_SUM_H
#define LM_QUERY_EXACT_SUM_H

#include "query/scalar.h"

/* Aligned as a word, which makes the states of groups smaller. */
typedef lm_int128 lm_packed_int128 __attribute__((aligned(8)));

/* units times 2^exponent */
typedef struct {
    lm_packed_int128 units;
    int exponent;
} lm_binary;

/* Starts zeroed. Terms of like size add up in `window`, and only the others need `rest`. */
typedef struct {
    lm_binary window;
    struct lm_long_sum *rest;
} lm_exact_sum;

void lm_exact_sum_free(lm_exact_sum *sum);

/* Of a double that is finite. */
static inline lm_binary lm_binary_of(double real) {
    int64_t bits = (lamina_value){.real = real}.integer;
    int exponent = (int)(bits >> 52 & 0x7ff);
    int64_t units = (bits & ((INT64_C(1) << 52) - 1)) | (int64_t)(exponent > 0) << 52;
    return (lm_binary){bits < 0 ? -units : units, (exponent > 0 ? exponent : 1) - 1075};
}

bool lm_exact_sum_add(lm_exact_sum *sum, lm_binary term, lamina_status *status);

/* Counts a NaN or an infinity in, or with `times` -1 out again. */
bool lm_exact_sum_add_special(lm_exact_sum *sum, double real, int times, lamina_status *status);

static inline bool lm_exact_sum_add_real(lm_exact_sum *sum, double real, lamina_status *status) {
    if (!__builtin_isfinite(real)) return lm_exact_sum_add_special(sum, real, 1, status);
    lm_binary term = lm_binary_of(real);
    unsigned shift = (unsigned)(term.exponent - sum->window.exponent);
    lm_int128 total = 0;
    if (shift > 62 ||
        __builtin_add_overflow(sum->window.units, (lm_int128)(int64_t)term.units * (INT64_C(1) << shift),
                               &total)) {
        return real == 0 || lm_exact_sum_add(sum, term, status);
    }
    sum->window.units = total;
    return true;
}

bool lm_exact_sum_merge(lm_exact_sum *sum, const lm_exact_sum *other, lamina_status *status);

/* The double nearest to the sum, divided by `divisor`. */
double lm_exact_sum_value(const lm_exact_sum *sum, double divisor);

/* The variance of `count` numbers, or its root, from their sum and that of their squares. */
double lm_exact_variance(const lm_exact_sum *sum, const lm_exact_sum *squares, int64_t count, bool of_sample,
                         bool root);

#endif
