/* One of SQLite's functions, as the engine's expressions call it. */
#ifndef LQ_FUNCTION_H
#define LQ_FUNCTION_H

#include "connection.h"

typedef struct {
    lamina_host_function host;
    lq_pool *pool;
    const char *name;
    const char *sql; /* A query of one value, with a parameter for each argument. */
    lamina_type type;
    size_t argument_count;
    bool never_null; /* NULL for arguments that are not means that it could not read them. */
    bool is_stored;  /* A value that no column holds is refused before the engine copies it. */
} lq_function;

/* Completes `host`, once the other fields are set. */
void lq_function_install(lq_function *function);

/* Lets the engine call SQLite's functions in the checks of tables. The body of such a call is "!" if it is
 * `never_null` and otherwise " ", and then SQLite's expression. */
void lq_provide_for_checks(void);

#endif
