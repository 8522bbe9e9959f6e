/* Freeing the space of dropped versions: whole generations, then the rows that nobody needs, then the
 * columns that only they had, then the records of the commits, then their schemas. table/spans.h draws the
 * rule. */
#include "base/fault.h"
#include "catalog/forgotten.h"
#include "database/leases.h"
#include "maintain/forget.h"
#include "maintain/maintain.h"
#include "maintain/merge.h"
#include "table/events.h"
#include "table/rewrite.h"

#include <malloc.h>

/* A cheap reclaim rewrites a source once this share of it is garbage: a quarter. */
enum { WORTHWHILE_SHARE = 4, SWEPT_PER_BATCH = 4096 };

typedef struct {
    lm_merger merger;
    lm_retention retention;
    lm_forgotten forgotten;
    lamina_reclaim_effort effort;
} reclaim;

typedef struct {
    const lm_retention *retention;
    const lm_view *view;
    uint64_t *garbage; /* For each source, its rows that nobody needs. */
    bool *killed_by;   /* For each pair of sources: the second has kills of such rows in the first. */
    uint64_t cut_off;  /* Rows in open sources that only the end of the generation makes garbage. */
} census;

static lm_step count_death(void *context, const lm_event *death, lamina_status *status) {
    census *self = context;
    lm_lookup row;
    if (lm_retention_needs(self->retention, death->row.sort_key.address.version, death->version))
        return LM_CONTINUE;
    if (!lm_event_lookup(self->view, death, &row, status)) return LM_FAILED;
    self->garbage[row.source]++;
    self->killed_by[row.source * self->view->count + death->row.source] = true;
    return LM_CONTINUE;
}

static lm_step count_birth(void *context, const lm_event *birth, lamina_status *status) {
    (void)status;
    census *self = context;
    self->cut_off += !lm_source_closed(self->view->sources[birth->row.source]);
    return LM_CONTINUE;
}

static bool take_census(census *self, const lm_generation *generation, lamina_status *status) {
    const lm_spans *expired = &self->retention->expired;
    size_t count = self->view->count;
    const lm_event_range deaths = {expired->items[0].first, expired->items[expired->count - 1].until,
                                   .deaths = true};
    if (!LM_NEW(self->garbage, count, status) || !LM_NEW(self->killed_by, count * count, status) ||
        !lm_events_visit(self->view, deaths, count_death, self, status)) {
        return false;
    }
    uint64_t end = generation->end;
    if (end == 0 || lm_retention_needs(self->retention, end - 1, end)) return true;
    const lm_event_range births = {lm_spans_find(expired, end - 1)->first - 1, end, .births = true};
    return lm_events_visit(self->view, births, count_birth, self, status);
}

static bool worthwhile(const reclaim *self, uint64_t garbage, uint64_t size) {
    return garbage > 0 && (self->effort == LAMINA_RECLAIM_ALL || garbage * WORTHWHILE_SHARE >= size);
}

/* A row and its kill can only be dropped together. */
static bool merge_open_sources(const reclaim *self, const lm_generation *generation, const census *found,
                               lamina_status *status) {
    const lm_view *view = generation->view;
    uint64_t open_size = 0;
    for (size_t i = 0; i < view->count; i++) {
        if (!lm_source_closed(view->sources[i])) open_size += lm_source_size(view->sources[i]);
    }
    bool takes_all = worthwhile(self, found->cut_off, open_size);
    bool takes_any = false;
    lm_source *chosen = NULL;
    if (!LM_NEW(chosen, view->count, status)) return false;
    for (size_t i = 0; i < view->count; i++) {
        lm_source source = view->sources[i];
        if (lm_source_closed(source) ||
            !(takes_all || worthwhile(self, found->garbage[i], lm_source_size(source))))
            continue;
        takes_any = true;
        for (size_t other = 0; other < view->count; other++) {
            if (other == i || found->killed_by[i * view->count + other]) chosen[other] = view->sources[other];
        }
    }
    bool ok = !takes_any || lm_merge(&self->merger, generation, chosen, view->count, takes_all, status);
    free(chosen);
    return ok;
}

static bool thin_generation(const reclaim *self, const lm_generation *generation, lamina_status *status) {
    const lm_view *view = generation->view;
    census found = {.retention = &self->retention, .view = view};
    bool ok = take_census(&found, generation, status) && merge_open_sources(self, generation, &found, status);
    for (size_t i = 0; ok && i < view->count; i++) {
        lm_source source = view->sources[i];
        if (!lm_source_closed(source) || !worthwhile(self, found.garbage[i], lm_source_size(source)))
            continue;
        ok = lm_merge(&self->merger, generation, &source, 1, false, status);
    }
    free(found.garbage);
    free(found.killed_by);
    return ok;
}

