#include "maintain/forget.h"

#include "catalog/graves.h"
#include "database/segment.h"
#include "store/signals.h"

/* A schema stays if it tells of a new name, a drop or a return from one; or if a generation ended under it,
 * since that is the schema of the generation's indexes. */
static bool is_needless(const lm_table *table, size_t index, const lm_retention *retention) {
    const lm_schema_version *entry = &table->schemas.items[index];
    const lm_schema *previous = entry[-1].schema;
    uint64_t end = entry[1].version;
    if (lm_retention_needs(retention, entry->version, end)) return false;
    if (previous->dropped != entry->schema->dropped) return false;
    if (!lm_text_equal(previous->definition.name, entry->schema->definition.name)) return false;
    const lm_generation *generation = lm_table_find_generation(table, end);
    return generation == NULL || generation == table->generations.items ||
           generation->start <= entry->version;
}

static bool list_needless(const lm_table *table, const lm_retention *retention, lm_versions *versions,
                          lamina_status *status) {
    versions->count = 0;
    for (size_t i = 1; i + 1 < table->schemas.count; i++) {
        if (is_needless(table, i, retention) && !LM_PUSH(versions, table->schemas.items[i].version, status))
            return false;
    }
    return true;
}

static bool delete_schemas(const lm_merger *merger, const lm_retention *retention, lm_versions *versions,
                           lamina_status *status) {
    enum { TYPICAL_SCHEMA_BYTES = 128 };
    lm_catalog *catalog = &merger->engine->catalog;
    lm_store_batch batch = {0};
    lm_lock(&merger->engine->commit_lock);
    lm_catalog_lock(catalog);
    bool ok = list_needless(merger->table, retention, versions, status) &&
              LM_RESERVE(&catalog->retired, versions->count, status);
    lm_catalog_unlock(catalog);
    for (size_t i = 0; ok && i < versions->count; i++)
        lm_store_batch_delete(&batch, LM_KEY(LM_KEY_SCHEMA, merger->table->id, versions->items[i]));
    batch.deleted_bytes = versions->count * TYPICAL_SCHEMA_BYTES;
    ok = ok && lm_store_write(catalog->env.store, &batch, status);
    if (ok) {
        lm_catalog_lock(catalog);
        lm_table_retire_schemas(catalog, merger->table, versions->items, versions->count);
        lm_catalog_unlock(catalog);
    }
    lm_unlock(&merger->engine->commit_lock);
    lm_store_batch_free(&batch);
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
static bool forget_unless_staged(const lm_merger *merger, lm_retention retention, bool buries,
                                 lm_versions *needless, uint64_t *due, lamina_status *status) {
    bool staged = false;
    uint64_t oldest = 0;
    if (!lm_segments_oldest(&merger->engine->directory, merger->table->id, &staged, &oldest, status))
        return false;
    if (oldest < retention.oldest_writer) retention.oldest_writer = oldest;
    if (staged && retention.oldest_writer < *due) *due = retention.oldest_writer;
    if (needless->count > 0 && !delete_schemas(merger, &retention, needless, status)) return false;
    /* Its failed-writes policy has to see the segments out first. */
    return !buries || staged || bury(merger, &retention, status);
}

bool lm_forget_schemas(const lm_merger *merger, const lm_retention *retention, uint64_t *due,
                       lamina_status *status) {
    lm_assert_held(&merger->table->merge_lock);
    if (retention->expired.count == 0) return true;
    lm_catalog *catalog = &merger->engine->catalog;
    lm_versions needless = {0};
    bool buries = lm_only_its_drop_is_needed(catalog, merger->table, retention);
    lm_catalog_lock(catalog);
    bool ok = list_needless(merger->table, retention, &needless, status);
    lm_catalog_unlock(catalog);
    if (ok && (buries || needless.count > 0))
        ok = forget_unless_staged(merger, *retention, buries, &needless, due, status);
    free(needless.items);
    return ok;
}
