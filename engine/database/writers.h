/* Unfinished writes: the open transactions that have written, which others may roll back. */
#ifndef LM_DATABASE_WRITERS_H
#define LM_DATABASE_WRITERS_H

#include "database/engine.h"

/*   STARTING <--> WRITING <--> CHECKING --> COMMITTING
 *       |            |            |
 *       +------> ROLLED_BACK <----+
 *
 * Only WRITING is listed as an unfinished write. If the two brief states beside it were too, busy writers
 * would ask their policy about each other at every commit. */
typedef enum {
    LM_WRITING,
    LM_STARTING,   /* Its first statement is open, and still small. */
    LM_CHECKING,   /* Its commit has begun, but may still fail or come back with questions. */
    LM_COMMITTING, /* Its batch is being written. */
    LM_ROLLED_BACK
} lm_writer_state;

/* Starts zeroed, but for `job`. All but `state` changes only under the catalog's lock. */
typedef struct lm_writer {
    uint64_t id;      /* 0 until it has written. */
    uint64_t note_id; /* Under which other processes know it, or 0. */
    const char *job;
    int64_t started_at;
    LM_LIST(lamina_table_id) tables;
    _Atomic lm_writer_state state;
} lm_writer;

/* False, and nothing happens, if the writer is not in the state `from`. */
static inline bool lm_writer_move(lm_writer *writer, lm_writer_state from, lm_writer_state to) {
    return atomic_load(&writer->state) == from && atomic_compare_exchange_strong(&writer->state, &from, to);
}

/* False for a table with the default failed-writes policy, which never rolls back a transaction that runs. */
bool lm_schema_watches_writers(const lm_schema *schema);

bool lm_writer_add_table(lm_engine *engine, lm_writer *writer, lamina_table_id table, lamina_status *status);

/* Needs the catalog's lock. */
void lm_writer_leave(lm_engine *engine, const lm_writer *writer);

/* Both fail with LAMINA_ROLLED_BACK. After the second, nobody can roll the writer back. */
bool lm_writer_alive(const lm_writer *writer, lamina_status *status);
bool lm_writer_claim(lm_writer *writer, lamina_status *status);

/* False if it is too late, or has been done before. */
bool lm_writer_roll_back(lm_writer *writer);

#endif
