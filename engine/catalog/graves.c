/* Numbers are varints. The record of the table's last commit stays in its history, and leads here.
 *   grave      for each schema, its version and its record (sized)
 *   past name  the version from which the table no longer had it, the name */
#include "catalog/graves.h"

#include "base/ascii.h"

static uint64_t hash_name(const char *name) {
    char folded[LAMINA_MAX_NAME_BYTES];
    size_t size = strnlen(name, sizeof folded);
    for (size_t i = 0; i < size; i++) folded[i] = (char)lm_lower(name[i]);
    return lm_hash_bytes((lm_bytes){folded, size});
}

static void put_past_names(lm_store_batch *batch, const lm_table *table) {
    lm_buffer value = {0};
    for (size_t i = 0; i + 1 < table->schemas.count; i++) {
        const lm_schema_version *entry = &table->schemas.items[i];
        const char *name = entry->schema->definition.name;
        if (entry->schema->dropped) continue;
        lm_buffer_clear(&value);
        lm_put_varint(&value, entry[1].version);
        lm_put_text(&value, name);
        lm_store_batch_put(batch, LM_KEY(LM_KEY_PAST_NAME, hash_name(name), entry->version, table->id),
                           &value);
    }
    lm_buffer_free(&value);
}

void lm_grave_put(lm_store_batch *batch, const lm_table *table) {
    lm_buffer grave = {0};
    lm_buffer schema = {0};
    lm_buffer_need_format(&grave, 2);
    for (size_t i = 0; i < table->schemas.count; i++) {
        const lm_schema_version *entry = &table->schemas.items[i];
        lm_buffer_clear(&schema);
        lm_put_schema(&schema, entry->schema);
        batch->failed = batch->failed || schema.failed;
        lm_put_varint(&grave, entry->version);
        lm_put_sized(&grave, lm_buffer_bytes(&schema));
        lm_store_batch_delete(batch, LM_KEY(LM_KEY_SCHEMA, table->id, entry->version));
    }
    for (size_t i = 0; i < table->generations.count; i++)
        lm_store_batch_delete(batch, LM_KEY(LM_KEY_GENERATION, table->id, table->generations.items[i].start));
    for (size_t i = 0; i < table->expired.count; i++)
        lm_store_batch_delete(batch, LM_KEY(LM_KEY_EXPIRED, table->id, table->expired.items[i].first));
    lm_store_batch_delete(batch, LM_KEY(LM_KEY_AMENDMENTS, table->id));
    lm_store_batch_put(batch, LM_KEY(LM_KEY_GRAVE, table->recent[0].version, table->id), &grave);
    batch->deleted_bytes += grave.size;
    put_past_names(batch, table);
    lm_buffer_free(&schema);
    lm_buffer_free(&grave);
}

void lm_catalog_bury(lm_catalog *catalog, lm_table *table) {
    lm_assert(!table->buried);
    lm_catalog_remove_names(catalog, table);
    lm_catalog_remove_table(catalog, table);
    table->buried = true;
    lm_catalog_add_table(catalog, table);
}

/* ---- Reading one ------------------------------------------------------------------------------------- */

static const char GRAVE[] = "the record of a dropped table";

static bool parse_grave(lm_bytes record, lm_table *table, lamina_status *status) {
    lm_parser parser = {.rest = record};
    lm_schema_version entry = {0};
    while (parser.rest.size > 0 && !parser.failed) {
        uint64_t previous = entry.version;
        entry.version = lm_take_varint(&parser);
        if (entry.version <= previous) lm_reject(&parser);
        if (!LM_RESERVE(&table->schemas, 1, status)) return false;
        if (!lm_schema_parse(lm_take_sized(&parser), &entry.schema, status)) return false;
        table->schemas.items[table->schemas.count++] = entry;
    }
    uint64_t dropped_at = table->recent[0].version;
    if (table->schemas.count < 2 || entry.version > dropped_at || !lm_table_is_dropped(table))
        lm_reject(&parser);
    if (!lm_parser_done(&parser, GRAVE, status)) return false;
    const lm_generation empty = {.start = dropped_at};
    const lm_span life = {lm_table_created(table), dropped_at};
    return LM_PUSH(&table->generations, empty, status) && LM_PUSH(&table->expired, life, status);
}

bool lm_grave_load(lm_store *store, lamina_table_id id, lm_table **table, lamina_status *status) {
    lm_table_commit drop;
    lm_buffer record = {0};
    bool found = false;
    *table = NULL;
    if (!lm_table_commit_at(store, id, UINT64_MAX, &drop, status)) return false;
    bool ok = lm_store_get(store, LM_RECORDS, LM_KEY(LM_KEY_GRAVE, drop.commit.version, id), &record, &found,
                           status) &&
              (!found || lm_table_create(id, table, status));
    if (ok && found) {
        (*table)->buried = true;
        (*table)->recent[0] = lm_table_summarise(&drop);
        (*table)->next_row_id = drop.next_row_id;
        ok = parse_grave(lm_buffer_bytes(&record), *table, status);
    }
    lm_buffer_free(&record);
    if (ok) return true;
    lm_table_free(*table);
    *table = NULL;
    return false;
}

/* Takes the table over, and sets it to the one that is in the catalog. */
static bool adopt(lm_catalog *catalog, lm_table **table, lamina_status *status) {
    lm_table *loaded = *table;
    lm_catalog_lock(catalog);
    *table = lm_catalog_find_table(catalog, loaded->id);
    /* One more than is added here, for a burial that has made its room and is about to use it. */
    bool adds = *table == NULL && LM_RESERVE(&catalog->buried, 2, status);
    if (adds) lm_catalog_add_table(catalog, *table = loaded);
    lm_catalog_unlock(catalog);
    if (!adds) lm_table_free(loaded);
    return *table != NULL;
}

