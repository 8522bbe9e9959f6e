/* Uses the engine as a C program does: through lamina.h, with no Lua and none of the engine's own headers. */
#include "lamina.h"

#include <ftw.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define OK(call) CHECK_TEXT((call) == LAMINA_OK ? "" : status.message, "")

static lamina_status status;
static atomic_long seconds_stepped_back;

/* Takes the place of the C library's, so that a test can set the wall clock back. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME) tp->tv_sec -= seconds_stepped_back;
    return result;
}

typedef struct {
    char path[64];
    lamina_db *db;
    lamina_table_id items;
} shop;

static lamina_value text(const char *bytes) {
    return lamina_string(bytes, strlen(bytes));
}

static lamina_txn *begin(const shop *store) {
    lamina_txn *txn = NULL;
    OK(lamina_begin(store->db, NULL, &txn, &status));
    return txn;
}

static lamina_commit_info commit(lamina_txn *txn) {
    lamina_commit_info info;
    OK(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
    return info;
}

static lamina_code put(lamina_txn *txn, const shop *store, lamina_write_mode mode, const lamina_value *row) {
    lamina_write *write = NULL;
    OK(lamina_write_open(txn, store->items, &(lamina_write_options){.mode = mode}, &write, &status));
    lamina_code code = lamina_write_row(write, row, &status);
    if (code == LAMINA_OK) code = lamina_write_finish(write, &status);
    lamina_write_close(write);
    return code;
}

static void set_price(lamina_txn *txn, const shop *store, int64_t id, const char *price) {
    OK(put(txn, store, LAMINA_UPSERT, (lamina_value[]){lamina_bigint(id), lamina_absent(), text(price)}));
}

/* Version 1 has tea at 3.50 and jam at the default price, 1.00. */
static shop open_shop(void) {
    shop store = {.path = "/tmp/lamina-header.XXXXXX"};
    CHECK(mkdtemp(store.path) != NULL);
    OK(lamina_open(store.path, NULL, &store.db, &status));

    lamina_column columns[] = {
        {.name = "id", .type = {.kind = LAMINA_BIGINT}},
        {.name = "name", .type = {.kind = LAMINA_STRING}, .not_null = true},
        {.name = "price", .default_value = lamina_bigint(1)},
    };
    OK(lamina_type_parse("decimal(10,2)", &columns[2].type, &status));
    lamina_definition items = {.name = "items",
                               .columns = columns,
                               .column_count = COUNT_OF(columns),
                               .key = (const char *[]){"id"},
                               .key_count = 1};
    lamina_txn *txn = begin(&store);
    OK(lamina_create_table(txn, &items, &store.items, &status));
    OK(put(txn, &store, LAMINA_APPEND, (lamina_value[]){lamina_bigint(1), text("tea"), text("3.50")}));
    OK(put(txn, &store, LAMINA_APPEND, (lamina_value[]){lamina_bigint(2), text("jam"), lamina_absent()}));
    CHECK_EQUAL(commit(txn).version, 1);
    return store;
}

static int remove_entry(const char *path, const struct stat *attributes, int kind, struct FTW *walk) {
    (void)attributes, (void)kind, (void)walk;
    return remove(path);
}

