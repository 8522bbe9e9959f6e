/* One attempt at a small statement, from its begin to its commit, in one call. The handles and the steps in
 * Lua would cost a third of such a commit, so here the handles are plain C ones, as in get.c.
 *
 * It takes only the plainest forms, and declines whatever needs a policy or a second attempt. It has then
 * left nothing behind, and the library runs the statement in the usual way. */
#include "small_write.h"

#include "definition.h"
#include "fields.h"
#include "lamina_private.h"
#include "rows.h"
#include "values.h"

/* Beyond this the steps in Lua do not show, and an attempt in vain would. */
enum { MOST_ROWS = 64 };

typedef enum { INSERT, UPSERT, UPDATE, DELETE } call_kind;

/* The arguments of attempt(). For an insert, ROWS is a row or an array; for an edit, the changes. */
enum { ATTEMPT = 1, ROWS, WHERE, KEY, PLACES };

typedef struct {
    call_kind call;
    bool is_array;
    lamina_txn *txn;
    lamina_write *write;
} small_write;

static bool is_plain_table(lua_State *L, int index) {
    if (!lua_istable(L, index)) return false;
    if (!lua_getmetatable(L, index)) return true;
    lua_pop(L, 1);
    return false;
}

/* It stops at one more than `most`. */
static lua_Unsigned count_fields(lua_State *L, int index, lua_Unsigned most) {
    const int top = lua_gettop(L);
    lua_Unsigned count = 0;
    for (lua_pushnil(L); count <= most && lua_next(L, index); lua_pop(L, 1)) count++;
    lua_settop(L, top);
    return count;
}

/* Each of these two pushes ROWS, WHERE and KEY, or is false. */
static bool push_rows(lua_State *L, int index, small_write *self) {
    const lua_Unsigned length = lua_rawlen(L, index);
    self->is_array = length > 0;
    if (self->is_array && (length > MOST_ROWS || count_fields(L, index, length) != length)) return false;
    for (lua_Integer number = 1; number <= (lua_Integer)length; number++) {
        if (lua_rawgeti(L, index, number) != LUA_TTABLE) return false;
        lua_pop(L, 1);
    }
    if (!self->is_array) {
        /* The result of a query without rows has only `columns`. */
        lua_pushnil(L);
        if (!lua_next(L, index) || lua_type(L, -2) != LUA_TSTRING) return false;
        if (lb_push_field(L, index, "columns") == LUA_TTABLE) return false;
        lua_pop(L, 3);
    }
    lua_pushvalue(L, index);
    lua_pushnil(L);
    lua_pushnil(L);
    return true;
}

static bool push_edit(lua_State *L, int index, const small_write *self) {
    const bool updates = self->call == UPDATE;
    const bool sets = lb_push_field(L, index, "set") != LUA_TNIL;
    if (sets != updates || (sets && (!is_plain_table(L, -1) || count_fields(L, lua_gettop(L), 0) == 0)))
        return false;
    const bool has_where = lb_push_field(L, index, "where") != LUA_TNIL;
    if (has_where && !is_plain_table(L, -1)) return false;
    const bool has_key = lb_push_field(L, index, "key") != LUA_TNIL;
    return has_where != has_key && count_fields(L, index, 2) == 1U + updates;
}

/* False unless KEY is the only value of the key, or WHERE gives one for each of its columns and no other. */
static bool read_key(lua_State *L, const lamina_definition *table, lamina_value key[LAMINA_MAX_COLUMNS]) {
    const bool by_name = lua_isnil(L, KEY);
    if (table->key_count != (by_name ? count_fields(L, WHERE, table->key_count) : 1)) return false;
    for (size_t i = 0; i < table->key_count; i++) {
        const int type = by_name ? lb_push_field(L, WHERE, table->key[i]) : lua_type(L, KEY);
        if (type != LUA_TNUMBER && type != LUA_TSTRING) return false;
        key[i] = lb_to_value(L, by_name ? -1 : KEY, table->key[i]);
    }
    return table->key_count > 0;
}

