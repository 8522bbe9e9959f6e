/* The operator that groups. Each share of the input has a grouper of its own, and the first absorbs the
 * others. */
#include "query/drain.h"
#include "query/grouper.h"
#include "query/node.h"

typedef struct {
    lm_plan_step step;
    lm_grouping grouping;
    lm_node **inputs; /* For each column of the grouping's input. */
    lm_spool groups;
    uint64_t known_at;
} aggregate;

static bool add_input(aggregate *self, const lamina_expr *expr) {
    size_t column = self->grouping.input_width++;
    if (!lm_step_add_node(&self->step, expr, &self->inputs[column])) return false;
    ((lamina_type *)self->grouping.input_types)[column] = expr->type;
    return true;
}

static bool compile_measure(aggregate *self, const lamina_measure_plan *plan, lm_measure *measure,
                            lm_grouping *pairing) {
    lamina_query *query = self->step.query;
    if (!lm_measure_bind(plan, measure, lm_query_status(query))) return false;
    for (size_t i = 0; i < plan->argument_count; i++) {
        if (!add_input(self, plan->arguments[i])) return false;
    }
    if (plan->filter != NULL && !add_input(self, plan->filter)) return false;
    if (!plan->distinct) return true;
    lamina_type *types = NULL;
    size_t width = 1 + plan->argument_count;
    if (!LM_COMPILED_NEW(query, types, width)) return false;
    types[0] = LM_BIGINT_TYPE;
    for (size_t i = 1; i < width; i++) types[i] = plan->arguments[i - 1]->type;
    *pairing = (lm_grouping){&self->step, types, width, .key_count = width};
    return true;
}

static bool compile(lm_plan_step *step) {
    aggregate *self = (aggregate *)step;
    const lamina_plan *plan = step->plan;
    size_t most_inputs = plan->expression_count;
    for (size_t i = 0; i < plan->measure_count; i++) most_inputs += plan->measures[i].argument_count + 1;
    lamina_type *types = NULL;
    lm_measure *measures = NULL;
    lm_grouping *pairings = NULL;
    if (!lm_plan_is_sound(step, plan->width == plan->expression_count + plan->measure_count) ||
        !LM_COMPILED_NEW(step->query, self->inputs, most_inputs) ||
        !LM_COMPILED_NEW(step->query, types, most_inputs) ||
        !LM_COMPILED_NEW(step->query, measures, plan->measure_count) ||
        !LM_COMPILED_NEW(step->query, pairings, plan->measure_count)) {
        return false;
    }
    self->grouping =
        (lm_grouping){step, types, 0, plan->expression_count, measures, plan->measure_count, pairings};
    self->groups = lm_spool_for(step, plan->types, plan->width);
    for (size_t i = 0; i < plan->expression_count; i++) {
        if (!add_input(self, plan->expressions[i])) return false;
    }
    for (size_t i = 0; i < plan->measure_count; i++) {
        if (!compile_measure(self, &plan->measures[i], &measures[i], &pairings[i])) return false;
    }
    return true;
}

/* The arguments only run on the rows that pass the filter, which comes after them. The other rows get the
 * values of any of those, which nobody reads. */
static bool evaluate_filtered(const lm_frame *frame, lm_node *const *nodes, size_t argument_count,
                              lm_array *columns) {
    uint32_t *passed = NULL;
    uint32_t *places = NULL;
    if (!lm_evaluate(frame, nodes[argument_count], &columns[argument_count]) ||
        !LM_TAKE(frame->scratch, passed, frame->count) ||
        !LM_TAKE_ZEROED(frame->scratch, places, frame->count)) {
        return false;
    }
    uint32_t count = lm_array_true_rows(&columns[argument_count], frame->count, passed);
    lm_frame narrower;
    if (count > 0 && !lm_frame_narrow(frame, passed, count, &narrower)) return false;
    for (uint32_t i = 0; i < count; i++) places[passed[i]] = i;
    for (size_t i = 0; i < argument_count; i++) {
        columns[i] = lm_array_null(nodes[i]->expr->type);
        if (count > 0 && !lm_evaluate(&narrower, nodes[i], &columns[i])) return false;
    }
    return lm_arrays_select(frame->scratch, columns, argument_count, places, frame->count);
}

