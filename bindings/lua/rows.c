#include "rows.h"

#include "fields.h"
#include "json.h"
#include "values.h"

static lamina_write *write_of(lua_State *L, lb_row_target target) {
    return target.write != NULL ? target.write : lb_check(L, 1, LB_WRITE);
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

/* Pushes a copy of the row at `index` that has text in each json column. */
static void push_encoded_row(lua_State *L, lb_row_target target, int index) {
    lua_newtable(L);
    int copy = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, index); lua_settop(L, copy + 1)) {
        const lamina_table *table = lamina_write_table(write_of(L, target));
        bool is_json =
            lamina_table_definition(table)->columns[place_of(L, copy + 1, target.places, table)].json;
        int type = lua_type(L, -1);
        lua_pushvalue(L, copy + 1);
        if (is_json && type != LUA_TSTRING && type != LUA_TUSERDATA) {
            lb_push_json_text(L, copy + 2, lb_to_text(L, copy + 1, "a column's name"));
        } else {
            lua_pushvalue(L, copy + 2);
        }
        lua_rawset(L, copy);
    }
}

lamina_write *lb_read_row(lua_State *L, lb_row_target target, int index,
                          lamina_value row[LAMINA_MAX_COLUMNS]) {
    lb_expect_table(L, index, "a row");
    if (lua_rawgeti(L, target.places, 0) != LUA_TNIL) {
        push_encoded_row(L, target, index);
        index = lua_gettop(L);
    }

    lamina_write *write = write_of(L, target);
    const lamina_table *table = lamina_write_table(write);
    const lamina_definition *definition = lamina_table_definition(table);
    const lamina_value absent = lamina_absent();
    for (size_t i = 0; i < definition->column_count; i++) row[i] = absent;

    int key = lua_gettop(L) + 1;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        size_t place = place_of(L, key, target.places, table);
        const char *name = definition->columns[place].name;
        if (row[place].type.kind != LAMINA_ABSENT) {
            lb_raise(L, LAMINA_INVALID, "the column '%s' is given twice", name);
        }
        row[place] = lb_to_value(L, -1, name);
    }
    return write;
}

void lb_put_row(lua_State *L, lb_row_target target, int index, lua_Integer number) {
    lamina_value row[LAMINA_MAX_COLUMNS];
    lamina_write *write = lb_read_row(L, target, index, row);
    lamina_status status;
    lamina_code code = lamina_write_row(write, row, &status);
    if (code != LAMINA_OK && number > 0) lb_raise(L, code, "%s (row %I)", status.message, number);
    lb_try(L, code, &status);
}

void lb_put_rows(lua_State *L, lb_row_target target, int index) {
    const int top = lua_gettop(L);
    bool numbered = lua_geti(L, index, 2) != LUA_TNIL;
    lua_settop(L, top);
    for (lua_Integer number = 1; lua_geti(L, index, number) != LUA_TNIL; number++) {
        lb_put_row(L, target, top + 1, numbered ? number : 0);
        lua_settop(L, top);
    }
}
