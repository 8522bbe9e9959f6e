/* One table as one reader sees it. Old versions and the latest are read in the same way. */
#ifndef LM_TABLE_SNAPSHOT_H
#define LM_TABLE_SNAPSHOT_H

#include "schema/schema.h"
#include "table/lookup.h"

/* What the scans of a database have done, for its statistics. */
typedef struct {
    atomic_uint_fast64_t read;
    atomic_uint_fast64_t skipped;
} lm_block_counts;

typedef struct {
    const lm_env *env;
    lm_block_counts *blocks;
    lm_schema *schema; /* Held. */
    lm_view *view;     /* Held. */
    lm_horizon horizon;
    uint64_t rows;
    lm_annexes *shelf; /* Borrowed from a write set, or NULL: see part/annex.h. */
} lm_snapshot;

void lm_snapshot_free(lm_snapshot *snapshot);

#endif
