#include "base/assert.h"
#include "query/function.h"

enum { MOST_BYTES_OF_RESULTS = 16 * 1024 * 1024 };

bool lm_frame_narrow(const lm_frame *frame, const uint32_t *rows, uint32_t count, lm_frame *narrower) {
    *narrower = *frame;
    if (count == frame->count) return true;
    narrower->count = count;
    narrower->number = ++frame->worker->frames;
    narrower->parent = frame;
    narrower->in_parent = narrower->in_batch = rows;
    if (frame->in_batch == NULL) return true;
    uint32_t *in_batch = NULL;
    if (!LM_TAKE(frame->scratch, in_batch, count)) return false;
    lm_gather_codes(frame->in_batch, rows, count, in_batch);
    narrower->in_batch = in_batch;
    return true;
}

static bool apply_to_rows(const lm_call *call, const lm_function *function, const lm_array *arguments,
                          const uint32_t *rows, uint32_t count, lm_array *result) {

    lamina_value *results = NULL;
    lamina_value *values = NULL;
    if (!LM_TAKE(call->scratch, results, count) || !LM_TAKE(call->scratch, values, call->argument_count))
        return false;
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; bytes += results[i++].size) {
        if (bytes > MOST_BYTES_OF_RESULTS && call->overfull != NULL) {
            *call->overfull = true;
            return lm_no_memory(call->status);
        }
        bool has_null = false;
        for (size_t argument = 0; argument < call->argument_count; argument++) {
            values[argument] = lm_array_value(&arguments[argument], rows == NULL ? i : rows[i]);
            has_null |= lm_is_null(&values[argument]);
        }
        results[i] = (lamina_value){0};
        if (has_null && !function->takes_nulls) continue;
        if (!lm_not_interrupted(call->query, call->status)) return false;
        if (!function->scalar(call, values, &results[i])) return lm_fail_in_node(call->node, call->status);
    }
    return lm_array_of_values(call->scratch, call->type, results, count, result);
}

bool lm_apply(const lm_frame *frame, const lm_node *node, const lm_function *function, lm_array *arguments,
              size_t argument_count, lm_array *result) {
    const lm_call call = {.query = frame->worker->query,
                          .node = node,
                          .type = node->expr->type,
                          .variant = function->variant,
                          .argument_count = argument_count,
                          .overfull = frame->may_split ? &frame->worker->overfull : NULL,
                          .scratch = frame->scratch,
                          .status = frame->scratch->status,
                          .state =
                              function->close == NULL ? NULL : &frame->worker->slots[node->slot - 1].state};
    if (function == &lm_host_function && node->expr->host->is_volatile) {
        return apply_to_rows(&call, function, arguments, NULL, frame->count, result);
    }
    bool all_constant = true;
    for (size_t i = 0; i < argument_count; i++) {
        bool is_constant = lm_array_is_constant(&arguments[i]);
        all_constant &= is_constant;
        if (is_constant && !function->takes_nulls && lm_array_is_null(&arguments[i], 0)) {
            *result = lm_array_null(call.type);
            return true;
        }
    }
    if (all_constant || frame->count == 1) return apply_to_rows(&call, function, arguments, NULL, 1, result);
    if (function->kernel != NULL) {
        result->size = 0;
        if (!function->kernel(&call, arguments, frame->count, result)) return false;
        if (result->size > 0) return true;
    }
    lm_cells cells;
    if (!lm_cells_find(frame->scratch, arguments, argument_count, frame->count, &cells)) return false;
    if (cells.of_row == NULL) return apply_to_rows(&call, function, arguments, NULL, frame->count, result);
    return apply_to_rows(&call, function, arguments, cells.samples, cells.sample_count, result) &&
           lm_cells_spread(frame->scratch, &cells, frame->count, result);
}

static bool compute(const lm_frame *frame, lm_node *node, lm_array *result) {
    if (node->function->form != NULL) return node->function->form(frame, node, result);
    lm_array *arguments = NULL;
    return lm_evaluate_all(frame, node->arguments, node->argument_count, &arguments) &&
           lm_apply(frame, node, node->function, arguments, node->argument_count, result);
}

static bool copy_constant(const lm_frame *frame, lamina_type type, const lm_kept *kept, lm_array *result) {
    lamina_value *copy = NULL;
    if (!LM_TAKE(frame->scratch, copy, 1)) return false;
    *copy = kept->value;
    if (!kept->lasting && !lm_scalar_keep(frame->scratch, copy)) return false;
    lm_array_constant(type, copy, result);
    return true;
}

static bool evaluate_constant(const lm_frame *frame, lm_node *node, lm_array *result) {
    lamina_query *query = frame->worker->query;
    if (!lm_still_known(query, node->known_at, node->parameters)) {
        lm_assert(!query->threaded);
        const lm_frame one_row = {frame->worker, frame->scratch, .count = 1,
                                  .number = ++frame->worker->frames};
        if (!compute(&one_row, node, result)) return false;
        const lamina_value value = lm_array_value(result, 0);
        lm_node_hold(query, node);
        if (!lm_keep(query, &node->kept, &value, (node->parameters & query->changed) == 0)) return false;
        node->known_at = query->clock;
    }
    return copy_constant(frame, node->expr->type, &node->kept, result);
}

