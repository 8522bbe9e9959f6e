/* Converting values for a column, and along a change of its type. */
#include "base/cast.h"

#include "base/date.h"
#include "base/real.h"

#include <math.h>

#define TWO_TO_THE_64 0x1p64

lm_integer_range lm_type_range(lamina_type type) {
    switch (type.kind) {
    case LAMINA_BOOLEAN:
        return (lm_integer_range){0, 1};
    case LAMINA_INT:
        return (lm_integer_range){INT32_MIN, INT32_MAX};
    case LAMINA_DECIMAL:
        return (lm_integer_range){1 - lm_power_of_ten(type.precision), lm_power_of_ten(type.precision) - 1};
    case LAMINA_DATE:
        return (lm_integer_range){LM_FIRST_DAY, LM_LAST_DAY};
    case LAMINA_TIMESTAMP:
        return (lm_integer_range){LM_FIRST_DAY * LM_MICROSECONDS_PER_DAY,
                                  (LM_LAST_DAY + 1) * LM_MICROSECONDS_PER_DAY - 1};
    default:
        return (lm_integer_range){INT64_MIN, INT64_MAX};
    }
}

static bool measure_text(lm_bytes text, unsigned scale, lm_fixed *fixed) {
    lm_numeral numeral;
    if (!lm_numeral_parse(text, '.', &numeral)) return false;
    *fixed = lm_fixed_from_numeral(&numeral, scale);
    return true;
}

/* Exact, but for `past_half`: nothing rounds to a whole number. */
static lm_fixed measure_whole_real(double real) {
    lm_fixed fixed = {.negative = real < 0, .units = LM_TOO_MANY_UNITS};
    double magnitude = fixed.negative ? -real : real;
    if (magnitude < TWO_TO_THE_64) {
        fixed.units = (uint64_t)magnitude;
        fixed.inexact = (double)(uint64_t)magnitude != magnitude;
    }
    return fixed;
}

static bool measure_number(const lamina_value *value, lamina_type type, lm_fixed *fixed) {
    if (!lm_type_is_number(value->type)) return false;
    unsigned scale = type.kind == LAMINA_TIMESTAMP ? LM_SECOND_PLACES : type.scale;
    if (lm_type_storage(value->type) != LM_REALS) {
        *fixed = lm_fixed_from_decimal(lm_value_units(value), value->type.scale, scale);
        return true;
    }
    if (!isfinite(value->real) || (type.kind != LAMINA_DECIMAL && type.kind != LAMINA_TIMESTAMP)) {
        *fixed = measure_whole_real(value->real);
        return true;
    }
    /* Whoever writes 2.675 means that, and not the double just below it, which would round down. */
    char text[LAMINA_TEXT_SIZE];
    return measure_text((lm_bytes){text, lamina_value_text(value, text)}, scale, fixed);
}

static bool find_moment(const lamina_value *value, lm_datetime *moment) {
    *moment = (lm_datetime){0};
    switch (value->type.kind) {
    case LAMINA_STRING:
        return lm_datetime_parse(lm_value_bytes(value), moment);
    case LAMINA_DATE:
        return !__builtin_mul_overflow(value->integer, LM_MICROSECONDS_PER_DAY, &moment->time);
    case LAMINA_TIMESTAMP:
        moment->time = value->integer;
        return true;
    default:
        return false;
    }
}

static bool measure_moment(const lamina_value *value, lamina_type type, lm_fixed *fixed) {
    lm_datetime moment;
    if (!find_moment(value, &moment)) return false;
    bool in_days = type.kind == LAMINA_DATE;
    *fixed = lm_fixed_from_decimal(in_days ? lm_day_of(moment.time) : moment.time, 0, 0);
    fixed->inexact = moment.inexact || (in_days && moment.time % LM_MICROSECONDS_PER_DAY != 0);
    fixed->past_half = moment.past_half;
    if (fixed->negative && fixed->inexact) {
        /* A moment is cut off towards the past, but a fixed number towards zero. */
        fixed->units--;
        fixed->past_half = !fixed->past_half;
    }
    return true;
}

