/* What a fork does to the engine. The child has none of the threads, and perhaps mutexes that nobody will
 * unlock. So it leaves all that it has inherited alone, unused and unfreed, and starts afresh. */
#ifndef LM_STORE_PROCESS_H
#define LM_STORE_PROCESS_H

#include "base/status.h"

/* How many forks lie between this process and the one that first used the engine. Whatever was made under
 * another number is inherited. */
unsigned lm_process_forks(void);

/* Comes before any use of a store. */
bool lm_process_prepare(lamina_status *status);

/* Evaluates a call that gives a descriptor or -1, and sees to it that a forked child closes its copy. That
 * copy would keep a lock or a connection alive after this process has let go of it. */
#define LM_UNSHARED(call) (lm_delay_forks(), lm_unshare(call))
void lm_delay_forks(void);
int lm_unshare(int fd);

/* The only way to close such a descriptor. Accepts -1, and leaves -1. */
void lm_close_unshared(int *fd);

#endif
