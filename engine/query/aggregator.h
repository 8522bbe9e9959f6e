/* Grouping and measuring, a block at a time. Each thread fills an aggregator of its own. */
#ifndef LM_QUERY_AGGREGATOR_H
#define LM_QUERY_AGGREGATOR_H

#include "column/vector.h"

typedef struct {
    lamina_function function;
    lamina_type type;   /* Of its input; LAMINA_NULL for a count of rows. */
    const char *column; /* For messages. */
} lm_measure;

/* Borrowed for as long as its aggregators live. */
typedef struct {
    const lamina_type *groups;
    size_t group_count;
    const lm_measure *measures;
    size_t measure_count;
} lm_grouping;

typedef struct lm_aggregator lm_aggregator;

/* Fails with LAMINA_INVALID for the SUM or AVG of what is not a number. */
bool lm_aggregator_create(const lm_grouping *grouping, lm_aggregator **aggregator, lamina_status *status);
void lm_aggregator_free(lm_aggregator *aggregator); /* Accepts NULL. */

/* Adds the `rows` of a block of `count`. `inputs` has a vector for each group column and then for each
 * measure, NULL for a count of rows. Nothing of them is kept. */
bool lm_aggregator_add(lm_aggregator *aggregator, const lm_vector *const *inputs, uint32_t count,
                       const lm_mask *rows, lamina_status *status);

bool lm_aggregator_absorb(lm_aggregator *aggregator, const lm_aggregator *other, lamina_status *status);

/* The result, as lamina_aggregate() describes it. */
bool lm_aggregator_finish(lm_aggregator *aggregator, lamina_value **rows, size_t *row_count,
                          lamina_status *status);

#endif
