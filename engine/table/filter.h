/* A filter's conditions, bound to the columns of a schema. Immutable, so threads may share it. */
#ifndef LM_TABLE_FILTER_H
#define LM_TABLE_FILTER_H

#include "column/predicate.h"
#include "table/slice.h"

typedef struct {
    size_t column;
    lm_predicate *predicate;
} lm_term;

typedef struct {
    lm_schema *schema; /* Held. */
    lm_term *terms;
    size_t count;
} lm_filter;

/* `conditions` may be NULL. Free the filter even if this fails. */
bool lm_filter_bind(lm_filter *filter, lm_schema *schema, const lamina_filter *conditions,
                    lamina_status *status);
void lm_filter_free(lm_filter *filter);

/* False if the block's partition or statistics show that no row passes. */
bool lm_filter_may_pass(const lm_filter *filter, const lm_part *part, const lm_block *block);

/* Removes from `rows`, which are visible, those that do not pass. */
bool lm_filter_apply(const lm_filter *filter, lm_slice *slice, lm_mask *rows, lamina_status *status);

/* For any row, even a dead one; a value that the schema cannot read passes. */
bool lm_filter_passes(const lm_filter *filter, lm_slice *slice, uint32_t row, bool *passes,
                      lamina_status *status);

/* If the filter lists the values of every key column, and they make at most `limit` keys, gives those. */
typedef bool (*lm_key_visitor)(void *context, lm_bytes key, lamina_status *status);
bool lm_filter_lists_keys(const lm_filter *filter, uint64_t limit);
bool lm_filter_visit_keys(const lm_filter *filter, lm_key_visitor visitor, void *context,
                          lamina_status *status);

#endif
