#include "catalog/refresh.h"

#include "catalog/graves.h"
#include "store/follower.h"
#include "store/signals.h"

/* ---- Reading a table again --------------------------------------------------------------------------- */

/* A table keeps the views that it had loaded. They are read again, and share their parts with the old ones.
 */
static bool reload_views(lm_catalog *catalog, const lm_table *table, lm_table *fresh, lamina_status *status) {
    for (size_t i = 0; i < fresh->generations.count; i++) {
        lm_generation *generation = &fresh->generations.items[i];
        lm_catalog_lock(catalog);
        const lm_generation *old = lm_table_find_generation(table, generation->start);
        bool was_loaded = old != NULL && old->start == generation->start && old->view != NULL;
        lm_view *known = was_loaded ? lm_view_hold(old->view) : NULL;
        lm_catalog_unlock(catalog);
        if (known == NULL) continue;
        bool ok =
            lm_view_load(&catalog->env, table->id, generation->start, known, &generation->view, status) &&
            LM_PUSH(&fresh->loaded, generation->start, status);
        lm_view_release(known);
        if (!ok) return false;
    }
    return true;
}

#define SWAP(left, right)                                                                                    \
    do {                                                                                                     \
        __typeof__(left) swapped = (left);                                                                   \
        (left) = (right);                                                                                    \
        (right) = swapped;                                                                                   \
    } while (0)

static bool refuse_loss(lamina_status *status) {
    return lm_fail(status, LAMINA_CLOSED, "the database has lost commits: open it again");
}

/* Lists the versions of the table's schemas that are no longer stored. The others come first in `fresh`. */
static bool list_deleted_schemas(const lm_table *table, const lm_table *fresh, lm_versions *deleted,
                                 lamina_status *status) {
    for (size_t i = 0; i < table->schemas.count; i++) {
        uint64_t version = table->schemas.items[i].version;
        size_t place = i - deleted->count;
        if (place < fresh->schemas.count && fresh->schemas.items[place].version == version) continue;
        if (i == 0 || lm_spans_find(&fresh->expired, version) == NULL) return refuse_loss(status);
        if (!LM_PUSH(deleted, version, status)) return false;
    }
    return true;
}

static bool take_bare_schemas(lm_catalog *catalog, lm_table *table, const lm_table *fresh,
                              lamina_status *status) {
    for (size_t i = 0; i < table->schemas.count; i++) {
        lm_schema_version stored = fresh->schemas.items[i];
        if (!lm_schema_is_bare(stored.schema) || lm_schema_is_bare(table->schemas.items[i].schema)) continue;
        if (!LM_RESERVE(&catalog->retired, 1, status)) return false;
        lm_catalog_make_bare(catalog, table, stored.version, lm_schema_hold(stored.schema));
    }
    return true;
}

/* Also adds a table that is new. */
static bool update_schemas(lm_catalog *catalog, lm_table *table, lm_table *fresh, lamina_status *status) {
    lm_versions deleted = {0};
    bool ok = list_deleted_schemas(table, fresh, &deleted, status);
    size_t known = table->schemas.count - deleted.count;
    size_t added = ok ? fresh->schemas.count - known : 0;
    ok = ok && LM_RESERVE(&table->schemas, added, status) &&
         LM_RESERVE(&catalog->namings, added + 1, status) && LM_RESERVE(&catalog->tables, 1, status) &&
         LM_RESERVE(&catalog->buried, 1, status) && LM_RESERVE(&catalog->retired, deleted.count, status);
    if (ok && deleted.count > 0) lm_table_retire_schemas(catalog, table, deleted.items, deleted.count);
    free(deleted.items);
    if (!ok || !take_bare_schemas(catalog, table, fresh, status)) return false;
    if (known == 0) lm_catalog_add_table(catalog, table);
    for (size_t i = 0; i < added; i++) lm_catalog_add_schema(catalog, table, fresh->schemas.items[known + i]);
    fresh->schemas.count = known;
    return true;
}

