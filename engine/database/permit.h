/* A permit is an eventfd that a caller in another process shares with the holder. The caller puts a token in
 * it with each call. The holder takes the token just before the call has any effect, and a caller that gives
 * up takes it back. Only one of them gets it, so a call that was given up never happens later. */
#ifndef LM_DATABASE_PERMIT_H
#define LM_DATABASE_PERMIT_H

#include "base/status.h"

#include <sys/eventfd.h>

static inline void lm_permit_give(int permit) {
    eventfd_write(permit, 1);
}

static inline bool lm_permit_take(int permit) {
    eventfd_t tokens = 0;
    return eventfd_read(permit, &tokens) == 0;
}

static inline bool lm_permit_use(int permit, lamina_status *status) {
    return lm_permit_take(permit) || lm_fail(status, LAMINA_LOCKED, "the caller has given up");
}

#endif
