/* One column of one block, decoded for reading: what the cache holds and the kernels work on. */
#ifndef LM_COLUMN_VECTOR_H
#define LM_COLUMN_VECTOR_H

#include "base/value.h"
#include "column/mask.h"

/* Every row has an unsigned code of `width` bytes, as narrow as the block's values allow.
 *   integers  value = base + code, wrapping
 *   reals     the bits of the double = base + code
 *   bytes     the code is an entry of the dictionary, bytes[offsets[code]] up to bytes[offsets[code + 1]]
 * A NULL row has some valid code. A vector is immutable, and is one allocation, released with free(). */
typedef struct {
    lamina_type type;
    uint8_t width; /* 1, 2, 4 or 8; or 0 if every code is 0. */
    uint32_t count;
    uint64_t base;
    uint64_t max_code;     /* No code is above it. */
    const void *codes;     /* Padded to a multiple of 64 rows, so kernels need no loop for the remainder. */
    const uint64_t *nulls; /* Bits as in a mask, for `count` rows; NULL if no row is. */
    const uint32_t *offsets;
    const char *bytes;
    size_t footprint; /* The size of the allocation. */
} lm_vector;

static inline uint64_t lm_code_at(const void *codes, unsigned width, size_t row) {
    switch (width) {
    case 0:
        return 0;
    case 1:
        return ((const uint8_t *)codes)[row];
    case 2:
        return ((const uint16_t *)codes)[row];
    case 4:
        return ((const uint32_t *)codes)[row];
    default:
        return ((const uint64_t *)codes)[row];
    }
}

static inline uint64_t lm_vector_code(const lm_vector *vector, uint32_t row) {
    return lm_code_at(vector->codes, vector->width, row);
}

static inline bool lm_vector_is_null(const lm_vector *vector, uint32_t row) {
    return vector->nulls != NULL && (vector->nulls[row / 64] >> row % 64 & 1) != 0;
}

static inline int64_t lm_vector_integer(const lm_vector *vector, uint32_t row) {
    return (int64_t)(vector->base + lm_vector_code(vector, row));
}

static inline lm_bytes lm_vector_entry(const lm_vector *vector, uint64_t code) {
    return (lm_bytes){vector->bytes + vector->offsets[code],
                      vector->offsets[code + 1] - vector->offsets[code]};
}

/* A value as two whole words. If one is put together field by field and then copied, as a returned value
 * is, the copy stalls until the small stores have landed, which is most of the cost of reading a row. */
typedef union {
    uint64_t words[2];
    lamina_value value;
} lm_value_words;

_Static_assert(sizeof(lamina_value) == 16 && offsetof(lamina_value, size) == 4, "a value is two words");

/* Text is borrowed from the vector. */
static inline lamina_value lm_vector_read(const lm_vector *vector, uint64_t code, bool is_null) {
    lamina_type type = vector->type;
    uint64_t head = type.kind | (uint64_t)type.precision << 8 | (uint64_t)type.scale << 16;
    uint64_t body = vector->base + code;
    if (lm_type_storage(type) == LM_BYTES) {
        lm_bytes entry = lm_vector_entry(vector, code);
        head |= (uint64_t)entry.size << 32;
        body = (uintptr_t)entry.data;
    }
    return (lm_value_words){.words = {is_null ? 0 : head, is_null ? 0 : body}}.value;
}

/* The value that a code stands for. */
static inline lamina_value lm_vector_decode(const lm_vector *vector, uint64_t code) {
    return lm_vector_read(vector, code, false);
}

static inline lamina_value lm_vector_value(const lm_vector *vector, uint32_t row) {
    return lm_vector_read(vector, lm_vector_code(vector, row), lm_vector_is_null(vector, row));
}

/* Removes the vector's NULL rows from `rows`. */
static inline void lm_vector_drop_nulls(const lm_vector *vector, lm_mask *rows) {
    if (vector->nulls == NULL) return;
    for (uint32_t word = 0; word < lm_mask_words(vector->count); word++)
        rows->words[word] &= ~vector->nulls[word];
}

/* Numbers as distances of 16 bits from a base. Most columns fit, and decode several times faster so. */
typedef struct {
    int64_t base; /* No sum with a code overflows. */
    uint16_t codes[LM_BLOCK_ROWS];
} lm_short_numbers;

/* A column in the loose form that lies between a builder, a chunk and a vector. */
typedef struct {
    lamina_type type;
    uint32_t count;
    int64_t *numbers; /* For each row: an integer, the bits of a real, or an entry of the dictionary. */
    const lm_short_numbers *shorts; /* If not NULL, these stand in for `numbers`. */
    const uint64_t *nulls; /* As in a vector. A NULL row repeats the number of another row, if one has any. */
    uint32_t entry_count;  /* Above 0 exactly for text, which uses its first and its last entry. */
    int64_t *entry_sizes;
    lm_bytes text; /* The entries, end to end. */
} lm_loose_column;

/* The one entry of a column of bytes whose rows are all NULL: a value of its type, so that any code reads. */
lm_bytes lm_blank_entry(lamina_type type);

bool lm_vector_create(const lm_loose_column *column, lm_vector **vector, lamina_status *status);

/* A vector of `count` times one value, which has the type or is NULL. */
bool lm_vector_constant(lamina_type type, const lamina_value *value, uint32_t count, lm_vector **vector,
                        lamina_status *status);

#endif
