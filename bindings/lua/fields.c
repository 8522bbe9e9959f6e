#include "fields.h"

#include "values.h"

#include <string.h>

static _Noreturn void raise_type(lua_State *L, int index, const char *what, const char *expected) {
    lb_raise(L, LAMINA_INVALID, "%s must be %s, not %s", what, expected, luaL_typename(L, index));
}

void lb_expect_table(lua_State *L, int index, const char *what) {
    if (!lua_istable(L, index)) raise_type(L, index, what, "a table");
}

const char *lb_to_text(lua_State *L, int index, const char *what) {
    if (lua_type(L, index) != LUA_TSTRING) raise_type(L, index, what, "a string");
    size_t size = 0;
    const char *text = lua_tolstring(L, index, &size);
    if (strlen(text) != size) lb_raise(L, LAMINA_INVALID, "%s cannot hold a zero byte", what);
    return text;
}

lua_Integer lb_to_integer(lua_State *L, int index, const char *what) {
    int whole = 0;
    lua_Integer integer = lua_tointegerx(L, index, &whole);
    if (lua_type(L, index) != LUA_TNUMBER || !whole) raise_type(L, index, what, "an integer");
    return integer;
}

uint64_t lb_to_id(lua_State *L, int index, const char *what) {
    lua_Integer id = lb_to_integer(L, index, what);
    if (id < 0) lb_raise(L, LAMINA_INVALID, "%s cannot be negative", what);
    return (uint64_t)id;
}

lamina_type lb_to_type(lua_State *L, int index) {
    lamina_type type;
    lamina_status status;
    lb_try(L, lamina_type_parse(lb_to_text(L, index, "a type"), &type, &status), &status);
    return type;
}

FILE *lb_to_file(lua_State *L, int index) {
    const luaL_Stream *stream = luaL_testudata(L, index, LUA_FILEHANDLE);
    if (stream == NULL) raise_type(L, index, "the file", "an open file");
    if (stream->closef == NULL) lb_raise(L, LAMINA_CLOSED, "the file is closed");
    return stream->f;
}

int lb_to_choice(lua_State *L, int index, const char *what, const char *const *choices) {
    const char *text = lb_to_text(L, index, what);
    for (int i = 0; choices[i] != NULL; i++) {
        if (strcmp(text, choices[i]) == 0) return i;
    }
    lb_raise(L, LAMINA_INVALID, "%s cannot be '%s'", what, text);
}

int lb_push_field(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    if (!lua_istable(L, index)) {
        lb_raise(L, LAMINA_INVALID, "expected a table with '%s', not %s", name, luaL_typename(L, index));
    }
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_pushstring(L, name);
    return lua_rawget(L, index);
}

bool lb_field_flag(lua_State *L, int index, const char *name) {
    lb_push_field(L, index, name);
    bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

lua_Integer lb_field_integer(lua_State *L, int index, const char *name) {
    lua_Integer integer = lb_push_field(L, index, name) == LUA_TNIL ? 0 : lb_to_integer(L, -1, name);
    lua_pop(L, 1);
    return integer;
}

bool lb_field_present(lua_State *L, int index, const char *name) {
    bool present = lb_push_field(L, index, name) != LUA_TNIL;
    lua_pop(L, 1);
    return present;
}

const char *lb_field_text(lua_State *L, int index, const char *name) {
    const char *text = lb_push_field(L, index, name) == LUA_TNIL ? NULL : lb_to_text(L, -1, name);
    lua_pop(L, 1);
    return text;
}

const char *lb_field_required_text(lua_State *L, int index, const char *name) {
    lb_push_field(L, index, name);
    const char *text = lb_to_text(L, -1, name);
    lua_pop(L, 1);
    return text;
}

lamina_type lb_field_column_type(lua_State *L, int index, const char *name, bool *is_json) {
    *is_json = lb_push_field(L, index, name) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "json") == 0;
    lua_pop(L, 1);
    return *is_json ? (lamina_type){.kind = LAMINA_STRING} : lb_field_type(L, index, name);
}

lamina_type lb_field_type(lua_State *L, int index, const char *name) {
    lb_push_field(L, index, name);
    lamina_type type = lb_to_type(L, -1);
    lua_pop(L, 1);
    return type;
}

int lb_field_choice(lua_State *L, int index, const char *name, const char *const *choices) {
    int choice = lb_push_field(L, index, name) == LUA_TNIL ? 0 : lb_to_choice(L, -1, name, choices);
    lua_pop(L, 1);
    return choice;
}

