/* The thread that applies the policies of an engine's tables. */
#ifndef LB_BACKGROUND_H
#define LB_BACKGROUND_H

#include <lua.h>

/* Pushes the table `core.background`, which lua/lamina/policy/types.meta.lua describes. */
void lb_push_background(lua_State *L);

#endif
