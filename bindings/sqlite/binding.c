#include "binding.h"

#include "aggregation.h"
#include "connection.h"
#include "convert.h"
#include "measure.h"
#include "numerals.h"
#include "sink.h"
#include "values.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define QUERY "lamina.core.query"
#define RUN "lamina.core.run"

/* The object of both handles. A run is a child of its transaction, so it cannot be one of its query. */
typedef struct {
    lq_query *query;
    bool has_handle;
    bool running;
} shared_query;

static void free_if_unused(shared_query *shared) {
    if (shared->has_handle || shared->running) return;
    if (shared->query != NULL) lq_query_free(shared->query);
    free(shared);
}

static void release_query(void *object) {
    ((shared_query *)object)->has_handle = false;
    free_if_unused(object);
}

static void release_run(void *object) {
    shared_query *shared = object;
    lq_query_stop(shared->query);
    shared->running = false;
    free_if_unused(shared);
}

static shared_query *check_idle(lua_State *L) {
    shared_query *shared = lb_check(L, 1, QUERY);
    if (shared->running) lb_raise(L, LAMINA_INVALID, "the query is running");
    return shared;
}

static lq_query *check_run(lua_State *L) {
    return ((shared_query *)lb_check(L, 1, RUN))->query;
}

static void succeed(lua_State *L, bool ok, const lamina_status *status) {
    if (!ok) lb_raise_status(L, status);
}

/* Reads a place, counted from 1, in something of `count` items, and counts it from 0. */
static size_t to_place(lua_State *L, lua_Integer place, size_t count) {
    if (place < 1 || (size_t)place > count) lb_raise(L, LAMINA_INVALID, "there is no place %I", place);
    return (size_t)place - 1;
}

static lua_Integer integer_item(lua_State *L, int array, size_t index) {
    lua_rawgeti(L, array, (lua_Integer)index + 1);
    lua_Integer integer = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return integer;
}

/* ---- Compiling --------------------------------------------------------------------------------- */

