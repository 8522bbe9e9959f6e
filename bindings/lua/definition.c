#include "definition.h"

#include "fields.h"
#include "json.h"
#include "lamina_private.h"
#include "values.h"

#include <string.h>

#define CACHE "lamina.core.definitions"

/* The cache starts afresh when its definitions have this many columns between them. Each change to a table
 * leaves a definition that is never used again, so even the narrowest counts as some columns. */
enum { CACHED_COLUMNS = 32768, LEAST_COLUMNS = 128 };

static void read_rules(lua_State *L, int index, lamina_column *column) {
    column->name = lb_field_required_text(L, index, "name");
    column->not_null = lb_field_flag(L, index, "not_null");
    column->default_now = lb_field_flag(L, index, "default_now");
    lb_push_field(L, index, "default");
    column->default_value = lb_to_value(L, -1, column->name);
    lua_pop(L, 1);
}

static void read_column(lua_State *L, int index, void *item) {
    lamina_column *column = item;
    read_rules(L, index, column);
    column->type = lb_field_column_type(L, index, "type", &column->json);
    column->automatic = lb_field_flag(L, index, "auto");
    column->comment = lb_field_text(L, index, "comment");
}

static void read_check(lua_State *L, int index, void *item) {
    lamina_row_check *check = item;
    check->name = lb_field_required_text(L, index, "name");
    check->text = lb_field_required_text(L, index, "text");
    if (lb_push_field(L, index, "program") == LUA_TSTRING)
        check->program = lua_tolstring(L, -1, &check->program_size);
    lua_pop(L, 1);
    check->columns = lb_field_texts(L, index, "columns", &check->column_count);
}

static void read_index(lua_State *L, int index, void *item) {
    lamina_index *declared = item;
    lb_expect_table(L, index, "an index");
    declared->name = lb_field_text(L, index, "name");
    declared->unique = lb_field_flag(L, index, "unique");
    declared->columns = lb_field_texts(L, index, "columns", &declared->column_count);
}

static const lamina_property *read_properties(lua_State *L, int index, size_t *count) {
    *count = 0;
    if (lb_push_field(L, index, "properties") == LUA_TNIL) return NULL;
    int map = lua_gettop(L);
    lb_expect_table(L, map, "properties");
    size_t room = 0;
    for (lua_pushnil(L); lua_next(L, map); lua_pop(L, 1)) room++;
    lamina_property *properties = lua_newuserdatauv(L, room * sizeof *properties, 0);
    for (lua_pushnil(L); *count < room && lua_next(L, map); lua_pop(L, 1)) {
        properties[(*count)++] =
            (lamina_property){lb_to_text(L, -2, "a property's name"), lb_to_text(L, -1, "a property")};
    }
    return properties;
}

lamina_definition lb_to_definition(lua_State *L, int index) {
    lamina_definition table = {0};
    table.name = lb_field_required_text(L, index, "name");
    table.columns =
        lb_field_array(L, index, "columns", sizeof(lamina_column), read_column, &table.column_count);
    table.key = lb_field_texts(L, index, "key", &table.key_count);
    table.partition_by = lb_field_texts(L, index, "partition_by", &table.partition_count);
    table.indexes = lb_field_array(L, index, "indexes", sizeof(lamina_index), read_index, &table.index_count);
    table.checks =
        lb_field_array(L, index, "checks", sizeof(lamina_row_check), read_check, &table.check_count);
    table.view = lb_field_text(L, index, "view");
    table.versioned_on_time = lb_field_flag(L, index, "versioned_on_time");
    table.properties = read_properties(L, index, &table.property_count);
    return table;
}

static lamina_operation_kind read_kind(lua_State *L, int index) {
    const char *name = lb_field_required_text(L, index, "kind");
    for (lamina_operation_kind kind = LAMINA_OP_ADD; kind <= LAMINA_OP_DROP_CHECK; kind++) {
        if (strcmp(name, lamina_operation_name(kind)) == 0) return kind;
    }
    lb_raise(L, LAMINA_INVALID, "there is no alteration '%s'", name);
}

