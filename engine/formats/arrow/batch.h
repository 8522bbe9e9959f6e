/* Arrow schemas and record batches that own their memory, made from a scan's columns. */
#ifndef LM_FORMATS_ARROW_BATCH_H
#define LM_FORMATS_ARROW_BATCH_H

#include "column/vector.h"
#include "schema/schema.h"

/* Some rows of a slice, in order. */
typedef struct {
    const uint16_t *rows;
    uint32_t count;
} lm_selection;

/* On failure these two leave their result released. `columns` are readable columns of the schema. */
bool lm_arrow_schema(const lm_schema *schema, const size_t *columns, size_t width, struct ArrowSchema *result,
                     lamina_status *status);

/* Takes as many of the selected rows as keep each column's text within bounds, and at least one. */
bool lm_arrow_batch(const lm_vector *const *vectors, size_t width, lm_selection selection,
                    struct ArrowArray *batch, lamina_status *status);

#endif
