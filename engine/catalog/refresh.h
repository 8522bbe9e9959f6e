/* Bringing a catalog up to date with a store that another process writes, while transactions use it.
 *
 * A commit that only adds to tails is installed from its records, as the holder installs it. After any other
 * change, the tables that it touched are read from the store again. Either way a table keeps its schemas and
 * parts, and with them all that is cached.
 *
 * The caller holds the commit lock and the catalog's `following` lock from the first batch to the end. */
#ifndef LM_CATALOG_REFRESH_H
#define LM_CATALOG_REFRESH_H

#include "catalog/catalog.h"

/* Starts zeroed, but for the catalog. */
typedef struct {
    lm_catalog *catalog;
    lm_moment tip;                  /* The last commit seen, if there was one. */
    LM_LIST(lamina_table_id) stale; /* These tables are to be read again, */
    bool stale_tags;                /* and the tags. */

    lm_table_commit commit; /* The record of the table whose entries come next, and those so far. */
    lamina_table_id table;
    LM_LIST(lm_entry *) entries;
    lm_layout *layout;
} lm_refresh;

/* The two calls of an lm_advance_listener. */
bool lm_refresh_batch(void *refresh, lm_bytes records, lamina_status *status);
bool lm_refresh_end(void *refresh, bool everything, lamina_status *status);

void lm_refresh_free(lm_refresh *refresh);

#endif
