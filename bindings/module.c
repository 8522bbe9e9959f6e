/* Puts the module lamina.core together from the three bindings. */
#include "host/background.h"
#include "host/converter.h"
#include "host/sandbox.h"
#include "lua/arrow.h"
#include "lua/core.h"
#include "sqlite/binding.h"

int luaopen_lamina_core(lua_State *L) {
    lb_push_core(L);

    lb_push_arrow(L);
    lb_define_converter(L);
    lua_setfield(L, -2, "arrow");
    lb_push_budget(L);
    lua_setfield(L, -2, "budget");
    lb_push_background(L);
    lua_setfield(L, -2, "background");
    lq_push_module(L);
    lua_setfield(L, -2, "sql");
    return 1;
}
