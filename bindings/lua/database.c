/* Database handles: opening, tags and maintenance. */
#include "core.h"
#include "fields.h"
#include "history.h"
#include "lamina_private.h"

static void release_db(void *db) {
    lamina_close(db);
}

typedef lamina_code opener(const char *path, const lamina_options *options, lamina_db **db,
                           lamina_status *status);

static int open_with(lua_State *L, opener *open) {
    const char *path = lb_to_text(L, 1, "the path");
    lamina_options options = {
        .read_only = lb_field_flag(L, 2, "read_only"),
        .must_exist = lb_field_flag(L, 2, "must_exist"),
        .no_sync = lb_field_flag(L, 2, "no_sync"),
        .must_hold = lb_field_flag(L, 2, "must_hold"),
        .busy_timeout_ms = lb_field_integer(L, 2, "busy_timeout_ms"),
        .cache_bytes = (size_t)lb_field_integer(L, 2, "cache_bytes"),
        .threads = (unsigned)lb_field_integer(L, 2, "threads"),
        .memory_mb = (float)lb_field_integer(L, 2, "memory_bytes") / (1024 * 1024),
    };
    lb_handle *handle = lb_new(L, LB_DB, 0, release_db);
    lamina_db *db = NULL;
    lamina_status status;
    lb_try(L, open(path, &options, &db, &status), &status);
    handle->object = db;
    return 1;
}

static int open_db(lua_State *L) {
    return open_with(L, lamina_open);
}

static int attach_db(lua_State *L) {
    return open_with(L, lamina_attach);
}

static int repair_db(lua_State *L) {
    const char *path = lb_to_text(L, 1, "the path");
    lb_handle *guard = lb_new_guard(L);
    char *report = NULL;
    lamina_status status;
    lb_try(L, lamina_repair(path, &report, &status), &status);
    guard->object = report;
    lua_pushstring(L, report);
    return 1;
}

static int db_stats(lua_State *L) {
    lamina_stats stats;
    lamina_status status;
    lb_try(L, lamina_get_stats(lb_check(L, 1, LB_DB), &stats, &status), &status);
    lua_newtable(L);
    lb_set_count(L, "version", stats.version);
    lb_set_count(L, "readers", stats.readers);
    lb_set_count(L, "commits", stats.commits);
    lb_set_count(L, "syncs", stats.syncs);
    lb_set_count(L, "merges", stats.merges);
    lb_set_count(L, "blocks_read", stats.blocks_read);
    lb_set_count(L, "blocks_skipped", stats.blocks_skipped);
    lb_set_count(L, "cache_bytes", stats.cache_bytes);
    lb_set_count(L, "cache_capacity", stats.cache_capacity);
    lb_set_count(L, "cache_hits", stats.cache_hits);
    lb_set_count(L, "cache_misses", stats.cache_misses);
    lb_set_count(L, "disk_bytes", stats.disk_bytes);
    lb_set_count(L, "threads", stats.threads);
    lb_set_text(L, "kernels", stats.kernels);
    if (stats.merge_error.code != LAMINA_OK) lb_set_text(L, "merge_error", stats.merge_error.message);
    return 1;
}

/* Also gives the reason if it holds the database and other processes cannot reach it. */
static int db_holds(lua_State *L) {
    const lamina_db *db = lb_check(L, 1, LB_DB);
    const char *problem = lamina_serving_problem(db);
    lua_pushboolean(L, lamina_holds(db));
    lua_pushstring(L, problem);
    return 2;
}

static int db_tag(lua_State *L) {
    const char *name = lb_to_text(L, 2, "the tag");
    uint64_t version = lb_to_id(L, 3, "the version");
    lamina_status status;
    lb_try(L, lamina_tag(lb_check(L, 1, LB_DB), name, version, &status), &status);
    return 0;
}

static int db_untag(lua_State *L) {
    const char *name = lb_to_text(L, 2, "the tag");
    lamina_status status;
    lb_try(L, lamina_untag(lb_check(L, 1, LB_DB), name, &status), &status);
    return 0;
}

