/* Comparisons, and the forms that choose among their arguments. */
#include "query/function.h"

static bool compare(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    int order = lm_scalar_compare(&arguments[0], &arguments[1]);
    int outcome = order < 0 ? LM_LESS : order > 0 ? LM_GREATER : LM_EQUAL;
    *result = lm_integer_scalar(LM_BOOLEAN_TYPE, (call->variant & outcome) != 0);
    return true;
}

static bool is(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    if (!lm_is_null(&arguments[0]) && !lm_is_null(&arguments[1])) return compare(call, arguments, result);
    *result = lm_integer_scalar(LM_BOOLEAN_TYPE, lm_is_null(&arguments[0]) == lm_is_null(&arguments[1]));
    return true;
}

static bool is_null(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    *result = lm_integer_scalar(call->type, lm_is_null(arguments));
    return true;
}

static bool negation(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    *result = lm_integer_scalar(call->type, arguments->integer == 0);
    return true;
}

static bool extreme(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    for (const lamina_value *value = arguments; value < arguments + call->argument_count; value++) {
        if (lm_is_null(value)) continue;
        if (lm_is_null(result) || (lm_scalar_compare(value, result) > 0 ? 1 : -1) == call->variant)
            *result = *value;
    }
    return true;
}

LM_VECTORISED void count_up(uint32_t *rows, uint32_t count) {
    for (uint32_t row = 0; row < count; row++) rows[row] = row;
}

static bool every_row(const lm_frame *frame, uint32_t **rows) {
    if (!LM_TAKE(frame->scratch, *rows, frame->count)) return false;
    count_up(*rows, frame->count);
    return true;
}

/* Works a node out for some rows, which the array may go on borrowing. */
static bool evaluate_on(const lm_frame *frame, const uint32_t *rows, uint32_t count, lm_node *node,
                        lm_array *result) {
    lm_frame narrower;
    return lm_frame_narrow(frame, rows, count, &narrower) && lm_evaluate(&narrower, node, result);
}

/* ---- AND and OR ---------------------------------------------------------------------------------- */

/* With this order of truths AND takes the least, and OR the greatest. */
enum { FALSE_RANK, UNKNOWN_RANK, TRUE_RANK };

LM_VECTORISED void rank_truths(const lm_array *flat, uint32_t count, uint8_t *restrict ranks) {
    const int64_t *words = flat->words;
    const uint8_t *nulls = flat->nulls;
    for (size_t row = 0; row < count; row++) ranks[row] = (uint8_t)(words[row] * TRUE_RANK);
    for (size_t row = 0; nulls != NULL && row < count; row++)
        ranks[row] = nulls[row] != 0 ? UNKNOWN_RANK : ranks[row];
}

static bool truth_ranks(lm_scratch *scratch, lm_array test, uint32_t count, uint8_t **ranks) {
    uint8_t *of_item = NULL;
    if (test.size > count && !lm_array_flatten(scratch, &test, count)) return false;
    if (!LM_TAKE(scratch, of_item, test.size)) return false;
    rank_truths(&test, test.size, of_item);
    uint8_t *of_row = NULL;
    *ranks = of_item;
    if (test.codes == NULL) return true;
    if (!LM_TAKE(scratch, of_row, count)) return false;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) of_row[row] = of_item[test.codes[row]];
    *ranks = of_row;
    return true;
}

static inline uint8_t connect(uint8_t left, uint8_t right, uint8_t decisive) {
    uint8_t least = left < right ? left : right;
    return decisive == FALSE_RANK ? least : (uint8_t)(left + right - least);
}

LM_VECTORISED void connect_all(uint8_t *restrict ranks, const uint8_t *others, uint8_t decisive,
                               uint32_t count) {
    for (size_t row = 0; row < count; row++) ranks[row] = connect(ranks[row], others[row], decisive);
}

LM_VECTORISED bool split_ranks(const uint8_t *ranks, uint32_t count, int64_t *restrict words,
                               uint8_t *restrict nulls) {
    uint8_t any_null = 0;
    for (size_t row = 0; row < count; row++) words[row] = ranks[row] / TRUE_RANK;
    for (size_t row = 0; row < count; row++) any_null |= nulls[row] = ranks[row] & UNKNOWN_RANK;
    return any_null != 0;
}

/* Runs one more argument on the rows that are open. `*decided` tells that there were none. */
static bool connect_open_rows(const lm_frame *frame, lm_node *argument, uint8_t decisive, uint8_t *ranks,
                              bool *decided) {
    uint32_t *open = NULL;
    uint32_t count = 0;
    if (!LM_TAKE(frame->scratch, open, frame->count)) return false;
    for (uint32_t row = 0, end = frame->count; row < end; row++) {
        open[count] = row;
        count += ranks[row] != decisive;
    }
    *decided = count == 0;
    if (*decided) return true;
    lm_array test;
    uint8_t *others = NULL;
    if (!evaluate_on(frame, open, count, argument, &test) ||
        !truth_ranks(frame->scratch, test, count, &others)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) ranks[open[i]] = connect(ranks[open[i]], others[i], decisive);
    return true;
}

