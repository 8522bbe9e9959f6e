/* Counts what the catalog keeps, in memory and among the records that opening reads. */
#include "base/files.h"
#include "database/engine.h"

#include "harness.h"

#define OK(call) CHECK_TEXT((call) == LAMINA_OK ? "" : status.message, "")

enum { ROUNDS = 50 };

static lamina_status status;
static char path[64];
static lamina_db *db;

static lm_catalog *catalog(void) {
    return &db->engine->catalog;
}

static void reopen(void) {
    lamina_close(db);
    OK(lamina_open(path, &(lamina_options){.no_sync = true}, &db, &status));
}

static void make_db(void) {
    snprintf(path, sizeof path, "/tmp/lamina-catalog.XXXXXX");
    CHECK(mkdtemp(path) != NULL);
    reopen();
}

static void remove_db(void) {
    lamina_close(db);
    db = NULL;
    lm_remove_tree(path);
}

static lamina_txn *begin(void) {
    lamina_txn *txn = NULL;
    OK(lamina_begin(db, NULL, &txn, &status));
    return txn;
}

static uint64_t commit(lamina_txn *txn) {
    lamina_commit_info info;
    OK(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
    return info.version;
}

static lamina_table_id create(const char *name) {
    const lamina_column column = {.name = "id", .type.kind = LAMINA_BIGINT};
    lamina_table_id table = 0;
    lamina_txn *txn = begin();
    OK(lamina_create_table(txn, &(lamina_definition){.name = name, .columns = &column, .column_count = 1},
                           &table, &status));
    commit(txn);
    return table;
}

/* Also drops the version before. */
static void alter(lamina_table_id table, lamina_alteration alteration) {
    uint64_t previous = lm_table_tip(catalog(), lm_catalog_table(catalog(), table)).version;
    lamina_txn *txn = begin();
    OK(lamina_alter_table(txn, table, &alteration, 1, &status));
    commit(txn);
    OK(lamina_expire(db, table, &previous, &(size_t){1}, false, &status));
    OK(lamina_reclaim(db, table, LAMINA_RECLAIM_CHEAP, &status));
}

static void come_and_go(void) {
    for (int i = 0; i < ROUNDS; i++)
        alter(create("brief"), (lamina_alteration){.kind = LAMINA_OP_DROP_TABLE});
}

static void change_often(lamina_table_id table) {
    for (int i = 0; i < ROUNDS; i++)
        alter(table,
              (lamina_alteration){.kind = LAMINA_OP_SET, .name = "side", .text = i % 2 ? "up" : "down"});
}

static lm_step count_record(void *count, lm_bytes key, lm_bytes value, lamina_status *unused) {
    (void)key, (void)value, (void)unused;
    ++*(size_t *)count;
    return LM_CONTINUE;
}

static size_t records(lm_key_kind kind) {
    size_t count = 0;
    CHECK(lm_store_visit(catalog()->env.store, &(lm_range){.prefix = LM_KEY(kind)}, count_record, &count,
                         &status));
    return count;
}

static size_t in_memory(void) {
    OK(lamina_shrink(db, LAMINA_RECLAIM_CHEAP, &status));
    size_t count = catalog()->buried.count + catalog()->retired.count + catalog()->namings.count;
    for (size_t i = 0; i < catalog()->tables.count; i++) count += catalog()->tables.items[i]->schemas.count;
    return count;
}

TEST(dropped_tables_with_nothing_retained_leave) {
    make_db();
    come_and_go();
    CHECK_EQUAL(in_memory(), 0);
    CHECK_EQUAL(records(LM_KEY_SCHEMA) + records(LM_KEY_GENERATION) + records(LM_KEY_EXPIRED), 0);
    reopen();
    CHECK_EQUAL(in_memory(), 0);

    lamina_txn *txn = begin();
    lamina_table_entry *entries = NULL;
    size_t count = 0;
    OK(lamina_list_tables(txn, &entries, &count, &status));
    CHECK_EQUAL(in_memory(), ROUNDS);
    CHECK_EQUAL(count, ROUNDS);
    CHECK_TEXT(entries[ROUNDS - 1].definition->name, "brief");
    lamina_free(entries);
    lamina_txn_close(txn);
    CHECK_EQUAL(in_memory(), 0);
    remove_db();
}

TEST(only_the_first_and_the_retained_schemas_stay) {
    make_db();
    change_often(create("t"));
    CHECK_EQUAL(in_memory(), 3); /* Those two, and the name. */
    CHECK_EQUAL(records(LM_KEY_SCHEMA), 2);
    remove_db();
}

TEST(past_names_keep_no_columns_and_are_shared) {
    make_db();
    lamina_table_id id = create("even");
    for (int i = 1; i <= ROUNDS; i++)
        alter(id, (lamina_alteration){.kind = LAMINA_OP_RENAME_TABLE, .text = i % 2 ? "odd" : "even"});
    for (int opening = 0; opening < 2; opening++) {
        const lm_schema_version *schemas = lm_catalog_table(catalog(), id)->schemas.items;
        for (int i = 0; i < ROUNDS; i++) {
            CHECK(schemas[i].schema == schemas[i % 2].schema && schemas[i].schema->width == 0);
            CHECK_EQUAL(lm_catalog_named_id(catalog(), "odd", schemas[i].version), i % 2 ? id : 0);
        }
        reopen();
    }
    remove_db();
}

TEST(amendments_of_dropped_versions_go) {
    lm_amendment all[] = {{2, .missing = 1}, {3, .missing = 2}, {4, .missing = 1}, {7, .missing = 2},
                          {8, .missing = 0}, {9, .missing = 1}, {11, .missing = 0}};
    lm_span spans[] = {{2, 6}, {8, 12}};
    const lm_erasures before = {11, {all, LM_LENGTH(all), 0}};
    lm_erasures after = {0};
    CHECK(lm_erasures_thin(&before, &(lm_retention){{spans, 2, 2}, 12}, &after, &status));
    CHECK_EQUAL(after.amendments.count, 3);
    const uint64_t missing[][2] = {{1, 0}, {6, 1}, {7, 2}};
    for (size_t i = 0; i < LM_LENGTH(missing); i++) {
        uint64_t rows = 10;
        lm_erasures_amend(&after, &(lamina_commit_info){.version = missing[i][0]}, &rows);
        CHECK_EQUAL(10 - rows, missing[i][1]);
    }
    free(after.amendments.items);
}

TEST(a_long_reader_holds_back_nothing_newer) {
    make_db();
    lamina_table_id table = create("t");
    lamina_txn *reader = NULL;
    OK(lamina_begin_read(db, NULL, &reader, &status));
    come_and_go();
    change_often(table);
    CHECK_EQUAL(in_memory(), 3);
    lamina_txn_close(reader);
    remove_db();
}
