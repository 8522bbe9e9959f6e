/* Unfinished writes: the open transactions that have written, which others may roll back. */
#ifndef LM_DATABASE_WRITERS_H
#define LM_DATABASE_WRITERS_H

#include "database/engine.h"

typedef enum { LM_WRITING, LM_COMMITTING, LM_ROLLED_BACK } lm_writer_state;

/* Changed only under the catalog's lock, but for `unlisted`. Starts zeroed, but for `job`. */
typedef struct lm_writer {
    uint64_t id; /* 0 until it has written. */
    const char *job;
    int64_t started_at;
    LM_LIST(lamina_table_id) tables;
    _Atomic lm_writer_state state;

    /* Hides it from the lists of unfinished writes while its first statement is still small, and while it is
     * being committed. Otherwise busy writers would ask their policy about each other at every commit. */
    atomic_bool unlisted;
} lm_writer;

bool lm_writer_add_table(lm_engine *engine, lm_writer *writer, lamina_table_id table, lamina_status *status);

/* Needs the catalog's lock. */
void lm_writer_leave(lm_engine *engine, const lm_writer *writer);

/* Both fail with LAMINA_ROLLED_BACK. After the second, nobody can roll the writer back. */
bool lm_writer_alive(const lm_writer *writer, lamina_status *status);
bool lm_writer_claim(lm_engine *engine, lm_writer *writer, lamina_status *status);

#endif
