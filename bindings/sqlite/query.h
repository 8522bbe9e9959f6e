/* Compiled queries and their runs, as Lua's handles. */
#ifndef LQ_QUERY_H
#define LQ_QUERY_H

#include <lua.h>

void lq_define_query(lua_State *L);

/* `lamina.core.sql.query` */
int lq_new_query(lua_State *L);

#endif
