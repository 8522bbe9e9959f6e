/* Transaction handles: beginning, committing, and the catalog. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "lamina_history.h"
#include "lamina_private.h"

static void release_txn(void *txn) {
    lamina_txn_close(txn);
}

static lb_handle *new_txn(lua_State *L) {
    lb_check(L, 1, LB_DB);
    return lb_new(L, LB_TXN, 1, release_txn);
}

static lamina_point to_point(lua_State *L, int index) {
    lamina_point point = {.kind = LAMINA_LATEST};
    if (lua_isnoneornil(L, index)) return point;
    if (lb_push_field(L, index, "version") != LUA_TNIL) {
        point = (lamina_point){.kind = LAMINA_AT_VERSION, .version = lb_to_id(L, -1, "the version")};
    } else if (lb_push_field(L, index, "time") != LUA_TNIL) {
        point = (lamina_point){.kind = LAMINA_AT_TIME, .time = lb_to_integer(L, -1, "the time")};
    } else if (lb_push_field(L, index, "tag") != LUA_TNIL) {
        point = (lamina_point){.kind = LAMINA_AT_TAG, .tag = lb_to_text(L, -1, "the tag")};
    }
    return point;
}

int lb_db_begin_read(lua_State *L) {
    lamina_point point = to_point(L, 2);
    lb_handle *handle = new_txn(L);
    lamina_txn *txn = NULL;
    lamina_status status;
    lb_try(L, lamina_begin_read(lb_check(L, 1, LB_DB), &point, &txn, &status), &status);
    handle->object = txn;
    return 1;
}

int lb_db_begin(lua_State *L) {
    lamina_txn_options options = {0};
    if (!lua_isnoneornil(L, 2)) {
        options.serializable = lb_field_flag(L, 2, "serializable");
        options.message = lb_field_text(L, 2, "message");
        options.job = lb_field_text(L, 2, "job");
        options.has_time = lb_field_present(L, 2, "time");
        options.time = lb_field_integer(L, 2, "time");
    }
    lb_handle *handle = new_txn(L);
    lamina_txn *txn = NULL;
    lamina_status status;
    lb_try(L, lamina_begin(lb_check(L, 1, LB_DB), &options, &txn, &status), &status);
    handle->object = txn;
    return 1;
}

static int txn_db(lua_State *L) {
    lb_check(L, 1, LB_TXN);
    lua_getiuservalue(L, 1, LB_PARENT);
    return 1;
}

static int txn_version(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)lamina_txn_version(lb_check(L, 1, LB_TXN)));
    return 1;
}

static int txn_replays(lua_State *L) {
    lua_pushboolean(L, lamina_txn_replays(lb_check(L, 1, LB_TXN)));
    return 1;
}

static int txn_note_table(lua_State *L) {
    const char *name = lua_type(L, 2) == LUA_TSTRING ? lb_to_text(L, 2, "the table's name") : NULL;
    lamina_table_id id = name == NULL ? lb_to_id(L, 2, "the table") : 0;
    lamina_status status;
    lb_try(L, lamina_txn_note_table(lb_check(L, 1, LB_TXN), id, name, &status), &status);
    return 0;
}

static int txn_commit(lua_State *L) {
    lamina_commit_info commit;
    lamina_status status;
    lamina_code code = lamina_commit(lb_check(L, 1, LB_TXN), &commit, &status);
    if (code == LAMINA_UNJUDGED) {
        lua_pushnil(L);
        return 1;
    }
    lb_try(L, code, &status);
    lb_push_commit(L, &commit);
    return 1;
}

static int txn_next_question(lua_State *L) {
    const lb_handle *txn = lb_check_handle(L, 1, LB_TXN);
    lb_loan loan = lb_borrow(txn);
    lamina_question question;
    if (!lamina_next_question(txn->object, &question)) {
        lua_pushnil(L);
        return 1;
    }
    lua_createtable(L, 0, 3);
    lb_push_definition(L, loan, question.table);
    lua_setfield(L, -2, "table");
    lb_push_operation(L, loan, question.mine);
    lua_setfield(L, -2, "mine");
    lb_push_operation(L, loan, question.theirs);
    lb_set_count(L, "version", question.their_version);
    lua_setfield(L, -2, "theirs");
    return 1;
}

static int txn_create_table(lua_State *L) {
    lamina_definition definition = lb_to_definition(L, 2);
    lamina_table_id table = 0;
    lamina_status status;
    lb_try(L, lamina_create_table(lb_check(L, 1, LB_TXN), &definition, &table, &status), &status);
    lua_pushinteger(L, (lua_Integer)table);
    return 1;
}

static int txn_alter_table(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    size_t count = 0;
    const lamina_alteration *alterations = lb_to_alterations(L, 3, &count);
    lamina_status status;
    lb_try(L, lamina_alter_table(lb_check(L, 1, LB_TXN), table, alterations, count, &status), &status);
    return 0;
}

static int txn_replace_table(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lamina_definition definition = lb_to_definition(L, 3);
    lamina_status status;
    lb_try(L, lamina_replace_table(lb_check(L, 1, LB_TXN), table, &definition, &status), &status);
    return 0;
}

static int txn_property(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    const char *name = lb_to_text(L, 3, "the property's name");
    lua_pushstring(L, lamina_txn_property(lb_check(L, 1, LB_TXN), table, name));
    return 1;
}

static int txn_take_counts(lua_State *L) {
    lamina_commit_info counts;
    lamina_txn_take_counts(lb_check(L, 1, LB_TXN), &counts);
    lua_pushinteger(L, (lua_Integer)counts.inserted);
    lua_pushinteger(L, (lua_Integer)counts.updated);
    lua_pushinteger(L, (lua_Integer)counts.deleted);
    return 3;
}

static int find_by_name(lua_State *L, __typeof__(lamina_find_table) *find) {
    const char *name = lb_to_text(L, 2, "the table's name");
    lamina_table_id table = 0;
    lamina_status status;
    lamina_code code = find(lb_check(L, 1, LB_TXN), name, &table, &status);
    if (code == LAMINA_NOT_FOUND) {
        lua_pushnil(L);
        lua_pushstring(L, status.message);
        return 2;
    }
    lb_try(L, code, &status);
    lua_pushinteger(L, (lua_Integer)table);
    return 1;
}

static int txn_find_table(lua_State *L) {
    return find_by_name(L, lamina_find_table);
}

static int txn_find_view(lua_State *L) {
    return find_by_name(L, lamina_find_view);
}

static lamina_table_choice to_table_choice(lua_State *L, int index) {
    if (lua_isnoneornil(L, index)) return (lamina_table_choice){0};
    luaL_checktype(L, index, LUA_TTABLE);
    return (lamina_table_choice){.only_written = lb_field_flag(L, index, "written"),
                                 .only_existing = lb_field_flag(L, index, "existing"),
                                 .id = (uint64_t)lb_field_integer(L, index, "id"),
                                 .name = lb_field_text(L, index, "name"),
                                 .changed_after = (uint64_t)lb_field_integer(L, index, "changed_after"),
                                 .dropped_since = (uint64_t)lb_field_integer(L, index, "dropped_since"),
                                 .most_drops = (uint64_t)lb_field_integer(L, index, "most_drops")};
}

static int txn_list_tables(lua_State *L) {
    const lamina_table_choice choice = to_table_choice(L, 2);
    lb_handle *guard = lb_new_guard(L);
    const lb_handle *txn = lb_check_handle(L, 1, LB_TXN);
    lb_loan loan = lb_borrow(txn);
    lamina_table_entry *entries = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_choose_tables(txn->object, &choice, &entries, &count, &status), &status);
    guard->object = entries;

    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_createtable(L, 0, 5);
        lb_set_count(L, "id", entries[i].id);
        lb_set_flag(L, "dropped", entries[i].dropped);
        lb_set_flag(L, "written", entries[i].written);
        lb_check_loan(L, loan);
        if (entries[i].definition->view != NULL) lb_set_flag(L, "is_view", true);
        lb_check_loan(L, loan);
        lb_set_text(L, "name", entries[i].definition->name);
        lb_push_properties(L, loan, entries[i].definition);
        lua_setfield(L, -2, "properties");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int txn_check_readable(lua_State *L) {
    lamina_status status;
    lb_try(L, lamina_txn_check_readable(lb_check(L, 1, LB_TXN), &status), &status);
    return 0;
}

static int txn_count_versions(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t count = 0;
    lamina_status status;
    lb_try(L, lamina_count_versions(lb_check(L, 1, LB_TXN), table, &count, &status), &status);
    lua_pushinteger(L, (lua_Integer)count);
    return 1;
}

static int txn_contended(lua_State *L) {
    bool contended = false;
    lamina_status status;
    lb_try(L, lamina_txn_contended(lb_check(L, 1, LB_TXN), &contended, &status), &status);
    lua_pushboolean(L, contended);
    return 1;
}

static int txn_await_merges(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lamina_await_merges(lb_check(L, 1, LB_TXN), table);
    return 0;
}

static int txn_list_unfinished(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lb_handle *guard = lb_new_guard(L);
    lamina_unfinished_write *writes = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_list_unfinished(lb_check(L, 1, LB_TXN), table, &writes, &count, &status), &status);
    guard->object = writes;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_createtable(L, 0, 5);
        lb_set_count(L, "id", writes[i].id);
        if (writes[i].job[0] != '\0') lb_set_text(L, "job", writes[i].job);
        lb_set_integer(L, "started_at", writes[i].started_at);
        lb_set_integer(L, "heartbeat_at", writes[i].heartbeat_at);
        lb_set_flag(L, "alive", writes[i].alive);
        lb_set_flag(L, "finished", writes[i].finished);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int txn_restore(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t version = lb_to_id(L, 3, "the version");
    lamina_status status;
    lb_try(L, lamina_restore(lb_check(L, 1, LB_TXN), table, version, &status), &status);
    return 0;
}

static int txn_revert(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t version = lb_to_id(L, 3, "the version");
    lamina_txn *txn = lb_check(L, 1, LB_TXN);
    uint64_t skipped = 0;
    lamina_status status;
    lb_try(L,
           lua_toboolean(L, 4) ? lamina_revert_unchanged(txn, table, version, &skipped, &status)
                               : lamina_revert(txn, table, version, &status),
           &status);
    lua_pushinteger(L, (lua_Integer)skipped);
    return 1;
}

void lb_define_transaction(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"db", txn_db},
        {"version", txn_version},
        {"replays", txn_replays},
        {"note_table", txn_note_table},
        {"commit", txn_commit},
        {"next_question", txn_next_question},
        {"next_review", lb_txn_next_review},
        {"clashes", lb_txn_clashes},
        {"create_table", txn_create_table},
        {"alter_table", txn_alter_table},
        {"replace_table", txn_replace_table},
        {"find_table", txn_find_table},
        {"find_view", txn_find_view},
        {"property", txn_property},
        {"take_counts", txn_take_counts},
        {"list_tables", txn_list_tables},
        {"check_readable", txn_check_readable},
        {"count_versions", txn_count_versions},
        {"contended", txn_contended},
        {"await_merges", txn_await_merges},
        {"list_unfinished", txn_list_unfinished},
        {"restore", txn_restore},
        {"revert", txn_revert},
        {"get", lb_txn_get},
        {"scan", lb_txn_scan},
        {"table", lb_txn_table},
        {"table_before", lb_txn_table_before},
        {"stored_table", lb_txn_stored_table},
        {"erase", lb_txn_erase},
        {"namesakes", lb_txn_namesakes},
        {"write", lb_txn_write},
        {"history", lb_txn_history},
        {"load", lb_txn_load},
        {NULL, NULL},
    };
    lb_define(L, LB_TXN, "transaction", methods);
}
