/* The engine's checks of a change against concurrent commits, which no policy can waive. */
#ifndef LM_TXN_CONFLICTS_H
#define LM_TXN_CONFLICTS_H

#include "txn/change.h"

/* Checks a settled change against the commits since the last call, and adds their operations to its
 * rivals. Errors: CONFLICT, SCHEMA_CONFLICT. */
bool lm_change_catch_up(lm_change *change, lm_catalog *catalog, lamina_status *status);

#endif
