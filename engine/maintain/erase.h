/* The commit of an erasure. Each source that has one of the rows, or a kill of one, is rewritten without
 * them, and the commit's batch swaps all of those in. So it happens in every version at once, or not at all.
 *
 * Other commits go on meanwhile, and conflict only if they end one of the rows: what they have added is
 * rewritten last, under the commit lock. The merge lock, which is held throughout, keeps all other sources
 * where they are. */
#ifndef LM_MAINTAIN_ERASE_H
#define LM_MAINTAIN_ERASE_H

#include "txn/txn.h"

/* The holder's lm_commit_route for a transaction that erases. */
bool lm_commit_erasure(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

#endif
