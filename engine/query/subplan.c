/* Expressions that run a plan, and IN. */
#include "base/assert.h"
#include "query/function.h"

enum { MOST_BYTES_OF_ANSWERS = 4 << 20 };

static bool add_members(lm_members *members, lm_scratch *scratch, const lm_batch *batch) {
    uint32_t known = members->keys.count;
    lm_numbers numbers;
    if (!lm_keys_add(&members->keys, scratch, batch->columns, batch->count, &numbers)) return false;
    for (; known < members->keys.count; known++) {
        for (size_t column = 0; column < members->keys.width; column++) {
            const lamina_value value =
                lm_keys_value(&members->keys, known, column, batch->columns[column].type);
            if (!lm_is_null(&value)) continue;
            if (!LM_PUSH(&members->incomplete, known, scratch->status)) return false;
            break;
        }
    }
    return true;
}

static bool add_rows_of_plan(lm_members *members, lm_plan_step *plan) {
    lm_stream *stream = lm_main_stream(plan);
    lm_batch batch;
    if (!lm_step_begin(plan)) return false;
    do {
        if (!lm_stream_next(stream, &batch)) return false;
    } while (batch.count > 0 && add_members(members, &stream->scratch, &batch));
    return batch.count == 0;
}

static bool add_constant_candidates(const lm_frame *frame, lm_node *node) {
    for (size_t next = 1; next < node->argument_count;) {
        const lm_scratch mark = *frame->scratch;
        size_t most =
            node->argument_count - next < LM_BATCH_ROWS ? node->argument_count - next : LM_BATCH_ROWS;
        lamina_value *values = NULL;
        lm_array column;
        lm_batch batch = {0, &column};
        if (!LM_TAKE(frame->scratch, values, most)) return false;
        for (; next < node->argument_count && batch.count < most; next++) {
            if (!node->arguments[next]->constant) continue;
            if (!lm_evaluate(frame, node->arguments[next], &column)) return false;
            values[batch.count++] = lm_array_value(&column, 0);
        }
        if (batch.count > 0 && (!lm_array_of_values(frame->scratch, node->arguments[0]->expr->type, values,
                                                    batch.count, &column) ||
                                !add_members(node->members, frame->scratch, &batch))) {
            return false;
        }
        lm_scratch_return_to(frame->scratch, &mark);
    }
    return true;
}

static bool prepare_members(const lm_frame *frame, lm_node *node) {
    lamina_query *query = frame->worker->query;
    lm_members *members = node->members;
    if (lm_still_known(query, members->known_at, members->parameters)) return true;
    lm_assert(!query->threaded);
    lm_node_hold(query, node);
    lm_keys_free(&members->keys);
    members->keys.width = node->plan != NULL ? node->plan->plan->width : 1;
    members->incomplete.count = 0;
    members->known_at = 0;
    members->parameters = node->plan != NULL ? node->plan->parameters : 0;
    members->all_constant = true;
    for (size_t i = 1; node->plan == NULL && i < node->argument_count; i++) {
        members->parameters |= node->arguments[i]->parameters;
        members->all_constant &= node->arguments[i]->constant;
    }
    if (!(node->plan != NULL ? add_rows_of_plan(members, node->plan)
                             : add_constant_candidates(frame, node))) {
        return false;
    }
    members->known_at = query->clock;
    return true;
}

/* True unless the member differs from the row in a column where neither is NULL. */
static bool may_equal(const lm_keys *keys, uint32_t member, const lm_array *sought, uint32_t row) {
    for (size_t column = 0; column < keys->width; column++) {
        const lamina_value left = lm_array_value(&sought[column], row);
        const lamina_value right = lm_keys_value(keys, member, column, sought[column].type);
        if (!lm_is_null(&left) && !lm_is_null(&right) && lm_scalar_compare(&left, &right) != 0) return false;
    }
    return true;
}

static lamina_value membership(const lm_members *members, const lm_array *sought, uint32_t row,
                               uint32_t number) {
    bool complete = true;
    for (size_t column = 0; column < members->keys.width; column++)
        complete &= !lm_array_is_null(&sought[column], row);
    if (complete && number != LM_NONE) return lm_integer_scalar(LM_BOOLEAN_TYPE, true);
    size_t count = complete ? members->incomplete.count : members->keys.count;
    for (uint32_t i = 0; i < count; i++) {
        if (may_equal(&members->keys, complete ? members->incomplete.items[i] : i, sought, row))
            return (lamina_value){0};
    }
    return lm_integer_scalar(LM_BOOLEAN_TYPE, false);
}

