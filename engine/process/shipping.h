/* Committing from any process. A follower settles and checks its transaction itself, and its caller answers
 * the questions. It then ships the write sets, and the holder commits them as a transaction of its own,
 * checking only what has come since. If that raises new questions, the follower catches up and finds them
 * itself. */
#ifndef LM_PROCESS_SHIPPING_H
#define LM_PROCESS_SHIPPING_H

#include "commit/commit.h"
#include "process/line.h"

/* The lm_commit_route of every transaction that this process has begun. */
bool lm_commit_anywhere(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

/* That of every transaction that has come to the holder. */
bool lm_commit_in_holder(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

/* Puts the frames of a settled transaction. */
bool lm_put_shipment(lm_line *line, const lamina_txn *txn, uint64_t caller, lamina_status *status);

/* Reads a shipped transaction, and believes nothing in it that it has not checked. It fills in the origin,
 * which must outlive the transaction. Close `*txn` even if this fails. Errors: INVALID, for a call that makes
 * no sense. */
bool lm_receive_commit(lm_engine *engine, lm_line *line, lm_origin *origin, lamina_txn **txn,
                       lamina_status *status);

void lm_put_commit_info(lm_buffer *buffer, const lamina_commit_info *info);

/* Sees to the merges that a commit has made due, if this process is the holder. */
void lm_merge_after_commit(lamina_txn *txn, const lamina_commit_info *info);

#endif
