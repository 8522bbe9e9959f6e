/* Streams the rows of a running query into a write, one at a time. */
#ifndef LQ_SINK_H
#define LQ_SINK_H

#include "query.h"

/* The rows for an update or a delete begin with an address: the row id, then the version. */
typedef enum { LQ_INSERT, LQ_UPDATE, LQ_DELETE } lq_action;

static inline size_t lq_address_width(lq_action action) {
    return action == LQ_INSERT ? 0 : 2;
}

/* `places` has, for each result column after the address, the place in the table where it goes.
 * `poured` counts the rows on from its value, and an error names a row by that count. */
bool lq_pour(lq_query *query, lamina_write *write, lq_action action, const size_t *places, uint64_t *poured,
             lamina_status *status);

/* Runs the query to its end, and sets each of `kinds` to one that holds all the values of its column. */
bool lq_survey(lq_query *query, lamina_kind *kinds, lamina_status *status);

#endif
