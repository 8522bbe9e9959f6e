/* The small operators, which pass rows on as they come. */
#include "query/drain.h"
#include "query/node.h"

/* Any of them, with its `expressions` or its condition. */
typedef struct {
    lm_plan_step step;
    lm_node **nodes;
} simple_step;

static bool compile_expressions(lm_plan_step *step, size_t count) {
    const lamina_plan *plan = step->plan;
    return lm_plan_is_sound(step, plan->expression_count == count) &&
           lm_step_add_nodes(step, plan->expressions, count, &((simple_step *)step)->nodes);
}

static lm_node **nodes_of(const lm_stream *stream) {
    return ((simple_step *)stream->step)->nodes;
}

static bool has_width_of_inputs(const lm_plan_step *step) {
    bool sound = true;
    for (size_t i = 0; i < step->input_count; i++) sound &= step->plan->inputs[i]->width == step->plan->width;
    return lm_plan_is_sound(step, sound);
}

static bool prepare_nothing(lm_plan_step *step) {
    (void)step;
    return true;
}

/* ---- Values -------------------------------------------------------------------------------------- */

typedef struct {
    lm_stream stream;
    size_t row;
} values_stream;

static bool compile_values(lm_plan_step *step) {
    return compile_expressions(step, step->plan->row_count * step->plan->width);
}

static bool rewind_values(lm_stream *stream, lm_span_of_morsels span) {
    (void)span;
    ((values_stream *)stream)->row = 0;
    return true;
}

static bool next_values(lm_stream *stream, lm_batch *batch) {
    values_stream *self = (values_stream *)stream;
    const lamina_plan *plan = stream->step->plan;
    size_t rest = plan->row_count - self->row;
    uint32_t count =
        rest < stream->step->query->batch_rows ? (uint32_t)rest : stream->step->query->batch_rows;
    lamina_value *values = NULL;
    if (count == 0) return true;
    if (!LM_TAKE(&stream->scratch, values, count * plan->width) ||
        !LM_TAKE(&stream->scratch, batch->columns, plan->width)) {
        return false;
    }
    lm_node **node = nodes_of(stream) + self->row * plan->width;
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < plan->width; i++) {
            if (!lm_evaluate_one(stream, *node++, &values[i * count + row])) return false;
        }
    }
    for (size_t i = 0; i < plan->width; i++) {
        if (!lm_array_of_values(&stream->scratch, plan->types[i], values + i * count, count,
                                &batch->columns[i]))
            return false;
    }
    self->row += batch->count = count;
    return true;
}

const lm_operator lm_values_operator = {sizeof(simple_step), sizeof(values_stream), .compile = compile_values,
                                        prepare_nothing,     rewind_values,         .next = next_values};

/* ---- Filter and project -------------------------------------------------------------------------- */

static bool compile_filter(lm_plan_step *step) {
    return has_width_of_inputs(step) &&
           lm_step_add_nodes(step, &step->plan->condition, 1, &((simple_step *)step)->nodes);
}

static bool next_filtered(lm_stream *stream, lm_batch *batch) {
    lm_stream *input = lm_stream_input(stream, 0);
    for (;; lm_scratch_reset(&stream->scratch)) {
        uint32_t *rows = NULL;
        uint32_t count = 0;
        if (!lm_stream_next(input, batch)) return false;
        if (batch->count == 0) return true;
        const lm_frame frame = lm_splitting_frame_of(stream, batch);
        if (!lm_evaluate_test(&frame, *nodes_of(stream), &rows, &count)) {
            if (lm_stream_take_back(input, batch)) continue;
            return false;
        }
        if (count == 0) continue;
        if (count == batch->count) return true;
        batch->count = count;
        return lm_arrays_select(&stream->scratch, batch->columns, stream->step->plan->width, rows, count);
    }
}

const lm_operator lm_filter_operator = {sizeof(simple_step),  sizeof(lm_stream),     true,
                                        compile_filter,       lm_step_prepare_input, lm_stream_rewind_input,
                                        .next = next_filtered};

static bool compile_project(lm_plan_step *step) {
    return compile_expressions(step, step->plan->width);
}

static bool next_projected(lm_stream *stream, lm_batch *batch) {
    lm_stream *input = lm_stream_input(stream, 0);
    for (;; lm_scratch_reset(&stream->scratch)) {
        lm_array *results = NULL;
        if (!lm_stream_next(input, batch)) return false;
        if (batch->count == 0) return true;
        const lm_frame frame = lm_splitting_frame_of(stream, batch);
        if (lm_evaluate_all(&frame, nodes_of(stream), stream->step->plan->width, &results)) {
            batch->columns = results;
            return true;
        }
        if (!lm_stream_take_back(input, batch)) return false;
    }
}

const lm_operator lm_project_operator = {sizeof(simple_step),   sizeof(lm_stream),     true,
                                         compile_project,       lm_step_prepare_input, lm_stream_rewind_input,
                                         .next = next_projected};

/* ---- Limit --------------------------------------------------------------------------------------- */

typedef struct {
    lm_stream stream;
    uint64_t to_skip;
    uint64_t to_give;
} limit_stream;

static bool compile_limit(lm_plan_step *step) {
    return has_width_of_inputs(step) && compile_expressions(step, 2);
}

