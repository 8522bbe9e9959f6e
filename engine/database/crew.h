/* The threads that do an engine's overdue merges, and the tables that wait for them. The threads start when
 * there is work, which maintain/keeping_up.c defines, and end with the engine. */
#ifndef LM_DATABASE_CREW_H
#define LM_DATABASE_CREW_H

#include "base/memory.h"
#include "base/mutex.h"

/* One for the longest merge, one for the long merges of what came meanwhile, and one for the short. */
enum { LM_CREW_SIZE = 3 };

typedef struct {
    struct lm_crew *crew;
    pthread_t thread;
    lamina_table_id table; /* That it is working on, or 0. */
} lm_crew_member;

struct lm_engine;

typedef struct lm_crew {
    struct lm_engine *engine;
    void (*_Atomic take_turn)(struct lm_engine *engine, lamina_table_id table); /* NULL until a commit. */
    atomic_bool failing;                                                        /* Its last merge failed. */

    lm_mutex lock;             /* Guards the rest. No other lock is waited for under it. */
    pthread_cond_t called;     /* A table is due, or the crew is dismissed. */
    pthread_cond_t progressed; /* A turn has ended, or a loan has been returned. */
    lm_crew_member members[LM_CREW_SIZE];
    size_t count;
    LM_LIST(lamina_table_id) due; /* Each once, in the order of their turns. */
    struct lm_claim *claims;      /* See maintain/merger.h. */
    uint64_t turns;
    uint64_t last_turn; /* UINT64_MAX until it is dismissed. */
} lm_crew;

void lm_crew_init(lm_crew *crew, struct lm_engine *engine);

/* Returns when the crew has done what is due, and has ended. It can still be called, in vain. */
void lm_crew_dismiss(lm_crew *crew);
void lm_crew_free(lm_crew *crew);

/* Gives the table a turn, and starts another thread if all are busy. */
bool lm_crew_call(lm_crew *crew, lamina_table_id table, lamina_status *status);

/* Returns when the table is neither due nor being worked on, or else after that many turns. */
void lm_crew_await(lm_crew *crew, lamina_table_id table, unsigned turns);

#endif
