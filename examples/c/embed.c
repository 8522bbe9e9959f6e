/* A program with Lua inside: it offers its scripts a function of its own, and they keep tables in Lamina.
 *
 *     cc embed.c -o embed $(pkg-config --cflags --libs lua5.4)
 *     ./embed PREFIX visits.db
 *
 * Lamina's module takes Lua's functions from the program. So if you link Lua statically, add -Wl,-E. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stdio.h>

static const char SCRIPT[] =
    "local prefix, path = ...\n"
    "local modules = prefix .. '/share/lua/5.4/'\n"
    "package.path = modules .. '?.lua;' .. modules .. '?/init.lua;' .. package.path\n"
    "package.cpath = prefix .. '/lib/lua/5.4/?.so;' .. package.cpath\n"
    "\n"
    "local db <close> = require('lamina').open(path)\n"
    "db:exec('CREATE TABLE IF NOT EXISTS visits (page string, milliseconds int)')\n"
    "db:table('visits'):insert(next_visit)\n"
    "return db:query('SELECT page, sum(milliseconds) AS total FROM visits GROUP BY page ORDER BY 2 DESC')[1]";

/* An iterator of rows, which `insert` streams into one commit. Its upvalue counts them. */
static int next_visit(lua_State *L) {
    static const char *const PAGES[] = {"/", "/cart", "/search"};
    enum { VISITS = 3000 };
    lua_Integer number = lua_tointeger(L, lua_upvalueindex(1));
    if (number == VISITS) return 0;
    lua_pushinteger(L, number + 1);
    lua_replace(L, lua_upvalueindex(1));

    lua_newtable(L);
    lua_pushstring(L, PAGES[number % 3]);
    lua_setfield(L, -2, "page");
    lua_pushinteger(L, 10 * (1 + number % 3));
    lua_setfield(L, -2, "milliseconds");
    return 1;
}

/* Lamina's errors are tables, for which lua_tostring() gives NULL. */
static int error_to_text(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    return 1;
}

/* Takes the prefix and the database's path. */
static int run(lua_State *L) {
    luaL_openlibs(L);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, next_visit, 1);
    lua_setglobal(L, "next_visit");

    if (luaL_loadstring(L, SCRIPT) != LUA_OK) return lua_error(L);
    lua_insert(L, 1);
    lua_call(L, 2, 1);
    lua_getfield(L, 1, "page");
    lua_getfield(L, 1, "total");
    printf("most time went to %s: %s ms\n", lua_tostring(L, 2), lua_tostring(L, 3));
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: embed PREFIX DB\n");
        return 2;
    }
    lua_State *L = luaL_newstate();
    if (L == NULL) return 1;
    lua_pushcfunction(L, error_to_text);
    lua_pushcfunction(L, run);
    lua_pushstring(L, argv[1]);
    lua_pushstring(L, argv[2]);
    int outcome = lua_pcall(L, 2, 0, 1);
    if (outcome != LUA_OK) fprintf(stderr, "embed: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return outcome == LUA_OK ? 0 : 1;
}