void *lb_to_array(lua_State *L, int index, size_t item_size, lb_item_reader *read, size_t *count) {
    *count = 0;
    if (lua_isnoneornil(L, index)) return NULL;
    index = lua_absindex(L, index);
    lb_expect_table(L, index, "an array");
    *count = lua_rawlen(L, index);
    if (*count > INT32_MAX) lb_raise(L, LAMINA_LIMIT, "an array is too long");
    char *items = lua_newuserdatauv(L, *count * item_size, 0);
    memset(items, 0, *count * item_size);
    for (size_t i = 0; i < *count; i++) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        int item = lua_gettop(L);
        read(L, item, items + i * item_size);
        lua_remove(L, item);
    }
    return items;
}

void *lb_field_array(lua_State *L, int index, const char *name, size_t item_size, lb_item_reader *read,
                     size_t *count) {
    lb_push_field(L, index, name);
    return lb_to_array(L, -1, item_size, read, count);
}

static void read_text(lua_State *L, int index, void *item) {
    *(const char **)item = lb_to_text(L, index, "a name");
}

const char **lb_to_texts(lua_State *L, int index, size_t *count) {
    return lb_to_array(L, index, sizeof(const char *), read_text, count);
}

const char **lb_field_texts(lua_State *L, int index, const char *name, size_t *count) {
    return lb_field_array(L, index, name, sizeof(const char *), read_text, count);
}

static void read_operand(lua_State *L, int index, void *item) {
    *(lamina_value *)item = lb_to_value(L, index, "where");
}

static void read_condition(lua_State *L, int index, void *item) {
    static const char *const TESTS[] = {"eq", "ne", "lt", "le", "gt", "ge", "any_of", NULL};
    lamina_condition *condition = item;
    condition->column = lb_field_required_text(L, index, "column");
    condition->test = (lamina_test)lb_field_choice(L, index, "test", TESTS);
    condition->values =
        lb_field_array(L, index, "values", sizeof(lamina_value), read_operand, &condition->value_count);
    if (condition->test != LAMINA_ANY_OF && condition->value_count != 1) {
        lb_raise(L, LAMINA_INVALID, "the condition on '%s' needs one value", condition->column);
    }
}

lamina_filter lb_to_filter(lua_State *L, int index) {
    lamina_filter filter;
    filter.conditions = lb_to_array(L, index, sizeof(lamina_condition), read_condition, &filter.count);
    return filter;
}

lamina_filter lb_field_filter(lua_State *L, int index, const char *name) {
    lb_push_field(L, index, name);
    return lb_to_filter(L, -1);
}

void lb_set_flag(lua_State *L, const char *name, bool flag) {
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, name);
}

void lb_set_integer(lua_State *L, const char *name, lua_Integer integer) {
    lua_pushinteger(L, integer);
    lua_setfield(L, -2, name);
}

void lb_set_count(lua_State *L, const char *name, uint64_t count) {
    lb_set_integer(L, name, (lua_Integer)count);
}

void lb_set_text(lua_State *L, const char *name, const char *text) {
    if (text == NULL) return;
    lua_pushstring(L, text);
    lua_setfield(L, -2, name);
}

void lb_set_lent_text(lua_State *L, lb_loan loan, const char *name, const char *text) {
    lb_check_loan(L, loan);
    lb_set_text(L, name, text);
}

void lb_push_commit(lua_State *L, const lamina_commit_info *commit) {
    lua_createtable(L, 0, 8);
    lb_set_count(L, "version", commit->version);
    lb_set_integer(L, "time", commit->time);
    lb_set_count(L, "inserted", commit->inserted);
    lb_set_count(L, "updated", commit->updated);
    lb_set_count(L, "deleted", commit->deleted);
    if (commit->erased > 0) lb_set_count(L, "erased", commit->erased);
    lb_set_flag(L, "changed", commit->changed);
    lb_set_flag(L, "replayed", commit->replayed);
}

void lb_push_operation(lua_State *L, lb_loan loan, lamina_operation operation) {
    lua_newtable(L);
    lb_set_text(L, "kind", lamina_operation_name(operation.kind));
    if (operation.column_id == 0) return;
    lb_set_count(L, "column_id", operation.column_id);
    lb_set_lent_text(L, loan, "column", operation.column);
}

void lb_set_operations(lua_State *L, lb_loan loan, const lamina_operation *operations, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lb_check_loan(L, loan);
        lb_push_operation(L, loan, operations[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "operations");
}
