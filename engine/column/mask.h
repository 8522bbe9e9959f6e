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

/* How many words hold the bits of `count` rows. */
static inline uint32_t lm_mask_words(uint32_t count) {
    return (count + 63) / 64;
}

static inline uint32_t lm_lowest_bit(uint64_t word) {
    return (uint32_t)__builtin_ctzll(word);
}

/* True if it is quicker to take all 64 rows of a word, and then give back those that it leaves out. */
static inline bool lm_word_is_dense(uint64_t word) {
    return word == UINT64_MAX || __builtin_popcountll(word) >= 44;
}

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
        if (rest != 0) return from + lm_lowest_bit(rest);
    }
    return LM_BLOCK_ROWS;
}

static inline bool lm_mask_empty(const lm_mask *mask) {
    return lm_mask_next(mask, 0) == LM_BLOCK_ROWS;
}

uint32_t lm_mask_count(const lm_mask *mask);

#define LM_EACH_ROW(row, mask)                                                                               \
    for (uint32_t row = lm_mask_next(mask, 0); (row) < LM_BLOCK_ROWS; (row) = lm_mask_next(mask, (row) + 1))

/* For tight loops over the bits of `count` rows in an array of words. The body cannot `break`. */
#define LM_EACH_BIT(row, words, count)                                                                       \
    for (uint32_t lm_word = 0, lm_end = lm_mask_words(count); lm_word < lm_end; lm_word++)                   \
        for (uint64_t lm_rest = (words)[lm_word], (row) = 0;                                                 \
             lm_rest != 0 && ((row) = lm_word * 64 + lm_lowest_bit(lm_rest), true); lm_rest &= lm_rest - 1)

#endif
