#include "maintain/forget.h"

#include "catalog/graves.h"
#include "database/segment.h"
#include "store/signals.h"

/* What becomes of the schemas that nobody needs. Starts zeroed. */
typedef struct {
    lm_versions deleted;
    LM_LIST(lm_schema_version) bared; /* These are held. */
} thinning;

static void free_thinning(thinning *self) {
    for (size_t i = 0; i < self->bared.count; i++) lm_schema_release(self->bared.items[i].schema);
    free(self->bared.items);
    free(self->deleted.items);
    *self = (thinning){0};
}

/* The schema under which a generation ended is that of its indexes. */
static bool is_needed(const lm_table *table, const lm_schema_version *entry, const lm_retention *retention) {
    uint64_t end = entry[1].version;
    if (lm_retention_needs(retention, entry->version, end)) return true;
    const lm_generation *next = lm_table_find_generation(table, end);
    return next != NULL && next != table->generations.items && next->start > entry->version;
}

static bool add_bared(thinning *self, const lm_schema_version *entry, lamina_status *status) {
    const lamina_definition *definition = &entry->schema->definition;
    const lm_draft draft = {.name = definition->name,
                            .view = definition->view == NULL ? NULL : "",
                            .next_column_id = 1,
                            .dropped = entry->schema->dropped};
    lm_schema_version bare = {.version = entry->version};
    return LM_RESERVE(&self->bared, 1, status) && lm_schema_build(&draft, &bare.schema, status) &&
           LM_PUSH(&self->bared, bare, status);
}

/* One that tells of a creation, a new name, a drop or a return from one stays, but bare. */
static bool plan_thinning(thinning *self, const lm_table *table, const lm_retention *retention,
                          lamina_status *status) {
    for (size_t i = 0; i + 1 < table->schemas.count; i++) {
        const lm_schema_version *entry = &table->schemas.items[i];
        if (lm_schema_is_bare(entry->schema) || is_needed(table, entry, retention)) continue;
        bool tells_nothing = i > 0 && entry[-1].schema->dropped == entry->schema->dropped &&
                             lm_text_equal(entry[-1].schema->definition.name, entry->schema->definition.name);
        if (!(tells_nothing ? LM_PUSH(&self->deleted, entry->version, status)
                            : add_bared(self, entry, status)))
            return false;
    }
    return true;
}

static bool apply_thinning(const thinning *self, lm_catalog *catalog, lm_table *table,
                           lamina_status *status) {
    enum { TYPICAL_SCHEMA_BYTES = 128 };
    size_t count = self->deleted.count + self->bared.count;
    lm_store_batch batch = {.deleted_bytes = count * TYPICAL_SCHEMA_BYTES};
    for (size_t i = 0; i < self->deleted.count; i++)
        lm_store_batch_delete(&batch, LM_KEY(LM_KEY_SCHEMA, table->id, self->deleted.items[i]));
    for (size_t i = 0; i < self->bared.count; i++)
        lm_schema_put(&batch, table->id, self->bared.items[i].version, self->bared.items[i].schema);
    lm_catalog_lock(catalog);
    bool ok = LM_RESERVE(&catalog->retired, count, status);
    lm_catalog_unlock(catalog);
    ok = ok && lm_store_write(catalog->env.store, &batch, status);
    lm_store_batch_free(&batch);
    if (!ok) return false;
    lm_catalog_lock(catalog);
    lm_table_retire_schemas(catalog, table, self->deleted.items, self->deleted.count);
    for (size_t i = 0; i < self->bared.count; i++) {
        const lm_schema_version *bare = &self->bared.items[i];
        lm_catalog_make_bare(catalog, table, bare->version, lm_schema_hold(bare->schema));
    }
    lm_catalog_unlock(catalog);
    return true;
}

/* A table changes only under the commit lock, so that is enough to read it. */
static bool thin_schemas(const lm_merger *merger, const lm_retention *retention, lamina_status *status) {
    thinning planned = {0};
    lm_lock(&merger->engine->commit_lock);
    bool ok = plan_thinning(&planned, merger->table, retention, status) &&
              (planned.deleted.count + planned.bared.count == 0 ||
               apply_thinning(&planned, &merger->engine->catalog, merger->table, status));
    lm_unlock(&merger->engine->commit_lock);
    free_thinning(&planned);
    return ok;
}

typedef struct {
    lm_store_batch *batch;
    uint64_t until;
} erasure_sweep;

static lm_step sweep_erasure(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    const erasure_sweep *self = context;
    if (lm_key_number(key, 1) > self->until) return LM_STOP;
    lm_store_batch_delete(self->batch, lm_key_of(key));
    return LM_CONTINUE;
}

