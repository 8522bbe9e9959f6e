#include "step.h"

#include "convert.h"
#include "inputs.h"
#include "measures.h"

#include <stdio.h>

/* The three arrays follow the structure, in the same allocation. */
typedef struct {
    lq_connection connection;
    const lq_step *step;
    lamina_value *row;
    lq_input *inputs;
    lq_measure *measures;
    bool ended; /* SQLite would start over if it were stepped again. */
} runner;

/* The row that SQLite gave last has been used by the time that it calls this, so its room is free. */
static void restart(sqlite3_context *call, int count, sqlite3_value **arguments) {
    runner *self = sqlite3_user_data(call);
    const lamina_plan *plan = self->step->plan;
    lamina_status *status = &self->connection.status;
    size_t input = (size_t)sqlite3_value_int64(arguments[0]) - 1;
    bool ok = input < plan->input_count && (size_t)count == plan->width + 1;
    for (size_t i = 0; ok && i < plan->width; i++) {
        ok = lq_read(arguments[i + 1], plan->types[i], &self->row[i], status);
    }
    if (ok && lamina_cursor_rewind(self->inputs[input].cursor, self->step->first_slot, self->row, plan->width,
                                   status) == LAMINA_OK) {
        sqlite3_result_int(call, 1);
    } else {
        sqlite3_result_error(call, "an input could not be restarted", -1);
    }
}

static int define_names(runner *self) {
    const lq_step *step = self->step;
    char name[32];
    int code = sqlite3_create_function(self->connection.handle, "restart", -1, SQLITE_UTF8, self, restart,
                                       NULL, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < step->plan->input_count; i++) {
        self->inputs[i] = (lq_input){&self->connection, step->plan->inputs[i], NULL};
        snprintf(name, sizeof name, "i%zu", i + 1);
        code = lq_define_input(&self->inputs[i], name);
    }
    for (size_t i = 0; code == SQLITE_OK && i < step->measure_count; i++) {
        self->measures[i] = (lq_measure){&self->connection, &step->measures[i]};
        snprintf(name, sizeof name, "measure%zu", i + 1);
        code = lq_define_measure(&self->measures[i], name);
    }
    return code;
}

static runner *new_runner(const lq_step *step, lamina_status *status) {
    const lamina_plan *plan = step->plan;
    runner *self =
        lq_connect(sizeof *self + plan->width * sizeof *self->row + plan->input_count * sizeof *self->inputs +
                       step->measure_count * sizeof *self->measures,
                   status);
    if (self == NULL) return NULL;
    self->step = step;
    self->row = (lamina_value *)(self + 1);
    self->inputs = (lq_input *)(self->row + plan->width);
    self->measures = (lq_measure *)(self->inputs + plan->input_count);
    if (define_names(self) == SQLITE_OK ? lq_prepare(&self->connection, step->sql, status)
                                        : lq_no_memory(status))
        return self;
    lq_disconnect(&self->connection);
    return NULL;
}

static bool open_runner(const void *data, void *context, lamina_cursor *const *inputs, void **state,
                        lamina_status *status) {
    const lq_step *step = data;
    runner *self = lq_pool_take(step->pool);
    if (self == NULL) self = new_runner(step, status);
    if (self == NULL) return false;
    self->connection.clock.now = ((const lq_run_context *)context)->now;
    for (size_t i = 0; i < step->plan->input_count; i++) self->inputs[i].cursor = inputs[i];
    *state = self;
    return true;
}

static void close_runner(void *state) {
    runner *self = state;
    lq_pool_give(self->step->pool, &self->connection);
}

static bool rewind_runner(void *state, const lamina_value *arguments, lamina_status *status) {
    runner *self = state;
    sqlite3_reset(self->connection.statement);
    self->ended = false;
    self->connection.status.code = LAMINA_OK;
    for (size_t i = 0; i < self->step->plan->expression_count; i++) {
        if (lq_bind(self->connection.statement, (int)i + 1, &arguments[i]) != SQLITE_OK)
            return lq_failed(&self->connection, status);
    }
    return true;
}

static bool next_row(void *state, const lamina_value **row, lamina_status *status) {
    runner *self = state;
    const lamina_plan *plan = self->step->plan;
    *row = NULL;
    if (self->ended) return true;
    int code = lq_advance(&self->connection);
    self->ended = code != SQLITE_ROW;
    if (self->ended) return code == SQLITE_DONE || lq_failed(&self->connection, status);
    for (size_t i = 0; i < plan->width; i++) {
        sqlite3_value *held = sqlite3_column_value(self->connection.statement, (int)i);
        if (!lq_read(held, plan->types[i], &self->row[i], status)) return false;
    }
    *row = self->row;
    return true;
}

void lq_step_install(lq_step *step) {
    step->host = (lamina_host_operator){step, open_runner, rewind_runner, next_row, close_runner};
}
