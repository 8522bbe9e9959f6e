/* Keeps two commits from making a duplicate in a unique index together. */
#ifndef LM_COMMIT_UNIQUENESS_H
#define LM_COMMIT_UNIQUENESS_H

#include "txn/write_set.h"

/* Checks the write set against the commits in (checked, tip], which have changed `their_rows` rows.
 * Errors: CONFLICT. The next attempt meets the duplicate in its own statement, if it still writes it. */
bool lm_uniqueness_check(lm_write_set *writes, lm_catalog *catalog, uint64_t tip, uint64_t their_rows,
                         lamina_status *status);

#endif
