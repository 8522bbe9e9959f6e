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

/* The common case, a value of the column's own kind and in its range, needs no cast. */
static inline bool cast_integer(lamina_type from, int64_t integer, lamina_type type, lamina_value *value,
                                lamina_status *status) {
    bool same_units = from.kind == type.kind ? from.scale == type.scale
                                             : from.kind == LAMINA_BIGINT && type.kind == LAMINA_INT;
    if (same_units) {
        lm_integer_range range = lm_type_range(type);
        *value = (lamina_value){.type = type, .integer = integer};
        if (integer >= range.least && integer <= range.most) return true;
    }
    return lm_value_cast(&(lamina_value){.type = from, .integer = integer}, type, value, status);
}

/* ---- Numbers ----------------------------------------------------------------------------------- */

static bool read_integer(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                         lamina_status *status) {
    int64_t integer = integer_at(field, at);
    if (integer < 0 && field->layout == LM_ARROW_UNSIGNED)
        return lm_fail(status, LAMINA_INVALID, "%" PRIu64 " is above the largest bigint", (uint64_t)integer);
    return cast_integer((lamina_type){.kind = LAMINA_BIGINT}, integer, type, value, status);
}

/* A sign, 5 bits of exponent and 10 of fraction. */
static double half_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -magnitude : magnitude;
}

