#include "base/parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { MOST_THREADS = 8 };

typedef struct {
    lm_task task;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    lamina_status *status; /* Written by the first task that fails. */
} job;

static void *work(void *argument) {
    job *self = argument;
    lamina_status status;
    for (size_t index;
         !atomic_load(&self->failed) && (index = atomic_fetch_add(&self->next, 1)) < self->count;) {
        if (!self->task(self->context, index, &status) && !atomic_exchange(&self->failed, true))
            *self->status = status;
    }
    return NULL;
}

/* They inherit a mask of all signals, and so leave the program's signals to its own threads. */
static size_t start_helpers(job *self, pthread_t *helpers, size_t wanted) {
    sigset_t all;
    sigset_t previous;
    size_t started = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (started < wanted && pthread_create(&helpers[started], NULL, work, self) == 0) started++;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

bool lm_run_tasks(lm_task task, void *context, size_t count, unsigned threads, lamina_status *status) {
    job self = {.task = task, .context = context, .count = count, .status = status};
    pthread_t helpers[MOST_THREADS];
    size_t wanted = threads < MOST_THREADS ? threads : MOST_THREADS;
    if (wanted > count) wanted = count;
    size_t started = wanted > 1 ? start_helpers(&self, helpers, wanted - 1) : 0;
    work(&self);
    while (started > 0) pthread_join(helpers[--started], NULL);
    return !atomic_load(&self.failed);
}
