/* The ranges of an index that hold all the rows that pass a filter. For the index's first columns the filter
 * lists values, and each choice among those is one range; it may bound the column after them. */
#ifndef LM_TABLE_RANGES_H
#define LM_TABLE_RANGES_H

#include "table/filter.h"
#include "table/walk.h"

/* It borrows the filter and the index. */
typedef struct {
    const lm_filter *filter;
    const lm_index *index;
    size_t listed; /* How many columns. */
    bool lists_null;
    bool bounded;
    uint64_t count; /* Of the ranges. */
    lm_buffer low;
    lm_buffer high;
} lm_ranges;

/* Allocates nothing. */
lm_ranges lm_ranges_plan(const lm_filter *filter, const lm_index *index);
void lm_ranges_free(lm_ranges *ranges);

/* How many of the index's columns the filter narrows. */
static inline size_t lm_ranges_depth(const lm_ranges *ranges) {
    return ranges->listed + ranges->bounded;
}

/* True if each range has at most one visible row. */
static inline bool lm_ranges_are_unique(const lm_ranges *ranges) {
    return ranges->index->declared.unique && ranges->listed == ranges->index->width && !ranges->lists_null;
}

/* True if the filter has a condition on any other column. */
bool lm_ranges_leave_conditions(const lm_ranges *ranges);

/* They are numbered in ascending order. The range lasts until the next call. */
bool lm_ranges_get(lm_ranges *ranges, uint64_t number, lm_key_range *range, lamina_status *status);

/* The one value, perhaps NULL, that the column has in all rows that pass; false if the filter leaves a
 * choice.
 */
bool lm_filter_fixes(const lm_filter *filter, size_t column, lamina_value *value);

#endif
