/* One table as one reader sees it. Old versions and the latest are read in the same way. */
#ifndef LM_TABLE_SNAPSHOT_H
#define LM_TABLE_SNAPSHOT_H

#include "table/catalog.h"
#include "table/locate.h"

typedef struct {
    lm_catalog *catalog;
    lm_schema *schema; /* Held. */
    lm_view *view;     /* Held. */
    lm_horizon horizon;
    uint64_t rows;
} lm_snapshot;

/* The version must be pinned, and the table must have existed then. Errors: EXPIRED. */
bool lm_snapshot_take(lm_snapshot *snapshot, lm_catalog *catalog, lm_table *table, uint64_t version,
                      lamina_status *status);
void lm_snapshot_free(lm_snapshot *snapshot);

#endif
