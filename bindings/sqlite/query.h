/* One SELECT, compiled against the definitions of its tables and run any number of times.
 *
 * Each query has a connection of its own. So two that run at once can see different versions, even
 * different columns, under one name, and a change of schema only ever means compiling anew. */
#ifndef LQ_QUERY_H
#define LQ_QUERY_H

#include "source.h"

typedef struct {
    const lq_source *source;
    const lq_column *origin; /* The source's column that it shows, or NULL for an expression. */
    int twin;                /* The result column that holds the origin's twin, or -1. */
} lq_result_column;

typedef struct {
    lq_context context;
    sqlite3 *connection;
    lq_source **sources;
    size_t source_count;
    size_t source_capacity;
    sqlite3_stmt *statement;
    sqlite3_stmt *operands; /* Of the aggregation, if the first source is one. */
    lq_result_column *columns;
    size_t width; /* Twins, which come last, are not counted. */
    lamina_value *row;
    bool ended; /* SQLite would start over if stepped again. */
} lq_query;

lq_query *lq_query_new(bool pushdown, lamina_status *status);
void lq_query_free(lq_query *query);

/* Makes `name` a table of the query, as lq_source_new() does. */
bool lq_query_add_source(lq_query *query, lq_source_kind kind, const char *name, const lamina_table *table,
                         lq_aggregation *aggregation, lamina_status *status);

/* Compiles a statement that only reads. On failure `*error_offset` is where in `sql`, or -1. */
bool lq_query_compile(lq_query *query, const char *sql, sqlite3_stmt **statement, int *error_offset,
                      lamina_status *status);

/* Makes `sql` the query's statement. A failure leaves the previous one in place. */
bool lq_query_prepare(lq_query *query, const char *sql, int *error_offset, lamina_status *status);

/* Says that the last of the `width` result columns is the twin of `column`, and hides it. */
void lq_query_pair_twin(lq_query *query, size_t column);

/* A run: attach the sources that are used, bind, step until `*row` is NULL, and stop. */
bool lq_query_bind(lq_query *query, int number, const lamina_value *value, lamina_status *status);

/* A column of a table has its own type in the row, except that dates and times are text. An expression is
 * a plain value. The row lasts until the next call. */
bool lq_query_step(lq_query *query, lamina_value **row, lamina_status *status);
void lq_query_stop(lq_query *query);

#endif
