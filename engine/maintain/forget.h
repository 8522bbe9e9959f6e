/* The last steps of a reclaim: deleting what the catalog knows only of dropped versions, and burying a table
 * that has no other. */
#ifndef LM_MAINTAIN_FORGET_H
#define LM_MAINTAIN_FORGET_H

#include "maintain/merge.h"

bool lm_forget_erasures(const lm_merger *merger, const lm_retention *retention, lamina_status *status);

/* True if the table can be buried, once all its rows have been reclaimed. */
bool lm_only_its_drop_is_needed(lm_catalog *catalog, const lm_table *table, const lm_retention *retention);

/* The columns and history that `retention` does not need must be gone. If a staged segment holds anything
 * back,
 * `*due` is set to the version from which to try again. */
bool lm_forget_schemas(const lm_merger *merger, lm_retention retention, uint64_t *due, lamina_status *status);

#endif
