#include "query.h"

#include "interrupts.h"
#include "lamina_private.h"
#include "plans.h"
#include "values.h"

#include <stdlib.h>

#define QUERY "lamina.core.query"
#define RUN "lamina.core.run"

/* How a query that reads its tables as they are now finds one, and the sizes that its plan suits. */
typedef struct {
    lamina_table_id id;
    uint64_t least_rows;
    uint64_t most_rows;
} expectation;

/* The object of both handles. A run is a child of its transaction, so it cannot be one of its query. */
typedef struct {
    lq_plans plans;
    lamina_query *compiled;
    uint64_t *definition_ids; /* What the plans assume of each table. */
    expectation *expected;
    size_t table_count;
    bool has_handle;
    bool running;

    /* During a run. */
    lq_run_context context;
    lamina_value *parameters;
    bool started;
    lamina_cursor *cursor; /* NULL until a row is asked for. */
    size_t width;
} query;

static void free_if_unused(query *self) {
    if (self->has_handle || self->running) return;
    lamina_query_close(self->compiled);
    lq_plans_free(&self->plans);
    free(self);
}

static void release_query(void *object) {
    ((query *)object)->has_handle = false;
    free_if_unused(object);
}

static void release_run(void *object) {
    query *self = object;
    if (self->started) lamina_query_stop(self->compiled);
    for (size_t i = 0; i < self->table_count; i++) {
        lamina_table_close(self->context.tables[i]);
        self->context.tables[i] = NULL;
    }
    self->running = self->started = false;
    self->cursor = NULL;
    free_if_unused(self);
}

/* Reads a place, counted from 1, in something of `count` items, and counts it from 0. */
static size_t to_place(lua_State *L, lua_Integer place, size_t count) {
    if (place < 1 || (size_t)place > count) lb_raise(L, LAMINA_INVALID, "there is no place %I", place);
    return (size_t)place - 1;
}

/* ---- Compiling --------------------------------------------------------------------------------- */

