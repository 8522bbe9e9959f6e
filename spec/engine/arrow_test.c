/* Arrow streams as a C program meets them: who owns what, splits, and arrays that are not well formed. */
#include "harness.h"
#include "lamina.h"

#include <errno.h>
#include <ftw.h>

static lamina_status status;
static char directory[64];
static lamina_db *db;

#define OK(call) ((call) == LAMINA_OK ? (void)0 : FAIL("%s: %s", #call, status.message))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

static const lamina_column every_type[] = {
    {.name = "n", .type.kind = LAMINA_BIGINT},     {.name = "s", .type.kind = LAMINA_STRING},
    {.name = "b", .type.kind = LAMINA_BOOLEAN},    {.name = "i", .type.kind = LAMINA_INT},
    {.name = "f", .type.kind = LAMINA_FLOAT},      {.name = "d", .type.kind = LAMINA_DOUBLE},
    {.name = "p", .type = {LAMINA_DECIMAL, 9, 2}}, {.name = "z", .type.kind = LAMINA_BINARY},
    {.name = "day", .type.kind = LAMINA_DATE},     {.name = "at", .type.kind = LAMINA_TIMESTAMP}};

enum { WIDTH = LENGTH(every_type), SOURCE = 1, COPY = 2 };

static void commit(lamina_txn *txn) {
    lamina_commit_info info;
    OK(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
}

static lamina_txn *begin(void) {
    lamina_txn *txn = NULL;
    OK(lamina_begin(db, NULL, &txn, &status));
    return txn;
}

static void open_database(void) {
    snprintf(directory, sizeof directory, "%s/lamina-test.XXXXXX", P_tmpdir);
    CHECK(mkdtemp(directory) != NULL);
    OK(lamina_open(directory, &(lamina_options){.no_sync = true}, &db, &status));
    lamina_txn *txn = begin();
    for (lamina_table_id expected = SOURCE, id = 0; expected <= COPY; expected++) {
        lamina_definition definition = {
            .name = expected == SOURCE ? "source" : "copy", .columns = every_type, .column_count = WIDTH};
        OK(lamina_create_table(txn, &definition, &id, &status));
        CHECK_EQUAL(id, expected);
    }
    commit(txn);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

static void close_database(void) {
    lamina_close(db);
    CHECK_EQUAL(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static lamina_value random_value(lamina_type type) {
    lamina_value value = {.type = type, .integer = random_between(-700000, 700000)};
    if (random_below(5) == 0) return (lamina_value){0};
    if (type.kind == LAMINA_BOOLEAN) value.integer &= 1;
    if (type.kind == LAMINA_FLOAT || type.kind == LAMINA_DOUBLE) value.real = (double)value.integer / 4;
    if (type.kind == LAMINA_STRING || type.kind == LAMINA_BINARY)
        value = lamina_string("a text of any length", random_below(20));
    return value;
}

/* The rows have n from `first` to `end` - 1. All else is random. */
static void append(int64_t first, int64_t end) {
    lamina_txn *txn = begin();
    lamina_write *write = NULL;
    OK(lamina_write_open(txn, SOURCE, NULL, &write, &status));
    for (int64_t n = first; n < end; n++) {
        lamina_value row[WIDTH] = {lamina_bigint(n)};
        for (size_t i = 1; i < WIDTH; i++) row[i] = random_value(every_type[i].type);
        OK(lamina_write_row(write, row, &status));
    }
    OK(lamina_write_finish(write, &status));
    lamina_write_close(write);
    commit(txn);
}

static lamina_table *open_table(lamina_txn *txn, lamina_table_id id) {
    lamina_table *table = NULL;
    OK(lamina_table_open(txn, id, &table, &status));
    return table;
}

static lamina_scan *open_scan(lamina_table *table) {
    lamina_scan *scan = NULL;
    OK(lamina_scan_open(table, NULL, 0, NULL, &scan, &status));
    return scan;
}

static const lamina_value *next_row(lamina_scan *scan) {
    const lamina_value *row = NULL;
    OK(lamina_scan_next(scan, &row, &status));
    return row;
}

/* Deletes some rows, and updates others, which takes their row ids out of order. */
static void edit_at_random(uint64_t one_in) {
    lamina_txn *txn = begin();
    lamina_write *write = NULL;
    OK(lamina_write_open(txn, SOURCE, &(lamina_write_options){.mode = LAMINA_EDIT}, &write, &status));
    lamina_scan *scan = open_scan(lamina_write_table(write));
    for (const lamina_value *row; (row = next_row(scan)) != NULL;) {
        if (random_below(one_in) != 0) continue;
        OK(random_below(2) == 0 ? lamina_write_delete(write, scan, &status)
                                : lamina_write_update(write, scan, row, &status));
    }
    lamina_scan_close(scan);
    OK(lamina_write_finish(write, &status));
    lamina_write_close(write);
    commit(txn);
}

static struct ArrowArrayStream open_stream(lamina_arrow_options options) {
    struct ArrowArrayStream stream;
    lamina_table *table = open_table(begin(), SOURCE);
    options.closes_txn = true;
    OK(lamina_scan_arrow(table, &options, &stream, &status));
    lamina_table_close(table);
    return stream;
}

static bool next_batch(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    CHECK_EQUAL(stream->get_next(stream, batch), 0);
    return batch->release != NULL;
}

/* Writes to the copy, and releases the stream. A write that has failed must not finish. */
static lamina_code write_stream(lamina_txn *txn, struct ArrowArrayStream stream) {
    lamina_write *write = NULL;
    OK(lamina_write_open(txn, COPY, NULL, &write, &status));
    lamina_code code = lamina_write_arrow(write, &stream, &status);
    stream.release(&stream);
    CHECK_EQUAL(lamina_write_finish(write, &(lamina_status){0}), code == LAMINA_OK ? code : LAMINA_CLOSED);
    lamina_write_close(write);
    return code;
}

static void check_copy(lamina_txn *txn) {
    lamina_table *source = open_table(txn, SOURCE), *copy = open_table(txn, COPY);
    lamina_scan *expected_rows = open_scan(source), *actual_rows = open_scan(copy);
    CHECK_EQUAL(lamina_table_rows(copy), lamina_table_rows(source));
    for (const lamina_value *expected; (expected = next_row(expected_rows)) != NULL;) {
        const lamina_value *actual = next_row(actual_rows);
        for (size_t i = 0; i < WIDTH; i++) {
            CHECK_EQUAL(actual[i].type.kind, expected[i].type.kind);
            CHECK_EQUAL(actual[i].size, expected[i].size);
            if (expected[i].type.kind == LAMINA_STRING || expected[i].type.kind == LAMINA_BINARY) {
                CHECK(memcmp(actual[i].bytes, expected[i].bytes, expected[i].size) == 0);
            } else {
                CHECK_EQUAL(actual[i].integer, expected[i].integer);
            }
        }
    }
    lamina_scan_close(expected_rows);
    lamina_scan_close(actual_rows);
    lamina_table_close(source);
    lamina_table_close(copy);
}

TEST(a_stream_out_and_in_copies_parts_and_tails_of_every_type) {
    open_database();
    append(0, 9000);
    append(9000, 9077);
    edit_at_random(50);
    lamina_txn *txn = begin();
    OK(write_stream(txn, open_stream((lamina_arrow_options){0})));
    check_copy(txn);
    lamina_txn_close(txn);
    close_database();
}

TEST(each_row_is_in_one_split_whatever_is_merged_meanwhile) {
    enum { ROWS = 12000, SPLITS = 7 };
    static int unseen[ROWS];
    open_database();
    append(0, 10000);
    edit_at_random(3);
    append(10000, ROWS - 5);
    edit_at_random(100);
    append(ROWS - 5, ROWS);
    lamina_txn *txn = begin();
    lamina_table *table = open_table(txn, SOURCE);
    lamina_scan *scan = open_scan(table);
    for (const lamina_value *row; (row = next_row(scan)) != NULL;) unseen[row[0].integer] = 1;
    lamina_scan_close(scan);
    lamina_table_close(table);
    lamina_txn_close(txn);

    for (uint32_t split = 0; split < SPLITS; split++) {
        if (split == SPLITS / 2) OK(lamina_compact(db, SOURCE, &status));
        struct ArrowArrayStream stream = open_stream((lamina_arrow_options){
            .columns = (const char *[]){"n"}, .column_count = 1, .split = split, .split_count = SPLITS});
        int64_t rows = 0;
        for (struct ArrowArray batch; next_batch(&stream, &batch); batch.release(&batch)) {
            const int64_t *numbers = batch.children[0]->buffers[1];
            for (int64_t i = 0; i < batch.length; i++) unseen[numbers[i]]--;
            rows += batch.length;
        }
        CHECK(rows > ROWS / SPLITS / 2);
        stream.release(&stream);
    }
    for (size_t n = 0; n < ROWS; n++) CHECK_EQUAL(unseen[n], 0);
    close_database();
}

TEST(a_column_outlives_its_batch_its_stream_and_the_database) {
    open_database();
    append(5, 8);
    struct ArrowArrayStream stream = open_stream((lamina_arrow_options){0});
    struct ArrowSchema schema;
    struct ArrowArray batch;
    CHECK_EQUAL(stream.get_schema(&stream, &schema), 0);
    CHECK(next_batch(&stream, &batch));
    struct ArrowSchema field = *schema.children[6];
    struct ArrowArray column = *batch.children[0];
    schema.children[6]->release = NULL;
    batch.children[0]->release = NULL;
    schema.release(&schema);
    batch.release(&batch);
    stream.release(&stream);
    CHECK(schema.release == NULL && batch.release == NULL && stream.release == NULL);
    lamina_stats stats;
    OK(lamina_get_stats(db, &stats, &status));
    CHECK_EQUAL(stats.readers, 0);
    close_database();

    CHECK_TEXT(field.name, "p");
    CHECK_TEXT(field.format, "d:9,2");
    CHECK_EQUAL(((const int64_t *)column.buffers[1])[2], 7);
    field.release(&field);
    column.release(&column);
}

TEST(a_stream_fails_once_its_transaction_has_ended) {
    open_database();
    lamina_txn *txn = begin();
    lamina_table *table = open_table(txn, SOURCE);
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    lamina_arrow_options past_the_last = {.split = 2, .split_count = 2, .closes_txn = true};
    CHECK_EQUAL(lamina_scan_arrow(table, &past_the_last, &stream, &status), LAMINA_INVALID);
    CHECK(stream.release == NULL);
    OK(lamina_scan_arrow(table, &(lamina_arrow_options){.split_count = 2}, &stream, &status));
    CHECK(!next_batch(&stream, &batch));
    lamina_table_close(table);
    lamina_txn_close(txn);
    CHECK_EQUAL(stream.get_next(&stream, &batch), EIO);

    txn = begin();
    CHECK_EQUAL(write_stream(txn, stream), LAMINA_IO);
    CHECK_TEXT(status.message, "the Arrow stream failed: the transaction has ended");
    lamina_txn_close(txn);
    close_database();
}

TEST(much_text_is_cut_into_batches) {
    enum { SIZE = 1 << 20, ROWS = 70 };
    static char bytes[SIZE];
    open_database();
    append(0, 2000);
    lamina_column added = {
        .name = "big", .type.kind = LAMINA_BINARY, .default_value = lamina_string(bytes, SIZE)};
    lamina_txn *txn = begin();
    OK(lamina_alter_table(txn, SOURCE, &(lamina_alteration){.kind = LAMINA_OP_ADD, .column = added}, 1,
                          &status));
    commit(txn);
    lamina_value limit = lamina_bigint(ROWS);
    lamina_filter filter = {&(lamina_condition){"n", LAMINA_LT, &limit, 1}, 1};
    struct ArrowArrayStream stream = open_stream((lamina_arrow_options){.filter = &filter});
    int64_t rows = 0;
    for (struct ArrowArray batch; next_batch(&stream, &batch); batch.release(&batch)) {
        CHECK_EQUAL(((const int64_t *)batch.children[0]->buffers[1])[0], rows);
        CHECK_EQUAL(((const int32_t *)batch.children[WIDTH]->buffers[1])[batch.length], batch.length * SIZE);
        CHECK(batch.length * SIZE <= LAMINA_MAX_VALUE_BYTES);
        rows += batch.length;
    }
    CHECK_EQUAL(rows, ROWS);
    stream.release(&stream);
    close_database();
}

/* ---- Streams of one batch with one row, built by hand ------------------------------------------ */

typedef struct {
    struct ArrowSchema *field;
    struct ArrowArray *column;
    int64_t offset; /* Of the batch. */
    bool ended;
} handmade;

static int unreleased;

static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
    unreleased--;
}

static void release_batch(struct ArrowArray *batch) {
    batch->release = NULL;
    unreleased--;
}

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    handmade *self = stream->private_data;
    *schema =
        (struct ArrowSchema){"+s", .n_children = 1, .children = &self->field, .release = release_schema};
    unreleased++;
    return 0;
}

static int give_batch(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    handmade *self = stream->private_data;
    *batch =
        (struct ArrowArray){.length = 1, .offset = self->offset, .n_children = 1, .children = &self->column};
    batch->release = self->ended ? NULL : release_batch;
    unreleased += !self->ended;
    self->ended = true;
    return 0;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

/* On success `*text` shows the number that was stored. */
static lamina_code write_one(struct ArrowSchema field, struct ArrowArray column, int64_t offset,
                             char text[LAMINA_TEXT_SIZE]) {
    handmade source = {&field, &column, offset, false};
    lamina_txn *txn = begin();
    lamina_code code =
        write_stream(txn, (struct ArrowArrayStream){give_schema, give_batch, NULL, release_stream, &source});
    CHECK_EQUAL(unreleased, 0);
    if (code == LAMINA_OK) {
        lamina_table *table = open_table(txn, COPY);
        lamina_scan *scan = NULL;
        OK(lamina_scan_open(table, &field.name, 1, NULL, &scan, &status));
        lamina_value_text(next_row(scan), text);
        lamina_scan_close(scan);
        lamina_table_close(table);
    }
    lamina_txn_close(txn);
    return code;
}

#define ARRAY(count, ...)                                                                                    \
    ((struct ArrowArray){.length = (count),                                                                  \
                         .n_buffers = 1 + LENGTH(((const void *[]){__VA_ARGS__})),                           \
                         .buffers = (const void *[]){NULL, __VA_ARGS__}})

static struct ArrowSchema field_of(const char *name, const char *format) {
    return (struct ArrowSchema){.format = format, .name = name};
}

static void check_refused(struct ArrowSchema field, struct ArrowArray column, const char *cause) {
    char text[LAMINA_TEXT_SIZE];
    CHECK_EQUAL(write_one(field, column, 0, text), LAMINA_INVALID);
    CHECK_CONTAINS(status.message, "of table 'copy'");
    CHECK_CONTAINS(status.message, cause);
}

TEST(offsets_add_up_and_buffers_need_no_alignment) {
    _Alignas(8) char bytes[1 + 4 * sizeof(int64_t)];
    char text[LAMINA_TEXT_SIZE];
    memcpy(bytes + 1, (int64_t[]){10, 11, 12, 13}, sizeof bytes - 1);
    struct ArrowArray column = ARRAY(3, bytes + 1);
    column.offset = 1;
    open_database();
    OK(write_one(field_of("n", "l"), column, 2, text));
    CHECK_TEXT(text, "13");
    close_database();
}

TEST(the_widest_decimals_keep_their_value) {
    const int64_t least[] = {0, 0, 0, INT64_MIN};
    char text[LAMINA_TEXT_SIZE];
    open_database();
    OK(write_one(field_of("p", "d:76,72,256"), ARRAY(1, least), 0, text));
    CHECK_TEXT(text, "-57896.04");
    check_refused(field_of("n", "d:76,-999,256"), ARRAY(1, least), "564819968e999 does not fit bigint");
    close_database();
}

TEST(malformed_arrays_are_refused) {
    const int32_t backwards[] = {3, 1};
    const int32_t view[] = {13, 0, 0, 1};
    const int64_t size = 13;
    open_database();
    check_refused(field_of("n", "i"), ARRAY(0, backwards), "too short");
    check_refused(field_of("s", "u"), ARRAY(1, backwards), "lacks a buffer");
    check_refused(field_of("s", "u"), ARRAY(1, backwards, "abc"), "backwards");
    check_refused(field_of("s", "vu"), ARRAY(1, view, "thirteen byte", &size), "outside its buffer");
    check_refused(field_of("p", "d:9,2,7"), ARRAY(1, view), "'d:9,2,7'");

    struct ArrowSchema entries = field_of("", "l"), indices = field_of("n", "i");
    struct ArrowArray dictionary = ARRAY(1, &size), column = ARRAY(1, backwards);
    indices.dictionary = &entries;
    check_refused(indices, column, "missing");
    column.dictionary = &dictionary;
    check_refused(indices, column, "index is out of range");
    close_database();
}
