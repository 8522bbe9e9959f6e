/* An engine's part in the calls between processes. Whatever only the holder can do, a follower asks it to do;
 * if there is no holder, the follower becomes the holder, and does it itself. */
#ifndef LM_PROCESS_EXCHANGE_H
#define LM_PROCESS_EXCHANGE_H

#include "database/engine.h"
#include "process/line.h"

/* It makes one call at a time, and outlives its lines and their holders. */
typedef struct lm_caller {
    struct lm_caller *next;
    lm_line line;
    uint64_t id;           /* Names the record of its last commit. */
    uint64_t last_version; /* Of the last commit that it is known to have made. */
} lm_caller;

typedef struct lm_exchange {
    pthread_mutex_t lock;
    lm_caller *idle_callers;
    bool (*hold)(lm_engine *engine, lamina_status *status); /* lm_exchange_hold(), for a caller. */
    struct lm_server *server;                               /* These two are under the commit lock. */
    lamina_status serving_problem;
} lm_exchange;

/* Comes before any other use of a handle. With `tries_to_hold`, it takes a database that nobody holds. */
bool lm_exchange_join(lm_engine *engine, bool tries_to_hold, lamina_status *status);

/* Makes the engine a holder that takes calls, or fails at once with LAMINA_LOCKED. */
bool lm_exchange_hold(lm_engine *engine, lamina_status *status);

typedef struct {
    void *context;
    int64_t patience_ms;
    const atomic_bool *stop; /* Or NULL. */

    /* Puts the frames of the call. It is called again for each holder that the call has to be made to. */
    bool (*put)(void *context, lm_caller *caller, lamina_status *status);

    /* Reads the result of a call that has succeeded. */
    bool (*take)(void *context, lm_caller *caller, lm_parser *result, lamina_status *status);

    /* Looks in the store whether a call that got no reply has happened. NULL if it does no harm twice. */
    bool (*find)(void *context, lm_caller *caller, bool *happened, lamina_status *status);
} lm_call;

typedef enum {
    LM_CALL_FAILED,
    LM_CALL_DONE,
    LM_CALL_IS_OURS /* Nothing has happened, and this process is the holder. */
} lm_call_outcome;

/* Errors: the holder's; LOCKED, if it gives no sign of life for the patience. */
lm_call_outcome lm_call_holder(lm_engine *engine, const lm_call *call, lamina_status *status);

/* For the end of the exchange. */
void lm_caller_free(lm_engine *engine, lm_caller *caller);

#endif
