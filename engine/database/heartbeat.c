#include "database/heartbeat.h"

#include "base/clock.h"
#include "base/thread.h"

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
    heartbeat->beating = lm_thread_start(&heartbeat->thread, "lamina-beat", beat, heartbeat, status);
    return heartbeat->beating;
}

void lm_heartbeat_stop(lm_heartbeat *heartbeat) {
    if (!heartbeat->beating) return;
    heartbeat->beating = false;
    sem_post(&heartbeat->stop);
    pthread_join(heartbeat->thread, NULL);
    sem_destroy(&heartbeat->stop);
}
