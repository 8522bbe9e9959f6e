#include "handle.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define GUARD "lamina.core.guard"

int lb_find_caller(lua_State *L) {
    lb_push_error_metatable(L);
    lua_getfield(L, -1, "library");
    size_t size = 0;
    const char *library = lua_tolstring(L, -1, &size);
    lua_Debug frame;
    int level = 0;
    bool found = false;
    while (!found && lua_getstack(L, level++, &frame) && lua_getinfo(L, "Sl", &frame)) {
        found = frame.currentline > 0 && (library == NULL || strncmp(frame.source, library, size) != 0);
    }
    lua_pop(L, 2);
    if (found) {
        lua_pushfstring(L, "%s:%d", frame.short_src, frame.currentline);
    } else {
        lua_pushnil(L);
    }
    return 1;
}

/* The interpreter, like other hosts, reports an uncaught error from a message handler in C. Such a function
 * has no name, unlike `tostring`, `print` and the others that a program calls on an error that it has caught.
 */
static bool is_uncaught(lua_State *L) {
    lua_Debug asker;
    return lua_getstack(L, 1, &asker) && lua_getinfo(L, "Sn", &asker) && strcmp(asker.what, "C") == 0 &&
           asker.name == NULL;
}

static int error_text(lua_State *L) {
    bool located = is_uncaught(L) && lua_getfield(L, 1, "where") == LUA_TSTRING;
    if (located) lua_pushliteral(L, ": ");
    lua_getfield(L, 1, "message");
    if (located) lua_concat(L, 3);
    return 1;
}

static int error_concat(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

void lb_push_error_metatable(lua_State *L) {
    static const luaL_Reg metamethods[] = {
        {"__tostring", error_text}, {"__concat", error_concat}, {NULL, NULL}};
    if (luaL_newmetatable(L, "lamina.error")) luaL_setfuncs(L, metamethods, 0);
}

void lb_raise(lua_State *L, lamina_code code, const char *format, ...) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_createtable(L, 0, 3);
    lua_insert(L, -2);
    lua_setfield(L, -2, "message");
    lua_pushstring(L, lamina_code_name(code));
    lua_setfield(L, -2, "code");
    lb_find_caller(L);
    lua_setfield(L, -2, "where");
    lb_push_error_metatable(L);
    lua_setmetatable(L, -2);
    lua_error(L);
    abort(); /* Lua does not declare that lua_error() never returns. */
}

void lb_raise_status(lua_State *L, const lamina_status *status) {
    lb_raise(L, status->code, "%s", status->message);
}

static void leave_parent(lb_handle *handle) {
    if (handle->parent == NULL) return;
    if (handle->next != NULL) handle->next->previous = handle->previous;
    if (handle->previous != NULL) {
        handle->previous->next = handle->next;
    } else {
        handle->parent->first_child = handle->next;
    }
    handle->parent = handle->previous = handle->next = NULL;
}

/* Closes leaves, newest first, until the root is one itself. */
static void close_tree(lb_handle *root) {
    lb_handle *leaf = NULL;
    while (leaf != root) {
        leaf = root;
        while (leaf->first_child != NULL) leaf = leaf->first_child;
        leave_parent(leaf);
        if (leaf->object != NULL && leaf->release != NULL) leaf->release(leaf->object);
        leaf->object = NULL;
        leaf->uses++;
    }
}

static const char *noun_of(lua_State *L, const char *type) {
    luaL_getmetatable(L, type);
    lua_getfield(L, -1, "noun");
    return lua_tostring(L, -1);
}

static lb_handle *to_handle(lua_State *L, int index, const char *type) {
    /* Finding the metatable by its name is slow, so the handle's own word comes first. */
    lb_handle *handle = lua_touserdata(L, index);
    if (handle != NULL && lua_rawlen(L, index) == sizeof *handle && handle->type == type) return handle;
    handle = luaL_testudata(L, index, type);
    if (handle == NULL) {
        const char *found = luaL_typename(L, index);
        lb_raise(L, LAMINA_INVALID, "expected the %s, not %s", noun_of(L, type), found);
    }
    return handle;
}

/* These two have the name of their type as an upvalue. */
static int handle_close(lua_State *L) {
    close_tree(to_handle(L, 1, lua_touserdata(L, lua_upvalueindex(1))));
    return 0;
}

static int handle_is_open(lua_State *L) {
    lua_pushboolean(L, to_handle(L, 1, lua_touserdata(L, lua_upvalueindex(1)))->object != NULL);
    return 1;
}

void lb_define(lua_State *L, const char *type, const char *noun, const luaL_Reg *methods) {
    static const luaL_Reg metamethods[] = {{"__gc", handle_close}, {"__close", handle_close}, {NULL, NULL}};
    static const luaL_Reg common[] = {{"close", handle_close}, {"is_open", handle_is_open}, {NULL, NULL}};
    luaL_newmetatable(L, type);
    lua_pushlightuserdata(L, (void *)type);
    luaL_setfuncs(L, metamethods, 1);
    lua_pushstring(L, noun);
    lua_setfield(L, -2, "noun");
    /* The tree relies on `__gc`, so scripts must not be able to remove it. */
    lua_pushstring(L, type);
    lua_setfield(L, -2, "__metatable");

    lua_newtable(L);
    lua_pushlightuserdata(L, (void *)type);
    luaL_setfuncs(L, common, 1);
    if (methods != NULL) luaL_setfuncs(L, methods, 0);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

lb_handle *lb_new(lua_State *L, const char *type, int parent, void (*release)(void *object)) {
    if (parent != 0) parent = lua_absindex(L, parent);
    lb_handle *handle = lua_newuserdatauv(L, sizeof *handle, LB_ATTACHMENT);
    *handle = (lb_handle){.release = release, .type = type};
    luaL_setmetatable(L, type);
    if (parent == 0) return handle;

    lua_pushvalue(L, parent);
    lua_setiuservalue(L, -2, LB_PARENT);
    handle->parent = lua_touserdata(L, parent);
    handle->next = handle->parent->first_child;
    if (handle->next != NULL) handle->next->previous = handle;
    handle->parent->first_child = handle;
    return handle;
}

lb_handle *lb_check_handle(lua_State *L, int index, const char *type) {
    lb_handle *handle = to_handle(L, index, type);
    if (handle->object == NULL) lb_raise(L, LAMINA_CLOSED, "the %s is closed", noun_of(L, type));
    handle->uses++;
    return handle;
}

void *lb_check(lua_State *L, int index, const char *type) {
    return lb_check_handle(L, index, type)->object;
}

lb_handle *lb_new_guard(lua_State *L) {
    bool defined = luaL_getmetatable(L, GUARD) != LUA_TNIL;
    lua_pop(L, 1);
    if (!defined) lb_define(L, GUARD, "memory", NULL);
    lb_handle *guard = lb_new(L, GUARD, 0, lamina_free);
    lua_toclose(L, -1);
    return guard;
}

lb_handle *lb_new_beside_table(lua_State *L, const char *type, void (*release)(void *object)) {
    lb_check(L, 1, LB_TABLE);
    lua_getiuservalue(L, 1, LB_PARENT);
    return lb_new(L, type, -1, release);
}
