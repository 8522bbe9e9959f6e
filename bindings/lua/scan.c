/* Scan handles. A scan's attachment is the array of its columns' names. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "json.h"
#include "lamina_private.h"
#include "values.h"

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

enum { FEW_EQUALITIES = 4 };

typedef struct {
    lamina_condition equalities[FEW_EQUALITIES];
    lamina_value operands[FEW_EQUALITIES];
    const char **columns;
    size_t column_count;
    lamina_filter filter;
    lamina_order order;
} request;

/* Takes an array of conditions, or the values of a few columns by their names. */
static void read_filter(lua_State *L, int index, request *asked) {
    if (!lua_istable(L, index) || lua_rawlen(L, index) > 0) {
        asked->filter = lb_to_filter(L, index);
        return;
    }
    size_t count = 0;
    luaL_checkstack(L, 2 * FEW_EQUALITIES + LUA_MINSTACK, NULL);
    /* Names and values stay on the stack, as a finalizer could take them out of the table. */
    for (lua_pushnil(L); lua_next(L, index); lua_pushvalue(L, -2), count++) {
        if (count == FEW_EQUALITIES) lb_raise(L, LAMINA_INVALID, "so many conditions need an array");
        asked->operands[count] = lb_to_value(L, -1, "where");
        asked->equalities[count] = (lamina_condition){.column = lb_to_text(L, -2, "each name in where"),
                                                      .test = LAMINA_EQ,
                                                      .values = &asked->operands[count],
                                                      .value_count = 1};
    }
    asked->filter = (lamina_filter){.conditions = asked->equalities, .count = count};
}

/* Reads the last five arguments, which start at `first`. */
static void read_request(lua_State *L, int first, request *asked) {
    enum { COLUMNS, FILTER, ORDER_BY, AFTER, LIMIT };
    lua_settop(L, first + LIMIT);
    lamina_order *order = &asked->order;
    *order =
        (lamina_order){.limit = lua_isnil(L, first + LIMIT) ? 0 : lb_to_id(L, first + LIMIT, "the limit")};
    order->terms = lb_to_array(L, first + ORDER_BY, sizeof *order->terms, read_term, &order->term_count);
    if (order->terms != NULL && count_fields(L, first + ORDER_BY) != order->term_count)
        lb_raise(L, LAMINA_INVALID, "order_by must be an array; a descending column is { name, \"desc\" }");
    order->after = read_row(L, first + AFTER, &order->after_count);
    asked->columns = lb_to_texts(L, first + COLUMNS, &asked->column_count);
    read_filter(L, first + FILTER, asked);
}

static lamina_code open_scan(lamina_table *table, const request *asked, lamina_scan **scan,
                             lamina_status *status) {
    bool ordered = asked->order.terms != NULL || asked->order.after != NULL;
    return lamina_scan_open_ordered(table, asked->columns, asked->column_count, &asked->filter,
                                    ordered ? &asked->order : NULL, scan, status);
}

static lamina_code open_scan_in(lamina_txn *txn, lamina_table_id id, const request *asked, lamina_scan **scan,
                                lamina_status *status) {
    lamina_table *table = NULL;
    lamina_code code = lamina_table_open(txn, id, &table, status);
    if (code == LAMINA_OK) code = open_scan(table, asked, scan, status);
    lamina_table_close(table);
    return code;
}

static bool is_json(const lamina_table *table, const char *name) {
    size_t place = 0;
    lamina_status hidden;
    return lamina_table_column(table, name, &place, &hidden) == LAMINA_OK &&
           lamina_table_definition(table)->columns[place].json;
}

static void push_chosen_names(lua_State *L, const lb_handle *scan) {
    lb_loan loan = lb_borrow(scan);
    size_t width = lamina_scan_width(scan->object);
    lua_createtable(L, (int)width, 0);
    for (size_t i = 0; i < width; i++) {
        lb_check_loan(L, loan);
        lua_pushstring(L, lamina_scan_column_name(scan->object, i));
        lb_check_loan(L, loan);
        if (is_json(lamina_scan_table(scan->object), lua_tostring(L, -1))) lb_note_json_column(L, -2);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* Gives the scan to the handle, which is on top of the stack, and returns that. */
static int return_scan(lua_State *L, lb_handle *handle, lamina_scan *scan, const request *asked) {
    handle->object = scan;
    if (asked->columns == NULL) {
        lb_push_derived(L, handle, lamina_scan_table(scan), LB_NAMES);
    } else {
        push_chosen_names(L, handle);
    }
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    return 1;
}

static void release_scan(void *scan) {
    lamina_scan_close(scan);
}

static void release_scan_and_txn(void *scan) {
    lamina_txn *txn = lamina_table_txn(lamina_scan_table(scan));
    lamina_scan_close(scan);
    lamina_txn_close(txn);
}

int lb_table_scan(lua_State *L) {
    request asked;
    read_request(L, 2, &asked);
    lb_handle *handle = lb_new_beside_table(L, LB_SCAN, release_scan);
    lamina_scan *scan = NULL;
    lamina_status status;
    lb_try(L, open_scan(lb_check(L, 1, LB_TABLE), &asked, &scan, &status), &status);
    return return_scan(L, handle, scan, &asked);
}

/* In these two the scan is the only handle, as each further one would cost as much as reading a few rows. */

int lb_txn_scan(lua_State *L) {
    lamina_table_id id = lb_to_id(L, 2, "the table");
    request asked;
    read_request(L, 3, &asked);
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, LB_SCAN, 1, release_scan);
    lamina_scan *scan = NULL;
    lamina_status status;
    lb_try(L, open_scan_in(lb_check(L, 1, LB_TXN), id, &asked, &scan, &status), &status);
    return return_scan(L, handle, scan, &asked);
}

int lb_db_scan(lua_State *L) {
    lamina_table_id id = lb_to_id(L, 2, "the table");
    request asked;
    read_request(L, 3, &asked);
    lb_check(L, 1, LB_DB);
    lb_handle *handle = lb_new(L, LB_SCAN, 1, release_scan_and_txn);
    lamina_txn *txn = NULL;
    lamina_scan *scan = NULL;
    lamina_status status;
    lb_try(L, lamina_begin_read(lb_check(L, 1, LB_DB), NULL, &txn, &status), &status);
    if (open_scan_in(txn, id, &asked, &scan, &status) != LAMINA_OK) {
        lamina_txn_close(txn);
        lb_raise_status(L, &status);
    }
    return return_scan(L, handle, scan, &asked);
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

void lb_define_scan(lua_State *L) {
    static const luaL_Reg methods[] = {{"next", scan_next}, {NULL, NULL}};
    lb_define(L, LB_SCAN, "scan", methods);
}
