#include "query/function.h"

static const lm_function *find_function(const char *name) {
    const lm_function *const lists[] = {lm_logic_functions, lm_number_functions, lm_time_functions,
                                        lm_text_functions, lm_pattern_functions};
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
    if (function->form == lm_in_form && !LM_COMPILED_NEW(query, node->members, 1)) return false;
    return function->close == NULL || give_slot(query, node);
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
    if (expr->kind == LAMINA_EXPR_CONSTANT) node->value = lm_scalar_import(&expr->value);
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

void lm_node_hold(lamina_query *query, lm_node *node) {
    if (node->holds) return;
    node->holds = true;
    node->next_holder = query->holders;
    query->holders = node;
}

void lm_release_holders(lamina_query *query) {
    for (lm_node *node = query->holders; node != NULL; node = node->next_holder) {
        lm_scalar_disown(&node->value);
        node->known_at = 0;
        node->holds = false;
        if (node->members == NULL) continue;
        lm_keys_free(&node->members->keys);
        free(node->members->incomplete.items);
        *node->members = (lm_members){0};
    }
    query->holders = NULL;
}

void lm_worker_release_slots(lm_worker *worker) {
    for (size_t i = 0; i < worker->query->slotted.count; i++) {
        const lm_node *node = worker->query->slotted.items[i];
        if (worker->slots[i].state != NULL) node->function->close(node, worker->slots[i].state);
        worker->slots[i].state = NULL;
    }
}

bool lm_fail_in_node(const lm_node *node, lamina_status *status) {
    return node->expr->label == NULL ? false : lm_fail_in(status, "%s", node->expr->label);
}
