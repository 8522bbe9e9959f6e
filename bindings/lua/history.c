/* Handles that list commits and changes. A feed's attachment is the array of its columns' names. */
#include "history.h"

#include "definition.h"
#include "fields.h"
#include "json.h"
#include "values.h"

#define HISTORY "lamina.core.history"
#define FEED "lamina.core.feed"

static void release_history(void *history) {
    lamina_history_close(history);
}

static void release_feed(void *feed) {
    lamina_feed_close(feed);
}

int lb_txn_history(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t from = lua_isnoneornil(L, 3) ? 0 : lb_to_id(L, 3, "the version");
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, HISTORY, 1, release_history);
    lamina_history *history = NULL;
    lamina_status status;
    lb_try(L, lamina_history_open(lb_check(L, 1, LB_TXN), table, from, &history, &status), &status);
    handle->object = history;
    return 1;
}

static void push_entry(lua_State *L, lb_loan loan, lamina_history_entry entry) {
    lb_push_commit(L, &entry.commit);
    lb_set_count(L, "rows", entry.rows);
    lb_set_count(L, "readers", entry.readers);
    lb_set_lent_text(L, loan, "message", entry.message);
    if (entry.superseded_by != 0) {
        lb_set_count(L, "superseded_by", entry.superseded_by);
        lb_set_integer(L, "superseded_at", entry.superseded_at);
    }
    lb_set_operations(L, loan, entry.operations, entry.operation_count);
}

static int history_next(lua_State *L) {
    const lb_handle *history = lb_check_handle(L, 1, HISTORY);
    const lamina_history_entry *entry = NULL;
    lamina_status status;
    lb_try(L, lamina_history_next(history->object, &entry, &status), &status);
    if (entry == NULL) {
        lua_pushnil(L);
    } else {
        push_entry(L, lb_borrow(history), *entry);
    }
    return 1;
}

int lb_db_find_revert(lua_State *L) {
    uint64_t version = lb_to_id(L, 2, "the version");
    uint64_t by = 0;
    lamina_status status;
    lb_try(L, lamina_find_revert(lb_check(L, 1, LB_DB), version, &by, &status), &status);
    if (by == 0) return 0;
    lua_pushinteger(L, (lua_Integer)by);
    return 1;
}

static int return_feed(lua_State *L, lb_handle *handle, lamina_feed *feed, const lb_handle *table) {
    handle->object = feed;
    lb_push_derived(L, table, table->object, LB_NAMES);
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    return 1;
}

lamina_feed_options lb_to_feed_options(lua_State *L, int index) {
    static const char *const KINDS[] = {"every", "net", NULL};
    lamina_feed_options options = {.from = lb_to_id(L, index, "the version")};
    options.kind = (lamina_feed_kind)lb_to_choice(L, index + 1, "the kind of feed", KINDS);
    if (lua_isnoneornil(L, index + 2)) return options;
    options.allows_gaps = lb_field_flag(L, index + 2, "allows_gaps");
    options.has_own_writes = lb_field_flag(L, index + 2, "has_own_writes");
    options.filter = lb_field_filter(L, index + 2, "filter");
    return options;
}

int lb_table_feed(lua_State *L) {
    const lamina_feed_options options = lb_to_feed_options(L, 2);
    lb_handle *handle = lb_new_beside_table(L, FEED, release_feed);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    lamina_feed *feed = NULL;
    lamina_status status;
    lb_try(L, lamina_feed_select(table->object, &options, &feed, &status), &status);
    return return_feed(L, handle, feed, table);
}

int lb_table_own_feed(lua_State *L) {
    lb_handle *handle = lb_new_beside_table(L, FEED, release_feed);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    lamina_feed *feed = NULL;
    lamina_status status;
    lb_try(L, lamina_feed_open_own(table->object, &feed, &status), &status);
    return return_feed(L, handle, feed, table);
}

static void push_change(lua_State *L, lb_loan loan, lamina_change change, int names, bool nulls,
                        bool as_text) {
    __typeof__(lb_push_row) *push_row = as_text ? lb_push_row : lb_push_decoded_row;
    size_t width = lua_rawlen(L, names);
    lua_createtable(L, 0, 6);
    lb_set_text(L, "op", lamina_operation_name(change.kind));
    lb_set_count(L, "version", change.version);
    lb_set_integer(L, "time", change.time);
    lb_set_count(L, "row_id", change.row_id);
    if (change.before != NULL) {
        push_row(L, loan, change.before, width, names, nulls);
        lua_setfield(L, -2, "before");
    }
    if (change.after != NULL) {
        push_row(L, loan, change.after, width, names, nulls);
        lua_setfield(L, -2, "after");
    }
}

static int feed_next(lua_State *L) {
    bool as_text = lua_toboolean(L, 3);
    bool nulls = lua_toboolean(L, 2);
    const lb_handle *feed = lb_check_handle(L, 1, FEED);
    const lamina_change *change = NULL;
    lamina_status status;
    lb_try(L, lamina_feed_next(feed->object, &change, &status), &status);
    if (change == NULL) {
        lua_pushnil(L);
    } else {
        lua_getiuservalue(L, 1, LB_ATTACHMENT);
        push_change(L, lb_borrow(feed), *change, lua_gettop(L), nulls, as_text);
    }
    return 1;
}

static int feed_message(lua_State *L) {
    const lb_handle *feed = lb_check_handle(L, 1, FEED);
    const char *message = NULL;
    lamina_status status;
    lb_try(L, lamina_feed_message(feed->object, &message, &status), &status);
    lua_pushstring(L, message);
    return 1;
}

void lb_define_history(lua_State *L) {
    static const luaL_Reg history_methods[] = {{"next", history_next}, {NULL, NULL}};
    static const luaL_Reg feed_methods[] = {{"next", feed_next}, {"message", feed_message}, {NULL, NULL}};
    lb_define(L, HISTORY, "history", history_methods);
    lb_define(L, FEED, "feed of changes", feed_methods);
}
