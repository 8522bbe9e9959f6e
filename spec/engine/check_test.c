/* Breaks each invariant behind the engine's back, with records whose checksums are right, and expects
 * lamina_check() to say so and lamina_repair() to restore it. */
#include "database/engine.h"

#include "harness.h"

#define OK(call) CHECK_TEXT((call) == LAMINA_OK ? "" : status.message, "")

/* Version 1 makes the table and the rows 1 to 3. Version 2 updates row 1, and version 3 deletes row 2. */
enum { TABLE = 1, GENERATION = 1 };

static lamina_status status;
static char path[64];
static lamina_db *db;
static lm_store_batch batch;
static lm_buffer value;

static lm_store *store(void) {
    return db->engine->catalog.env.store;
}

static lamina_write *start_write(lamina_txn *txn, lamina_write_mode mode) {
    lamina_write *write = NULL;
    OK(lamina_write_open(txn, TABLE, &(lamina_write_options){.mode = mode}, &write, &status));
    return write;
}

static lamina_txn *begin(void) {
    lamina_txn *txn = NULL;
    OK(lamina_begin(db, NULL, &txn, &status));
    return txn;
}

static void commit(lamina_txn *txn, lamina_write *write) {
    lamina_commit_info info;
    OK(lamina_write_finish(write, &status));
    lamina_write_close(write);
    OK(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
}

static void put_row(lamina_write *write, int64_t id, int64_t n) {
    OK(lamina_write_row(write, (lamina_value[]){lamina_bigint(id), lamina_bigint(n)}, &status));
}

static void open_db(void) {
    OK(lamina_open(path, &(lamina_options){.no_sync = true}, &db, &status));
}

static void make_db(void) {
    const lamina_column columns[] = {{.name = "id", .type.kind = LAMINA_BIGINT},
                                     {.name = "n", .type.kind = LAMINA_BIGINT}};
    const lamina_definition definition = {
        .name = "t", .columns = columns, .column_count = 2, .key = (const char *[]){"id"}, .key_count = 1};
    snprintf(path, sizeof path, "/tmp/lamina-check.XXXXXX");
    CHECK(mkdtemp(path) != NULL);
    open_db();

    lamina_table_id table = 0;
    lamina_txn *txn = begin();
    OK(lamina_create_table(txn, &definition, &table, &status));
    lamina_write *write = start_write(txn, LAMINA_APPEND);
    for (int64_t id = 1; id <= 3; id++) put_row(write, id, 100 * id);
    commit(txn, write);

    txn = begin();
    write = start_write(txn, LAMINA_UPSERT);
    put_row(write, 1, 500);
    commit(txn, write);

    txn = begin();
    write = start_write(txn, LAMINA_EDIT);
    OK(lamina_write_delete_at(write, 1, 2, &status));
    commit(txn, write);
}

static lm_key entry_key(uint64_t version, uint64_t row_id) {
    return LM_KEY(LM_KEY_TAIL, TABLE, GENERATION, version, row_id);
}

static void copy_record(lm_key from, lm_key to) {
    bool found = false;
    CHECK(lm_store_get(store(), LM_RECORDS, from, &value, &found, &status) && found);
    lm_store_batch_put(&batch, to, &value);
}

/* Merges the tail, and describes the open part that this makes. */
static lm_chunks compact(void) {
    OK(lamina_compact(db, TABLE, &status));
    const lm_view *view = lm_catalog_table(&db->engine->catalog, TABLE)->generations.items[0].view;
    return view->sources[lm_source_closed(view->sources[0]) ? 1 : 0].part->descriptor.chunks;
}

static const char *findings(void) {
    lm_buffer_clear(&value);
    const lamina_table_id tables[] = {0, lm_catalog_next_table(&db->engine->catalog, 0)->id};
    for (size_t i = 0; i < LM_LENGTH(tables); i++) {
        char *problems = NULL;
        OK(lamina_check(db, tables[i], &problems, &status));
        lm_put(&value, problems, strlen(problems));
        lamina_free(problems);
    }
    lm_put_byte(&value, 0);
    return value.data;
}

static void write_batch(void) {
    CHECK_TEXT(findings(), "");
    CHECK(lm_store_write(store(), &batch, &status));
    lm_store_batch_free(&batch);
}

static void expect_now(const char *finding) {
    CHECK_CONTAINS(findings(), finding);
    lamina_close(db);

    char *report = NULL;
    OK(lamina_repair(path, &report, &status));
    CHECK(report[0] != '\0');
    lamina_free(report);
    open_db();
    CHECK_TEXT(findings(), "");
    lamina_close(db);
    lm_remove_tree(path);
}

static void expect(const char *finding) {
    write_batch();
    lamina_close(db);
    open_db();
    expect_now(finding);
}

TEST(a_row_version_stored_twice) {
    make_db();
    copy_record(entry_key(1, 3), entry_key(1, 3));
    compact();
    expect("two rows have the same id at version 1");
}

TEST(a_row_that_is_missing) {
    make_db();
    lm_store_batch_delete(&batch, entry_key(1, 3));
    expect("version 3 has 1 rows, but its commit left 2");
}

TEST(a_row_with_an_end_and_a_kill) {
    make_db();
    copy_record(entry_key(3, 2), entry_key(3, 2));
    compact();
    expect("3 ends and kills are stored for 2 dead rows");
}

TEST(a_kill_without_its_row) {
    make_db();
    lm_store_batch_delete(&batch, entry_key(1, 2));
    expect("2 ends and kills are stored for 1 dead rows");
}

TEST(a_key_with_two_rows) {
    make_db();
    copy_record(entry_key(1, 3), entry_key(1, 2));
    expect("two rows have the same key at version 1");
}

TEST(a_row_id_that_would_be_given_again) {
    make_db();
    copy_record(entry_key(1, 3), entry_key(1, 4));
    lm_store_batch_delete(&batch, entry_key(1, 3));
    expect("row 4 has an id that was never given");
}

TEST(a_dropped_latest_version) {
    make_db();
    lm_expired_put(&batch, TABLE, (lm_span){2, 4});
    expect("its latest version is recorded as dropped");
}

TEST(a_part_whose_values_have_changed) {
    make_db();
    uint64_t part = compact().id;
    copy_record(LM_KEY(LM_KEY_CHUNK, part, LM_FIRST_COLUMN_CHUNK),
                LM_KEY(LM_KEY_CHUNK, part, LM_FIRST_COLUMN_CHUNK + 1));
    expect("the statistics of a column differ from its values");
}

TEST(a_part_without_one_of_its_chunks) {
    make_db();
    lm_store_batch_delete(&batch, LM_KEY(LM_KEY_CHUNK, compact().id, LM_FIRST_COLUMN_CHUNK));
    expect("is missing");
}

TEST(a_part_without_an_owner) {
    make_db();
    copy_record(LM_KEY(LM_KEY_CHUNK, compact().id, 0), LM_KEY(LM_KEY_CHUNK, 42, 0));
    expect("part 42 is stored, but belongs to no table");
}

TEST(a_part_that_is_in_use_and_pending) {
    make_db();
    const lm_chunks chunks = compact();
    lm_chunks_mark_pending(&chunks, &batch);
    write_batch();
    expect_now("but is also pending");
}

/* Makes the next version, with an index on `n` that is not unique. */
static void index_n(lamina_txn *txn) {
    const lamina_alteration creation = {.kind = LAMINA_OP_CREATE_INDEX,
                                        .index = {"by_n", (const char *[]){"n"}, 1, false}};
    lamina_commit_info info;
    OK(lamina_alter_table(txn, TABLE, &creation, 1, &status));
    OK(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
}

TEST(an_index_that_points_at_other_rows) {
    make_db();
    index_n(begin());
    compact();
    const lm_view *view = lm_catalog_table(&db->engine->catalog, TABLE)->generations.items[0].view;
    const lm_part *part = view->sources[lm_source_closed(view->sources[0]) ? 1 : 0].part;
    /* The two rows are in one order by `id`, and in the other by `n`. */
    copy_record(
        LM_KEY(LM_KEY_CHUNK, part->descriptor.chunks.id, part->index[0].first_chunk + LM_POSITION_CHUNK),
        LM_KEY(LM_KEY_CHUNK, part->annexes.items[0].runs->descriptor.chunks.id, LM_POSITION_CHUNK));
    expect("index 'by_n' differs from its rows");
}

TEST(a_duplicate_in_a_unique_index) {
    make_db();
    lamina_txn *txn = begin();
    lamina_write *write = start_write(txn, LAMINA_APPEND);
    put_row(write, 4, 300);
    OK(lamina_write_finish(write, &status));
    lamina_write_close(write);
    index_n(txn);

    lm_catalog *catalog = &db->engine->catalog;
    lm_draft draft;
    lm_schema *schema = NULL;
    CHECK(lm_draft_start(&draft, lm_table_schema(catalog, lm_catalog_table(catalog, TABLE), 4), &status));
    draft.indexes.items[0].unique = true;
    CHECK(lm_schema_build(&draft, &schema, &status));
    lm_schema_put(&batch, TABLE, 4, schema);
    lm_schema_release(schema);
    lm_draft_free(&draft);
    expect("two rows have the same values in unique index 'by_n'");
}

TEST(rows_outside_any_generation) {
    make_db();
    copy_record(entry_key(1, 3), LM_KEY(LM_KEY_TAIL, TABLE, 2, 2, 3));
    expect("generation 2, which is missing");
}

TEST(a_gap_among_the_commits) {
    make_db();
    lm_store_batch_delete(&batch, LM_KEY(LM_KEY_COMMIT, 2));
    expect("the record of commit 2 is missing");
}

TEST(commits_out_of_order) {
    make_db();
    copy_record(LM_KEY(LM_KEY_COMMIT, 1), LM_KEY(LM_KEY_COMMIT, 2));
    expect("commit 2 is not later than the one before it");
}
