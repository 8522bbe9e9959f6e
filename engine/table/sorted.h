/* Reads the rows of a snapshot that pass a filter, in an order.
 *
 * The index that serves most of the order's first terms gives the rows. Those that tie in these terms are a
 * group, which is sorted by the others. So an index that serves all terms sorts nothing, and without any the
 * whole scan is one group. A sort keeps only the rows that the limit leaves, and spills. */
#ifndef LM_TABLE_SORTED_H
#define LM_TABLE_SORTED_H

#include "table/cursor.h"

/* NULL is lowest. */
typedef struct {
    size_t column;
    bool descending;
} lm_order_term;

/* All that it points to is borrowed for the life of the reader, except `start`. */
typedef struct {
    const lm_order_term *terms;
    size_t term_count;
    const lamina_value *start; /* For the first `start_count` terms, and of their types. */
    size_t start_count;        /* Rows before these values are left out, */
    bool starts_after;         /* and with this also those that tie with them. */
    uint64_t limit;            /* UINT64_MAX for none. */
    const size_t *columns;
    size_t width;
} lm_sorted_plan;

/* Makes the order total by adding the primary key, and drops what comes after that. `terms` needs the room.
 */
size_t lm_order_complete(const lm_schema *schema, lm_order_term *terms, size_t count);

typedef struct lm_sorted lm_sorted;

/* It borrows the snapshot. */
bool lm_sorted_open(const lm_snapshot *snapshot, const lamina_filter *filter, const lm_sorted_plan *plan,
                    lm_sorted **sorted, lamina_status *status);
void lm_sorted_free(lm_sorted *sorted); /* Accepts NULL. */

/* Sets a value for each column, which lasts until the next call. At the end the row is not `found`. */
bool lm_sorted_next(lm_sorted *sorted, lamina_value *values, lm_lookup *row, lamina_status *status);

#endif
