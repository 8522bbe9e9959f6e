/* Finding two visible rows with the same values in a unique index. Both calls need the snapshot to have a
 * shelf, where they put any annex that they have to build, and fail with LAMINA_CONSTRAINT. */
#ifndef LM_TABLE_UNIQUE_H
#define LM_TABLE_UNIQUE_H

#include "table/events.h"
#include "table/snapshot.h"

/* Among all rows. */
bool lm_unique_check(const lm_snapshot *snapshot, const lm_index *index, lamina_status *status);

/* The rows that some of a snapshot's sources have written in (after, until], and about how many they are. */
typedef struct {
    const lm_view *view;
    uint64_t after;
    uint64_t until;
    uint64_t count;
} lm_births;

/* In every unique index, given that of any two such rows one is among `births`. */
bool lm_unique_check_births(const lm_snapshot *snapshot, lm_births births, lamina_status *status);

#endif
