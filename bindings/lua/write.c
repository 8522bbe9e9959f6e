/* Write handles. The attachment of one is the map from column names to places. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "json.h"
#include "rows.h"
#include "small_write.h"
#include "values.h"

static void release_write(void *write) {
    lamina_write_close(write);
}

static void read_partition_value(lua_State *L, int index, void *item) {
    lamina_partition_value *partition = item;
    partition->column = lb_field_required_text(L, index, "column");
    bool given = lb_push_field(L, index, "value") != LUA_TNIL;
    partition->value = given ? lb_to_value(L, -1, partition->column) : lamina_absent();
    lua_pop(L, 1);
}

lamina_write_options lb_to_write_options(lua_State *L, int index) {
    static const char *const MODES[] = {"append", "overwrite", "upsert", "sync", "edit", NULL};
    lamina_write_options options = {.mode = (lamina_write_mode)lb_field_choice(L, index, "mode", MODES)};
    options.partition = lb_field_array(L, index, "partition", sizeof(lamina_partition_value),
                                       read_partition_value, &options.partition_count);
    options.keeps_rows = lb_field_flag(L, index, "keeps_rows");
    return options;
}

int lb_txn_write(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lamina_write_options options = lb_to_write_options(L, 3);
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, LB_WRITE, 1, release_write);
    lamina_write *write = NULL;
    lamina_status status;
    lb_try(L, lamina_write_open(lb_check(L, 1, LB_TXN), table, &options, &write, &status), &status);
    handle->object = write;
    lb_push_derived(L, handle, lamina_write_table(write), LB_PLACES);
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    return 1;
}

static int write_table(lua_State *L) {
    lb_check(L, 1, LB_WRITE);
    lb_handle *table = lb_new(L, LB_TABLE, 1, NULL);
    table->object = lamina_write_table(lb_check(L, 1, LB_WRITE));
    return 1;
}

/* Of the write at index 1. It pushes a value. */
static lb_row_target push_target(lua_State *L) {
    lb_check(L, 1, LB_WRITE);
    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    return (lb_row_target){.places = lua_gettop(L)};
}

static lamina_write *read_row(lua_State *L, int index, lamina_value row[LAMINA_MAX_COLUMNS]) {
    lb_expect_table(L, index, "a row");
    return lb_read_row(L, push_target(L), index, row);
}

static int write_row(lua_State *L) {
    lua_settop(L, 3);
    lb_put_row(L, push_target(L), 2, lua_tointeger(L, 3));
    return 0;
}

static int write_rows(lua_State *L) {
    lb_expect_table(L, 2, "the rows");
    lb_put_rows(L, push_target(L), 2);
    return 0;
}

static void check_values(lua_State *L, lamina_write *write, const lamina_value *row) {
    const lamina_definition *table = lamina_table_definition(lamina_write_table(write));
    for (size_t i = 0; i < table->column_count; i++) {
        const lamina_column *column = &table->columns[i];
        lamina_status status;
        if (row[i].type.kind == LAMINA_ABSENT) continue;
        char room[LAMINA_WIDE_BYTES];
        lamina_value converted;
        if (lamina_value_convert(&row[i], column->type, &converted, room, &status) == LAMINA_OK) continue;
        lb_raise(L, status.code, "column '%s' of table '%s': %s", column->name, table->name, status.message);
    }
}

static int write_check_row(lua_State *L) {
    lamina_value row[LAMINA_MAX_COLUMNS];
    lamina_write *write = read_row(L, 2, row);
    check_values(L, write, row);
    return 0;
}

/* The scan at index 2, which has to read the table of the write at index 1. */
static lamina_scan *check_own_scan(lua_State *L) {
    const lb_handle *scan = lb_check_handle(L, 2, LB_SCAN);
    if (scan->parent != lua_touserdata(L, 1)) lb_raise(L, LAMINA_INVALID, "the scan is not of this write");
    return scan->object;
}