static bool test_members(const lm_frame *frame, const lm_members *members, const lm_array *sought,
                         uint32_t count, lm_array *result) {
    lm_scratch *scratch = frame->scratch;
    lm_numbers numbers;
    lamina_value *truths = NULL;
    if (!lm_keys_find(&members->keys, scratch, sought, count, &numbers)) return false;
    const lm_cells *cells = numbers.of_row == NULL ? &numbers.cells : NULL;
    uint32_t tested = cells != NULL ? cells->sample_count : count;
    if (!LM_TAKE(scratch, truths, tested)) return false;
    for (uint32_t i = 0; i < tested; i++) {
        /* A row with a NULL may be compared with every member. */
        if (members->keys.width > 1 && !lm_not_interrupted(frame->worker->query, scratch->status))
            return false;
        truths[i] = cells != NULL ? membership(members, sought, cells->samples[i], numbers.of_sample[i])
                                  : membership(members, sought, i, numbers.of_row[i]);
    }
    return lm_array_of_values(scratch, LM_BOOLEAN_TYPE, truths, tested, result) &&
           (cells == NULL || lm_cells_spread(scratch, cells, count, result));
}

static bool test_varying_candidates(const lm_frame *frame, lm_node *node, const lm_array *sought,
                                    lm_array *result) {
    lamina_value *truths = NULL;
    if (!LM_TAKE(frame->scratch, truths, frame->count)) return false;
    for (uint32_t row = 0; row < frame->count; row++) truths[row] = lm_array_value(result, row);
    for (size_t i = 1; i < node->argument_count; i++) {
        lm_array candidates;
        if (node->arguments[i]->constant) continue;
        if (!lm_evaluate(frame, node->arguments[i], &candidates)) return false;
        for (uint32_t row = 0; row < frame->count; row++) {
            const lamina_value left = lm_array_value(sought, row);
            const lamina_value right = lm_array_value(&candidates, row);
            if (truths[row].integer != 0) continue;
            if (lm_is_null(&left) || lm_is_null(&right)) {
                truths[row] = (lamina_value){0};
            } else if (lm_scalar_compare(&left, &right) == 0) {
                truths[row] = lm_integer_scalar(LM_BOOLEAN_TYPE, true);
            }
        }
    }
    return lm_array_of_values(frame->scratch, LM_BOOLEAN_TYPE, truths, frame->count, result);
}

static bool in(const lm_frame *frame, lm_node *node, lm_array *result) {
    lm_array sought;
    return lm_evaluate(frame, node->arguments[0], &sought) && prepare_members(frame, node) &&
           test_members(frame, node->members, &sought, frame->count, result) &&
           (node->members->all_constant || test_varying_candidates(frame, node, &sought, result));
}

static bool run_for_value(const lm_frame *frame, const lm_node *node, lamina_value *value) {
    lm_stream *stream = lm_main_stream(node->plan);
    lm_batch batch;
    if (!lm_step_begin(node->plan) || !lm_stream_next(stream, &batch)) return false;
    if (node->expr->kind == LAMINA_EXPR_EXISTS) {
        *value = lm_integer_scalar(LM_BOOLEAN_TYPE, batch.count > 0);
        return true;
    }
    *value = batch.count == 0 ? (lamina_value){0} : lm_array_value(batch.columns, 0);
    if (batch.count == 1) {
        if (!lm_scalar_keep(frame->scratch, value) || !lm_stream_next(stream, &batch)) return false;
    }
    if (batch.count == 0) return true;
    lm_status_set(frame->scratch->status, LAMINA_INVALID, "the subquery has more than one row");
    return lm_fail_in_node(node, frame->scratch->status);
}

static bool run_for_row(const lm_frame *frame, lm_node *node, const lm_array *arguments, uint32_t row,
                        lamina_value *value) {
    size_t width = node->members != NULL ? node->plan->plan->width : 0;
    for (size_t i = width; i < node->argument_count; i++) {
        const lamina_value parameter = lm_array_value(&arguments[i], row);
        if (!lm_set_parameter(frame->worker->query, node->expr->index + i - width, &parameter)) return false;
    }
    if (node->members == NULL) return run_for_value(frame, node, value);
    const lm_scratch mark = *frame->scratch;
    const lm_batch all = {frame->count, (lm_array *)arguments};
    lm_batch sought;
    lm_array truth;
    if (!prepare_members(frame, node) || !lm_batch_select(frame->scratch, &all, width, &row, 1, &sought) ||
        !test_members(frame, node->members, sought.columns, 1, &truth)) {
        return false;
    }
    *value = lm_array_value(&truth, 0);
    lm_scratch_return_to(frame->scratch, &mark);
    return true;
}

