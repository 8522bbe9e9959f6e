/* The right to merge a table's sources.
 *
 * It goes with the table's merge lock. But a long merge must not hold up those that new commits need, so
 * while it rewrites, it lends the engine's crew the right to all that is committed after it began. A borrower
 * lends in its turn. The sources of any view that a merger took before it lent stand still, and it has the
 * table to itself again when its merge returns. */
#ifndef LM_MAINTAIN_MERGER_H
#define LM_MAINTAIN_MERGER_H

#include "database/engine.h"

/* A merger that waits for a table, or one that lends it. It lies on that thread's stack.
 *
 *   LENT <--> BORROWED --> RECALLED --> RETURNED */
typedef struct lm_claim {
    struct lm_claim *next;
    lamina_table_id table;
    uint64_t after; /* The sources that begin after this version are lent. */
    enum { LM_WAITING, LM_LENT, LM_BORROWED, LM_RECALLED, LM_RETURNED } state;
} lm_claim;

typedef struct {
    lm_engine *engine;
    lm_table *table;
    const atomic_bool *stop; /* Or NULL. */
    lm_claim *borrowed;      /* NULL if it holds the merge lock. */
} lm_merger;

/* Takes the merge lock, waiting for it. Errors: NOT_FOUND, CLOSED. */
bool lm_merger_start(lm_merger *merger, lamina_db *db, lamina_table_id table, lamina_status *status);

/* Takes the merge lock if it is free and nobody waits for it, or else what is lent. False if it gets neither.
 */
bool lm_merger_try(lm_merger *merger, lm_engine *engine, lamina_table_id table);

/* With `calls_crew`, the crew gets what is still overdue, which it may have tried in vain meanwhile. */
void lm_merger_leave(const lm_merger *merger, bool calls_crew);

static inline void lm_merger_end(const lm_merger *merger) {
    lm_merger_leave(merger, true);
}

static inline bool lm_merger_has_right(const lm_merger *merger) {
    return merger->borrowed != NULL || lm_holds(&merger->table->merge_lock);
}

void lm_merger_lend(const lm_merger *merger, lm_claim *loan);
void lm_merger_recall(const lm_merger *merger, lm_claim *loan); /* Waits for the borrower's merge. */

/* Gives the crew the table if it has an overdue merge, and tells its backlog. */
size_t lm_call_crew_if_overdue(lm_engine *engine, lm_table *table);

/* For the statistics, since no caller waits for the outcome. */
void lm_note_merge_error(lm_engine *engine, const lamina_status *status);

#endif
