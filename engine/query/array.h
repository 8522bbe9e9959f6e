/* The values of one column or expression for the rows of a batch. */
#ifndef LM_QUERY_ARRAY_H
#define LM_QUERY_ARRAY_H

#include "column/kernels.h"
#include "query/scalar.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define LM_BATCH_ROWS LM_BLOCK_ROWS
#define LM_NONE UINT32_MAX

/* For a function whose loops compilers vectorise: it is compiled both for AVX2 and for any processor, and the
 * loader picks one. The sanitizers cannot run that early, so their builds test the portable twin. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                          \
    !defined(__SANITIZE_THREAD__)
#define LM_VECTORISED static __attribute__((target_clones("avx2", "default")))
#else
#define LM_VECTORISED static
#endif

/* A word that is read as the double whose bits it holds. */
typedef double lm_real __attribute__((may_alias));

/* An array borrows its items. Row r has item codes[r], or without codes item r. So a dictionary, a constant,
 * a selection of rows and the matches of a join are all the same thing, and none of them copies a value. */
typedef struct {
    lamina_type type;
    bool boxed;    /* Always for text and LAMINA_ANY, and for wide decimals if one needs more than a word. */
    uint32_t size; /* Of the items. */
    const uint32_t *codes;
    union {
        const int64_t *words;
        const lm_real *reals;
        const lamina_value *values; /* If `boxed`. That of a NULL is zeroed. */
    };
    const uint8_t *nulls; /* 0 or 1 for each item; or NULL if none is. */
    lm_interval bounds;   /* If the items are integers, all lie within, even those of NULLs. */
} lm_array;

typedef struct {
    uint32_t count;
    lm_array *columns;
} lm_batch;

/* Up to 64 flags that are 0 or 1, as the bits of a word. */
static inline uint64_t lm_flag_bits(const uint8_t *flags, size_t left) {
    uint64_t bits = 0;
    for (size_t at = 0; left < 64 && at < left; at++) bits |= (uint64_t)flags[at] << at;
    if (left < 64) return bits;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (size_t at = 0; at < 64; at += 16) {
        __m128i sixteen = _mm_loadu_si128((const __m128i *)(flags + at));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_slli_epi64(sixteen, 7)) << at;
    }
#else
    for (size_t at = 0; at < 64; at++) bits |= (uint64_t)flags[at] << at;
#endif
    return bits;
}

/* For a loop over the rows whose flag is set, if those are few. The body cannot `break`. */
#define LM_EACH_FLAG(row, flags, count)                                                                      \
    for (size_t lm_first = 0, lm_count = (count); lm_first < lm_count; lm_first += 64)                       \
        for (uint64_t lm_rest = lm_flag_bits((flags) + lm_first, lm_count - lm_first), (row) = 0;            \
             lm_rest != 0 && ((row) = lm_first + lm_lowest_bit(lm_rest), true); lm_rest &= lm_rest - 1)

/* LM_BATCH_ROWS codes that are 0. */
const uint32_t *lm_zero_codes(void);

static inline bool lm_array_is_constant(const lm_array *array) {
    return array->size == 1;
}

static inline bool lm_array_has_integers(const lm_array *array) {
    return !array->boxed && !lm_type_is_real(array->type);
}

static inline uint32_t lm_array_item(const lm_array *array, size_t row) {
    return array->codes == NULL ? (uint32_t)row : array->codes[row];
}

static inline bool lm_array_is_null(const lm_array *array, size_t row) {
    return array->nulls != NULL && array->nulls[lm_array_item(array, row)] != 0;
}

static inline lamina_value lm_item_value(const lm_array *array, size_t item) {
    if (array->boxed) return array->values[item];
    lamina_type type = array->type;
    uint64_t head = type.kind | (uint64_t)type.precision << 8 | (uint64_t)type.scale << 16;
    uint64_t present = array->nulls != NULL && array->nulls[item] != 0 ? 0 : UINT64_MAX;
    return (lm_value_words){.words = {head & present, (uint64_t)array->words[item] & present}}.value;
}

static inline lamina_value lm_array_value(const lm_array *array, size_t row) {
    return lm_item_value(array, lm_array_item(array, row));
}

/* It borrows `*value`. */
static inline void lm_array_constant(lamina_type type, const lamina_value *value, lm_array *array) {
    static const uint8_t null_flag = 1;
    array->type = type;
    array->boxed = lm_type_is_boxed(type) || value->size > 0;
    array->size = 1;
    array->codes = lm_zero_codes();
    array->words = array->boxed ? (const void *)value : &value->integer;
    array->nulls = lm_is_null(value) ? &null_flag : NULL;
    array->bounds = (lm_interval){value->integer, value->integer};
}

lm_array lm_array_null(lamina_type type);

/* Of one value or more, which it may go on borrowing. */
bool lm_array_of_values(lm_scratch *scratch, lamina_type type, const lamina_value *values, uint32_t count,
                        lm_array *array);

/* The rows from `first` on, of which `count` are used. */
lm_array lm_array_from(const lm_array *array, uint32_t first, uint32_t count);

/* Leaves `count` arrays with these rows, in this order. They go on borrowing `rows`. */
bool lm_arrays_select(lm_scratch *scratch, lm_array *arrays, size_t count, const uint32_t *rows,
                      uint32_t row_count);

/* The same into a new batch. */
bool lm_batch_select(lm_scratch *scratch, const lm_batch *batch, size_t width, const uint32_t *rows,
                     uint32_t count, lm_batch *selected);

/* Sets `*nulls` to a flag for each row, or to NULL if the array has none. */
bool lm_array_nulls(lm_scratch *scratch, const lm_array *array, uint32_t count, const uint8_t **nulls);

/* Gives each of the `count` rows an item of its own. */
bool lm_array_flatten(lm_scratch *scratch, lm_array *array, uint32_t count);

/* Lists the rows where a test is true. `rows` has room for them all. */
uint32_t lm_array_true_rows(const lm_array *test, uint32_t count, uint32_t *rows);

/* Sets `result[i]` to `table[indexes[i]]`. */
void lm_gather_codes(const uint32_t *table, const uint32_t *indexes, uint32_t count, uint32_t *result);

#endif