static int new_query(lua_State *L) {
    lamina_status status;
    bool pushdown = lua_toboolean(L, 1);
    lb_handle *handle = lb_new(L, QUERY, 0, release_query);
    shared_query *shared = calloc(1, sizeof *shared);
    if (shared == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    handle->object = shared;
    *shared = (shared_query){.query = lq_query_new(pushdown, &status), .has_handle = true};
    succeed(L, shared->query != NULL, &status);
    return 1;
}

static int query_add_source(lua_State *L) {
    static const char *const kinds[] = {[LQ_TABLE] = "table", [LQ_CHANGES] = "changes", NULL};
    lamina_status status;
    const char *name = luaL_checkstring(L, 2);
    lq_source_kind kind = luaL_checkoption(L, 4, NULL, kinds);
    lq_query *query = check_idle(L)->query;
    succeed(L, lq_query_add_source(query, kind, name, lb_check(L, 3, LB_TABLE), NULL, &status), &status);
    lua_pushinteger(L, (lua_Integer)query->source_count);
    return 1;
}

static void release_aggregation(void *object) {
    lq_aggregation_free(object);
}

static void read_aggregation(lua_State *L, int groups, int measures, int criteria, size_t width,
                             lq_aggregation *aggregation) {
    static const char *const functions[] = {
        [LAMINA_COUNT] = "count", [LAMINA_SUM] = "sum", [LAMINA_MIN] = "min",
        [LAMINA_MAX] = "max",     [LAMINA_AVG] = "avg", NULL};
    for (size_t i = 0; i < aggregation->group_count; i++) {
        aggregation->groups[i] = to_place(L, integer_item(L, groups, i), width);
    }
    for (size_t i = 0; i < aggregation->measure_count; i++) {
        lq_measure *measure = &aggregation->measures[i];
        lua_geti(L, measures, (lua_Integer)i + 1);
        lua_getfield(L, -1, "func");
        measure->function = luaL_checkoption(L, -1, NULL, functions);
        bool counts_rows = lua_getfield(L, -2, "column") == LUA_TNIL;
        measure->column = counts_rows ? LQ_NO_COLUMN : to_place(L, lua_tointeger(L, -1), width);
        lua_pop(L, 3);
    }
    for (size_t i = 0; i < aggregation->criterion_count; i++) {
        lq_criterion *criterion = &aggregation->criteria[i];
        lua_geti(L, criteria, (lua_Integer)i + 1);
        lua_getfield(L, -1, "column");
        criterion->column = to_place(L, lua_tointeger(L, -1), width);
        lua_getfield(L, -2, "comparison");
        criterion->comparison = luaL_checkoption(L, -1, NULL, lq_comparison_names);
        lua_getfield(L, -3, "operands");
        criterion->operand_count = lua_rawlen(L, -1);
        lua_pop(L, 4);
    }
}

static int query_add_aggregation(lua_State *L) {
    enum { NAME = 2, TABLE, GROUPS, MEASURES, CRITERIA, OPERANDS };
    lamina_status status;
    const char *name = luaL_checkstring(L, NAME);
    const char *operands = luaL_checkstring(L, OPERANDS);
    for (int i = GROUPS; i <= CRITERIA; i++) luaL_checktype(L, i, LUA_TTABLE);
    size_t width = lamina_table_definition(lb_check(L, TABLE, LB_TABLE))->column_count;
    lb_handle *guard = lb_new_guard(L);
    guard->release = release_aggregation;
    lq_aggregation *aggregation =
        lq_aggregation_new(lua_rawlen(L, GROUPS), lua_rawlen(L, MEASURES), lua_rawlen(L, CRITERIA));
    if (aggregation == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    guard->object = aggregation;
    read_aggregation(L, GROUPS, MEASURES, CRITERIA, width, aggregation);

    lq_query *query = check_idle(L)->query;
    const lamina_table *table = lb_check(L, TABLE, LB_TABLE);
    if (query->source_count > 0) lb_raise(L, LAMINA_INVALID, "an aggregation must be the first source");
    guard->object = NULL;
    int offset = 0;
    succeed(L,
            lq_query_add_source(query, LQ_AGGREGATE, name, table, aggregation, &status) &&
                lq_query_compile(query, operands, &query->operands, &offset, &status),
            &status);
    return 0;
}

static int push_refusal(lua_State *L, const lamina_status *status, int offset) {
    lua_pushboolean(L, false);
    lua_pushstring(L, status->message);
    lua_pushstring(L, lamina_code_name(status->code));
    if (offset < 0) return 3;
    lua_pushinteger(L, offset + 1);
    return 4;
}

static int query_prepare(lua_State *L) {
    lamina_status status;
    int offset = 0;
    const char *sql = luaL_checkstring(L, 2);
    if (!lq_query_prepare(check_idle(L)->query, sql, &offset, &status))
        return push_refusal(L, &status, offset);
    lua_pushboolean(L, true);
    return 1;
}

static int query_check(lua_State *L) {
    lamina_status status;
    int offset = 0;
    sqlite3_stmt *statement = NULL;
    const char *sql = luaL_checkstring(L, 2);
    bool compiled = lq_query_compile(check_idle(L)->query, sql, &statement, &offset, &status);
    sqlite3_finalize(statement);
    if (!compiled) return push_refusal(L, &status, offset);
    lua_pushboolean(L, true);
    return 1;
}

static int query_pair_twin(lua_State *L) {
    lua_Integer place = luaL_checkinteger(L, 2);
    lq_query *query = check_idle(L)->query;
    size_t column = to_place(L, place, query->width > 0 ? query->width - 1 : 0);
    lq_query_pair_twin(query, column);
    return 0;
}

static int query_width(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_idle(L)->query->width);
    return 1;
}

static int query_column(lua_State *L) {
    char type[LAMINA_TEXT_SIZE];
    lua_Integer place = luaL_checkinteger(L, 2);
    const lq_query *query = check_idle(L)->query;
    lb_loan loan = lb_borrow(lua_touserdata(L, 1));
    size_t index = to_place(L, place, query->width);
    lua_pushstring(L, sqlite3_column_name(query->statement, (int)index));
    lb_check_loan(L, loan);
    const lq_column *origin = query->columns[index].origin;
    if (origin == NULL || origin->type.kind == LAMINA_NULL) return 1;
    lua_pushstring(L, lamina_type_name(origin->type, type));
    lb_check_loan(L, loan);
    if (origin->twin < 0 || origin->role == LQ_TWIN) return 2;
    lua_pushstring(L, query->columns[index].source->columns[origin->twin].name);
    return 3;
}

static int query_uses(lua_State *L) {
    lua_Integer place = luaL_checkinteger(L, 2);
    const lq_query *query = check_idle(L)->query;
    lua_pushboolean(L, query->sources[to_place(L, place, query->source_count)]->used);
    return 1;
}

static int query_start(lua_State *L) {
    lb_check(L, 2, LB_TXN);
    int64_t now = luaL_checkinteger(L, 3);
    lb_handle *run = lb_new(L, RUN, 2, release_run);
    lb_check(L, 2, LB_TXN);
    shared_query *shared = check_idle(L);
    if (shared->query->statement == NULL) lb_raise(L, LAMINA_INVALID, "the query has no statement");
    shared->query->context.clock.now = now;
    shared->running = true;
    run->object = shared;
    return 1;
}

static int query_is_running(lua_State *L) {
    lua_pushboolean(L, ((shared_query *)lb_check(L, 1, QUERY))->running);
    return 1;
}

/* ---- Running ----------------------------------------------------------------------------------- */

/* Cursors point into what attaching and aggregating replace. */
static lq_query *check_unstarted(lua_State *L) {
    lq_query *query = check_run(L);
    if (sqlite3_stmt_busy(query->statement)) lb_raise(L, LAMINA_INVALID, "the query has given rows already");
    return query;
}

static int run_attach(lua_State *L) {
    lamina_status status;
    lua_Integer place = luaL_checkinteger(L, 2);
    lamina_table_id id = (lamina_table_id)luaL_checkinteger(L, 4);
    uint64_t changes_from = (uint64_t)luaL_optinteger(L, 5, 0);
    lq_query *query = check_unstarted(L);
    lq_source *source = query->sources[to_place(L, place, query->source_count)];
    lamina_table *table = NULL;
    lb_try(L, lamina_table_open(lb_check(L, 3, LB_TXN), id, &table, &status), &status);
    lua_pushboolean(L, lq_source_attach(source, table, changes_from));
    return 1;
}

static int run_bind(lua_State *L) {
    lamina_status status;
    int number = (int)luaL_checkinteger(L, 2);
    lamina_value value = lb_to_value(L, 3, "?");
    if (value.type.kind == LAMINA_STRING && lua_toboolean(L, 4)) value.type.kind = LAMINA_BINARY;
    succeed(L, lq_query_bind(check_unstarted(L), number, &value, &status), &status);
    return 0;
}

static int run_aggregate(lua_State *L) {
    lamina_status status;
    lq_query *query = check_unstarted(L);
    if (query->operands == NULL || query->sources[0]->table == NULL) {
        lb_raise(L, LAMINA_INVALID, "the query has no aggregation that is attached");
    }
    const lq_source *source = query->sources[0];
    bool answered = false;
    succeed(L, lq_aggregation_run(source->aggregation, source->table, query->operands, &answered, &status),
            &status);
    lua_pushboolean(L, answered);
    return 1;
}

static int run_next(lua_State *L) {
    lamina_status status;
    lamina_value *row = NULL;
    luaL_checktype(L, 2, LUA_TTABLE);
    lq_query *query = check_run(L);
    succeed(L, lq_query_step(query, &row, &status), &status);
    if (row == NULL) {
        lua_pushnil(L);
    } else {
        lb_push_row(L, lb_borrow(lua_touserdata(L, 1)), row, query->width, 2, false);
    }
    return 1;
}

static int run_pour(lua_State *L) {
    static const char *const actions[] = {
        [LQ_INSERT] = "insert", [LQ_UPDATE] = "update", [LQ_DELETE] = "delete", NULL};
    lamina_status status;
    lq_action action = luaL_checkoption(L, 3, NULL, actions);
    luaL_checktype(L, 4, LUA_TTABLE);
    uint64_t poured = (uint64_t)luaL_optinteger(L, 5, 0);
    size_t count = lua_rawlen(L, 4);
    size_t *places = lua_newuserdatauv(L, count * sizeof *places, 0);
    lq_query *query = check_run(L);
    lamina_write *write = lb_check(L, 2, LB_WRITE);
    if (query->width != lq_address_width(action) + count) {
        lb_raise(L, LAMINA_INVALID, "the query's columns do not match the places");
    }
    size_t width = lamina_table_definition(lamina_write_table(write))->column_count;
    for (size_t i = 0; i < count; i++) places[i] = to_place(L, integer_item(L, 4, i), width);
    succeed(L, lq_pour(query, write, action, places, &poured, &status), &status);
    lua_pushinteger(L, (lua_Integer)poured);
    return 1;
}

static int run_survey(lua_State *L) {
    lamina_status status;
    char name[LAMINA_TEXT_SIZE];
    size_t width = check_run(L)->width;
    lamina_kind *kinds = lua_newuserdatauv(L, width * sizeof *kinds, 0);
    succeed(L, lq_survey(check_run(L), kinds, &status), &status);
    lua_createtable(L, (int)width, 0);
    for (size_t i = 0; i < width; i++) {
        lamina_type type = {.kind = kinds[i]};
        lua_pushstring(L, kinds[i] == LAMINA_DECIMAL ? "decimal" : lamina_type_name(type, name));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* ---- The module -------------------------------------------------------------------------------- */

static int is_keyword(lua_State *L) {
    size_t size = 0;
    const char *word = luaL_checklstring(L, 1, &size);
    lua_pushboolean(L, sqlite3_keyword_check(word, (int)size));
    return 1;
}

static int measure(lua_State *L) {
    size_t size = 0;
    const char *script = luaL_checklstring(L, 1, &size);
    size_t start = to_place(L, luaL_checkinteger(L, 2), size);
    lq_measurement measurement = lq_measure_statement(script + start);
    lua_pushinteger(L, (lua_Integer)measurement.size);
    lua_pushboolean(L, measurement.has_parameters);
    lua_pushstring(L, measurement.excess);
    lua_pushinteger(L, (lua_Integer)(start + measurement.excess_offset) + 1);
    lua_pushboolean(L, measurement.is_syntax_error);
    return 5;
}

static int find_risky_number(lua_State *L) {
    size_t size = 0;
    const char *sql = luaL_checklstring(L, 1, &size);
    lq_respelling found;
    if (!lq_find_risky_number(sql + to_place(L, luaL_checkinteger(L, 2), size + 1), &found)) return 0;
    lua_pushinteger(L, found.start - sql + 1);
    lua_pushinteger(L, found.end - sql + 1);
    lua_pushstring(L, found.spelling);
    return 3;
}

static int trap_interrupts(lua_State *L) {
    lq_trap_interrupts(lua_toboolean(L, 1));
    return 0;
}

static int take_interrupt(lua_State *L) {
    lua_pushboolean(L, lq_take_interrupt());
    return 1;
}

/* The wait is bounded, as a signal does not end it if it came just before, or went to another thread. */
static int wait_for_input(lua_State *L) {
    enum { PATIENCE_MS = 100 };
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int ready = poll(&input, 1, PATIENCE_MS);
    lua_pushboolean(L, ready > 0 || (ready < 0 && errno != EINTR));
    return 1;
}

void lq_push_module(lua_State *L) {
    static const luaL_Reg query_methods[] = {{"add_source", query_add_source},
                                             {"add_aggregation", query_add_aggregation},
                                             {"prepare", query_prepare},
                                             {"check", query_check},
                                             {"pair_twin", query_pair_twin},
                                             {"width", query_width},
                                             {"column", query_column},
                                             {"uses", query_uses},
                                             {"start", query_start},
                                             {"is_running", query_is_running},
                                             {NULL, NULL}};
    static const luaL_Reg run_methods[] = {{"attach", run_attach},
                                           {"bind", run_bind},
                                           {"aggregate", run_aggregate},
                                           {"next", run_next},
                                           {"pour", run_pour},
                                           {"survey", run_survey},
                                           {NULL, NULL}};
    static const luaL_Reg functions[] = {{"query", new_query},
                                         {"is_keyword", is_keyword},
                                         {"measure", measure},
                                         {"find_risky_number", find_risky_number},
                                         {"trap_interrupts", trap_interrupts},
                                         {"take_interrupt", take_interrupt},
                                         {"wait_for_input", wait_for_input},
                                         {NULL, NULL}};
    lb_define(L, QUERY, "query", query_methods);
    lb_define(L, RUN, "query's transaction", run_methods);
    luaL_newlib(L, functions);
}
