/* Values and rows, between Lua and the engine. Like handle.c, values.c may be linked into any module. */
#ifndef LB_VALUES_H
#define LB_VALUES_H

#include "handle.h"

/* Pushes `lamina.null`. */
void lb_push_null(lua_State *L);

/* Pushes a value as the interface reads it, and NULL as nil. It is copied before any finalizer can run. */
void lb_push_value(lua_State *L, const lamina_value *value);

/* Reads a boolean, a number, a string, whose bytes it borrows, or NULL (nil or `lamina.null`), without
 * allocating. Anything else raises an error that calls it the value for `name`. */
lamina_value lb_to_value(lua_State *L, int index, const char *name);

/* Pushes a table of the `width` lent values, under the names in the array at index `names`. NULLs are left
 * out, or with `nulls` are `lamina.null`. */
void lb_push_row(lua_State *L, lb_loan loan, const lamina_value *row, size_t width, int names, bool nulls);

#endif
