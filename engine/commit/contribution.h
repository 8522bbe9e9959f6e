/* One table's share of a commit. All of it happens under the commit lock, in three steps: everything that
 * can fail comes before the batch is written, so that afterwards memory always follows the disk. */
#ifndef LM_COMMIT_CONTRIBUTION_H
#define LM_COMMIT_CONTRIBUTION_H

#include "commit/rebase.h"

/* Starts zeroed. */
typedef struct {
    lm_write_set *writes;
    lm_table *table;
    lm_table *created;     /* Owned until it is shown. */
    lm_schema *tip_schema; /* NULL for a new table. */
    lm_rebased rebased;
    lm_table_commit record; /* Without operations, the table does not change after all. */
    bool starts_generation;
    uint64_t generation;
    lm_view *view; /* The generation's, afterwards; once shown, the one that it replaced. */
    lm_tail *entries;
} lm_contribution;

/* Rebases the change, and works out what it does to the table as it is now. Errors: SCHEMA_CONFLICT. */
bool lm_contribution_plan(lm_contribution *contribution, lm_write_set *writes, lm_catalog *catalog,
                          lamina_status *status);

/* Numbers the rows, and adds the records to the batch. */
bool lm_contribution_put(lm_contribution *contribution, lm_catalog *catalog, lm_moment moment,
                         const char *message, lm_store_batch *batch, lamina_status *status);

/* Needs the catalog's lock, and room in its list of tables. */
void lm_contribution_show(lm_contribution *contribution, lm_catalog *catalog);

void lm_contribution_free(lm_contribution *contribution); /* Hold no lock. */

#endif
