/* The usual types are copied and checked as whole arrays. Any other, and an array that fails that check, is
 * read a value at a time by value.c, which alone knows the conversions and their errors. */
#include "formats/arrow/column.h"

#include "base/cast.h"
#include "base/date.h"
#include "column/kernels.h"

#include <math.h>

#define LOAD(type, source) (*(type *)memcpy(&(type){0}, source, sizeof(type)))

void lm_arrow_column_free(lm_arrow_column *column) {
    free(column->numbers.items);
    free(column->values.items);
    free(column->rooms.items);
}

/* `at` includes the array's offset, here and below. False if no row can be NULL. */
static bool read_nulls(const struct ArrowArray *array, int64_t at, uint32_t count, lm_mask *nulls) {
    if (array->null_count == 0 || array->buffers[0] == NULL) return false;
    lm_mask valid = {0};
    if (at % 8 == 0) {
        memcpy(valid.words, (const char *)array->buffers[0] + at / 8, (count + 7) / 8);
    } else {
        for (uint32_t i = 0; i < count; i++)
            valid.words[i / 64] |= (uint64_t)lm_arrow_bit(array->buffers[0], at + i) << i % 64;
    }
    lm_mask_fill(nulls, count);
    lm_mask_subtract(nulls, &valid);
    return true;
}

/* ---- Numbers ----------------------------------------------------------------------------------- */

static bool holds_plain_numbers(const lm_arrow_field *field, lamina_type type) {
    switch (field->layout) {
    case LM_ARROW_SIGNED:
        return field->size >= 4 && (type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT);
    case LM_ARROW_REAL:
        return field->size == 8 && type.kind == LAMINA_DOUBLE;
    case LM_ARROW_DAYS:
        return type.kind == LAMINA_DATE;
    case LM_ARROW_TICKS:
        return type.kind == LAMINA_TIMESTAMP;
    default:
        return false;
    }
}

static bool ticks_to_microseconds(int64_t *ticks, uint32_t count, int32_t scale) {
    bool exact = true;
    if (scale > LM_SECOND_PLACES) {
        for (uint32_t i = 0; i < count; i++) {
            exact &= ticks[i] % 1000 == 0;
            ticks[i] /= 1000;
        }
    } else if (scale < LM_SECOND_PLACES) {
        const int64_t tick = lm_power_of_ten((unsigned)(LM_SECOND_PLACES - scale));
        for (uint32_t i = 0; i < count; i++) exact &= !__builtin_mul_overflow(ticks[i], tick, &ticks[i]);
    }
    return exact;
}

static void use_one_nan(int64_t *bits, uint32_t count) {
    const int64_t nan = (lamina_value){.real = NAN}.integer;
    const int64_t infinity = (lamina_value){.real = INFINITY}.integer;
    for (uint32_t i = 0; i < count; i++) bits[i] = (bits[i] & INT64_MAX) > infinity ? nan : bits[i];
}

/* False if some value is not one of the column's. */
static bool lend_numbers(lm_arrow_column *column, int64_t at, uint32_t count) {
    const lm_arrow_field *field = &column->field;
    const char *source = (const char *)field->array->buffers[1] + at * field->size;
    int64_t *numbers = column->numbers.items;
    column->vector =
        (lm_vector){.type = column->type, .width = sizeof *numbers, .count = count, .codes = numbers};
    if (read_nulls(field->array, at, count, &column->nulls)) column->vector.nulls = column->nulls.words;
    if (field->size != sizeof *numbers) {
        for (size_t i = 0; i < count; i++) numbers[i] = LOAD(int32_t, source + i * sizeof(int32_t));
    } else if (column->type.kind == LAMINA_BIGINT && (uintptr_t)source % sizeof *numbers == 0) {
        column->vector.codes = source; /* There is nothing to change or to check. */
        return true;
    } else {
        memcpy(numbers, source, count * sizeof *numbers);
    }
    /* Arrow lets a NULL's number be anything. */
    if (column->vector.nulls != NULL) LM_EACH_BIT(row, column->nulls.words, count) numbers[row] = 0;
    if (field->layout == LM_ARROW_REAL) use_one_nan(numbers, count);
    if (field->layout == LM_ARROW_REAL || column->type.kind == LAMINA_BIGINT) return true;
    if (field->layout == LM_ARROW_TICKS && !ticks_to_microseconds(numbers, count, field->scale)) return false;
    lm_interval bounds = lm_kernels()->bound(numbers, count);
    lm_integer_range range = lm_type_range(column->type);
    return bounds.min >= range.least && bounds.max <= range.most;
}

