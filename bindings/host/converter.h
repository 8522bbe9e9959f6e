#ifndef LB_CONVERTER_H
#define LB_CONVERTER_H

#include "lua/handle.h"

/* Adds `converter` to the table on top of the stack. */
void lb_define_converter(lua_State *L);

#endif