static bool connective(const lm_frame *frame, lm_node *node, lm_array *result) {
    uint8_t decisive = (uint8_t)node->function->variant;
    uint8_t *ranks = NULL;
    lm_array test;
    bool decided = false;
    if (!lm_evaluate(frame, node->arguments[0], &test) ||
        !truth_ranks(frame->scratch, test, frame->count, &ranks))
        return false;
    for (size_t i = 1; !decided && i < node->argument_count; i++) {
        lm_node *argument = node->arguments[i];
        uint8_t *others = NULL;
        if (!argument->cheap) {
            if (!connect_open_rows(frame, argument, decisive, ranks, &decided)) return false;
            continue;
        }
        if (!lm_evaluate(frame, argument, &test) || !truth_ranks(frame->scratch, test, frame->count, &others))
            return false;
        connect_all(ranks, others, decisive, frame->count);
    }
    int64_t *words = NULL;
    uint8_t *nulls = NULL;
    if (!LM_TAKE(frame->scratch, words, frame->count) || !LM_TAKE(frame->scratch, nulls, frame->count))
        return false;
    bool has_nulls = split_ranks(ranks, frame->count, words, nulls);
    *result = (lm_array){.type = LM_BOOLEAN_TYPE,
                         .size = frame->count,
                         .words = words,
                         .nulls = has_nulls ? nulls : NULL,
                         .bounds = {0, 1}};
    return true;
}

bool lm_evaluate_test(const lm_frame *frame, lm_node *node, uint32_t **rows, uint32_t *count) {
    bool is_and = node->function != NULL && node->function->form == connective &&
                  node->function->variant == FALSE_RANK && !node->constant && !node->shared;
    if (!is_and) {
        lm_array test;
        if (!lm_evaluate(frame, node, &test) || !LM_TAKE(frame->scratch, *rows, frame->count)) return false;
        *count = lm_array_true_rows(&test, frame->count, *rows);
        return true;
    }
    /* Here NULL is as good as false, so each argument runs only on the rows that have passed so far. */
    if (!lm_evaluate_test(frame, node->arguments[0], rows, count)) return false;
    for (size_t i = 1; *count > 0 && i < node->argument_count; i++) {
        lm_frame narrower;
        uint32_t *passed = NULL;
        if (!lm_frame_narrow(frame, *rows, *count, &narrower) ||
            !lm_evaluate_test(&narrower, node->arguments[i], &passed, count)) {
            return false;
        }
        lm_gather_codes(*rows, passed, *count, passed);
        *rows = passed;
    }
    return true;
}

/* ---- CASE and coalesce --------------------------------------------------------------------------- */

/* A result that is put together from those of branches. Each adds its items, and points its rows at them. */
typedef struct {
    lm_scratch *scratch;
    uint32_t *codes;
    lm_array *branches;
    size_t branch_count;
    uint32_t size;
} assembly;

static bool start_assembly(const lm_frame *frame, const lm_node *node, assembly *self) {
    size_t most = node->argument_count < frame->count ? node->argument_count : frame->count;
    *self = (assembly){.scratch = frame->scratch};
    return LM_TAKE(frame->scratch, self->codes, frame->count) &&
           LM_TAKE(frame->scratch, self->branches, most);
}

static bool add_branch(assembly *self, lm_array branch, const uint32_t *rows, uint32_t count) {
    uint32_t *codes = self->codes;
    uint32_t first = self->size;
    if (branch.size > count && !lm_array_flatten(self->scratch, &branch, count)) return false;
    for (uint32_t i = 0; i < count; i++) codes[rows[i]] = first + lm_array_item(&branch, i);
    self->size += branch.size;
    self->branches[self->branch_count++] = branch;
    return true;
}

static bool finish_assembly(const assembly *self, lamina_type type, lm_array *result) {
    *result =
        (lm_array){.type = type, .size = self->size, .codes = self->codes, .bounds = self->branches->bounds};
    bool has_nulls = false;
    for (const lm_array *branch = self->branches; branch < self->branches + self->branch_count; branch++) {
        result->boxed |= branch->boxed;
        has_nulls |= branch->nulls != NULL;
        result->bounds =
            lm_interval_with(lm_interval_with(result->bounds, branch->bounds.min), branch->bounds.max);
    }
    uint8_t *nulls = NULL;
    void *items =
        lm_scratch_take(self->scratch, self->size * (result->boxed ? sizeof(lamina_value) : sizeof(int64_t)));
    if (items == NULL || (has_nulls && !LM_TAKE_ZEROED(self->scratch, nulls, self->size))) return false;
    result->words = items;
    result->nulls = nulls;
    size_t first = 0;
    for (const lm_array *branch = self->branches; branch < self->branches + self->branch_count; branch++) {
        if (nulls != NULL && branch->nulls != NULL) memcpy(nulls + first, branch->nulls, branch->size);
        if (!result->boxed) memcpy((int64_t *)items + first, branch->words, branch->size * sizeof(int64_t));
        for (size_t i = 0; result->boxed && i < branch->size; i++) {
            ((lamina_value *)items)[first + i] = lm_item_value(branch, i);
        }
        first += branch->size;
    }
    return true;
}

