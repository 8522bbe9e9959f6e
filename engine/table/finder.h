/* Finds visible rows by address, one after another. Once several have been in the same block, it judges the
 * whole block as a scan does, and the rest of them cost next to nothing. */
#ifndef LM_TABLE_FINDER_H
#define LM_TABLE_FINDER_H

#include "table/snapshot.h"
#include "table/visibility.h"

/* Starts zeroed, but for `snapshot`. */
typedef struct {
    const lm_snapshot *snapshot;
    lm_lookup row;   /* The result. It is not `found` if the snapshot shows no such row. */
    unsigned streak; /* How many rows before it were in its block. */
    lm_visibility visibility;
    lm_slice slice;  /* On the block of `row` if that has been judged, */
    lm_mask visible; /* with this result. */
} lm_finder;

bool lm_finder_find(lm_finder *finder, lm_address address, lamina_status *status);
void lm_finder_free(lm_finder *finder);

#endif
