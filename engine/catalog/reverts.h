/* Which commits have been reverted. These records outlive the versions, as those of jobs do. */
#ifndef LM_CATALOG_REVERTS_H
#define LM_CATALOG_REVERTS_H

#include "store/store.h"

void lm_revert_put(lm_store_batch *batch, uint64_t table, uint64_t reverted, uint64_t by);

/* A commit that has reverted the version in some table, and has not been reverted in turn; or 0. */
bool lm_revert_find(lm_store *store, uint64_t version, uint64_t *by, lamina_status *status);

#endif
