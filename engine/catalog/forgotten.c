#include "catalog/forgotten.h"

static const uint64_t STILL_NEEDED = UINT64_MAX;

/* For each column id, sets the end of the last schema that had it, or else STILL_NEEDED. */
static void find_ends(const lm_table *table, const lm_retention *retention, uint64_t *ends, uint32_t count) {
    const lm_schema_version *schemas = table->schemas.items;
    for (size_t i = 0; i < table->schemas.count; i++) {
        uint64_t end = i + 1 < table->schemas.count ? schemas[i + 1].version : STILL_NEEDED;
        if (lm_retention_needs(retention, schemas[i].version, end)) end = STILL_NEEDED;
        const lm_layout *layout = schemas[i].schema->layout;
        for (size_t column = 0; column < layout->count; column++) {
            uint32_t id = layout->columns[column].id;
            if (id < count && ends[id] < end) ends[id] = end;
        }
    }
}

bool lm_forgotten_find(lm_catalog *catalog, const lm_table *table, const lm_retention *retention,
                       lm_forgotten *forgotten, lamina_status *status) {
    if (retention->expired.count == 0) return true;
    uint32_t count = lm_table_schema(catalog, table, UINT64_MAX)->next_column_id;
    uint64_t *ends = NULL;
    if (!LM_NEW(ends, count, status)) return false;
    lm_catalog_lock(catalog);
    find_ends(table, retention, ends, count);
    lm_catalog_unlock(catalog);
    bool ok = true;
    for (uint32_t id = 1; ok && id < count; id++) {
        if (ends[id] == STILL_NEEDED) continue;
        /* Its schemas have been deleted, and its values before them, but for those that came late. */
        if (ends[id] == 0) ends[id] = 1;
        if (ends[id] > forgotten->until) forgotten->until = ends[id];
        ok = LM_PUSH(&forgotten->ids, id, status);
    }
    free(ends);
    return ok;
}

bool lm_forgotten_refuse(lm_catalog *catalog, const lm_table *table, const lm_schema *restored,
                         lamina_status *status) {
    lm_retention retention = {0};
    lm_forgotten forgotten = {0};
    bool ok = lm_table_retention(catalog, table, &retention, status);
    retention.oldest_writer = UINT64_MAX;
    ok = ok && lm_forgotten_find(catalog, table, &retention, &forgotten, status);
    for (size_t i = 0; ok && i < forgotten.ids.count; i++) {
        const lm_column *column = lm_schema_column(restored, forgotten.ids.items[i]);
        ok =
            column == NULL ||
            lm_fail(status, LAMINA_EXPIRED,
                    "cannot restore table '%s': the last version with column '%s' has been dropped meanwhile",
                    restored->definition.name, column->declared.name);
    }
    free(retention.expired.items);
    free(forgotten.ids.items);
    return ok;
}
