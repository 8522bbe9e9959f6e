#include "database/engine.h"

#include "database/purge.h"
#include "store/signals.h"

#include <sched.h>
#include <unistd.h>

enum { DEFAULT_BUSY_MS = 5000, DEFAULT_CACHE_BYTES = 256 * 1024 * 1024, MAX_THREADS = 256 };

/* Held while an engine starts or stops, so a directory has one at a time. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t engine_stopped = PTHREAD_COND_INITIALIZER;
static lm_engine *engines;
static pthread_once_t fork_handler_once = PTHREAD_ONCE_INIT;
static atomic_uint_fast64_t last_serial;

static void forget_engines(void) {
    pthread_mutex_init(&registry_lock, NULL);
    pthread_cond_init(&engine_stopped, NULL);
    engines = NULL;
}

static void install_fork_handler(void) {
    pthread_atfork(NULL, NULL, forget_engines);
}

static unsigned count_threads(unsigned asked) {
    cpu_set_t processors;
    if (asked == 0)
        asked = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    return asked < MAX_THREADS ? asked : MAX_THREADS;
}

static void stop(lm_engine *engine) {
    if (engine->exchange != NULL) engine->end_exchange(engine);
    lm_crew_free(&engine->crew);
    lm_catalog_free(&engine->catalog);
    lm_cache_free(engine->catalog.env.cache);
    if (atomic_load(&engine->purge.stage) != LM_NO_PURGE)
        lm_purge_recover(&engine->directory, engine->catalog.env.store);
    lm_store_close(engine->catalog.env.store);
    lm_follower_free(engine->catalog.env.follower);
    lm_close_unshared(&engine->table_ids_fd);
    lm_directory_release(&engine->directory);
    free(engine->writers.items);
    lm_mutex_destroy(&engine->catalog.lock);
    pthread_rwlock_destroy(&engine->catalog.following);
    lm_mutex_destroy(&engine->commit_lock);
    lm_mutex_destroy(&engine->sync_lock);
    lm_mutex_destroy(&engine->purge.lock);
    free(engine->purge.parts.items);
    pthread_cond_destroy(&engine->sync_ended);
    free(engine);
}

/* It still lacks its store. */
static bool create(const lm_directory *directory, const lamina_options *options, lm_engine **created,
                   lamina_status *status) {
    lm_engine *engine = NULL;
    if (!LM_NEW(engine, 1, status)) return false;
    atomic_init(&engine->references, 1);
    lm_mutex_init(&engine->catalog.lock);
    pthread_rwlock_init(&engine->catalog.following, NULL);
    lm_mutex_init(&engine->commit_lock);
    lm_mutex_init(&engine->sync_lock);
    lm_mutex_init(&engine->purge.lock);
    pthread_cond_init(&engine->sync_ended, NULL);
    lm_crew_init(&engine->crew, engine);
    engine->serial = atomic_fetch_add(&last_serial, 1) + 1;
    engine->forks = lm_process_forks();
    engine->directory = *directory;
    engine->next_lease = lm_hash_integer((uint64_t)getpid() << 32 | engine->serial);
    engine->table_ids_fd = -1;
    engine->catalog.env.threads = count_threads(options->threads);
    engine->catalog.env.staging = engine->directory.staging.text;
    size_t cache_bytes = options->cache_bytes == 0 ? DEFAULT_CACHE_BYTES : options->cache_bytes;
    if (!lm_cache_create(cache_bytes, &engine->catalog.env.cache, status)) {
        stop(engine);
        return false;
    }
    *created = engine;
    return true;
}

static bool hold_or_follow(lm_engine *engine, lm_opening opening, lamina_status *status) {
    lm_env *env = &engine->catalog.env;
    if (opening == LM_HOLD_IF_FREE) {
        if (lm_engine_take_over(engine, status)) return true;
        if (status->code != LAMINA_LOCKED) return false;
        /* Until the holder has made the database, there is nothing to follow. */
        lamina_status unmade;
        if (!lm_directory_is_made(&engine->directory, &unmade)) return false;
    }
    if (!lm_directory_follow(&engine->directory, status)) return false;
    if (!lm_follower_create(&engine->directory, &env->follower, status)) return false;
    env->store = lm_follower_store(env->follower);
    return lm_engine_follow_locked(engine, LM_AS_PUBLISHED, status);
}

