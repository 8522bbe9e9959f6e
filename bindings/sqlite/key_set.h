/* A set of byte strings that takes bounded memory, and keeps the rest in a temporary file of SQLite's. */
#ifndef LQ_KEY_SET_H
#define LQ_KEY_SET_H

#include <lua.h>

/* Makes the metatable of the sets. */
void lq_define_key_set(lua_State *L);

int lq_new_key_set(lua_State *L);

#endif
