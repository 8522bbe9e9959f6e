/* Write handles. The attachment of one is the map from column names to places. */
#include "core.h"
#include "definition.h"
#include "fields.h"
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

/* The place of the column whose name is at `key`. Only a name in another case has to ask the engine. */
static size_t place_of(lua_State *L, int key, int places, const lamina_table *table) {
    lua_pushvalue(L, key);
    lua_rawget(L, places);
    lua_Integer known = lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (known > 0) return (size_t)known - 1;

    size_t place = 0;
    lamina_status status;
    lb_try(L, lamina_table_column(table, lb_to_text(L, key, "a column's name"), &place, &status), &status);
    return place;
}

/* Reads the row at `index` for the write at index 1, which it returns. It does not allocate. */
static lamina_write *read_row(lua_State *L, int index, lamina_value row[LAMINA_MAX_COLUMNS]) {
    lb_expect_table(L, index, "a row");
    lamina_write *write = lb_check(L, 1, LB_WRITE);
    const lamina_table *table = lamina_write_table(write);
    const lamina_definition *definition = lamina_table_definition(table);
    const lamina_value absent = lamina_absent();
    for (size_t i = 0; i < definition->column_count; i++) row[i] = absent;

    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    int places = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        size_t place = place_of(L, places + 1, places, table);
        const char *name = definition->columns[place].name;
        if (row[place].type.kind != LAMINA_ABSENT) {
            lb_raise(L, LAMINA_INVALID, "the column '%s' is given twice", name);
        }
        row[place] = lb_to_value(L, -1, name);
    }
    return write;
}

static int write_row(lua_State *L) {
    lua_Integer number = lua_tointeger(L, 3);
    lamina_value row[LAMINA_MAX_COLUMNS];
    lamina_write *write = read_row(L, 2, row);
    lamina_status status;
    lamina_code code = lamina_write_row(write, row, &status);
    if (code != LAMINA_OK && number > 0) lb_raise(L, code, "%s (row %I)", status.message, number);
    lb_try(L, code, &status);
    return 0;
}

static int write_check_row(lua_State *L) {
    lamina_value row[LAMINA_MAX_COLUMNS];
    const lamina_definition *table = lamina_table_definition(lamina_write_table(read_row(L, 2, row)));
    for (size_t i = 0; i < table->column_count; i++) {
        const lamina_column *column = &table->columns[i];
        lamina_status status;
        if (row[i].type.kind == LAMINA_ABSENT) continue;
        char room[LAMINA_WIDE_BYTES];
        if (lamina_value_convert(&row[i], column->type, &row[i], room, &status) == LAMINA_OK) continue;
        lb_raise(L, status.code, "column '%s' of table '%s': %s", column->name, table->name, status.message);
    }
    return 0;
}

/* The scan at index 2, which has to read the table of the write at index 1. */
static lamina_scan *check_own_scan(lua_State *L) {
    const lb_handle *scan = lb_check_handle(L, 2, LB_SCAN);
    if (scan->parent != lua_touserdata(L, 1)) lb_raise(L, LAMINA_INVALID, "the scan is not of this write");
    return scan->object;
}

static bool advance(lua_State *L, lamina_scan *scan) {
    const lamina_value *row = NULL;
    lamina_status status;
    lb_try(L, lamina_scan_next(scan, &row, &status), &status);
    return row != NULL;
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
    lamina_scan *scan = check_own_scan(L);
    lamina_status status;
    while (advance(L, scan)) lb_try(L, lamina_write_update(write, scan, changes, &status), &status);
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
    lamina_scan *scan = check_own_scan(L);
    lamina_status status;
    while (advance(L, scan)) lb_try(L, lamina_write_delete(write, scan, &status), &status);
    return 0;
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
        {"table", write_table},         {"row", write_row},
        {"update", write_update},       {"update_all", write_update_all},
        {"delete", write_delete},       {"delete_all", write_delete_all},
        {"check_row", write_check_row}, {"publish", lb_write_publish},
        {"finish", write_finish},       {NULL, NULL},
    };
    lb_define(L, LB_WRITE, "write", methods);
}
