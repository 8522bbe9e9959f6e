#include "changes.h"

#include "lamina_history.h"

#include <stdlib.h>
#include <string.h>

enum { OPERATION, VERSION, TIME, ROW_ID, MESSAGE };

typedef struct {
    const lamina_plan *plan;
    const lq_run_context *context;
    lamina_feed *feed;
    lamina_condition *conditions;   /* Room for those of the plan. */
    const lamina_change *half_read; /* An update whose second row comes next. */
    lamina_value row[];
} reader;

static bool open_reader(const void *data, void *context, lamina_cursor *const *inputs, void **state,
                        lamina_status *status) {
    (void)inputs;
    const lamina_plan *plan = data;
    reader *self = calloc(1, sizeof *self + plan->width * sizeof *self->row);
    if (self == NULL) return lq_no_memory(status);
    self->conditions = calloc(plan->condition_count + 1, sizeof *self->conditions);
    if (self->conditions == NULL) {
        free(self);
        return lq_no_memory(status);
    }
    self->plan = plan;
    self->context = context;
    *state = self;
    return true;
}

static void close_reader(void *state) {
    lamina_feed_close(((reader *)state)->feed);
    free(((reader *)state)->conditions);
    free(state);
}

/* The arguments are the conditions' values, in order. The plan tests the rows again, so a condition with a
 * NULL, which means something else to a feed, can be left out. */
static lamina_filter bind_filter(reader *self, const lamina_value *arguments) {
    const lamina_plan *plan = self->plan;
    const lamina_column *columns = lamina_table_definition(self->context->tables[plan->table])->columns;
    size_t count = 0;
    for (size_t i = 0; i < plan->condition_count; i++) {
        const lamina_scan_condition *asked = &plan->conditions[i];
        bool has_null = false;
        for (size_t j = 0; j < asked->value_count; j++) has_null |= arguments[j].type.kind == LAMINA_NULL;
        self->conditions[count] =
            (lamina_condition){columns[asked->column].name, asked->test, arguments, asked->value_count};
        count += !has_null;
        arguments += asked->value_count;
    }
    return (lamina_filter){self->conditions, count};
}

static bool rewind_reader(void *state, const lamina_value *arguments, lamina_status *status) {
    reader *self = state;
    size_t table = self->plan->table;
    const lamina_feed_options options = {.from = self->context->changes_from[table],
                                         .kind = LAMINA_EVERY_CHANGE,
                                         .filter = bind_filter(self, arguments)};
    lamina_feed_close(self->feed);
    self->half_read = NULL;
    return lamina_feed_select(self->context->tables[table], &options, &self->feed, status) == LAMINA_OK;
}

static bool read_message(reader *self, lamina_value *value, lamina_status *status) {
    const char *message = NULL;
    if (lamina_feed_message(self->feed, &message, status) != LAMINA_OK) return false;
    *value = message == NULL ? (lamina_value){0} : lamina_string(message, strlen(message));
    return true;
}

static lamina_value about(const lamina_change *change, bool is_second_half, size_t which) {
    if (which == VERSION) return lamina_bigint((int64_t)change->version);
    if (which == TIME) return (lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = change->time};
    if (which == ROW_ID) return lamina_bigint((int64_t)change->row_id);
    const char *operation = change->kind == LAMINA_OP_INSERT ? "insert" : "delete";
    if (change->kind == LAMINA_OP_UPDATE) operation = is_second_half ? "update_after" : "update_before";
    return lamina_string(operation, strlen(operation));
}

static bool next_row(void *state, const lamina_value **row, lamina_status *status) {
    reader *self = state;
    const lamina_plan *plan = self->plan;
    const lamina_change *change = self->half_read;
    bool is_second_half = change != NULL;
    *row = NULL;
    if (!is_second_half && lamina_feed_next(self->feed, &change, status) != LAMINA_OK) return false;
    if (change == NULL) return true;

    self->half_read = change->kind == LAMINA_OP_UPDATE && !is_second_half ? change : NULL;
    size_t width = lamina_table_definition(self->context->tables[plan->table])->column_count;
    const lamina_value *stored = is_second_half || change->before == NULL ? change->after : change->before;
    for (size_t i = 0; i < plan->width; i++) {
        size_t place = plan->columns[i];
        if (place < width) {
            self->row[i] = stored == NULL ? (lamina_value){0} : stored[place];
        } else if (place != width + MESSAGE) {
            self->row[i] = about(change, is_second_half, place - width);
        } else if (!read_message(self, &self->row[i], status)) {
            return false;
        }
    }
    *row = self->row;
    return true;
}

lamina_host_operator lq_changes(const lamina_plan *plan) {
    return (lamina_host_operator){plan, open_reader, rewind_reader, next_row, close_reader};
}
