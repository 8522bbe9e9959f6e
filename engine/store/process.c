/* Keeps the engine and RocksDB safe across exit() and fork(). */
#include "store/process.h"

#include "store/rocks.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_POLL_MICROSECONDS = 200 };

/* A fork holds this lock, so the child finds what it guards in order. */
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static LM_LIST(int) unshared;
static LM_LIST(rocksdb_t *) watched;
static bool exit_is_handled;
static enum { UNUSED, USED, INHERITED } library_state;

static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static atomic_uint forks;
static atomic_bool exiting;
static atomic_size_t calls_under_way;

/* ---- Forks ------------------------------------------------------------------------------------------- */

static void lock_process(void) {
    pthread_mutex_lock(&process_lock);
}

static void unlock_process(void) {
    pthread_mutex_unlock(&process_lock);
}

static void start_afresh(void) {
    while (unshared.count > 0) close(unshared.items[--unshared.count]);
    watched.count = 0;
    exit_is_handled = false;
    if (library_state == USED) library_state = INHERITED;
    atomic_store(&calls_under_way, 0);
    atomic_fetch_add(&forks, 1);
    unlock_process();
}

static void install_fork_handlers(void) {
    pthread_atfork(lock_process, unlock_process, start_afresh);
}

unsigned lm_process_forks(void) {
    return atomic_load_explicit(&forks, memory_order_relaxed);
}

void lm_delay_forks(void) {
    pthread_once(&fork_handlers_once, install_fork_handlers);
    lock_process();
}

bool lm_process_prepare(lamina_status *status) {
    lm_delay_forks();
    bool ok = library_state != INHERITED || lm_rocks_load_afresh(status);
    if (ok) library_state = USED;
    unlock_process();
    return ok;
}

int lm_unshare(int fd) {
    lamina_status ignored;
    int problem = errno;
    if (fd >= 0 && !LM_PUSH(&unshared, fd, &ignored)) {
        close(fd);
        fd = -1;
        problem = ENOMEM;
    }
    unlock_process();
    errno = problem;
    return fd;
}

void lm_close_unshared(int *fd) {
    if (*fd < 0) return;
    lock_process();
    size_t at = 0;
    while (at < unshared.count && unshared.items[at] != *fd) at++;
    lm_assert(at < unshared.count);
    unshared.items[at] = unshared.items[--unshared.count];
    close(*fd);
    unlock_process();
    *fd = -1;
}

/* ---- The exit ---------------------------------------------------------------------------------------- */

bool lm_rocks_enter(lamina_status *status) {
    atomic_fetch_add(&calls_under_way, 1);
    if (!atomic_load(&exiting)) return true;
    lm_rocks_leave();
    return lm_fail(status, LAMINA_CLOSED, "the process is exiting");
}

void lm_rocks_leave(void) {
    atomic_fetch_sub(&calls_under_way, 1);
}

/* It runs just before the static destructors of one copy of RocksDB. Those of an inherited copy would wait
 * for ever for its threads, and cannot be skipped singly, so the child ends here. */
static void stop_at_exit(int exit_status, void *forks_then) {
    if ((uintptr_t)forks_then != lm_process_forks()) {
        fflush(NULL);
        _exit(exit_status);
    }
    atomic_store(&exiting, true);
    while (atomic_load(&calls_under_way) > 0) usleep(EXIT_POLL_MICROSECONDS);
    for (size_t i = 0; i < watched.count; i++) lm_rocks.cancel_all_background_work(watched.items[i], 1);
}

bool lm_rocks_watch(rocksdb_t *db, lamina_status *status) {
    lock_process();
    /* Exit handlers run in reverse order. Ours must run before RocksDB's, so it is installed after an open.
     */
    if (!exit_is_handled) on_exit(stop_at_exit, (void *)(uintptr_t)lm_process_forks()); /* NOLINT */
    exit_is_handled = true;
    bool ok = LM_PUSH(&watched, db, status);
    unlock_process();
    return ok;
}

void lm_rocks_forget(rocksdb_t *db) {
    lock_process();
    for (size_t i = 0; i < watched.count; i++) {
        if (watched.items[i] == db) watched.items[i] = watched.items[--watched.count];
    }
    unlock_process();
}
