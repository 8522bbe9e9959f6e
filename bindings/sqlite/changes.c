#include "changes.h"

#include <stdlib.h>
#include <string.h>

enum { OPERATION, VERSION, TIME, ROW_ID };

typedef struct {
    const lamina_plan *plan;
    const lq_run_context *context;
    lamina_feed *feed;
    const lamina_change *half_read; /* An update whose second row comes next. */
    lamina_value row[];
} reader;

static bool open_reader(const void *data, void *context, lamina_cursor *const *inputs, void **state,
                        lamina_status *status) {
    (void)inputs;
    const lamina_plan *plan = data;
    reader *self = calloc(1, sizeof *self + plan->width * sizeof *self->row);
    if (self == NULL) return lq_no_memory(status);
    self->plan = plan;
    self->context = context;
    *state = self;
    return true;
}

static void close_reader(void *state) {
    lamina_feed_close(((reader *)state)->feed);
    free(state);
}

static bool rewind_reader(void *state, const lamina_value *arguments, lamina_status *status) {
    (void)arguments;
    reader *self = state;
    size_t table = self->plan->table;
    lamina_feed_close(self->feed);
    self->half_read = NULL;
    return lamina_feed_open(self->context->tables[table], self->context->changes_from[table],
                            LAMINA_EVERY_CHANGE, &self->feed, status) == LAMINA_OK;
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
        self->row[i] = place < width ? stored[place] : about(change, is_second_half, place - width);
    }
    *row = self->row;
    return true;
}

lamina_host_operator lq_changes(const lamina_plan *plan) {
    return (lamina_host_operator){plan, open_reader, rewind_reader, next_row, close_reader};
}