static int db_list_tags(lua_State *L) {
    lb_handle *guard = lb_new_guard(L);
    lamina_tag_entry *tags = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_list_tags(lb_check(L, 1, LB_DB), &tags, &count, &status), &status);
    guard->object = tags;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_createtable(L, 0, 2);
        lb_set_text(L, "name", tags[i].name);
        lb_set_count(L, "version", tags[i].version);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int db_tags_on(lua_State *L) {
    uint64_t first = lb_to_id(L, 2, "the version");
    uint64_t until = lua_isnoneornil(L, 3) ? UINT64_MAX : lb_to_id(L, 3, "the version");
    lb_handle *guard = lb_new_guard(L);
    lamina_tag_entry *tags = NULL;
    size_t count = 0;
    lamina_status status;
    lb_try(L, lamina_list_tags_on(lb_check(L, 1, LB_DB), first, until, &tags, &count, &status), &status);
    guard->object = tags;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(L, tags[i].name);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static void read_id(lua_State *L, int index, void *item) {
    *(uint64_t *)item = lb_to_id(L, index, "a version or part");
}

static uint64_t *to_ids(lua_State *L, int index, size_t *count) {
    lb_expect_table(L, index, "the list");
    return lb_to_array(L, index, sizeof(uint64_t), read_id, count);
}

static int db_expire(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    bool dry_run = lua_toboolean(L, 4);
    size_t count = 0;
    uint64_t *versions = to_ids(L, 3, &count);
    lamina_status status;
    lb_try(L, lamina_expire(lb_check(L, 1, LB_DB), table, versions, &count, dry_run, &status), &status);
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushinteger(L, (lua_Integer)versions[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static lamina_reclaim_effort to_effort(lua_State *L, int index) {
    static const char *const EFFORTS[] = {"cheap", "all", NULL};
    return (lamina_reclaim_effort)lb_to_choice(L, index, "the effort", EFFORTS);
}

static int db_reclaim(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lamina_reclaim_effort effort = to_effort(L, 3);
    lamina_status status;
    lb_try(L, lamina_reclaim(lb_check(L, 1, LB_DB), table, effort, &status), &status);
    return 0;
}

static int db_shrink(lua_State *L) {
    lamina_reclaim_effort effort = to_effort(L, 2);
    lamina_status status;
    lb_try(L, lamina_shrink(lb_check(L, 1, LB_DB), effort, &status), &status);
    return 0;
}

static int db_merge(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    size_t count = 0;
    const uint64_t *parts = to_ids(L, 3, &count);
    lamina_status status;
    lb_try(L, lamina_merge(lb_check(L, 1, LB_DB), table, parts, count, &status), &status);
    return 0;
}

static int db_compact(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lamina_status status;
    lb_try(L, lamina_compact(lb_check(L, 1, LB_DB), table, &status), &status);
    return 0;
}

static int db_check(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    lb_handle *guard = lb_new_guard(L);
    char *problems = NULL;
    lamina_status status;
    lb_try(L, lamina_check(lb_check(L, 1, LB_DB), table, &problems, &status), &status);
    guard->object = problems;
    lua_pushstring(L, problems);
    return 1;
}

static int db_backup(lua_State *L) {
    const char *path = lb_to_text(L, 2, "the backup's path");
    lamina_status status;
    lb_try(L, lamina_backup(lb_check(L, 1, LB_DB), path, &status), &status);
    return 0;
}

static int db_roll_back(lua_State *L) {
    uint64_t write = lb_to_id(L, 2, "the write");
    bool rolled_back = false;
    lamina_status status;
    lb_try(L, lamina_roll_back(lb_check(L, 1, LB_DB), write, &rolled_back, &status), &status);
    lua_pushboolean(L, rolled_back);
    return 1;
}

void lb_define_database(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"stats", db_stats},
        {"begin", lb_db_begin},
        {"begin_read", lb_db_begin_read},
        {"tag", db_tag},
        {"untag", db_untag},
        {"list_tags", db_list_tags},
        {"tags_on", db_tags_on},
        {"expire", db_expire},
        {"reclaim", db_reclaim},
        {"shrink", db_shrink},
        {"purge", lb_db_purge},
        {"merge", db_merge},
        {"compact", db_compact},
        {"check", db_check},
        {"roll_back", db_roll_back},
        {"backup", db_backup},
        {"stage", lb_db_stage},
        {"discard", lb_db_discard},
        {"discard_job", lb_db_discard_job},
        {"find_job", lb_db_find_job},
        {"find_revert", lb_db_find_revert},
        {"queue", lb_db_queue},
        {"holds", db_holds},
        {"wait", lb_db_wait},
        {"notifier", lb_db_notifier},
        {"input", lb_db_input},
        {"get", lb_db_get},
        {"scan", lb_db_scan},
        {NULL, NULL},
    };
    lb_define(L, LB_DB, "database", methods);
    lua_pushcfunction(L, open_db);
    lua_setfield(L, -2, "open");
    lua_pushcfunction(L, attach_db);
    lua_setfield(L, -2, "attach");
    lua_pushcfunction(L, repair_db);
    lua_setfield(L, -2, "repair");
}
