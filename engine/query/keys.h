/* Numbers the distinct keys among rows from 0, in the order in which they first come. It is the hash table of
 * groups, joins, DISTINCT and IN. NULL is a value like any other. */
#ifndef LM_QUERY_KEYS_H
#define LM_QUERY_KEYS_H

#include "query/cells.h"

/* A hash table with open addressing, whose entries are kept elsewhere. */
typedef struct {
    struct lm_hash_slot *slots;
    size_t capacity;
} lm_hash_index;

/* Starts zeroed, but for `width`. A key has one word for each column: an integer itself, a real's rank, a
 * text of up to seven bytes with its size, or else the number of a value among `long_values`. */
typedef struct {
    size_t width;
    uint32_t count;
    LM_LIST(int64_t) words;
    lm_hash_index index;
    /* Until it needs `index`, a key of one integer is its own place in `numbers`, counted from `first`. */
    struct {
        uint32_t *numbers; /* Each plus one, or 0. That of NULL follows them. */
        uint64_t first;
        size_t size;
        lm_interval bounds;
    } direct;
    LM_LIST(lamina_value) long_values;
    lm_hash_index long_index;
    lm_arena long_bytes;
} lm_keys;

void lm_keys_free(lm_keys *keys); /* Leaves it empty, and ready to be used again. */
size_t lm_keys_bytes(const lm_keys *keys);

/* The numbers of the keys of a batch's rows. */
typedef struct {
    lm_cells cells;
    const uint32_t *of_sample; /* If there are cells. */
    const uint32_t *of_row;    /* If there are none, or after lm_numbers_spread(). */
} lm_numbers;

/* A key that is new gets the next number from the first, and LM_NONE from the second. Threads may share the
 * table while they only find. */
bool lm_keys_add(lm_keys *keys, lm_scratch *scratch, const lm_array *columns, uint32_t count,
                 lm_numbers *numbers);
bool lm_keys_find(const lm_keys *keys, lm_scratch *scratch, const lm_array *columns, uint32_t count,
                  lm_numbers *numbers);

bool lm_numbers_spread(lm_scratch *scratch, lm_numbers *numbers, uint32_t count);

/* Text is borrowed until a key is added. */
lamina_value lm_keys_value(const lm_keys *keys, uint32_t number, size_t column, lamina_type type);

/* The same for `count` keys from `first` on, with an array for each column. */
bool lm_keys_read(const lm_keys *keys, lm_scratch *scratch, const lamina_type *types, uint32_t first,
                  uint32_t count, lm_array *columns);

#endif
