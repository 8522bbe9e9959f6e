/* A snapshot that shows every stored version of every row as a row of its own, for an erasure to choose
 * from: those of all generations, dead or not, and those of the staged segments.
 *
 * Its view has a twin of each source, which shares the chunks and lacks the ends and kills. Its schema has no
 * key, partitioning, index or constraint. So the usual scans read it, and assume nothing that is not true of
 * it. */
#ifndef LM_TXN_STORED_H
#define LM_TXN_STORED_H

#include "database/segment.h"
#include "table/snapshot.h"

/* The rows of segments have provisional ids, which go on from one segment to the next. */
typedef struct {
    uint64_t id;
    uint64_t first_row_id;
    lm_part *part; /* Held. */
} lm_stored_segment;

typedef struct lm_stored {
    struct lm_stored *next;
    lamina_table_id id;
    const lm_table *table;
    lm_snapshot snapshot;
    LM_LIST(lm_generation) generations; /* With their views held, which keeps the twins' chunks. */
    LM_LIST(lm_stored_segment) segments;
    lm_segment_ids remains;        /* Of segments that cannot be read, and that nobody can publish. */
    uint64_t open_stages;          /* They cannot be read yet. */
    LM_LIST(const char *) unshown; /* The columns that show some value of an earlier namesake as NULL. */
} lm_stored;

/* Adds one to a list, unless that has it. The table existed at the version, which the caller has pinned. */
bool lm_stored_open(lm_stored **list, lm_engine *engine, lm_table *table, uint64_t version,
                    const lm_stored **stored, lamina_status *status);

/* NULL if the list has none. */
const lm_stored *lm_stored_find(const lm_stored *list, lamina_table_id id);

void lm_stored_free_all(lm_stored *list);

#endif
