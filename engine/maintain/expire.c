/* Dropping versions. It only records them as expired; merges free their rows. The decision is made under
 * the lock that pins and tags take, so a version is either held or dropped, never both. */
#include "base/fault.h"
#include "catalog/graves.h"
#include "database/leases.h"
#include "maintain/maintain.h"

typedef struct {
    const uint64_t *asked; /* In order. */
    size_t asked_count;
    size_t next;
    uint64_t candidate; /* A commit that was asked for, whose successor is still to come. */
    lm_spans spans;     /* One for each such commit, up to the next that has a record. */
} candidates;

static lm_step consider_commit(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    candidates *self = context;
    uint64_t version = lm_key_number(key, 1);
    const lm_span span = {self->candidate, version};
    if (self->candidate != 0 && !LM_PUSH(&self->spans, span, status)) return LM_FAILED;
    while (self->next < self->asked_count && self->asked[self->next] < version) self->next++;
    if (self->next == self->asked_count) return LM_STOP;
    self->candidate = self->asked[self->next] == version ? version : 0;
    return LM_CONTINUE;
}

static bool list_held(const lm_catalog *catalog, lm_versions *held, lamina_status *status) {
    for (const lm_pin *pin = catalog->pins; pin != NULL; pin = pin->next) {
        if (!LM_PUSH(held, pin->version, status)) return false;
    }
    if (!LM_PUSH(held, catalog->visible.version, status)) return false;
    lm_sort_numbers(held->items, held->count);
    return true;
}

static bool is_tagged(const lm_catalog *catalog, lm_span span) {
    size_t at = lm_catalog_seek_tag(catalog, span.first);
    return at < catalog->tags_by_version.count && catalog->tags_by_version.items[at].version < span.until;
}

/* Keeps only the spans that can be dropped. `held` starts with the leases. Needs the catalog's lock. */
static bool keep_droppable(const lm_catalog *catalog, const lm_table *table, lm_versions *held,
                           lm_spans *spans, lamina_status *status) {
    lm_assert_held(&catalog->lock);
    bool ok = list_held(catalog, held, status);
    size_t kept = 0;
    for (size_t i = 0, next_held = 0; ok && i < spans->count; i++) {
        lm_span span = spans->items[i];
        /* The records of commits that were dropped before may be gone. */
        const lm_span *expired = lm_spans_seek(&table->expired, span.first);
        if (expired != NULL && expired->first < span.until) span.until = expired->first;
        while (next_held < held->count && held->items[next_held] < span.first) next_held++;
        /* The visible version is the last that is held, so nothing after it goes either. */
        bool is_free = next_held < held->count && held->items[next_held] >= span.until;
        if (span.first < span.until && is_free && !is_tagged(catalog, span)) spans->items[kept++] = span;
    }
    spans->count = kept;
    return ok;
}

static void record_difference(uint64_t table, const lm_spans *before, const lm_spans *after,
                              lm_store_batch *batch) {
    for (size_t i = 0; i < before->count; i++) {
        uint64_t first = before->items[i].first;
        if (lm_spans_find(after, first)->first != first)
            lm_store_batch_delete(batch, LM_KEY(LM_KEY_EXPIRED, table, first));
    }
    for (size_t i = 0; i < after->count; i++) {
        const lm_span *known = lm_spans_find(before, after->items[i].first);
        if (known == NULL || known->until != after->items[i].until)
            lm_expired_put(batch, table, after->items[i]);
    }
}

/* Needs the catalog's lock. The batch is whole before memory changes; should its write then fail, the store
 * takes no more writes, so no merge can act on what the disk does not know. */
static bool mark_expired(lm_table *table, const lm_spans *dropped, lm_store_batch *batch,
                         lamina_status *status) {
    lm_spans all = {0};
    bool ok = lm_spans_unite(&table->expired, dropped, &all, status);
    if (ok) record_difference(table->id, &table->expired, &all, batch);
    if (!ok || batch->failed) {
        free(all.items);
        return lm_no_memory(status);
    }
    free(table->expired.items);
    table->expired = all;
    table->expiries++;
    for (size_t i = 0; i < dropped->count; i++)
        table->counted.count -= dropped->items[i].first <= table->counted.up_to;
    if (dropped->items[0].first < table->unreclaimed_from) table->unreclaimed_from = dropped->items[0].first;
    return true;
}

static bool drop(lm_engine *engine, lm_table *table, lm_spans *spans, lm_expiring how,
                 lamina_status *status) {
    lm_catalog *catalog = &engine->catalog;
    lm_store_batch batch = {.durable = how == LM_EXPIRE_DURABLY};
    lm_lock(&engine->commit_lock);
    uint64_t first_awaited = lm_earliest_arrival(engine);
    while (spans->count > 0 && spans->items[spans->count - 1].until > first_awaited) spans->count--;
    lm_versions held = {0};
    bool ok = lm_list_other_readers(engine, &held, status);
    lm_catalog_lock(catalog);
    ok = ok && keep_droppable(catalog, table, &held, spans, status);
    bool writes = ok && how != LM_ONLY_WORK_OUT && spans->count > 0;
    if (writes) ok = mark_expired(table, spans, &batch, status);
    lm_catalog_unlock(catalog);
    if (writes) lm_fault_point("clean.chosen");
    ok = ok && lm_store_write(catalog->env.store, &batch, status);
    lm_unlock(&engine->commit_lock);
    lm_store_batch_free(&batch);
    free(held.items);
    return ok && (!writes || (lm_fault_point("clean.expired") &&
                              lm_engine_sync(engine, how == LM_EXPIRE_DURABLY, status)));
}

static bool expire(lm_engine *engine, lm_table *table, uint64_t *versions, size_t *count, lm_expiring how,
                   lamina_status *status) {
    lm_sort_numbers(versions, *count);
    candidates found = {.asked = versions, .asked_count = *count};
    const lm_range history = {.prefix = LM_KEY(LM_KEY_HISTORY, table->id),
                              .from = LM_KEY(LM_KEY_HISTORY, table->id, versions[0])};
    int signals = -1; /* Its own, since another thread may be dropping versions too. */
    bool ok =
        lm_store_visit(engine->catalog.env.store, &history, consider_commit, &found, status) &&
        (how == LM_ONLY_WORK_OUT || (lm_signals_open(engine->directory.root.text, false, &signals, status) &&
                                     lm_signal_raise(signals, LM_EXPIRING, 0, status))) &&
        drop(engine, table, &found.spans, how, status);
    lm_close_unshared(&signals);
    *count = ok ? found.spans.count : 0;
    for (size_t i = 0; i < *count; i++) versions[i] = found.spans.items[i].first;
    free(found.spans.items);
    return ok;
}

bool lm_expire(lm_engine *engine, lamina_table_id id, uint64_t *versions, size_t *count, lm_expiring how,
               lamina_status *status) {
    lm_table *table = NULL;
    if (!lm_catalog_enter_table(&engine->catalog, id, &table, status)) return false;
    bool ok = *count == 0 || expire(engine, table, versions, count, how, status);
    lm_catalog_leave(&engine->catalog);
    return ok;
}
