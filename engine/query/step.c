#include "query/step.h"

#include "query/node.h"

#include <time.h>

/* The arrays of one step's batch have about this many items between them, at most. */
enum { ITEMS_PER_BATCH = 1 << 20, FEWEST_BATCH_ROWS = 8, ANY_COUNT = -1 };

static const struct {
    const lm_operator *methods;
    int input_count;
} OPERATORS[] = {
    [LAMINA_PLAN_SCAN] = {&lm_scan_operator, 0},
    [LAMINA_PLAN_VALUES] = {&lm_values_operator, 0},
    [LAMINA_PLAN_FILTER] = {&lm_filter_operator, 1},
    [LAMINA_PLAN_PROJECT] = {&lm_project_operator, 1},
    [LAMINA_PLAN_JOIN] = {&lm_join_operator, 2},
    [LAMINA_PLAN_AGGREGATE] = {&lm_aggregate_operator, 1},
    [LAMINA_PLAN_SORT] = {&lm_sort_operator, 1},
    [LAMINA_PLAN_LIMIT] = {&lm_limit_operator, 1},
    [LAMINA_PLAN_CONCAT] = {&lm_concat_operator, ANY_COUNT},
    [LAMINA_PLAN_SHARE] = {&lm_share_operator, 1},
    [LAMINA_PLAN_HOST] = {&lm_host_operator, ANY_COUNT},
    [LAMINA_PLAN_RANK] = {&lm_sort_operator, 1},
};

static bool compile_inputs(lm_plan_step *step) {
    const lamina_plan *plan = step->plan;
    const lm_plan_step *earlier =
        plan->kind == LAMINA_PLAN_SHARE ? lm_compiled_find(step->query, plan) : NULL;
    step->input_count = plan->input_count;
    if (earlier != NULL) {
        step->inputs = earlier->inputs;
        step->parameters = earlier->parameters;
        return true;
    }
    if (!LM_COMPILED_NEW(step->query, step->inputs, plan->input_count)) return false;
    for (size_t i = 0; i < plan->input_count; i++) {
        if (!lm_step_compile(step->query, plan->inputs[i], &step->inputs[i])) return false;
        step->parameters |= step->inputs[i]->parameters;
        step->is_volatile |= step->inputs[i]->is_volatile;
    }
    return true;
}

static bool compile_own_part(lm_plan_step *step) {
    lamina_query *query = step->query;
    size_t nodes_before = query->varying_nodes;
    if (!step->methods->compile(step)) return false;
    size_t arrays = step->plan->width + query->varying_nodes - nodes_before;
    while (query->batch_rows > FEWEST_BATCH_ROWS && arrays * query->batch_rows > ITEMS_PER_BATCH) {
        query->batch_rows /= 2;
    }
    return true;
}

bool lm_step_compile(lamina_query *query, const lamina_plan *plan, lm_plan_step **step) {
    lamina_status *status = lm_query_status(query);
    if (plan == NULL || (size_t)plan->kind >= LM_LENGTH(OPERATORS)) {
        return lm_fail(status, LAMINA_INVALID, "a node of the plan is of no known kind");
    }
    const lm_operator *methods = OPERATORS[plan->kind].methods;
    int input_count = OPERATORS[plan->kind].input_count;
    lm_plan_step *made = *step = lm_arena_allocate(&query->arena, methods->step_size, status);
    if (made == NULL) return false;
    made->methods = methods;
    made->plan = plan;
    made->query = query;
    made->number = query->steps.count;
    if (!lm_plan_is_sound(made, input_count == ANY_COUNT || plan->input_count == (size_t)input_count) ||
        !LM_PUSH(&query->steps, made, status) || !lm_query_descend(query)) {
        return false;
    }
    bool ok = compile_inputs(made) && compile_own_part(made);
    query->depth--;
    return ok;
}

