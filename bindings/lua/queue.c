/* What the retries of transactions need: the queue, and to know whether a function has yielded. */
#include "core.h"
#include "fields.h"
#include "lamina_private.h"

#define QUEUE "lamina.core.queue"

static void release_queue(void *queue) {
    lamina_queue_close(queue);
}

int lb_db_queue(lua_State *L) {
    lb_check(L, 1, LB_DB);
    lb_handle *handle = lb_new(L, QUEUE, 1, release_queue);
    lamina_queue *queue = NULL;
    lamina_status status;
    lb_try(L, lamina_queue_open(lb_check(L, 1, LB_DB), &queue, &status), &status);
    handle->object = queue;
    return 1;
}

static int queue_join(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t ticket = lb_to_id(L, 3, "the ticket");
    lamina_queue_join(lb_check(L, 1, QUEUE), table, ticket);
    return 0;
}

static int queue_leave(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t ticket = lb_to_id(L, 3, "the ticket");
    lamina_queue_leave(lb_check(L, 1, QUEUE), table, ticket);
    return 0;
}

static int queue_is_empty(lua_State *L) {
    lua_pushboolean(L, lamina_queue_is_empty(lb_check(L, 1, QUEUE)));
    return 1;
}

static int queue_first(lua_State *L) {
    lamina_table_id table = lb_to_id(L, 2, "the table");
    uint64_t after = lb_to_id(L, 3, "the ticket");
    uint64_t before = lb_to_id(L, 4, "the ticket");
    uint64_t first = lamina_queue_first(lb_check(L, 1, QUEUE), table, after, before);
    if (first == 0) return 0;
    lua_pushinteger(L, (lua_Integer)first);
    return 1;
}

static int report_yield(lua_State *L, int status, lua_KContext context) {
    (void)context;
    lua_pushboolean(L, status == LUA_YIELD);
    return 1;
}

/* Lua goes on in the continuation only if the call has yielded. */
static int call_noting_yield(lua_State *L) {
    luaL_checkany(L, 1);
    lua_callk(L, lua_gettop(L) - 1, 0, 0, report_yield);
    return report_yield(L, LUA_OK, 0);
}

void lb_define_queue(lua_State *L) {
    static const luaL_Reg methods[] = {{"join", queue_join},
                                       {"leave", queue_leave},
                                       {"is_empty", queue_is_empty},
                                       {"first", queue_first},
                                       {NULL, NULL}};
    lb_define(L, QUEUE, "queue", methods);
    lua_pushcfunction(L, call_noting_yield);
    lua_setfield(L, -2, "call_noting_yield");
}
