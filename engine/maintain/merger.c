#include "maintain/merger.h"

#include "catalog/graves.h"
#include "table/overdue.h"

static void add_claim(lm_crew *crew, lm_claim *claim) {
    lm_lock(&crew->lock);
    claim->next = crew->claims;
    crew->claims = claim;
    lm_unlock(&crew->lock);
}

static void remove_claim(lm_crew *crew, lm_claim *claim) {
    lm_lock(&crew->lock);
    if (claim->state == LM_BORROWED) claim->state = LM_RECALLED;
    while (claim->state == LM_RECALLED) lm_wait(&crew->progressed, &crew->lock);
    lm_claim **link = &crew->claims;
    while (*link != claim) link = &(*link)->next;
    *link = claim->next;
    lm_unlock(&crew->lock);
}

static lm_claim *find_claim(const lm_crew *crew, lamina_table_id table, unsigned state) {
    lm_assert_held(&crew->lock);
    lm_claim *claim = crew->claims;
    while (claim != NULL && (claim->table != table || claim->state != state)) claim = claim->next;
    return claim;
}

bool lm_merger_start(lm_merger *merger, lamina_db *db, lamina_table_id table, lamina_status *status) {
    lm_assert(lm_engine_holds(db->engine));
    *merger = (lm_merger){.engine = db->engine, .stop = &db->interrupted};
    if (atomic_load(merger->stop)) return lm_fail(status, LAMINA_CLOSED, "maintenance was interrupted");
    if (!lm_catalog_enter_table(&db->engine->catalog, table, &merger->table, status)) return false;
    /* A busy crew would otherwise have the lock again before this thread has woken. */
    lm_claim waiting = {.table = table, .state = LM_WAITING};
    add_claim(&merger->engine->crew, &waiting);
    lm_lock(&merger->table->merge_lock);
    remove_claim(&merger->engine->crew, &waiting);
    return true;
}

static bool try_for_right(lm_merger *merger) {
    lm_crew *crew = &merger->engine->crew;
    lm_table *table = merger->table;
    lm_lock(&crew->lock);
    bool holds = find_claim(crew, table->id, LM_WAITING) == NULL && lm_try_lock(&table->merge_lock);
    if (!holds) merger->borrowed = find_claim(crew, table->id, LM_LENT);
    if (merger->borrowed != NULL) merger->borrowed->state = LM_BORROWED;
    lm_unlock(&crew->lock);
    return holds || merger->borrowed != NULL;
}

bool lm_merger_try(lm_merger *merger, lm_engine *engine, lamina_table_id table) {
    lm_catalog_enter(&engine->catalog);
    *merger = (lm_merger){.engine = engine, .table = lm_catalog_table(&engine->catalog, table)};
    if (merger->table != NULL && try_for_right(merger)) return true;
    lm_catalog_leave(&engine->catalog);
    return false;
}

void lm_merger_leave(const lm_merger *merger, bool calls_crew) {
    lm_crew *crew = &merger->engine->crew;
    if (merger->borrowed == NULL) {
        lm_unlock(&merger->table->merge_lock);
    } else {
        lm_lock(&crew->lock);
        merger->borrowed->state = merger->borrowed->state == LM_RECALLED ? LM_RETURNED : LM_LENT;
        pthread_cond_broadcast(&crew->progressed);
        lm_unlock(&crew->lock);
    }
    if (calls_crew) lm_call_crew_if_overdue(merger->engine, merger->table);
    lm_catalog_leave(&merger->engine->catalog);
}

void lm_merger_lend(const lm_merger *merger, lm_claim *loan) {
    lm_assert(lm_merger_has_right(merger));
    uint64_t tip = lm_catalog_tip(&merger->engine->catalog).version;
    *loan = (lm_claim){.table = merger->table->id, .after = tip, .state = LM_LENT};
    add_claim(&merger->engine->crew, loan);
}

void lm_merger_recall(const lm_merger *merger, lm_claim *loan) {
    remove_claim(&merger->engine->crew, loan);
}

size_t lm_call_crew_if_overdue(lm_engine *engine, lm_table *table) {
    lm_catalog_lock(&engine->catalog);
    const lm_generation *present = lm_table_find_generation(table, UINT64_MAX);
    bool overdue = present != NULL && present->view != NULL && lm_view_is_overdue(present->view);
    size_t backlog = overdue ? lm_view_backlog(present->view) : 0;
    lm_catalog_unlock(&engine->catalog);
    lamina_status status;
    if (overdue && !lm_crew_call(&engine->crew, table->id, &status)) lm_note_merge_error(engine, &status);
    return backlog;
}

void lm_note_merge_error(lm_engine *engine, const lamina_status *status) {
    lm_catalog_lock(&engine->catalog);
    engine->merge_error = *status;
    lm_catalog_unlock(&engine->catalog);
}
