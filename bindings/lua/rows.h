/* Reading Lua tables as rows for a write. */
#ifndef LB_ROWS_H
#define LB_ROWS_H

#include "handle.h"

/* Where the rows go. A finalizer may close a write that has a handle, so that is looked up anew each time. */
typedef struct {
    lamina_write *write; /* NULL if it is that of the handle at index 1. */
    int places;          /* The index of its table's LB_PLACES. */
} lb_row_target;

/* Reads the row at `index`, and returns the write. It allocates only before it checks that, and may leave
 * values on the stack, which the row borrows. */
lamina_write *lb_read_row(lua_State *L, lb_row_target target, int index,
                          lamina_value row[LAMINA_MAX_COLUMNS]);

/* Writes the row at `index`. Messages call it by its number, unless that is 0. */
void lb_put_row(lua_State *L, lb_row_target target, int index, lua_Integer number);

/* Writes each row of the array at `index`. */
void lb_put_rows(lua_State *L, lb_row_target target, int index);

#endif
