/* Reading one value of an Arrow array. Buffers need not be aligned, so all loads are copies. */
#include "base/cast.h"
#include "base/date.h"
#include "base/real.h"
#include "formats/arrow/field.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LOAD(type, source) (*(type *)memcpy(&(type){0}, source, sizeof(type)))

static const char *slot(const lm_arrow_field *field, int64_t at) {
    return (const char *)field->array->buffers[1] + at * field->size;
}

/* An unsigned number past INT64_MAX comes out negative. Of a wide decimal, this is the lowest word. */
static inline int64_t integer_at(const lm_arrow_field *field, int64_t at) {
    const char *source = slot(field, at);
    bool is_unsigned = field->layout == LM_ARROW_UNSIGNED;
    switch (field->size) {
    case 1:
        return is_unsigned ? (int64_t)LOAD(uint8_t, source) : (int64_t)LOAD(int8_t, source);
    case 2:
        return is_unsigned ? (int64_t)LOAD(uint16_t, source) : (int64_t)LOAD(int16_t, source);
    case 4:
        return is_unsigned ? (int64_t)LOAD(uint32_t, source) : (int64_t)LOAD(int32_t, source);
    default:
        return LOAD(int64_t, source);
    }
}

static bool refuse_rounding(const char *shown, const lm_arrow_target *to, lamina_status *status) {
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID,
                   "%s would be rounded to fit %s; set the option exact to false to allow that", shown,
                   lamina_type_name(to->type, name));
}

/* A real counts as its shortest digits, so 0.1 fits a float and a decimal. */
static bool was_rounded(const lamina_value *value, const lm_arrow_target *to) {
    const lamina_kind kind = to->type.kind;
    if (kind == LAMINA_DECIMAL || kind == LAMINA_TIMESTAMP) {
        lm_fixed fixed;
        return lm_value_measure(value, to->type, &fixed) && fixed.inexact;
    }
    bool narrows =
        value->type.kind == LAMINA_DOUBLE && kind == LAMINA_FLOAT && value->real != to->value->real;
    if (!narrows && (value->type.kind != LAMINA_DECIMAL || lm_type_storage(to->type) != LM_REALS))
        return false;
    char text[LAMINA_TEXT_SIZE];
    lm_numeral numeral;
    return lm_numeral_parse((lm_bytes){text, lamina_value_text(value, text)}, '.', &numeral) &&
           !lm_real_keeps_digits(to->value->real, kind, &numeral);
}

static bool cast(const lamina_value *value, const lm_arrow_target *to, lamina_status *status) {
    if (!lm_value_convert(value, to->type, to->value, to->room, status)) return false;
    char shown[LM_DESCRIPTION_SIZE];
    return !to->exact || !was_rounded(value, to) ||
           refuse_rounding(lm_value_describe(value, shown), to, status);
}

/* The common case, a value of the column's own kind and in its range, needs no cast. */
static inline bool cast_integer(lamina_type from, int64_t integer, const lm_arrow_target *to,
                                lamina_status *status) {
    const lamina_type type = to->type;
    bool same_units = from.kind == type.kind ? from.scale == type.scale
                                             : from.kind == LAMINA_BIGINT && type.kind == LAMINA_INT;
    if (same_units && !lm_type_is_wide(type)) {
        lm_integer_range range = lm_type_range(type);
        *to->value = (lamina_value){.type = type, .integer = integer};
        if (integer >= range.least && integer <= range.most) return true;
    }
    return cast(&(lamina_value){.type = from, .integer = integer}, to, status);
}

/* ---- Numbers ----------------------------------------------------------------------------------- */

static bool cast_units(lm_int128 units, int scale, const lm_arrow_target *to, lamina_status *status) {
    char room[LAMINA_WIDE_BYTES];
    const lamina_type from = {LAMINA_DECIMAL, LAMINA_MAX_PRECISION, (uint8_t)scale};
    const lamina_value value = lm_value_of_units(from, units, room);
    return cast(&value, to, status);
}

static bool read_integer(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                         lamina_status *status) {
    int64_t integer = integer_at(field, at);
    if (integer < 0 && field->layout == LM_ARROW_UNSIGNED) {
        if (lm_type_is_wide(to->type)) return cast_units((uint64_t)integer, 0, to, status);
        return lm_fail(status, LAMINA_INVALID, "%" PRIu64 " is above the largest bigint", (uint64_t)integer);
    }
    return cast_integer((lamina_type){.kind = LAMINA_BIGINT}, integer, to, status);
}

/* A sign, 5 bits of exponent and 10 of fraction. */
static double half_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -magnitude : magnitude;
}

static bool read_real(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                      lamina_status *status) {
    const char *source = slot(field, at);
    lamina_value real = {.type.kind = field->size == 8 ? LAMINA_DOUBLE : LAMINA_FLOAT};
    real.real = field->size == 8   ? LOAD(double, source)
                : field->size == 4 ? LOAD(float, source)
                                   : half_to_double(LOAD(uint16_t, source));
    return cast(&real, to, status);
}

