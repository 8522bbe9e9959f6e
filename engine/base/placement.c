/* Where the literal of a condition lies among the values of its column's type. */
#include "base/cast.h"
#include "base/real.h"

#include <float.h>
#include <math.h>

static lm_placement place_among_integers(lm_fixed fixed, lm_integer_range range, int64_t *nearest) {
    bool fits = lm_fixed_floor(fixed, nearest);
    if (fits ? *nearest < range.least : fixed.negative) {
        *nearest = range.least;
        return LM_BELOW_ALL;
    }
    if (!fits || *nearest > range.most) {
        *nearest = range.most;
        return LM_ABOVE;
    }
    return fixed.inexact ? LM_ABOVE : LM_EXACTLY;
}

static lm_placement place_among_wide(lm_fixed fixed, unsigned precision, lm_int128 *nearest) {
    if (lm_fixed_floor_wide(fixed, precision, nearest)) return fixed.inexact ? LM_ABOVE : LM_EXACTLY;
    lm_int128 most = lm_wide_power_of_ten(precision) - 1;
    *nearest = fixed.negative ? -most : most;
    return fixed.negative ? LM_BELOW_ALL : LM_ABOVE;
}

/* For an integer that lies between two floats or doubles: clears the bits that they cannot hold. */
static double real_below_integer(int64_t integer, lamina_type type) {
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    int lost_bits =
        64 - __builtin_clzll(magnitude) - (type.kind == LAMINA_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG);
    return (double)(int64_t)((uint64_t)integer >> lost_bits << lost_bits);
}

/* For a double that is too large or too small for a float. */
static double float_below_double(double real) {
    if (real > 0) return real > 1 ? FLT_MAX : 0;
    return real < -1 ? -INFINITY : -FLT_TRUE_MIN;
}

/* A number that could not be written to the column equals nothing in it. */
static bool place_among_reals(const lamina_value *literal, lamina_type type, lamina_value *nearest,
                              lm_placement *placement, lamina_status *status) {
    if (lm_value_cast(literal, type, nearest, status)) return true;
    *placement = LM_ABOVE;
    if (literal->type.kind == LAMINA_INT || literal->type.kind == LAMINA_BIGINT) {
        nearest->real = real_below_integer(literal->integer, type);
    } else if (lm_type_storage(literal->type) == LM_REALS) {
        nearest->real = float_below_double(literal->real);
    } else {
        return false;
    }
    return true;
}

bool lm_value_place(const lamina_value *literal, lamina_type type, lamina_value *nearest,
                    char room[LAMINA_WIDE_BYTES], lm_placement *placement, lamina_status *status) {
    const lamina_value given = *literal; /* `nearest` may be the literal. */
    if (!lm_value_check_shape(&given, status)) return false;
    *nearest = (lamina_value){.type = type};
    *placement = LM_EXACTLY;
    if (lm_type_storage(type) == LM_REALS) return place_among_reals(&given, type, nearest, placement, status);
    if (lm_type_is_text(type)) {
        if (!lm_type_is_text(given.type)) return lm_fail_wrong_type(&given, type, status);
        nearest->bytes = given.size == 0 ? "" : given.bytes;
        nearest->size = given.size;
        return true;
    }
    lm_fixed fixed;
    if (!lm_value_measure(&given, type, &fixed)) return lm_fail_wrong_type(&given, type, status);
    if (lm_type_is_wide(type)) {
        lm_int128 units = 0;
        *placement = place_among_wide(fixed, type.precision, &units);
        *nearest = lm_value_of_units(type, units, room);
        return true;
    }
    *placement = place_among_integers(fixed, lm_type_range(type), &nearest->integer);
    return true;
}

bool lm_value_recast(lamina_value *value, lamina_type type, char room[LAMINA_WIDE_BYTES]) {
    static const lamina_type WHOLE = {.kind = LAMINA_DECIMAL, .precision = LAMINA_MAX_PRECISION};
    const lamina_value given = *value;
    bool is_spelled = given.type.kind == LAMINA_STRING;
    lamina_status ignored;
    if (lm_type_is_text(type)) return lm_value_cast(&given, type, value, &ignored);
    if (is_spelled && lm_type_storage(type) == LM_REALS) {
        lm_numeral numeral;
        *value = (lamina_value){.type = type};
        return lm_numeral_parse(lm_value_bytes(&given), '.', &numeral) &&
               lm_real_from_numeral(&numeral, type.kind, &value->real);
    }
    bool is_whole = is_spelled && (type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT);
    lm_placement placement = LM_EXACTLY;
    return lm_value_place(&given, is_whole ? WHOLE : type, value, room, &placement, &ignored) &&
           placement == LM_EXACTLY && (!is_whole || lm_value_cast(value, type, value, &ignored));
}