static void close_shop(shop *store) {
    char *problems = NULL;
    OK(lamina_check(store->db, store->items, &problems, &status));
    CHECK_TEXT(problems, "");
    lamina_free(problems);
    lamina_close(store->db);
    CHECK_EQUAL(nftw(store->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* The caller closes both the table and `*txn`. */
static lamina_table *open_items(const shop *store, uint64_t version, lamina_txn **txn) {
    lamina_table *table = NULL;
    OK(lamina_begin_read(store->db, &(lamina_point){.kind = LAMINA_AT_VERSION, .version = version}, txn,
                         &status));
    OK(lamina_table_open(*txn, store->items, &table, &status));
    return table;
}

static int64_t cents_at(const shop *store, uint64_t version, int64_t id) {
    lamina_txn *txn = NULL;
    lamina_table *table = open_items(store, version, &txn);
    const lamina_value *row = NULL;
    OK(lamina_get(table, (lamina_value[]){lamina_bigint(id)}, 1, &row, &status));
    CHECK(row != NULL);
    int64_t cents = row[2].integer;
    lamina_table_close(table);
    lamina_txn_close(txn);
    return cents;
}

TEST(every_version_reads_after_reopening) {
    shop store = open_shop();
    lamina_txn *txn = begin(&store);
    set_price(txn, &store, 1, "4");
    CHECK_EQUAL(commit(txn).updated, 1);

    lamina_close(store.db);
    OK(lamina_open(store.path, &(lamina_options){.must_exist = true}, &store.db, &status));
    CHECK_EQUAL(cents_at(&store, 1, 1), 350);
    CHECK_EQUAL(cents_at(&store, 2, 1), 400);
    CHECK_EQUAL(cents_at(&store, 2, 2), 100);
    close_shop(&store);
}

/* What SQL makes of CHECK (price >= 1): a call of a function, a column and a value. */
#define COUNT(last_byte) "\0\0\0\0\0\0\0" last_byte
static const char AT_LEAST_ONE[] =
    "\4\1\0\0" COUNT("\2") ">=" COUNT("\2") "\2\6\12\2" COUNT("\0") "\1\6\12\2" COUNT("\1") "1";

static lamina_code add_check(lamina_txn *txn, const shop *store, size_t program_size) {
    const lamina_row_check check = {"priced", (const char *[]){"price"}, 1, "", AT_LEAST_ONE, program_size};
    const lamina_alteration adding = {.kind = LAMINA_OP_ADD_CHECK, .check = check};
    return lamina_alter_table(txn, store->items, &adding, 1, &status);
}

TEST(a_check_holds_without_lua) {
    shop store = open_shop();
    lamina_txn *txn = begin(&store);
    CHECK(add_check(txn, &store, sizeof AT_LEAST_ONE - 2) != LAMINA_OK);
    CHECK_CONTAINS(status.message, "the check 'priced' of table 'items'");
    set_price(txn, &store, 1, "0.50");
    CHECK_EQUAL(add_check(txn, &store, sizeof AT_LEAST_ONE - 1), LAMINA_CONSTRAINT);
    lamina_txn_close(txn);

    lamina_txn *rival = begin(&store);
    set_price(rival, &store, 1, "0.50");
    txn = begin(&store);
    OK(add_check(txn, &store, sizeof AT_LEAST_ONE - 1));
    commit(txn);
    CHECK_EQUAL(lamina_commit(rival, &(lamina_commit_info){0}, &status), LAMINA_CONFLICT);
    lamina_txn_close(rival);

    lamina_close(store.db);
    OK(lamina_open(store.path, NULL, &store.db, &status));
    txn = begin(&store);
    const lamina_value cheap[] = {lamina_bigint(3), text("salt"), text("0.99")};
    CHECK_EQUAL(put(txn, &store, LAMINA_APPEND, cheap), LAMINA_CONSTRAINT);
    CHECK_TEXT(status.message, "the check 'priced' of table 'items' fails for a row with price = 0.99");
    set_price(txn, &store, 1, "1");
    CHECK_EQUAL(commit(txn).inserted, 0);
    CHECK_EQUAL(cents_at(&store, 3, 1), 100);
    close_shop(&store);
}

TEST(a_check_that_needs_sqlite_admits_no_row) {
    static const char PROGRAM[] = "\5\1\0\0" COUNT("\4") "glob" COUNT("\2") " 1" COUNT("\0");
    const lamina_row_check check = {"shaped", NULL, 0, "", PROGRAM, sizeof PROGRAM - 1};
    const lamina_definition definition = {"notes", &(lamina_column){.name = "n", .type.kind = LAMINA_BIGINT},
                                          1, .checks = &check, 1};
    shop store = open_shop();
    shop notes = store;
    lamina_txn *txn = begin(&store);
    OK(lamina_create_table(txn, &definition, &notes.items, &status));
    CHECK_EQUAL(put(txn, &notes, LAMINA_APPEND, (lamina_value[]){lamina_bigint(1)}), LAMINA_INVALID);
    CHECK_CONTAINS(status.message, "Lua module can compute glob()");
    lamina_txn_close(txn);
    close_shop(&store);
}

TEST(commit_times_go_on_when_the_clock_steps_back) {
    shop store = open_shop();
    lamina_txn *txn = begin(&store);
    set_price(txn, &store, 1, "4");
    int64_t before = commit(txn).time;
    lamina_close(store.db);
    OK(lamina_open(store.path, NULL, &store.db, &status));

    seconds_stepped_back = 3600;
    txn = begin(&store);
    set_price(txn, &store, 1, "5");
    int64_t after = commit(txn).time;
    seconds_stepped_back = 0;
    CHECK_EQUAL(after, before + 1);
    close_shop(&store);
}

TEST(scans_filter_and_aggregates_sum) {
    shop store = open_shop();
    lamina_txn *txn = NULL;
    lamina_table *table = open_items(&store, 1, &txn);

    lamina_condition dear = {"price", LAMINA_GT, (lamina_value[]){lamina_double(2.5)}, 1};
    lamina_scan *scan = NULL;
    const lamina_value *row = NULL;
    OK(lamina_scan_open(table, (const char *[]){"NAME"}, 1, &(lamina_filter){&dear, 1}, &scan, &status));
    CHECK_TEXT(lamina_scan_column_name(scan, 0), "name");
    OK(lamina_scan_next(scan, &row, &status));
    CHECK(row != NULL && row[0].size == 3 && memcmp(row[0].bytes, "tea", 3) == 0);
    OK(lamina_scan_next(scan, &row, &status));
    CHECK(row == NULL);
    lamina_scan_close(scan);

    lamina_aggregation total = {.measures = &(lamina_measure){LAMINA_SUM, "price"}, .measure_count = 1};
    lamina_value *sums = NULL;
    size_t sum_count = 0;
    char spelled[LAMINA_TEXT_SIZE];
    OK(lamina_aggregate(table, &total, &sums, &sum_count, &status));
    CHECK_EQUAL(sum_count, 1);
    lamina_value_text(&sums[0], spelled);
    CHECK_TEXT(spelled, "4.50");
    lamina_free(sums);

    lamina_table_close(table);
    lamina_txn_close(txn);
    close_shop(&store);
}

TEST(errors_have_a_code_and_name_their_cause) {
    shop store = open_shop();
    lamina_txn *txn = begin(&store);
    lamina_value nameless[] = {lamina_bigint(3), lamina_absent(), lamina_absent()};
    CHECK_TEXT(lamina_code_name(put(txn, &store, LAMINA_APPEND, nameless)), "constraint");
    CHECK_CONTAINS(status.message, "name");
    lamina_value priceless[] = {lamina_bigint(3), text("oil"), text("a lot")};
    CHECK_EQUAL(put(txn, &store, LAMINA_APPEND, priceless), LAMINA_INVALID);
    CHECK_CONTAINS(status.message, "price");
    CHECK(!commit(txn).changed);
    close_shop(&store);
}

TEST(the_first_of_two_writers_of_a_row_wins) {
    shop store = open_shop();
    lamina_txn *first = begin(&store);
    lamina_txn *second = begin(&store);
    set_price(first, &store, 1, "4");
    set_price(second, &store, 1, "5");
    commit(first);
    lamina_commit_info info;
    CHECK_EQUAL(lamina_commit(second, &info, &status), LAMINA_CONFLICT);
    lamina_txn_close(second);
    CHECK_EQUAL(cents_at(&store, 2, 1), 400);
    close_shop(&store);
}

TEST(the_program_judges_a_write_beside_ddl) {
    shop store = open_shop();
    lamina_txn *writer = begin(&store);
    set_price(writer, &store, 1, "4");
    lamina_txn *renamer = begin(&store);
    lamina_alteration renaming = {.kind = LAMINA_OP_RENAME, .name = "price", .text = "cost"};
    OK(lamina_alter_table(renamer, store.items, &renaming, 1, &status));
    commit(renamer);

    lamina_commit_info info;
    lamina_question question;
    CHECK_EQUAL(lamina_commit(writer, &info, &status), LAMINA_UNJUDGED);
    CHECK(lamina_next_question(writer, &question));
    CHECK_TEXT(lamina_operation_name(question.mine.kind), "update");
    CHECK_TEXT(lamina_operation_name(question.theirs.kind), "rename");
    CHECK_TEXT(question.theirs.column, "price");
    CHECK_EQUAL(question.their_version, 2);
    CHECK(!lamina_next_question(writer, &question));
    CHECK_EQUAL(commit(writer).version, 3);
    CHECK_EQUAL(cents_at(&store, 3, 1), 400);
    close_shop(&store);
}

static void set_property(const shop *store, const char *name, const char *value) {
    lamina_txn *txn = begin(store);
    const lamina_alteration set = {.kind = LAMINA_OP_SET, .name = name, .text = value};
    OK(lamina_alter_table(txn, store->items, &set, 1, &status));
    lamina_commit_info info;
    while (lamina_commit(txn, &info, &status) == LAMINA_UNJUDGED) continue;
    CHECK(info.changed);
    lamina_txn_close(txn);
}

TEST(a_commit_policy_asks_the_caller_and_again_after_its_settings_change) {
    shop store = open_shop();
    set_property(&store, "commit.policy", "audit");
    lamina_txn *txn = begin(&store);
    set_price(txn, &store, 1, "4");
    lamina_commit_info info;
    lamina_review review;
    CHECK_EQUAL(lamina_commit(txn, &info, &status), LAMINA_UNJUDGED);
    CHECK(lamina_next_review(txn, &review));
    CHECK(review.id == store.items && review.updated == 1 && review.operations[0].kind == LAMINA_OP_UPDATE);
    CHECK(!lamina_next_review(txn, &review));

    lamina_table *before = NULL;
    lamina_feed *feed = NULL;
    const lamina_change *change = NULL;
    OK(lamina_table_open_before(txn, store.items, &before, &status));
    OK(lamina_feed_open_own(before, &feed, &status));
    OK(lamina_feed_next(feed, &change, &status));
    CHECK(change != NULL && change->before[2].integer == 350 && change->after[2].integer == 400);
    lamina_feed_close(feed);
    lamina_table_close(before);

    set_property(&store, "commit.policy", "stricter");
    bool asked_again = false;
    while (lamina_commit(txn, &info, &status) == LAMINA_UNJUDGED) {
        if (lamina_next_review(txn, &review))
            asked_again = strcmp(review.table->properties[0].value, "stricter") == 0;
    }
    CHECK(asked_again && info.updated == 1);
    lamina_txn_close(txn);
    close_shop(&store);
}

/* Returns a transaction that has set the price of tea to 4, and clashes with a commit that has set it to 5.
 */
static lamina_txn *clash_over_tea(const shop *store) {
    lamina_txn *mine = begin(store);
    lamina_txn *theirs = begin(store);
    set_price(mine, store, 1, "4");
    set_price(theirs, store, 1, "5");
    commit(theirs);
    lamina_commit_info info;
    CHECK_EQUAL(lamina_commit(mine, &info, &status), LAMINA_UNJUDGED);
    return mine;
}

TEST(a_clash_is_merged_by_the_caller_or_else_a_conflict) {
    shop store = open_shop();
    set_property(&store, "merge.policy", "mine");
    lamina_clashes *clashes = NULL;
    const lamina_clash *clash = NULL;
    lamina_txn *txn = clash_over_tea(&store);
    OK(lamina_clashes_open(txn, &clashes, &status));
    OK(lamina_clashes_next(clashes, &clash, &status));
    CHECK(clash->base[2].integer == 350 && clash->mine[2].integer == 400 && clash->theirs[2].integer == 500);
    OK(lamina_clashes_keep(clashes, (lamina_value[]){clash->mine[0], clash->mine[1], text("5.50")}, 3,
                           &status));
    OK(lamina_clashes_next(clashes, &clash, &status));
    CHECK(clash == NULL);
    lamina_clashes_close(clashes);
    CHECK_EQUAL(cents_at(&store, commit(txn).version, 1), 550);

    txn = clash_over_tea(&store);
    lamina_commit_info info;
    CHECK_EQUAL(lamina_commit(txn, &info, &status), LAMINA_CONFLICT);
    lamina_txn_close(txn);

    txn = clash_over_tea(&store);
    OK(lamina_clashes_open(txn, &clashes, &status));
    OK(lamina_clashes_next(clashes, &clash, &status));
    lamina_txn_close(txn);
    CHECK_EQUAL(lamina_clashes_next(clashes, &clash, &status), LAMINA_CLOSED);
    lamina_clashes_close(clashes);
    close_shop(&store);
}

TEST(an_erasure_takes_a_row_from_every_version) {
    shop store = open_shop();
    lamina_txn *txn = begin(&store);
    set_price(txn, &store, 1, "4");
    commit(txn);

    txn = begin(&store);
    lamina_table *stored = NULL;
    lamina_scan *scan = NULL;
    const lamina_value *row = NULL;
    const lamina_condition old_price = {"price", LAMINA_EQ, (lamina_value[]){text("3.50")}, 1};
    lamina_erasure erasure;
    CHECK_EQUAL(lamina_erase(txn, store.items, NULL, 0, false, &erasure, &status), LAMINA_INVALID);
    OK(lamina_table_open_stored(txn, store.items, &stored, &status));
    CHECK_EQUAL(lamina_table_rows(stored), 3);
    OK(lamina_scan_open(stored, (const char *[]){"ROW__ID"}, 1, &(lamina_filter){&old_price, 1}, &scan,
                        &status));
    OK(lamina_scan_next(scan, &row, &status));
    CHECK(row != NULL);
    const uint64_t ids[] = {99, (uint64_t)row[0].integer, (uint64_t)row[0].integer};
    lamina_scan_close(scan);
    lamina_table_close(stored);
    OK(lamina_erase(txn, store.items, ids, COUNT_OF(ids), false, &erasure, &status));
    CHECK_EQUAL(erasure.rows, 1);
    lamina_write *write = NULL;
    CHECK_EQUAL(lamina_write_open(txn, store.items, &(lamina_write_options){0}, &write, &status),
                LAMINA_INVALID);
    CHECK_EQUAL(commit(txn).erased, 1);

    bool pending = true;
    char *unreached = NULL;
    OK(lamina_purge(store.db, false, &pending, &unreached, &status));
    CHECK(!pending);
    CHECK_TEXT(unreached, "");
    lamina_free(unreached);
    lamina_table *first = open_items(&store, 1, &txn);
    CHECK_EQUAL(lamina_table_rows(first), 1);
    lamina_table_close(first);
    lamina_txn_close(txn);
    close_shop(&store);
}

TEST(handles_close_in_any_order) {
    shop store = open_shop();
    lamina_txn *txn = NULL;
    lamina_table *table = open_items(&store, 1, &txn);
    lamina_scan *scan = NULL;
    const lamina_value *row = NULL;
    OK(lamina_scan_open(table, NULL, 0, NULL, &scan, &status));

    lamina_close(store.db);
    lamina_table_close(table);
    OK(lamina_scan_next(scan, &row, &status));
    CHECK(row != NULL && row[0].integer == 1);
    lamina_txn_close(txn);
    CHECK_EQUAL(lamina_scan_next(scan, &row, &status), LAMINA_CLOSED);
    lamina_scan_close(scan);

    OK(lamina_open(store.path, NULL, &store.db, &status));
    close_shop(&store);
}
