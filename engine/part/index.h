/* A part's key index: each row's key and position, sorted by key and cut into runs.
 *
 * A run is three ordinary column chunks: the key's first eight bytes as an integer, the rest of the key,
 * and the position. So ascending integer keys cost next to nothing. Unless its keys are consecutive
 * integers, a fourth chunk is a Bloom filter, which spares a look-up the other three. */
#ifndef LM_PART_INDEX_H
#define LM_PART_INDEX_H

#include "base/sorter.h"
#include "part/directory.h"

typedef struct {
    uint32_t block;
    uint32_t row;
} lm_position;

static inline int64_t lm_key_head(lm_bytes key) {
    return (int64_t)(lm_bytes_head(key) ^ (UINT64_C(1) << 63));
}

static inline lm_bytes lm_key_rest(lm_bytes key) {
    return (lm_bytes){key.data + sizeof(uint64_t), key.size - sizeof(uint64_t)};
}

/* The filter has ten bits a key. A key sets five, all in one word. */
static inline uint32_t lm_filter_words(uint32_t keys) {
    return (keys * 10 + 63) / 64;
}

static inline uint32_t lm_filter_word(uint64_t hash, uint32_t words) {
    return (uint32_t)((hash >> 32) * words >> 32);
}

static inline uint64_t lm_filter_bits(uint64_t hash) {
    uint64_t bits = 0;
    for (unsigned i = 0; i < 5; i++) bits |= UINT64_C(1) << (hash >> 6 * i & 63);
    return bits;
}

typedef lm_step (*lm_index_visitor)(void *context, lm_bytes key, lm_position position, lamina_status *status);

/* Visits the rows that have the key: several, if the part holds several versions. */
bool lm_index_find(lm_part *part, lm_bytes key, lm_index_visitor visitor, void *context,
                   lamina_status *status);

/* Visits every row, by key. */
bool lm_index_walk(lm_part *part, lm_index_visitor visitor, void *context, lamina_status *status);

/* The keys of a part that is being written. Starts zeroed, but for the sorter's directory. As long as each
 * key is the integer after the last, as ids are, they are only counted. */
typedef struct {
    lm_sorter sorter;
    bool sorts;
    uint64_t first_head;
    uint64_t counted;
    LM_LIST(uint32_t) block_rows; /* How many of the counted keys each block has. */
} lm_index_entries;

void lm_index_entries_free(lm_index_entries *entries);

/* Takes every row of the part, in order. */
bool lm_index_add(lm_index_entries *entries, lm_bytes key, lm_position position, lamina_status *status);

/* Writes the entries. If `repeated` is given, a key that comes twice is put there and fails the call
 * with LAMINA_CONSTRAINT. */
bool lm_index_write(lm_index_entries *entries, lm_chunk_sink *sink, lm_listing *listing, lm_buffer *repeated,
                    lamina_status *status);

#endif
