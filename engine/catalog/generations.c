/* A generation's view is loaded when it is first read, and a past one's is let go again. Commits and
 * merges hold the view that they change, so the records of a generation without one stand still. */
#include "catalog/catalog.h"

enum { LOADED_GENERATIONS = 3 };

lm_generation *lm_table_find_generation(const lm_table *table, uint64_t version) {
    size_t low = 0;
    for (size_t high = table->generations.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->generations.items[middle].start <= version) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low == 0 ? NULL : &table->generations.items[low - 1];
}

lm_schema *lm_generation_schema(lm_catalog *catalog, const lm_table *table, const lm_generation *generation) {
    lm_catalog_lock(catalog);
    const lm_generation *listed = lm_table_find_generation(table, generation->start);
    bool stands = listed != NULL && listed->start == generation->start &&
                  (generation->end == 0 || listed->end == generation->end);
    lm_schema *schema =
        stands ? lm_table_find_schema(table, listed->end == 0 ? UINT64_MAX : listed->end - 1) : NULL;
    lm_catalog_unlock(catalog);
    return schema;
}

/* True if it has its view. */
static bool hold_generation(lm_catalog *catalog, const lm_table *table, uint64_t version,
                            lm_generation *generation) {
    lm_catalog_lock(catalog);
    const lm_generation *found = lm_table_find_generation(table, version);
    if (found == NULL) {
        *generation = (lm_generation){.end = table->generations.items[0].start, .view = lm_view_empty()};
    } else {
        *generation = *found;
        if (found->view != NULL) lm_view_hold(found->view);
    }
    lm_catalog_unlock(catalog);
    return generation->view != NULL;
}

static bool load(lm_catalog *catalog, lm_table *table, lm_generation *generation, lamina_status *status) {
    lm_view *view = NULL;
    if (!lm_view_load(&catalog->env, table->id, generation->start, NULL, &view, status)) return false;
    lm_catalog_lock(catalog);
    /* One more than is added here, for a commit that has made its room and is about to use it. */
    bool ok = LM_RESERVE(&table->loaded, 2, status) && LM_PUSH(&table->loaded, generation->start, status);
    if (ok) {
        lm_generation *listed = lm_table_find_generation(table, generation->start);
        listed->view = lm_view_hold(view);
        *generation = *listed;
    }
    lm_catalog_unlock(catalog);
    if (!ok) lm_view_release(view);
    return ok;
}

/* A feed holds the views of all its generations, and looking them over at each load would be quadratic. */
static bool unloading_is_due(lm_catalog *catalog, const lm_table *table) {
    lm_catalog_lock(catalog);
    bool due = table->loaded.count > table->kept_loaded + table->kept_loaded / 8;
    lm_catalog_unlock(catalog);
    return due;
}

bool lm_table_generation(lm_catalog *catalog, lm_table *table, uint64_t version, lm_generation *generation,
                         lamina_status *status) {
    if (hold_generation(catalog, table, version, generation)) return true;
    pthread_rwlock_rdlock(&catalog->following);
    lm_lock(&table->load_lock);
    bool ok =
        hold_generation(catalog, table, version, generation) || load(catalog, table, generation, status);
    lm_unlock(&table->load_lock);
    pthread_rwlock_unlock(&catalog->following);
    if (unloading_is_due(catalog, table)) lm_table_unload(catalog, table);
    return ok;
}

/* A part must never have two objects, or one could be deleted under the other. So only idle views go. */
static bool forget_one(lm_table *table, lm_view **view) {
    size_t spared = lm_table_is_dropped(table) ? 0 : LOADED_GENERATIONS;
    for (size_t i = 0; i + spared < table->loaded.count; i++) {
        uint64_t *start = &table->loaded.items[i];
        lm_generation *generation = lm_table_find_generation(table, *start);
        if (generation != NULL && generation->start == *start) {
            if (generation->end == 0 || !lm_view_idle(generation->view)) continue;
            *view = generation->view;
            generation->view = NULL;
        }
        memmove(start, start + 1, (--table->loaded.count - i) * sizeof *start);
        return true;
    }
    return false;
}

void lm_table_unload(lm_catalog *catalog, lm_table *table) {
    for (bool forgot = true; forgot;) {
        lm_view *view = NULL;
        lm_catalog_lock(catalog);
        forgot = forget_one(table, &view);
        table->kept_loaded = table->loaded.count;
        lm_catalog_unlock(catalog);
        lm_view_release(view);
    }
}

bool lm_snapshot_take(lm_snapshot *snapshot, lm_catalog *catalog, lm_table *table, uint64_t version,
                      lamina_status *status) {
    *snapshot = (lm_snapshot){.env = &catalog->env, .blocks = &catalog->blocks, .horizon.commit = version};
    lm_generation generation;
    for (;; lm_view_release(generation.view)) {
        uint64_t erasure = lm_table_last_erasure(catalog, table);
        if (!lm_table_rows_at(catalog, table, version, &snapshot->rows, status) ||
            !lm_table_generation(catalog, table, version, &generation, status)) {
            return false;
        }
        if (lm_table_last_erasure(catalog, table) == erasure) break;
    }
    snapshot->view = generation.view;
    snapshot->schema = lm_schema_hold(lm_table_schema(catalog, table, version));
    return true;
}
