/* In the ASan build the linker sends the allocations of the engine and the bindings through here, so that a
 * spec can make one fail. Those of RocksDB, SQLite and Lua are not touched. */
#include <errno.h>
#include <lua.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The C tests have no Lua. */
#pragma weak lua_tointegerx
#pragma weak lua_pushinteger

static atomic_llong allocations;
static atomic_llong doomed;

/* For Lua: makes the Nth allocation from now fail, or with 0 none, and returns how many there have been since
 * the last call. */
int fail_allocation(lua_State *L) {
    doomed = lua_tointeger(L, 1);
    lua_pushinteger(L, atomic_exchange(&allocations, 0));
    return 1;
}

static bool fails(void) {
    if (++allocations != doomed) return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker sets these names. */
void *__wrap_malloc(size_t size) {
    return fails() ? NULL : malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return fails() ? NULL : realloc(memory, size);
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size) {
    return fails() ? NULL : reallocarray(memory, count, size);
}

char *__wrap_strdup(const char *text) {
    return fails() ? NULL : strdup(text);
}

int __wrap_vasprintf(char **text, const char *format, va_list arguments) {
    return fails() ? -1 : vasprintf(text, format, arguments);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
