/* Finding rows and kills in a part by their sort key, and matching the one with the other. */
#ifndef LM_PART_ADDRESSES_H
#define LM_PART_ADDRESSES_H

#include "part/index.h"

/* The addresses and ends of one block. Starts zeroed. */
typedef struct {
    lm_cached *chunks[LM_FIRST_COLUMN_CHUNK]; /* NULL where the directory tells all. */
    const lm_block *block;
} lm_addresses;

/* Releases what it held before. */
bool lm_addresses_load(lm_addresses *addresses, lm_part *part, const lm_block *block, lamina_status *status);
void lm_addresses_release(lm_addresses *addresses);

static inline uint64_t lm_addresses_number(const lm_addresses *addresses, unsigned chunk, uint32_t row,
                                           uint64_t constant) {
    const lm_cached *numbers = addresses->chunks[chunk];
    return numbers == NULL ? constant : (uint64_t)lm_vector_integer(lm_cached_vector(numbers), row);
}

static inline lm_address lm_address_at(const lm_addresses *addresses, uint32_t row) {
    const lm_address first = addresses->block->first;
    return (lm_address){lm_addresses_number(addresses, LM_VERSION_CHUNK, row, first.version),
                        lm_addresses_number(addresses, LM_ROW_ID_CHUNK, row, first.row_id + row)};
}

static inline uint64_t lm_end_at(const lm_addresses *addresses, uint32_t row) {
    return lm_addresses_number(addresses, LM_END_CHUNK, row, addresses->block->min_end);
}

/* The first row whose address is not below the given one; the block's row count if there is none. */
uint32_t lm_addresses_seek(const lm_addresses *addresses, lm_address address);

/* True, and `*row` is set, if the block has the address. */
bool lm_addresses_find(const lm_addresses *addresses, lm_address address, uint32_t *row);

/* The same for addresses that come in order: it starts at `*row`, and leaves that where the next may start.
 */
bool lm_addresses_find_from(const lm_addresses *addresses, lm_address address, uint32_t *row);

static inline lm_sort_key lm_block_first(const lm_block *block) {
    return (lm_sort_key){block->partition, block->first};
}

static inline lm_sort_key lm_block_last(const lm_block *block) {
    return (lm_sort_key){block->partition, block->last};
}

typedef struct {
    bool found;
    lm_position position;
    uint64_t end;
} lm_match;

/* Looks among the part's rows or its kills, whichever `list` is. */
bool lm_part_find(lm_part *part, const lm_blocks *list, lm_sort_key sort_key, lm_match *match,
                  lamina_status *status);

/* The rows of one block that one part kills: a deletion vector, derived when it is first needed. */
typedef struct {
    lm_mask rows;
    uint64_t max_end;
    uint64_t ends[]; /* For each of the rows, in order. */
} lm_killed;

/* `*killed` holds an lm_killed, or is NULL if the directories show that there are none. */
bool lm_part_killed(lm_part *part, const lm_block *block, lm_part *killer, lm_cached **killed,
                    lamina_status *status);

#endif