static void read_alteration(lua_State *L, int index, void *item) {
    lamina_alteration *alteration = item;
    lamina_operation_kind kind = read_kind(L, index);
    alteration->kind = kind;
    if (kind == LAMINA_OP_ADD) {
        lb_push_field(L, index, "column");
        read_column(L, lua_gettop(L), &alteration->column);
        lua_pop(L, 1);
        alteration->name = alteration->column.name;
    } else if (kind == LAMINA_OP_CHANGE_DEFAULT || kind == LAMINA_OP_CHANGE_NOT_NULL) {
        read_rules(L, index, &alteration->column);
        alteration->name = alteration->column.name;
    } else if (kind == LAMINA_OP_ADD_CHECK) {
        lb_push_field(L, index, "check");
        read_check(L, lua_gettop(L), &alteration->check);
    } else if (kind == LAMINA_OP_CREATE_INDEX) {
        lb_push_field(L, index, "index");
        read_index(L, lua_gettop(L), &alteration->index);
    } else if (kind != LAMINA_OP_RENAME_TABLE && kind != LAMINA_OP_DROP_TABLE) {
        alteration->name = lb_field_required_text(L, index, "name");
    }
    bool needs_text = kind == LAMINA_OP_RENAME || kind == LAMINA_OP_RENAME_TABLE || kind == LAMINA_OP_SET;
    alteration->text =
        needs_text ? lb_field_required_text(L, index, "text") : lb_field_text(L, index, "text");
    if (kind == LAMINA_OP_CHANGE_TYPE) alteration->type = lb_field_type(L, index, "type");
}

lamina_alteration *lb_to_alterations(lua_State *L, int index, size_t *count) {
    return lb_to_array(L, index, sizeof(lamina_alteration), read_alteration, count);
}

static void push_column(lua_State *L, lb_loan loan, const lamina_column *lent) {
    lb_check_loan(L, loan);
    lamina_column column = *lent;
    char type[LAMINA_TEXT_SIZE];
    lua_createtable(L, 0, 6);
    lb_set_count(L, "id", column.id);
    lb_set_text(L, "type", column.json ? "json" : lamina_type_name(column.type, type));
    lb_set_flag(L, "not_null", column.not_null);
    if (column.automatic) lb_set_flag(L, "auto", true);
    if (column.default_now) lb_set_flag(L, "default_now", true);
    lb_set_lent_text(L, loan, "name", column.name);
    lb_set_lent_text(L, loan, "comment", column.comment);
    lb_check_loan(L, loan);
    lb_push_value(L, &column.default_value);
    lua_setfield(L, -2, "default");
}

