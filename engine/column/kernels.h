/* The inner loops, each in a portable and an AVX2 form, chosen at run time. */
#ifndef LM_COLUMN_KERNELS_H
#define LM_COLUMN_KERNELS_H

#include "column/vector.h"

/* Both ends are included. */
typedef struct {
    int64_t min;
    int64_t max;
} lm_interval;

static inline lm_interval lm_interval_with(lm_interval interval, int64_t number) {
    return (lm_interval){number < interval.min ? number : interval.min,
                         number > interval.max ? number : interval.max};
}

static inline uint64_t lm_interval_spread(lm_interval interval) {
    return (uint64_t)interval.max - (uint64_t)interval.min;
}

typedef struct {
    uint64_t min;
    uint64_t max;
} lm_code_interval;

/* For a function that is compiled anew in each caller, with the caller's constants and instructions. */
#define LM_SPECIALISED static inline __attribute__((always_inline))

/* Calls an LM_SPECIALISED function with a width above 0 as a constant first argument. */
#define LM_FOR_WIDTH(width, function, ...)                                                                   \
    ((width) == 1   ? function(1, __VA_ARGS__)                                                               \
     : (width) == 2 ? function(2, __VA_ARGS__)                                                               \
     : (width) == 4 ? function(4, __VA_ARGS__)                                                               \
                    : function(8, __VA_ARGS__))

/* The codes of the 64 rows of one word of a mask. */
static inline const void *lm_word_codes(const lm_vector *vector, uint32_t word) {
    return (const char *)vector->codes + (size_t)word * 64 * vector->width;
}

/* Kernels that take a vector need a width above 0. */
typedef struct {
    const char *name;

    uint32_t (*count)(const lm_mask *mask);

    /* Both add to `marks` the rows whose code is wanted, and perhaps rows of the padding. `wanted` lies
     * within the vector's codes. `members` has bit c % 64 of word c / 64 for each code c, and 256 bits or
     * more; it is for widths 1 and 2. */
    void (*mark_interval)(const lm_vector *vector, lm_code_interval wanted, lm_mask *marks);
    void (*mark_members)(const lm_vector *vector, const uint64_t *members, lm_mask *marks);

    /* Of the codes of `rows`, which is not empty. */
    lm_int128 (*sum_codes)(const lm_vector *vector, const lm_mask *rows);
    lm_code_interval (*bound_codes)(const lm_vector *vector, const lm_mask *rows);

    /* The least and greatest of one number or more. */
    lm_interval (*bound)(const int64_t *numbers, uint32_t count);

    /* Stores each number's distance from `base` as a code of `width` bytes. */
    void (*narrow)(const int64_t *numbers, uint32_t count, uint64_t base, unsigned width, void *codes);

    /* Adds `base` to `count` fields of 1 to 56 bits. It may read the 8 bytes after them. */
    void (*unpack)(const char *fields, unsigned bits, uint32_t count, uint64_t base, int64_t *numbers);

    /* The same for 64 fields of up to 16 bits, whose sums fit 16 bits. It may read the 16 bytes after them.
     */
    void (*unpack_short)(const char *fields, unsigned bits, uint16_t base, uint16_t *codes);
} lm_kernel_set;

const lm_kernel_set *lm_portable_kernels(void);
const lm_kernel_set *lm_avx2_kernels(void); /* NULL if the processor cannot run them. */

/* The fastest set that the processor can run. */
const lm_kernel_set *lm_kernels(void);

/* "avx2" or "portable". */
const char *lm_kernels_name(void);

#endif