/* Readers see all of it change at once. `fresh` is left with what the table no longer needs. */
static bool update_table(lm_catalog *catalog, lm_table *table, lm_table *fresh, lamina_status *status) {
    lm_assert_held(&catalog->lock);
    if (fresh->recent[0].version < table->recent[0].version) return refuse_loss(status);
    if (!update_schemas(catalog, table, fresh, status)) return false;
    if (fresh->buried) lm_catalog_bury(catalog, table);
    table->counted = (lm_version_count){0};
    table->expiries++;
    SWAP(table->generations, fresh->generations);
    SWAP(table->loaded, fresh->loaded);
    SWAP(table->expired, fresh->expired);
    SWAP(table->erasures, fresh->erasures);
    /* The recent commits must follow one another, and some may lie between. */
    if (table->recent[0].version != fresh->recent[0].version)
        memcpy(table->recent, fresh->recent, sizeof table->recent);
    table->next_row_id = fresh->next_row_id;
    return true;
}

static bool apply_table(lm_catalog *catalog, lm_table *table, lm_table *fresh, lamina_status *status) {
    lm_table *created = NULL;
    if (table == NULL && !lm_table_create(fresh->id, &created, status)) return false;
    if (table == NULL) table = created;
    bool ok = reload_views(catalog, table, fresh, status);
    if (ok) {
        lm_catalog_lock(catalog);
        ok = update_table(catalog, table, fresh, status);
        lm_catalog_unlock(catalog);
    }
    if (!ok) lm_table_free(created);
    return ok;
}

static bool refresh_table(lm_catalog *catalog, lamina_table_id id, lamina_status *status) {
    lm_table *table = lm_catalog_table(catalog, id);
    if (table != NULL && table->buried) return true;
    lm_catalog stored = {.env.store = catalog->env.store};
    lm_mutex_init(&stored.lock);
    bool ok = lm_catalog_load_table(&stored, id, status) &&
              apply_table(catalog, table, lm_catalog_table(&stored, id), status);
    lm_catalog_free(&stored);
    lm_mutex_destroy(&stored.lock);
    if (ok && table != NULL) lm_table_unload(catalog, table);
    return ok;
}

static lm_step note_table(void *id, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(lamina_table_id *)id = lm_key_number(key, 0);
    return LM_STOP;
}

/* Those that are stored, and those in memory, which may have been buried. */
static bool refresh_all_tables(lm_catalog *catalog, lamina_status *status) {
    for (lamina_table_id last = 0;;) {
        const lm_range schemas = {.prefix = LM_KEY(LM_KEY_SCHEMA), .from = LM_KEY(LM_KEY_SCHEMA, last + 1)};
        const lm_table *known = lm_catalog_next_table(catalog, last);
        lamina_table_id id = 0;
        if (!lm_store_visit(catalog->env.store, &schemas, note_table, &id, status)) return false;
        if (known != NULL && (id == 0 || known->id < id)) id = known->id;
        if (id == 0) return lm_catalog_load_last_id(catalog, status);
        if (!refresh_table(catalog, id, status)) return false;
        last = id;
    }
}

static bool refresh_tags(lm_catalog *catalog, lamina_status *status) {
    lm_catalog stored = {.env.store = catalog->env.store};
    bool ok = lm_catalog_load_tags(&stored, status);
    lm_catalog_lock(catalog);
    if (ok) SWAP(catalog->tags, stored.tags);
    if (ok) SWAP(catalog->tags_by_version, stored.tags_by_version);
    lm_catalog_unlock(catalog);
    lm_catalog_free(&stored);
    return ok;
}

/* ---- Installing a batch ------------------------------------------------------------------------------ */

static bool is_stale(const lm_refresh *self, lamina_table_id table) {
    for (size_t i = self->stale.count; i-- > 0;) {
        if (self->stale.items[i] == table) return true;
    }
    return false;
}

static bool note_what_is_stale(lm_refresh *self, const lm_batch_record *record, lamina_status *status) {
    char kind = record->key.data[0];
    self->stale_tags = self->stale_tags || kind == LM_KEY_TAG;
    bool changes_table = kind == LM_KEY_SCHEMA || kind == LM_KEY_GENERATION || kind == LM_KEY_EXPIRED ||
                         kind == LM_KEY_DESCRIPTOR || kind == LM_KEY_AMENDMENTS ||
                         (kind == LM_KEY_TAIL && record->deleted);
    lamina_table_id table = lm_key_number(record->key, 0);
    return !changes_table || is_stale(self, table) || LM_PUSH(&self->stale, table, status);
}

