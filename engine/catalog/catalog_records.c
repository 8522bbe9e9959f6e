/* The catalog as it is stored. A generation's record is empty; an expired span's holds its `until`, and a
 * tag's its version, as varints. */
#include "catalog/graves.h"
#include "catalog/numbers.h"

#include <inttypes.h>

static void put_number(lm_store_batch *batch, lm_key key, uint64_t number) {
    lm_buffer value = {0};
    lm_put_varint(&value, number);
    lm_store_batch_put(batch, key, &value);
    lm_buffer_free(&value);
}

static bool parse_number(lm_bytes value, const char *what, uint64_t *number, lamina_status *status) {
    lm_parser parser = {.rest = value};
    *number = lm_take_varint(&parser);
    return lm_parser_done(&parser, what, status);
}

void lm_schema_put(lm_store_batch *batch, uint64_t table, uint64_t version, const lm_schema *schema) {
    lm_buffer value = {0};
    lm_put_schema(&value, schema);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_SCHEMA, table, version), &value);
    lm_buffer_free(&value);
}

void lm_expired_put(lm_store_batch *batch, uint64_t table, lm_span span) {
    put_number(batch, LM_KEY(LM_KEY_EXPIRED, table, span.first), span.until);
}

void lm_tag_put(lm_store_batch *batch, const lamina_tag_entry *tag) {
    put_number(batch, lm_key_named(LM_KEY_TAG, tag->name), tag->version);
}

static bool load_table(lm_catalog *catalog, lamina_table_id id, lm_table **table, lamina_status *status) {
    lm_table_commit last;
    if (!lm_table_commit_at(catalog->env.store, id, UINT64_MAX, &last, status)) return false;
    if (last.commit.version == 0)
        return lm_fail(status, LAMINA_CORRUPT, "table %" PRIu64 " has no history", id);
    if (!LM_RESERVE(&catalog->tables, 1, status) || !lm_table_create(id, table, status)) return false;
    (*table)->recent[0] = lm_table_summarise(&last);
    (*table)->next_row_id = last.next_row_id;
    lm_catalog_lock(catalog);
    lm_catalog_add_table(catalog, *table);
    lm_catalog_unlock(catalog);
    return true;
}

static lm_step load_schema(void *catalog, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_table *table = lm_catalog_table(catalog, lm_key_number(key, 0));
    lm_schema_version entry = {.version = lm_key_number(key, 1)};
    if (table == NULL && !load_table(catalog, lm_key_number(key, 0), &table, status)) return LM_FAILED;
    if (!LM_RESERVE(&table->schemas, 1, status) || !lm_schema_parse(value, &entry.schema, status))
        return LM_FAILED;
    entry.schema = lm_table_share_schema(table, table->schemas.count, entry.schema);
    table->schemas.items[table->schemas.count++] = entry;
    return LM_CONTINUE;
}

static bool find_owner(lm_catalog *catalog, lm_bytes key, lm_table **table, lamina_status *status) {
    *table = lm_catalog_table(catalog, lm_key_number(key, 0));
    return *table != NULL ||
           lm_fail(status, LAMINA_CORRUPT, "table %" PRIu64 " has no schema", lm_key_number(key, 0));
}

static lm_step load_generation(void *catalog, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_table *table = NULL;
    const lm_generation generation = {.start = lm_key_number(key, 1)};
    if (!find_owner(catalog, key, &table, status)) return LM_FAILED;
    if (table->generations.count > 0)
        table->generations.items[table->generations.count - 1].end = generation.start;
    return lm_continue_if(LM_PUSH(&table->generations, generation, status));
}

static lm_step load_expired(void *catalog, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_table *table = NULL;
    lm_span span = {.first = lm_key_number(key, 1)};
    return lm_continue_if(find_owner(catalog, key, &table, status) &&
                          parse_number(value, "the record of dropped versions", &span.until, status) &&
                          lm_spans_extend(&table->expired, span, status));
}

static lm_step load_erasures(void *catalog, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_table *table = NULL;
    return lm_continue_if(find_owner(catalog, key, &table, status) &&
                          lm_erasures_parse(value, &table->erasures, status));
}

