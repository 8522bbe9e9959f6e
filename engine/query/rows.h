/* Rows that outlast their batches, held in memory column by column. */
#ifndef LM_QUERY_ROWS_H
#define LM_QUERY_ROWS_H

#include "base/buffer.h"
#include "query/array.h"

/* Starts zeroed, but for `types` and `width`. */
typedef struct {
    const lamina_type *types; /* Borrowed. */
    size_t width;
    uint32_t count;
    uint32_t capacity;
    lm_array *columns; /* Without codes. They own their items, and are NULL before the first row. */
    lm_arena text;
    size_t bytes; /* About how much memory it uses. */
} lm_rows;

void lm_rows_free(lm_rows *rows); /* Leaves it empty, and ready to be used again. */

/* Copies a batch with the same columns. */
bool lm_rows_add(lm_rows *rows, lm_scratch *scratch, const lm_batch *batch);

/* Adds a row whose values are all NULL. */
bool lm_rows_add_nulls(lm_rows *rows, lm_scratch *scratch);

/* Moves the rows of `other` to the end, and leaves it empty. */
bool lm_rows_absorb(lm_rows *rows, lm_rows *other, lamina_status *status);

/* `count` rows from `first` on; or if there is an `order`, those that it lists from there on. */
bool lm_rows_read(const lm_rows *rows, lm_scratch *scratch, const uint32_t *order, uint32_t first,
                  uint32_t count, lm_batch *batch);

#endif