int lq_new_query(lua_State *L) {
    enum { ROOTS = 1, MODELS, PARAMETER_COUNT, SLOT_COUNT };
    lamina_status status;
    luaL_checktype(L, ROOTS, LUA_TTABLE);
    luaL_checktype(L, MODELS, LUA_TTABLE);
    size_t parameter_count = (size_t)luaL_checkinteger(L, PARAMETER_COUNT);
    size_t slot_count = (size_t)luaL_checkinteger(L, SLOT_COUNT);
    size_t table_count = lua_rawlen(L, MODELS);
    lb_handle *handle = lb_new(L, QUERY, 0, release_query);
    query *self = calloc(1, sizeof *self);
    if (self == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    self->has_handle = true;
    handle->object = self;

    lq_plans *plans = &self->plans;
    lq_plans_read(L, ROOTS, parameter_count, plans);
    self->parameters = lq_plans_allocate(L, plans, parameter_count, sizeof *self->parameters);
    self->definition_ids = lq_plans_allocate(L, plans, table_count, sizeof *self->definition_ids);
    self->expected = lq_plans_allocate(L, plans, table_count, sizeof *self->expected);
    self->context.tables = lq_plans_allocate(L, plans, table_count, sizeof *self->context.tables);
    self->context.changes_from = lq_plans_allocate(L, plans, table_count, sizeof *self->context.changes_from);
    self->table_count = table_count;
    for (size_t i = 0; i < table_count; i++) {
        lua_rawgeti(L, MODELS, (lua_Integer)i + 1);
        self->definition_ids[i] = lamina_table_definition_id(lb_check(L, -1, LB_TABLE));
        lua_pop(L, 1);
    }
    lb_try(L,
           lamina_query_open(plans->roots, plans->root_count, slot_count, &self->context, &self->compiled,
                             &status),
           &status);
    return 1;
}

static int query_open_run(lua_State *L) {
    lb_check(L, 2, LB_TXN);
    lb_handle *run = lb_new(L, RUN, 2, release_run);
    lb_check(L, 2, LB_TXN);
    query *self = lb_check(L, 1, QUERY);
    if (self->running) return 0;
    self->running = true;
    run->object = self;
    return 1;
}

/* ---- Running ----------------------------------------------------------------------------------- */

static query *check_run(lua_State *L, bool started) {
    query *self = lb_check(L, 1, RUN);
    if (self->started != started)
        lb_raise(L, LAMINA_INVALID, "the run has %s started", started ? "not" : "already");
    return self;
}

static int run_attach(lua_State *L) {
    lamina_status status;
    lua_Integer number = luaL_checkinteger(L, 2);
    lamina_table_id id = (lamina_table_id)luaL_checkinteger(L, 4);
    uint64_t changes_from = (uint64_t)luaL_optinteger(L, 5, 0);
    query *self = check_run(L, false);
    size_t place = to_place(L, number, self->table_count);
    lamina_table *table = NULL;
    lamina_txn *txn = lb_check(L, 3, LB_TXN);
    lb_try(L, (lua_toboolean(L, 6) ? lamina_table_open_stored : lamina_table_open)(txn, id, &table, &status),
           &status);
    if (lamina_table_definition_id(table) != self->definition_ids[place]) {
        lamina_table_close(table);
        return 0;
    }
    lamina_table_close(self->context.tables[place]);
    self->context.tables[place] = table;
    self->context.changes_from[place] = changes_from;
    lua_pushinteger(L, (lua_Integer)lamina_table_rows(table));
    return 1;
}

static lamina_value argument_at(lua_State *L, int arguments, size_t number, lamina_kind kind) {
    if (kind == LAMINA_NULL) return (lamina_value){0};
    lua_rawgeti(L, arguments, (lua_Integer)number);
    lamina_value value = lb_to_value(L, -1, "?");
    lua_pop(L, 1);
    if (value.type.kind == LAMINA_STRING && kind == LAMINA_BINARY) value.type.kind = kind;
    if (value.type.kind != kind && value.type.kind != LAMINA_NULL)
        lb_raise(L, LAMINA_INVALID, "parameter %d is not of the type that was compiled for", (int)number);
    return value;
}

/* `db`, the time and the arguments are at the indexes from `db` on. */
static void start(lua_State *L, query *self, int db, bool timed) {
    lamina_status status;
    int64_t now = lua_tointeger(L, db + 1);
    self->context.now = now;
    self->parameters[0] = (lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = now};
    for (size_t i = 1; i < self->plans.parameter_count; i++) {
        self->parameters[i] = argument_at(L, db + 2, i, self->plans.parameter_kinds[i]);
    }
    const lamina_run_options options = {.tables = self->context.tables,
                                        .table_count = self->table_count,
                                        .parameters = self->parameters,
                                        .parameter_count = self->plans.parameter_count,
                                        .interrupted = &lq_interrupted,
                                        .db = lb_check(L, db, LB_DB),
                                        .timed = timed};
    lb_try(L, lamina_query_start(self->compiled, &options, &status), &status);
    self->started = true;
}

static int run_start(lua_State *L) {
    enum { DB = 2, NOW, ARGUMENTS, TIMED };
    luaL_checkinteger(L, NOW);
    luaL_checktype(L, ARGUMENTS, LUA_TTABLE);
    query *self = check_run(L, false);
    for (size_t i = 0; i < self->table_count; i++) {
        if (self->context.tables[i] == NULL)
            lb_raise(L, LAMINA_INVALID, "a table of the run is not attached");
    }
    start(L, self, DB, lua_toboolean(L, TIMED));
    return 0;
}

static lamina_code read_root(query *self, size_t root, lamina_status *status) {
    self->cursor = NULL;
    self->width = self->plans.roots[root]->width;
    return lamina_query_cursor(self->compiled, root, &self->cursor, status);
}

static lamina_code next_row(query *self, const lamina_value **row, lamina_status *status) {
    if (self->cursor == NULL && read_root(self, 0, status) != LAMINA_OK) return status->code;
    return lamina_cursor_next(self->cursor, row, status);
}

static int run_next(lua_State *L) {
    lamina_status status;
    const lamina_value *row = NULL;
    bool nulls = lua_toboolean(L, 3);
    luaL_checktype(L, 2, LUA_TTABLE);
    query *self = check_run(L, true);
    lb_try(L, next_row(self, &row, &status), &status);
    if (row == NULL) return 0;
    lb_push_row(L, lb_borrow(lua_touserdata(L, 1)), row, self->width, 2, nulls);
    return 1;
}

static int run_count(lua_State *L) {
    lamina_status status;
    lua_Integer root = luaL_checkinteger(L, 2);
    lua_Integer count = 0;
    const lamina_value *row = NULL;
    query *self = check_run(L, true);
    lb_try(L, read_root(self, to_place(L, root, self->plans.root_count), &status), &status);
    do {
        lb_try(L, next_row(self, &row, &status), &status);
        count += row != NULL;
    } while (row != NULL);
    lua_pushinteger(L, count);
    return 1;
}

static int run_write(lua_State *L) {
    enum { ROOT = 2, WRITE, ACTION, PLACES, WRITTEN, ADDRESS_WIDTH = 2 };
    static const char *const ACTIONS[] = {[LAMINA_INSERT_ROWS] = "insert",
                                          [LAMINA_UPDATE_ROWS] = "update",
                                          [LAMINA_DELETE_ROWS] = "delete",
                                          NULL};
    lamina_status status;
    lua_Integer number = luaL_checkinteger(L, ROOT);
    lamina_row_action action = (lamina_row_action)luaL_checkoption(L, ACTION, NULL, ACTIONS);
    luaL_checktype(L, PLACES, LUA_TTABLE);
    uint64_t written = (uint64_t)luaL_optinteger(L, WRITTEN, 0);
    size_t count = lua_rawlen(L, PLACES);
    size_t *places = lua_newuserdatauv(L, count * sizeof *places, 0);
    query *self = check_run(L, true);
    lamina_write *write = lb_check(L, WRITE, LB_WRITE);
    size_t root = to_place(L, number, self->plans.root_count);
    if (self->plans.roots[root]->width != count + (action == LAMINA_INSERT_ROWS ? 0 : ADDRESS_WIDTH))
        lb_raise(L, LAMINA_INVALID, "the query's columns do not match the places");
    size_t width = lamina_table_definition(lamina_write_table(write))->column_count;
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, PLACES, (lua_Integer)i + 1);
        places[i] = to_place(L, lua_tointeger(L, -1), width);
        lua_pop(L, 1);
    }
    self->cursor = NULL;
    lb_try(L, lamina_query_write(self->compiled, root, write, action, places, &written, &status), &status);
    lua_pushinteger(L, (lua_Integer)written);
    return 1;
}

