/* Keeping a table's annexes in step with its indexes, and checking them. */
#ifndef LM_MAINTAIN_INDEXES_H
#define LM_MAINTAIN_INDEXES_H

#include "catalog/catalog.h"

/* Commits and merges store the annexes of their own parts. This makes up for what a race between the two, a
 * crash or a repair has left out, and deletes those of dropped indexes. Needs the table's merge lock. */
bool lm_indexes_tidy(lm_catalog *catalog, lm_table *table, lamina_status *status);

/* Compares each annex of the part that serves the schema with the rows, as the store has both. */
bool lm_annexes_check(lm_part *part, const lm_schema *schema, lamina_status *status);

#endif
