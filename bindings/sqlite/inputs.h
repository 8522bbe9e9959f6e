/* The inputs of a step, as SQLite's virtual tables.
 *
 * A table has the columns c1, c2 and so on, and takes no filter. Read as i2, it starts its input over. Read
 * as i2(x), it goes on from where its input stands, which is for after a call of `restart`. */
#ifndef LQ_INPUTS_H
#define LQ_INPUTS_H

#include "connection.h"

typedef struct {
    lq_connection *connection;
    const lamina_plan *plan;
    lamina_cursor *cursor; /* During a run. */
} lq_input;

/* Defines the table `name`. `input` must outlive the connection. Returns SQLite's code. */
int lq_define_input(lq_input *input, const char *name);

#endif