enum { MOST_LIMBS = 8, MOST_DIGITS = 78, WIDE_TEXT_SIZE = MOST_DIGITS + 16 };

/* Writes a decimal of up to 256 bits as in "-1250e-2". */
static lm_bytes spell_decimal(const lm_arrow_field *field, int64_t at, char text[WIDE_TEXT_SIZE]) {
    uint32_t limbs[MOST_LIMBS] = {0};
    size_t count = (size_t)field->size / sizeof *limbs;
    memcpy(limbs, slot(field, at), (size_t)field->size);
    bool negative = limbs[count - 1] >> 31 != 0;
    for (size_t i = 0, carry = 1; negative && i < count; i++) {
        limbs[i] = ~limbs[i] + (uint32_t)carry;
        carry = carry && limbs[i] == 0;
    }
    char *end = text + MOST_DIGITS + 1;
    char *start = end;
    do {
        uint64_t rest = 0;
        for (size_t i = count; i-- > 0; rest %= 10) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / 10);
        }
        *--start = (char)('0' + rest);
        while (count > 0 && limbs[count - 1] == 0) count--;
    } while (count > 0);
    if (negative) *--start = '-';
    snprintf(end, (size_t)(text + WIDE_TEXT_SIZE - end), "e%d", -field->scale);
    return lm_bytes_of(start);
}

/* A decimal that no value can hold as it is may still fit the column, as 100 in decimal(76,60) does. */
static bool read_outsized_decimal(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                                  lamina_status *status) {
    const lamina_type type = to->type;
    char text[WIDE_TEXT_SIZE];
    lm_bytes spelled = spell_decimal(field, at, text);
    lm_numeral numeral;
    lm_numeral_parse(spelled, '.', &numeral);
    if (lm_type_storage(type) == LM_REALS) {
        *to->value = (lamina_value){.type = type};
        if (lm_real_from_numeral(&numeral, type.kind, &to->value->real)) {
            return !to->exact || lm_real_keeps_digits(to->value->real, type.kind, &numeral) ||
                   refuse_rounding(spelled.data, to, status);
        }
    } else if (lm_type_is_number(type)) {
        lm_fixed fixed = lm_fixed_from_numeral(&numeral, type.scale);
        lm_int128 units = 0;
        if (fixed.inexact && to->exact && type.kind == LAMINA_DECIMAL)
            return refuse_rounding(spelled.data, to, status);
        if ((!fixed.inexact || type.kind == LAMINA_DECIMAL) &&
            lm_fixed_round_wide(fixed, LAMINA_MAX_PRECISION, &units)) {
            return cast_units(units, type.scale, to, status);
        }
    }
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s does not fit %s", spelled.data, lamina_type_name(type, name));
}

/* False if the decimal needs more than 128 bits. */
static bool load_units(const lm_arrow_field *field, int64_t at, lm_int128 *units) {
    const int32_t loaded = sizeof *units;
    *units = field->size < loaded ? integer_at(field, at) : LOAD(lm_int128, slot(field, at));
    return field->size <= loaded || LOAD(lm_int128, slot(field, at) + loaded) == (*units < 0 ? -1 : 0);
}

static bool read_decimal(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                         lamina_status *status) {
    lm_int128 units = 0;
    if (field->scale < 0 || field->scale > LAMINA_MAX_PRECISION || !load_units(field, at, &units)) {
        return read_outsized_decimal(field, at, to, status);
    }
    if (field->scale <= LAMINA_NARROW_PRECISION && lm_wide_fits(units, LAMINA_NARROW_PRECISION)) {
        const lamina_type narrow = {LAMINA_DECIMAL, LAMINA_NARROW_PRECISION, (uint8_t)field->scale};
        return cast_integer(narrow, (int64_t)units, to, status);
    }
    if (to->type.kind == LAMINA_DECIMAL && lm_wide_fits(units, LAMINA_MAX_PRECISION))
        return cast_units(units, field->scale, to, status);
    return read_outsized_decimal(field, at, to, status);
}

/* ---- Dates and times --------------------------------------------------------------------------- */

static bool cast_moment(lamina_kind kind, int64_t moment, const lm_arrow_target *to, lamina_status *status) {
    lamina_type from = {.kind = kind};
    lm_integer_range range = lm_type_range(from);
    if (moment < range.least || moment > range.most)
        return lm_fail(status, LAMINA_INVALID, "the value is outside the years 0000 to 9999");
    return cast_integer(from, moment, to, status);
}

