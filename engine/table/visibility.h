/* Which rows of a slice a reader sees. Nothing is replayed: each row is judged by its version and end. */
#ifndef LM_TABLE_VISIBILITY_H
#define LM_TABLE_VISIBILITY_H

#include "table/slice.h"

/* It borrows the view. Immutable once prepared, so threads may share it. */
typedef struct {
    const lm_view *view;
    lm_horizon horizon;
    LM_LIST(lm_sort_key) tail_kills; /* Those that the horizon sees, in order. */
} lm_visibility;

bool lm_visibility_prepare(lm_visibility *visibility, const lm_view *view, lm_horizon horizon,
                           lamina_status *status);
void lm_visibility_free(lm_visibility *visibility);

/* False if the directory alone shows that no row is visible. */
bool lm_source_may_show(lm_source source, lm_horizon horizon);
bool lm_block_may_show(const lm_block *block, lm_horizon horizon);

/* The slice is on the view's source with that index. */
bool lm_visible_rows(const lm_visibility *visibility, uint32_t source, lm_slice *slice, lm_mask *rows,
                     lamina_status *status);

/* Spares a reader of single rows the search for each one's kill, while it stays in one block of one view.
 * Starts zeroed. */
typedef struct {
    const lm_block *block;
    bool is_ready;
    LM_LIST(lm_cached *) masks; /* The lm_killed of that block. */
} lm_kill_sieve;

void lm_kill_sieve_free(lm_kill_sieve *sieve);

/* If `*clears`, the horizon sees no end of the row. Otherwise only lm_lookup_end() can tell. */
bool lm_kill_sieve_clears(lm_kill_sieve *sieve, const lm_view *view, lm_horizon horizon, const lm_lookup *row,
                          bool *clears, lamina_status *status);

#endif
