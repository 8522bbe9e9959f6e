/* Lua values as JSON text, and back. */
#ifndef LB_JSON_H
#define LB_JSON_H

#include "handle.h"

/* Pushes the text of the value at `index`. An error calls it the value for `name`, which has to outlast any
 * finalizer. */
void lb_push_json_text(lua_State *L, int index, const char *name);

/* Replaces the valid JSON on top of the stack by its value. A string or null that is the whole text stays
 * text, since that is what a write takes a Lua string for. */
void lb_decode_json(lua_State *L);

/* An array of names lists those of its json columns at index 0. This adds the name on top of the stack, which
 * it leaves there. */
void lb_note_json_column(lua_State *L, int names);

/* As lb_push_row(), with the values of those columns decoded. */
void lb_push_decoded_row(lua_State *L, lb_loan loan, const lamina_value *row, size_t width, int names,
                         bool nulls);

/* Sets `encode_json` and `decode_json` in the table on top of the stack. */
void lb_define_json(lua_State *L);

#endif
