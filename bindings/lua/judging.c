/* What a commit asks its caller, beside the questions about conflicts: reviews, and clashes to merge. */
#include "core.h"
#include "definition.h"
#include "fields.h"
#include "values.h"

#define CLASHES "lamina.core.clashes"

static void release_clashes(void *clashes) {
    lamina_clashes_close(clashes);
}

/* Pushes a table with the name and properties, of which a policy's context is made. */
static void push_subject(lua_State *L, lb_loan loan, const lamina_definition *definition) {
    lua_createtable(L, 0, 8);
    lb_check_loan(L, loan);
    lb_set_lent_text(L, loan, "name", definition->name);
    lb_push_properties(L, loan, definition);
    lua_setfield(L, -2, "properties");
}

int lb_txn_next_review(lua_State *L) {
    const lb_handle *txn = lb_check_handle(L, 1, LB_TXN);
    lb_loan loan = lb_borrow(txn);
    lamina_review review;
    if (!lamina_next_review(txn->object, &review)) return 0;
    push_subject(L, loan, review.table);
    lb_set_count(L, "id", review.id);

    lua_createtable(L, 0, 8);
    lb_set_lent_text(L, loan, "message", review.message);
    lb_set_lent_text(L, loan, "job", review.job);
    lb_set_count(L, "inserted", review.inserted);
    lb_set_count(L, "updated", review.updated);
    lb_set_count(L, "deleted", review.deleted);
    lb_set_count(L, "erased", review.erased);
    lb_set_flag(L, "before", review.exists_before);
    lb_set_flag(L, "after", review.exists_after);
    lb_set_operations(L, loan, review.operations, review.operation_count);
    lua_setfield(L, -2, "commit");
    return 1;
}

int lb_txn_clashes(lua_State *L) {
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, CLASHES, 1, release_clashes);
    lamina_clashes *clashes = NULL;
    lamina_status status;
    lb_try(L, lamina_clashes_open(lb_check(L, 1, LB_TXN), &clashes, &status), &status);
    handle->object = clashes;
    return clashes == NULL ? 0 : 1;
}

static int clashes_next(lua_State *L) {
    const lb_handle *clashes = lb_check_handle(L, 1, CLASHES);
    const lamina_clash *next = NULL;
    lamina_status status;
    lb_try(L, lamina_clashes_next(clashes->object, &next, &status), &status);
    if (next == NULL) return 0;
    const lamina_clash clash = *next;
    size_t width = clash.shape->column_count;
    lb_loan loan = lb_borrow(clashes);

    lua_createtable(L, (int)width, 0);
    int names = lua_gettop(L);
    for (size_t i = 0; i < width; i++) {
        lb_check_loan(L, loan);
        lua_pushstring(L, clash.shape->columns[i].name);
        lua_rawseti(L, names, (lua_Integer)i + 1);
    }
    push_subject(L, loan, clash.table);
    lua_pushvalue(L, names);
    lua_setfield(L, -2, "columns");
    lb_push_row(L, loan, clash.base, width, names, false);
    lua_setfield(L, -2, "base");
    lb_push_row(L, loan, clash.mine, width, names, false);
    lua_setfield(L, -2, "mine");
    lb_push_row(L, loan, clash.theirs, width, names, false);
    lua_setfield(L, -2, "theirs");
    return 1;
}

static void read_value(lua_State *L, int index, void *item) {
    *(lamina_value *)item = lb_to_value(L, index, "a column");
}

static int clashes_keep(lua_State *L) {
    size_t count = 0;
    const lamina_value *row = lb_to_array(L, 2, sizeof *row, read_value, &count);
    lamina_status status;
    lb_try(L, lamina_clashes_keep(lb_check(L, 1, CLASHES), row, count, &status), &status);
    return 0;
}

void lb_define_judging(lua_State *L) {
    static const luaL_Reg methods[] = {{"next", clashes_next}, {"keep", clashes_keep}, {NULL, NULL}};
    lb_define(L, CLASHES, "list of clashes", methods);
}
