/* Reading one row by its key. Userdata for a transaction and a table would cost more than the read, so here
 * they are plain C handles, and the row is pushed in a protected call, after which they are closed. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "values.h"

enum { FIRST_KEY_ARGUMENT = 4 };

typedef struct {
    lamina_table_id id;
    bool nulls;
    size_t key_count;
    lamina_table *table;
    const lamina_value *row;
    lamina_value key[LAMINA_MAX_COLUMNS];
} lookup;

static void read_arguments(lua_State *L, lookup *get) {
    get->id = lb_to_id(L, 2, "the table");
    get->nulls = lua_toboolean(L, 3);
    get->key_count = 0;
    get->table = NULL;
    get->row = NULL;
    for (int index = FIRST_KEY_ARGUMENT; index <= lua_gettop(L); index++) {
        if (lua_isnil(L, index)) lb_raise(L, LAMINA_INVALID, "a key cannot be nil");
        if (get->key_count == LAMINA_MAX_COLUMNS) lb_raise(L, LAMINA_INVALID, "the key has too many values");
        get->key[get->key_count++] = lb_to_value(L, index, "key");
    }
}

static int push_row(lua_State *L) {
    static const lb_handle OUT_OF_REACH = {0}; /* No finalizer can close this table. */
    const lookup *get = lua_touserdata(L, 1);
    lb_push_derived(L, &OUT_OF_REACH, get->table, LB_NAMES);
    size_t width = lamina_table_definition(get->table)->column_count;
    lb_push_row(L, lb_borrow(&OUT_OF_REACH), get->row, width, -1, get->nulls);
    return 1;
}

/* Returns the row or nil, and closes `owned` whatever happens. */
static int return_row(lua_State *L, lamina_txn *txn, lamina_txn *owned, lookup *get) {
    lamina_status status;
    lamina_code code = lamina_table_open(txn, get->id, &get->table, &status);
    if (code == LAMINA_OK) code = lamina_get(get->table, get->key, get->key_count, &get->row, &status);
    int outcome = LUA_OK;
    if (code == LAMINA_OK && get->row != NULL) {
        lua_pushcfunction(L, push_row);
        lua_pushlightuserdata(L, get);
        outcome = lua_pcall(L, 1, 1, 0);
    } else {
        lua_pushnil(L);
    }
    lamina_table_close(get->table);
    lamina_txn_close(owned);
    lb_try(L, code, &status);
    return outcome == LUA_OK ? 1 : lua_error(L);
}

int lb_db_get(lua_State *L) {
    lookup get;
    read_arguments(L, &get);
    lamina_txn *txn = NULL;
    lamina_status status;
    lb_try(L, lamina_begin_read(lb_check(L, 1, LB_DB), NULL, &txn, &status), &status);
    return return_row(L, txn, txn, &get);
}

int lb_txn_get(lua_State *L) {
    lookup get;
    read_arguments(L, &get);
    return return_row(L, lb_check(L, 1, LB_TXN), NULL, &get);
}
