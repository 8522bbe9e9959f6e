/* Arrow schemas and record batches that own their memory, made from a scan's columns. */
#ifndef LM_FORMATS_ARROW_BATCH_H
#define LM_FORMATS_ARROW_BATCH_H

#include "column/batch.h"

/* On failure these two leave their result released. */
bool lm_arrow_schema(const lamina_column *columns, size_t width, struct ArrowSchema *result,
                     lamina_status *status);

/* The batch's columns are vectors with selections. Takes as many of its rows from `first` on as keep each
 * column's text within bounds, and at least one. */
bool lm_arrow_batch(const lm_column_batch *rows, uint32_t first, struct ArrowArray *batch,
                    lamina_status *status);

#endif
