/* The engine's aggregates as SQLite's window functions, so that a sum is as exact over a frame as over a
 * group. */
#ifndef LQ_MEASURES_H
#define LQ_MEASURES_H

#include "connection.h"

typedef struct {
    lq_connection *connection;
    const lamina_measure_plan *plan;
} lq_measure;

/* Defines the function `name`. `measure` must outlive the connection. Returns SQLite's code. */
int lq_define_measure(lq_measure *measure, const char *name);

#endif