static bool take_rows(void *share, lm_stream *from, lm_batch *batch) {
    lm_grouper *grouper = share;
    const lm_grouping *grouping = grouper->grouping;
    lm_node *const *nodes = ((const aggregate *)grouping->step)->inputs;
    const lm_frame frame = lm_splitting_frame_of(from, batch);
    lm_batch input = {.count = batch->count};
    size_t column = 0;
    if (!LM_TAKE(frame.scratch, input.columns, grouping->input_width)) return false;
    for (; column < grouping->key_count; column++) {
        if (!lm_evaluate(&frame, nodes[column], &input.columns[column])) return false;
    }
    for (size_t i = 0; i < grouping->measure_count; i++) {
        const lamina_measure_plan *plan = grouping->measures[i].plan;
        if (plan->filter != NULL) {
            if (!evaluate_filtered(&frame, nodes + column, plan->argument_count, input.columns + column))
                return false;
            column += plan->argument_count + 1;
            continue;
        }
        for (size_t end = column + plan->argument_count; column < end; column++) {
            if (!lm_evaluate(&frame, nodes[column], &input.columns[column])) return false;
        }
    }
    return lm_grouper_add(grouper, frame.scratch, &input);
}

static bool keep_groups(void *spool, lm_scratch *scratch, lm_batch *groups) {
    return lm_spool_add(spool, scratch, groups);
}

static bool group_shares(aggregate *self, unsigned share_count, bool *overflowed) {
    lm_scratch *scratch = &lm_main_stream(&self->step)->scratch;
    lm_grouper *groupers = NULL;
    if (!LM_TAKE(scratch, groupers, share_count)) return false;
    for (unsigned i = 0; i < share_count; i++)
        groupers[i] = (lm_grouper){&self->grouping, .may_spill = share_count == 1};
    bool ok = lm_drain(self->step.inputs[0], share_count,
                       &(lm_sink){&self->step, groupers, sizeof *groupers, take_rows});
    *overflowed = groupers[0].overflowed;
    for (unsigned i = 1; i < share_count; i++) {
        *overflowed |= groupers[i].overflowed;
        ok = ok && lm_grouper_absorb(&groupers[0], scratch, &groupers[i]);
        lm_grouper_free(&groupers[i]);
    }
    ok = ok && lm_grouper_finish(&groupers[0], scratch, keep_groups, &self->groups);
    lm_grouper_free(&groupers[0]);
    return ok;
}

static void release(lm_plan_step *step) {
    aggregate *self = (aggregate *)step;
    lm_spool_free(&self->groups);
    self->known_at = 0;
}

/* Shares cannot spill, as one might hold a group that another has written out. If they need to, one thread
 * starts again, which loses no more work than fills the budget. */
static bool prepare(lm_plan_step *step) {
    aggregate *self = (aggregate *)step;
    if (!lm_still_known(step->query, self->known_at, step->parameters)) {
        unsigned share_count = 1;
        bool overflowed = false;
        release(step);
        if (!lm_drain_prepare(step, step->inputs[0], &share_count)) return false;
        if (!group_shares(self, share_count, &overflowed) &&
            !(overflowed && lm_step_prepare(step->inputs[0]) && group_shares(self, 1, &overflowed))) {
            return false;
        }
        self->known_at = step->query->clock;
    }
    lm_step_offer_spool(step, &self->groups);
    return true;
}

static bool rewind_groups(lm_stream *stream, lm_span_of_morsels span) {
    lm_spool_stream_rewind(stream, &((aggregate *)stream->step)->groups, span);
    return true;
}

const lm_operator lm_aggregate_operator = {sizeof(aggregate), sizeof(lm_spool_stream), .compile = compile,
                                           prepare,           rewind_groups,           lm_spool_stream_next,
                                           .release = release};
