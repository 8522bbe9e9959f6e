/* Freeing the tables and schemas that the catalog has done with, once nobody can have borrowed them.
 *
 * Borrowing counts no references. But a reader borrows only what existed at its version, and a transaction at
 * a later version than the last look-up has begun since. So a reader that stays open for days holds back only
 * what is older than itself. */
#include "catalog/catalog.h"

enum { EXAMINED_PER_CALL = 16 };

static bool may_be_borrowed(const lm_catalog *catalog, uint64_t made_at, uint64_t wanted_at) {
    for (const lm_pin *pin = catalog->pins; pin != NULL; pin = pin->next) {
        if (pin->version <= wanted_at && (pin->may_write || pin->version >= made_at)) return true;
    }
    return false;
}

static void evict_tables(lm_catalog *catalog) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->buried.count; i++) {
        lm_table *table = catalog->buried.items[i];
        if (may_be_borrowed(catalog, lm_table_created(table), table->wanted_at)) {
            catalog->buried.items[kept++] = table;
        } else {
            lm_table_free(table); /* Its views are empty, so this does no I/O. */
        }
    }
    catalog->buried.count = kept;
}

static void evict_schemas(lm_catalog *catalog) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->retired.count; i++) {
        lm_retired_schema retired = catalog->retired.items[i];
        if (may_be_borrowed(catalog, retired.version, retired.wanted_at)) {
            catalog->retired.items[kept++] = retired;
        } else {
            lm_schema_release(retired.schema);
        }
    }
    catalog->retired.count = kept;
}

void lm_catalog_evict(lm_catalog *catalog) {
    lm_assert_held(&catalog->lock);
    catalog->eviction_delay = 0;
    if (catalog->visitors > 0) return;
    evict_tables(catalog);
    evict_schemas(catalog);
    catalog->eviction_delay = (catalog->buried.count + catalog->retired.count) / EXAMINED_PER_CALL;
}

void lm_catalog_evict_when_due(lm_catalog *catalog) {
    if (catalog->eviction_delay > 0) {
        catalog->eviction_delay--;
    } else if (catalog->buried.count + catalog->retired.count > 0) {
        lm_catalog_evict(catalog);
    }
}

void lm_catalog_enter(lm_catalog *catalog) {
    lm_catalog_lock(catalog);
    catalog->visitors++;
    lm_catalog_unlock(catalog);
}

void lm_catalog_leave(lm_catalog *catalog) {
    lm_catalog_lock(catalog);
    lm_assert(catalog->visitors > 0);
    catalog->visitors--;
    lm_catalog_evict_when_due(catalog);
    lm_catalog_unlock(catalog);
}

void lm_table_retire_schemas(lm_catalog *catalog, lm_table *table, const uint64_t *versions, size_t count) {
    lm_assert_held(&catalog->lock);
    lm_assert(catalog->retired.count + count <= catalog->retired.capacity);
    size_t kept = 0;
    size_t next = 0;
    for (size_t i = 0; i < table->schemas.count; i++) {
        lm_schema_version entry = table->schemas.items[i];
        if (next < count && versions[next] == entry.version) {
            catalog->retired.items[catalog->retired.count++] =
                (lm_retired_schema){entry.schema, entry.version, catalog->tip.version};
            next++;
        } else {
            table->schemas.items[kept++] = entry;
        }
    }
    lm_assert(next == count && kept > 0);
    table->schemas.count = kept;
}
