#include "plans.h"

#include "changes.h"
#include "function.h"
#include "step.h"
#include "values.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_PAGE_BYTES = 4096, MOST_PAGE_BYTES = 1 << 20, MOST_DEPTH = 4000, STACK_FOR_NODE = 16 };

/* ---- Memory ------------------------------------------------------------------------------------ */

typedef struct lq_page {
    struct lq_page *next;
    size_t used;
    size_t size;
    max_align_t bytes[];
} lq_page;

void *lq_plans_allocate(lua_State *L, lq_plans *plans, size_t count, size_t size) {
    size = (count * size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    lq_page *page = plans->pages;
    if (page == NULL || page->size - page->used < size) {
        size_t usual = plans->bytes < MOST_PAGE_BYTES ? plans->bytes + FIRST_PAGE_BYTES : MOST_PAGE_BYTES;
        size_t room = size > usual ? size : usual;
        page = calloc(1, sizeof *page + room);
        if (page == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
        *page = (lq_page){.next = plans->pages, .size = room};
        plans->pages = page;
        plans->bytes += room;
    }
    page->used += size;
    return (char *)page->bytes + page->used - size;
}

void lq_plans_free(lq_plans *plans) {
    for (lq_pool *pool = plans->pools; pool != NULL; pool = pool->next) lq_pool_close(pool);
    for (lq_page *page = plans->pages, *next = NULL; page != NULL; page = next) {
        next = page->next;
        free(page);
    }
}

/* ---- Fields ------------------------------------------------------------------------------------ */

typedef struct {
    lua_State *L;
    lq_plans *plans;
    int depth;
    /* Places on Lua's stack, for the expressions at hand. */
    int layout; /* The place of each column of the input, and the tree of each expression that has been read.
                 */
    int slots;
} reader;

#define NEW(self, pointer, count)                                                                            \
    ((pointer) = lq_plans_allocate((self)->L, (self)->plans, count, sizeof *(pointer)))

static const char *kept(reader *self, const char *bytes, size_t size) {
    return memcpy(lq_plans_allocate(self->L, self->plans, size + 1, 1), bytes, size);
}

static lq_pool *new_pool(reader *self) {
    lq_pool *pool = NULL;
    NEW(self, pool, 1);
    pthread_mutex_init(&pool->lock, NULL);
    pool->next = self->plans->pools;
    return self->plans->pools = pool;
}

/* These read a field of the table on top of the stack. */

static lua_Integer integer_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    lua_Integer integer = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return integer;
}

static bool flag_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

static const char *text_field(reader *self, const char *name) {
    size_t size = 0;
    lua_getfield(self->L, -1, name);
    const char *text = lua_tolstring(self->L, -1, &size);
    text = text == NULL ? NULL : kept(self, text, size);
    lua_pop(self->L, 1);
    return text;
}

static int choice_field(lua_State *L, const char *name, const char *const *choices) {
    lua_getfield(L, -1, name);
    int choice = luaL_checkoption(L, -1, NULL, choices);
    lua_pop(L, 1);
    return choice;
}

static lamina_type type_field(lua_State *L) {
    lua_getfield(L, -1, "type");
    lua_Integer code = integer_field(L, "code");
    lua_pop(L, 1);
    return (lamina_type){(uint8_t)code, (uint8_t)(code >> 8), (uint8_t)(code >> 16)};
}

/* Fills `item` from the table on top of the stack. */
typedef void item_reader(reader *self, void *item);

/* Reads the array that is on top of the stack. */
static void *read_array(reader *self, size_t item_size, item_reader *read, size_t *count) {
    *count = lua_rawlen(self->L, -1);
    char *items = lq_plans_allocate(self->L, self->plans, *count, item_size);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(self->L, -1, (lua_Integer)i + 1);
        read(self, items + i * item_size);
        lua_pop(self->L, 1);
    }
    return items;
}

