#include "spill.h"

static bool failed(const lq_spill *spill, lamina_status *status) {
    if (sqlite3_errcode(spill->connection) == SQLITE_NOMEM) return lq_no_memory(status);
    return lq_fail(status, LAMINA_IO, "the temporary file of a join: %s", sqlite3_errmsg(spill->connection));
}

static bool run(const lq_spill *spill, const char *sql, lamina_status *status) {
    return sqlite3_exec(spill->connection, sql, NULL, NULL, NULL) == SQLITE_OK || failed(spill, status);
}

static bool prepare(const lq_spill *spill, const char *sql, sqlite3_stmt **statement, lamina_status *status) {
    return sqlite3_prepare_v2(spill->connection, sql, -1, statement, NULL) == SQLITE_OK ||
           failed(spill, status);
}

bool lq_spill_open(lq_spill *spill, lamina_status *status) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2("", &spill->connection, flags, NULL) != SQLITE_OK) return failed(spill, status);
    return run(spill,
               "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN;"
               "CREATE TABLE records (hash INTEGER, record BLOB)",
               status) &&
           prepare(spill, "INSERT INTO records VALUES (?, ?)", &spill->insert, status);
}

bool lq_spill_add(lq_spill *spill, uint64_t hash, const void *record, size_t size, lamina_status *status) {
    sqlite3_reset(spill->insert);
    sqlite3_bind_int64(spill->insert, 1, (sqlite3_int64)hash);
    return (sqlite3_bind_blob64(spill->insert, 2, record, size, SQLITE_STATIC) == SQLITE_OK &&
            sqlite3_step(spill->insert) == SQLITE_DONE) ||
           failed(spill, status);
}

bool lq_spill_finish(lq_spill *spill, lamina_status *status) {
    return run(spill, "CREATE INDEX by_hash ON records (hash)", status);
}

void lq_spill_close(lq_spill *spill) {
    sqlite3_finalize(spill->insert);
    sqlite3_finalize(spill->spare_search);
    sqlite3_close(spill->connection);
    *spill = (lq_spill){0};
}

bool lq_spill_search(lq_spill *spill, uint64_t hash, sqlite3_stmt **search, lamina_status *status) {
    *search = spill->spare_search;
    spill->spare_search = NULL;
    if (*search == NULL &&
        !prepare(spill, "SELECT record FROM records WHERE hash = ? ORDER BY rowid", search, status)) {
        return false;
    }
    sqlite3_bind_int64(*search, 1, (sqlite3_int64)hash);
    return true;
}

bool lq_spill_next(lq_spill *spill, sqlite3_stmt *search, const void **record, size_t *size,
                   lamina_status *status) {
    *record = NULL;
    int code = sqlite3_step(search);
    if (code != SQLITE_ROW) return code == SQLITE_DONE || failed(spill, status);
    *record = sqlite3_column_blob(search, 0);
    *size = (size_t)sqlite3_column_bytes(search, 0);
    return *record != NULL || lq_no_memory(status);
}

void lq_spill_end_search(lq_spill *spill, sqlite3_stmt *search) {
    sqlite3_reset(search);
    sqlite3_finalize(spill->spare_search);
    spill->spare_search = search;
}
