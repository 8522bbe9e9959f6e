/* The tables that a job has named. A repeat that names another is different work under a used name, and to
 * skip it as done would lose that work.
 *
 * A table matches by its id or by its name, so a repeat still replays after a rename or a drop. */
#ifndef LM_TXN_JOB_TABLES_H
#define LM_TXN_JOB_TABLES_H

#include "txn/txn.h"

/* Fails with LAMINA_EXISTS if the transaction replays a job that has not named the table. */
bool lm_job_tables_note(lamina_txn *txn, lamina_table_id id, const char *name, lamina_status *status);

/* The same check of all that have been noted, for a job that was finished while the transaction ran. */
bool lm_job_tables_check(const lamina_txn *txn, lamina_status *status);

void lm_job_tables_put(lm_store_batch *batch, const lamina_txn *txn);

#endif
