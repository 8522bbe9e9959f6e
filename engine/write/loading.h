/* What a loader of files needs of transactions beyond the public header. */
#ifndef LM_WRITE_LOADING_H
#define LM_WRITE_LOADING_H

#include "base/status.h"

/* An unnamed file in the database's staging directory, which goes away when it is closed. */
bool lm_db_scratch_file(lamina_db *db, int *fd, lamina_status *status);

/* How many threads one job may keep busy. */
unsigned lm_txn_threads(const lamina_txn *txn);

/* Makes the creation or alteration of one table and a write to it a single statement. A savepoint keeps its
 * transaction's memory alive, and the transaction cannot commit while one is open. */
typedef struct lm_savepoint lm_savepoint;

/* `table` need not exist yet. */
bool lm_savepoint_open(lamina_txn *txn, const char *table, lm_savepoint **savepoint, lamina_status *status);

/* Unless `keep`, puts the table back as it was. Close the write first. Accepts NULL. */
void lm_savepoint_close(lm_savepoint *savepoint, bool keep);

/* Lets several threads fill one APPEND or OVERWRITE. A branch is a write for lm_write_batch() and
 * lm_branch_seal() on a thread of its own, while nothing else uses the transaction. It is opened, joined and
 * closed, before its trunk, on the transaction's thread. `*branch` is NULL if the write cannot branch. */
bool lm_branch_open(lamina_write *trunk, lamina_write **branch, lamina_status *status);

/* Ends the rows, and stores them. After a duplicate key, ask the branch lm_write_repeats_key(). */
bool lm_branch_seal(lamina_write *branch, lamina_status *status);

/* Its rows follow those of the branches joined before. Keys that repeat across branches are found when the
 * trunk finishes. A trunk with branches takes no rows itself. */
bool lm_branch_join(lamina_write *trunk, lamina_write *branch, lamina_status *status);

/* After a write has failed over a duplicate key: true if `row`, whose values are as in a batch, has
 * that key. A loader finds the lines to blame with it. */
bool lm_write_repeats_key(lamina_write *write, const lamina_value *row);

#endif
