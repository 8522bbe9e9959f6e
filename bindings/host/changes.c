#include "host/changes.h"

#include "lua/fields.h"
#include "lua/values.h"

static void set_row(lua_State *guest, lua_State *host, const char *field, const lamina_value *row) {
    if (row == NULL) return;
    int width = (int)lua_rawlen(host, -1);
    lua_createtable(guest, 0, width);
    for (int i = 0; i < width; i++) {
        if (row[i].type.kind == LAMINA_NULL) continue;
        lua_rawgeti(host, -1, i + 1);
        const char *name = lua_tostring(host, -1);
        lua_pop(host, 1);
        lb_push_value(guest, &row[i]);
        lua_setfield(guest, -2, name);
    }
    lua_setfield(guest, -2, field);
}

void lb_push_policy_change(lua_State *guest, lua_State *host, const lamina_change *change) {
    lua_createtable(guest, 0, 4);
    lb_set_text(guest, "op", lamina_operation_name(change->kind));
    if (change->before != NULL) lb_set_count(guest, "row_id", change->row_id);
    set_row(guest, host, "before", change->before);
    set_row(guest, host, "after", change->after);
}
