/* What a serializable transaction, or a review, has read of a table, to compare with later commits. */
#ifndef LM_TXN_READ_SET_H
#define LM_TXN_READ_SET_H

#include "base/set.h"
#include "catalog/catalog.h"
#include "table/filter.h"

/* Past a bound on its memory, it counts as having read everything. */
typedef struct {
    lm_table *table;
    uint64_t checked; /* No commit up to here has changed what was read. */
    bool everything;
    bool columns; /* A review relies on them, and on the table's name. */
    lm_set keys;
    LM_LIST(lm_filter) filters;
    lm_buffer conditions; /* Of each filter, sized: the form in which it goes to another process. */
} lm_read_set;

bool lm_read_set_add_key(lm_read_set *reads, lm_bytes key, lamina_status *status);
bool lm_read_set_add_filter(lm_read_set *reads, lm_schema *schema, const lamina_filter *conditions,
                            lamina_status *status);

/* Adds a filter from another read set's `conditions`. Errors: INVALID. */
bool lm_read_set_add_recorded(lm_read_set *reads, lm_schema *schema, lm_bytes conditions,
                              lamina_status *status);

void lm_read_set_free(lm_read_set *reads);

/* Looks at the commits since the last call. Errors: CONFLICT. */
bool lm_read_set_check(lm_read_set *reads, lm_catalog *catalog, lamina_status *status);

#endif
