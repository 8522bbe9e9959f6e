/* Stage handles, and the calls that take receipts. */
#include "core.h"
#include "fields.h"

#define STAGE "lamina.core.stage"

static void release_stage(void *stage) {
    lamina_stage_close(stage);
}

int lb_db_stage(lua_State *L) {
    const char *table = lb_to_text(L, 2, "the table's name");
    const char *job = lua_isnoneornil(L, 3) ? NULL : lb_to_text(L, 3, "job");
    lb_check(L, 1, LB_DB);
    lb_handle *handle = lb_new(L, STAGE, 1, release_stage);
    lamina_stage *stage = NULL;
    lamina_status status;
    lb_try(L, lamina_stage_open(lb_check(L, 1, LB_DB), table, job, &stage, &status), &status);
    handle->object = stage;
    return 1;
}

static int stage_txn(lua_State *L) {
    lb_check(L, 1, STAGE);
    lb_handle *txn = lb_new(L, LB_TXN, 1, NULL);
    txn->object = lamina_stage_txn(lb_check(L, 1, STAGE));
    return 1;
}

static int stage_finish(lua_State *L) {
    char receipt[LAMINA_RECEIPT_SIZE];
    lamina_status status;
    lb_try(L, lamina_stage_finish(lb_check(L, 1, STAGE), receipt, &status), &status);
    lua_pushstring(L, receipt);
    return 1;
}

int lb_db_discard(lua_State *L) {
    const char *receipt = lb_to_text(L, 2, "the receipt");
    bool removed = false;
    lamina_status status;
    lb_try(L, lamina_stage_discard(lb_check(L, 1, LB_DB), receipt, &removed, &status), &status);
    lua_pushboolean(L, removed);
    return 1;
}

int lb_db_discard_job(lua_State *L) {
    const char *table = lb_to_text(L, 2, "the table's name");
    const char *job = lb_to_text(L, 3, "job");
    lamina_status status;
    lb_try(L, lamina_stage_discard_job(lb_check(L, 1, LB_DB), table, job, &status), &status);
    return 0;
}

int lb_db_find_job(lua_State *L) {
    const char *job = lb_to_text(L, 2, "job");
    lamina_commit_info commit;
    lamina_status status;
    lb_try(L, lamina_find_job(lb_check(L, 1, LB_DB), job, &commit, &status), &status);
    if (!commit.replayed) return 0;
    lb_push_commit(L, &commit);
    return 1;
}

int lb_write_publish(lua_State *L) {
    size_t count = 0;
    const char **receipts = lb_to_texts(L, 2, &count);
    lamina_status status;
    lb_try(L, lamina_write_publish(lb_check(L, 1, LB_WRITE), receipts, count, &status), &status);
    return 0;
}

void lb_define_stage(lua_State *L) {
    static const luaL_Reg methods[] = {{"txn", stage_txn}, {"finish", stage_finish}, {NULL, NULL}};
    lb_define(L, STAGE, "stage", methods);
}