/* Leaves of an array of the frame `number` the rows of `frame`, which lies within that one. */
static bool inherit(const lm_frame *frame, uint64_t number, lm_array *array) {
    return frame->number == number ||
           (inherit(frame->parent, number, array) &&
            lm_arrays_select(frame->scratch, array, 1, frame->in_parent, frame->count));
}

static bool evaluate_shared(const lm_frame *frame, lm_node *node, lm_array *result) {
    struct lm_node_slot *slot = &frame->worker->slots[node->slot - 1];
    for (const lm_frame *outer = frame; outer != NULL; outer = outer->parent) {
        if (outer->number != slot->frame) continue;
        *result = slot->array;
        return inherit(frame, outer->number, result);
    }
    if (!compute(frame, node, result)) return false;
    slot->frame = frame->number;
    slot->array = *result;
    return true;
}

bool lm_evaluate(const lm_frame *frame, lm_node *node, lm_array *result) {
    const lamina_expr *expr = node->expr;
    switch (expr->kind) {
    case LAMINA_EXPR_CONSTANT:
        lm_array_constant(expr->type, &node->kept.value, result);
        return true;
    case LAMINA_EXPR_COLUMN:
        lm_assert(frame->columns != NULL);
        *result = frame->columns[expr->index];
        return frame->in_batch == NULL ||
               lm_arrays_select(frame->scratch, result, 1, frame->in_batch, frame->count);
    case LAMINA_EXPR_PARAMETER:
        return copy_constant(frame, expr->type, &frame->worker->query->parameters[expr->index], result);
    default:
        if (node->constant) return evaluate_constant(frame, node, result);
        return node->shared ? evaluate_shared(frame, node, result) : compute(frame, node, result);
    }
}

bool lm_evaluate_all(const lm_frame *frame, lm_node *const *nodes, size_t count, lm_array **results) {
    if (!LM_TAKE(frame->scratch, *results, count)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!lm_evaluate(frame, nodes[i], &(*results)[i])) return false;
    }
    return true;
}

bool lm_evaluate_one(lm_stream *stream, lm_node *node, lamina_value *result) {
    if (node->expr->kind == LAMINA_EXPR_CONSTANT) {
        *result = node->kept.value;
        return true;
    }
    const lm_frame frame = lm_frame_of(stream, &(lm_batch){.count = 1});
    lm_array array;
    if (!lm_evaluate(&frame, node, &array)) return false;
    *result = lm_array_value(&array, 0);
    return true;
}

static bool settle(const lm_frame *frame, lm_node *node) {
    lm_array unused;
    if (node->expr->kind <= LAMINA_EXPR_PARAMETER || node->settled_at == frame->number) return true;
    node->settled_at = frame->number;
    if (node->constant) return lm_evaluate(frame, node, &unused);
    for (size_t i = 0; i < node->argument_count; i++) {
        if (!settle(frame, node->arguments[i])) return false;
    }
    return node->members == NULL || node->serial || node->function->settle(frame, node);
}

bool lm_node_settle(lm_node *node, lm_stream *stream) {
    const lm_frame frame = lm_frame_of(stream, &(lm_batch){.count = 1});
    return settle(&frame, node);
}

/* ---- The caller's functions ---------------------------------------------------------------------- */

typedef struct {
    void *state;
    lamina_value *arguments;
    char rooms[][LAMINA_WIDE_BYTES];
} host_state;

static bool open_host(const lm_call *call) {
    const lamina_host_function *host = call->node->expr->host;
    size_t count = call->argument_count;
    host_state *opened =
        lm_allocate(1, sizeof *opened + count * (LAMINA_WIDE_BYTES + sizeof(lamina_value)), call->status);
    if (opened == NULL) return false;
    opened->arguments = (lamina_value *)opened->rooms[count];
    if (!host->open(host->data, call->query->context, &opened->state, call->status)) {
        free(opened);
        return false;
    }
    *call->state = opened;
    return true;
}

static bool call_host(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    if (*call->state == NULL && !open_host(call)) return false;
    host_state *self = *call->state;
    for (size_t i = 0; i < call->argument_count; i++) {
        self->arguments[i] = lm_scalar_export(&arguments[i], self->rooms[i]);
    }
    lamina_value answer = {0};
    if (!call->node->expr->host->call(self->state, self->arguments, &answer, call->status)) return false;
    *result = lm_scalar_import(&answer);
    return lm_scalar_keep(call->scratch, result);
}

static void close_host(const lm_node *node, void *state) {
    node->expr->host->close(((host_state *)state)->state);
    free(state);
}

const lm_function lm_host_function = {"a host's function", 0, LM_ANY_NUMBER, call_host, .takes_nulls = true,
                                      .close = close_host};
