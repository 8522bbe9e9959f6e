/* The one object behind all handles on a directory in this process.
 *
 * Locks are taken in this order: a table's merge lock, the commit lock, a table's load lock, the
 * catalog's lock. Readers take only the last two. */
#ifndef LM_DATABASE_ENGINE_H
#define LM_DATABASE_ENGINE_H

#include "catalog/catalog.h"
#include "store/directory.h"

typedef struct lm_engine {
    lm_references references;
    uint64_t serial;
    struct lm_engine *next;
    lm_directory directory;
    lm_catalog catalog;
    bool no_sync;
    bool attached;       /* It shows one state of a database that it does not hold. */
    uint64_t next_lease; /* Under the catalog's lock. */

    lm_mutex commit_lock; /* Held to write a batch and install it in the catalog, but not to sync. */
    lm_mutex sync_lock;
    pthread_cond_t sync_ended;
    bool syncing;

    LM_LIST(struct lm_writer *) writers; /* These three are under the catalog's lock. */
    uint64_t last_writer_id;
    lamina_status merge_error;

    atomic_int_fast64_t staging_empty_at; /* The staging directory had no segment when this was its time. */
    atomic_uint_fast64_t commits;
    atomic_uint_fast64_t syncs;
    atomic_uint_fast64_t merges;
} lm_engine;

struct lamina_db {
    lm_engine *engine; /* One of these two is set. */
    struct lm_attachment *attachment;
    bool read_only;
    float memory_mb; /* As in lamina_options. */
    bool upkeep;
    atomic_bool interrupted;
};

/* Finds the directory's engine, or starts one. */
bool lm_engine_open(const char *path, const lamina_options *options, lm_engine **engine,
                    lamina_status *status);

/* Only finds it; `*engine` is NULL if this process does not hold the database. */
bool lm_engine_join(const char *path, lm_engine **engine, lamina_status *status);

/* Starts an attached one on a follower, which it takes over even if it fails. */
bool lm_engine_follow(const lm_directory *directory, const lamina_options *options, lm_store *store,
                      lm_engine **engine, lamina_status *status);

uint64_t lm_engine_next_serial(void);
int64_t lm_busy_timeout_ms(const lamina_options *options);

lm_engine *lm_engine_hold(lm_engine *engine);
void lm_engine_release(lm_engine *engine);

/* Makes durable what has been written. It does nothing if the database was opened with `no_sync`. */
bool lm_engine_sync(lm_engine *engine, lamina_status *status);

/* Both fail in a forked child and for an attached handle; the second for any that only reads. */
bool lm_db_holds(const lamina_db *db, lamina_status *status);
bool lm_db_writable(const lamina_db *db, lamina_status *status);

#endif
