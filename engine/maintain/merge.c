#include "maintain/merge.h"

#include "base/fault.h"
#include "database/leases.h"
#include "maintain/indexes.h"
#include "maintain/maintain.h"
#include "table/indexing.h"
#include "table/rewrite.h"

#include <inttypes.h>
#include <unistd.h>

/* A tail that has grown since it was chosen is a new object, with the same first entry. Later commits may
 * have put more sources after it. */
static lm_tail *present_form(const lm_view *view, lm_tail *tail) {
    for (size_t i = 0; i < view->count; i++) {
        lm_tail *present = view->sources[i].tail;
        if (present != NULL && lm_tail_entry(present, 0) == lm_tail_entry(tail, 0)) return present;
    }
    return tail;
}

/* Commits append under the commit lock, so once it has been taken the sealed tails stand still. */
static bool seal(const lm_merger *merger, uint64_t generation, const lm_source *sources, size_t count,
                 lm_view **input, lamina_status *status) {
    lm_generation present = {0};
    lm_source *sealed = NULL;
    if (!LM_NEW(sealed, count, status)) return false;
    lm_lock(&merger->engine->commit_lock);
    bool ok = lm_table_generation(&merger->engine->catalog, merger->table, generation, &present, status);
    for (size_t i = 0; ok && i < count; i++) {
        sealed[i] = sources[i];
        if (sealed[i].tail == NULL) continue;
        sealed[i].tail = present_form(present.view, sealed[i].tail);
        atomic_store(&sealed[i].tail->sealed, true);
    }
    lm_unlock(&merger->engine->commit_lock);
    ok = ok && lm_view_create(sealed, count, input, status);
    lm_view_release(present.view);
    free(sealed);
    return ok;
}

/* Deleted records stay in the store's files, and go into backups, until it is shrunk. A tail's have been
 * deleted by now, and a part's are when its last reader has ended. */
static void see_columns_off(lm_store *store, const lm_view *retired, const lm_forgotten *forgotten) {
    for (size_t i = 0; forgotten->ids.count > 0 && i < retired->count; i++) {
        lm_source source = retired->sources[i];
        if (!lm_source_stores_any(source, forgotten->ids.items, forgotten->ids.count)) continue;
        if (source.part != NULL) {
            atomic_store(&source.part->has_forgotten_column, true);
        } else {
            lm_store_demand_shrinking(store);
        }
    }
}

bool lm_swap(const lm_merger *merger, uint64_t generation, const lm_view *retired, const lm_view *enlisted,
             const lm_forgotten *forgotten, lamina_status *status) {
    lm_assert(lm_merger_has_right(merger));
    lm_catalog *catalog = &merger->engine->catalog;
    lm_table *table = merger->table;
    lm_generation present = {0};
    lm_view *view = NULL;
    lm_store_batch batch = {0};
    lm_view_retire(retired, table->id, generation, &batch);
    for (size_t i = 0; i < enlisted->count; i++)
        lm_part_enlist(enlisted->sources[i].part, table->id, generation, &batch);

    lm_lock(&merger->engine->commit_lock);
    bool ok = lm_table_generation(catalog, table, generation, &present, status) &&
              lm_view_edit(present.view, retired, enlisted->sources, enlisted->count, &view, status) &&
              lm_store_write(catalog->env.store, &batch, status);
    if (ok) {
        lm_view_set_pending(enlisted, false);
        lm_catalog_lock(catalog);
        lm_table_find_generation(table, generation)->view = view;
        lm_catalog_unlock(catalog);
        view = present.view; /* The catalog's reference on the old view is released below. */
    }
    lm_unlock(&merger->engine->commit_lock);

    ok = ok && lm_fault_point("merge.swapped") && lm_store_sync(catalog->env.store, status) &&
         lm_fault_point("merge.synced");
    if (ok) lm_view_set_pending(retired, true);
    if (ok) see_columns_off(catalog->env.store, retired, forgotten);
    lm_view_release(view);
    lm_view_release(present.view);
    lm_store_batch_free(&batch);
    return ok;
}

/* A generation's key and partitions stay while it has rows, even if no retained version has them. */
static void spare_keys(lm_forgotten *forgotten, const lm_schema *schema) {
    size_t kept = 0;
    for (size_t i = 0; i < forgotten->ids.count; i++) {
        const lm_column *column = lm_schema_column(schema, forgotten->ids.items[i]);
        if (column == NULL || (column->key_position == 0 && !column->partitions))
            forgotten->ids.items[kept++] = forgotten->ids.items[i];
    }
    forgotten->ids.count = kept;
}

/* An index may have been made during the rewrite, so this asks for the schema anew. */
static bool index_output(const lm_merger *merger, const lm_generation *generation, const lm_view *output,
                         lamina_status *status) {
    return lm_annexes_store(output, lm_generation_schema(&merger->engine->catalog, merger->table, generation),
                            NULL, status);
}

static bool rewrite(const lm_merger *merger, const lm_generation *generation, const lm_rewrite_plan *plan,
                    const lm_view *input, lm_view **output, lamina_status *status) {
    enum { LONG_MERGE_ROWS = 32768 };
    uint64_t rows = 0;
    for (size_t i = 0; i < input->count; i++) rows += lm_source_size(input->sources[i]);
    lm_claim loan;
    if (rows >= LONG_MERGE_ROWS) lm_merger_lend(merger, &loan);
    bool ok = lm_rewrite(plan, input, output, status) && lm_fault_point("merge.rewritten") &&
              index_output(merger, generation, *output, status);
    if (rows >= LONG_MERGE_ROWS) lm_merger_recall(merger, &loan);
    return ok;
}

