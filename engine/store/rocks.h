/* What the files of this directory share about RocksDB. */
#ifndef LM_STORE_ROCKS_H
#define LM_STORE_ROCKS_H

#include "base/files.h"
#include "store/store.h"

#include <pthread.h>
#include <rocksdb/c.h>
#include <stdatomic.h>

enum { LM_SPACE_COUNT = 2 };

/* How far the files of a store have been written. */
typedef struct {
    uint64_t manifest; /* A hash of its name. */
    uint64_t manifest_bytes;
    uint64_t first_log;
    uint64_t last_log;
    uint64_t log_bytes;
} lm_store_mark;

struct lm_store {
    lm_path path;
    rocksdb_t *db;
    rocksdb_column_family_handle_t *spaces[LM_SPACE_COUNT];
    rocksdb_readoptions_t *reading[LM_SPACE_COUNT];
    rocksdb_writeoptions_t *writing;
    int signals_fd; /* Borrowed; a follower has none. */
    /* A checkpoint lists the files before it copies the log. If one were deleted in between, and then its
     * pending record, the copy would hold a part without an owner. */
    pthread_mutex_t deletion_lock;
    lm_path root; /* Of the database; empty for a follower or a scratch copy. */
    pthread_mutex_t format_lock;
    atomic_uint format; /* The database is known to have reached it. */
    atomic_bool broken;
    atomic_bool shrunk; /* No record has been deleted since. */
    atomic_uint_fast64_t deleted_bytes;
    bool follows;
    lm_store_mark mark; /* A follower shows at least this much. */
};

typedef struct {
    const char *path;
    const char *root; /* Given by the holder of a database. */
    bool create;
    bool uninspected; /* See inspect.h. */
    int signals_fd;
    const char *secondary_logs; /* If given, the store is opened as a follower. */
} lm_rocks_plan;

bool lm_rocks_open(const lm_rocks_plan *plan, lm_store **store, lamina_status *status);

/* Turns RocksDB's error text, which it frees, into a status. True if `error` is NULL. */
bool lm_rocks_ok(char *error, const char *doing, lamina_status *status);

void lm_suggest_repair(lamina_status *status);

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
