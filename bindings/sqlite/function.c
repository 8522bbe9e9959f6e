#include "function.h"

#include "convert.h"

#include <math.h>
#include <stdio.h>

enum { SHOWN_ARGUMENT_BYTES = 60, SHOWN_BYTES = 400 };

typedef struct {
    lq_connection connection;
    const lq_function *function;
    char room[LAMINA_TEXT_SIZE];
} caller;

static bool open_caller(const void *data, void *context, void **state, lamina_status *status) {
    const lq_function *function = data;
    caller *self = lq_pool_take(function->pool);
    if (self == NULL) {
        self = lq_connect(sizeof *self, status);
        if (self == NULL) return false;
        if (!lq_prepare(&self->connection, function->sql, status)) {
            lq_disconnect(&self->connection);
            return false;
        }
    }
    self->function = function;
    self->connection.clock.now = ((const lq_run_context *)context)->now;
    *state = self;
    return true;
}

static void close_caller(void *state) {
    caller *self = state;
    lq_pool_give(self->function->pool, &self->connection);
}

/* Where the text may be cut without splitting a character. */
static int shown_size(const lamina_value *text) {
    uint32_t size = text->size;
    if (size <= SHOWN_ARGUMENT_BYTES) return (int)size;
    for (size = SHOWN_ARGUMENT_BYTES; size > 0 && (text->bytes[size] & 0xC0) == 0x80;) size--;
    return (int)size;
}

static bool refuse_arguments(const lq_function *function, const lamina_value *arguments,
                             lamina_status *status) {
    char shown[SHOWN_BYTES] = "";
    int used = 0;
    for (size_t i = 0; i < function->argument_count && used + 2 * SHOWN_ARGUMENT_BYTES < SHOWN_BYTES; i++) {
        const lamina_value *argument = &arguments[i];
        char text[LAMINA_TEXT_SIZE] = "...";
        used += sprintf(shown + used, "%s", i > 0 ? ", " : "");
        if (argument->type.kind == LAMINA_STRING) {
            used += sprintf(shown + used, "'%.*s'", shown_size(argument), argument->bytes);
        } else {
            if (argument->type.kind != LAMINA_BINARY) lamina_value_text(argument, text);
            used += sprintf(shown + used, "%s", text);
        }
    }
    return lq_fail(status, LAMINA_INVALID,
                   "%s(%s) has a time, a format or a modifier that it does not know; for a zone, write "
                   "from_utc_timestamp()",
                   function->name, shown);
}

static bool call(void *state, const lamina_value *arguments, lamina_value *result, lamina_status *status) {
    caller *self = state;
    const lq_function *function = self->function;
    sqlite3_stmt *statement = self->connection.statement;
    bool has_null = false;
    bool has_nan = false;
    sqlite3_reset(statement);
    for (size_t i = 0; i < function->argument_count; i++) {
        has_null |= arguments[i].type.kind == LAMINA_NULL;
        has_nan |= arguments[i].type.kind == LAMINA_DOUBLE && isnan(arguments[i].real);
        if (lq_bind(statement, (int)i + 1, &arguments[i]) != SQLITE_OK)
            return lq_failed(&self->connection, status);
    }
    if (has_nan && !has_null && function->type.kind == LAMINA_DOUBLE) {
        *result = lamina_double(NAN);
        return true;
    }
    if (lq_advance(&self->connection) != SQLITE_ROW) return lq_failed(&self->connection, status);

    lamina_value value;
    if (!lq_read(sqlite3_column_value(statement, 0), (lamina_type){.kind = LAMINA_ANY}, &value, status))
        return false;
    if (function->is_stored && value.size > LAMINA_MAX_VALUE_BYTES) {
        return lq_fail(status, LAMINA_LIMIT, "%s() gives %u bytes, and a value may have 64 MiB",
                       function->name, value.size);
    }
    if (value.type.kind == LAMINA_NULL && function->never_null && !has_null)
        return refuse_arguments(function, arguments, status);
    return lamina_query_cast(&value, function->type, LAMINA_CAST, result, self->room, status) == LAMINA_OK;
}

void lq_function_install(lq_function *function) {
    function->host.data = function;
    function->host.open = open_caller;
    function->host.call = call;
    function->host.close = close_caller;
}
