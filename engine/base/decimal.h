/* Numbers in base ten: reading their digits, and exact arithmetic at a fixed number of places. */
#ifndef LM_BASE_DECIMAL_H
#define LM_BASE_DECIMAL_H

#include "base/bytes.h"
#include "lamina.h"

__extension__ typedef __int128 lm_int128;
__extension__ typedef unsigned __int128 lm_uint128;

/* `exponent` is at most LAMINA_NARROW_PRECISION, or for the wide one LAMINA_MAX_PRECISION. */
int64_t lm_power_of_ten(unsigned exponent);
lm_int128 lm_wide_power_of_ten(unsigned exponent);

/* Between a number and the bytes of a wide decimal, which need no alignment. */
static inline lm_int128 lm_wide_read(const char bytes[LAMINA_WIDE_BYTES]) {
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    uint64_t high = __builtin_bswap64(words[0]) ^ UINT64_C(1) << 63;
    return (lm_int128)((lm_uint128)high << 64 | __builtin_bswap64(words[1]));
}

static inline void lm_wide_write(lm_int128 integer, char bytes[LAMINA_WIDE_BYTES]) {
    uint64_t high = (uint64_t)((lm_uint128)integer >> 64) ^ UINT64_C(1) << 63;
    const uint64_t words[2] = {__builtin_bswap64(high), __builtin_bswap64((uint64_t)integer)};
    memcpy(bytes, words, sizeof words);
}

static inline bool lm_wide_fits(lm_int128 integer, unsigned precision) {
    lm_int128 limit = lm_wide_power_of_ten(precision);
    return integer > -limit && integer < limit;
}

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
    lm_uint128 units; /* LM_TOO_MANY_UNITS stands for anything larger too. */
    bool negative;
    bool inexact;   /* Something was cut off, */
    bool past_half; /* and it was half a unit or more. */
} lm_fixed;

#define LM_TOO_MANY_UNITS (~(lm_uint128)0)

lm_fixed lm_fixed_from_numeral(const lm_numeral *numeral, unsigned scale);
lm_fixed lm_fixed_from_decimal(lm_int128 integer, unsigned from_scale, unsigned to_scale);

/* Both are false if the result needs more than 64 bits. Rounding goes half away from zero. */
bool lm_fixed_round(lm_fixed fixed, int64_t *integer);
bool lm_fixed_floor(lm_fixed fixed, int64_t *integer);

/* The same, but false if the result has more than `precision` digits. */
bool lm_fixed_round_wide(lm_fixed fixed, unsigned precision, lm_int128 *integer);
bool lm_fixed_floor_wide(lm_fixed fixed, unsigned precision, lm_int128 *integer);

/* Writes `integer` / 10^scale with all its places, terminated, and returns the length. */
size_t lm_decimal_text(int64_t integer, unsigned scale, char *text);
size_t lm_wide_text(lm_int128 integer, unsigned scale, char *text);

#endif
