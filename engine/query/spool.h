/* A sequence of rows of any length. It is in memory while the budget allows, and else in the run's scratch
 * file. */
#ifndef LM_QUERY_SPOOL_H
#define LM_QUERY_SPOOL_H

#include "query/rows.h"
#include "query/run.h"

/* It is read in pieces of a batch or less: first those in the file, then those in memory. */
typedef struct {
    lamina_query *query;
    atomic_uint_fast64_t *spilled_bytes; /* Its step's count. */
    LM_LIST(struct lm_extent) extents;
    uint64_t spilled_rows;
    bool to_file; /* Only a few rows wait in memory. */
    lm_rows rows;
    uint32_t *order; /* If not NULL, it lists the `order_count` of those rows that count. Owned. */
    uint32_t order_count;
    size_t held;
} lm_spool;

lm_spool lm_spool_for(lm_plan_step *step, const lamina_type *types, size_t width);
void lm_spool_free(lm_spool *spool); /* Leaves it empty, and ready to be used again. */

bool lm_spool_add(lm_spool *spool, lm_scratch *scratch, const lm_batch *batch);

/* Moves the rows that are in memory to the file. */
bool lm_spool_flush(lm_spool *spool, lm_scratch *scratch);

/* Moves the rows of `other` to the end, and leaves it empty. */
bool lm_spool_absorb(lm_spool *spool, lm_scratch *scratch, lm_spool *other);

uint64_t lm_spool_rows(const lm_spool *spool);
uint64_t lm_spool_bytes(const lm_spool *spool);
size_t lm_spool_pieces(const lm_spool *spool);

/* Any thread may read. */
bool lm_spool_read(const lm_spool *spool, lm_scratch *scratch, size_t piece, lm_batch *batch);

/* Rows dealt out by their keys, to be worked on a partition at a time. */
enum { LM_PARTITIONS = 16 };

typedef struct {
    unsigned level; /* Partitions of a partition hash in another way. */
    lm_spool spools[LM_PARTITIONS];
} lm_partitions;

bool lm_partitions_create(const lm_spool *model, unsigned level, lm_partitions **partitions,
                          lamina_status *status);
void lm_partitions_free(lm_partitions *partitions); /* Accepts NULL. */
bool lm_partitions_add(lm_partitions *partitions, lm_scratch *scratch, const lm_array *keys, size_t key_count,
                       const lm_batch *batch);

#endif
