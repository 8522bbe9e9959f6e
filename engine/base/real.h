/* Floats and doubles to and from text, correctly rounded and whatever the locale. */
#ifndef LM_BASE_REAL_H
#define LM_BASE_REAL_H

#include "base/decimal.h"

/* The nearest value of `kind`, FLOAT or DOUBLE. False if that loses the number altogether, because it
 * is infinite, or zero though the numeral is not. */
bool lm_real_from_numeral(const lm_numeral *numeral, lamina_kind kind, double *real);

/* Writes the shortest text that reads back as the same value of `kind`, terminated, and returns its
 * length. It never looks like an integer: "1.0", "0.1", "1e+16", "-Infinity", "NaN". */
size_t lm_real_text(double real, lamina_kind kind, char text[LAMINA_TEXT_SIZE]);

#endif