bool lm_catalog_recall(lm_catalog *catalog, lamina_table_id id, lm_table **table, lamina_status *status) {
    *table = lm_catalog_table(catalog, id);
    if (*table != NULL) return true;
    pthread_rwlock_rdlock(&catalog->following);
    bool ok = lm_grave_load(catalog->env.store, id, table, status) &&
              (*table == NULL || adopt(catalog, table, status));
    pthread_rwlock_unlock(&catalog->following);
    return ok;
}

bool lm_catalog_enter_table(lm_catalog *catalog, lamina_table_id id, lm_table **table,
                            lamina_status *status) {
    lm_catalog_enter(catalog);
    bool ok = lm_catalog_recall(catalog, id, table, status) &&
              (*table != NULL || lm_fail(status, LAMINA_NOT_FOUND, "the table was never committed"));
    if (!ok) lm_catalog_leave(catalog);
    return ok;
}

/* ---- Searching --------------------------------------------------------------------------------------- */

typedef struct {
    const char *name;
    uint64_t until; /* When the table of the last record lost the name. */
    lamina_table_id id;
    lm_table_ids *ids;
} search;

/* A follower buries tables before it shows the versions that dropped them, so this waits for it. */
static bool may_have_graves(lm_catalog *catalog, uint64_t since) {
    pthread_rwlock_rdlock(&catalog->following);
    uint64_t latest = lm_catalog_visible(catalog).version;
    pthread_rwlock_unlock(&catalog->following);
    return since <= latest;
}

/* Stops at the first record that has the name. */
static lm_step match_name(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    search *self = context;
    lm_parser parser = {.rest = value};
    uint64_t until = lm_take_varint(&parser);
    const char *name = lm_take_text(&parser);
    if (name == NULL) lm_reject(&parser);
    if (!lm_parser_done(&parser, GRAVE, status)) return LM_FAILED;
    if (name == NULL || !lm_name_equal(name, self->name)) return LM_CONTINUE;
    self->id = lm_key_number(key, 2);
    self->until = until;
    return LM_STOP;
}

bool lm_catalog_recall_name(lm_catalog *catalog, const char *name, uint64_t version, lamina_table_id *id,
                            lamina_status *status) {
    *id = lm_catalog_named_id(catalog, name, version);
    if (*id != 0 || !may_have_graves(catalog, version + 1)) return true;
    const uint64_t hash = hash_name(name);
    const lm_range names = {.prefix = LM_KEY(LM_KEY_PAST_NAME, hash),
                            .from = LM_KEY(LM_KEY_PAST_NAME, hash, version, UINT64_MAX),
                            .backward = true};
    search self = {.name = name};
    if (!lm_store_visit(catalog->env.store, &names, match_name, &self, status)) return false;
    if (version < self.until) *id = self.id;
    return true;
}

static lm_step add_named(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    search *self = context;
    lm_step step = match_name(self, key, value, status);
    return step == LM_STOP ? lm_continue_if(LM_PUSH(self->ids, self->id, status)) : step;
}

bool lm_graves_list_named(lm_catalog *catalog, const char *name, lm_table_ids *ids, lamina_status *status) {
    const lm_range names = {.prefix = LM_KEY(LM_KEY_PAST_NAME, hash_name(name))};
    return lm_store_visit(catalog->env.store, &names, add_named, &(search){.name = name, .ids = ids}, status);
}

typedef struct {
    uint64_t version;
    uint64_t drops_left;
    uint64_t last_drop;
    lm_table_ids *ids;
} listing;

static lm_step add_created(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    listing *self = context;
    if (lm_take_varint(&(lm_parser){.rest = value}) > self->version) return LM_CONTINUE;
    const uint64_t drop = lm_key_number(key, 0);
    if (drop != self->last_drop && self->drops_left-- == 0) return LM_STOP;
    self->last_drop = drop;
    return lm_continue_if(LM_PUSH(self->ids, lm_key_number(key, 1), status));
}

bool lm_graves_list(lm_catalog *catalog, uint64_t version, uint64_t since, uint64_t most_drops,
                    lm_table_ids *ids, lamina_status *status) {
    const lm_range graves = {.prefix = LM_KEY(LM_KEY_GRAVE), .from = LM_KEY(LM_KEY_GRAVE, since)};
    listing self = {.version = version, .drops_left = most_drops == 0 ? UINT64_MAX : most_drops, .ids = ids};
    return !may_have_graves(catalog, since) ||
           lm_store_visit(catalog->env.store, &graves, add_created, &self, status);
}

/* Fails if the table was not dropped at the version, which it cannot have retained. */
static bool check_absent(lm_catalog *catalog, lamina_table_id id, uint64_t version, lamina_status *status) {
    lm_table *table = NULL;
    if (!lm_catalog_recall(catalog, id, &table, status)) return false;
    return table == NULL || lm_table_schema(catalog, table, version)->dropped ||
           lm_table_retains(catalog, table, version, version, status);
}

bool lm_catalog_check_readable(lm_catalog *catalog, uint64_t version, lamina_status *status) {
    bool any = false;
    lm_catalog_lock(catalog);
    bool ok = lm_catalog_retains_any(catalog, version, &any, status);
    lm_catalog_unlock(catalog);
    if (any) return ok;
    lm_table_ids ids = {0};
    ok = lm_graves_list(catalog, version, version + 1, 0, &ids, status);
    lm_catalog_enter(catalog);
    for (size_t i = 0; ok && i < ids.count; i++) ok = check_absent(catalog, ids.items[i], version, status);
    lm_catalog_leave(catalog);
    free(ids.items);
    return ok;
}
