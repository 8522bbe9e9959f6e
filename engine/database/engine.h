/* The one object behind all handles on a directory in this process. It holds the database or follows it, and
 * a follower may come to hold it, with its transactions still open. A holder stays one until it stops.
 *
 * Locks are taken in this order: a table's merge lock, the commit lock, the catalog's `following` lock, a
 * table's load lock, the catalog's lock. In the holder, readers take only the last three. */
#ifndef LM_DATABASE_ENGINE_H
#define LM_DATABASE_ENGINE_H

#include "catalog/catalog.h"
#include "database/crew.h"
#include "store/directory.h"
#include "store/process.h"

/* See purge.h. The lock is taken before the catalog's, and guards what is not atomic. */
typedef struct {
    lm_mutex lock;
    _Atomic enum { LM_NO_PURGE, LM_PURGE_DUE, LM_PURGE_FAILED } stage;
    atomic_uint callers;     /* That await it, and will carry it out. */
    uint64_t until;          /* It is that of the erasures up to this version. */
    LM_LIST(uint64_t) parts; /* The pending ones that have yet to go. */
} lm_purge_state;

typedef struct lm_engine {
    lm_references references;
    uint64_t serial;
    unsigned forks; /* See store/process.h. */
    struct lm_engine *next;
    lm_directory directory;
    lm_catalog catalog;
    atomic_bool holds;
    enum { LM_SYNC_UNDECIDED, LM_SYNCS, LM_NO_SYNC } sync; /* By the first that opened it to write. */
    uint64_t next_lease;                                   /* Under the catalog's lock. */
    int table_ids_fd;                                      /* Under the commit lock; -1 until it is needed. */
    lamina_table_id last_claimed_id;                       /* Under the commit lock. */

    /* What process/ keeps for calls between processes, and how it ends them before the engine stops. */
    struct lm_exchange *exchange;
    void (*end_exchange)(struct lm_engine *engine);

    /* Held to change the catalog: to write a batch and install it, but not to sync; or to follow. */
    lm_mutex commit_lock;
    lm_mutex sync_lock;
    pthread_cond_t sync_ended;
    bool syncing;
    lm_crew crew;

    LM_LIST(struct lm_writer *) writers; /* These three are under the catalog's lock. */
    uint64_t last_writer_id;
    lamina_status merge_error;

    lm_purge_state purge;

    atomic_int_fast64_t staging_empty_at;   /* The staging directory had no segment when this was its time. */
    atomic_int_fast64_t staging_seen_empty; /* When that was last confirmed, by lm_clock_steady(). */
    atomic_int_fast64_t followed_at; /* By the same clock, when the catalog was last known to be current. */
    atomic_uint_fast64_t commits;
    atomic_uint_fast64_t syncs;
    atomic_uint_fast64_t merges;
} lm_engine;

struct lamina_db {
    _Atomic(lm_engine *) engine;
    LM_LIST(lm_engine *) former; /* Held: those whose databases were replaced while it followed them. */
    bool read_only;
    float memory_mb; /* As in lamina_options. */
    bool upkeep;
    bool durable;        /* Its changes are synced, whichever process writes them. */
    int64_t patience_ms; /* With a holder that gives no sign of life. */
    atomic_bool interrupted;
    atomic_bool
        replaced; /* It has had a former engine, so the ids of tables that its user knows may be wrong. */
};

/* ---- engine.c ---- */

typedef enum { LM_ONLY_FOLLOW, LM_HOLD_IF_FREE } lm_opening;

/* Fills in a handle with the directory's engine, which it starts if there is none. */
bool lm_engine_open(const char *path, const lamina_options *options, lm_opening opening, lamina_db *db,
                    lamina_status *status);

/* Releases the engines of a handle. */
void lm_db_release(lamina_db *db);

lm_engine *lm_engine_hold(lm_engine *engine);
void lm_engine_release(lm_engine *engine);

static inline bool lm_engine_holds(const lm_engine *engine) {
    return atomic_load(&engine->holds);
}

/* True in a forked child for its parent's engine, of which nothing may be used, or even freed. */
static inline bool lm_engine_inherited(const lm_engine *engine) {
    return engine->forks != lm_process_forks();
}

/* The first fails for an inherited engine, the second also for a handle that only reads. */
bool lm_engine_usable(const lm_engine *engine, lamina_status *status);
bool lm_db_writable(const lamina_db *db, lamina_status *status);

/* The handle's engine, held, once it has all that has been committed. */
bool lm_db_engine(lamina_db *db, lm_engine **engine, lamina_status *status);

/* Shows other processes what has been written, after a sync if `durable` or if one of the batches is. */
bool lm_engine_sync(lm_engine *engine, bool durable, lamina_status *status);

/* An id for a new table, above all that are committed, which no other process gives out while this engine
 * runs. */
bool lm_engine_new_table_id(lm_engine *engine, lamina_table_id *id, lamina_status *status);

/* ---- following.c ---- */

/* Brings a follower's catalog up to date. Both do nothing in the holder; the second needs the commit lock. */
bool lm_engine_follow(lm_engine *engine, lamina_status *status);
bool lm_engine_follow_locked(lm_engine *engine, lm_advance_reach reach, lamina_status *status);

/* Without a journal, following takes system calls. This spares them, and may stay so far behind. */
enum { LM_LAG_MICROSECONDS = 1000 };
bool lm_engine_follow_loosely(lm_engine *engine, lamina_status *status);

/* Makes the engine the holder, or fails at once with LAMINA_LOCKED. Needs the commit lock. */
bool lm_engine_take_over(lm_engine *engine, lamina_status *status);

#endif