static bool start(const lm_directory *directory, const lamina_options *options, lm_opening opening,
                  lm_engine **started, lamina_status *status) {
    lm_engine *engine = NULL;
    if (!create(directory, options, &engine, status)) return false;
    lm_lock(&engine->commit_lock);
    bool ok = hold_or_follow(engine, opening, status);
    lm_unlock(&engine->commit_lock);
    if (!ok) {
        stop(engine);
        return false;
    }
    engine->next = engines;
    engines = engine;
    *started = engine;
    return true;
}

/* A follower may be left over from a store that has since been replaced. */
static bool runs_on(const lm_engine *engine, const lm_directory *directory) {
    lamina_status ignored;
    return engine->directory.device == directory->device && engine->directory.inode == directory->inode &&
           (lm_engine_holds(engine) || lm_directory_is_same(&engine->directory, &ignored));
}

static lm_engine *find_running(const lm_directory *directory) {
    lm_engine *engine = engines;
    while (engine != NULL && !runs_on(engine, directory)) engine = engine->next;
    return engine;
}

/* False if its last reference has gone, and it is about to stop. */
static bool try_to_hold(lm_engine *engine) {
    size_t references = atomic_load(&engine->references);
    while (references > 0) {
        if (atomic_compare_exchange_weak(&engine->references, &references, references + 1)) return true;
    }
    return false;
}

/* Needs the registry's lock. */
static bool find_or_start(const lm_directory *directory, const lamina_options *options, lm_opening opening,
                          lm_engine **engine, lamina_status *status) {
    while ((*engine = find_running(directory)) != NULL && !try_to_hold(*engine))
        pthread_cond_wait(&engine_stopped, &registry_lock);
    return *engine != NULL || start(directory, options, opening, engine, status);
}

bool lm_engine_open(const char *path, const lamina_options *options, lm_opening opening, lamina_db *db,
                    lamina_status *status) {
    lm_directory directory;
    bool may_create = opening == LM_HOLD_IF_FREE && !options->must_exist;
    pthread_once(&fork_handler_once, install_fork_handler);
    db->read_only = options->read_only;
    db->patience_ms = options->busy_timeout_ms == 0 ? DEFAULT_BUSY_MS : options->busy_timeout_ms;
    if (!lm_directory_find(path, may_create, &directory, status)) return false;

    lm_engine *engine = NULL;
    pthread_mutex_lock(&registry_lock);
    bool ok = find_or_start(&directory, options, opening, &engine, status);
    if (ok && opening == LM_HOLD_IF_FREE && engine->sync == LM_SYNC_UNDECIDED)
        engine->sync = options->no_sync ? LM_NO_SYNC : LM_SYNCS;
    db->durable = ok && opening == LM_HOLD_IF_FREE ? engine->sync == LM_SYNCS : !options->no_sync;
    pthread_mutex_unlock(&registry_lock);
    db->engine = engine;
    return ok;
}

/* Another database has taken the place of the one that the handle followed, as when a backup is restored.
 * Other threads may still be looking at the old engine, so that stays until the handle is closed. */
static bool follow_path(lamina_db *db, lm_engine *old, lamina_status *status) {
    lm_directory directory;
    lamina_stats cache;
    lm_cache_report(old->catalog.env.cache, &cache);
    const lamina_options options = {.cache_bytes = cache.cache_capacity, .threads = old->catalog.env.threads};
    if (!lm_directory_find(old->directory.root.text, false, &directory, status)) return false;
    lm_engine *engine = NULL;
    pthread_mutex_lock(&registry_lock);
    bool ok = db->engine != old || (LM_RESERVE(&db->former, 1, status) &&
                                    find_or_start(&directory, &options, LM_ONLY_FOLLOW, &engine, status));
    if (engine != NULL) {
        db->former.items[db->former.count++] = old;
        atomic_store(&db->replaced, true);
        db->engine = engine;
    }
    pthread_mutex_unlock(&registry_lock);
    return ok;
}

void lm_db_release(lamina_db *db) {
    if (db->engine != NULL) lm_engine_release(db->engine);
    for (size_t i = 0; i < db->former.count; i++) lm_engine_release(db->former.items[i]);
    free(db->former.items);
}

lm_engine *lm_engine_hold(lm_engine *engine) {
    lm_reference(&engine->references);
    return engine;
}