/* Updates the rows that are left in the scan, or without changes deletes them. */
static lamina_code edit_all(lamina_write *write, lamina_scan *scan, const lamina_value *changes,
                            lamina_status *status) {
    const lamina_value *row = NULL;
    lamina_code code = LAMINA_OK;
    while (code == LAMINA_OK && (code = lamina_scan_next(scan, &row, status)) == LAMINA_OK && row != NULL) {
        code = changes == NULL ? lamina_write_delete(write, scan, status)
                               : lamina_write_update(write, scan, changes, status);
    }
    return code;
}

/* No Lua runs while this scan is open, so it needs no handle. */
static void edit_where(lua_State *L, lamina_write *write, const lamina_filter *filter,
                       const lamina_value *changes) {
    static const char *const NO_COLUMNS[] = {NULL};
    lamina_scan *scan = NULL;
    lamina_status status;
    lb_try(L, lamina_scan_open(lamina_write_table(write), NO_COLUMNS, 0, filter, &scan, &status), &status);
    lamina_code code = edit_all(write, scan, changes, &status);
    lamina_scan_close(scan);
    lb_try(L, code, &status);
}

static int write_update_where(lua_State *L) {
    lua_settop(L, 3);
    lamina_filter filter = lb_to_filter(L, 2);
    lamina_value changes[LAMINA_MAX_COLUMNS];
    lamina_write *write = read_row(L, 3, changes);
    check_values(L, write, changes);
    edit_where(L, write, &filter, changes);
    return 0;
}

static int write_delete_where(lua_State *L) {
    lamina_filter filter = lb_to_filter(L, 2);
    edit_where(L, lb_check(L, 1, LB_WRITE), &filter, NULL);
    return 0;
}

static int write_update(lua_State *L) {
    lamina_value changes[LAMINA_MAX_COLUMNS];
    lamina_write *write = read_row(L, 3, changes);
    lamina_status status;
    lb_try(L, lamina_write_update(write, check_own_scan(L), changes, &status), &status);
    return 0;
}

static int write_update_all(lua_State *L) {
    lamina_value changes[LAMINA_MAX_COLUMNS];
    lamina_write *write = read_row(L, 3, changes);
    lamina_status status;
    lb_try(L, edit_all(write, check_own_scan(L), changes, &status), &status);
    return 0;
}

static int write_delete(lua_State *L) {
    lamina_write *write = lb_check(L, 1, LB_WRITE);
    lamina_status status;
    lb_try(L, lamina_write_delete(write, check_own_scan(L), &status), &status);
    return 0;
}

static int write_delete_all(lua_State *L) {
    lamina_write *write = lb_check(L, 1, LB_WRITE);
    lamina_status status;
    lb_try(L, edit_all(write, check_own_scan(L), NULL, &status), &status);
    return 0;
}

static int write_next_kept(lua_State *L) {
    bool nulls = lua_toboolean(L, 2);
    bool as_text = lua_toboolean(L, 3);
    const lb_handle *handle = lb_check_handle(L, 1, LB_WRITE);
    const lamina_value *row = lamina_write_next_kept(handle->object);
    if (row == NULL) return 0;
    lb_loan loan = lb_borrow(handle);
    const lamina_table *table = lamina_write_table(handle->object);
    size_t width = lamina_table_definition(table)->column_count;
    lb_push_derived(L, handle, table, LB_NAMES);
    (as_text ? lb_push_row : lb_push_decoded_row)(L, loan, row, width, -1, nulls);
    return 1;
}

static int write_finish(lua_State *L) {
    lb_handle *write = lb_check_handle(L, 1, LB_WRITE);
    write->parent->uses++; /* This ends the transaction's loan of its definitions. */
    lamina_status status;
    lb_try(L, lamina_write_finish(write->object, &status), &status);
    return 0;
}

void lb_define_write(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"table", write_table},
        {"row", write_row},
        {"rows", write_rows},
        {"update_where", write_update_where},
        {"delete_where", write_delete_where},
        {"update", write_update},
        {"update_all", write_update_all},
        {"delete", write_delete},
        {"delete_all", write_delete_all},
        {"check_row", write_check_row},
        {"publish", lb_write_publish},
        {"finish", write_finish},
        {"next_kept", write_next_kept},
        {NULL, NULL},
    };
    lb_define(L, LB_WRITE, "write", methods);
    lua_pushcfunction(L, lb_small_write);
    lua_setfield(L, -2, "small_write");
}
