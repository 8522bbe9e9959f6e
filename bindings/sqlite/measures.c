#include "measures.h"

#include "convert.h"

enum { MOST_ARGUMENTS = 2 };

/* The connection has the status, which is what the step reports. */
static void fail_call(sqlite3_context *call) {
    sqlite3_result_error(call, "a window function failed", -1);
}

static lamina_accumulator *accumulator_of(sqlite3_context *call, const lq_measure *measure,
                                          lamina_status *status) {
    lamina_accumulator **kept = sqlite3_aggregate_context(call, sizeof *kept);
    if (kept == NULL) {
        lq_no_memory(status);
        return NULL;
    }
    if (*kept == NULL) lamina_accumulator_open(measure->plan, kept, status);
    return *kept;
}

static void change(sqlite3_context *call, sqlite3_value **held,
                   lamina_code (*apply)(lamina_accumulator *, const lamina_value *, lamina_status *)) {
    const lq_measure *measure = sqlite3_user_data(call);
    lamina_status *status = &measure->connection->status;
    lamina_value arguments[MOST_ARGUMENTS];
    lamina_accumulator *accumulator = accumulator_of(call, measure, status);
    bool ok = accumulator != NULL;
    for (size_t i = 0; ok && i < measure->plan->argument_count; i++) {
        ok = lq_read(held[i], measure->plan->arguments[i]->type, &arguments[i], status);
    }
    if (!ok || apply(accumulator, arguments, status) != LAMINA_OK) fail_call(call);
}

static void add_row(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    change(call, arguments, lamina_accumulator_add);
}

static void remove_row(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    change(call, arguments, lamina_accumulator_remove);
}

/* SQLite also asks for a result while it cleans up after a failure, whose status has to stay. */
static void give_value(sqlite3_context *call) {
    const lq_measure *measure = sqlite3_user_data(call);
    lamina_status status;
    lamina_value value;
    lamina_accumulator *accumulator = accumulator_of(call, measure, &status);
    if (accumulator != NULL && lamina_accumulator_result(accumulator, &value, &status) == LAMINA_OK) {
        lq_set_result(call, &value);
        return;
    }
    if (measure->connection->status.code == LAMINA_OK) measure->connection->status = status;
    fail_call(call);
}

static void finish(sqlite3_context *call) {
    give_value(call);
    lamina_accumulator **kept = sqlite3_aggregate_context(call, 0);
    if (kept != NULL) lamina_accumulator_close(*kept);
}

int lq_define_measure(lq_measure *measure, const char *name) {
    if (measure->plan->argument_count > MOST_ARGUMENTS) return SQLITE_MISUSE;
    return sqlite3_create_window_function(measure->connection->handle, name,
                                          (int)measure->plan->argument_count, SQLITE_UTF8, measure, add_row,
                                          finish, give_value, remove_row, NULL);
}
