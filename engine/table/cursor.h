/* Walks the rows of a snapshot that pass a filter, a slice at a time, in the order in which they are stored.
 */
#ifndef LM_TABLE_CURSOR_H
#define LM_TABLE_CURSOR_H

#include "table/filter.h"
#include "table/snapshot.h"
#include "table/visibility.h"

/* What the cursors of one query share. It borrows the snapshot. */
typedef struct {
    const lm_snapshot *snapshot;
    lm_filter filter;
    bool by_key;                /* The primary key or an index has narrowed it to a few rows, */
    LM_LIST(lm_lookup) matches; /* which are these, in order. */
    lm_visibility visibility;   /* Otherwise. */
} lm_scan_plan;

/* Free the query even if this fails. */
bool lm_scan_plan_prepare(lm_scan_plan *scan_plan, const lm_snapshot *snapshot, const lamina_filter *filter,
                          lamina_status *status);

/* The same in steps. The second may be left out; it goes by key if that leaves at most `most` rows. */
bool lm_scan_plan_bind(lm_scan_plan *scan_plan, const lm_snapshot *snapshot, const lamina_filter *filter,
                       lamina_status *status);
bool lm_scan_plan_find_matches(lm_scan_plan *scan_plan, uint64_t most, lamina_status *status);
bool lm_scan_plan_route(lm_scan_plan *scan_plan, lamina_status *status);

void lm_scan_plan_free(lm_scan_plan *scan_plan);

typedef struct {
    const lm_scan_plan *scan_plan;
    size_t next_match;
    uint32_t next_block;
    uint64_t blocks_read;
    uint64_t blocks_skipped;

    uint32_t source; /* Where it is now. */
    uint32_t block;
    lm_slice slice;
    lm_mask rows;
} lm_cursor;

void lm_cursor_start(lm_cursor *cursor, const lm_scan_plan *scan_plan);
void lm_cursor_free(lm_cursor *cursor); /* Also of a zeroed one. */

/* Moves to the next slice that has rows. At the end `*found` is false. */
bool lm_cursor_advance(lm_cursor *cursor, bool *found, lamina_status *status);

/* Threads share a scan that is not by key through the list of the slices that the directory does not rule
 * out, which have `*rows` between them. Each visits some with a cursor of its own. */
typedef struct {
    uint32_t source;
    uint32_t block;
} lm_slice_number;

typedef LM_LIST(lm_slice_number) lm_slice_list;

bool lm_scan_plan_list(const lm_scan_plan *scan_plan, lm_slice_list *slices, uint64_t *rows,
                       lamina_status *status);
bool lm_cursor_visit(lm_cursor *cursor, lm_slice_number slice, bool *found, lamina_status *status);

#endif