static void *array_field(reader *self, const char *name, size_t item_size, item_reader *read, size_t *count) {
    lua_getfield(self->L, -1, name);
    void *items = read_array(self, item_size, read, count);
    lua_pop(self->L, 1);
    return items;
}

static void descend(reader *self) {
    if (++self->depth > MOST_DEPTH || !lua_checkstack(self->L, STACK_FOR_NODE))
        lb_raise(self->L, LAMINA_LIMIT, "the statement is nested too deeply");
}

/* ---- Expressions ------------------------------------------------------------------------------- */

static void read_plan(reader *self, void *item);
static void read_expr(reader *self, void *item);

static void read_constant(reader *self, lamina_expr *expr) {
    lamina_status status;
    char room[LAMINA_TEXT_SIZE];
    lua_getfield(self->L, -1, "value");
    lamina_value value = lb_to_value(self->L, -1, "a constant");
    if (value.type.kind == LAMINA_STRING && expr->type.kind == LAMINA_BINARY) value.type = expr->type;
    lb_try(self->L, lamina_query_cast(&value, expr->type, LAMINA_CAST, &expr->value, room, &status), &status);
    lamina_type type = expr->value.type;
    if (type.kind == LAMINA_STRING || type.kind == LAMINA_BINARY || type.precision > LAMINA_NARROW_PRECISION)
        expr->value.bytes = kept(self, expr->value.size > 0 ? expr->value.bytes : "", expr->value.size);
    lua_pop(self->L, 1);
}

/* Gives what the table at `index` has for the node on top of the stack, or -1. */
static lua_Integer place_in(lua_State *L, int index) {
    lua_pushvalue(L, -1);
    lua_Integer place = lua_rawget(L, index) == LUA_TNUMBER ? lua_tointeger(L, -1) : -1;
    lua_pop(L, 1);
    return place;
}

static void read_column(reader *self, lamina_expr *expr) {
    lua_Integer place = place_in(self->L, self->layout);
    if (place < 0) {
        expr->kind = LAMINA_EXPR_PARAMETER;
        place = place_in(self->L, self->slots);
    }
    if (place < 0) luaL_error(self->L, "a step reads a column that its input lacks");
    expr->index = (size_t)place;
}

static void read_parameter(reader *self, lamina_expr *expr) {
    expr->index = (size_t)integer_field(self->L, "number");
    if (expr->index >= self->plans->parameter_count) luaL_error(self->L, "a step reads an unknown parameter");
    self->plans->parameter_kinds[expr->index] = expr->type.kind;
}

static void read_function(reader *self, lamina_expr *expr) {
    lua_State *L = self->L;
    lq_function *function = NULL;
    NEW(self, function, 1);
    *function = (lq_function){.host.is_volatile = flag_field(L, "is_volatile"),
                              .pool = new_pool(self),
                              .name = text_field(self, "name"),
                              .type = expr->type,
                              .argument_count = expr->argument_count,
                              .never_null = flag_field(L, "never_null"),
                              .is_stored = flag_field(L, "is_stored")};
    lua_pushliteral(L, "SELECT ");
    lua_getfield(L, -2, "sql");
    lua_concat(L, 2);
    function->sql = kept(self, lua_tostring(L, -1), lua_rawlen(L, -1));
    lua_pop(L, 1);
    lq_function_install(function);
    expr->host = &function->host;
}

static void read_operation(reader *self, lamina_expr *expr) {
    static const char *const MODES[] = {[LAMINA_CAST] = "cast",
                                        [LAMINA_TRY_CAST] = "try",
                                        [LAMINA_ASSIGN] = "assign",
                                        [LAMINA_EXACT_CAST] = "exact",
                                        NULL};
    lua_State *L = self->L;
    descend(self);
    expr->arguments = read_array(self, sizeof *expr->arguments, read_expr, &expr->argument_count);
    expr->label = text_field(self, "label");
    if (expr->kind == LAMINA_EXPR_CAST) {
        expr->mode = (lamina_cast_mode)choice_field(L, "mode", MODES);
    } else if (expr->kind == LAMINA_EXPR_CALL) {
        expr->function = text_field(self, "name");
    } else if (expr->kind == LAMINA_EXPR_HOST) {
        read_function(self, expr);
    } else {
        expr->index = (size_t)integer_field(L, "first_slot");
        lua_getfield(L, -1, "step");
        read_plan(self, &expr->plan);
        lua_pop(L, 1);
    }
    self->depth--;
}

