/* The engine's checks of a change against concurrent commits, which no policy can waive. */
#ifndef LM_COMMIT_CONFLICTS_H
#define LM_COMMIT_CONFLICTS_H

#include "txn/write_set.h"

/* Checks a settled change against the commits since the last call, and adds their operations to its
 * rivals. Errors: CONFLICT, SCHEMA_CONFLICT. */
bool lm_write_set_catch_up(lm_write_set *writes, lm_catalog *catalog, bool serializable,
                           lamina_status *status);

/* Fails with LAMINA_CONFLICT, since that version has changed a row that the write set changes too. */
bool lm_refuse_same_row(const lm_write_set *writes, uint64_t version, lamina_status *status);

/* Fails with LAMINA_CONFLICT if an erasure since `checked`, up to that version, took a row that it changes.
 */
bool lm_write_set_check_erasures(const lm_write_set *writes, lm_store *store, uint64_t until,
                                 lamina_status *status);

#endif
