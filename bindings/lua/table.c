/* Table handles: definitions, counts and aggregates. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "json.h"
#include "values.h"

static void release_table(void *table) {
    lamina_table_close(table);
}

typedef lamina_code table_opener(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                                 lamina_status *status);

static int open_table(lua_State *L, table_opener *open) {
    lamina_table_id id = lb_to_id(L, 2, "the table");
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, LB_TABLE, 1, release_table);
    lamina_table *table = NULL;
    lamina_status status;
    lb_try(L, open(lb_check(L, 1, LB_TXN), id, &table, &status), &status);
    handle->object = table;
    return 1;
}

int lb_txn_table(lua_State *L) {
    return open_table(L, lamina_table_open);
}

int lb_txn_table_before(lua_State *L) {
    return open_table(L, lamina_table_open_before);
}

int lb_txn_stored_table(lua_State *L) {
    return open_table(L, lamina_table_open_stored);
}

static int table_definition(lua_State *L) {
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    lb_push_derived(L, table, table->object, LB_DEFINITION);
    return 1;
}

static int table_rows(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)lamina_table_rows(lb_check(L, 1, LB_TABLE)));
    return 1;
}

static int table_column(lua_State *L) {
    const char *name = lb_to_text(L, 2, "a column's name");
    size_t place = 0;
    lamina_status status;
    lb_try(L, lamina_table_column(lb_check(L, 1, LB_TABLE), name, &place, &status), &status);
    lua_pushinteger(L, (lua_Integer)place + 1);
    return 1;
}

static int table_fetch(lua_State *L) {
    uint64_t version = lb_to_id(L, 2, "the version");
    uint64_t row_id = lb_to_id(L, 3, "the row id");
    bool nulls = lua_toboolean(L, 4);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    const lamina_value *row = NULL;
    lamina_status status;
    lb_try(L, lamina_fetch(table->object, version, row_id, &row, &status), &status);
    if (row == NULL) {
        lua_pushnil(L);
        return 1;
    }
    lb_loan loan = lb_borrow(table);
    size_t width = lamina_table_definition(table->object)->column_count;
    lb_push_derived(L, table, table->object, LB_NAMES);
    lb_push_decoded_row(L, loan, row, width, -1, nulls);
    return 1;
}

static int table_count(lua_State *L) {
    lamina_filter filter = lb_to_filter(L, 2);
    uint64_t count = 0;
    lamina_status status;
    lb_try(L, lamina_count(lb_check(L, 1, LB_TABLE), &filter, &count, &status), &status);
    lua_pushinteger(L, (lua_Integer)count);
    return 1;
}

static void read_measure(lua_State *L, int index, void *item) {
    static const char *const FUNCTIONS[] = {"count", "sum", "min", "max", "avg", NULL};
    lamina_measure *measure = item;
    measure->function = (lamina_function)lb_field_choice(L, index, "func", FUNCTIONS);
    measure->column = lb_field_text(L, index, "column");
}

static int table_aggregate(lua_State *L) {
    lb_expect_table(L, 3, "the names");
    bool nulls = lua_toboolean(L, 4);
    lamina_filter filter = lb_field_filter(L, 2, "filter");
    lamina_aggregation query = {.filter = &filter};
    query.group_by = lb_field_texts(L, 2, "group_by", &query.group_count);
    query.measures =
        lb_field_array(L, 2, "measures", sizeof(lamina_measure), read_measure, &query.measure_count);

    lb_handle *guard = lb_new_guard(L);
    lamina_value *rows = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_aggregate(lb_check(L, 1, LB_TABLE), &query, &rows, &count, &status), &status);
    guard->object = rows;

    size_t width = query.group_count + query.measure_count;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lb_push_row(L, lb_borrow(guard), rows + i * width, width, 3, nulls);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int table_list_parts(lua_State *L) {
    lb_handle *guard = lb_new_guard(L);
    lamina_part_entry *parts = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_list_parts(lb_check(L, 1, LB_TABLE), &parts, &count, &status), &status);
    guard->object = parts;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        lb_set_count(L, "id", parts[i].id);
        lb_set_flag(L, "open", parts[i].open);
        lb_set_count(L, "rows", parts[i].rows);
        lb_set_count(L, "dead_rows", parts[i].dead_rows);
        lb_set_count(L, "kills", parts[i].kills);
        lb_set_count(L, "blocks", parts[i].blocks);
        lb_set_count(L, "bytes", parts[i].bytes);
        lb_set_count(L, "first_version", parts[i].first_version);
        lb_set_count(L, "last_version", parts[i].last_version);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

void lb_define_table(lua_State *L) {
    static const luaL_Reg table_methods[] = {
        {"definition", table_definition},
        {"column", table_column},
        {"rows", table_rows},
        {"get", lb_table_get},
        {"own_feed", lb_table_own_feed},
        {"fetch", table_fetch},
        {"scan", lb_table_scan},
        {"count", table_count},
        {"aggregate", table_aggregate},
        {"list_parts", table_list_parts},
        {"feed", lb_table_feed},
        {"export", lb_table_export},
        {NULL, NULL},
    };
    lb_define(L, LB_TABLE, "table", table_methods);
}