static void push_texts(lua_State *L, lb_loan loan, const char *const *texts, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lb_check_loan(L, loan);
        lua_pushstring(L, texts[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void push_indexes(lua_State *L, lb_loan loan, const lamina_index *indexes, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lb_check_loan(L, loan);
        lamina_index index = indexes[i];
        lua_createtable(L, 0, 3);
        lb_set_lent_text(L, loan, "name", index.name);
        lb_set_flag(L, "unique", index.unique);
        push_texts(L, loan, index.columns, index.column_count);
        lua_setfield(L, -2, "columns");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void push_checks(lua_State *L, lb_loan loan, const lamina_row_check *checks, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lb_check_loan(L, loan);
        lamina_row_check check = checks[i];
        lua_createtable(L, 0, 4);
        lb_set_lent_text(L, loan, "name", check.name);
        lb_set_lent_text(L, loan, "text", check.text);
        lb_check_loan(L, loan);
        lua_pushlstring(L, check.program, check.program_size);
        lua_setfield(L, -2, "program");
        push_texts(L, loan, check.columns, check.column_count);
        lua_setfield(L, -2, "columns");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

void lb_push_properties(lua_State *L, lb_loan loan, const lamina_definition *definition) {
    lb_check_loan(L, loan);
    const lamina_property *properties = definition->properties;
    size_t count = definition->property_count;
    lua_createtable(L, 0, (int)count);
    for (size_t i = 0; i < count; i++) {
        lb_check_loan(L, loan);
        lua_pushstring(L, properties[i].name);
        lb_check_loan(L, loan);
        lua_pushstring(L, properties[i].value);
        lua_rawset(L, -3);
    }
}

void lb_push_definition(lua_State *L, lb_loan loan, const lamina_definition *definition) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lb_check_loan(L, loan);
    lamina_definition table = *definition;
    lua_createtable(L, 0, 6);
    lb_set_lent_text(L, loan, "name", table.name);
    lb_set_flag(L, "versioned_on_time", table.versioned_on_time);
    lua_createtable(L, (int)table.column_count, 0);
    for (size_t i = 0; i < table.column_count; i++) {
        push_column(L, loan, &table.columns[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "columns");
    push_texts(L, loan, table.key, table.key_count);
    lua_setfield(L, -2, "key");
    push_texts(L, loan, table.partition_by, table.partition_count);
    lua_setfield(L, -2, "partition_by");
    push_indexes(L, loan, table.indexes, table.index_count);
    lua_setfield(L, -2, "indexes");
    push_checks(L, loan, table.checks, table.check_count);
    lua_setfield(L, -2, "checks");
    lb_set_lent_text(L, loan, "view", table.view);
    lb_push_properties(L, loan, &table);
    lua_setfield(L, -2, "properties");
}

/* Pushes an array of everything that lb_derived names. */
static void derive(lua_State *L, lb_loan loan, const lamina_definition *definition) {
    lua_createtable(L, LB_PLACES, 0);
    lb_push_definition(L, loan, definition);
    lua_rawseti(L, -2, LB_DEFINITION);
    lua_newtable(L);
    lua_newtable(L);
    lb_check_loan(L, loan);
    for (size_t i = 0; i < definition->column_count; i++) {
        bool is_json = definition->columns[i].json;
        lua_pushstring(L, definition->columns[i].name);
        if (is_json) {
            lb_note_json_column(L, -3);
            lb_note_json_column(L, -2);
        }
        lua_pushvalue(L, -1);
        lua_rawseti(L, -4, (lua_Integer)i + 1);
        lua_pushinteger(L, (lua_Integer)i + 1);
        lua_rawset(L, -3);
        lb_check_loan(L, loan);
    }
    lua_rawseti(L, -3, LB_PLACES);
    lua_rawseti(L, -2, LB_NAMES);
}

/* Counts `columns` more in the cache on top of the stack, which is replaced if that makes it too large. */
static void make_room(lua_State *L, size_t columns) {
    lua_Integer total = lb_field_integer(L, -1, "columns") + (lua_Integer)columns;
    if (total > CACHED_COLUMNS) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_setfield(L, LUA_REGISTRYINDEX, CACHE);
        total = (lua_Integer)columns;
    }
    lb_set_integer(L, "columns", total);
}

void lb_push_derived(lua_State *L, const lb_handle *lender, const lamina_table *table, lb_derived which) {
    lb_loan loan = lb_borrow(lender);
    lua_Integer id = (lua_Integer)lamina_table_definition_id(table);
    const lamina_definition *definition = lamina_table_definition(table);
    size_t columns = definition->column_count;

    luaL_getsubtable(L, LUA_REGISTRYINDEX, CACHE);
    if (lua_rawgeti(L, -1, id) == LUA_TNIL) {
        lua_pop(L, 1);
        make_room(L, columns > LEAST_COLUMNS ? columns : LEAST_COLUMNS);
        derive(L, loan, definition);
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, id);
    }
    lua_rawgeti(L, -1, which);
    lua_replace(L, -3);
    lua_pop(L, 1);
}