static bool is_needless_cast(const lamina_expr *expr) {
    return expr->kind == LAMINA_EXPR_CAST && expr->argument_count == 1 &&
           memcmp(&expr->type, &expr->arguments[0]->type, sizeof expr->type) == 0;
}

static void read_expr(reader *self, void *item) {
    static const char *const KINDS[] = {
        [LAMINA_EXPR_CONSTANT] = "constant",   [LAMINA_EXPR_COLUMN] = "column",
        [LAMINA_EXPR_PARAMETER] = "parameter", [LAMINA_EXPR_CAST] = "cast",
        [LAMINA_EXPR_CALL] = "call",           [LAMINA_EXPR_HOST] = "host",
        [LAMINA_EXPR_SCALAR] = "scalar",       [LAMINA_EXPR_EXISTS] = "exists",
        [LAMINA_EXPR_IN_PLAN] = "in_plan",     NULL};
    lua_State *L = self->L;
    const lamina_expr **result = item;
    lua_pushvalue(L, -1);
    *result = lua_rawget(L, self->layout) == LUA_TLIGHTUSERDATA ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 1);
    if (*result != NULL) return;

    lamina_expr *expr = NULL;
    *result = NEW(self, expr, 1);
    expr->kind = (lamina_expr_kind)choice_field(L, "kind", KINDS);
    expr->type = type_field(L);
    if (expr->kind == LAMINA_EXPR_CONSTANT) {
        read_constant(self, expr);
    } else if (expr->kind == LAMINA_EXPR_COLUMN) {
        read_column(self, expr);
    } else if (expr->kind == LAMINA_EXPR_PARAMETER) {
        read_parameter(self, expr);
    } else {
        read_operation(self, expr);
        if (is_needless_cast(expr)) *result = expr->arguments[0];
        lua_pushvalue(L, -1);
        lua_pushlightuserdata(L, (void *)*result);
        lua_rawset(L, self->layout);
    }
}

static const lamina_expr *expr_field(reader *self, const char *name) {
    const lamina_expr *expr = NULL;
    if (lua_getfield(self->L, -1, name) == LUA_TTABLE) read_expr(self, &expr);
    lua_pop(self->L, 1);
    return expr;
}

/* ---- Steps ------------------------------------------------------------------------------------- */

static void read_type(reader *self, void *item) {
    *(lamina_type *)item = type_field(self->L);
}

/* The hidden columns have negative places, as LAMINA_COLUMN_... do. */
static void read_place(reader *self, void *item) {
    lua_Integer place = integer_field(self->L, "place");
    *(size_t *)item = (size_t)(place > 0 ? place - 1 : place);
}

static void read_condition(reader *self, void *item) {
    static const char *const TESTS[] = {"eq", "ne", "lt", "le", "gt", "ge", "any_of", NULL};
    lamina_scan_condition *condition = item;
    condition->test = (lamina_test)choice_field(self->L, "test", TESTS);
    condition->null_matches = flag_field(self->L, "null_matches");
    condition->values =
        array_field(self, "values", sizeof *condition->values, read_expr, &condition->value_count);
    lua_getfield(self->L, -1, "column");
    read_place(self, &condition->column);
    lua_pop(self->L, 1);
}