bool lm_merge(const lm_merger *merger, const lm_generation *generation, const lm_source *sources,
              size_t count, bool all_kills, lamina_status *status) {
    lm_assert(lm_merger_has_right(merger));
    lm_assert_not_held(&merger->engine->commit_lock);
    lm_catalog *catalog = &merger->engine->catalog;
    lm_retention retention = {0};
    lm_forgotten forgotten = {0};
    lm_rewrite_plan plan = {.env = &catalog->env,
                            .schema = lm_generation_schema(catalog, merger->table, generation),
                            .retention = &retention,
                            .generation_end = all_kills ? generation->end : 0,
                            .stop = merger->stop};
    lm_assert(plan.schema != NULL); /* Only a reclaim removes a generation, and none runs beside a merge. */
    lm_view *input = NULL;
    lm_view *output = NULL;
    bool ok = seal(merger, generation->start, sources, count, &input, status) &&
              lm_fault_point("merge.sealed") &&
              lm_engine_retention(merger->engine, merger->table, &retention, status) &&
              lm_forgotten_find(catalog, merger->table, &retention, &forgotten, status);
    spare_keys(&forgotten, plan.schema);
    plan.left_out = forgotten.ids.items;
    plan.left_out_count = forgotten.ids.count;
    ok = ok && rewrite(merger, generation, &plan, input, &output, status) &&
         lm_swap(merger, generation->start, input, output, &forgotten, status);
    if (ok) atomic_fetch_add(&merger->engine->merges, 1);
    lm_view_release(input);
    lm_view_release(output);
    free(retention.expired.items);
    free(forgotten.ids.items);
    return ok;
}

static bool is_slow_to_delete(const lm_view *view) {
    enum { FEW_PARTS = 16 };
    for (size_t i = 0; i < view->count; i++) {
        const lm_part *part = view->sources[i].part;
        if (part != NULL && part->descriptor.chunks.space == LM_FILES) return true;
    }
    return view->count > FEW_PARTS;
}

void lm_outlast_writers(lm_view *merged) {
    enum { PAUSE_MICROSECONDS = 1000, MAX_PAUSES = 100 };
    if (merged == NULL || !is_slow_to_delete(merged)) return;
    for (unsigned i = 0; i < MAX_PAUSES && !lm_view_idle(merged); i++) usleep(PAUSE_MICROSECONDS);
}

static bool find_part(const lm_view *view, uint64_t id, size_t *index, lamina_status *status) {
    for (*index = 0; *index < view->count; ++*index) {
        const lm_part *part = view->sources[*index].part;
        if (part != NULL && part->descriptor.chunks.id == id) return true;
    }
    return lm_fail(status, LAMINA_NOT_FOUND, "the table has no part %" PRIu64, id);
}

static bool only_appended(const lm_view *view) {
    for (size_t i = 0; i < view->count; i++) {
        if (lm_source_closed(view->sources[i])) return false;
    }
    return !lm_view_has_kills(view);
}

/* `chosen` has a slot for each source of the view; those that stay empty are left out of the merge. */
static bool choose_parts(const lm_view *view, const uint64_t *ids, size_t count, lm_source *chosen,
                         lamina_status *status) {
    size_t first = view->count;
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        if (!find_part(view, ids[i], &index, status)) return false;
        if (count > 1 && lm_source_closed(view->sources[index])) {
            return lm_fail(status, LAMINA_INVALID,
                           "part %" PRIu64 " is closed, so it can only be merged alone", ids[i]);
        }
        chosen[index] = view->sources[index];
        if (index < first) first = index;
        if (index > last) last = index;
    }
    for (size_t i = first; i < last && only_appended(view); i++) chosen[i] = view->sources[i];
    return true;
}

static bool choose_open(const lm_view *view, lm_source *chosen) {
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++) {
        if (!lm_source_closed(view->sources[i])) chosen[count++] = view->sources[i];
    }
    return count > 1 || (count == 1 && chosen[0].tail != NULL);
}

bool lm_merge_parts(lamina_db *db, lamina_table_id table, const uint64_t *ids, size_t count,
                    lamina_status *status) {
    lm_merger merger;
    if (!lm_merger_start(&merger, db, table, status)) return false;
    lm_generation generation = {0};
    lm_source *chosen = NULL;
    lm_view *merged = NULL;
    bool ok = lm_table_generation(&merger.engine->catalog, merger.table, UINT64_MAX, &generation, status) &&
              LM_NEW(chosen, generation.view->count, status) &&
              (ids == NULL || choose_parts(generation.view, ids, count, chosen, status));
    if (ok && (ids != NULL || choose_open(generation.view, chosen))) {
        ok = lm_view_create(chosen, generation.view->count, &merged, status) &&
             lm_merge(&merger, &generation, merged->sources, merged->count, false, status);
    }
    ok = ok && lm_indexes_tidy(&merger.engine->catalog, merger.table, status);
    free(chosen);
    lm_view_release(generation.view);
    lm_merger_end(&merger);
    if (ok && db->upkeep) lm_outlast_writers(merged);
    lm_view_release(merged);
    return ok;
}
