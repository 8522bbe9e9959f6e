#include "base/thread.h"

#include <errno.h>
#include <signal.h>

bool lm_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     lamina_status *status) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); /* The new thread inherits the mask. */
    int problem = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (problem == 0) pthread_setname_np(*thread, name);
    errno = problem;
    return problem == 0 || lm_fail_errno(status, "cannot start the thread %s", name);
}
