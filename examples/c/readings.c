/* Uses lamina.h alone: creates a table of readings, corrects one, and reads both versions.
 *
 *     cc readings.c -o readings $(pkg-config --cflags --libs lamina)
 *     ./readings readings.db */
#include <lamina.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const lamina_column COLUMNS[] = {
    {.name = "station", .type = {.kind = LAMINA_STRING}},
    {.name = "celsius", .type = {.kind = LAMINA_DOUBLE}, .not_null = true},
};
static const char *const KEY[] = {"station"};
static const lamina_definition READINGS = {
    .name = "readings", .columns = COLUMNS, .column_count = 2, .key = KEY, .key_count = 1};

typedef struct {
    const char *station;
    double celsius;
} reading;

static lamina_code find_or_create(lamina_txn *txn, lamina_table_id *table, lamina_status *status) {
    lamina_code code = lamina_find_table(txn, READINGS.name, table, status);
    return code == LAMINA_NOT_FOUND ? lamina_create_table(txn, &READINGS, table, status) : code;
}

/* Adds or replaces readings, in one commit. */
static lamina_code record(lamina_db *db, const reading *readings, size_t count, lamina_commit_info *commit,
                          lamina_status *status) {
    const lamina_write_options upsert = {.mode = LAMINA_UPSERT};
    lamina_txn *txn = NULL;
    lamina_write *write = NULL;
    lamina_table_id table;

    lamina_code code = lamina_begin(db, NULL, &txn, status);
    if (code == LAMINA_OK) code = find_or_create(txn, &table, status);
    if (code == LAMINA_OK) code = lamina_write_open(txn, table, &upsert, &write, status);
    for (size_t i = 0; code == LAMINA_OK && i < count; i++) {
        const char *station = readings[i].station;
        lamina_value row[] = {lamina_string(station, strlen(station)), lamina_double(readings[i].celsius)};
        code = lamina_write_row(write, row, status);
    }
    if (code == LAMINA_OK) code = lamina_write_finish(write, status);
    /* With no other writer, this is never LAMINA_CONFLICT or LAMINA_UNJUDGED. */
    if (code == LAMINA_OK) code = lamina_commit(txn, commit, status);

    lamina_write_close(write);
    lamina_txn_close(txn);
    return code;
}

static lamina_code print_version(lamina_db *db, uint64_t version, lamina_status *status) {
    const lamina_point point = {.kind = LAMINA_AT_VERSION, .version = version};
    lamina_txn *txn = NULL;
    lamina_table *table = NULL;
    lamina_scan *scan = NULL;
    const lamina_value *row = NULL;
    lamina_table_id id;

    lamina_code code = lamina_begin_read(db, &point, &txn, status);
    if (code == LAMINA_OK) code = lamina_find_table(txn, READINGS.name, &id, status);
    if (code == LAMINA_OK) code = lamina_table_open(txn, id, &table, status);
    if (code == LAMINA_OK) code = lamina_scan_open(table, NULL, 0, NULL, &scan, status);
    while (code == LAMINA_OK && (code = lamina_scan_next(scan, &row, status)) == LAMINA_OK && row != NULL) {
        printf("version %" PRIu64 ": %.*s %.1f\n", version, (int)row[0].size, row[0].bytes, row[1].real);
    }

    lamina_scan_close(scan);
    lamina_table_close(table);
    lamina_txn_close(txn);
    return code;
}

int main(int argc, char **argv) {
    static const reading measured[] = {{"harbour", 11.5}, {"summit", 40.0}};
    static const reading corrected[] = {{"summit", 4.0}};
    if (argc != 2) {
        fprintf(stderr, "usage: readings DB\n");
        return 2;
    }

    lamina_db *db = NULL;
    lamina_commit_info first, second;
    lamina_status status;
    lamina_code code = lamina_open(argv[1], NULL, &db, &status);
    if (code == LAMINA_OK) code = record(db, measured, 2, &first, &status);
    if (code == LAMINA_OK) code = record(db, corrected, 1, &second, &status);
    if (code == LAMINA_OK) code = print_version(db, first.version, &status);
    if (code == LAMINA_OK) code = print_version(db, second.version, &status);
    lamina_close(db);

    if (code != LAMINA_OK) fprintf(stderr, "readings: %s (%s)\n", status.message, lamina_code_name(code));
    return code == LAMINA_OK ? 0 : 1;
}
