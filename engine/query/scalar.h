/* Single values as a query holds them. They are those of lamina.h, but that a wide decimal is in `integer`,
 * with a size of 0, whenever it fits there. So a value has bytes to look after exactly if its size is not 0.
 */
#ifndef LM_QUERY_SCALAR_H
#define LM_QUERY_SCALAR_H

#include "base/value.h"
#include "lamina_query.h"
#include "query/scratch.h"

#define LM_BOOLEAN_TYPE ((lamina_type){.kind = LAMINA_BOOLEAN})
#define LM_BIGINT_TYPE ((lamina_type){.kind = LAMINA_BIGINT})
#define LM_DOUBLE_TYPE ((lamina_type){.kind = LAMINA_DOUBLE})

/* A text that is worked out may be longer than one that can be stored. */
#define LM_LONGEST_RESULT LAMINA_MAX_ROW_BYTES

static inline bool lm_fail_too_big(lamina_status *status) {
    return lm_fail(status, LAMINA_LIMIT, "a value is too big: the limit is %d MiB", LM_LONGEST_RESULT >> 20);
}

static inline bool lm_type_is_real(lamina_type type) {
    return type.kind == LAMINA_FLOAT || type.kind == LAMINA_DOUBLE;
}

/* True for the numbers that count in units of a power of ten. A boolean computes as one. */
static inline bool lm_type_is_exact(lamina_type type) {
    return type.kind == LAMINA_DECIMAL || (type.kind >= LAMINA_BOOLEAN && type.kind <= LAMINA_BIGINT);
}

/* True if no value of the type is one word. */
static inline bool lm_type_is_boxed(lamina_type type) {
    return lm_type_is_text(type) || type.kind == LAMINA_ANY;
}

static inline lamina_value lm_integer_scalar(lamina_type type, int64_t integer) {
    return (lamina_value){.type = type, .integer = integer};
}

static inline lamina_value lm_text_scalar(lamina_type type, const char *bytes, size_t size) {
    return (lamina_value){.type = type, .size = (uint32_t)size, .bytes = size == 0 ? "" : bytes};
}

/* Of a value that is neither text nor a real. */
static inline lm_int128 lm_scalar_units(const lamina_value *value) {
    return value->size == 0 ? value->integer : lm_wide_read(value->bytes);
}

/* From the form of lamina.h, whose bytes it may go on borrowing. */
static inline lamina_value lm_scalar_import(const lamina_value *value) {
    if (lm_is_null(value)) return (lamina_value){0};
    if (lm_type_is_text(value->type)) return lm_text_scalar(value->type, value->bytes, value->size);
    if (!lm_type_is_wide(value->type)) return lm_integer_scalar(value->type, value->integer);
    lm_int128 units = lm_wide_read(value->bytes);
    return units == (int64_t)units ? lm_integer_scalar(value->type, (int64_t)units) : *value;
}

static inline lamina_value lm_scalar_export(const lamina_value *value, char room[LAMINA_WIDE_BYTES]) {
    if (!lm_type_is_wide(value->type) || value->size > 0) return *value;
    return lm_value_of_units(value->type, value->integer, room);
}

/* Moves the value's bytes into the scratch. */
static inline bool lm_scalar_keep(lm_scratch *scratch, lamina_value *value) {
    if (value->size == 0) return true;
    char *copy = lm_scratch_take(scratch, value->size);
    if (copy != NULL) value->bytes = memcpy(copy, value->bytes, value->size);
    return copy != NULL;
}

bool lm_scalar_of_units(lm_scratch *scratch, lamina_type type, lm_int128 units, lamina_value *value);

/* A copy that owns its bytes. It starts zeroed, and may be given itself. */
bool lm_scalar_own(lamina_value *owned, const lamina_value *value, lamina_status *status);
void lm_scalar_disown(lamina_value *owned);

/* Orders values that are not NULL: two of one type, any two numbers without rounding, or two of LAMINA_ANY.
 */
int lm_scalar_compare(const lamina_value *left, const lamina_value *right);

/* True if no reader could tell the two apart. */
bool lm_scalar_identical(const lamina_value *left, const lamina_value *right);

/* Equal for the values of one expression that compare equal. */
uint64_t lm_scalar_hash(const lamina_value *value);

const char *lm_scalar_describe(const lamina_value *value, char text[LM_DESCRIPTION_SIZE]);

#endif
