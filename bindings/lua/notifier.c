/* Waiting for commits. */
#include "core.h"
#include "fields.h"

#define NOTIFIER "lamina.core.notifier"

int lb_db_wait(lua_State *L) {
    uint64_t version = lb_to_id(L, 2, "the version");
    int64_t timeout_ms = (int64_t)lb_to_id(L, 3, "the time");
    uint64_t latest = 0;
    lamina_status status;
    lb_try(L, lamina_wait(lb_check(L, 1, LB_DB), version, timeout_ms, &latest, &status), &status);
    lua_pushinteger(L, (lua_Integer)latest);
    return 1;
}

static void release_notifier(void *notifier) {
    lamina_notifier_close(notifier);
}

int lb_db_notifier(lua_State *L) {
    lb_check(L, 1, LB_DB);
    lb_handle *handle = lb_new(L, NOTIFIER, 1, release_notifier);
    lamina_notifier *notifier = NULL;
    lamina_status status;
    lb_try(L, lamina_notifier_open(lb_check(L, 1, LB_DB), &notifier, &status), &status);
    handle->object = notifier;
    return 1;
}

static int notifier_fd(lua_State *L) {
    lua_pushinteger(L, lamina_notifier_fd(lb_check(L, 1, NOTIFIER)));
    return 1;
}

static int notifier_clear(lua_State *L) {
    lamina_notifier_clear(lb_check(L, 1, NOTIFIER));
    return 0;
}

void lb_define_notifier(lua_State *L) {
    static const luaL_Reg methods[] = {{"fd", notifier_fd}, {"clear", notifier_clear}, {NULL, NULL}};
    lb_define(L, NOTIFIER, "notifier", methods);
}
