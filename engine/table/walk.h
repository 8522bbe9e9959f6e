/* Walks a range of an index, either way, by merging the runs of a snapshot's sources. It meets every row that
 * is stored in them; lm_walk_look_up() tells which of those the snapshot shows. */
#ifndef LM_TABLE_WALK_H
#define LM_TABLE_WALK_H

#include "table/indexing.h"
#include "table/snapshot.h"

typedef struct {
    lm_key_gap low;
    lm_key_gap high;
    bool is_one_key; /* Both prefixes are the same whole key, so that Bloom filters apply. */
} lm_key_range;

#define LM_EVERY_KEY ((lm_key_range){.high.past = true})

typedef struct {
    lm_split_key key;
    uint32_t lane;
    lm_position position;
} lm_walk_entry;

/* It borrows the snapshot. */
typedef struct {
    const lm_snapshot *snapshot;
    struct lm_lane *lanes; /* One for each source that may show a row. */
    size_t count;
    bool backward;
    lm_key_gap stop; /* Unless its prefix is empty, the end of the range, which the lanes run past. */
} lm_walk;

/* If a part lacks its annex, `*ready` is false, and the walk can only be freed. Free it even if this fails.
 */
bool lm_walk_open(lm_walk *walk, const lm_snapshot *snapshot, const lm_index *index, bool *ready,
                  lamina_status *status);
void lm_walk_free(lm_walk *walk); /* Also of a zeroed one. */

/* Opens another walk of the same runs, which another thread may use. Free it even if this fails. */
bool lm_walk_copy(lm_walk *copy, const lm_walk *walk, lamina_status *status);

/* The part that has the most runs among those that it reads, or NULL. */
const lm_part *lm_walk_largest_runs(const lm_walk *walk);

/* Starts forward on a range. */
bool lm_walk_seek(lm_walk *walk, const lm_key_range *range, lamina_status *status);

/* The same either way, for a reader that may stop early: it borrows the range's far end, and does not seek
 * it. Unless `start` is NULL, it leaves out what comes before that in its direction. */
bool lm_walk_begin(lm_walk *walk, const lm_key_range *range, const lm_key_gap *start, bool backward,
                   lamina_status *status);

/* How many entries are left of the range of lm_walk_seek(). */
uint64_t lm_walk_count(const lm_walk *walk);

/* The entry's key lasts until the next call. At the end `*found` is false. */
bool lm_walk_next(lm_walk *walk, lm_walk_entry *entry, bool *found, lamina_status *status);

/* Finds the entry's row, if it is visible. */
bool lm_walk_look_up(lm_walk *walk, const lm_walk_entry *entry, lm_lookup *lookup, lamina_status *status);

/* Moves to the next visible row. At the end it is not `found`. */
bool lm_walk_next_row(lm_walk *walk, lm_lookup *lookup, lamina_status *status);

/* Finds the row of a range that has at most one. That needs no merge, and no source after the row's own.
 * `*ready` is as for lm_walk_open(). */
bool lm_walk_find_one(const lm_snapshot *snapshot, const lm_index *index, const lm_key_range *range,
                      lm_lookup *lookup, bool *ready, lamina_status *status);

#endif
