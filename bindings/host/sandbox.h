/* A Lua state for one policy, in which steps, memory and processor time are limited. */
#ifndef LB_SANDBOX_H
#define LB_SANDBOX_H

#include <lua.h>
#include <stdatomic.h>

/* Pushes the table `core.budget`, which lua/lamina/policy/types.meta.lua describes. */
void lb_push_budget(lua_State *L);

/* Makes every policy that `L` runs fail once `*stop` is true. The flag must outlive the state. */
void lb_budget_stop_on(lua_State *L, atomic_bool *stop);

#endif
