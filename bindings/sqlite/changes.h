/* A table's changes as a step of a plan. It has the table's columns, and then _op, _version, _time,
 * _row_id and _message; an update is two rows. */
#ifndef LQ_CHANGES_H
#define LQ_CHANGES_H

#include "connection.h"

/* Its `data` is the plan, whose `table` and `columns` say what to read. */
lamina_host_operator lq_changes(const lamina_plan *plan);

#endif