bool lm_step_add_node(lm_plan_step *step, const lamina_expr *expr, lm_node **node) {
    if (!lm_node_compile(step->query, expr, node)) return false;
    step->parameters |= (*node)->parameters;
    step->serial |= (*node)->serial;
    step->is_volatile |= (*node)->is_volatile;
    if ((*node)->argument_count == 0 && (*node)->plan == NULL && expr->kind != LAMINA_EXPR_HOST) return true;
    struct lm_node_link *link = NULL;
    if (!LM_COMPILED_NEW(step->query, link, 1)) return false;
    *link = (struct lm_node_link){*node, step->nodes};
    step->nodes = link;
    return true;
}

bool lm_step_add_nodes(lm_plan_step *step, const lamina_expr *const *exprs, size_t count, lm_node ***nodes) {
    if (!LM_COMPILED_NEW(step->query, *nodes, count)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!lm_step_add_node(step, exprs[i], &(*nodes)[i])) return false;
    }
    return true;
}

static uint64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

lm_stopwatch lm_stopwatch_start(const lm_worker *worker) {
    return (lm_stopwatch){worker->query->options.timed ? nanoseconds_now() : 0, worker->timed};
}

void lm_stopwatch_stop(lm_stopwatch stopwatch, lm_worker *worker, lm_plan_step *step) {
    if (stopwatch.started == 0) return;
    uint64_t own = nanoseconds_now() - stopwatch.started - (worker->timed - stopwatch.timed);
    worker->timed += own;
    if (step != NULL) step->nanoseconds += own;
}

bool lm_step_prepare(lm_plan_step *step) {
    lm_worker *worker = &step->query->main;
    lm_stopwatch stopwatch = lm_stopwatch_start(worker);
    step->morsels = 1;
    step->work = 0;
    step->has_ending = false;
    lm_scratch_reset(&lm_main_stream(step)->scratch);
    bool ok = step->methods->prepare(step);
    lm_stopwatch_stop(stopwatch, worker, step);
    return ok;
}

bool lm_step_prepare_input(lm_plan_step *step) {
    lm_plan_step *input = step->inputs[0];
    if (!lm_step_prepare(input)) return false;
    step->morsels = input->morsels;
    step->work = step->serial ? 0 : input->work;
    step->has_ending = input->has_ending;
    return true;
}

bool lm_stream_rewind_input(lm_stream *stream, lm_span_of_morsels span) {
    return lm_stream_rewind(lm_stream_input(stream, 0), span);
}

bool lm_step_begin(lm_plan_step *step) {
    return lm_step_prepare(step) && lm_stream_rewind(lm_main_stream(step), LM_EVERY_MORSEL);
}

bool lm_stream_next(lm_stream *stream, lm_batch *batch) {
    lm_plan_step *step = stream->step;
    *batch = (lm_batch){0};
    if (!lm_not_interrupted(step->query, stream->scratch.status)) return false;
    lm_scratch_reset(&stream->scratch);
    if (!step->query->options.timed) return step->methods->next(stream, batch);
    lm_stopwatch stopwatch = lm_stopwatch_start(stream->worker);
    bool ok = step->methods->next(stream, batch);
    lm_stopwatch_stop(stopwatch, stream->worker, step);
    step->rows += batch->count;
    return ok;
}

void lm_stream_release(lm_stream *stream) {
    if (stream->step->methods->release_stream != NULL) stream->step->methods->release_stream(stream);
    lm_scratch_shrink(&stream->scratch);
}

void lm_step_offer_spool(lm_plan_step *step, const lm_spool *spool) {
    step->morsels = lm_spool_pieces(spool);
    step->work = lm_spool_rows(spool);
    step->has_ending = false;
}

void lm_spool_stream_rewind(lm_stream *stream, const lm_spool *spool, lm_span_of_morsels span) {
    lm_spool_stream *self = (lm_spool_stream *)stream;
    size_t pieces = lm_spool_pieces(spool);
    self->spool = spool;
    self->piece = span.first;
    self->end = span.end < pieces ? span.end : pieces;
}

bool lm_spool_stream_next(lm_stream *stream, lm_batch *batch) {
    lm_spool_stream *self = (lm_spool_stream *)stream;
    return self->piece >= self->end || lm_spool_read(self->spool, &stream->scratch, self->piece++, batch);
}
