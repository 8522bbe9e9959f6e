/* The calls of an erasure. */
#include "core.h"
#include "fields.h"
#include "lamina_history.h"

static void read_row_id(lua_State *L, int index, void *item) {
    *(uint64_t *)item = lb_to_id(L, index, "a row id");
}

int lb_txn_erase(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    bool dry_run = lua_toboolean(L, 4);
    size_t count = 0;
    lb_expect_table(L, 3, "the row ids");
    const uint64_t *ids = lb_to_array(L, 3, sizeof *ids, read_row_id, &count);
    lamina_erasure erasure;
    lamina_status status;
    lb_try(L, lamina_erase(lb_check(L, 1, LB_TXN), table, ids, count, dry_run, &erasure, &status), &status);
    lua_createtable(L, 0, 6);
    lb_set_count(L, "rows", erasure.rows);
    lb_set_count(L, "live_rows", erasure.live_rows);
    lb_set_count(L, "same_key", erasure.same_key);
    lb_set_count(L, "segments", erasure.segments);
    lb_set_count(L, "open_stages", erasure.open_stages);
    lua_createtable(L, (int)erasure.unshown_count, 0);
    for (size_t i = 0; i < erasure.unshown_count; i++) {
        lua_pushstring(L, erasure.unshown[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "unshown");
    return 1;
}

int lb_txn_namesakes(lua_State *L) {
    const char *name = lb_to_text(L, 2, "the table's name");
    lb_handle *guard = lb_new_guard(L);
    lamina_table_id *tables = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_list_namesakes(lb_check(L, 1, LB_TXN), name, &tables, &count, &status), &status);
    guard->object = tables;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushinteger(L, (lua_Integer)tables[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

int lb_db_purge(lua_State *L) {
    bool dry_run = lua_toboolean(L, 2);
    lb_handle *guard = lb_new_guard(L);
    bool pending = false;
    char *folders = NULL;
    lamina_status status;
    lb_try(L, lamina_purge(lb_check(L, 1, LB_DB), dry_run, &pending, &folders, &status), &status);
    guard->object = folders;
    lua_pushboolean(L, pending);
    lua_pushstring(L, folders);
    return 2;
}
