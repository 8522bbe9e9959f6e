/* Turns the caller's trees into steps and nodes. A plan has expressions, and an expression may have a plan.
 */
#include "query/function.h"

/* ---- Expressions --------------------------------------------------------------------------------- */

static const lm_function *find_function(const char *name) {
    const lm_function *const lists[] = {lm_logic_functions, lm_set_functions,  lm_number_functions,
                                        lm_time_functions,  lm_text_functions, lm_pattern_functions};
    for (size_t i = 0; name != NULL && i < LM_LENGTH(lists); i++) {
        for (const lm_function *function = lists[i]; function->name != NULL; function++) {
            if (function->name[0] == name[0] && strcmp(function->name, name) == 0) return function;
        }
    }
    return NULL;
}

static bool give_slot(lamina_query *query, lm_node *node) {
    if (node->slot != 0) return true;
    node->slot = (uint32_t)query->slotted.count + 1;
    return LM_PUSH(&query->slotted, node, lm_query_status(query));
}

static bool compile_arguments(lamina_query *query, lm_node *node) {
    const lamina_expr *expr = node->expr;
    if (!LM_COMPILED_NEW(query, node->arguments, expr->argument_count)) return false;
    node->argument_count = expr->argument_count;
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!lm_node_compile(query, expr->arguments[i], &node->arguments[i])) return false;
        const lm_node *argument = node->arguments[i];
        node->parameters |= argument->parameters;
        node->constant &= argument->constant;
        node->serial |= argument->serial;
        node->is_volatile |= argument->is_volatile;
        node->cheap &= argument->cheap && lm_type_storage(argument->expr->type) != LM_BYTES &&
                       argument->expr->type.kind != LAMINA_ANY;
    }
    return true;
}

static bool compile_call(lamina_query *query, lm_node *node, const lm_function *function) {
    lamina_status *status = lm_query_status(query);
    if (function == NULL)
        return lm_fail(status, LAMINA_INVALID, "there is no function '%s'", node->expr->function);
    if (node->argument_count < function->fewest_arguments ||
        node->argument_count > function->most_arguments) {
        return lm_fail(status, LAMINA_INVALID, "%s cannot take %zu arguments", function->name,
                       node->argument_count);
    }
    node->function = function;
    node->cheap &= function->cheap;
    if (function->settle != NULL && !LM_COMPILED_NEW(query, node->members, 1)) return false;
    return function->close == NULL || give_slot(query, node);
}

/* Equal keys may hide a difference that a subplan shows, as between 0.0 and -0.0, or 1 and 1.0. */
static bool can_keep_answers(const lm_node *node) {
    for (size_t i = 0; i < node->argument_count; i++) {
        const lamina_type type = node->arguments[i]->expr->type;
        if (lm_type_is_real(type) || type.kind == LAMINA_ANY) return false;
    }
    return node->serial && !node->constant && !node->plan->is_volatile;
}

static bool compile_subplan(lamina_query *query, lm_node *node) {
    const lamina_expr *expr = node->expr;
    if (!lm_step_compile(query, expr->plan, &node->plan)) return false;
    size_t sought = expr->kind == LAMINA_EXPR_IN_PLAN ? expr->plan->width : 0;
    if (!lm_plan_is_sound(node->plan, expr->kind == LAMINA_EXPR_EXISTS || expr->plan->width > 0) ||
        !lm_plan_is_sound(node->plan, sought <= node->argument_count)) {
        return false;
    }
    node->parameters |= node->plan->parameters;
    node->serial |= node->argument_count > sought;
    node->is_volatile |= node->plan->is_volatile;
    node->cheap = false;
    node->function = &lm_subplan_function;
    if (can_keep_answers(node) && !LM_COMPILED_NEW(query, node->answers, 1)) return false;
    return sought == 0 || LM_COMPILED_NEW(query, node->members, 1);
}

static bool compile_kind(lamina_query *query, lm_node *node) {
    const lamina_expr *expr = node->expr;
    switch (expr->kind) {
    case LAMINA_EXPR_CAST:
        return compile_call(query, node, &lm_cast_function);
    case LAMINA_EXPR_CALL:
        return compile_call(query, node, find_function(expr->function));
    case LAMINA_EXPR_HOST:
        node->constant &= !expr->host->is_volatile;
        node->serial |= expr->host->is_volatile;
        node->is_volatile |= expr->host->is_volatile;
        return compile_call(query, node, &lm_host_function);
    case LAMINA_EXPR_SCALAR:
    case LAMINA_EXPR_EXISTS:
    case LAMINA_EXPR_IN_PLAN:
        return compile_subplan(query, node);
    default:
        return lm_fail(lm_query_status(query), LAMINA_INVALID, "an expression is of no known kind");
    }
}

static bool compile_leaf(lamina_query *query, lm_node *node) {
    const lamina_expr *expr = node->expr;
    node->constant = expr->kind != LAMINA_EXPR_COLUMN;
    if (expr->kind == LAMINA_EXPR_CONSTANT) node->kept = (lm_kept){lm_scalar_import(&expr->value), true};
    if (expr->kind != LAMINA_EXPR_PARAMETER) return true;
    if (expr->index >= query->parameter_count) {
        return lm_fail(lm_query_status(query), LAMINA_INVALID, "there is no parameter %zu", expr->index);
    }
    node->parameters = lm_parameter_bit(query, expr->index);
    return true;
}

bool lm_node_compile(lamina_query *query, const lamina_expr *expr, lm_node **node) {
    if (expr == NULL) return lm_fail(lm_query_status(query), LAMINA_INVALID, "an expression is missing");
    bool is_leaf = expr->kind <= LAMINA_EXPR_PARAMETER;
    lm_node *made = *node = is_leaf ? NULL : lm_compiled_find(query, expr);
    if (made != NULL) {
        made->shared = !made->constant;
        return !made->shared || give_slot(query, made);
    }
    if (!LM_COMPILED_NEW(query, made, 1)) return false;
    *node = made;
    made->expr = expr;
    made->constant = made->cheap = true;
    if (is_leaf) return compile_leaf(query, made);
    if (!lm_query_descend(query)) return false;
    bool ok = compile_arguments(query, made) && compile_kind(query, made);
    query->depth--;
    made->serial &= !made->constant;
    query->varying_nodes += !made->constant;
    return ok && lm_compiled_add(query, expr, made);
}

/* ---- Plans --------------------------------------------------------------------------------------- */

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
    [LAMINA_PLAN_WINDOW] = {&lm_window_operator, 1},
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
