#include "key_set.h"

#include "connection.h"
#include "handle.h"

#define KEY_SET "lamina.core.key_set"

/* The transaction never ends, so nothing is written while the cache has room. */
static const char SET_UP[] = "PRAGMA temp_store = FILE;"
                             "CREATE TEMP TABLE keys (key BLOB PRIMARY KEY) WITHOUT ROWID;"
                             "PRAGMA temp.journal_mode = OFF;"
                             "PRAGMA temp.cache_size = -32768;"
                             "BEGIN";

typedef struct {
    lq_connection connection; /* Its statement adds a key. */
    sqlite3_stmt *search;
} key_set;

static void release(void *object) {
    key_set *self = object;
    sqlite3_finalize(self->search);
    lq_disconnect(&self->connection);
}

static bool set_up(key_set *self, lamina_status *status) {
    sqlite3 *handle = self->connection.handle;
    if (sqlite3_exec(handle, SET_UP, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(handle, "SELECT 1 FROM keys WHERE key = ?", -1, &self->search, NULL) !=
            SQLITE_OK) {
        return lq_failed(&self->connection, status);
    }
    return lq_prepare(&self->connection, "INSERT INTO keys VALUES (?)", status);
}

int lq_new_key_set(lua_State *L) {
    lamina_status status;
    lb_handle *handle = lb_new(L, KEY_SET, 0, release);
    handle->object = lq_connect(sizeof(key_set), &status);
    if (handle->object == NULL || !set_up(handle->object, &status)) lb_raise_status(L, &status);
    return 1;
}

/* Runs a statement on the key. True if it gives a row. */
static bool run(lua_State *L, bool adds) {
    size_t size = 0;
    const char *key = luaL_checklstring(L, 2, &size);
    key_set *self = lb_check(L, 1, KEY_SET);
    sqlite3_stmt *statement = adds ? self->connection.statement : self->search;
    sqlite3_reset(statement);
    int code = sqlite3_bind_blob64(statement, 1, key, size, SQLITE_STATIC);
    if (code == SQLITE_OK) code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        lamina_status status;
        lq_failed(&self->connection, &status);
        lb_raise_status(L, &status);
    }
    sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

static int has(lua_State *L) {
    lua_pushboolean(L, run(L, false));
    return 1;
}

static int add(lua_State *L) {
    run(L, true);
    return 0;
}

void lq_define_key_set(lua_State *L) {
    static const luaL_Reg methods[] = {{"has", has}, {"add", add}, {NULL, NULL}};
    lb_define(L, KEY_SET, "set of keys", methods);
}
