/* Sets of rows within one block. */
#ifndef LM_COLUMN_MASK_H
#define LM_COLUMN_MASK_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LM_BLOCK_ROWS 8192
#define LM_MASK_WORDS (LM_BLOCK_ROWS / 64)

/* Row r is bit r % 64 of word r / 64. Bits past the block's last row are always clear. */
typedef struct {
    uint64_t words[LM_MASK_WORDS];
} lm_mask;

/* Makes the mask hold exactly the rows below `count`. */
static inline void lm_mask_fill(lm_mask *mask, uint32_t count) {
    memset(mask, 0, sizeof *mask);
    memset(mask, 0xff, count / 64 * sizeof(uint64_t));
    if (count % 64 != 0) mask->words[count / 64] = (UINT64_C(1) << count % 64) - 1;
}

static inline bool lm_mask_has(const lm_mask *mask, uint32_t row) {
    return (mask->words[row / 64] >> row % 64 & 1) != 0;
}

static inline void lm_mask_add(lm_mask *mask, uint32_t row) {
    mask->words[row / 64] |= UINT64_C(1) << row % 64;
}

static inline void lm_mask_remove(lm_mask *mask, uint32_t row) {
    mask->words[row / 64] &= ~(UINT64_C(1) << row % 64);
}

static inline void lm_mask_subtract(lm_mask *mask, const lm_mask *other) {
    for (uint32_t word = 0; word < LM_MASK_WORDS; word++) mask->words[word] &= ~other->words[word];
}

/* The first row that is not below `from`, or LM_BLOCK_ROWS. */
static inline uint32_t lm_mask_next(const lm_mask *mask, uint32_t from) {
    for (; from < LM_BLOCK_ROWS; from = (from | 63) + 1) {
        uint64_t rest = mask->words[from / 64] >> from % 64;
        if (rest != 0) return from + (uint32_t)__builtin_ctzll(rest);
    }
    return LM_BLOCK_ROWS;
}

static inline bool lm_mask_empty(const lm_mask *mask) {
    return lm_mask_next(mask, 0) == LM_BLOCK_ROWS;
}

uint32_t lm_mask_count(const lm_mask *mask);

#define LM_EACH_ROW(row, mask)                                                                               \
    for (uint32_t row = lm_mask_next(mask, 0); (row) < LM_BLOCK_ROWS; (row) = lm_mask_next(mask, (row) + 1))

#endif
