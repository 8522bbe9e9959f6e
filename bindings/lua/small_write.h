#ifndef LB_SMALL_WRITE_H
#define LB_SMALL_WRITE_H

#include "handle.h"

/* core.small_write(db, id, call, argument) */
int lb_small_write(lua_State *L);

#endif
