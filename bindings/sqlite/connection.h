/* SQLite connections that can only compute: no files, no extensions, no pragmas. Each has one statement. */
#ifndef LQ_CONNECTION_H
#define LQ_CONNECTION_H

#include "clock.h"
#include "lamina_query.h"

#include <locale.h>
#include <pthread.h>

/* What the engine hands to the functions and steps of a run. */
typedef struct {
    int64_t now;
    lamina_table **tables;
    uint64_t *changes_from; /* For each table. */
} lq_run_context;

typedef struct lq_connection {
    sqlite3 *handle;
    sqlite3_stmt *statement;
    lq_clock clock;
    locale_t plain_locale;
    /* SQLite's errors are only text, so whatever fails under it leaves its status here. */
    lamina_status status;
    struct lq_connection *next_idle;
} lq_connection;

/* These fill `status` and return false. */
bool lq_fail(lamina_status *status, lamina_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool lq_no_memory(lamina_status *status) {
    lq_fail(status, LAMINA_LIMIT, "out of memory");
    return false;
}

/* Makes a zeroed structure of `size` bytes that starts with a connection. Gives NULL on failure. */
void *lq_connect(size_t size, lamina_status *status);
void lq_disconnect(lq_connection *connection);

bool lq_prepare(lq_connection *connection, const char *sql, lamina_status *status);

/* As sqlite3_step, but in the C locale: SQLite 3.40 reads the numbers of JSON with strtod. */
int lq_advance(lq_connection *connection);

/* Describes the failure of the connection's last call, and returns false. */
bool lq_failed(lq_connection *connection, lamina_status *status);

/* Opening a connection costs more than a small statement, so those of a run are kept for the next. */
typedef struct lq_pool {
    pthread_mutex_t lock;
    lq_connection *idle;
    struct lq_pool *next; /* Of the same query. */
} lq_pool;

/* Gives NULL if none is idle. */
void *lq_pool_take(lq_pool *pool);
void lq_pool_give(lq_pool *pool, lq_connection *connection);
void lq_pool_close(lq_pool *pool);

#endif
