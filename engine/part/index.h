/* A part's key index: each row's key and position, sorted by key and cut into runs.
 *
 * A run is three ordinary column chunks: the key's first eight bytes as an integer, the rest of the key,
 * and the position. So ascending integer keys cost next to nothing. Unless its keys are consecutive
 * integers, a fourth chunk is a Bloom filter, which spares a look-up the other three. */
#ifndef LM_PART_INDEX_H
#define LM_PART_INDEX_H

#include "base/sorter.h"
#include "part/directory.h"
#include "part/picker.h"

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

/* A key as a run stores it. */
typedef struct {
    uint64_t head; /* As lm_bytes_head() gives it. */
    lm_bytes rest;
} lm_split_key;

static inline lm_split_key lm_key_split(lm_bytes key) {
    return (lm_split_key){lm_bytes_head(key), lm_key_rest(key)};
}

static inline int lm_split_key_compare(lm_split_key left, lm_split_key right) {
    if (left.head != right.head) return left.head < right.head ? -1 : 1;
    return lm_keys_compare(left.rest, right.rest);
}

/* A gap between keys: just before, or just `past`, all that start with the prefix. */
typedef struct {
    lm_bytes prefix;
    bool past;
} lm_key_gap;

bool lm_key_precedes(lm_split_key key, lm_key_gap gap);

/* Reads entries in any order. An entry's number is its run's times LM_BLOCK_ROWS, plus its place there.
 * Starts zeroed, but for `part`. */
typedef struct {
    lm_part *part;
    const lm_index_block *run; /* Whose chunks it holds. */
    lm_cached *heads;          /* NULL where the directory tells them all. */
    lm_picker rests;
    lm_picker positions;
    const lm_index_block *filtered; /* The run that it holds the filter of. */
    lm_cached *filter;
} lm_index_reader;

void lm_index_reader_free(lm_index_reader *reader);

/* As lm_index_find(), and quicker for keys that lie close to the last. */
bool lm_index_search(lm_index_reader *reader, lm_bytes key, lm_index_visitor visitor, void *context,
                     lamina_status *status);

/* The number of the first entry after the gap; if there is none, the first of a run past the last. */
bool lm_index_seek(lm_index_reader *reader, lm_key_gap gap, uint64_t *entry, lamina_status *status);

/* The key lasts until the next call. The position is checked against `owner`, which has the rows. */
bool lm_index_read(lm_index_reader *reader, const lm_part *owner, uint64_t entry, lm_split_key *key,
                   lm_position *position, lamina_status *status);

static inline uint64_t lm_index_following(const lm_part *part, uint64_t entry) {
    uint64_t run = entry / LM_BLOCK_ROWS;
    return entry % LM_BLOCK_ROWS + 1 < part->index[run].rows ? entry + 1 : (run + 1) * LM_BLOCK_ROWS;
}

static inline uint64_t lm_index_preceding(const lm_part *part, uint64_t entry) {
    if (entry % LM_BLOCK_ROWS > 0) return entry - 1;
    return entry - LM_BLOCK_ROWS + part->index[entry / LM_BLOCK_ROWS - 1].rows - 1;
}

/* How many entries there are from one up to another. */
uint64_t lm_index_distance(const lm_part *part, uint64_t from, uint64_t to);

/* False if the directory or a filter shows that no entry has the key. */
bool lm_index_may_have(lm_index_reader *reader, lm_bytes key, bool *may, lamina_status *status);

/* The keys of a part that is being written. Starts zeroed, but for the sorter's directory and `only_ranges`.
 * As long as each key is the integer after the last, as ids are, they are only counted. */
typedef struct {
    lm_sorter sorter;
    bool sorts;
    bool only_ranges; /* Nobody seeks a whole key, so the filters admit all, which takes no time or room. */
    uint64_t first_head;
    uint64_t counted;
    LM_LIST(uint32_t) block_rows; /* How many of the counted keys each block has. */
    bool are_distinct;            /* Set by writing them. */
} lm_index_entries;

void lm_index_entries_free(lm_index_entries *entries);

/* Takes every row of the part, in order. */
bool lm_index_add(lm_index_entries *entries, lm_bytes key, lm_position position, lamina_status *status);

/* Writes the entries. If `repeated` is given, a key that comes twice is put there and fails the call
 * with LAMINA_CONSTRAINT. */
bool lm_index_write(lm_index_entries *entries, lm_chunk_sink *sink, lm_listing *listing, lm_buffer *repeated,
                    lamina_status *status);

#endif
