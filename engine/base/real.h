/* Floats and doubles to and from text, correctly rounded and whatever the locale. */
#ifndef LM_BASE_REAL_H
#define LM_BASE_REAL_H

#include "base/decimal.h"

/* The nearest value of `kind`, FLOAT or DOUBLE. False if that loses the number altogether, because it
 * is infinite, or zero though the numeral is not. */
bool lm_real_from_numeral(const lm_numeral *numeral, lamina_kind kind, double *real);

/* The digits of a numeral from the first that is not 0 to the last. Zero has none. */
typedef struct {
    size_t first;
    size_t count;
    int64_t exponent; /* The power of ten of the last. */
} lm_significand;

lm_significand lm_numeral_significand(const lm_numeral *numeral);

/* True if `real`, which was read from the numeral, gives its digits back when it is printed with as many.
 * A double keeps 0.1 and 0.10000000000000001, but not 0.100000000000000001. */
bool lm_real_keeps_digits(double real, lamina_kind kind, const lm_numeral *numeral);

/* Writes the shortest text that reads back as the same value of `kind`, terminated, and returns its
 * length. It never looks like an integer: "1.0", "0.1", "1e+16", "-Infinity", "NaN". */
size_t lm_real_text(double real, lamina_kind kind, char text[LAMINA_TEXT_SIZE]);

#endif
