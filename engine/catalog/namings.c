/* Finding a table by name, at any version. A name has one table at a time, so only the last that took it
 * can have it. */
#include "catalog/catalog.h"

static int compare_namings(const void *left_item, const void *right_item) {
    const lm_naming *left = left_item;
    const lm_naming *right = right_item;
    int order = lm_name_compare(left->name, right->name);
    return order != 0 ? order : (left->version > right->version) - (left->version < right->version);
}

/* The index of the first naming that sorts after this one. */
static size_t seek_naming(const lm_catalog *catalog, const lm_naming *naming) {
    size_t low = 0;
    for (size_t high = catalog->namings.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_namings(&catalog->namings.items[middle], naming) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool has_name(const lm_schema *schema, const char *name) {
    return !schema->dropped && lm_name_equal(schema->definition.name, name);
}

/* False if the table's schema at that index leaves it with the name that it had, or with none. */
static bool naming_at(lm_table *table, size_t index, lm_naming *naming) {
    const lm_schema_version *entry = &table->schemas.items[index];
    *naming = (lm_naming){entry->schema->definition.name, entry->version, table};
    return !entry->schema->dropped &&
           (index == 0 || !has_name(table->schemas.items[index - 1].schema, naming->name));
}

bool lm_catalog_index_names(lm_catalog *catalog, lamina_status *status) {
    for (size_t i = 0; i < catalog->tables.count; i++) {
        lm_table *table = catalog->tables.items[i];
        for (size_t index = 0; index < table->schemas.count; index++) {
            lm_naming naming;
            if (naming_at(table, index, &naming) && !LM_PUSH(&catalog->namings, naming, status)) return false;
        }
    }
    if (catalog->namings.count > 1)
        qsort(catalog->namings.items, catalog->namings.count, sizeof(lm_naming), compare_namings);
    return true;
}

void lm_catalog_add_schema(lm_catalog *catalog, lm_table *table, lm_schema_version entry) {
    lm_assert_held(&catalog->lock);
    lm_assert(table->schemas.count < table->schemas.capacity);
    table->schemas.items[table->schemas.count++] = entry;
    lm_naming naming;
    if (!naming_at(table, table->schemas.count - 1, &naming)) return;
    size_t at = seek_naming(catalog, &naming);
    lm_naming *sort_key = &catalog->namings.items[at];
    memmove(sort_key + 1, sort_key, (catalog->namings.count++ - at) * sizeof naming);
    *sort_key = naming;
}

void lm_catalog_remove_names(lm_catalog *catalog, lm_table *table) {
    lm_assert_held(&catalog->lock);
    for (size_t index = 0; index < table->schemas.count; index++) {
        lm_naming naming;
        if (!naming_at(table, index, &naming)) continue;
        size_t next = seek_naming(catalog, &naming);
        lm_naming *namings = catalog->namings.items;
        lm_assert(next > 0 && namings[next - 1].table == table);
        memmove(namings + next - 1, namings + next, (catalog->namings.count-- - next) * sizeof naming);
    }
}

void lm_catalog_make_bare(lm_catalog *catalog, lm_table *table, uint64_t version, lm_schema *bare) {
    lm_assert_held(&catalog->lock);
    lm_assert(catalog->retired.count < catalog->retired.capacity);
    size_t index = lm_table_seek_schema(table, version) - 1;
    lm_schema_version *entry = &table->schemas.items[index];
    catalog->retired.items[catalog->retired.count++] =
        (lm_retired_schema){entry->schema, version, catalog->tip.version};
    entry->schema = lm_table_share_schema(table, index, bare);
    lm_naming naming;
    if (naming_at(table, index, &naming)) catalog->namings.items[seek_naming(catalog, &naming) - 1] = naming;
}

static lm_table *find_named(const lm_catalog *catalog, const char *name, uint64_t version) {
    size_t next = seek_naming(catalog, &(lm_naming){.name = name, .version = version});
    const lm_naming last = next == 0 ? (lm_naming){0} : catalog->namings.items[next - 1];
    bool found = last.table != NULL && lm_name_equal(last.name, name) &&
                 has_name(lm_table_find_schema(last.table, version), name);
    return found ? last.table : NULL;
}

lm_table *lm_catalog_named(lm_catalog *catalog, const char *name, uint64_t version) {
    lm_catalog_lock(catalog);
    lm_table *table = find_named(catalog, name, version);
    lm_catalog_unlock(catalog);
    return table;
}

lamina_table_id lm_catalog_named_id(lm_catalog *catalog, const char *name, uint64_t version) {
    lm_catalog_lock(catalog);
    const lm_table *table = find_named(catalog, name, version);
    lamina_table_id id = table == NULL ? 0 : table->id;
    lm_catalog_unlock(catalog);
    return id;
}

bool lm_catalog_ever_named(lm_catalog *catalog, const char *name, uint64_t version, lm_table_ids *tables,
                           lamina_status *status) {
    bool ok = true;
    lm_catalog_lock(catalog);
    for (size_t i = seek_naming(catalog, &(lm_naming){.name = name, .version = version});
         ok && i-- > 0 && lm_name_equal(catalog->namings.items[i].name, name);) {
        ok = LM_PUSH(tables, catalog->namings.items[i].table->id, status);
    }
    lm_catalog_unlock(catalog);
    return ok;
}