/* An empty generation stays listed while the one before it is needed, as it marks that one's end. */
static bool unlist_generation(const reclaim *self, uint64_t start, lamina_status *status) {
    lm_engine *engine = self->merger.engine;
    lm_table *table = self->merger.table;
    lm_store_batch batch = {0};
    lm_view *view = NULL;
    lm_lock(&engine->commit_lock);
    lm_lock(&table->load_lock);
    lm_catalog_lock(&engine->catalog);
    lm_generation *generation = lm_table_find_generation(table, start);
    lm_assert(generation != NULL); /* Only a reclaim removes a generation, and we hold the merge lock. */
    lm_generation *previous = generation == table->generations.items ? NULL : generation - 1;
    if (previous == NULL || !lm_retention_needs(&self->retention, previous->start, previous->end)) {
        if (previous != NULL) previous->end = generation->end;
        view = generation->view;
        const lm_generation *end = table->generations.items + --table->generations.count;
        memmove(generation, generation + 1, (size_t)(end - generation) * sizeof *generation);
        lm_store_batch_delete(&batch, LM_KEY(LM_KEY_GENERATION, table->id, start));
    }
    lm_catalog_unlock(&engine->catalog);
    lm_unlock(&table->load_lock);
    bool ok = lm_store_write(engine->catalog.env.store, &batch, status);
    lm_unlock(&engine->commit_lock);
    lm_view_release(view);
    lm_store_batch_free(&batch);
    return ok;
}

static bool reclaim_generation(const reclaim *self, const lm_generation *generation, lamina_status *status) {
    if (atomic_load(self->merger.stop)) return lm_fail(status, LAMINA_CLOSED, "maintenance was interrupted");
    if (generation->end == 0 || lm_retention_needs(&self->retention, generation->start, generation->end)) {
        return thin_generation(self, generation, status);
    }
    return (generation->view->count == 0 || lm_swap(&self->merger, generation->start, generation->view,
                                                    lm_view_empty(), &self->forgotten, status)) &&
           lm_fault_point("clean.emptied") && unlist_generation(self, generation->start, status);
}

static bool reclaim_rows(const reclaim *self, uint64_t from, lamina_status *status) {
    const lm_span *span = NULL;
    for (uint64_t version = from; (span = lm_spans_seek(&self->retention.expired, version)) != NULL;) {
        lm_generation generation;
        if (version < span->first) version = span->first;
        if (!lm_table_generation(&self->merger.engine->catalog, self->merger.table, version, &generation,
                                 status))
            return false;
        bool ok = generation.start == 0 || reclaim_generation(self, &generation, status);
        lm_view_release(generation.view);
        if (!ok || generation.end == 0) return ok;
        version = generation.end;
    }
    return true;
}

static bool strip_generation(const reclaim *self, const lm_generation *generation, lamina_status *status) {
    const lm_forgotten *forgotten = &self->forgotten;
    for (size_t i = 0; i < generation->view->count; i++) {
        const lm_source *source = &generation->view->sources[i];
        if (lm_source_stores_any(*source, forgotten->ids.items, forgotten->ids.count) &&
            !lm_merge(&self->merger, generation, source, 1, false, status)) {
            return false;
        }
    }
    return true;
}

/* A column is dropped for what it holds as often as for its size, so this is always worth the rewrite. */
static bool reclaim_columns(const reclaim *self, uint64_t from, lamina_status *status) {
    lm_catalog *catalog = &self->merger.engine->catalog;
    bool ok = true;
    for (uint64_t version = 1; ok && from < self->forgotten.until && version != 0;) {
        lm_generation generation = {0};
        ok = lm_table_generation(catalog, self->merger.table, version, &generation, status) &&
             strip_generation(self, &generation, status);
        lm_view_release(generation.view);
        version = generation.end;
    }
    return ok;
}

typedef struct {
    lm_store *store;
    uint64_t table;
    uint64_t until;
    lm_store_batch batch;
    size_t count;
} history_sweep;

static bool flush_sweep(history_sweep *sweep, lamina_status *status) {
    bool ok = lm_store_write(sweep->store, &sweep->batch, status);
    lm_store_batch_free(&sweep->batch);
    return ok;
}

