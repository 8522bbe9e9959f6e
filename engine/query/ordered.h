/* The rows of a scan that has an order. They come in small batches at first, since a limit above it will
 * seldom want many. */
#ifndef LM_QUERY_ORDERED_H
#define LM_QUERY_ORDERED_H

#include "query/node.h"
#include "table/sorted.h"

/* Starts zeroed. */
typedef struct {
    lm_sorted *sorted;
    lm_order_term *terms;
    size_t *columns; /* Among the schema's readable ones. */
    lamina_value *row;
    uint64_t batch_rows;
    bool ended;
} lm_ordered_rows;

/* What a limit has told the scan. Zeroed, it has told nothing. */
typedef struct {
    uint64_t rows;
    bool is_exact; /* No filter lies between them, so no more rows will be asked for. */
} lm_expectation;

/* `start` has the nodes of the plan's expressions. */
bool lm_ordered_rows_open(lm_ordered_rows *rows, lm_stream *stream, const lm_snapshot *snapshot,
                          const lamina_filter *filter, lm_node *const *start, lm_expectation expected);
void lm_ordered_rows_free(lm_ordered_rows *rows);

bool lm_ordered_rows_next(lm_ordered_rows *rows, lm_stream *stream, lm_batch *batch);

#endif
