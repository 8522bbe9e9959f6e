#include "staging/heartbeat.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

enum { BEAT_MICROSECONDS = LM_HEARTBEAT_GAP_MICROSECONDS / 4 };

static void *beat(void *argument) {
    lm_heartbeat *heartbeat = argument;
    for (;;) {
        int64_t next = lm_clock_now() + BEAT_MICROSECONDS;
        const struct timespec until = {.tv_sec = next / 1000000, .tv_nsec = next % 1000000 * 1000};
        if (sem_timedwait(&heartbeat->stop, &until) == 0) return NULL;
        futimens(heartbeat->fd, NULL);
    }
}

bool lm_heartbeat_start(lm_heartbeat *heartbeat, int fd, lamina_status *status) {
    heartbeat->fd = fd;
    sem_init(&heartbeat->stop, false, 0);
    /* The thread inherits this mask, and so leaves the program's signals to its own. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int problem = pthread_create(&heartbeat->thread, NULL, beat, heartbeat);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    heartbeat->beating = problem == 0;
    errno = problem;
    return heartbeat->beating || lm_fail_errno(status, "cannot start the thread of a heartbeat");
}

void lm_heartbeat_stop(lm_heartbeat *heartbeat) {
    if (!heartbeat->beating) return;
    heartbeat->beating = false;
    sem_post(&heartbeat->stop);
    pthread_join(heartbeat->thread, NULL);
    sem_destroy(&heartbeat->stop);
}
