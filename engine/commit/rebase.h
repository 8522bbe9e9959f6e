/* Carries a transaction's schema changes and rows, by column id, over to the schema that others have
 * committed. */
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

/* Both give the transaction's rows as they are stored: under their final column ids, version and row ids.
 * `*numbered` is held. A part shares the chunks of the one that it is made from. */
bool lm_rebased_part(const lm_rebased *rebased, const lm_part *own, lm_numbering numbering,
                     lm_part **numbered, lamina_status *status);
bool lm_rebased_entry(const lm_rebased *rebased, const lm_entry *own, lm_numbering numbering,
                      lm_entry **numbered, lamina_status *status);

#endif
