/* The right input of a join, in memory and found by its keys. */
#ifndef LM_QUERY_JOIN_TABLE_H
#define LM_QUERY_JOIN_TABLE_H

#include "query/band.h"

/* Starts zeroed, but for `spool`. The rows of one key are a chain, in their order. */
typedef struct {
    lm_spool spool;
    uint32_t count; /* A row of NULLs may follow these. */
    uint32_t *next; /* For each row, the next of its key or LM_NONE. */
    uint32_t chains;
    bool has_duplicates;
    atomic_uchar *matched; /* For each row, if the kind of join asks. */

    /* The first row of each key, or LM_NONE. One key of integers that lie close together is itself the index,
     * less its least value; then one more LM_NONE follows. Any other key has its number. */
    uint32_t *heads;
    size_t head_count;
    bool is_direct;
    lm_keys keys;

    lm_interval *bounds; /* For each key of integers. */
    /* Most probes of a selective join miss. A bit for each integer within the bounds of one key tells most of
     * those without hashing. It may be NULL. */
    uint64_t *sieve;
    size_t sieved_key;
    lm_band band;
    size_t held;
} lm_join_table;

void lm_join_table_free(lm_join_table *table);

/* For the rows that are in the spool's memory. `keys` are the join's right ones. */
bool lm_join_table_index(lm_join_table *table, lm_stream *stream, lm_node *const *keys);

/* Sets each row's first match, or LM_NONE. It may change the keys. */
bool lm_join_table_find(const lm_join_table *table, lm_scratch *scratch, lm_array *keys, uint32_t count,
                        uint32_t **firsts);

#endif
