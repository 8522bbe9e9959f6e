/* What the files of this directory share about RocksDB. */
#ifndef LM_STORE_ROCKS_H
#define LM_STORE_ROCKS_H

#include "store/store.h"

#include <rocksdb/c.h>

/* Turns RocksDB's error text, which it frees, into a status. True if `error` is NULL. */
bool lm_rocks_ok(char *error, const char *doing, lamina_status *status);

bool lm_rocks_options(lm_space space, rocksdb_options_t **options, lamina_status *status);

/* RocksDB's static destructors crash if a thread is inside it when the process exits. So every call is
 * made between these two, and an exit handler waits for those under way and refuses later ones. */
bool lm_rocks_enter(lamina_status *status);
void lm_rocks_leave(void);

/* The exit handler also stops the background work of the databases that it has been told about. Call
 * both between enter and leave. */
bool lm_rocks_watch(rocksdb_t *db, lamina_status *status);
void lm_rocks_forget(rocksdb_t *db);

#endif