bool lm_value_measure(const lamina_value *value, lamina_type type, lm_fixed *fixed) {
    if (value->type.kind == type.kind && type.kind != LAMINA_DECIMAL) {
        *fixed = lm_fixed_from_decimal(value->integer, 0, 0);
        return true;
    }
    if (type.kind == LAMINA_DECIMAL && value->type.kind == LAMINA_STRING) {
        return measure_text(lm_value_bytes(value), type.scale, fixed);
    }
    if (type.kind == LAMINA_DATE) return measure_moment(value, type, fixed);
    return measure_number(value, type, fixed) ||
           (type.kind == LAMINA_TIMESTAMP && measure_moment(value, type, fixed));
}

static const char *what_it_takes(lamina_type type) {
    switch (type.kind) {
    case LAMINA_BOOLEAN:
        return "true or false";
    case LAMINA_INT:
    case LAMINA_BIGINT:
        return "a whole number";
    case LAMINA_STRING:
        return "text";
    case LAMINA_BINARY:
        return "a string of bytes";
    case LAMINA_DATE:
        return "a day of the calendar, as in '2013-01-31'";
    case LAMINA_TIMESTAMP:
        return "a time, as in '2013-01-31 10:00:00'";
    default:
        return "a number";
    }
}

bool lm_fail_wrong_type(const lamina_value *value, lamina_type type, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s%s is not a valid %s: expected %s",
                   value->type.kind == LAMINA_STRING ? "the text " : "", lm_value_describe(value, shown),
                   lamina_type_name(type, name), what_it_takes(type));
}

static bool fail_to_fit(const lamina_value *value, lamina_type type, const char *cause,
                        lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s does not fit %s: %s", lm_value_describe(value, shown),
                   lamina_type_name(type, name), cause);
}

static bool cast_to_integer(const lamina_value *value, lamina_type type, int64_t *integer,
                            lamina_status *status) {
    lm_integer_range range = lm_type_range(type);
    if (value->type.kind == LAMINA_BIGINT && (type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT)) {
        *integer = value->integer;
    } else {
        lm_fixed fixed;
        bool rounds = type.kind == LAMINA_DECIMAL || type.kind == LAMINA_TIMESTAMP;
        if (!lm_value_measure(value, type, &fixed) || (fixed.inexact && !rounds)) {
            return lm_fail_wrong_type(value, type, status);
        }
        if (!lm_fixed_round(fixed, integer)) return fail_to_fit(value, type, "it is out of range", status);
    }
    if (*integer >= range.least && *integer <= range.most) return true;
    if (type.kind == LAMINA_BOOLEAN) return lm_fail_wrong_type(value, type, status);
    return fail_to_fit(value, type, "it is out of range", status);
}

static bool cast_to_wide(const lamina_value *value, lamina_type type, lamina_value *result, char *room,
                         lamina_status *status) {
    lm_fixed fixed;
    lm_int128 units = 0;
    if (!lm_value_measure(value, type, &fixed)) return lm_fail_wrong_type(value, type, status);
    if (!lm_fixed_round_wide(fixed, type.precision, &units)) {
        return fail_to_fit(value, type, "it is out of range", status);
    }
    if (room != NULL) {
        *result = lm_value_of_units(type, units, room);
        return true;
    }
    if (!lm_type_is_wide(value->type) || value->type.scale != type.scale) {
        return lm_fail(status, LAMINA_INVALID, "a wide decimal needs room: call lamina_value_convert()");
    }
    *result = (lamina_value){.type = type, .size = value->size, .bytes = value->bytes};
    return true;
}

static double decimal_to_real(const lamina_value *value, lamina_kind kind) {
    char text[LAMINA_TEXT_SIZE];
    lm_numeral numeral;
    double real = 0;
    lm_numeral_parse((lm_bytes){text, lamina_value_text(value, text)}, '.', &numeral);
    lm_real_from_numeral(&numeral, kind, &real);
    return real;
}

static bool cast_to_real(const lamina_value *value, lamina_type type, double *real, lamina_status *status) {
    bool single = type.kind == LAMINA_FLOAT;
    switch (value->type.kind) {
    case LAMINA_INT:
    case LAMINA_BIGINT:
        *real = single ? (double)(float)value->integer : (double)value->integer;
        if (*real < TWO_TO_THE_64 / 2 && (int64_t)*real == value->integer) return true;
        return fail_to_fit(value, type, "its last digits would be lost", status);
    case LAMINA_DECIMAL:
        *real = decimal_to_real(value, type.kind);
        return true;
    case LAMINA_FLOAT:
    case LAMINA_DOUBLE:
        *real = single ? (double)(float)value->real : value->real;
        if (isnan(*real)) *real = NAN; /* All NaNs become one, since their text could not tell them apart. */
        if (*real == value->real || !(isinf(*real) || *real == 0)) return true;
        return fail_to_fit(value, type, "it is out of range", status);
    default:
        return lm_fail_wrong_type(value, type, status);
    }
}