static int run_profile(lua_State *L) {
    luaL_checktype(L, 2, LUA_TLIGHTUSERDATA);
    lamina_profile profile = lamina_query_profile(check_run(L, true)->compiled, lua_touserdata(L, 2));
    lua_pushinteger(L, (lua_Integer)profile.rows);
    lua_pushinteger(L, (lua_Integer)profile.nanoseconds);
    lua_pushinteger(L, (lua_Integer)profile.spilled_bytes);
    return 3;
}

/* ---- A whole run in one call ------------------------------------------------------------------- */

/* Handles for a transaction and a run would cost more than a small query. So here they are plain C, and the
 * rows are pushed in a protected call, after which they are closed. */
enum { ALL_TXN = 2, ALL_DB, ALL_NOW, ALL_ARGUMENTS, ALL_NAMES };

static int query_expect(lua_State *L) {
    const expectation expected = {(lamina_table_id)luaL_checkinteger(L, 3), (uint64_t)luaL_checkinteger(L, 4),
                                  (uint64_t)luaL_checkinteger(L, 5)};
    lua_Integer number = luaL_checkinteger(L, 2);
    query *self = lb_check(L, 1, QUERY);
    self->expected[to_place(L, number, self->table_count)] = expected;
    return 0;
}

/* A definition has the table's name, so the same one also shows that the name still means this table. */
static bool attach_expected(query *self, lamina_txn *txn) {
    for (size_t i = 0; i < self->table_count; i++) {
        const expectation *expected = &self->expected[i];
        lamina_table **table = &self->context.tables[i];
        lamina_status unused;
        if (lamina_table_open(txn, expected->id, table, &unused) != LAMINA_OK) return false;
        uint64_t rows = lamina_table_rows(*table);
        if (lamina_table_definition_id(*table) != self->definition_ids[i]) return false;
        if (rows < expected->least_rows || rows > expected->most_rows) return false;
    }
    return true;
}

/* Takes the arguments of query_all(), but for a pointer in the place of the query's handle. */
static int push_all_rows(lua_State *L) {
    static const lb_handle OUT_OF_REACH = {0}; /* No finalizer can end or use this run. */
    query *self = lua_touserdata(L, 1);
    start(L, self, ALL_DB, false);
    lua_createtable(L, 1, 1);
    for (lua_Integer count = 1;; count++) {
        lamina_status status;
        const lamina_value *row = NULL;
        lb_check(L, ALL_DB, LB_DB); /* A finalizer may have closed it, and the run borrows it. */
        lb_try(L, next_row(self, &row, &status), &status);
        if (row == NULL) return 1;
        lb_push_row(L, lb_borrow(&OUT_OF_REACH), row, self->width, ALL_NAMES, false);
        lua_rawseti(L, -2, count);
    }
}

