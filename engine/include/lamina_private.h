/* The engine's entries that only Lamina's own bindings use. This header is not installed, and any release may
 * change it. The rules at the top of lamina.h hold here too. */
#ifndef LAMINA_PRIVATE_H
#define LAMINA_PRIVATE_H

#include "lamina.h"

#pragma GCC visibility push(default)

/* Makes another handle on the same engine. */
lamina_code lamina_share(lamina_db *db, lamina_db **other, lamina_status *status);

/* Equal for handles that share an engine, and never reused in a process. */
uint64_t lamina_engine_id(const lamina_db *db);

/* Makes running and later maintenance through this handle stop soon with LAMINA_CLOSED. */
void lamina_interrupt(lamina_db *db);

/* For a handle that does upkeep, before its first use: a history leaves its transactions out of `readers`. */
void lamina_mark_upkeep(lamina_db *db);

/* Equal numbers mean equal definitions, throughout a process: a key for what callers derive from one. */
uint64_t lamina_table_definition_id(const lamina_table *table);

/* Tells whether lamina_list_unfinished() has anything for any table that `txn` has written to. */
lamina_code lamina_txn_contended(lamina_txn *txn, bool *contended, lamina_status *status);

#pragma GCC visibility pop

#endif
