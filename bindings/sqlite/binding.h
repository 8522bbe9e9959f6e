/* Queries as Lua values: the table `lamina.core.sql`, which sql.meta.lua describes. */
#ifndef LQ_BINDING_H
#define LQ_BINDING_H

#include <lua.h>

/* Pushes the table. */
void lq_push_module(lua_State *L);

#endif
