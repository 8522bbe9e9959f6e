/* A query of SQLite's as a step of the engine's plan: a window, a recursion or a table function.
 *
 * It reads the step's inputs as the tables i1, i2 and so on (inputs.h), takes the step's expressions as its
 * parameters, and can call the step's measures as measure1, measure2 and so on. `restart(n, values...)`
 * starts input n over with those values in the parameters from `first_slot` on. */
#ifndef LQ_STEP_H
#define LQ_STEP_H

#include "connection.h"

typedef struct {
    lamina_host_operator host;
    lq_pool *pool;
    const lamina_plan *plan;
    const char *sql;
    size_t first_slot;
    const lamina_measure_plan *measures;
    size_t measure_count;
} lq_step;

/* Completes `host`, once the other fields are set. */
void lq_step_install(lq_step *step);

#endif
