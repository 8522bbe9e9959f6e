/* Reads a field of an Arrow stream into a column of a batch. */
#ifndef LM_FORMATS_ARROW_COLUMN_H
#define LM_FORMATS_ARROW_COLUMN_H

#include "column/batch.h"
#include "formats/arrow/field.h"

/* Starts zeroed, but for `field`, `type` and `exact`. It holds the memory of the column that was read last.
 */
typedef struct {
    lm_arrow_field field;
    lamina_type type;
    bool exact;
    lm_vector vector;
    lm_mask nulls;
    LM_LIST(int64_t) numbers;
    LM_LIST(lamina_value) values;
    LM_LIST(char) rooms; /* For wide decimals. */
} lm_arrow_column;

/* Reads `*count` values of the bound array from `first` on, as the column's type. If one fails, `*count`
 * becomes the number before it, and `*result` has those. Text is borrowed from the array. */
bool lm_arrow_column_read(lm_arrow_column *column, int64_t first, uint32_t *count, lm_column_values *result,
                          lamina_status *status);

void lm_arrow_column_free(lm_arrow_column *column);

#endif
