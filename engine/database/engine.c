#include "database/engine.h"

#include "base/clock.h"
#include "store/process.h"
#include "store/signals.h"

#include <sched.h>
#include <unistd.h>

enum {
    DEFAULT_BUSY_MS = 5000,
    BUSY_POLL_MS = 10,
    DEFAULT_CACHE_BYTES = 256 * 1024 * 1024,
    MAX_THREADS = 256
};

/* Held while an engine starts or stops, so a directory has one at a time. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t engine_stopped = PTHREAD_COND_INITIALIZER;
static lm_engine *engines;
static atomic_uint_fast64_t last_serial;

static unsigned count_threads(unsigned asked) {
    cpu_set_t processors;
    if (asked == 0)
        asked = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    return asked < MAX_THREADS ? asked : MAX_THREADS;
}

static void stop(lm_engine *engine) {
    lm_catalog_free(&engine->catalog);
    lm_cache_free(engine->catalog.env.cache);
    lm_store_close(engine->catalog.env.store);
    lm_directory_release(&engine->directory);
    free(engine->writers.items);
    lm_mutex_destroy(&engine->catalog.lock);
    lm_mutex_destroy(&engine->commit_lock);
    lm_mutex_destroy(&engine->sync_lock);
    pthread_cond_destroy(&engine->sync_ended);
    free(engine);
}

uint64_t lm_engine_next_serial(void) {
    return atomic_fetch_add(&last_serial, 1) + 1;
}

int64_t lm_busy_timeout_ms(const lamina_options *options) {
    return options->busy_timeout_ms == 0 ? DEFAULT_BUSY_MS : options->busy_timeout_ms;
}

/* It still lacks its store. */
static bool create(const lm_directory *directory, const lamina_options *options, lm_engine **created,
                   lamina_status *status) {
    lm_engine *engine = NULL;
    if (!LM_NEW(engine, 1, status)) return false;
    atomic_init(&engine->references, 1);
    lm_mutex_init(&engine->catalog.lock);
    lm_mutex_init(&engine->commit_lock);
    lm_mutex_init(&engine->sync_lock);
    pthread_cond_init(&engine->sync_ended, NULL);
    engine->serial = lm_engine_next_serial();
    engine->directory = *directory;
    engine->no_sync = options->no_sync;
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

static bool start(const lm_directory *directory, const lamina_options *options, lm_engine **started,
                  lamina_status *status) {
    lm_engine *engine = NULL;
    if (!create(directory, options, &engine, status)) return false;
    lm_env *env = &engine->catalog.env;
    if (!lm_directory_hold(&engine->directory, &env->store, status) ||
        !lm_catalog_load(&engine->catalog, status) || !lm_chunks_delete_all_pending(env, status)) {
        stop(engine);
        return false;
    }
    engine->next = engines;
    engines = engine;
    *started = engine;
    return true;
}

bool lm_engine_follow(const lm_directory *directory, const lamina_options *options, lm_store *store,
                      lm_engine **engine, lamina_status *status) {
    lm_engine *made = NULL;
    if (!create(directory, options, &made, status)) {
        lm_store_close(store);
        return false;
    }
    made->attached = true;
    made->next_lease = lm_hash_integer((uint64_t)getpid() << 32 | made->serial);
    made->catalog.env.store = store;
    if (!lm_signals_open(directory->root.text, false, &made->directory.signals_fd, status) ||
        !lm_catalog_load(&made->catalog, status)) {
        stop(made);
        return false;
    }
    *engine = made;
    return true;
}

static lm_engine *find_running(const lm_directory *directory) {
    lm_engine *engine = engines;
    while (engine != NULL &&
           (engine->directory.device != directory->device || engine->directory.inode != directory->inode)) {
        engine = engine->next;
    }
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

static bool join_or_start(const lm_directory *directory, const lamina_options *options, lm_engine **engine,
                          lamina_status *status) {
    pthread_mutex_lock(&registry_lock);
    while ((*engine = find_running(directory)) != NULL && !try_to_hold(*engine)) {
        pthread_cond_wait(&engine_stopped, &registry_lock);
    }
    bool ok = *engine != NULL || start(directory, options, engine, status);
    pthread_mutex_unlock(&registry_lock);
    return ok;
}

bool lm_engine_open(const char *path, const lamina_options *options, lm_engine **engine,
                    lamina_status *status) {
    lm_directory directory;
    if (!lm_process_usable(status) || !lm_directory_find(path, !options->must_exist, &directory, status)) {
        return false;
    }
    /* A signal cuts a pause short, so the clock decides, and not the number of pauses. */
    const int64_t started = lm_clock_coarse();
    while (!join_or_start(&directory, options, engine, status)) {
        int64_t waited_ms = (lm_clock_coarse() - started) / 1000;
        if (status->code != LAMINA_LOCKED || waited_ms > lm_busy_timeout_ms(options)) return false;
        usleep(BUSY_POLL_MS * 1000);
    }
    return true;
}

bool lm_engine_join(const char *path, lm_engine **engine, lamina_status *status) {
    lm_directory directory;
    if (!lm_process_usable(status) || !lm_directory_find(path, false, &directory, status)) return false;
    pthread_mutex_lock(&registry_lock);
    *engine = find_running(&directory);
    if (*engine != NULL && !try_to_hold(*engine)) *engine = NULL;
    pthread_mutex_unlock(&registry_lock);
    return true;
}

lm_engine *lm_engine_hold(lm_engine *engine) {
    lm_reference(&engine->references);
    return engine;
}

void lm_engine_release(lm_engine *engine) {
    if (!lm_unreference(&engine->references)) return;
    if (engine->attached) {
        stop(engine);
        return;
    }
    pthread_mutex_lock(&registry_lock);
    lm_engine **link = &engines;
    while (*link != engine) link = &(*link)->next;
    *link = engine->next;
    stop(engine);
    pthread_cond_broadcast(&engine_stopped);
    pthread_mutex_unlock(&registry_lock);
}

bool lm_engine_sync(lm_engine *engine, lamina_status *status) {
    if (engine->no_sync) return true;
    atomic_fetch_add(&engine->syncs, 1);
    if (lm_store_sync(engine->catalog.env.store, status)) return true;
    /* The batch was written, so the caller must hear that its fate is unknown, not that it was refused. */
    if (status->code == LAMINA_READ_ONLY) status->code = LAMINA_IO;
    return false;
}

bool lm_db_holds(const lamina_db *db, lamina_status *status) {
    return lm_process_usable(status) &&
           (db->engine != NULL ||
            lm_fail(status, LAMINA_READ_ONLY, "the database was opened read-only, or attached"));
}

bool lm_db_writable(const lamina_db *db, lamina_status *status) {
    return lm_db_holds(db, status) &&
           (!db->read_only || lm_fail(status, LAMINA_READ_ONLY, "the database was opened read-only"));
}