/* Splits `rows` by `ranks`: those that are true go to `taken`, the others to `left`. */
static uint32_t split_rows(const uint32_t *rows, const uint8_t *ranks, uint32_t count,
                           uint32_t *restrict taken, uint32_t *restrict left) {
    size_t taken_count = 0;
    for (size_t i = 0; i < count; i++) {
        taken[taken_count] = left[i - taken_count] = rows[i];
        taken_count += ranks[i] == TRUE_RANK;
    }
    return (uint32_t)taken_count;
}

static bool choose_case(const lm_frame *frame, lm_node *node, lm_array *result) {
    assembly whole;
    uint32_t *open = NULL;
    uint32_t open_count = frame->count;
    if (!start_assembly(frame, node, &whole) || !every_row(frame, &open)) return false;
    for (size_t i = 0; open_count > 0; i += 2) {
        uint32_t *taken = open;
        uint32_t count = open_count;
        lm_array value;
        if (i + 1 < node->argument_count) {
            const uint32_t *tested = open;
            uint8_t *ranks = NULL;
            if (!evaluate_on(frame, tested, count, node->arguments[i], &value) ||
                !truth_ranks(frame->scratch, value, count, &ranks) ||
                !LM_TAKE(frame->scratch, taken, count) || !LM_TAKE(frame->scratch, open, count)) {
                return false;
            }
            count = split_rows(tested, ranks, count, taken, open);
        }
        open_count -= count;
        if (count == 0) continue;
        size_t branch = i + 1 < node->argument_count ? i + 1 : i;
        if (branch == node->argument_count) {
            value = lm_array_null(node->expr->type);
        } else if (!evaluate_on(frame, taken, count, node->arguments[branch], &value)) {
            return false;
        }
        if (count == frame->count) {
            *result = value;
            return true;
        }
        if (!add_branch(&whole, value, taken, count)) return false;
    }
    return finish_assembly(&whole, node->expr->type, result);
}

static bool coalesce(const lm_frame *frame, lm_node *node, lm_array *result) {
    assembly whole;
    uint32_t *open = NULL;
    uint32_t count = frame->count;
    if (!start_assembly(frame, node, &whole) || !every_row(frame, &open)) return false;
    for (size_t i = 0; count > 0; i++) {
        lm_array value;
        uint32_t *left = NULL;
        uint32_t left_count = 0;
        if (!evaluate_on(frame, open, count, node->arguments[i], &value) ||
            !LM_TAKE(frame->scratch, left, count)) {
            return false;
        }
        for (uint32_t row = 0; value.nulls != NULL && i + 1 < node->argument_count && row < count; row++) {
            left[left_count] = open[row];
            left_count += lm_array_is_null(&value, row);
        }
        if (count == frame->count && left_count == 0) {
            *result = value;
            return true;
        }
        /* A later branch points the rows that are NULL here at its own items. */
        if (left_count < count && !add_branch(&whole, value, open, count)) return false;
        open = left;
        count = left_count;
    }
    return finish_assembly(&whole, node->expr->type, result);
}

#define COMPARISON(name, orders)                                                                             \
    { name, 2, 2, compare, lm_compare_kernel, orders, .cheap = true }

const lm_function lm_logic_functions[] = {
    COMPARISON("=", LM_EQUAL),
    COMPARISON("<>", LM_LESS | LM_GREATER),
    COMPARISON("<", LM_LESS),
    COMPARISON("<=", LM_LESS | LM_EQUAL),
    COMPARISON(">", LM_GREATER),
    COMPARISON(">=", LM_GREATER | LM_EQUAL),
    {"and", 1, LM_ANY_NUMBER, .variant = FALSE_RANK, .cheap = true, .form = connective},
    {"or", 1, LM_ANY_NUMBER, .variant = TRUE_RANK, .cheap = true, .form = connective},
    {"not", 1, 1, negation, lm_not_kernel, .cheap = true},
    {"is", 2, 2, is, .variant = LM_EQUAL, .takes_nulls = true},
    {"is_null", 1, 1, is_null, lm_is_null_kernel, .takes_nulls = true, .cheap = true},
    {"case", 1, LM_ANY_NUMBER, .form = choose_case},
    {"coalesce", 1, LM_ANY_NUMBER, .form = coalesce},
    {"greatest", 1, LM_ANY_NUMBER, extreme, .variant = 1, .takes_nulls = true},
    {"least", 1, LM_ANY_NUMBER, extreme, .variant = -1, .takes_nulls = true},
    {0},
};
