#include "catalog/catalog.h"

#include <inttypes.h>

static lm_moment read_moment(lm_catalog *catalog, const lm_moment *moment) {
    lm_catalog_lock(catalog);
    lm_moment copy = *moment;
    lm_catalog_unlock(catalog);
    return copy;
}

lm_moment lm_catalog_tip(lm_catalog *catalog) {
    return read_moment(catalog, &catalog->tip);
}

lm_moment lm_catalog_visible(lm_catalog *catalog) {
    return read_moment(catalog, &catalog->visible);
}

bool lm_catalog_has_version(lm_catalog *catalog, uint64_t version, lamina_status *status) {
    uint64_t latest = lm_catalog_visible(catalog).version;
    return version <= latest ||
           lm_fail(status, LAMINA_NOT_FOUND, "there is no version %" PRIu64 ": the latest is %" PRIu64,
                   version, latest);
}

/* The index of the first table whose id is above `after`. */
static size_t seek_table(const lm_tables *tables, lamina_table_id after) {
    size_t low = 0;
    for (size_t high = tables->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (tables->items[middle]->id <= after) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

lm_table *lm_catalog_next_table(lm_catalog *catalog, lamina_table_id after) {
    lm_catalog_lock(catalog);
    size_t index = seek_table(&catalog->tables, after);
    lm_table *table = index < catalog->tables.count ? catalog->tables.items[index] : NULL;
    lm_catalog_unlock(catalog);
    return table;
}

static lm_table *find_among(const lm_tables *tables, lamina_table_id id) {
    size_t next = seek_table(tables, id);
    return next > 0 && tables->items[next - 1]->id == id ? tables->items[next - 1] : NULL;
}

lm_table *lm_catalog_find_table(lm_catalog *catalog, lamina_table_id id) {
    lm_assert_held(&catalog->lock);
    lm_table *table = find_among(&catalog->tables, id);
    if (table != NULL) return table;
    table = find_among(&catalog->buried, id);
    if (table != NULL) table->wanted_at = catalog->tip.version;
    return table;
}

lm_table *lm_catalog_table(lm_catalog *catalog, lamina_table_id id) {
    lm_catalog_lock(catalog);
    lm_table *table = lm_catalog_find_table(catalog, id);
    lm_catalog_unlock(catalog);
    return table;
}

lm_schema *lm_catalog_schema(lm_catalog *catalog, lamina_table_id id, uint64_t version) {
    lm_catalog_lock(catalog);
    const lm_table *table = lm_catalog_find_table(catalog, id);
    lm_schema *schema = table == NULL ? NULL : lm_table_find_schema(table, version);
    lm_catalog_unlock(catalog);
    return schema;
}

size_t lm_table_seek_schema(const lm_table *table, uint64_t version) {
    size_t low = 0;
    for (size_t high = table->schemas.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->schemas.items[middle].version <= version) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

lm_schema *lm_table_find_schema(const lm_table *table, uint64_t version) {
    size_t next = lm_table_seek_schema(table, version);
    return next == 0 ? NULL : table->schemas.items[next - 1].schema;
}

lm_schema_version lm_table_next_schema(lm_catalog *catalog, const lm_table *table, uint64_t version) {
    lm_catalog_lock(catalog);
    size_t next = lm_table_seek_schema(table, version);
    lm_schema_version found =
        next < table->schemas.count ? table->schemas.items[next] : (lm_schema_version){0};
    lm_catalog_unlock(catalog);
    return found;
}

lm_schema *lm_table_schema(lm_catalog *catalog, const lm_table *table, uint64_t version) {
    lm_catalog_lock(catalog);
    lm_schema *schema = lm_table_find_schema(table, version);
    lm_catalog_unlock(catalog);
    return schema;
}

lm_schema *lm_table_share_schema(const lm_table *table, size_t index, lm_schema *schema) {
    enum { COMPARED = 8 };
    for (size_t back = 1; lm_schema_is_bare(schema) && back <= COMPARED && back <= index; back++) {
        lm_schema *earlier = table->schemas.items[index - back].schema;
        if (!lm_schema_is_bare(earlier) || earlier->dropped != schema->dropped ||
            !lm_text_equal(earlier->definition.name, schema->definition.name)) {
            continue;
        }
        lm_schema_release(schema);
        return lm_schema_hold(earlier);
    }
    return schema;
}

bool lm_table_create(lamina_table_id id, lm_table **table, lamina_status *status) {
    if (!LM_NEW(*table, 1, status)) return false;
    (*table)->id = id;
    (*table)->next_row_id = 1;
    lm_mutex_init(&(*table)->load_lock);
    lm_mutex_init(&(*table)->merge_lock);
    return true;
}

void lm_table_free(lm_table *table) {
    if (table == NULL) return;
    for (size_t i = 0; i < table->schemas.count; i++) lm_schema_release(table->schemas.items[i].schema);
    for (size_t i = 0; i < table->generations.count; i++) lm_view_release(table->generations.items[i].view);
    free(table->schemas.items);
    free(table->generations.items);
    free(table->loaded.items);
    free(table->expired.items);
    free(table->erasures.amendments.items);
    lm_mutex_destroy(&table->load_lock);
    lm_mutex_destroy(&table->merge_lock);
    free(table);
}

void lm_catalog_add_table(lm_catalog *catalog, lm_table *table) {
    lm_assert_held(&catalog->lock);
    lm_tables *tables = table->buried ? &catalog->buried : &catalog->tables;
    lm_assert(tables->count < tables->capacity);
    size_t at = seek_table(tables, table->id);
    memmove(tables->items + at + 1, tables->items + at, (tables->count++ - at) * sizeof(lm_table *));
    tables->items[at] = table;
    table->wanted_at = catalog->tip.version;
    if (table->id > catalog->last_table_id) catalog->last_table_id = table->id;
}

void lm_catalog_remove_table(lm_catalog *catalog, const lm_table *table) {
    lm_assert_held(&catalog->lock);
    lm_tables *tables = table->buried ? &catalog->buried : &catalog->tables;
    size_t next = seek_table(tables, table->id);
    lm_assert(next > 0 && tables->items[next - 1] == table);
    memmove(tables->items + next - 1, tables->items + next, (tables->count-- - next) * sizeof(lm_table *));
}

lm_table_summary lm_table_summarise(const lm_table_commit *record) {
    const lamina_commit_info *commit = &record->commit;
    lm_table_summary summary = {commit->version, record->rows,           commit->inserted + commit->updated,
                                commit->deleted, record->highest_number, 0};
    unsigned kinds = 0;
    for (size_t i = 0; i < record->operations.count; i++) {
        lamina_operation_kind kind = record->operations.items[i].kind;
        if (!lm_operation_is_on_rows(kind)) return summary;
        kinds |= 1U << kind;
    }
    summary.row_operations = kinds;
    return summary;
}

void lm_table_add_commit(lm_table *table, const lm_table_commit *record) {
    memmove(&table->recent[1], &table->recent[0], sizeof table->recent - sizeof table->recent[0]);
    table->recent[0] = lm_table_summarise(record);
    table->next_row_id = record->next_row_id;
}

void lm_table_recent(lm_catalog *catalog, const lm_table *table, lm_table_summary recent[LM_RECENT_COMMITS]) {
    lm_catalog_lock(catalog);
    memcpy(recent, table->recent, sizeof table->recent);
    lm_catalog_unlock(catalog);
}

lm_table_summary lm_table_tip(lm_catalog *catalog, const lm_table *table) {
    lm_catalog_lock(catalog);
    lm_table_summary tip = table->recent[0];
    lm_catalog_unlock(catalog);
    return tip;
}

bool lm_table_rows_at(lm_catalog *catalog, const lm_table *table, uint64_t version, uint64_t *rows,
                      lamina_status *status) {
    lm_table_summary size = {0};
    lm_catalog_lock(catalog);
    bool is_amended = version < table->erasures.last;
    for (size_t i = 0; size.version == 0 && i < LM_RECENT_COMMITS; i++) {
        if (table->recent[i].version <= version) size = table->recent[i];
    }
    lm_catalog_unlock(catalog);
    lm_table_commit record = {.rows = size.rows};
    if (size.version == 0 && !lm_table_commit_at(catalog->env.store, table->id, version, &record, status))
        return false;
    *rows = record.rows;
    if (is_amended) lm_table_amend(catalog, table, &(lamina_commit_info){.version = version}, rows);
    return true;
}

uint64_t lm_table_last_erasure(lm_catalog *catalog, const lm_table *table) {
    lm_catalog_lock(catalog);
    uint64_t version = table->erasures.last;
    lm_catalog_unlock(catalog);
    return version;
}

void lm_table_amend(lm_catalog *catalog, const lm_table *table, lamina_commit_info *commit, uint64_t *rows) {
    lm_catalog_lock(catalog);
    lm_erasures_amend(&table->erasures, commit, rows);
    lm_catalog_unlock(catalog);
}
