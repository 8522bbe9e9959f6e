/* Hands a commit's changed rows from the engine straight to a policy's Lua state. Making them in the host's
 * state first, and copying them, would cost a one-row commit more than all the rest of its review. */
#ifndef LB_CHANGES_H
#define LB_CHANGES_H

#include "lua/handle.h"

/* Pushes the change as lamina.policy.review gives it. The columns' names are an array on top of the host's
 * stack. Nothing is allocated in the host, so none of its finalizers can close the feed meanwhile. */
void lb_push_policy_change(lua_State *guest, lua_State *host, const lamina_change *change);

#endif
