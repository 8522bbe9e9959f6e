#include "connection.h"

#include "interrupts.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS_BETWEEN_CHECKS 10000

bool lq_fail(lamina_status *status, lamina_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status->code = code;
    vsnprintf(status->message, sizeof status->message, format, arguments);
    va_end(arguments);
    return false;
}

static int should_stop(void *unused) {
    (void)unused;
    return lq_interrupted;
}

/* A statement can call any function by its name, and two of them would run code. */
static int authorize(void *unused, int action, const char *first, const char *second, const char *database,
                     const char *trigger) {
    (void)unused;
    (void)first;
    (void)database;
    (void)trigger;
    if (action != SQLITE_FUNCTION) return SQLITE_OK;
    bool runs_code = strcmp(second, "load_extension") == 0 || strcmp(second, "fts3_tokenizer") == 0;
    return runs_code ? SQLITE_DENY : SQLITE_OK;
}

void *lq_connect(size_t size, lamina_status *status) {
    lq_connection *connection = calloc(1, size);
    int code = SQLITE_NOMEM;
    if (connection != NULL) connection->plain_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (connection != NULL && connection->plain_locale != NULL)
        code = lq_open_with_clock(&connection->clock, &connection->handle);
    if (code != SQLITE_OK) {
        lq_disconnect(connection);
        lq_fail(status, LAMINA_LIMIT, "starting SQLite: %s", sqlite3_errstr(code));
        return NULL;
    }
    sqlite3_limit(connection->handle, SQLITE_LIMIT_LENGTH, LAMINA_MAX_ROW_BYTES);
    sqlite3_set_authorizer(connection->handle, authorize, NULL);
    sqlite3_progress_handler(connection->handle, STEPS_BETWEEN_CHECKS, should_stop, NULL);
    return connection;
}

void lq_disconnect(lq_connection *connection) {
    if (connection == NULL) return;
    sqlite3_finalize(connection->statement);
    sqlite3_close(connection->handle);
    if (connection->plain_locale != NULL) freelocale(connection->plain_locale);
    free(connection);
}

bool lq_prepare(lq_connection *connection, const char *sql, lamina_status *status) {
    int code = sqlite3_prepare_v2(connection->handle, sql, -1, &connection->statement, NULL);
    return code == SQLITE_OK || lq_failed(connection, status);
}

int lq_advance(lq_connection *connection) {
    locale_t before = uselocale(connection->plain_locale);
    int code = sqlite3_step(connection->statement);
    uselocale(before);
    return code;
}

bool lq_failed(lq_connection *connection, lamina_status *status) {
    if (connection->status.code != LAMINA_OK) {
        *status = connection->status;
        connection->status.code = LAMINA_OK;
        return false;
    }
    const char *message = sqlite3_errmsg(connection->handle);
    switch (sqlite3_errcode(connection->handle)) {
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
        return lq_fail(status, strncmp(message, "too many ", 9) == 0 ? LAMINA_LIMIT : LAMINA_INVALID, "%s",
                       message);
    }
}

void *lq_pool_take(lq_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    lq_connection *connection = pool->idle;
    if (connection != NULL) pool->idle = connection->next_idle;
    pthread_mutex_unlock(&pool->lock);
    return connection;
}

void lq_pool_give(lq_pool *pool, lq_connection *connection) {
    sqlite3_reset(connection->statement);
    sqlite3_clear_bindings(connection->statement);
    connection->status.code = LAMINA_OK;
    pthread_mutex_lock(&pool->lock);
    connection->next_idle = pool->idle;
    pool->idle = connection;
    pthread_mutex_unlock(&pool->lock);
}

void lq_pool_close(lq_pool *pool) {
    while (pool->idle != NULL) lq_disconnect(lq_pool_take(pool));
    pthread_mutex_destroy(&pool->lock);
}