static int query_all(lua_State *L) {
    lamina_status status;
    luaL_checkinteger(L, ALL_NOW);
    luaL_checktype(L, ALL_ARGUMENTS, LUA_TTABLE);
    luaL_checktype(L, ALL_NAMES, LUA_TTABLE);
    lua_settop(L, ALL_NAMES);
    query *self = lb_check(L, 1, QUERY);
    if (self->running) return 0;
    lamina_txn *owned = NULL;
    if (lua_isnil(L, ALL_TXN))
        lb_try(L, lamina_begin_read(lb_check(L, ALL_DB, LB_DB), NULL, &owned, &status), &status);
    lamina_txn *txn = owned != NULL ? owned : lb_check(L, ALL_TXN, LB_TXN);

    self->running = true;
    int outcome = LUA_OK;
    if (attach_expected(self, txn)) {
        lua_pushcfunction(L, push_all_rows);
        lua_pushlightuserdata(L, self);
        for (int index = ALL_TXN; index <= ALL_NAMES; index++) lua_pushvalue(L, index);
        outcome = lua_pcall(L, ALL_NAMES, 1, 0);
    } else {
        lua_pushnil(L);
    }
    release_run(self);
    lamina_txn_close(owned);
    return outcome == LUA_OK ? 1 : lua_error(L);
}

/* ---- Arrow ------------------------------------------------------------------------------------- */

/* A stream keeps what it needs on the stack of a Lua thread, which the registry holds until its release. */
typedef struct {
    lua_State *keeper; /* Has the run, the names, and on top what is to be closed at the end. */
    int reference;
    const lb_handle *run;
    lamina_column columns[];
} streamed_run;

static lamina_code next_streamed(void *context, const lamina_value **row, lamina_status *status) {
    const streamed_run *self = context;
    if (self->run->object != NULL) return next_row(self->run->object, row, status);
    lq_fail(status, LAMINA_CLOSED, "the query's transaction has ended");
    return status->code;
}

static int close_owner(lua_State *L) {
    lua_toclose(L, 1);
    return 0;
}

static void close_streamed(void *context) {
    const streamed_run *self = context;
    lua_State *L = self->keeper;
    lua_pushcfunction(L, close_owner);
    lua_insert(L, -2);
    lua_pcall(L, 1, 0, 0); /* A release has nobody to report to. */
    luaL_unref(L, LUA_REGISTRYINDEX, self->reference);
}

static int run_arrow(lua_State *L) {
    enum { ADDRESS = 2, NAMES, OWNER };
    lamina_status status;
    luaL_checktype(L, ADDRESS, LUA_TLIGHTUSERDATA);
    luaL_checktype(L, NAMES, LUA_TTABLE);
    lua_settop(L, OWNER);
    size_t width = lua_rawlen(L, NAMES);
    lua_State *keeper = lua_newthread(L);
    streamed_run *self = lua_newuserdatauv(L, sizeof *self + width * sizeof *self->columns, 0);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, NAMES);
    lua_pushvalue(L, OWNER);
    lua_xmove(L, keeper, 4);
    *self = (streamed_run){
        .keeper = keeper, .reference = luaL_ref(L, LUA_REGISTRYINDEX), .run = lua_touserdata(L, 1)};

    const lamina_plan *root = check_run(L, true)->plans.roots[0];
    for (size_t i = 0; i < width && i < root->width; i++) {
        lua_rawgeti(L, NAMES, (lua_Integer)i + 1);
        self->columns[i] = (lamina_column){.name = lua_tostring(L, -1), .type = root->types[i]};
        lua_pop(L, 1);
    }
    const lamina_row_source source = {self->columns, width < root->width ? width : root->width, next_streamed,
                                      close_streamed, self};
    if (lamina_rows_arrow(&source, lua_touserdata(L, ADDRESS), &status) == LAMINA_OK) return 0;
    luaL_unref(L, LUA_REGISTRYINDEX, self->reference);
    lb_raise_status(L, &status);
}

void lq_define_query(lua_State *L) {
    static const luaL_Reg query_methods[] = {
        {"open_run", query_open_run}, {"expect", query_expect}, {"all", query_all}, {NULL, NULL}};
    static const luaL_Reg run_methods[] = {
        {"attach", run_attach}, {"start", run_start}, {"next", run_next},       {"count", run_count},
        {"write", run_write},   {"arrow", run_arrow}, {"profile", run_profile}, {NULL, NULL}};
    lb_define(L, QUERY, "query", query_methods);
    lb_define(L, RUN, "query's transaction", run_methods);
}
