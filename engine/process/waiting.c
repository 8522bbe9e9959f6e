/* Waiting for a commit by any process: on the caller's thread, or on a notifier's. */
#include "base/clock.h"
#include "base/thread.h"
#include "database/engine.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A wait looks this often whether the holder has changed, and whether it is to stop. */
enum { STEP_MICROSECONDS = 50000, MAX_WAIT_MS = 1000 * 1000 * 1000 };

static void pause_for_a_commit(lm_engine *engine, uint64_t version, int64_t microseconds) {
    if (!lm_engine_holds(engine)) {
        lm_follower_wait(engine->catalog.env.follower, microseconds);
        return;
    }
    lm_lock(&engine->sync_lock);
    if (lm_catalog_visible(&engine->catalog).version <= version)
        lm_wait_until(&engine->sync_ended, &engine->sync_lock, lm_clock_steady() + microseconds);
    lm_unlock(&engine->sync_lock);
}

static bool find_latest(lm_engine *engine, uint64_t *latest, lamina_status *status) {
    if (!lm_engine_follow(engine, status)) return false;
    *latest = lm_catalog_visible(&engine->catalog).version;
    return true;
}

lamina_code lamina_wait(lamina_db *db, uint64_t version, int64_t timeout_ms, uint64_t *latest,
                        lamina_status *status) {
    *latest = 0;
    if (!lm_engine_usable(db->engine, status)) return status->code;
    const int64_t started = lm_clock_steady();
    while (find_latest(db->engine, latest, status)) {
        int64_t left = timeout_ms < 0 || timeout_ms > MAX_WAIT_MS
                           ? STEP_MICROSECONDS
                           : timeout_ms * 1000 - (lm_clock_steady() - started);
        if (*latest > version || left <= 0) return lm_result(true, status);
        pause_for_a_commit(db->engine, version, left < STEP_MICROSECONDS ? left : STEP_MICROSECONDS);
    }
    return status->code;
}

struct lamina_notifier {
    lm_engine *engine; /* Held. */
    int fd;
    pthread_t thread;
    atomic_bool stop;
    pthread_mutex_t lock;
    uint64_t told; /* Under the lock: commits up to this one make it readable no more. */
};

/* A failure to follow is left for the program's next read to meet. */
static void *notify(void *argument) {
    lamina_notifier *notifier = argument;
    while (!atomic_load(&notifier->stop)) {
        lamina_status ignored;
        uint64_t latest = 0;
        if (!find_latest(notifier->engine, &latest, &ignored)) usleep(STEP_MICROSECONDS);
        pthread_mutex_lock(&notifier->lock);
        if (latest > notifier->told) {
            notifier->told = latest;
            eventfd_write(notifier->fd, 1);
        }
        latest = notifier->told;
        pthread_mutex_unlock(&notifier->lock);
        pause_for_a_commit(notifier->engine, latest, STEP_MICROSECONDS);
    }
    return NULL;
}

static void free_notifier(lamina_notifier *notifier) {
    if (notifier->fd >= 0) close(notifier->fd);
    pthread_mutex_destroy(&notifier->lock);
    lm_engine_release(notifier->engine);
    free(notifier);
}

lamina_code lamina_notifier_open(lamina_db *db, lamina_notifier **notifier, lamina_status *status) {
    lamina_notifier *made = NULL;
    *notifier = NULL;
    if (!lm_engine_usable(db->engine, status) || !LM_NEW(made, 1, status)) return status->code;
    made->engine = lm_engine_hold(db->engine);
    pthread_mutex_init(&made->lock, NULL);
    made->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if ((made->fd >= 0 || lm_fail_errno(status, "cannot make a notifier")) &&
        find_latest(made->engine, &made->told, status) &&
        lm_thread_start(&made->thread, "lamina-notifier", notify, made, status)) {
        *notifier = made;
        return lm_result(true, status);
    }
    free_notifier(made);
    return status->code;
}

void lamina_notifier_close(lamina_notifier *notifier) {
    if (notifier == NULL || lm_engine_inherited(notifier->engine)) return;
    atomic_store(&notifier->stop, true);
    pthread_join(notifier->thread, NULL);
    free_notifier(notifier);
}

int lamina_notifier_fd(const lamina_notifier *notifier) {
    return notifier->fd;
}

void lamina_notifier_clear(lamina_notifier *notifier) {
    lamina_status ignored;
    uint64_t latest = 0;
    eventfd_t count = 0;
    if (lm_engine_inherited(notifier->engine)) return;
    find_latest(notifier->engine, &latest, &ignored);
    pthread_mutex_lock(&notifier->lock);
    if (latest > notifier->told) notifier->told = latest;
    eventfd_read(notifier->fd, &count);
    pthread_mutex_unlock(&notifier->lock);
}
