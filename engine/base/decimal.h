/* Numbers in base ten: reading their digits, and exact arithmetic at a fixed number of places. */
#ifndef LM_BASE_DECIMAL_H
#define LM_BASE_DECIMAL_H

#include "base/bytes.h"
#include "lamina.h"

enum { LM_MAX_PRECISION = 18 };

/* `exponent` is at most LM_MAX_PRECISION. */
int64_t lm_power_of_ten(unsigned exponent);

/* A number as it was written: whole.fraction times 10^exponent. It borrows its digits. */
typedef struct {
    bool negative;
    lm_bytes whole;
    lm_bytes fraction;
    int exponent;
} lm_numeral;

/* Reads all of `text`, as in "-12", ".5" or "1.5e-3", with `mark` for the point. */
bool lm_numeral_parse(lm_bytes text, char mark, lm_numeral *numeral);

static inline size_t lm_numeral_length(const lm_numeral *numeral) {
    return numeral->whole.size + numeral->fraction.size;
}

static inline unsigned lm_numeral_digit(const lm_numeral *numeral, size_t index) {
    size_t whole = numeral->whole.size;
    return (unsigned)(index < whole ? numeral->whole.data[index] : numeral->fraction.data[index - whole]) -
           '0';
}

/* A number cut off after some decimal place, with enough of the rest to round it in any direction. */
typedef struct {
    bool negative;
    uint64_t units; /* UINT64_MAX stands for anything larger too. */
    bool inexact;   /* Something was cut off, */
    bool past_half; /* and it was half a unit or more. */
} lm_fixed;

lm_fixed lm_fixed_from_numeral(const lm_numeral *numeral, unsigned scale);
lm_fixed lm_fixed_from_decimal(int64_t integer, unsigned from_scale, unsigned to_scale);

/* Both are false if the result needs more than 64 bits. Rounding goes half away from zero. */
bool lm_fixed_round(lm_fixed fixed, int64_t *integer);
bool lm_fixed_floor(lm_fixed fixed, int64_t *integer);

/* Writes `integer` / 10^scale with all its places, terminated, and returns the length. */
size_t lm_decimal_text(int64_t integer, unsigned scale, char *text);

#endif
