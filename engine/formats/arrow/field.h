/* One field of an Arrow stream: what its type means, and how to read a value from its arrays. */
#ifndef LM_FORMATS_ARROW_FIELD_H
#define LM_FORMATS_ARROW_FIELD_H

#include "base/memory.h"
#include "base/value.h"

typedef enum {
    LM_ARROW_NULL,
    LM_ARROW_BOOLEAN,
    LM_ARROW_SIGNED,
    LM_ARROW_UNSIGNED,
    LM_ARROW_REAL,
    LM_ARROW_DECIMAL,
    LM_ARROW_DAYS,
    LM_ARROW_TICKS,
    LM_ARROW_FIXED_BYTES,
    LM_ARROW_OFFSETS,
    LM_ARROW_VIEWS,
    LM_ARROW_DICTIONARY,
    LM_ARROW_RUNS
} lm_arrow_layout;

typedef struct lm_arrow_field {
    lm_arrow_layout layout;
    int32_t size;                  /* In bytes, of a value, an offset or a view. */
    int32_t scale;                 /* Decimal places of a decimal, or of a second in ticks. */
    struct lm_arrow_field *keys;   /* A dictionary's indices, or the ends of runs, */
    struct lm_arrow_field *values; /* and what they stand for. */
    const struct ArrowArray *array;
} lm_arrow_field;

/* Fails with LAMINA_INVALID for a type that no column can hold. What the field points to is in the arena. */
bool lm_arrow_field_parse(lm_arrow_field *field, const struct ArrowSchema *schema, lm_arena *arena,
                          lamina_status *status);

/* Borrows the next array, after checking that it has the field's shape and at least `length` values. */
bool lm_arrow_field_bind(lm_arrow_field *field, const struct ArrowArray *array, int64_t length,
                         lamina_status *status);

/* Where a value goes. */
typedef struct {
    lamina_type type;
    lamina_value *value;
    char *room; /* For a wide decimal. */
    bool exact; /* Refuses a value that the type would round. */
} lm_arrow_target;

/* Reads a value of the bound array, and casts it to the target's type. Text is borrowed from the array. */
bool lm_arrow_field_read(const lm_arrow_field *field, int64_t index, const lm_arrow_target *to,
                         lamina_status *status);

/* `at` includes the array's offset. */
static inline bool lm_arrow_bit(const void *bits, int64_t at) {
    return (((const uint8_t *)bits)[at / 8] >> at % 8 & 1) != 0;
}

static inline bool lm_arrow_is_null(const struct ArrowArray *array, int64_t at) {
    return array->null_count != 0 && array->buffers[0] != NULL && !lm_arrow_bit(array->buffers[0], at);
}

static inline bool lm_arrow_malformed(const char *cause, lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "the Arrow data is malformed: %s", cause);
}

#endif