static lm_step load_tag(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_catalog *catalog = context;
    lamina_tag_entry tag = {0};
    lm_bytes name = lm_key_name(key);
    memcpy(tag.name, name.data, name.size < LAMINA_MAX_NAME_BYTES ? name.size : LAMINA_MAX_NAME_BYTES);
    return lm_continue_if(parse_number(value, "the record of a tag", &tag.version, status) &&
                          LM_PUSH(&catalog->tags, tag, status));
}

/* Loads the records of one table, or with the id 0 of all. */
static bool load_kind(lm_catalog *catalog, lm_key_kind kind, lamina_table_id id, lm_record_visitor loader,
                      lamina_status *status) {
    const lm_range records = {.prefix = id == 0 ? LM_KEY(kind) : LM_KEY(kind, id)};
    return lm_store_visit(catalog->env.store, &records, loader, catalog, status);
}

static bool load_tables(lm_catalog *catalog, lamina_table_id id, lamina_status *status) {
    size_t first = catalog->tables.count;
    if (!load_kind(catalog, LM_KEY_SCHEMA, id, load_schema, status) ||
        !load_kind(catalog, LM_KEY_GENERATION, id, load_generation, status) ||
        !load_kind(catalog, LM_KEY_AMENDMENTS, id, load_erasures, status) ||
        !load_kind(catalog, LM_KEY_EXPIRED, id, load_expired, status)) {
        return false;
    }
    for (size_t i = first; i < catalog->tables.count; i++) {
        const lm_table *table = catalog->tables.items[i];
        if (table->generations.count > 0) continue;
        return lm_fail(status, LAMINA_CORRUPT, "table %" PRIu64 " has no generation", table->id);
    }
    return true;
}

bool lm_catalog_load_table(lm_catalog *catalog, lamina_table_id id, lamina_status *status) {
    lm_table *table = NULL;
    if (!load_tables(catalog, id, status)) return false;
    if (lm_catalog_table(catalog, id) != NULL) return true;
    if (!LM_RESERVE(&catalog->buried, 1, status)) return false;
    if (!lm_grave_load(catalog->env.store, id, &table, status)) return false;
    if (table == NULL) return lm_fail(status, LAMINA_CORRUPT, "table %" PRIu64 " has no schema", id);
    lm_catalog_lock(catalog);
    lm_catalog_add_table(catalog, table);
    lm_catalog_unlock(catalog);
    return true;
}

static lm_step note_last_id(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    lm_catalog *catalog = context;
    lm_catalog_lock(catalog);
    if (lm_key_number(key, 0) > catalog->last_table_id) catalog->last_table_id = lm_key_number(key, 0);
    lm_catalog_unlock(catalog);
    return LM_STOP;
}

/* Every table keeps the record of its last commit, also when it is buried. */
bool lm_catalog_load_last_id(lm_catalog *catalog, lamina_status *status) {
    const lm_range histories = {.prefix = LM_KEY(LM_KEY_HISTORY), .backward = true};
    return lm_store_visit(catalog->env.store, &histories, note_last_id, catalog, status);
}

bool lm_catalog_load_tags(lm_catalog *catalog, lamina_status *status) {
    return load_kind(catalog, LM_KEY_TAG, 0, load_tag, status) && lm_catalog_index_tags(catalog, status);
}

bool lm_catalog_load(lm_catalog *catalog, lamina_status *status) {
    if (!lm_commit_last(catalog->env.store, &catalog->tip, status)) return false;
    catalog->visible = catalog->tip;
    return load_tables(catalog, 0, status) && lm_catalog_index_names(catalog, status) &&
           lm_catalog_load_last_id(catalog, status) && lm_catalog_load_tags(catalog, status);
}

void lm_catalog_free(lm_catalog *catalog) {
    for (size_t i = 0; i < catalog->tables.count; i++) lm_table_free(catalog->tables.items[i]);
    for (size_t i = 0; i < catalog->buried.count; i++) lm_table_free(catalog->buried.items[i]);
    for (size_t i = 0; i < catalog->retired.count; i++) lm_schema_release(catalog->retired.items[i].schema);
    free(catalog->tables.items);
    free(catalog->buried.items);
    free(catalog->retired.items);
    free(catalog->tags_by_version.items);
    free(catalog->namings.items);
    free(catalog->tags.items);
    lm_numbers_unmap(catalog);
}
