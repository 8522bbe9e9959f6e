/* Values as SQLite holds them, in a form whose order and equality are already right. Booleans, dates, times
 * and decimals are their integers or their ordered bytes. NaN is text, which SQLite puts above every number.
 */
#ifndef LQ_CONVERT_H
#define LQ_CONVERT_H

#include "connection.h"

/* Both copy the value. */
void lq_set_result(sqlite3_context *result, const lamina_value *value);
int lq_bind(sqlite3_stmt *statement, int number, const lamina_value *value);

/* Reads what stands for a value of `type`. The result borrows from `held`. */
bool lq_read(sqlite3_value *held, lamina_type type, lamina_value *value, lamina_status *status);

#endif
