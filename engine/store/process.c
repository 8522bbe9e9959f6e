/* Keeps RocksDB safe across exit() and fork(). */
#include "store/process.h"

#include "store/rocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { EXIT_POLL_MICROSECONDS = 200 };

static atomic_bool forked;
static atomic_bool exiting;
static atomic_size_t calls_under_way;

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t watched_lock = PTHREAD_MUTEX_INITIALIZER;
static LM_LIST(rocksdb_t *) watched;

bool lm_process_forked(void) {
    return atomic_load_explicit(&forked, memory_order_relaxed);
}

bool lm_process_usable(lamina_status *status) {
    return !lm_process_forked() ||
           lm_fail(status, LAMINA_CLOSED, "a forked child cannot use databases: start a new program instead");
}

bool lm_rocks_enter(lamina_status *status) {
    if (!lm_process_usable(status)) return false;
    atomic_fetch_add(&calls_under_way, 1);
    if (!atomic_load(&exiting)) return true;
    lm_rocks_leave();
    return lm_fail(status, LAMINA_CLOSED, "the process is exiting");
}

void lm_rocks_leave(void) {
    atomic_fetch_sub(&calls_under_way, 1);
}

static void note_fork(void) {
    atomic_store(&forked, true);
}

static void stop_at_exit(void) {
    if (lm_process_forked()) return;
    atomic_store(&exiting, true);
    while (atomic_load(&calls_under_way) > 0) usleep(EXIT_POLL_MICROSECONDS);
    for (size_t i = 0; i < watched.count; i++) rocksdb_cancel_all_background_work(watched.items[i], 1);
}

static void install_handlers(void) {
    pthread_atfork(NULL, NULL, note_fork);
    atexit(stop_at_exit);
}

bool lm_rocks_watch(rocksdb_t *db, lamina_status *status) {
    /* Exit handlers run last first, so ours is installed after an open has made RocksDB's statics. */
    pthread_once(&handlers_once, install_handlers);
    pthread_mutex_lock(&watched_lock);
    bool ok = LM_PUSH(&watched, db, status);
    pthread_mutex_unlock(&watched_lock);
    return ok;
}

void lm_rocks_forget(rocksdb_t *db) {
    pthread_mutex_lock(&watched_lock);
    for (size_t i = 0; i < watched.count; i++) {
        if (watched.items[i] == db) watched.items[i] = watched.items[--watched.count];
    }
    pthread_mutex_unlock(&watched_lock);
}
