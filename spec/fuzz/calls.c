/* Calls to the holder. An input is frames, each its kind and its sized content, and is given the right
 * checksums, so that it reaches what lies behind them. A call that fails makes no version, and one that
 * succeeds leaves a sound database, unless it brought a part, whose rows only the checksums protect. */
#include "base/files.h"
#include "database/permit.h"
#include "process/server.h"
#include "process/shipping.h"
#include "store/signals.h"
#include "target.h"

enum { COMMITS_PER_DATABASE = 12, FRAME_HEADER_BYTES = 13, LARGE = 1100 };

static const char PATH[] = "db";
static const lamina_options OPTIONS = {.no_sync = true, .threads = 1};

static lamina_status status;
static lamina_db *db;
static int leases_fd = -1;
static uint64_t first_version;

#define DO(call) REQUIRE((call) == LAMINA_OK)

static void write_rows(lamina_txn *txn, lamina_write_mode mode, int64_t first, int64_t count) {
    lamina_write *write = NULL;
    DO(lamina_write_open(txn, 1, &(lamina_write_options){.mode = mode}, &write, &status));
    for (int64_t id = first; id < first + count; id++) {
        const lamina_value row[] = {lamina_bigint(id), lamina_string("text", (size_t)first % 5),
                                    lamina_bigint(1)};
        DO(lamina_write_row(write, row, &status));
    }
    DO(lamina_write_finish(write, &status));
    lamina_write_close(write);
}

static void create_table(lamina_txn *txn, const char *name) {
    const lamina_column columns[] = {{.name = "id", .type.kind = LAMINA_INT},
                                     {.name = "name", .type.kind = LAMINA_STRING},
                                     {.name = "p", .type.kind = LAMINA_INT}};
    const lamina_definition definition = {.name = name,
                                          .columns = columns,
                                          .column_count = LM_LENGTH(columns),
                                          .key = (const char *[]){"id"},
                                          .key_count = 1,
                                          .partition_by = (const char *[]){"p"},
                                          .partition_count = 1};
    lamina_table_id id = 0;
    DO(lamina_create_table(txn, &definition, &id, &status));
}

