/* Counts and aggregates, with the blocks spread over threads. */
#ifndef LM_TABLE_AGGREGATE_H
#define LM_TABLE_AGGREGATE_H

#include "table/snapshot.h"

bool lm_snapshot_count(const lm_snapshot *snapshot, const lamina_filter *filter, uint64_t *count,
                       lamina_status *status);

/* As lamina_aggregate(). */
bool lm_snapshot_aggregate(const lm_snapshot *snapshot, const lamina_aggregation *aggregation,
                           lamina_value **rows, size_t *row_count, lamina_status *status);

#endif
