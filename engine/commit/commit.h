#ifndef LM_COMMIT_COMMIT_H
#define LM_COMMIT_COMMIT_H

#include "txn/txn.h"

/* As lamina_commit(), without the merges that may be due afterwards. */
bool lm_commit(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

#endif
