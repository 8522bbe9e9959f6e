/* Decimal numbers with room for any product or quotient of two decimals, so that only a result has to fit. */
#ifndef LM_QUERY_BIG_H
#define LM_QUERY_BIG_H

#include "query/scalar.h"

enum { LM_BIG_WORDS = 8 };

/* The magnitude, lowest word first, over 10^scale. */
typedef struct {
    uint64_t words[LM_BIG_WORDS];
    unsigned length; /* The words from here on are 0. */
    unsigned scale;
    bool negative;
} lm_big;

lm_big lm_big_of(lm_int128 units, unsigned scale);

void lm_big_add(lm_big *big, lm_big other);
void lm_big_multiply(lm_big *big, lm_int128 units, unsigned scale);

/* The quotient is cut off after more than `places`, so that rounding to those is exact. */
void lm_big_divide(lm_big *big, lm_int128 units, unsigned scale, unsigned places);

/* Has the sign of the dividend. */
void lm_big_remainder(lm_big *big, lm_int128 units, unsigned scale);

typedef enum { LM_HALF_AWAY, LM_TOWARDS_ZERO, LM_DOWNWARDS, LM_UPWARDS } lm_rounding;

/* Places may be negative. The scale becomes `places`, or 0. */
void lm_big_round(lm_big *big, int places, lm_rounding rounding);

/* Rounds half away from zero to an exact type. False if it does not fit. */
bool lm_big_units(lm_big big, lamina_type type, lm_int128 *units);

#endif