/* ---- Text -------------------------------------------------------------------------------------- */

static inline int64_t offset_at(const lm_arrow_field *field, int64_t at) {
    const char *source = (const char *)field->array->buffers[1] + at * field->size;
    return field->size == sizeof(int32_t) ? LOAD(int32_t, source) : LOAD(int64_t, source);
}

/* False if some value may not be one of the column's. */
static bool lend_text(lm_arrow_column *column, int64_t at, uint32_t count) {
    const lm_arrow_field field = column->field;
    const char *bytes = field.array->buffers[2];
    const int64_t first = offset_at(&field, at);
    const int64_t last = offset_at(&field, at + count);
    const uint64_t kind = column->type.kind;
    const bool is_string = kind == LAMINA_STRING;
    lamina_value *values = column->values.items;
    if (bytes == NULL || first < 0) return false;
    int64_t start = first;
    for (uint32_t i = 0; i < count; i++) {
        int64_t end = offset_at(&field, at + i + 1);
        if (end < start || end > last || end - start > (int64_t)LAMINA_MAX_VALUE_BYTES) return false;
        /* If the whole run is UTF-8, so is each value that does not start inside a character. */
        if (is_string && start < last && (bytes[start] & 0xc0) == 0x80) return false;
        values[i] =
            (lm_value_words){.words = {kind | (uint64_t)(end - start) << 32, (uintptr_t)(bytes + start)}}
                .value;
        start = end;
    }
    if (read_nulls(field.array, at, count, &column->nulls))
        LM_EACH_BIT(row, column->nulls.words, count) values[row] = (lamina_value){0};
    return !is_string || lm_utf8_valid((lm_bytes){bytes + first, (size_t)(last - first)});
}

/* ---- Anything ---------------------------------------------------------------------------------- */

static bool convert_values(lm_arrow_column *column, int64_t first, uint32_t *count, lamina_status *status) {
    const size_t room = lm_type_is_wide(column->type) ? LAMINA_WIDE_BYTES : 0;
    const uint32_t wanted = *count;
    *count = 0;
    if (!LM_RESERVE(&column->rooms, room * wanted + LAMINA_WIDE_BYTES, status)) return false;
    for (; *count < wanted; ++*count) {
        const lm_arrow_target target = {column->type, &column->values.items[*count],
                                        column->rooms.items + room * *count, column->exact};
        if (!lm_arrow_field_read(&column->field, first + *count, &target, status)) return false;
    }
    return true;
}

bool lm_arrow_column_read(lm_arrow_column *column, int64_t first, uint32_t *count, lm_column_values *result,
                          lamina_status *status) {
    lm_assert(*count > 0 && *count <= LM_BLOCK_ROWS);
    const lm_arrow_field *field = &column->field;
    const int64_t at = field->array->offset + first;
    const uint32_t wanted = *count;
    *count = 0;
    if (holds_plain_numbers(field, column->type)) {
        if (!LM_RESERVE(&column->numbers, wanted, status)) return false;
        *result = (lm_column_values){.vector = &column->vector};
        *count = lend_numbers(column, at, wanted) ? wanted : 0;
        if (*count > 0) return true;
    }
    if (!LM_RESERVE(&column->values, wanted, status)) return false;
    *result = (lm_column_values){.values = column->values.items, .stride = 1};
    *count = wanted;
    if (field->layout == LM_ARROW_OFFSETS && lm_type_is_text(column->type) && lend_text(column, at, wanted))
        return true;
    return convert_values(column, first, count, status);
}
