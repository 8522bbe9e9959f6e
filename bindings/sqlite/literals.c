#include "literals.h"

#include "lamina_query.h"
#include "values.h"

enum { WRITE = 1, PLACES, ROWS, WRITTEN };

typedef struct {
    size_t place;
    char room[LAMINA_TEXT_SIZE];
} cell;

/* Converts the row on top of the stack. */
static void fill_row(lua_State *L, const lamina_definition *table, cell *cells, size_t count,
                     lamina_value *row, lua_Integer number) {
    lamina_status status;
    for (size_t i = 0; i < count; i++) {
        const lamina_column *column = &table->columns[cells[i].place];
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        const lamina_value value = lb_to_value(L, -1, column->name);
        lua_pop(L, 1);
        if (lamina_query_cast(&value, column->type, LAMINA_ASSIGN, &row[cells[i].place], cells[i].room,
                              &status) != LAMINA_OK)
            lb_raise(L, status.code, "row %I: column '%s': %s", number, column->name, status.message);
    }
}

int lq_write_literals(lua_State *L) {
    lamina_status status;
    luaL_checktype(L, PLACES, LUA_TTABLE);
    luaL_checktype(L, ROWS, LUA_TTABLE);
    lua_Integer written = luaL_checkinteger(L, WRITTEN);
    size_t count = lua_rawlen(L, PLACES);
    cell *cells = lua_newuserdatauv(L, count * sizeof *cells, 0);
    lamina_value *row = lua_newuserdatauv(L, LAMINA_MAX_COLUMNS * sizeof *row, 0);
    lamina_write *write = lb_check(L, WRITE, LB_WRITE);
    const lamina_definition *table = lamina_table_definition(lamina_write_table(write));
    for (size_t i = 0; i < table->column_count; i++) row[i] = lamina_absent();
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, PLACES, (lua_Integer)i + 1);
        cells[i].place = (size_t)lua_tointeger(L, -1) - 1;
        luaL_argcheck(L, cells[i].place < table->column_count, PLACES, "no such column");
        lua_pop(L, 1);
    }
    for (lua_Integer i = 1; lua_rawgeti(L, ROWS, i) == LUA_TTABLE; i++) {
        fill_row(L, table, cells, count, row, ++written);
        if (lamina_write_row(write, row, &status) != LAMINA_OK)
            lb_raise(L, status.code, "row %I: %s", written, status.message);
        lua_pop(L, 1);
    }
    lua_pushinteger(L, written);
    return 1;
}
