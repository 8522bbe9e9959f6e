/* What the files of this directory share about RocksDB. */
#ifndef LM_STORE_ROCKS_H
#define LM_STORE_ROCKS_H

#include "base/files.h"
#include "store/follower.h"
#include "store/journal.h"
#include "store/library.h"
#include "store/store.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LM_SPACE_COUNT = 2 };

typedef struct {
    bool (*get)(lm_follower *follower, lm_space space, lm_key key, lm_buffer *value, bool *found,
                lamina_status *status);
    bool (*visit)(lm_follower *follower, const lm_range *range, lm_record_visitor visitor, void *context,
                  lamina_status *status);
} lm_follower_reads;

struct lm_store {
    lm_follower *follower; /* If these two are set, nothing else is, and the store reads through them. */
    const lm_follower_reads *reads;

    lm_path path;
    rocksdb_t *db;
    rocksdb_column_family_handle_t *spaces[LM_SPACE_COUNT];
    rocksdb_readoptions_t *reading[LM_SPACE_COUNT];
    rocksdb_writeoptions_t *writing;
    int signals_fd; /* Borrowed; a secondary has none. */
    lm_path root;   /* Of the database; empty for a secondary or a scratch copy. */
    pthread_mutex_t format_lock;
    atomic_uint format; /* The database is known to have reached it. */
    atomic_bool broken;
    atomic_bool shrunk; /* No record has been deleted since. */
    atomic_uint_fast64_t deleted_bytes;
    atomic_bool must_shrink;
    bool is_secondary;
    uint64_t opened_at_sequence; /* RocksDB's number of the last record then. */

    pthread_mutex_t write_lock; /* Keeps the journal in the order of the log, and guards the next three. */
    lm_journal *journal;        /* Or NULL. */
    uint64_t durable_batches;   /* How many have asked to be synced, */
    uint64_t synced_batches;    /* and how many of those have been. */
};

typedef struct {
    const char *path;
    const char *root; /* Given by the holder of a database. */
    bool create;
    bool uninspected; /* See inspect.h. */
    int signals_fd;
    const char *secondary_logs; /* If given, the store is opened as a secondary. */
} lm_rocks_plan;

bool lm_rocks_open(const lm_rocks_plan *plan, lm_store **store, lamina_status *status);

/* Turns RocksDB's error text, which it frees, into a status. True if `error` is NULL. */
bool lm_rocks_ok(char *error, const char *doing, lamina_status *status);

void lm_suggest_repair(lamina_status *status);

bool lm_rocks_options(lm_space space, rocksdb_options_t **options, lamina_status *status);
bool lm_rocks_secondary_options(lm_space space, rocksdb_options_t **options, lamina_status *status);

/* RocksDB's static destructors crash if a thread is inside it when the process exits. So every call is
 * made between these two, and an exit handler waits for those under way and refuses later ones. */
bool lm_rocks_enter(lamina_status *status);
void lm_rocks_leave(void);

/* The exit handler also stops the background work of the databases that it has been told about. Call
 * both between enter and leave. */
bool lm_rocks_watch(rocksdb_t *db, lamina_status *status);
void lm_rocks_forget(rocksdb_t *db);

#endif
