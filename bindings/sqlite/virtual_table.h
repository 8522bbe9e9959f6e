/* Shows a source to SQLite as a read-only virtual table. */
#ifndef LQ_VIRTUAL_TABLE_H
#define LQ_VIRTUAL_TABLE_H

#include "source.h"

/* From now on the source's name is a table. The source must outlive the connection. Returns SQLite's code. */
int lq_add_virtual_table(sqlite3 *connection, lq_source *source);

#endif
