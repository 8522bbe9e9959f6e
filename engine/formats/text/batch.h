/* Collects the rows of a file as values, until there are enough for a batch of a write. */
#ifndef LM_FORMATS_TEXT_BATCH_H
#define LM_FORMATS_TEXT_BATCH_H

#include "base/memory.h"
#include "column/batch.h"

/* Starts zeroed. */
typedef struct {
    size_t width;
    uint32_t count;
    uint32_t capacity;
    lamina_value *values; /* Row after row. Each starts with only absent values. */
    uint64_t *lines;
    char *text;
    size_t text_size;
    char (*rooms)[LAMINA_WIDE_BYTES]; /* One for each column, for the row that is being read. */
    lm_column_values *columns;
    lm_arena arena;
} lm_text_batch;

bool lm_text_batch_open(lm_text_batch *batch, size_t width, lamina_status *status);
void lm_text_batch_close(lm_text_batch *batch);

static inline lamina_value *lm_text_batch_row(const lm_text_batch *batch, uint32_t index) {
    return batch->values + index * batch->width;
}

/* A column of a batch is absent in all rows or in none. False if the row after the last breaks that. */
bool lm_text_batch_fits_next(const lm_text_batch *batch);

/* Adds the row after the last. False if the batch is now full, and may still borrow that row's bytes. */
bool lm_text_batch_add_next(lm_text_batch *batch, uint64_t line);

/* Gives the rows, which stay until others are added, and empties the batch. */
lm_column_batch lm_text_batch_take(lm_text_batch *batch);

#endif
