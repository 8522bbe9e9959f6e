/* The merges that the engine starts by itself, whatever the compaction policy, to keep reads quick and memory
 * bounded: tails that take no more entries, or else a few neighbours among too many parts. */
#ifndef LM_TABLE_OVERDUE_H
#define LM_TABLE_OVERDUE_H

#include "table/view.h"

bool lm_view_is_overdue(const lm_view *view);

/* The sources to merge next, of those that begin after a version. `*overdue` is NULL if there are none. */
bool lm_overdue_sources(const lm_view *view, uint64_t after, lm_view **overdue, lamina_status *status);

/* How far the merges have fallen behind, counted in parts. It is 0 for as long as they keep up. */
size_t lm_view_backlog(const lm_view *view);

#endif
