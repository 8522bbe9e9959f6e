/* Table and scan handles: scans, counts and aggregates. A scan's attachment is the array of its columns'
 * names. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "json.h"
#include "values.h"

static void release_table(void *table) {
    lamina_table_close(table);
}

static void release_scan(void *scan) {
    lamina_scan_close(scan);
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

static bool is_json(const lamina_table *table, const char *name) {
    size_t place = 0;
    lamina_status hidden;
    return lamina_table_column(table, name, &place, &hidden) == LAMINA_OK &&
           lamina_table_definition(table)->columns[place].json;
}

static void push_scan_names(lua_State *L, const lb_handle *table, const lb_handle *scan) {
    lb_loan loan = lb_borrow(scan);
    lb_loan table_loan = lb_borrow(table);
    size_t width = lamina_scan_width(scan->object);
    lua_createtable(L, (int)width, 0);
    for (size_t i = 0; i < width; i++) {
        lb_check_loan(L, loan);
        lua_pushstring(L, lamina_scan_column_name(scan->object, i));
        lb_check_loan(L, table_loan);
        if (is_json(table->object, lua_tostring(L, -1))) lb_note_json_column(L, -2);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static size_t count_fields(lua_State *L, int index) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count++;
    return count;
}

/* A name, or an array of a name and "asc" or "desc". */
static void read_term(lua_State *L, int index, void *item) {
    static const char *const DIRECTIONS[] = {"asc", "desc", NULL};
    lamina_order_term *term = item;
    if (!lua_istable(L, index)) {
        term->column = lb_to_text(L, index, "each column of order_by");
        return;
    }
    if (lua_rawlen(L, index) > 2 || count_fields(L, index) != lua_rawlen(L, index))
        lb_raise(L, LAMINA_INVALID, "an item of order_by has a column and a direction");
    lua_rawgeti(L, index, 1);
    term->column = lb_to_text(L, -1, "each column of order_by");
    if (lua_rawgeti(L, index, 2) != LUA_TNIL)
        term->descending = lb_to_choice(L, -1, "a direction in order_by", DIRECTIONS) == 1;
    lua_pop(L, 2);
}

static const lamina_named_value *read_row(lua_State *L, int index, size_t *count) {
    if (lua_isnil(L, index)) return NULL;
    lb_expect_table(L, index, "after");
    size_t room = count_fields(L, index);
    lamina_named_value *values = lua_newuserdatauv(L, room * sizeof *values, 0);
    for (lua_pushnil(L); *count < room && lua_next(L, index); lua_pop(L, 1)) {
        const char *name = lb_to_text(L, -2, "each name in after");
        /* A table is the value of a json column, which is of no use here unless the order has that column. */
        values[(*count)++] =
            (lamina_named_value){name, lua_istable(L, -1) ? lamina_absent() : lb_to_value(L, -1, name)};
    }
    return values;
}

static int table_scan(lua_State *L) {
    lua_settop(L, 6);
    size_t count = 0;
    lamina_order order = {.limit = lua_isnil(L, 6) ? 0 : lb_to_id(L, 6, "the limit")};
    order.terms = lb_to_array(L, 4, sizeof *order.terms, read_term, &order.term_count);
    if (order.terms != NULL && count_fields(L, 4) != order.term_count)
        lb_raise(L, LAMINA_INVALID, "order_by must be an array; a descending column is { name, \"desc\" }");
    order.after = read_row(L, 5, &order.after_count);
    bool ordered = order.terms != NULL || order.after != NULL;
    const char **columns = lb_to_texts(L, 2, &count);
    lamina_filter filter = lb_to_filter(L, 3);
    lb_handle *handle = lb_new_beside_table(L, LB_SCAN, release_scan);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    lamina_scan *scan = NULL;
    lamina_status status;
    lb_try(L,
           lamina_scan_open_ordered(table->object, columns, count, &filter, ordered ? &order : NULL, &scan,
                                    &status),
           &status);
    handle->object = scan;
    if (columns == NULL) {
        lb_push_derived(L, table, table->object, LB_NAMES);
    } else {
        push_scan_names(L, table, handle);
    }
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    return 1;
}

static int scan_next(lua_State *L) {
    bool as_text = lua_toboolean(L, 3);
    bool nulls = lua_toboolean(L, 2);
    const lb_handle *scan = lb_check_handle(L, 1, LB_SCAN);
    const lamina_value *row = NULL;
    lamina_status status;
    lb_try(L, lamina_scan_next(scan->object, &row, &status), &status);
    if (row == NULL) {
        lua_pushnil(L);
        return 1;
    }
    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    (as_text ? lb_push_row : lb_push_decoded_row)(L, lb_borrow(scan), row, lamina_scan_width(scan->object),
                                                  -1, nulls);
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
        {"scan", table_scan},
        {"count", table_count},
        {"aggregate", table_aggregate},
        {"list_parts", table_list_parts},
        {"feed", lb_table_feed},
        {"export", lb_table_export},
        {NULL, NULL},
    };
    static const luaL_Reg scan_methods[] = {{"next", scan_next}, {NULL, NULL}};
    lb_define(L, LB_TABLE, "table", table_methods);
    lb_define(L, LB_SCAN, "scan", scan_methods);
}
