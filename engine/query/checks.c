#include "query/checks.h"

#include "lamina_query.h"

enum { NULL_NODE, VALUE_NODE, COLUMN_NODE, CAST_NODE, CALL_NODE, PROVIDED_NODE };
enum { MOST_DEPTH = 1000 };

static _Atomic(const lamina_host_function *) the_provider;

void lamina_provide_functions(const lamina_host_function *provider) {
    atomic_store(&the_provider, provider);
}

/* A query of one row, whose parameters are the check's columns. */
typedef struct {
    const lm_schema *schema;
    const lm_row_check *check;
    lm_parser program;
    lm_arena arena;
    const lamina_expr *test;
    lamina_plan plan;
    const lamina_plan *root;
    lamina_query *query;
    lamina_cursor *cursor;
} evaluation;

static bool refuse_program(lamina_status *status) {
    return lm_fail(status, LAMINA_CORRUPT, "its program is damaged");
}

static lm_bytes take_text(lm_parser *program) {
    return lm_take(program, lm_take_ordered(program));
}

static bool read_value(evaluation *self, lamina_expr *expr, lamina_status *status) {
    lm_bytes text = take_text(&self->program);
    lamina_value spelt = lamina_string(text.data, text.size);
    if (expr->type.kind == LAMINA_BINARY) spelt.type = expr->type;
    char *room = NULL;
    return LM_ARENA_NEW(&self->arena, room, LAMINA_TEXT_SIZE, status) &&
           lamina_query_cast(&spelt, expr->type, LAMINA_CAST, &expr->value, room, status) == LAMINA_OK;
}

static bool read_column(evaluation *self, lamina_expr *expr, lamina_status *status) {
    expr->kind = LAMINA_EXPR_PARAMETER;
    expr->index = lm_take_ordered(&self->program);
    if (expr->index >= self->check->count) return refuse_program(status);
    const lm_column *column = lm_schema_column(self->schema, self->check->column_ids[expr->index]);
    return lm_type_equal(column->declared.type, expr->type) || refuse_program(status);
}

static bool read_name(evaluation *self, const char **name, lamina_status *status) {
    lm_bytes text = take_text(&self->program);
    char *terminated = NULL;
    if (!LM_ARENA_NEW(&self->arena, terminated, text.size + 1, status)) return false;
    if (text.size > 0) memcpy(terminated, text.data, text.size);
    *name = terminated;
    return true;
}

static bool read_argument_count(evaluation *self, lamina_expr *expr, lamina_status *status) {
    expr->argument_count = lm_take_ordered(&self->program);
    return expr->argument_count <= self->program.rest.size || refuse_program(status);
}

static bool read_function(evaluation *self, lamina_expr *expr, lamina_status *status) {
    expr->kind = LAMINA_EXPR_CALL;
    return read_name(self, &expr->function, status) && read_argument_count(self, expr, status);
}

static bool read_provided_call(evaluation *self, lamina_expr *expr, lamina_status *status) {
    lamina_provided_call *call = NULL;
    lamina_host_function *host = NULL;
    if (!LM_ARENA_NEW(&self->arena, call, 1, status) || !LM_ARENA_NEW(&self->arena, host, 1, status))
        return false;
    if (!read_name(self, &call->name, status) || !read_name(self, &call->body, status)) return false;
    if (!read_argument_count(self, expr, status)) return false;
    const lamina_host_function *provider = atomic_load(&the_provider);
    if (provider == NULL) {
        return lm_fail(status, LAMINA_INVALID,
                       "only a program that has loaded Lamina's Lua module can compute %s()", call->name);
    }
    call->type = expr->type;
    call->argument_count = expr->argument_count;
    *host = *provider;
    host->data = call;
    expr->kind = LAMINA_EXPR_HOST;
    expr->host = host;
    return true;
}

static bool read_node(evaluation *self, int depth, const lamina_expr **node, lamina_status *status) {
    lm_parser *program = &self->program;
    lamina_expr *expr = NULL;
    if (!LM_ARENA_NEW(&self->arena, expr, 1, status)) return false;
    *node = expr;
    uint8_t kind = lm_take_byte(program);
    expr->type.kind = lm_take_byte(program);
    expr->type.precision = lm_take_byte(program);
    expr->type.scale = lm_take_byte(program);
    bool has_type = expr->type.kind == LAMINA_ANY || lm_type_valid(expr->type);
    if (program->failed || !has_type || kind > PROVIDED_NODE || depth > MOST_DEPTH)
        return refuse_program(status);
    if (kind == NULL_NODE) return true;
    if (kind == VALUE_NODE) return read_value(self, expr, status);
    if (kind == COLUMN_NODE) return read_column(self, expr, status);
    if (kind == CAST_NODE) {
        expr->kind = LAMINA_EXPR_CAST;
        expr->mode = (lamina_cast_mode)(lm_take_byte(program) % (LAMINA_EXACT_CAST + 1));
        expr->argument_count = 1;
    } else if (!(kind == CALL_NODE ? read_function : read_provided_call)(self, expr, status)) {
        return false;
    }
    const lamina_expr **arguments = NULL;
    if (!LM_ARENA_NEW(&self->arena, arguments, expr->argument_count, status)) return false;
    expr->arguments = arguments;
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!read_node(self, depth + 1, &arguments[i], status)) return false;
    }
    return true;
}

static bool open_check(const lm_schema *schema, const lm_row_check *check, void **state,
                       lamina_status *status) {
    static const lamina_run_options options;
    evaluation *self = NULL;
    if (!LM_NEW(self, 1, status)) return false;
    *state = self;
    *self = (evaluation){.schema = schema, .check = check, .program.rest = check->program};
    if (!read_node(self, 0, &self->test, status)) return false;
    if (!lm_parser_done(&self->program, "its program", status)) return false;
    if (self->test->type.kind != LAMINA_BOOLEAN) return refuse_program(status);
    self->plan = (lamina_plan){.kind = LAMINA_PLAN_VALUES,
                               .types = &self->test->type,
                               .width = 1,
                               .expressions = &self->test,
                               .expression_count = 1,
                               .row_count = 1};
    self->root = &self->plan;
    return lamina_query_open(&self->root, 1, check->count, NULL, &self->query, status) == LAMINA_OK &&
           lamina_query_start(self->query, &options, status) == LAMINA_OK &&
           lamina_query_cursor(self->query, 0, &self->cursor, status) == LAMINA_OK;
}

static bool test(void *state, const lamina_value *values, bool *passes, lamina_status *status) {
    const evaluation *self = state;
    const lamina_value *row = NULL;
    if (lamina_cursor_rewind(self->cursor, 0, values, self->check->count, status) != LAMINA_OK) return false;
    if (lamina_cursor_next(self->cursor, &row, status) != LAMINA_OK) return false;
    lm_assert(row != NULL);
    *passes = lm_is_null(row) || row->integer != 0;
    return true;
}

static void close_check(void *state) {
    evaluation *self = state;
    if (self == NULL) return;
    if (self->query != NULL) lamina_query_stop(self->query);
    lamina_query_close(self->query);
    lm_arena_free(&self->arena);
    free(self);
}

const lm_evaluator lm_check_evaluator = {open_check, test, close_check};