static bool read_real(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                      lamina_status *status) {
    const char *source = slot(field, at);
    lamina_value real = {.type.kind = field->size == 8 ? LAMINA_DOUBLE : LAMINA_FLOAT};
    real.real = field->size == 8   ? LOAD(double, source)
                : field->size == 4 ? LOAD(float, source)
                                   : half_to_double(LOAD(uint16_t, source));
    return lm_value_cast(&real, type, value, status);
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

/* A decimal that no value can hold as it is may still fit the column, as 100 in decimal(38,18) does. */
static bool read_wide_decimal(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                              lamina_status *status) {
    char text[WIDE_TEXT_SIZE];
    lm_bytes spelled = spell_decimal(field, at, text);
    lm_numeral numeral;
    lm_numeral_parse(spelled, '.', &numeral);
    *value = (lamina_value){.type = type};
    if (lm_type_storage(type) == LM_REALS) {
        if (lm_real_from_numeral(&numeral, type.kind, &value->real)) return true;
    } else if (type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT || type.kind == LAMINA_DECIMAL) {
        lm_fixed fixed = lm_fixed_from_numeral(&numeral, type.scale);
        lm_integer_range range = lm_type_range(type);
        if ((!fixed.inexact || type.kind == LAMINA_DECIMAL) && lm_fixed_round(fixed, &value->integer) &&
            value->integer >= range.least && value->integer <= range.most) {
            return true;
        }
    }
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s does not fit %s", spelled.data, lamina_type_name(type, name));
}

static bool read_decimal(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                         lamina_status *status) {
    lamina_type widest = {LAMINA_DECIMAL, LM_MAX_PRECISION, (uint8_t)field->scale};
    lm_integer_range range = lm_type_range(widest);
    int64_t low = integer_at(field, at);
    bool fits =
        field->scale >= 0 && field->scale <= LM_MAX_PRECISION && low >= range.least && low <= range.most;
    for (int32_t word = 8; fits && word < field->size; word += 8) {
        fits = LOAD(int64_t, slot(field, at) + word) == (low < 0 ? -1 : 0);
    }
    return fits ? cast_integer(widest, low, type, value, status)
                : read_wide_decimal(field, at, type, value, status);
}

/* ---- Dates and times --------------------------------------------------------------------------- */

static bool cast_moment(lamina_kind kind, int64_t moment, lamina_type type, lamina_value *value,
                        lamina_status *status) {
    lamina_type from = {.kind = kind};
    lm_integer_range range = lm_type_range(from);
    if (moment < range.least || moment > range.most)
        return lm_fail(status, LAMINA_INVALID, "the value is outside the years 0000 to 9999");
    return cast_integer(from, moment, type, value, status);
}

static bool read_ticks(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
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
    return cast_moment(LAMINA_TIMESTAMP, time, type, value, status);
}

/* ---- Strings and binaries ---------------------------------------------------------------------- */

static bool cast_bytes(const char *buffer, int64_t start, int64_t size, lamina_type type, lamina_value *value,
                       lamina_status *status) {
    if (start < 0 || size < 0 || (buffer == NULL && size > 0))
        return lm_arrow_malformed("a value lies outside its buffer", status);
    lamina_value text = lamina_string(size == 0 ? "" : buffer + start, (size_t)size);
    return lm_value_cast(&text, type, value, status);
}

static bool read_offsets(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                         lamina_status *status) {
    int64_t start = integer_at(field, at);
    int64_t end = integer_at(field, at + 1);
    if (start < 0 || end < start) return lm_arrow_malformed("its offsets go backwards", status);
    return cast_bytes(field->array->buffers[2], start, end - start, type, value, status);
}

typedef struct {
    int32_t size;
    char head[4]; /* A short value starts here, and takes the place of the next two as well. */
    int32_t buffer;
    int32_t start;
} arrow_view;

/* The text buffers follow the validity and the views, and are followed by a list of their sizes. */
static bool read_view(const lm_arrow_field *field, int64_t at, lamina_type type, lamina_value *value,
                      lamina_status *status) {
    const struct ArrowArray *array = field->array;
    arrow_view view = LOAD(arrow_view, slot(field, at));
    if (view.size <= (int32_t)(sizeof view - sizeof view.size))
        return cast_bytes(slot(field, at), offsetof(arrow_view, head), view.size, type, value, status);
    const char *sizes = array->buffers[array->n_buffers - 1];
    if (view.buffer < 0 || view.buffer >= array->n_buffers - 3 ||
        (int64_t)view.start + view.size > LOAD(int64_t, sizes + view.buffer * sizeof(int64_t))) {
        return lm_arrow_malformed("a value lies outside its buffer", status);
    }
    return cast_bytes(array->buffers[2 + view.buffer], view.start, view.size, type, value, status);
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

static bool read_entry(const lm_arrow_field *field, int64_t entry, lamina_type type, lamina_value *value,
                       lamina_status *status) {
    if (entry < 0 || entry >= field->values->array->length)
        return lm_arrow_malformed("an index is out of range", status);
    return lm_arrow_field_read(field->values, entry, type, value, status);
}

bool lm_arrow_field_read(const lm_arrow_field *field, int64_t index, lamina_type type, lamina_value *value,
                         lamina_status *status) {
    const struct ArrowArray *array = field->array;
    int64_t at = array->offset + index;
    *value = (lamina_value){0};
    bool has_validity = field->layout != LM_ARROW_NULL && field->layout != LM_ARROW_RUNS;
    if (has_validity && lm_arrow_is_null(array, at)) return true;
    switch (field->layout) {
    case LM_ARROW_NULL:
        break;
    case LM_ARROW_BOOLEAN:
        return cast_integer((lamina_type){.kind = LAMINA_BOOLEAN}, lm_arrow_bit(array->buffers[1], at), type,
                            value, status);
    case LM_ARROW_SIGNED:
    case LM_ARROW_UNSIGNED:
        return read_integer(field, at, type, value, status);
    case LM_ARROW_REAL:
        return read_real(field, at, type, value, status);
    case LM_ARROW_DECIMAL:
        return read_decimal(field, at, type, value, status);
    case LM_ARROW_DAYS:
        return cast_moment(LAMINA_DATE, integer_at(field, at), type, value, status);
    case LM_ARROW_TICKS:
        return read_ticks(field, at, type, value, status);
    case LM_ARROW_FIXED_BYTES:
        return cast_bytes(array->buffers[1], at * field->size, field->size, type, value, status);
    case LM_ARROW_OFFSETS:
        return read_offsets(field, at, type, value, status);
    case LM_ARROW_VIEWS:
        return read_view(field, at, type, value, status);
    case LM_ARROW_DICTIONARY:
        return read_entry(field, integer_at(field->keys, at), type, value, status);
    case LM_ARROW_RUNS:
        return read_entry(field, find_run(field->keys, at), type, value, status);
    }
    return true;
}
