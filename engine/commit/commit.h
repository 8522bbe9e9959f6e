#ifndef LM_COMMIT_COMMIT_H
#define LM_COMMIT_COMMIT_H

#include "txn/txn.h"

/* The steps that follow the first check. */
typedef bool (*lm_commit_route)(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

/* As lamina_commit(), without the merges that may be due afterwards. */
bool lm_commit(lamina_txn *txn, lm_commit_route route, lamina_commit_info *info, lamina_status *status);

/* The holder's route. */
bool lm_commit_here(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

/* What an erasure adds to its commit. Both calls come under the commit lock. The first may change the counts
 * of the write sets, and the second has the catalog's lock too. */
typedef struct {
    void *context;
    bool (*put)(void *context, lm_store_batch *batch, lamina_status *status);
    void (*install)(void *context);
} lm_rider;

bool lm_commit_with_rider(lamina_txn *txn, const lm_rider *rider, lamina_commit_info *info,
                          lamina_status *status);

/* For a route: checks the transaction against the commits since its last check. */
bool lm_commit_check(lamina_txn *txn, lamina_status *status);

#endif
