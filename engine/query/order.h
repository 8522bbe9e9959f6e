/* Puts rows in order. */
#ifndef LM_QUERY_ORDER_H
#define LM_QUERY_ORDER_H

#include "query/rows.h"
#include "query/run.h"

typedef struct {
    const lamina_sort_key *keys;
    size_t count;
} lm_ordering;

/* Negative if the left row comes first, and 0 if no key tells. The two have the same columns. */
int lm_compare_rows(lm_ordering ordering, const lm_array *left, uint32_t left_row, const lm_array *right,
                    uint32_t right_row);

/* Sets `*order` to the numbers of the rows, of which there is one or more, in a stable order. Release it with
 * free(). */
bool lm_order_rows(const lamina_query *query, lm_ordering ordering, const lm_rows *rows, uint32_t **order,
                   lamina_status *status);

#endif
