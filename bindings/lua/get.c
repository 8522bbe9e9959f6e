/* Reading one row by its key. Userdata for a transaction and a table would cost more than the read, so here
 * they are plain C handles, and the row is pushed in a protected call, after which they are closed. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "json.h"
#include "lamina_private.h"
#include "values.h"

enum { FIRST_KEY_ARGUMENT = 4 };

typedef struct {
    lamina_table_id id;
    const char *name; /* Instead of the id, if a definition was given. */
    bool nulls;
    const char *wanted; /* A byte for each column, or NULL. */
    size_t wanted_count;
    size_t key_count;
    lamina_table *table;
    lamina_value key[LAMINA_MAX_COLUMNS];
} lookup;

/* Takes the arguments from `first` on, and returns their number. */
static size_t read_key(lua_State *L, int first, lamina_value key[LAMINA_MAX_COLUMNS]) {
    size_t count = 0;
    for (int index = first; index <= lua_gettop(L); index++) {
        if (lua_isnil(L, index)) lb_raise(L, LAMINA_INVALID, "a key cannot be nil");
        if (count == LAMINA_MAX_COLUMNS) lb_raise(L, LAMINA_INVALID, "the key has too many values");
        key[count++] = lb_to_value(L, index, "key");
    }
    return count;
}

static void read_arguments(lua_State *L, lookup *get) {
    get->id = 0;
    get->name = NULL;
    if (lua_istable(L, 2)) {
        lua_pushliteral(L, "name");
        lua_rawget(L, 2);
        get->name = lb_to_text(L, -1, "the table's name");
        lua_pop(L, 1);
    } else {
        get->id = lb_to_id(L, 2, "the table");
    }
    get->wanted = lua_type(L, 3) == LUA_TSTRING ? lua_tolstring(L, 3, &get->wanted_count) : NULL;
    get->nulls = get->wanted == NULL && lua_toboolean(L, 3);
    get->table = NULL;
    get->key_count = read_key(L, FIRST_KEY_ARGUMENT, get->key);
}

/* Takes the look-up, and the id or definition that named its table. */
static int push_row(lua_State *L) {
    static const lb_handle OUT_OF_REACH = {0}; /* No finalizer can close this table. */
    const lookup *get = lua_touserdata(L, 1);
    if (get->name != NULL) {
        lb_push_derived(L, &OUT_OF_REACH, get->table, LB_DEFINITION);
        if (!lua_rawequal(L, -1, 2)) {
            lua_pushboolean(L, false);
            return 1;
        }
    }
    lamina_status status;
    const lamina_value *row = NULL;
    size_t width = lamina_table_definition(get->table)->column_count;
    if (get->wanted != NULL && get->wanted_count != width)
        lb_raise(L, LAMINA_INVALID, "the choice of columns needs a byte for each");
    lb_try(L, lamina_get_some(get->table, get->key, get->key_count, get->wanted, &row, &status), &status);
    if (row == NULL) return 0;
    lb_push_derived(L, &OUT_OF_REACH, get->table, LB_NAMES);
    lb_push_decoded_row(L, lb_borrow(&OUT_OF_REACH), row, width, -1, get->nulls);
    return 1;
}

static lamina_code open_table(lamina_txn *txn, lookup *get, lamina_status *status) {
    lamina_code code = get->name != NULL ? lamina_find_table(txn, get->name, &get->id, status) : LAMINA_OK;
    return code == LAMINA_OK ? lamina_table_open(txn, get->id, &get->table, status) : code;
}

/* Takes the outcome of opening the table. Returns the row or nil, and closes `owned` whatever happens. */
static int return_row(lua_State *L, lamina_txn *owned, lookup *get, const lamina_status *status) {
    int outcome = LUA_OK;
    if (status->code == LAMINA_OK) {
        lua_pushcfunction(L, push_row);
        lua_pushlightuserdata(L, get);
        lua_pushvalue(L, 2);
        outcome = lua_pcall(L, 2, 1, 0);
    }
    lamina_table_close(get->table);
    lamina_txn_close(owned);
    lb_try(L, status->code, status);
    return outcome == LUA_OK ? 1 : lua_error(L);
}

int lb_db_get(lua_State *L) {
    lookup get;
    read_arguments(L, &get);
    lamina_txn *txn = NULL;
    lamina_status status;
    lamina_db *db = lb_check(L, 1, LB_DB);
    lb_try(L, lamina_begin_glance(db, &txn, &status), &status);
    if (open_table(txn, &get, &status) == LAMINA_EXPIRED) {
        lamina_txn_close(txn);
        lb_try(L, lamina_begin_read(db, NULL, &txn, &status), &status);
        open_table(txn, &get, &status);
    }
    return return_row(L, txn, &get, &status);
}

int lb_table_get(lua_State *L) {
    lamina_value key[LAMINA_MAX_COLUMNS];
    size_t key_count = read_key(L, 2, key);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    const lamina_value *row = NULL;
    lamina_status status;
    lb_try(L, lamina_get(table->object, key, key_count, &row, &status), &status);
    if (row == NULL) return 0;
    lb_loan loan = lb_borrow(table);
    size_t width = lamina_table_definition(table->object)->column_count;
    lb_push_derived(L, table, table->object, LB_NAMES);
    lb_push_row(L, loan, row, width, -1, false);
    return 1;
}

int lb_txn_get(lua_State *L) {
    lookup get;
    read_arguments(L, &get);
    lamina_status status;
    open_table(lb_check(L, 1, LB_TXN), &get, &status);
    return return_row(L, NULL, &get, &status);
}