/* Every seed begins on the first version of this database, under the lease that is raised here. */
static void renew(void) {
    lamina_txn *txn = NULL;
    lamina_commit_info info;
    lm_close_unshared(&leases_fd);
    lamina_close(db);
    lm_remove_tree(PATH);
    DO(lamina_open(PATH, &OPTIONS, &db, &status));
    DO(lamina_begin(db, NULL, &txn, &status));
    create_table(txn, "t");
    write_rows(txn, LAMINA_APPEND, 1, 3);
    DO(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
    first_version = info.version;
    REQUIRE(lm_signals_open(PATH, false, &leases_fd, &status));
    REQUIRE(lm_signal_raise(leases_fd, LM_WRITER, first_version << LM_LEASE_BITS, &status));
}

static void seed_with(lamina_txn *txn) {
    lm_line line = LM_NO_LINE;
    lm_buffer input = {0};
    const uint64_t lease = txn->pin.lease;
    txn->pin.lease = first_version << LM_LEASE_BITS;
    for (size_t i = 0; i < txn->write_sets.count; i++)
        REQUIRE(lm_write_set_settle(txn->write_sets.items[i], &lm_txn_catalog(txn)->env, &status));
    REQUIRE(lm_put_shipment(&line, txn, 1, &status));
    for (lm_parser frames = {.rest = lm_buffer_bytes(&line.out)}; frames.rest.size > 0;) {
        const char *header = lm_take(&frames, FRAME_HEADER_BYTES).data;
        uint32_t size = 0;
        memcpy(&size, header + 1, sizeof size);
        lm_put_byte(&input, (uint8_t)header[0]);
        lm_put_sized(&input, lm_take(&frames, size));
    }
    fuzz_seed(lm_buffer_bytes(&input));
    lm_buffer_free(&input);
    lm_line_close(&line);
    txn->pin.lease = lease;
    lamina_txn_close(txn);
}

static lamina_txn *begin(lamina_txn_options options) {
    lamina_txn *txn = NULL;
    DO(lamina_begin(db, &options, &txn, &status));
    return txn;
}

static void seed_commits(void) {
    lamina_txn *txn = begin((lamina_txn_options){.message = "m", .job = "j"});
    write_rows(txn, LAMINA_UPSERT, 3, 2);
    seed_with(txn);

    txn = begin((lamina_txn_options){.serializable = true});
    lamina_table *table = NULL;
    uint64_t count = 0;
    const lamina_value values[] = {lamina_string("a", 1), {0}};
    const lamina_condition condition = {"name", LAMINA_ANY_OF, values, LM_LENGTH(values)};
    DO(lamina_table_open(txn, 1, &table, &status));
    DO(lamina_count(table, &(lamina_filter){&condition, 1}, &count, &status));
    lamina_table_close(table);
    write_rows(txn, LAMINA_SYNC, 2, 1);
    seed_with(txn);

    txn = begin((lamina_txn_options){0});
    const lamina_alteration alterations[] = {
        {.kind = LAMINA_OP_CHANGE_TYPE, .name = "id", .type.kind = LAMINA_BIGINT},
        {.kind = LAMINA_OP_SET, .name = "owner", .text = "me"}};
    write_rows(txn, LAMINA_OVERWRITE, 7, 1);
    DO(lamina_alter_table(txn, 1, alterations, LM_LENGTH(alterations), &status));
    create_table(txn, "u");
    seed_with(txn);

    txn = begin((lamina_txn_options){0});
    write_rows(txn, LAMINA_UPSERT, 3, LARGE);
    seed_with(txn);
}

void fuzz_start(void) {
    static const char TAG[] = "U\x08\0\0\0\1\2a\0\0";
    static const char EXPIRE[] = "U\x07\2\0\1\0\0\1\1";
    renew();
    lamina_close(db);
    DO(lamina_attach(PATH, &OPTIONS, &db, &status));
    seed_commits();
    fuzz_seed((lm_bytes){TAG, sizeof TAG - 1});
    fuzz_seed((lm_bytes){EXPIRE, sizeof EXPIRE - 1});
    renew();
}

static uint64_t latest_version(void) {
    uint64_t latest = 0;
    DO(lamina_wait(db, 0, 0, &latest, &status));
    return latest;
}

static void require_sound(void) {
    lm_catalog *catalog = &db->engine->catalog;
    for (const lm_table *table = NULL;
         (table = lm_catalog_next_table(catalog, table ? table->id : 0)) != NULL;) {
        char *problems = NULL;
        DO(lamina_check(db, table->id, &problems, &status));
        if (problems[0] != '\0') fuzz_fail(__FILE__, __LINE__, problems);
        lamina_free(problems);
    }
}

/* The line has no socket, so the session ends at its first reply. */
void fuzz_run(lm_bytes input) {
    lm_session session = {.db = db, .line = LM_NO_LINE, .lock = PTHREAD_MUTEX_INITIALIZER};
    lm_line *line = &session.line;
    bool has_part = false;
    for (lm_parser frames = {.rest = input}; frames.rest.size > 0;) {
        uint8_t kind = lm_take_byte(&frames);
        lm_bytes content = lm_take_sized(&frames);
        lm_put(lm_frame_start(line, kind), content.data, content.size);
        REQUIRE(lm_frame_end(line, &status));
        has_part = has_part || kind == LM_FRAME_PART;
    }
    line->in = line->out;
    line->out = (lm_buffer){0};
    line->state = LM_LINE_OPEN;
    line->permit = eventfd(1, EFD_NONBLOCK);

    uint64_t before = latest_version();
    lm_session_serve(&session);
    bool was_refused = lm_permit_take(line->permit);
    lm_line_close(line);
    uint64_t after = latest_version();
    REQUIRE(after == before || (after == before + 1 && !was_refused));
    if (after > before && !has_part) require_sound();
    if (after > before && (has_part || after > first_version + COMMITS_PER_DATABASE)) renew();
}