static bool edit(lua_State *L, const small_write *self, lb_row_target target) {
    const lamina_definition *table = lamina_table_definition(lamina_write_table(self->write));
    lamina_value key[LAMINA_MAX_COLUMNS];
    lamina_value changes[LAMINA_MAX_COLUMNS];
    lamina_status status;
    bool found = false;
    if (!read_key(L, table, key)) return false;
    if (self->call == UPDATE) lb_read_row(L, target, ROWS, changes);
    lb_try(L, lamina_write_edit_key(self->write, key, self->call == UPDATE ? changes : NULL, &found, &status),
           &status);
    return found;
}

/* Returns whether the statement is done. */
static int attempt(lua_State *L) {
    static const lb_handle OUT_OF_REACH = {0}; /* No finalizer can close this table. */
    const small_write *self = lua_touserdata(L, ATTEMPT);
    const lb_row_target target = {self->write, PLACES};
    lamina_status status;
    lb_push_derived(L, &OUT_OF_REACH, lamina_write_table(self->write), LB_PLACES);
    if (self->call >= UPDATE) {
        if (!edit(L, self, target)) return 0;
    } else if (self->is_array) {
        lb_put_rows(L, target, ROWS);
    } else {
        lb_put_row(L, target, ROWS, 0);
    }
    lb_try(L, lamina_write_finish(self->write, &status), &status);
    lua_pushboolean(L, true);
    return 1;
}

/* False if the table has something for the library to decide, and also if it cannot be written to. */
static bool open_write(lamina_db *db, lamina_table_id id, small_write *self) {
    static const lamina_write_mode MODES[] = {LAMINA_APPEND, LAMINA_UPSERT, LAMINA_EDIT, LAMINA_EDIT};
    const lamina_write_options options = {.mode = MODES[self->call]};
    lamina_status ignored;
    bool contended = false;
    return lamina_begin(db, NULL, &self->txn, &ignored) == LAMINA_OK &&
           lamina_txn_property(self->txn, id, "commit.policy") == NULL &&
           (self->call != INSERT || lamina_txn_property(self->txn, id, "insert.mode") == NULL) &&
           lamina_write_open(self->txn, id, &options, &self->write, &ignored) == LAMINA_OK &&
           lamina_txn_contended(self->txn, &contended, &ignored) == LAMINA_OK && !contended;
}

int lb_small_write(lua_State *L) {
    static const char *const CALLS[] = {"insert", "upsert", "update", "delete", NULL};
    enum { ARGUMENT = 4 };
    const lamina_table_id id = lb_to_id(L, 2, "the table");
    small_write self = {.call = (call_kind)lb_to_choice(L, 3, "the call", CALLS)};
    lua_settop(L, ARGUMENT);
    lua_pushcfunction(L, attempt);
    lua_pushlightuserdata(L, &self);
    if (!is_plain_table(L, ARGUMENT) ||
        !(self.call >= UPDATE ? push_edit(L, ARGUMENT, &self) : push_rows(L, ARGUMENT, &self)))
        return 0;

    const bool opened = open_write(lb_check(L, 1, LB_DB), id, &self);
    const bool raised = opened && lua_pcall(L, KEY, 1, 0) != LUA_OK;
    const bool commits = opened && !raised && lua_toboolean(L, -1);
    lamina_write_close(self.write);
    lamina_commit_info commit;
    lamina_status status;
    const lamina_code code = commits ? lamina_commit(self.txn, &commit, &status) : LAMINA_OK;
    lamina_txn_close(self.txn);

    /* An insert has taken automatic ids, so it does not run again only to fail. */
    if (raised && self.call < UPDATE) return lua_error(L);
    if (!commits || code == LAMINA_UNJUDGED || code == LAMINA_CONFLICT) return 0;
    lb_try(L, code, &status);
    lb_push_commit(L, &commit);
    lb_push_value(L, &(lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = commit.time});
    lua_setfield(L, -2, "time");
    return 1;
}
