/* Groups rows and measures them. Groups come out in the order of their first rows, unless they spill.
 *
 * Once it is over the budget it takes no new groups. The rows of those go to partitions in the scratch file,
 * which are grouped one by one at the end. So no tally is ever written out, and each sees its rows in order.
 */
#ifndef LM_QUERY_GROUPER_H
#define LM_QUERY_GROUPER_H

#include "query/measure.h"
#include "query/step.h"

/* An input row has the keys, and then for each measure its arguments and, if it has a filter, that. */
typedef struct lm_grouping {
    lm_plan_step *step;
    const lamina_type *input_types;
    size_t input_width;
    size_t key_count;
    const lm_measure *measures;
    size_t measure_count;
    /* For each measure that is distinct: how it groups the pairs of a group's number and its arguments. */
    const struct lm_grouping *pairings;
} lm_grouping;

/* Starts zeroed, but for `grouping` and `may_spill`. */
typedef struct lm_grouper {
    const lm_grouping *grouping;
    bool may_spill; /* Otherwise it fails instead, and sets `overflowed`. */
    bool overflowed;
    unsigned level;
    lm_keys keys;
    lm_tallies *tallies;
    struct lm_grouper *pairs; /* For each measure. */
    lm_partitions *spilled;
    size_t held;
} lm_grouper;

void lm_grouper_free(lm_grouper *grouper);

/* It may change the batch's arrays. */
bool lm_grouper_add(lm_grouper *grouper, lm_scratch *scratch, lm_batch *batch);

/* `other` has later rows, and neither has spilled. Only free it afterwards. */
bool lm_grouper_absorb(lm_grouper *grouper, lm_scratch *scratch, lm_grouper *other);

/* Gives batches of the keys and then the measures. Only free it afterwards. */
typedef bool lm_group_taker(void *context, lm_scratch *scratch, lm_batch *groups);
bool lm_grouper_finish(lm_grouper *grouper, lm_scratch *scratch, lm_group_taker *take, void *context);

#endif