/* The layouts of the left and the right input follow that of both on the stack. */
static void read_key(reader *self, void *item) {
    lamina_join_key *key = item;
    reader side = *self;
    key->null_matches = flag_field(self->L, "null_matches");
    side.layout++;
    key->left = expr_field(&side, "left");
    side.layout++;
    key->right = expr_field(&side, "right");
}

static void read_frame_bound(lua_State *L, const char *name, lamina_frame_bound *bound) {
    static const char *const KINDS[] = {"partition", "peers", "row", NULL};
    if (lua_getfield(L, -1, name) == LUA_TTABLE) {
        *bound = (lamina_frame_bound){choice_field(L, "kind", KINDS), integer_field(L, "offset")};
    }
    lua_pop(L, 1);
}

static void read_measure(reader *self, void *item) {
    lamina_measure_plan *measure = item;
    measure->function = text_field(self, "name");
    measure->type = type_field(self->L);
    measure->distinct = flag_field(self->L, "distinct");
    measure->label = text_field(self, "label");
    read_frame_bound(self->L, "first", &measure->frame[0]);
    read_frame_bound(self->L, "last", &measure->frame[1]);
    measure->arguments = read_array(self, sizeof *measure->arguments, read_expr, &measure->argument_count);
    if (flag_field(self->L, "is_filtered")) measure->filter = measure->arguments[--measure->argument_count];
}

static void read_sort_key(reader *self, void *item) {
    lamina_sort_key *key = item;
    read_place(self, &key->column);
    key->descending = flag_field(self->L, "descending");
    key->nulls_first = flag_field(self->L, "nulls_first");
}

/* Pushes the place of each column of the step's inputs from `first` to `last`, counted through. */
static void push_layout(lua_State *L, int step, size_t first, size_t last) {
    lua_Integer place = 0;
    lua_newtable(L);
    for (size_t input = first; input <= last; input++) {
        lua_rawgeti(L, step, (lua_Integer)input);
        lua_getfield(L, -1, "columns");
        for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++) {
            lua_pushinteger(L, place++);
            lua_rawset(L, -5);
        }
        lua_pop(L, 3);
    }
}

static void read_join(reader *self, lamina_plan *plan) {
    static const char *const KINDS[] = {"inner", "left",       "right",      "full", "semi",
                                        "anti",  "right_semi", "right_anti", NULL};
    plan->join = (lamina_join_kind)choice_field(self->L, "join", KINDS);
    plan->keys = array_field(self, "keys", sizeof *plan->keys, read_key, &plan->key_count);
    size_t pairs = 0;
    const lamina_join_key *band = array_field(self, "band", sizeof *band, read_key, &pairs);
    plan->band = pairs == 2 ? band : NULL;
    plan->condition = expr_field(self, "condition");
}

static void read_sqlite_step(reader *self, lamina_plan *plan) {
    lq_step *step = NULL;
    NEW(self, step, 1);
    *step = (lq_step){.pool = new_pool(self),
                      .plan = plan,
                      .sql = text_field(self, "sql"),
                      .first_slot = (size_t)integer_field(self->L, "first_slot")};
    step->measures =
        array_field(self, "measures", sizeof *step->measures, read_measure, &step->measure_count);
    lq_step_install(step);
    plan->host = &step->host;
}

static void read_source(reader *self, lamina_plan *plan) {
    plan->table = (size_t)integer_field(self->L, "table") - 1;
    plan->columns = array_field(self, "columns", sizeof *plan->columns, read_place, &plan->width);
    plan->conditions =
        array_field(self, "conditions", sizeof *plan->conditions, read_condition, &plan->condition_count);
    plan->order = array_field(self, "order", sizeof *plan->order, read_sort_key, &plan->order_count);
    if (plan->kind == LAMINA_PLAN_SCAN) return;
    lamina_host_operator *host = NULL;
    *NEW(self, host, 1) = lq_changes(plan);
    plan->host = host;
}

