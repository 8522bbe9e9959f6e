#include "function.h"

#include "convert.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_ARGUMENT_BYTES = 60, SHOWN_BYTES = 400 };

typedef struct {
    lq_connection connection;
    const lq_function *function;
    lq_function checked; /* What that points to in a check. */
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
    self->connection.clock.was_read = false;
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

    if (self->connection.clock.was_read && function == &self->checked) {
        return lq_fail(status, LAMINA_INVALID,
                       "%s() cannot read the clock here, since a row that has passed could fail later",
                       function->name);
    }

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

/* ---- In checks --------------------------------------------------------------------------------- */

#define SELECT "SELECT "

/* Each statement that writes opens its table's checks, and a connection would cost it more than its rows. So
 * the process keeps some, without a lock that a fork could catch locked. */
enum { IDLE_CALLERS = 32 };
static _Atomic(caller *) idle_callers[IDLE_CALLERS];
static atomic_uint next_victim;

static void keep_idle(void *state) {
    caller *self = state;
    sqlite3_reset(self->connection.statement);
    sqlite3_clear_bindings(self->connection.statement);
    for (size_t i = 0; i < IDLE_CALLERS; i++) {
        caller *none = NULL;
        if (atomic_compare_exchange_strong(&idle_callers[i], &none, self)) return;
    }
    caller *victim = atomic_exchange(&idle_callers[next_victim++ % IDLE_CALLERS], self);
    if (victim != NULL) lq_disconnect(&victim->connection);
}

static caller *take_idle(const char *expression) {
    for (size_t i = 0; i < IDLE_CALLERS; i++) {
        caller *idle = atomic_exchange(&idle_callers[i], NULL);
        caller *none = NULL;
        if (idle == NULL) continue;
        if (strcmp(sqlite3_sql(idle->connection.statement) + strlen(SELECT), expression) == 0) return idle;
        if (!atomic_compare_exchange_strong(&idle_callers[i], &none, idle)) keep_idle(idle);
    }
    return NULL;
}

static caller *connect_for(const char *expression, lamina_status *status) {
    caller *self = lq_connect(sizeof *self, status);
    if (self == NULL) return NULL;
    char *sql = sqlite3_mprintf(SELECT "%s", expression);
    bool prepared = sql == NULL ? lq_no_memory(status) : lq_prepare(&self->connection, sql, status);
    sqlite3_free(sql);
    if (prepared) return self;
    lq_disconnect(&self->connection);
    return NULL;
}

static bool open_for_check(const void *data, void *context, void **state, lamina_status *status) {
    (void)context;
    const lamina_provided_call *stored = data;
    const char *expression = stored->body + (stored->body[0] != 0);
    caller *self = take_idle(expression);
    if (self == NULL) self = connect_for(expression, status);
    if (self == NULL) return false;
    self->checked = (lq_function){.name = stored->name,
                                  .type = stored->type,
                                  .argument_count = stored->argument_count,
                                  .never_null = stored->body[0] == '!'};
    self->function = &self->checked;
    *state = self;
    return true;
}

void lq_provide_for_checks(void) {
    static const lamina_host_function PROVIDER = {.open = open_for_check, .call = call, .close = keep_idle};
    lamina_provide_functions(&PROVIDER);
}