static bool rewind_limit(lm_stream *stream, lm_span_of_morsels span) {
    (void)span;
    limit_stream *self = (limit_stream *)stream;
    lamina_value most;
    lamina_value skipped;
    if (!lm_evaluate_one(stream, nodes_of(stream)[0], &most) ||
        !lm_evaluate_one(stream, nodes_of(stream)[1], &skipped)) {
        return false;
    }
    self->to_give = lm_is_null(&most) || most.integer < 0 ? INT64_MAX : (uint64_t)most.integer;
    self->to_skip = skipped.integer < 0 ? 0 : (uint64_t)skipped.integer;
    if (self->to_give == 0) return true;
    lm_plan_step *below = stream->step->inputs[0];
    while (below->plan->kind == LAMINA_PLAN_PROJECT) below = below->inputs[0];
    if (below->plan->kind == LAMINA_PLAN_SORT) lm_sort_expect(below, self->to_skip + self->to_give);
    bool is_exact = below->plan->kind == LAMINA_PLAN_SCAN;
    while (below->plan->kind == LAMINA_PLAN_PROJECT || below->plan->kind == LAMINA_PLAN_FILTER)
        below = below->inputs[0];
    if (below->plan->kind == LAMINA_PLAN_SCAN) lm_scan_expect(below, self->to_skip + self->to_give, is_exact);
    return lm_step_begin(stream->step->inputs[0]);
}

static bool next_limited(lm_stream *stream, lm_batch *batch) {
    limit_stream *self = (limit_stream *)stream;
    if (self->to_give == 0) return true;
    do {
        self->to_skip -= batch->count;
        if (!lm_stream_next(lm_stream_input(stream, 0), batch)) return false;
        if (batch->count == 0) return true;
    } while (batch->count <= self->to_skip);
    batch->count -= (uint32_t)self->to_skip;
    if (batch->count > self->to_give) batch->count = (uint32_t)self->to_give;
    for (size_t i = 0; i < stream->step->plan->width; i++) {
        batch->columns[i] = lm_array_from(&batch->columns[i], (uint32_t)self->to_skip, batch->count);
    }
    self->to_skip = 0;
    self->to_give -= batch->count;
    return true;
}

const lm_operator lm_limit_operator = {sizeof(simple_step), sizeof(limit_stream), .compile = compile_limit,
                                       prepare_nothing,     rewind_limit,         .next = next_limited};

/* ---- Concat -------------------------------------------------------------------------------------- */

typedef struct {
    lm_stream stream;
    size_t input;
    bool begun; /* An input is only prepared when its turn comes. */
} concat_stream;

static bool compile_concat(lm_plan_step *step) {
    return has_width_of_inputs(step);
}

static bool rewind_concat(lm_stream *stream, lm_span_of_morsels span) {
    (void)span;
    concat_stream *self = (concat_stream *)stream;
    self->input = 0;
    self->begun = false;
    return true;
}

static bool next_concatenated(lm_stream *stream, lm_batch *batch) {
    concat_stream *self = (concat_stream *)stream;
    for (; self->input < stream->step->input_count; self->input++, self->begun = false) {
        if (!self->begun && !lm_step_begin(stream->step->inputs[self->input])) return false;
        self->begun = true;
        if (!lm_stream_next(lm_stream_input(stream, self->input), batch)) return false;
        if (batch->count > 0) break;
        lm_scratch_shrink(&lm_stream_input(stream, self->input)->scratch);
    }
    return true;
}

const lm_operator lm_concat_operator = {
    sizeof(lm_plan_step), sizeof(concat_stream), .compile = compile_concat,
    prepare_nothing,      rewind_concat,         .next = next_concatenated};

/* ---- Share --------------------------------------------------------------------------------------- */

/* One use may still be reading when a parameter changes and another runs the input again. */
typedef struct {
    size_t references;
    lm_spool spool;
} shared_rows;

/* Each use of the plan is a step, and the first keeps the latest rows for all. */
typedef struct share_step {
    lm_plan_step step;
    struct share_step *first;
    shared_rows *reading;
    shared_rows *latest;
    uint64_t known_at;
} share_step;

static bool compile_share(lm_plan_step *step) {
    share_step *self = (share_step *)step;
    self->first = lm_compiled_find(step->query, step->plan);
    if (self->first != NULL) return true;
    self->first = self;
    return has_width_of_inputs(step) && lm_compiled_add(step->query, step->plan, self);
}

static void let_go(shared_rows **rows) {
    if (*rows != NULL && --(*rows)->references == 0) {
        lm_spool_free(&(*rows)->spool);
        free(*rows);
    }
    *rows = NULL;
}

static void release_share(lm_plan_step *step) {
    share_step *self = (share_step *)step;
    let_go(&self->reading);
    let_go(&self->latest);
    self->known_at = 0;
}

static bool prepare_share(lm_plan_step *step) {
    share_step *self = (share_step *)step;
    share_step *first = self->first;
    let_go(&self->reading);
    if (!lm_still_known(step->query, first->known_at, step->parameters)) {
        let_go(&first->latest);
        first->known_at = 0;
        if (!LM_NEW(first->latest, 1, lm_query_status(step->query))) return false;
        *first->latest = (shared_rows){1, lm_spool_for(step, step->plan->types, step->plan->width)};
        if (!lm_collect(step, step->inputs[0], &first->latest->spool)) return false;
        first->known_at = step->query->clock;
    }
    self->reading = first->latest;
    self->reading->references++;
    lm_step_offer_spool(step, &self->reading->spool);
    return true;
}

static bool rewind_share(lm_stream *stream, lm_span_of_morsels span) {
    lm_spool_stream_rewind(stream, &((share_step *)stream->step)->reading->spool, span);
    return true;
}

const lm_operator lm_share_operator = {
    sizeof(share_step), sizeof(lm_spool_stream), .compile = compile_share, prepare_share,
    rewind_share,       lm_spool_stream_next,    .release = release_share};