static bool read_ticks(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                       lamina_status *status) {
    int64_t ticks = integer_at(field, at);
    int64_t time = ticks / 1000;
    if (field->scale <= LM_SECOND_PLACES) {
        int64_t tick = lm_power_of_ten((unsigned)(LM_SECOND_PLACES - field->scale));
        if (__builtin_mul_overflow(ticks, tick, &time)) time = INT64_MAX;
    } else if (ticks % 1000 != 0) {
        return lm_fail(status, LAMINA_INVALID,
                       "the time has nanoseconds, which would be lost; round it to microseconds first");
    }
    return cast_moment(LAMINA_TIMESTAMP, time, to, status);
}

/* ---- Strings and binaries ---------------------------------------------------------------------- */

static bool cast_bytes(const char *buffer, int64_t start, int64_t size, const lm_arrow_target *to,
                       lamina_status *status) {
    if (start < 0 || size < 0 || (buffer == NULL && size > 0))
        return lm_arrow_malformed("a value lies outside its buffer", status);
    lamina_value text = lamina_string(size == 0 ? "" : buffer + start, (size_t)size);
    return cast(&text, to, status);
}

static bool read_offsets(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                         lamina_status *status) {
    int64_t start = integer_at(field, at);
    int64_t end = integer_at(field, at + 1);
    if (start < 0 || end < start) return lm_arrow_malformed("its offsets go backwards", status);
    return cast_bytes(field->array->buffers[2], start, end - start, to, status);
}

typedef struct {
    int32_t size;
    char head[4]; /* A short value starts here, and takes the place of the next two as well. */
    int32_t buffer;
    int32_t start;
} arrow_view;

/* The text buffers follow the validity and the views, and are followed by a list of their sizes. */
static bool read_view(const lm_arrow_field *field, int64_t at, const lm_arrow_target *to,
                      lamina_status *status) {
    const struct ArrowArray *array = field->array;
    arrow_view view = LOAD(arrow_view, slot(field, at));
    if (view.size <= (int32_t)(sizeof view - sizeof view.size))
        return cast_bytes(slot(field, at), offsetof(arrow_view, head), view.size, to, status);
    const char *sizes = array->buffers[array->n_buffers - 1];
    if (view.buffer < 0 || view.buffer >= array->n_buffers - 3 ||
        (int64_t)view.start + view.size > LOAD(int64_t, sizes + view.buffer * sizeof(int64_t))) {
        return lm_arrow_malformed("a value lies outside its buffer", status);
    }
    return cast_bytes(array->buffers[2 + view.buffer], view.start, view.size, to, status);
}

/* ---- Dictionaries and runs --------------------------------------------------------------------- */

/* The first run that ends after `at`. */
static int64_t find_run(const lm_arrow_field *ends, int64_t at) {
    int64_t low = 0;
    int64_t high = ends->array->length;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (integer_at(ends, ends->array->offset + middle) > at) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static bool read_entry(const lm_arrow_field *field, int64_t entry, const lm_arrow_target *to,
                       lamina_status *status) {
    if (entry < 0 || entry >= field->values->array->length)
        return lm_arrow_malformed("an index is out of range", status);
    return lm_arrow_field_read(field->values, entry, to, status);
}

bool lm_arrow_field_read(const lm_arrow_field *field, int64_t index, const lm_arrow_target *to,
                         lamina_status *status) {
    const struct ArrowArray *array = field->array;
    int64_t at = array->offset + index;
    *to->value = (lamina_value){0};
    bool has_validity = field->layout != LM_ARROW_NULL && field->layout != LM_ARROW_RUNS;
    if (has_validity && lm_arrow_is_null(array, at)) return true;
    switch (field->layout) {
    case LM_ARROW_NULL:
        break;
    case LM_ARROW_BOOLEAN:
        return cast_integer((lamina_type){.kind = LAMINA_BOOLEAN}, lm_arrow_bit(array->buffers[1], at), to,
                            status);
    case LM_ARROW_SIGNED:
    case LM_ARROW_UNSIGNED:
        return read_integer(field, at, to, status);
    case LM_ARROW_REAL:
        return read_real(field, at, to, status);
    case LM_ARROW_DECIMAL:
        return read_decimal(field, at, to, status);
    case LM_ARROW_DAYS:
        return cast_moment(LAMINA_DATE, integer_at(field, at), to, status);
    case LM_ARROW_TICKS:
        return read_ticks(field, at, to, status);
    case LM_ARROW_FIXED_BYTES:
        return cast_bytes(array->buffers[1], at * field->size, field->size, to, status);
    case LM_ARROW_OFFSETS:
        return read_offsets(field, at, to, status);
    case LM_ARROW_VIEWS:
        return read_view(field, at, to, status);
    case LM_ARROW_DICTIONARY:
        return read_entry(field, integer_at(field->keys, at), to, status);
    case LM_ARROW_RUNS:
        return read_entry(field, find_run(field->keys, at), to, status);
    }
    return true;
}
