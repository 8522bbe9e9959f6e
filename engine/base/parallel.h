/* Runs a few independent tasks side by side, on threads that last no longer than the call. */
#ifndef LM_BASE_PARALLEL_H
#define LM_BASE_PARALLEL_H

#include "base/status.h"

typedef bool (*lm_task)(void *context, size_t index, lamina_status *status);

/* Runs the tasks from 0 up to `count` on at most `threads` threads, the caller's among them, and on fewer if
 * the system has none to give. After a failure no more tasks start. */
bool lm_run_tasks(lm_task task, void *context, size_t count, unsigned threads, lamina_status *status);

#endif
