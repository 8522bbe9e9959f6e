/* Runs a pipeline to its end, on as many threads as pay.
 *
 * Each thread takes one share: a run of morsels that follow one another. So whoever puts the shares' results
 * together in their order gets exactly what one thread would have got, and the same first failure. */
#ifndef LM_QUERY_DRAIN_H
#define LM_QUERY_DRAIN_H

#include "query/step.h"

typedef struct {
    lm_plan_step *step; /* The one that takes the rows. */
    void *shares;       /* The state of each, `share_size` bytes apart. */
    size_t share_size;
    /* `from` gave the batch, and lends its worker and its scratch. */
    bool (*take)(void *share, lm_stream *from, lm_batch *batch);
} lm_sink;

/* Prepares `input`, and chooses the number of shares. `consumer` may be NULL. */
bool lm_drain_prepare(lm_plan_step *consumer, lm_plan_step *input, unsigned *share_count);
bool lm_drain(lm_plan_step *input, unsigned share_count, const lm_sink *sink);

/* The same for only some of the morsels. */
bool lm_drain_span(lm_plan_step *input, lm_span_of_morsels span, unsigned share_count, const lm_sink *sink);

/* Add the rows of `input` to an empty spool: all of them, or those of a span after lm_drain_prepare(). */
bool lm_collect(lm_plan_step *consumer, lm_plan_step *input, lm_spool *spool);
bool lm_collect_span(lm_plan_step *consumer, lm_plan_step *input, lm_span_of_morsels span,
                     unsigned share_count, lm_spool *spool);

#endif
