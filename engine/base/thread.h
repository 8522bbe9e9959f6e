#ifndef LM_BASE_THREAD_H
#define LM_BASE_THREAD_H

#include "base/status.h"

#include <pthread.h>

/* Starts a thread that leaves the program's signals to the program's own. `name` has at most 15 bytes. */
bool lm_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     lamina_status *status);

#endif
