#include "query.h"

#include "aggregation.h"
#include "connection.h"
#include "convert.h"
#include "virtual_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

lq_query *lq_query_new(bool pushdown, lamina_status *status) {
    lq_query *query = calloc(1, sizeof *query);
    if (query == NULL) {
        lq_no_memory(status);
        return NULL;
    }
    query->context.pushdown = pushdown;
    if (lq_connect(&query->context, &query->connection, status)) return query;
    lq_query_free(query);
    return NULL;
}

void lq_query_free(lq_query *query) {
    sqlite3_finalize(query->statement);
    sqlite3_finalize(query->operands);
    sqlite3_close(query->connection);
    for (size_t i = 0; i < query->source_count; i++) lq_source_free(query->sources[i]);
    lq_rounded_clear(&query->context.rounded);
    free(query->sources);
    free(query->columns);
    free(query->row);
    free(query);
}

static bool failed(lq_query *query, lamina_status *status) {
    return lq_connection_failed(query->connection, &query->context, status);
}

bool lq_query_add_source(lq_query *query, lq_source_kind kind, const char *name, const lamina_table *table,
                         lq_aggregation *aggregation, lamina_status *status) {
    if (!lq_reserve(&query->sources, &query->source_capacity, query->source_count + 1,
                    sizeof *query->sources)) {
        lq_aggregation_free(aggregation);
        return lq_no_memory(status);
    }
    lq_source *source =
        lq_source_new(&query->context, kind, name, query->source_count, table, aggregation, status);
    if (source == NULL) return false;
    query->sources[query->source_count++] = source;
    return lq_add_virtual_table(query->connection, source) == SQLITE_OK || lq_no_memory(status);
}

/* ---- Compiling --------------------------------------------------------------------------------- */

bool lq_query_compile(lq_query *query, const char *sql, sqlite3_stmt **statement, int *error_offset,
                      lamina_status *status) {
    const char *rest = NULL;
    *error_offset = -1;
    lq_choose_optimisations(query->connection, strlen(sql));
    if (sqlite3_prepare_v2(query->connection, sql, -1, statement, &rest) != SQLITE_OK) {
        *error_offset = sqlite3_error_offset(query->connection);
        return failed(query, status);
    }
    if (*rest == '\0' && sqlite3_stmt_readonly(*statement) && sqlite3_column_count(*statement) > 0)
        return true;
    sqlite3_finalize(*statement);
    *statement = NULL;
    lq_fail(status, LAMINA_INVALID, "SQLite is only given single queries");
    return false;
}

static lq_result_column find_origin(const lq_query *query, sqlite3_stmt *statement, int index) {
    const char *table = sqlite3_column_table_name(statement, index);
    const char *column = sqlite3_column_origin_name(statement, index);
    for (size_t i = 0; table != NULL && column != NULL && i < query->source_count; i++) {
        const lq_source *source = query->sources[i];
        if (sqlite3_stricmp(source->name, table) != 0) continue;
        return (lq_result_column){source, lq_source_column(source, column), .twin = -1};
    }
    return (lq_result_column){.twin = -1};
}

static void decide_on_rounded(lq_query *query) {
    query->context.keep_rounded = false;
    for (size_t i = 0; i < query->width; i++) {
        const lq_result_column *column = &query->columns[i];
        if (column->origin == NULL || column->twin >= 0) continue;
        query->context.keep_rounded |= column->origin->type.kind == LAMINA_DECIMAL;
    }
}

bool lq_query_prepare(lq_query *query, const char *sql, int *error_offset, lamina_status *status) {
    sqlite3_stmt *statement = NULL;
    if (!lq_query_compile(query, sql, &statement, error_offset, status)) return false;
    int width = sqlite3_column_count(statement);
    lq_result_column *columns = calloc((size_t)width, sizeof *columns);
    lamina_value *row = calloc((size_t)width, sizeof *row);
    if (columns == NULL || row == NULL) {
        sqlite3_finalize(statement);
        free(columns);
        free(row);
        return lq_no_memory(status);
    }
    for (int i = 0; i < width; i++) columns[i] = find_origin(query, statement, i);
    sqlite3_finalize(query->statement);
    free(query->columns);
    free(query->row);
    query->statement = statement;
    query->columns = columns;
    query->row = row;
    query->width = (size_t)width;
    decide_on_rounded(query);
    return true;
}

void lq_query_pair_twin(lq_query *query, size_t column) {
    query->columns[column].twin = (int)--query->width;
    decide_on_rounded(query);
}

