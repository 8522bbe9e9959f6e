/* An operator that the caller supplies. */
#include "query/cursor.h"
#include "query/node.h"

enum { BATCH_BYTES = 1 << 20 };

typedef struct {
    lm_plan_step step;
    lm_node **arguments;
    lamina_cursor **cursors;
    void *state;
    bool is_open;
    bool ended;
    /* It starts at one and doubles, so a limit above makes the host do little in vain. */
    uint32_t batch_rows;
    /* The rows before a failure go out first, since a limit above may never ask for the one that failed. */
    lamina_status failure;
    lamina_value *values;
} host_step;

static bool compile(lm_plan_step *step) {
    host_step *self = (host_step *)step;
    if (!lm_plan_is_sound(step, step->plan->host != NULL) ||
        !lm_step_add_nodes(step, step->plan->expressions, step->plan->expression_count, &self->arguments) ||
        !LM_COMPILED_NEW(step->query, self->values, step->plan->expression_count) ||
        !LM_COMPILED_NEW(step->query, self->cursors, step->input_count)) {
        return false;
    }
    for (size_t i = 0; i < step->input_count; i++) {
        if (!LM_COMPILED_NEW(step->query, self->cursors[i], 1) ||
            !lm_query_cursor_compile(self->cursors[i], step->inputs[i])) {
            return false;
        }
    }
    return true;
}

static bool prepare(lm_plan_step *step) {
    host_step *self = (host_step *)step;
    const lamina_host_operator *host = step->plan->host;
    for (size_t i = 0; i < step->input_count; i++) lm_query_cursor_reset(self->cursors[i]);
    if (self->is_open) return true;
    self->is_open = host->open(host->data, step->query->context, self->cursors, &self->state,
                               lm_query_status(step->query));
    return self->is_open;
}

/* The step owns the arguments, so they last until the host is rewound again. */
static bool rewind_host(lm_stream *stream, lm_span_of_morsels span) {
    (void)span;
    host_step *self = (host_step *)stream->step;
    const lamina_plan *plan = self->step.plan;
    for (size_t i = 0; i < plan->expression_count; i++) {
        lamina_value value;
        char room[LAMINA_WIDE_BYTES];
        if (!lm_evaluate_one(stream, self->arguments[i], &value)) return false;
        value = lm_scalar_export(&value, room);
        if (!lm_scalar_own(&self->values[i], &value, stream->scratch.status)) return false;
    }
    self->ended = false;
    self->failure.code = LAMINA_OK;
    self->batch_rows = 1;
    return plan->host->rewind(self->state, self->values, stream->scratch.status);
}

static bool report_failure(const host_step *self, lamina_status *status) {
    if (self->failure.code == LAMINA_OK) return true;
    *status = self->failure;
    return false;
}

static bool next(lm_stream *stream, lm_batch *batch) {
    host_step *self = (host_step *)stream->step;
    const lamina_plan *plan = self->step.plan;
    lm_scratch *scratch = &stream->scratch;
    uint32_t most = self->batch_rows;
    lamina_value *values = NULL;
    if (self->ended) return report_failure(self, scratch->status);
    if (!LM_TAKE(scratch, values, most * plan->width) || !LM_TAKE(scratch, batch->columns, plan->width))
        return false;
    for (size_t bytes = 0; batch->count < most && bytes < BATCH_BYTES; batch->count++) {
        const lamina_value *row = NULL;
        if (!plan->host->next(self->state, &row, scratch->status)) {
            self->failure = *scratch->status;
            row = NULL;
        }
        self->ended = row == NULL;
        if (row == NULL) break;
        for (size_t i = 0; i < plan->width; i++) {
            lamina_value *value = &values[i * most + batch->count];
            *value = lm_scalar_import(&row[i]);
            bytes += value->size;
            if (!lm_scalar_keep(scratch, value)) return false;
        }
    }
    if (batch->count == 0) return report_failure(self, scratch->status);
    if (most < self->step.query->batch_rows) self->batch_rows *= 2;
    for (size_t i = 0; i < plan->width; i++) {
        if (!lm_array_of_values(scratch, plan->types[i], values + i * most, batch->count, &batch->columns[i]))
            return false;
    }
    return true;
}

static void release(lm_plan_step *step) {
    host_step *self = (host_step *)step;
    if (!self->is_open) return;
    step->plan->host->close(self->state);
    self->is_open = false;
    for (size_t i = 0; i < step->plan->expression_count; i++) lm_scalar_disown(&self->values[i]);
}

const lm_operator lm_host_operator = {
    sizeof(host_step), sizeof(lm_stream), .compile = compile, prepare, rewind_host, next, .release = release};
