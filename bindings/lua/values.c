#include "values.h"

#define NULL_TYPE "lamina.null"
#define NULL_VALUE "lamina.null.value"

static int null_text(lua_State *L) {
    lua_pushliteral(L, "null");
    return 1;
}

void lb_push_null(lua_State *L) {
    static const luaL_Reg metamethods[] = {{"__tostring", null_text}, {"__tojson", null_text}, {NULL, NULL}};
    if (lua_getfield(L, LUA_REGISTRYINDEX, NULL_VALUE) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newuserdatauv(L, 0, 0);
    luaL_newmetatable(L, NULL_TYPE);
    luaL_setfuncs(L, metamethods, 0);
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, NULL_VALUE);
}

void lb_push_value(lua_State *L, const lamina_value *value) {
    char text[LAMINA_TEXT_SIZE];
    switch (value->type.kind) {
    case LAMINA_BOOLEAN:
        lua_pushboolean(L, value->integer != 0);
        break;
    case LAMINA_INT:
    case LAMINA_BIGINT:
        lua_pushinteger(L, value->integer);
        break;
    case LAMINA_FLOAT:
    case LAMINA_DOUBLE:
        lua_pushnumber(L, value->real);
        break;
    case LAMINA_STRING:
    case LAMINA_BINARY:
        lua_pushlstring(L, value->bytes, value->size);
        break;
    case LAMINA_DECIMAL:
    case LAMINA_DATE:
    case LAMINA_TIMESTAMP:
        lua_pushlstring(L, text, lamina_value_text(value, text));
        break;
    default:
        lua_pushnil(L);
    }
}

static lamina_value to_string(lua_State *L, int index, const char *name) {
    size_t size = 0;
    const char *bytes = lua_tolstring(L, index, &size);
    if (size > (size_t)LAMINA_MAX_VALUE_BYTES) {
        lb_raise(L, LAMINA_LIMIT, "the value for '%s' has %I bytes; the limit is %d", name, (lua_Integer)size,
                 LAMINA_MAX_VALUE_BYTES);
    }
    return lamina_string(bytes, size);
}

lamina_value lb_to_value(lua_State *L, int index, const char *name) {
    switch (lua_type(L, index)) {
    case LUA_TNUMBER:
        if (lua_isinteger(L, index)) return lamina_bigint(lua_tointeger(L, index));
        return lamina_double(lua_tonumber(L, index));
    case LUA_TSTRING:
        return to_string(L, index, name);
    case LUA_TBOOLEAN:
        return lamina_boolean(lua_toboolean(L, index));
    default:
        if (lua_isnoneornil(L, index) || luaL_testudata(L, index, NULL_TYPE) != NULL)
            return (lamina_value){0};
        lb_raise(L, LAMINA_INVALID,
                 "the value for '%s' is a %s, not a boolean, number, string or lamina.null", name,
                 luaL_typename(L, index));
    }
}

void lb_push_row(lua_State *L, lb_loan loan, const lamina_value *row, size_t width, int names, bool nulls) {
    names = lua_absindex(L, names);
    lua_createtable(L, 0, (int)width);
    for (size_t i = 0; i < width; i++) {
        lb_check_loan(L, loan);
        bool is_null = row[i].type.kind == LAMINA_NULL;
        if (is_null && !nulls) continue;
        lua_rawgeti(L, names, (lua_Integer)i + 1);
        if (is_null) {
            lb_push_null(L);
        } else {
            lb_push_value(L, &row[i]);
        }
        lua_rawset(L, -3);
    }
}
