/* Spares a join the pairs that lie outside its band, so that a join by ranges does not try them all.
 *
 * Each right row is an interval, and so is each left one. It works on ranks, which may tie where values
 * differ, so it can let a pair through that the join's condition then turns down, but never loses one. */
#ifndef LM_QUERY_BAND_H
#define LM_QUERY_BAND_H

#include "query/node.h"

enum { LM_BAND_BYTES_PER_ROW = 104 }; /* At most, while it is built. */

/* Starts zeroed. The rows of each chain lie side by side, in the order of their lower ends. */
typedef struct {
    uint32_t *rows; /* At each place. NULL while the band is not in use. */
    int64_t *lows;
    int64_t *highs; /* A heap of maxima from index 1, with each place's upper end at `leaves` + place. */
    size_t leaves;
    struct lm_band_row {
        uint32_t place;
        uint32_t chain_start; /* These two only for the row that heads a chain. */
        uint32_t chain_end;
    } * of_row;
    size_t held;
} lm_band;

/* What is left of one left row's search. */
typedef struct {
    int64_t least_high;
    uint32_t end;
} lm_band_search;

/* The chains of a join's table. */
typedef struct {
    const lm_spool *spool;
    uint32_t count;
    const uint32_t *heads;
    size_t head_count;
    const uint32_t *next;
} lm_chains;

/* `ends` are a right row's lower and upper one. If all chains are short, the band stays out of use. */
bool lm_band_index(lm_band *band, const lm_chains *chains, lm_stream *stream, lm_node *const *ends);
void lm_band_free(lm_band *band, lamina_query *query);

/* `ends` are the left rows' upper and lower ones. Turns the head of each row's chain, in `matches`, into its
 * first match within the band. */
bool lm_band_start(const lm_band *band, lm_scratch *scratch, const lm_array *ends, uint32_t count,
                   uint32_t *matches, lm_band_search **searches);

/* The match after one, or LM_NONE. */
uint32_t lm_band_next(const lm_band *band, const lm_band_search *search, uint32_t match);

#endif
