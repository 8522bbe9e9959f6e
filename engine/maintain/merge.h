/* Swapping rewritten parts into a table.
 *
 * Invariants:
 *   1. One batch retires the old sources and enlists the new, so every row is in exactly one of them.
 *   2. A retired part is deleted only after that batch is synced, and its last reader has let go.
 *   3. No two merges have the right to one source, so those that one reads are still there when it swaps. */
#ifndef LM_MAINTAIN_MERGE_H
#define LM_MAINTAIN_MERGE_H

#include "catalog/forgotten.h"
#include "maintain/merger.h"

/* Merges some sources of the generation. With `all_kills`, they are all its open ones, and it has ended. */
bool lm_merge(const lm_merger *merger, const lm_generation *generation, const lm_source *sources,
              size_t count, bool all_kills, lamina_status *status);

/* Replaces sources of a generation whose view the caller holds, and returns once that is durable. */
bool lm_swap(const lm_merger *merger, uint64_t generation, const lm_view *retired, const lm_view *enlisted,
             const lm_forgotten *forgotten, lamina_status *status);

/* For a thread in the background that holds the sources which it has merged, before it releases them. Whoever
 * lets go of a part last deletes it, so this waits briefly for the commits that are under way. Accepts NULL.
 */
void lm_outlast_writers(lm_view *merged);

#endif
