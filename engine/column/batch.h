/* Up to LM_BLOCK_ROWS rows, a column at a time: what formats, queries and merges exchange with tables.
 * A batch borrows all that it points to. */
#ifndef LM_COLUMN_BATCH_H
#define LM_COLUMN_BATCH_H

#include "column/vector.h"

/* One column of a batch. Its values are in a vector or in an array; zeroed, the column is absent.
 * No single value in it may be.
 *
 * A vector here may be put together around any memory. It needs `type`, `width`, `base`, `codes` without
 * padding, and `nulls`; for bytes also `max_code`, `offsets` and `bytes`. So an array of integers, or of the
 * bits of doubles, is a vector of width 8 and base 0. */
typedef struct {
    const lm_vector *vector;
    const lamina_value *values; /* Value n is values[n * stride], so a stride of 0 makes a constant. */
    size_t stride;
    const uint16_t *selection; /* Row i of the batch has value selection[i]; if NULL, value i. */
} lm_column_values;

typedef struct {
    const lm_column_values *columns;
    size_t width;
    uint32_t count;
} lm_column_batch;

static inline bool lm_column_is_absent(const lm_column_values *column) {
    return column->vector == NULL && column->values == NULL;
}

static inline lamina_value lm_column_value(const lm_column_values *column, uint32_t row) {
    uint32_t at = column->selection == NULL ? row : column->selection[row];
    if (column->vector != NULL) return lm_vector_value(column->vector, at);
    if (column->values != NULL) return column->values[at * column->stride];
    return (lm_value_words){.words = {LAMINA_ABSENT, 0}}.value;
}

/* Sets one value for each column. */
static inline void lm_column_batch_row(const lm_column_batch *batch, uint32_t row, lamina_value *values) {
    for (size_t i = 0; i < batch->width; i++) values[i] = lm_column_value(&batch->columns[i], row);
}

bool lm_column_has_null(const lm_column_values *column, uint32_t count);

/* For a column that is stored as bytes: adds the size of row `first + i` to `sizes[i]`. */
void lm_column_add_sizes(const lm_column_values *column, uint32_t first, uint32_t count, uint64_t *sizes);

#endif
