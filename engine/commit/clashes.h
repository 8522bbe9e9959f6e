/* A clash is a row that both a transaction and a concurrent commit have changed. Where the table names a
 * merge policy, the check only notes it, and the caller gets one chance to say which row to keep. */
#ifndef LM_COMMIT_CLASHES_H
#define LM_COMMIT_CLASHES_H

#include "txn/txn.h"

/* Passes if the check has noted none. Errors: UNJUDGED, and CONFLICT if the caller has had its chance. */
bool lm_clashes_check(lamina_txn *txn, lamina_status *status);

#endif
