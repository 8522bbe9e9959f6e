/* What only a C program can do to a load: stop between steps, and close its handles in any order. */
#include "harness.h"
#include "lamina.h"

#include <ftw.h>
#include <sys/mman.h>
#include <unistd.h>

static lamina_status status;
static char directory[64];

#define OK(call) ((call) == LAMINA_OK ? (void)0 : FAIL("%s: %s", #call, status.message))

static lamina_db *open_database(void) {
    lamina_db *db = NULL;
    snprintf(directory, sizeof directory, "%s/lamina-test.XXXXXX", P_tmpdir);
    CHECK(mkdtemp(directory) != NULL);
    OK(lamina_open(directory, &(lamina_options){.no_sync = true}, &db, &status));
    return db;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

static void remove_database(void) {
    CHECK_EQUAL(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* The file and its input are closed before the load takes a step. */
static lamina_code open_load(lamina_db *db, lamina_txn *txn, const char *text, size_t size,
                             const lamina_load_options *options, lamina_load **load) {
    int fd = memfd_create("text", 0);
    lamina_input *input = NULL;
    CHECK_EQUAL(pwrite(fd, text, size, 0), size);
    OK(lamina_input_open(db, fd, "text", &input, &status));
    close(fd);
    lamina_code code = lamina_load_open(txn, "t", input, options, load, &status);
    lamina_input_close(input);
    return code;
}

static lamina_load *start(lamina_db *db, lamina_txn *txn, const char *text) {
    lamina_load *load = NULL;
    OK(open_load(db, txn, text, strlen(text), &(lamina_load_options){.evolve = true}, &load));
    return load;
}

/* Runs to the end, and closes the load. */
static lamina_code finish(lamina_load *load, lamina_progress *progress) {
    lamina_code code = LAMINA_OK;
    do {
        code = lamina_load_step(load, progress, &status);
    } while (code == LAMINA_OK && !progress->done);
    lamina_load_close(load);
    return code;
}

static void check_table(lamina_txn *txn, size_t columns, uint64_t rows) {
    lamina_table_id id = 0;
    lamina_table *table = NULL;
    OK(lamina_find_table(txn, "t", &id, &status));
    OK(lamina_table_open(txn, id, &table, &status));
    CHECK_EQUAL(lamina_table_definition(table)->column_count, columns);
    CHECK_EQUAL(lamina_table_rows(table), rows);
    lamina_table_close(table);
}

TEST(an_abandoned_load_undoes_itself_and_nothing_else) {
    lamina_db *db = open_database();
    lamina_txn *txn = NULL;
    lamina_progress progress;
    OK(lamina_begin(db, NULL, &txn, &status));
    OK(finish(start(db, txn, "a\n1\n"), &progress));

    lamina_load *surveying = start(db, txn, "a,b\n1,2\n");
    OK(finish(start(db, txn, "a\n2\n"), &progress));
    lamina_load_close(surveying);
    check_table(txn, 1, 2);

    lamina_load *writing = start(db, txn, "a,b\n1,2\n");
    OK(finish(start(db, txn, "a\n3\n"), &progress));
    OK(lamina_load_step(writing, &progress, &status));
    CHECK(!progress.inferring && !progress.done);
    lamina_load_close(writing);
    check_table(txn, 1, 3);

    lamina_txn_close(txn);
    lamina_close(db);
    remove_database();
}

TEST(a_load_that_outlives_its_transaction_is_closed) {
    for (int steps = 0; steps < 2; steps++) {
        lamina_db *db = open_database();
        lamina_txn *txn = NULL;
        lamina_progress progress;
        OK(lamina_begin(db, NULL, &txn, &status));
        lamina_load *load = start(db, txn, "a\n1\n");
        if (steps > 0) OK(lamina_load_step(load, &progress, &status));
        lamina_txn_close(txn);
        lamina_close(db);
        CHECK_EQUAL(lamina_load_step(load, &progress, &status), LAMINA_CLOSED);
        CHECK_EQUAL(finish(load, &progress), LAMINA_CLOSED);
        remove_database();
    }
}

static size_t random_text(char *text) {
    static const char *const pieces[] = {
        ",", ",",  ",",    ";",          "\t",     "\n",      "\n", "\r", "\"",  " ",    "a",
        "b", "1",  "0",    "-",          ".",      "234",     "e",  "NA", "\\N", "\xff", "é",
        "#", "no", "sep=", "03/04/2021", " 10:00", "{\"a\":", "}",  "[",  "]",   "\\u",  "d83d"};
    char *end = text;
    for (uint64_t count = random_below(30); count > 0; count--) {
        end = stpcpy(end, pieces[random_below(sizeof pieces / sizeof *pieces)]);
    }
    return (size_t)(end - text);
}

/* Types are inferred from every cell but the placeholders, which have no digits. So any other cell that does
 * not fit its type means that the passes disagree. */
static bool passes_disagree(const char *message) {
    const char *end = strstr(message, " does not fit");
    if (end == NULL) return false;
    const char *cell = strstr(message, ": '");
    return cell == NULL || cell + strcspn(cell, "0123456789") < end;
}

TEST(any_text_loads_or_is_refused_by_name) {
    lamina_db *db = open_database();
    int loaded = 0;
    for (int i = 0; i < 3000; i++) {
        char text[512];
        lamina_load_options options = {.no_header = random_below(2), .fit_ragged = random_below(2)};
        size_t size = random_text(text);
        if (size > 0 && text[0] == '{') options = (lamina_load_options){.format = LAMINA_JSONL};
        lamina_txn *txn = NULL;
        lamina_load *load = NULL;
        lamina_progress progress = {0};
        OK(lamina_begin(db, NULL, &txn, &status));
        lamina_code code = open_load(db, txn, text, size, &options, &load);
        if (code == LAMINA_OK) code = finish(load, &progress);
        loaded += code == LAMINA_OK;
        lamina_txn_close(txn);
        if (code == LAMINA_OK) continue;
        CHECK_EQUAL(code, LAMINA_INVALID);
        if (strncmp(status.message, "text", 4) != 0 || passes_disagree(status.message)) {
            FAIL("%s", status.message);
        }
    }
    CHECK(loaded > 300);
    lamina_close(db);
    remove_database();
}
