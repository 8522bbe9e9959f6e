/* Turns SQLite's comparisons into the engine's conditions. The two differ: SQLite converts an operand by
 * the column's affinity, orders values of different types, passes nothing that is compared with NULL, and
 * sees NaN as NULL. A comparison is taken only if the engine would pass exactly the same rows. */
#ifndef LQ_FILTER_H
#define LQ_FILTER_H

#include "context.h"

typedef enum {
    LQ_EQ,
    LQ_NE,
    LQ_LT,
    LQ_LE,
    LQ_GT,
    LQ_GE,
    LQ_IN,
    LQ_IS,
    LQ_IS_NULL,
    LQ_IS_NOT_NULL,
    LQ_COMPARISON_COUNT
} lq_comparison;

/* As SQL spells them, and then NULL. */
extern const char *const lq_comparison_names[LQ_COMPARISON_COUNT + 1];

/* A zeroed filter is empty. */
typedef struct {
    bool inexact;    /* A comparison was left out, so the filter passes too many rows. */
    bool impossible; /* No row can pass. The conditions say so too. */

    lamina_condition *conditions;
    size_t condition_count;
    size_t condition_capacity;
    lamina_value *values; /* Those of all conditions, in order. The filter owns their bytes. */
    size_t value_count;
    size_t value_capacity;

    /* The comparison that is being added. */
    const char *column;
    lamina_type type;
    lq_comparison comparison;
    size_t first_value;
    bool foreign; /* The engine would not compare one of its operands as SQLite does. */
} lq_filter;

/* A comparison is added by one begin, a call for each operand, and one end. `column` is borrowed. */
void lq_filter_begin(lq_filter *filter, const char *column, lamina_type type, lq_comparison comparison);
bool lq_filter_operand(lq_filter *filter, sqlite3_value *operand, lamina_status *status);
bool lq_filter_end(lq_filter *filter, lamina_status *status);

/* It lasts until the filter changes. */
lamina_filter lq_filter_conditions(lq_filter *filter);

/* Empties the filter, and keeps its memory for the next use. */
void lq_filter_reset(lq_filter *filter);
void lq_filter_free(lq_filter *filter);

#endif