static lm_step sweep_record(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    history_sweep *sweep = context;
    uint64_t version = lm_key_number(key, 1);
    if (version >= sweep->until) return LM_STOP;
    lm_store_batch_delete(&sweep->batch, LM_KEY(LM_KEY_HISTORY, sweep->table, version));
    return lm_continue_if(++sweep->count % SWEPT_PER_BATCH != 0 || flush_sweep(sweep, status));
}

/* A writer's commit reads the records of all commits after its version. */
static bool sweep_history(const reclaim *self, uint64_t from, lamina_status *status) {
    const lm_spans *expired = &self->retention.expired;
    uint64_t limit = self->retention.oldest_writer + 1;
    history_sweep sweep = {.store = self->merger.engine->catalog.env.store, .table = self->merger.table->id};
    bool ok = true;
    for (size_t i = 0; ok && i < expired->count; i++) {
        lm_span span = expired->items[i];
        if (span.until <= from) continue;
        const lm_range records = {
            .prefix = LM_KEY(LM_KEY_HISTORY, sweep.table),
            .from = LM_KEY(LM_KEY_HISTORY, sweep.table, span.first > from ? span.first : from)};
        sweep.until = span.until < limit ? span.until : limit;
        ok = lm_store_visit(sweep.store, &records, sweep_record, &sweep, status);
    }
    ok = ok && flush_sweep(&sweep, status);
    lm_store_batch_free(&sweep.batch);
    return ok;
}

/* Returns the version from which work was due, and notes that it is now due from `from` at the latest. */
static uint64_t note_due(const lm_merger *merger, uint64_t from, bool takes_over) {
    lm_catalog_lock(&merger->engine->catalog);
    uint64_t due = merger->table->unreclaimed_from;
    if (takes_over || from < due) merger->table->unreclaimed_from = from;
    lm_catalog_unlock(&merger->engine->catalog);
    return due;
}

static bool run_steps(reclaim *self, uint64_t due, lamina_status *status) {
    const lm_merger *merger = &self->merger;
    if (!lm_engine_retention(merger->engine, merger->table, &self->retention, status) ||
        !lm_forgotten_find(&merger->engine->catalog, merger->table, &self->retention, &self->forgotten,
                           status))
        return false;
    if (lm_only_its_drop_is_needed(&merger->engine->catalog, merger->table, &self->retention))
        self->effort = LAMINA_RECLAIM_ALL;
    uint64_t from = self->effort == LAMINA_RECLAIM_ALL ? 0 : due;
    if (!reclaim_rows(self, from, status) || !reclaim_columns(self, from, status)) return false;
    lm_fault_point("clean.reclaimed");
    if (!sweep_history(self, due, status)) return false;
    lm_fault_point("clean.swept");
    if (!lm_forget_erasures(merger, &self->retention, status)) return false;
    uint64_t held_back = UINT64_MAX;
    bool ok = lm_forget_schemas(merger, self->retention, &held_back, status);
    note_due(merger, held_back, false);
    return ok;
}

static bool run(reclaim *self, lamina_status *status) {
    uint64_t due = note_due(&self->merger, UINT64_MAX, true);
    if (self->merger.table->buried || (due == UINT64_MAX && self->effort != LAMINA_RECLAIM_ALL)) return true;
    bool ok = run_steps(self, due, status);
    uint64_t oldest_writer = self->retention.oldest_writer;
    if (!ok) {
        note_due(&self->merger, due, false);
    } else if (lm_spans_seek(&self->retention.expired, oldest_writer) != NULL) {
        note_due(&self->merger, oldest_writer, false);
    }
    return ok;
}

bool lm_reclaim(lamina_db *db, lamina_table_id table, lamina_reclaim_effort effort, lamina_status *status) {
    reclaim self = {.effort = effort};
    if (!lm_merger_start(&self.merger, db, table, status)) return false;
    bool ok = run(&self, status);
    lm_table_unload(&self.merger.engine->catalog, self.merger.table);
    lm_merger_end(&self.merger);
    free(self.retention.expired.items);
    free(self.forgotten.ids.items);
    return ok;
}

bool lm_shrink(lm_engine *engine, lamina_reclaim_effort effort, lamina_status *status) {
    lm_store *store = engine->catalog.env.store;
    lm_catalog_lock(&engine->catalog);
    lm_catalog_evict(&engine->catalog);
    lm_catalog_unlock(&engine->catalog);
    bool wanted = effort == LAMINA_RECLAIM_ALL || lm_store_worth_shrinking(store);
    if (!wanted) return true;
    bool ok = lm_store_shrink(store, status);
    /* What was freed lies among what stays, where the C library would keep it for good. */
    malloc_trim(0);
    return ok;
}
