/* What other files of the binding need of history. */
#ifndef LB_HISTORY_H
#define LB_HISTORY_H

#include "core.h"
#include "lamina_history.h"

/* Reads a version, a kind and perhaps a table of options. Leaves what the filter borrows on the stack. */
lamina_feed_options lb_to_feed_options(lua_State *L, int index);

int lb_db_find_revert(lua_State *L);

#endif
