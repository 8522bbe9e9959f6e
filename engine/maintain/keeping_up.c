#include "maintain/keeping_up.h"

#include "lamina_private.h"
#include "maintain/indexes.h"
#include "maintain/merge.h"
#include "table/overdue.h"
#include "txn/txn.h"

#include <unistd.h>

/* ---- The crew's work --------------------------------------------------------------------------------- */

static bool merge_next_overdue(const lm_merger *merger, lm_view **merged, lamina_status *status) {
    lm_catalog *catalog = &merger->engine->catalog;
    uint64_t after = merger->borrowed == NULL ? 0 : merger->borrowed->after;
    lm_generation generation = {0};
    bool ok = lm_table_generation(catalog, merger->table, UINT64_MAX, &generation, status) &&
              lm_overdue_sources(generation.view, after, merged, status) &&
              (*merged == NULL ||
               lm_merge(merger, &generation, (*merged)->sources, (*merged)->count, false, status));
    lm_view_release(generation.view);
    return ok && (merger->borrowed != NULL || lm_indexes_tidy(catalog, merger->table, status));
}

/* A turn is one merge, so that all tables get on. One that cannot have the table leaves it to whoever has. */
static void take_turn(lm_engine *engine, lamina_table_id table) {
    lm_merger merger;
    if (!lm_merger_try(&merger, engine, table)) return;
    lamina_status status;
    lm_view *merged = NULL;
    bool ok = merge_next_overdue(&merger, &merged, &status);
    if (!ok) lm_note_merge_error(engine, &status);
    atomic_store(&engine->crew.failing, !ok);
    /* After a failure only the next commit calls the crew, which would otherwise never rest. */
    lm_merger_leave(&merger, ok && (merged != NULL || merger.borrowed == NULL));
    if (ok) lm_outlast_writers(merged);
    lm_view_release(merged);
}

/* ---- The writer -------------------------------------------------------------------------------------- */

/* The pause grows with the square of the backlog. So a writer that outruns the merges settles at their pace,
 * and even a program that never closes the database comes to leave them the time that they need. */
static void give_way(lm_crew *crew, size_t backlog) {
    enum { STEP_MICROSECONDS = 2, LONGEST_MICROSECONDS = 1000000 };
    if (atomic_load(&crew->failing)) return;
    uint64_t pause = (uint64_t)backlog * backlog * STEP_MICROSECONDS;
    usleep(pause < LONGEST_MICROSECONDS ? (useconds_t)pause : LONGEST_MICROSECONDS - 1);
}

/* No merge may be due, and still a new index needs its annexes, or those of a dropped one have to go. */
static void tidy_indexes(lm_engine *engine, lm_table *table) {
    lamina_status status;
    if (!lm_try_lock(&table->merge_lock)) return;
    bool ok = lm_indexes_tidy(&engine->catalog, table, &status);
    lm_unlock(&table->merge_lock);
    if (!ok) lm_note_merge_error(engine, &status);
}

void lm_keep_up(lm_engine *engine, lm_table *table, bool added_source) {
    tidy_indexes(engine, table);
    atomic_store_explicit(&engine->crew.take_turn, take_turn, memory_order_relaxed);
    size_t backlog = lm_call_crew_if_overdue(engine, table);
    if (backlog > 0 && added_source) give_way(&engine->crew, backlog);
}

void lamina_await_merges(lamina_txn *txn, lamina_table_id table) {
    enum { MAX_TURNS = 16 };
    if (!lm_txn_inherited(txn)) lm_crew_await(&txn->engine->crew, table, MAX_TURNS);
}
