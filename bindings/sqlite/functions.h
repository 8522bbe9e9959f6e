/* What the dialect adds to SQLite's expressions:
 *
 *   lamina_time                    the collation that compares dates and times as the moments they name
 *   lamina_cast(x, type)           CAST to boolean, float, decimal, date or timestamp
 *   lamina_try_cast(x, type)       the same, but NULL where that fails
 *   lamina_exact_cast(x, type)     the same as text, which keeps every digit on the way to a column
 *   lamina_default()               DEFAULT, as a value to be written */
#ifndef LQ_FUNCTIONS_H
#define LQ_FUNCTIONS_H

#include "context.h"

/* Returns SQLite's code. */
int lq_add_functions(sqlite3 *connection, lq_context *context);

/* Reads 0, 1, "true" and "false", in any case, as a boolean. Leaves any other value as it is. */
void lq_read_boolean(lamina_value *value);

#endif