static bool keep_answer(lm_answers *answers, uint32_t number, lamina_value value, lamina_status *status) {
    answers->byte_count += sizeof value + value.size;
    if (value.size > 0) {
        char *copy = lm_arena_allocate(&answers->bytes, value.size, status);
        if (copy == NULL) return false;
        value.bytes = memcpy(copy, value.bytes, value.size);
    }
    answers->values.items[number] = value;
    return true;
}

static int compare_turns(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Lists the first row of each new answer, in the low half of a turn. The rows of an IN that have the same
 * parameters take their turns together, so that its members are found once for them all. */
static bool list_turns(const lm_frame *frame, const lm_node *node, const lm_array *arguments,
                       const uint32_t *numbers, uint64_t **turns) {
    size_t width = node->members != NULL ? node->plan->plan->width : 0;
    lm_cells cells = {0};
    if (!LM_TAKE(frame->scratch, *turns, frame->count) ||
        (width > 0 && !lm_cells_find(frame->scratch, arguments + width, node->argument_count - width,
                                     frame->count, &cells))) {
        return false;
    }
    size_t count = 0;
    for (uint32_t row = 0; row < frame->count; row++) {
        if (numbers[row] == node->answers->values.count + count)
            (*turns)[count++] = (cells.of_row != NULL ? (uint64_t)cells.of_row[row] << 32 : 0) | row;
    }
    lm_assert(node->answers->values.count + count == node->answers->arguments.count);
    if (cells.of_row != NULL) qsort(*turns, count, sizeof **turns, compare_turns);
    return true;
}

/* Runs the plan only for arguments that are new, also among those of earlier batches. */
static bool run_for_new_rows(const lm_frame *frame, lm_node *node, const lm_array *arguments,
                             lm_array *result) {
    lamina_query *query = frame->worker->query;
    lamina_status *status = frame->scratch->status;
    lm_answers *answers = node->answers;
    size_t held = lm_keys_bytes(&answers->arguments) + answers->byte_count;
    if (held > MOST_BYTES_OF_ANSWERS || !lm_still_known(query, answers->known_at, node->plan->parameters))
        lm_answers_free(answers);
    lm_node_hold(query, node);
    answers->arguments.width = node->argument_count;
    answers->known_at = 0;
    lm_numbers numbers;
    uint64_t *turns = NULL;
    lamina_value *values = NULL;
    if (!lm_keys_add(&answers->arguments, frame->scratch, arguments, frame->count, &numbers) ||
        !lm_numbers_spread(frame->scratch, &numbers, frame->count) ||
        !list_turns(frame, node, arguments, numbers.of_row, &turns) ||
        !LM_TAKE(frame->scratch, values, frame->count)) {
        return false;
    }
    size_t count = answers->arguments.count - answers->values.count;
    if (!LM_RESERVE(&answers->values, count, status)) return false;
    answers->values.count += count;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)turns[i];
        if (!run_for_row(frame, node, arguments, row, &values[row]) ||
            !keep_answer(answers, numbers.of_row[row], values[row], status)) {
            return false;
        }
    }
    answers->known_at = query->clock;
    for (uint32_t row = 0; row < frame->count; row++) {
        values[row] = answers->values.items[numbers.of_row[row]];
        if (!lm_scalar_keep(frame->scratch, &values[row])) return false;
    }
    return lm_array_of_values(frame->scratch, node->expr->type, values, frame->count, result);
}

static bool run_subplan(const lm_frame *frame, lm_node *node, lm_array *result) {
    lm_array *arguments = NULL;
    if (!lm_evaluate_all(frame, node->arguments, node->argument_count, &arguments)) return false;
    if (node->members != NULL && node->argument_count == node->plan->plan->width) {
        return prepare_members(frame, node) &&
               test_members(frame, node->members, arguments, frame->count, result);
    }
    lm_assert(!frame->worker->query->threaded);
    if (node->answers != NULL) return run_for_new_rows(frame, node, arguments, result);
    lm_cells cells = {0};
    lamina_value *values = NULL;
    if (!node->plan->is_volatile &&
        !lm_cells_find(frame->scratch, arguments, node->argument_count, frame->count, &cells)) {
        return false;
    }
    uint32_t count = cells.of_row != NULL ? cells.sample_count : frame->count;
    if (!LM_TAKE(frame->scratch, values, count)) return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!run_for_row(frame, node, arguments, cells.of_row != NULL ? cells.samples[i] : i, &values[i]))
            return false;
    }
    return lm_array_of_values(frame->scratch, node->expr->type, values, count, result) &&
           (cells.of_row == NULL || lm_cells_spread(frame->scratch, &cells, frame->count, result));
}

const lm_function lm_subplan_function = {"a subplan", .form = run_subplan, .settle = prepare_members};

const lm_function lm_set_functions[] = {
    {"in", 1, LM_ANY_NUMBER, .form = in, .settle = prepare_members},
    {0},
};
