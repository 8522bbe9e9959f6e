/* A GROUP BY that the engine's kernels work out, whose groups SQLite then reads as a table. */
#ifndef LQ_AGGREGATION_H
#define LQ_AGGREGATION_H

#include "filter.h"

#define LQ_NO_COLUMN SIZE_MAX

/* Columns are places in the table's definition. */
typedef struct {
    lamina_function function;
    size_t column; /* LQ_NO_COLUMN counts rows. */
} lq_measure;

typedef struct {
    size_t column;
    lq_comparison comparison;
    size_t operand_count;
} lq_criterion;

typedef struct lq_aggregation {
    size_t *groups;
    size_t group_count;
    lq_measure *measures;
    size_t measure_count;
    lq_criterion *criteria;
    size_t criterion_count;

    /* During a run. Each row has the group, the measures, and then some that only served as checks. */
    lamina_value *rows;
    size_t row_count;
    size_t width;
} lq_aggregation;

/* With arrays of these sizes for the caller to fill, or NULL if out of memory. */
lq_aggregation *lq_aggregation_new(size_t group_count, size_t measure_count, size_t criterion_count);
void lq_aggregation_free(lq_aggregation *aggregation);

/* `operands` gives one row for each operand of the criteria, in order. `*answered` is false where SQLite
 * would answer otherwise than the engine (NaN, an overflow, an operand of another type), and has to. */
bool lq_aggregation_run(lq_aggregation *aggregation, lamina_table *table, sqlite3_stmt *operands,
                        bool *answered, lamina_status *status);
void lq_aggregation_reset(lq_aggregation *aggregation);

#endif