/* ---- Running ----------------------------------------------------------------------------------- */

static int bind_value(sqlite3_stmt *statement, int number, const lamina_value *value) {
    if (number > sqlite3_bind_parameter_count(statement)) return SQLITE_OK;
    switch (value->type.kind) {
    case LAMINA_NULL:
        return sqlite3_bind_null(statement, number);
    case LAMINA_DOUBLE:
        if (!isnan(value->real)) return sqlite3_bind_double(statement, number, value->real);
        return sqlite3_bind_pointer(statement, number, (void *)&lq_not_a_number, LQ_POINTER_TYPE, NULL);
    case LAMINA_STRING:
        return sqlite3_bind_text(statement, number, value->bytes, (int)value->size, SQLITE_TRANSIENT);
    case LAMINA_BINARY:
        return sqlite3_bind_blob(statement, number, value->bytes, (int)value->size, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_int64(statement, number, value->integer);
    }
}

bool lq_query_bind(lq_query *query, int number, const lamina_value *value, lamina_status *status) {
    if (bind_value(query->statement, number, value) != SQLITE_OK) return failed(query, status);
    return query->operands == NULL || bind_value(query->operands, number, value) == SQLITE_OK ||
           failed(query, status);
}

static bool restore_decimal(const lq_query *query, const lq_column *origin, lamina_value *value,
                            lamina_status *status) {
    if (value->type.kind == LAMINA_BIGINT) {
        int64_t bound = lq_power_of_ten(origin->type.precision - origin->type.scale);
        if (value->integer <= -bound || value->integer >= bound) return true;
        *value =
            (lamina_value){origin->type, .integer = value->integer * lq_power_of_ten(origin->type.scale)};
    }
    if (value->type.kind != LAMINA_DOUBLE || lq_real_decimal(value->real, origin->type, value)) return true;
    const lq_rounding *rounding = lq_rounded_find(&query->context.rounded, value->real);
    if (rounding == NULL) return true;
    *value = rounding->decimal;
    return !rounding->ambiguous ||
           lq_fail(status, LAMINA_LIMIT,
                   "column '%s' has decimals that differ only after their 15th digit, and a subquery or "
                   "compound SELECT cannot keep them apart; select the column straight from its table",
                   origin->name);
}

/* A compound SELECT can put any value under a table's column. One that the type cannot hold stays plain. */
static bool restore_type(const lq_query *query, const lq_result_column *column, sqlite3_value *original,
                         lamina_value *value, lamina_status *status) {
    const lamina_type type = column->origin->type;
    if (column->twin >= 0 && sqlite3_column_type(query->statement, column->twin) != SQLITE_NULL) {
        *value = (lamina_value){type, .integer = sqlite3_column_int64(query->statement, column->twin)};
    } else if (value->type.kind == LAMINA_NULL) {
        if (sqlite3_value_pointer(original, LQ_POINTER_TYPE) == &lq_not_a_number) *value = lq_not_a_number;
    } else if (type.kind == LAMINA_DECIMAL) {
        return restore_decimal(query, column->origin, value, status);
    } else if (type.kind == LAMINA_BOOLEAN && value->type.kind == LAMINA_BIGINT) {
        if (value->integer == 0 || value->integer == 1) value->type = type;
    }
    return true;
}

bool lq_query_step(lq_query *query, lamina_value **row, lamina_status *status) {
    *row = NULL;
    if (query->ended) return true;
    int code = sqlite3_step(query->statement);
    query->ended = code != SQLITE_ROW;
    if (query->ended) return code == SQLITE_DONE || failed(query, status);
    for (size_t i = 0; i < query->width; i++) {
        const lq_result_column *column = &query->columns[i];
        sqlite3_value *original = sqlite3_column_value(query->statement, (int)i);
        query->row[i] = lq_plain_value(original);
        if (column->origin == NULL) continue;
        if (!restore_type(query, column, original, &query->row[i], status)) return false;
    }
    *row = query->row;
    return true;
}

static void reset(sqlite3_stmt *statement) {
    if (statement == NULL) return;
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}

void lq_query_stop(lq_query *query) {
    reset(query->statement);
    reset(query->operands);
    for (size_t i = 0; i < query->source_count; i++) lq_source_detach(query->sources[i]);
    lq_rounded_clear(&query->context.rounded);
    query->context.status.code = LAMINA_OK;
    query->ended = false;
}
