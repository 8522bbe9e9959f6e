/* Swapping rewritten parts into a table.
 *
 * Invariants:
 *   1. One batch retires the old sources and enlists the new, so every row is in exactly one of them.
 *   2. A retired part is deleted only after that batch is synced, and its last reader has let go.
 *   3. A table has one merge at a time, so the sources that it reads are still there when it swaps. */
#ifndef LM_MAINTAIN_MERGE_H
#define LM_MAINTAIN_MERGE_H

#include "database/engine.h"

/* Whoever has one holds the table's merge lock. */
typedef struct {
    lm_engine *engine;
    lm_table *table;
    const atomic_bool *stop; /* Or NULL. */
} lm_merger;

/* Takes the merge lock, waiting for it. Errors: NOT_FOUND, CLOSED. */
bool lm_merger_start(lm_merger *merger, lamina_db *db, lamina_table_id table, lamina_status *status);
void lm_merger_end(const lm_merger *merger);

/* Merges some sources of the generation. With `all_kills`, they are all its open ones, and it has ended. */
bool lm_merge(const lm_merger *merger, const lm_generation *generation, const lm_source *sources,
              size_t count, bool all_kills, lamina_status *status);

/* Replaces sources of a generation whose view the caller holds, and returns once that is durable. */
bool lm_swap(const lm_merger *merger, uint64_t generation, const lm_view *retired, const lm_view *enlisted,
             lamina_status *status);

/* Does the merges that a commit has made overdue, unless another merge is under way. A failure goes to
 * the engine's statistics, as the commit itself stands. */
void lm_merge_overdue(lm_engine *engine, lm_table *table);

#endif