static void release_entries(lm_refresh *self) {
    while (self->entries.count > 0) lm_entry_release(self->entries.items[--self->entries.count]);
}

/* Installs the commit to one table that has been gathered, if there is one. */
static bool install_commit(lm_refresh *self, lamina_status *status) {
    lm_catalog *catalog = self->catalog;
    if (self->table == 0) return true;
    lm_table *table = lm_catalog_table(catalog, self->table);
    self->table = 0;
    if (table == NULL) return lm_fail(status, LAMINA_CORRUPT, "the journal is damaged");
    lm_generation *present = &table->generations.items[table->generations.count - 1];
    lm_view *view = NULL;
    if (present->view != NULL && self->entries.count > 0 &&
        !lm_view_make_room(present->view, self->entries.count, &view, status)) {
        return false;
    }
    lm_catalog_lock(catalog);
    for (size_t i = 0; view != NULL && i < self->entries.count; i++)
        lm_tail_append(lm_view_last_tail(view), self->entries.items[i]);
    if (view != NULL) SWAP(present->view, view);
    lm_table_add_commit(table, &self->commit);
    lm_catalog_unlock(catalog);
    lm_view_release(view);
    release_entries(self);
    return true;
}

/* In a commit's batch, the record of each table comes right before its entries. */
static bool take_record(lm_refresh *self, const lm_batch_record *record, lamina_status *status) {
    char kind = record->key.data[0];
    if (kind == LM_KEY_COMMIT) return lm_commit_parse(record->key, record->value, &self->tip, status);
    lamina_table_id table = lm_key_number(record->key, 0);
    if (record->deleted || (kind != LM_KEY_HISTORY && kind != LM_KEY_TAIL) || is_stale(self, table))
        return true;
    if (kind == LM_KEY_HISTORY) {
        if (!install_commit(self, status)) return false;
        self->table = table;
        return lm_table_commit_parse(lm_key_number(record->key, 1), record->value, &self->commit, status);
    }
    /* These are not the entries of a commit. */
    if (table != self->table) return LM_PUSH(&self->stale, table, status);
    lm_entry *entry = NULL;
    return LM_RESERVE(&self->entries, 1, status) &&
           lm_entry_parse(record->key, record->value, &self->layout, &entry, status) &&
           LM_PUSH(&self->entries, entry, status);
}

bool lm_refresh_batch(void *refresh, lm_bytes records, lamina_status *status) {
    lm_batch_record record;
    for (lm_parser all = {.rest = records}; lm_take_record(&all, &record);) {
        if (!note_what_is_stale(refresh, &record, status)) return false;
    }
    for (lm_parser all = {.rest = records}; lm_take_record(&all, &record);) {
        if (!take_record(refresh, &record, status)) return false;
    }
    return install_commit(refresh, status);
}

static bool refresh_tables(lm_refresh *self, bool everything, lamina_status *status) {
    lm_catalog *catalog = self->catalog;
    if (!everything && self->stale.count == 0) return true;
    lm_catalog_enter(catalog);
    bool ok = !everything ||
              (lm_commit_last(catalog->env.store, &self->tip, status) && refresh_all_tables(catalog, status));
    for (size_t i = 0; ok && !everything && i < self->stale.count; i++)
        ok = refresh_table(catalog, self->stale.items[i], status);
    lm_catalog_leave(catalog);
    return ok;
}

/* New readers start at the new version only once every table has it. */
bool lm_refresh_end(void *refresh, bool everything, lamina_status *status) {
    lm_refresh *self = refresh;
    lm_catalog *catalog = self->catalog;
    if (!refresh_tables(self, everything, status)) return false;
    if (self->tip.version != 0) {
        lm_catalog_lock(catalog);
        catalog->tip = catalog->visible = self->tip;
        lm_catalog_unlock(catalog);
    }
    return !(everything || self->stale_tags) || refresh_tags(catalog, status);
}

void lm_refresh_free(lm_refresh *refresh) {
    release_entries(refresh);
    free(refresh->entries.items);
    free(refresh->stale.items);
    free(refresh->commit.operations.items);
    lm_layout_release(refresh->layout);
}