static bool check_bytes(const lamina_value *value, lamina_type type, lamina_status *status) {
    if (!lm_type_is_text(value->type)) return lm_fail_wrong_type(value, type, status);
    if (value->size > LAMINA_MAX_VALUE_BYTES) {
        return lm_fail(status, LAMINA_LIMIT, "a value of %u bytes is over the limit of %d MiB", value->size,
                       LAMINA_MAX_VALUE_BYTES >> 20);
    }
    if (type.kind == LAMINA_BINARY || lm_utf8_valid(lm_value_bytes(value))) return true;
    return fail_to_fit(value, type, "it is not UTF-8 (the type binary holds any bytes)", status);
}

bool lm_value_check_shape(const lamina_value *value, lamina_status *status) {
    if (!lm_type_valid(value->type)) return lm_fail(status, LAMINA_INVALID, "the value has no valid type");
    if (!lm_type_is_wide(value->type) || value->size == LAMINA_WIDE_BYTES) return true;
    return lm_fail(status, LAMINA_INVALID, "a decimal of more than %d digits is held in %d bytes, not %u",
                   LAMINA_NARROW_PRECISION, LAMINA_WIDE_BYTES, value->size);
}

bool lm_value_convert(const lamina_value *value, lamina_type type, lamina_value *result,
                      char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    if (lm_is_null(value)) {
        *result = (lamina_value){0};
        return true;
    }
    if (!lm_value_check_shape(value, status)) return false;
    lamina_value converted = {.type = type};
    switch (lm_type_storage(type)) {
    case LM_INTEGERS:
        if (!cast_to_integer(value, type, &converted.integer, status)) return false;
        break;
    case LM_REALS:
        if (!cast_to_real(value, type, &converted.real, status)) return false;
        break;
    case LM_BYTES:
        if (lm_type_is_wide(type)) return cast_to_wide(value, type, result, room, status);
        if (!check_bytes(value, type, status)) return false;
        converted.bytes = value->size == 0 ? "" : value->bytes;
        converted.size = value->size;
        break;
    }
    *result = converted;
    return true;
}

bool lm_value_cast(const lamina_value *value, lamina_type type, lamina_value *result, lamina_status *status) {
    return lm_value_convert(value, type, result, NULL, status);
}

lamina_code lamina_value_convert(const lamina_value *value, lamina_type type, lamina_value *result,
                                 char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    bool ok =
        lm_type_valid(type) || lm_fail(status, LAMINA_INVALID, "no column can have the type to cast to");
    return lm_result(ok && lm_value_convert(value, type, result, room, status), status);
}

lamina_code lamina_value_cast(const lamina_value *value, lamina_type type, lamina_value *result,
                              lamina_status *status) {
    return lamina_value_convert(value, type, result, NULL, status);
}

/* Wraps, because a stored NULL has an arbitrary number in its place. */
static lm_int128 multiply(lm_int128 integer, lm_int128 factor) {
    return (lm_int128)((lm_uint128)integer * (lm_uint128)factor);
}

void lm_value_widen(lamina_value *value, lamina_type type, char text[LAMINA_TEXT_SIZE]) {
    if (lm_is_null(value) || lm_is_absent(value) || lm_type_equal(value->type, type)) return;
    if (type.kind == LAMINA_STRING) {
        *value = lamina_string(text, lamina_value_text(value, text));
    } else if (type.kind == LAMINA_DECIMAL) {
        lm_int128 factor = lm_wide_power_of_ten(type.scale - value->type.scale);
        *value = lm_value_of_units(type, multiply(lm_value_units(value), factor), text);
    } else if (type.kind == LAMINA_TIMESTAMP) {
        value->integer = (int64_t)multiply(value->integer, LM_MICROSECONDS_PER_DAY);
    } else if (type.kind == LAMINA_DOUBLE && value->type.kind == LAMINA_INT) {
        value->real = (double)value->integer;
    }
    value->type = type;
}
