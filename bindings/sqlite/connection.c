#include "connection.h"

#include "functions.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#define STEPS_BETWEEN_CHECKS 10000
#define LONG_STATEMENT_BYTES 16384
#define FIRST_SOUND_BLOOM_FILTER 3042000

static atomic_bool interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

void lq_trap_interrupts(bool trap) {
    static struct sigaction previous;
    static bool trapped;
    const struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    if (trap && !trapped) sigaction(SIGINT, &action, &previous);
    if (!trap && trapped) sigaction(SIGINT, &previous, NULL);
    trapped = trap;
    interrupted = false;
}

bool lq_take_interrupt(void) {
    return atomic_exchange(&interrupted, false);
}

static int should_stop(void *unused) {
    (void)unused;
    return interrupted;
}

/* The dialect only hands over queries, but a query can name a pragma as a table, or call these functions. */
static int authorize(void *unused, int action, const char *first, const char *second, const char *database,
                     const char *trigger) {
    (void)unused;
    (void)first;
    (void)database;
    (void)trigger;
    if (action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_PRAGMA) return SQLITE_DENY;
    if (action != SQLITE_FUNCTION) return SQLITE_OK;
    bool runs_code = strcmp(second, "load_extension") == 0 || strcmp(second, "fts3_tokenizer") == 0;
    return runs_code ? SQLITE_DENY : SQLITE_OK;
}

/* No pragma turns these off. */
void lq_choose_optimisations(sqlite3 *connection, size_t statement_bytes) {
    enum { FACTOR_OUT_CONSTANTS = 0x00000008, BLOOM_FILTER = 0x00080000 };
    unsigned disabled = 0;
    /* It compares each constant with all before it, which takes minutes for a long VALUES. */
    if (statement_bytes > LONG_STATEMENT_BYTES) disabled |= FACTOR_OUT_CONSTANTS;
    /* That of an automatic index hashed text by its length, and so missed a date that equals a timestamp. */
    if (sqlite3_libversion_number() < FIRST_SOUND_BLOOM_FILTER) disabled |= BLOOM_FILTER;
    sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, connection, disabled);
}

bool lq_connect(lq_context *context, sqlite3 **connection, lamina_status *status) {
    static const char *kept_modules[] = {"json_each", "json_tree", NULL};
    int code = lq_open_with_clock(&context->clock, connection);
    if (code == SQLITE_OK) code = sqlite3_drop_modules(*connection, kept_modules);
    if (code == SQLITE_OK) code = lq_add_functions(*connection, context);
    if (code != SQLITE_OK) return lq_fail(status, LAMINA_LIMIT, "starting SQLite: %s", sqlite3_errstr(code));

    /* Or a misspelt "column" would be text. */
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    /* Or new parameters could make SQLite plan the statement again. */
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
    sqlite3_limit(*connection, SQLITE_LIMIT_LENGTH, LAMINA_MAX_ROW_BYTES);
    sqlite3_set_authorizer(*connection, authorize, NULL);
    sqlite3_progress_handler(*connection, STEPS_BETWEEN_CHECKS, should_stop, NULL);
    return true;
}

static bool is_past_limit(const char *message) {
    static const char *const beginnings[] = {"parser stack overflow",
                                             "Recursion limit",
                                             "too many ",
                                             "Expression tree is too large",
                                             "at most ",
                                             "variable number must",
                                             "LIKE or GLOB pattern too complex",
                                             "integer overflow"};
    for (size_t i = 0; i < sizeof beginnings / sizeof *beginnings; i++) {
        if (strncmp(message, beginnings[i], strlen(beginnings[i])) == 0) return true;
    }
    return false;
}

bool lq_connection_failed(sqlite3 *connection, lq_context *context, lamina_status *status) {
    const char *message = sqlite3_errmsg(connection);
    if (context->status.code != LAMINA_OK) {
        *status = context->status;
        context->status.code = LAMINA_OK;
        return false;
    }
    switch (sqlite3_errcode(connection)) {
    case SQLITE_INTERRUPT:
        return lq_fail(status, LAMINA_CLOSED, "the statement was interrupted");
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
        return lq_fail(status, LAMINA_LIMIT, "%s", message);
    case SQLITE_IOERR:
    case SQLITE_FULL:
    case SQLITE_CANTOPEN:
        return lq_fail(status, LAMINA_IO, "SQLite's temporary file: %s", message);
    default:
        return lq_fail(status, is_past_limit(message) ? LAMINA_LIMIT : LAMINA_INVALID, "%s", message);
    }
}