/* The rows of an erasure are listed for feeds and writers that start before it. */
static bool sweep_erasures(lm_store *store, const lm_table *table, const lm_retention *retention,
                           lm_store_batch *batch, lamina_status *status) {
    const lm_span *oldest = lm_spans_find(&retention->expired, lm_table_created(table));
    if (oldest == NULL) return true;
    erasure_sweep sweep = {batch, oldest->until < retention->oldest_writer ? oldest->until
                                                                           : retention->oldest_writer};
    const lm_range records = {.prefix = LM_KEY(LM_KEY_ERASED, table->id)};
    return lm_store_visit(store, &records, sweep_erasure, &sweep, status);
}

/* Needs the commit lock. */
static bool thin_erasures(lm_catalog *catalog, lm_table *table, const lm_retention *retention,
                          lamina_status *status) {
    if (table->erasures.last == 0) return true;
    lm_erasures kept = {0};
    lm_store_batch batch = {0};
    bool ok = lm_erasures_thin(&table->erasures, retention, &kept, status) &&
              sweep_erasures(catalog->env.store, table, retention, &batch, status);
    if (ok && kept.amendments.count < table->erasures.amendments.count)
        lm_amendments_put(&batch, table->id, &kept);
    ok = ok && lm_store_write(catalog->env.store, &batch, status);
    lm_store_batch_free(&batch);
    if (ok) {
        lm_catalog_lock(catalog);
        const lm_erasures replaced = table->erasures;
        table->erasures = kept;
        kept = replaced;
        lm_catalog_unlock(catalog);
    }
    free(kept.amendments.items);
    return ok;
}

bool lm_forget_erasures(const lm_merger *merger, const lm_retention *retention, lamina_status *status) {
    if (retention->expired.count == 0) return true;
    lm_lock(&merger->engine->commit_lock);
    bool ok = thin_erasures(&merger->engine->catalog, merger->table, retention, status);
    lm_unlock(&merger->engine->commit_lock);
    return ok;
}

bool lm_only_its_drop_is_needed(lm_catalog *catalog, const lm_table *table, const lm_retention *retention) {
    lm_catalog_lock(catalog);
    bool is_over = lm_table_is_dropped(table) &&
                   !lm_retention_needs(retention, lm_table_created(table), table->recent[0].version);
    lm_catalog_unlock(catalog);
    return is_over;
}

/* Needs the commit lock, since a restore that read its version in time may have committed meanwhile. */
static bool bury_if_empty(const lm_merger *merger, const lm_retention *retention, const lm_view *last,
                          lamina_status *status) {
    lm_catalog *catalog = &merger->engine->catalog;
    lm_table *table = merger->table;
    if (!lm_only_its_drop_is_needed(catalog, table, retention)) return true;
    if (table->generations.count > 1 || last->count > 0) return true;
    lm_store_batch batch = {0};
    lm_catalog_lock(catalog);
    lm_grave_put(&batch, table);
    bool ok = LM_RESERVE(&catalog->buried, 1, status);
    lm_catalog_unlock(catalog);
    ok = ok && lm_store_write(catalog->env.store, &batch, status);
    lm_store_batch_free(&batch);
    if (!ok) return false;
    lm_catalog_lock(catalog);
    lm_catalog_bury(catalog, table);
    lm_catalog_unlock(catalog);
    return true;
}

static bool bury(const lm_merger *merger, const lm_retention *retention, lamina_status *status) {
    lm_generation last = {0};
    lm_lock(&merger->engine->commit_lock);
    bool ok = lm_table_generation(&merger->engine->catalog, merger->table, UINT64_MAX, &last, status) &&
              bury_if_empty(merger, retention, last.view, status);
    lm_unlock(&merger->engine->commit_lock);
    lm_view_release(last.view);
    return ok;
}

/* A publisher compares the schemas since its segment's version, so the segment counts as a writer. A stage
 * holds that version until it is finished, so one that the retention does not show has its note by now. */
bool lm_forget_schemas(const lm_merger *merger, lm_retention retention, uint64_t *due,
                       lamina_status *status) {
    lm_assert_held(&merger->table->merge_lock);
    lm_catalog *catalog = &merger->engine->catalog;
    lm_catalog_lock(catalog);
    bool has_several = merger->table->schemas.count > 1;
    lm_catalog_unlock(catalog);
    if (!has_several || retention.expired.count == 0) return true;

    bool staged = false;
    uint64_t oldest = 0;
    if (!lm_segments_oldest(&merger->engine->directory, merger->table->id, &staged, &oldest, status))
        return false;
    if (oldest < retention.oldest_writer) retention.oldest_writer = oldest;
    if (staged) *due = retention.oldest_writer;
    if (!thin_schemas(merger, &retention, status)) return false;
    /* Its failed-writes policy has to see the segments out first. */
    return staged || !lm_only_its_drop_is_needed(catalog, merger->table, &retention) ||
           bury(merger, &retention, status);
}
