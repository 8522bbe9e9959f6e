#include "binding.h"

#include "connection.h"
#include "function.h"
#include "handle.h"
#include "interrupts.h"
#include "key_set.h"
#include "literals.h"
#include "query.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Lua's own string.lower and string.upper follow the locale. */
static int shift_letters(lua_State *L, char first, char last, int distance) {
    size_t size = 0;
    luaL_Buffer buffer;
    const char *text = luaL_checklstring(L, 1, &size);
    char *shifted = luaL_buffinitsize(L, &buffer, size);
    for (size_t i = 0; i < size; i++)
        shifted[i] = (char)(text[i] + (text[i] >= first && text[i] <= last ? distance : 0));
    luaL_pushresultsize(&buffer, size);
    return 1;
}

static int lower(lua_State *L) {
    return shift_letters(L, 'A', 'Z', 'a' - 'A');
}

static int upper(lua_State *L) {
    return shift_letters(L, 'a', 'z', 'A' - 'a');
}

static int spell(lua_State *L) {
    char text[LAMINA_TEXT_SIZE];
    const lamina_value value = lamina_double(luaL_checknumber(L, 1));
    lua_pushlstring(L, text, lamina_value_text(&value, text));
    return 1;
}

static int is_keyword(lua_State *L) {
    size_t size = 0;
    const char *word = luaL_checklstring(L, 1, &size);
    lua_pushboolean(L, sqlite3_keyword_check(word, (int)size));
    return 1;
}

static int check(lua_State *L) {
    lamina_status status;
    const char *sql = luaL_checkstring(L, 1);
    lq_connection *connection = lq_connect(sizeof *connection, &status);
    bool compiles = connection != NULL && lq_prepare(connection, sql, &status);
    lq_disconnect(connection);
    if (compiles) return 0;
    if (status.code != LAMINA_INVALID) lb_raise_status(L, &status);
    lua_pushstring(L, status.message);
    return 1;
}

static int row_count(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)lamina_table_rows(lb_check(L, 1, LB_TABLE)));
    return 1;
}

static int range(lua_State *L) {
    double least = 0;
    double most = 0;
    size_t place = (size_t)luaL_checkinteger(L, 2) - 1;
    lamina_table *table = lb_check(L, 1, LB_TABLE);
    luaL_argcheck(L, place < lamina_table_definition(table)->column_count, 2, "no such column");
    if (!lamina_column_range(table, place, &least, &most)) return 0;
    lua_pushnumber(L, least);
    lua_pushnumber(L, most);
    return 2;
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
    static const luaL_Reg functions[] = {{"query", lq_new_query},
                                         {"write_literals", lq_write_literals},
                                         {"key_set", lq_new_key_set},
                                         {"lower", lower},
                                         {"upper", upper},
                                         {"spell", spell},
                                         {"is_keyword", is_keyword},
                                         {"check", check},
                                         {"row_count", row_count},
                                         {"range", range},
                                         {"trap_interrupts", trap_interrupts},
                                         {"take_interrupt", take_interrupt},
                                         {"wait_for_input", wait_for_input},
                                         {NULL, NULL}};
    lq_define_query(L);
    lq_define_key_set(L);
    lq_provide_for_checks();
    luaL_newlib(L, functions);
}
