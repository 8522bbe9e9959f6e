/* The deletes that a statement implies: of the rows that a sync was not given, and of the partitions that
 * an overwrite has written. */
#ifndef LM_WRITE_SWEEP_H
#define LM_WRITE_SWEEP_H

#include "write/statement.h"

/* A bit for each stored row of a view. Starts zeroed. */
typedef struct {
    size_t *first_mask; /* For each source. */
    lm_mask *masks;
} lm_marks;

bool lm_marks_create(lm_marks *marks, const lm_view *view, lamina_status *status);
void lm_marks_free(lm_marks *marks);

static inline lm_mask *lm_marks_of(const lm_marks *marks, uint32_t source, uint32_t block) {
    return &marks->masks[marks->first_mask[source] + block];
}

bool lm_sweep_unmarked(lm_statement *statement, const lm_snapshot *before, const lm_marks *marks,
                       lamina_status *status);
bool lm_sweep_partitions(lm_statement *statement, const lm_snapshot *before, const lm_set *partitions,
                         lamina_status *status);

#endif