void lm_engine_release(lm_engine *engine) {
    if (!lm_unreference(&engine->references)) return;
    /* First, so that other processes are served, and other databases open, while it finishes. */
    lm_crew_dismiss(&engine->crew);
    pthread_mutex_lock(&registry_lock);
    lm_engine **link = &engines;
    while (*link != engine) link = &(*link)->next;
    *link = engine->next;
    stop(engine);
    pthread_cond_broadcast(&engine_stopped);
    pthread_mutex_unlock(&registry_lock);
}

bool lm_engine_usable(const lm_engine *engine, lamina_status *status) {
    return !lm_engine_inherited(engine) ||
           lm_fail(status, LAMINA_CLOSED,
                   "a forked child cannot use its parent's handles: open the database again");
}

bool lm_db_writable(const lamina_db *db, lamina_status *status) {
    if (!lm_engine_usable(db->engine, status)) return false;
    if (db->read_only) return lm_fail(status, LAMINA_READ_ONLY, "the database was opened read-only");
    return !atomic_load(&db->replaced) ||
           lm_fail(status, LAMINA_CLOSED,
                   "the database has been replaced or repaired: open it again to write");
}

bool lm_db_engine(lamina_db *db, lm_engine **engine, lamina_status *status) {
    lm_engine *present = db->engine;
    lamina_status replaced;
    *engine = NULL;
    if (!lm_engine_usable(present, status)) return false;
    if (!lm_engine_follow(present, status)) {
        if (lm_directory_is_same(&present->directory, &replaced) || !follow_path(db, present, status))
            return false;
        present = db->engine;
    }
    *engine = lm_engine_hold(present);
    return true;
}

bool lm_engine_sync(lm_engine *engine, bool durable, lamina_status *status) {
    bool syncs = durable;
    bool ok = lm_store_publish(engine->catalog.env.store, &syncs, status);
    if (syncs) atomic_fetch_add(&engine->syncs, 1);
    /* The batch was written, so the caller must hear that its fate is unknown, not that it was refused. */
    if (!ok && status->code == LAMINA_READ_ONLY) status->code = LAMINA_IO;
    return ok;
}

static lamina_table_id last_committed_id(lm_catalog *catalog) {
    lm_catalog_lock(catalog);
    lamina_table_id id = catalog->last_table_id;
    lm_catalog_unlock(catalog);
    return id;
}

/* Nobody takes an id below one that every process can see to be committed, so the claims on those can go.
 * Each would otherwise slow all later signals down. */
static void release_passed_ids(lm_engine *engine) {
    lm_catalog *catalog = &engine->catalog;
    lamina_table_id passed = 0;
    lm_catalog_lock(catalog);
    for (size_t i = catalog->tables.count; passed == 0 && i-- > 0;) {
        const lm_table *table = catalog->tables.items[i];
        if (lm_table_created(table) <= catalog->visible.version) passed = table->id;
    }
    if (catalog->tip.version == catalog->visible.version) passed = catalog->last_table_id;
    lm_catalog_unlock(catalog);
    lm_signal_lower_up_to(engine->table_ids_fd, LM_TABLE_ID, passed);
}

/* An id is claimed before the catalog is asked, since the last to claim it may have committed and left. */
static bool claim_table_id(lm_engine *engine, lamina_table_id *id, lamina_status *status) {
    int *fd = &engine->table_ids_fd;
    if (*fd < 0 && !lm_signals_open(engine->directory.root.text, true, fd, status)) return false;
    release_passed_ids(engine);
    for (;;) {
        bool claimed = false;
        lamina_table_id committed = last_committed_id(&engine->catalog);
        if (committed > engine->last_claimed_id) engine->last_claimed_id = committed;
        *id = ++engine->last_claimed_id;
        if (!lm_signal_claim(*fd, LM_TABLE_ID, *id, &claimed, status)) return false;
        if (!lm_engine_follow_locked(engine, LM_AS_PUBLISHED, status)) return false;
        if (claimed && *id > last_committed_id(&engine->catalog)) return true;
    }
}

bool lm_engine_new_table_id(lm_engine *engine, lamina_table_id *id, lamina_status *status) {
    lm_lock(&engine->commit_lock);
    bool ok = claim_table_id(engine, id, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}