static void read_particulars(reader *self, lamina_plan *plan) {
    plan->expressions =
        array_field(self, "exprs", sizeof *plan->expressions, read_expr, &plan->expression_count);
    if (plan->kind == LAMINA_PLAN_SCAN || (plan->kind == LAMINA_PLAN_HOST && plan->input_count == 0)) {
        read_source(self, plan);
    } else if (plan->kind == LAMINA_PLAN_HOST) {
        read_sqlite_step(self, plan);
    } else if (plan->kind == LAMINA_PLAN_JOIN) {
        read_join(self, plan);
    } else if (plan->kind == LAMINA_PLAN_FILTER) {
        plan->condition = expr_field(self, "condition");
    } else if (plan->kind == LAMINA_PLAN_AGGREGATE || plan->kind == LAMINA_PLAN_WINDOW) {
        plan->measures =
            array_field(self, "measures", sizeof *plan->measures, read_measure, &plan->measure_count);
    } else if (plan->kind == LAMINA_PLAN_SORT || plan->kind == LAMINA_PLAN_RANK) {
        plan->order = array_field(self, "order", sizeof *plan->order, read_sort_key, &plan->order_count);
        plan->partition_count = (size_t)integer_field(self->L, "partition_count");
    }
    plan->row_count = (size_t)integer_field(self->L, "row_count");
}

static lamina_plan_kind kind_of_step(lua_State *L) {
    static const char *const NAMES[] = {"scan",      "project", "filter",  "values", "join",
                                        "aggregate", "sort",    "rank",    "limit",  "concat",
                                        "share",     "sqlite",  "changes", "window", NULL};
    static const lamina_plan_kind KINDS[] = {LAMINA_PLAN_SCAN,   LAMINA_PLAN_PROJECT, LAMINA_PLAN_FILTER,
                                             LAMINA_PLAN_VALUES, LAMINA_PLAN_JOIN,    LAMINA_PLAN_AGGREGATE,
                                             LAMINA_PLAN_SORT,   LAMINA_PLAN_RANK,    LAMINA_PLAN_LIMIT,
                                             LAMINA_PLAN_CONCAT, LAMINA_PLAN_SHARE,   LAMINA_PLAN_HOST,
                                             LAMINA_PLAN_HOST,   LAMINA_PLAN_WINDOW};
    return KINDS[choice_field(L, "kind", NAMES)];
}

static void read_plan(reader *self, void *item) {
    lua_State *L = self->L;
    int step = lua_gettop(L);
    descend(self);
    lua_getfield(L, step, "node");
    lamina_plan *plan = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (plan == NULL) {
        NEW(self, plan, 1);
        lua_pushlightuserdata(L, plan);
        lua_setfield(L, step, "node");
        plan->kind = kind_of_step(L);
        plan->types = array_field(self, "columns", sizeof *plan->types, read_type, &plan->width);
        plan->inputs = read_array(self, sizeof *plan->inputs, read_plan, &plan->input_count);

        reader inner = {L, self->plans, self->depth, .slots = step + 1, .layout = step + 2};
        lua_getfield(L, step, "slots");
        push_layout(L, step, 1, plan->kind == LAMINA_PLAN_JOIN ? 2 : plan->input_count > 0);
        for (size_t side = 1; plan->kind == LAMINA_PLAN_JOIN && side <= 2; side++)
            push_layout(L, step, side, side);
        lua_pushvalue(L, step);
        read_particulars(&inner, plan);
        lua_settop(L, step);
    }
    *(const lamina_plan **)item = plan;
    self->depth--;
}

void lq_plans_read(lua_State *L, int index, size_t parameter_count, lq_plans *plans) {
    reader self = {.L = L, .plans = plans};
    plans->parameter_count = parameter_count;
    NEW(&self, plans->parameter_kinds, parameter_count);
    lua_pushvalue(L, index);
    plans->roots = read_array(&self, sizeof *plans->roots, read_plan, &plans->root_count);
    lua_pop(L, 1);
}
