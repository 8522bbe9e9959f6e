/* The bulk path of a long VALUES, whose literals need no plan. */
#ifndef LQ_LITERALS_H
#define LQ_LITERALS_H

#include <lua.h>

/* `lamina.core.sql.write_literals` */
int lq_write_literals(lua_State *L);

#endif
