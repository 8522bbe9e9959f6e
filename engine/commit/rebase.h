/* Carries a transaction's schema changes, by column id, over to the schema that others have committed. */
#ifndef LM_COMMIT_REBASE_H
#define LM_COMMIT_REBASE_H

#include "txn/write_set.h"

/* Both sides numbered their new columns from the same id on, so the transaction's get other ids. */
typedef struct {
    lm_schema *schema; /* Held. */
    uint32_t first_new_id;
    uint32_t *new_ids; /* For each id from `first_new_id` on; NULL if none changes. */
} lm_rebased;

/* Free the result even if this fails. Errors: SCHEMA_CONFLICT, if the result would be unsound. */
bool lm_rebase(const lm_write_set *writes, lm_schema *tip, uint64_t tip_version, lm_rebased *rebased,
               lamina_status *status);
void lm_rebased_free(lm_rebased *rebased);

/* The layout of the transaction's rows as it is to be stored. `*renumbered` is held. */
bool lm_rebased_layout(const lm_rebased *rebased, lm_layout *layout, lm_layout **renumbered,
                       lamina_status *status);

#endif
