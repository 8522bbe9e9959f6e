/* Matches batches of a join's left input with its table. */
#ifndef LM_QUERY_PROBE_H
#define LM_QUERY_PROBE_H

#include "query/join_table.h"

/* What a kind of join gives. */
typedef struct {
    bool pairs;
    bool matched_left;
    bool unmatched_left;
    bool matched_right;
    bool unmatched_right;
} lm_join_output;

typedef struct {
    const lamina_plan *plan;
    lm_join_output gives;
    lm_node **left_keys;
    lm_node **right_keys;
    lm_node *left_ends[2]; /* Of the band, if there is one. */
    lm_node *right_ends[2];
    lm_node *condition; /* Or NULL. */
    lm_join_table table;
} lm_join;

static inline bool lm_join_has_ending(const lm_join *join) {
    return join->gives.matched_right || join->gives.unmatched_right;
}

/* Starts zeroed. A left batch may have more matches than make one batch. */
typedef struct {
    lm_batch left;
    uint32_t *matches;        /* For each left row, the next match to try. */
    uint8_t *matched;         /* For each left row, where a condition decides. */
    lm_band_search *searches; /* For each left row, where the band is in use. */
    uint32_t row;             /* The first left row that is not done. */
    uint32_t right_row;       /* The same for the ending. */
} lm_probe;

static inline bool lm_probe_is_done(const lm_probe *probe) {
    return probe->row == probe->left.count;
}

/* `from` has the scratch that lasts as long as the batch. */
bool lm_probe_start(lm_probe *probe, const lm_join *join, lm_stream *from, const lm_batch *left);

/* Gets further with the left batch, perhaps without giving a row. */
bool lm_probe_next(lm_probe *probe, const lm_join *join, lm_stream *stream, lm_batch *batch);

/* Gives the next of the right's rows that come last; none once it has given all. */
bool lm_probe_ending(lm_probe *probe, const lm_join *join, lm_scratch *scratch, lm_batch *batch);

#endif
