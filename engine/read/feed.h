/* What happened to a table's rows between two versions: births and deaths, paired by row id. Only their
 * addresses and positions are sorted; the values are read as the changes are taken. */
#ifndef LM_READ_FEED_H
#define LM_READ_FEED_H

#include "base/sorter.h"
#include "catalog/catalog.h"
#include "table/lineage.h"
#include "txn/txn.h"

typedef struct {
    lm_catalog *catalog;
    lm_table *table;
    const lm_schema *schema; /* Borrowed. */
    lamina_feed_kind kind;
    uint64_t from;
    uint64_t to;
    const lm_filter *filter; /* Borrowed, or NULL. See lamina_feed_options for this and the next. */
    bool allows_gaps;
    const lm_snapshot *own; /* A diff may end with the writes in a transaction's snapshot of `to`, */
    bool own_replaces;      /* which may have left no committed row. */
} lm_feed_plan;

/* A birth or a death, as it is sorted. */
typedef struct {
    uint64_t version;
    lm_address address;
    lm_position position;
    uint32_t source;
    uint32_t view;
    uint32_t birth;
    uint32_t is_update; /* A birth that comes without the row that it replaced. */
} lm_feed_event;

/* One side of a change. */
typedef struct {
    lm_slice slice;
    lamina_value *values;
    lm_sort_key sort_key;
} lm_feed_side;

typedef struct {
    lm_feed_plan plan;
    LM_LIST(lm_view *) views; /* Held, so cleaning takes nothing from under an open feed. */
    lm_sorter events;
    lm_feed_event next;
    bool has_next;
    lm_feed_side before;
    lm_feed_side after;
    lamina_change change;
    bool passes; /* The filter, on either side. */
    bool equal;  /* The change is an update that leaves every value as it was. */
} lm_feed;

/* Free the feed even if this fails. Errors: EXPIRED, INVALID. */
bool lm_feed_open(lm_feed *feed, const lm_feed_plan *plan, lamina_status *status);

/* The same for the net change that a settled write set makes. */
bool lm_feed_open_own(lm_feed *feed, const lamina_txn *txn, const lm_write_set *writes,
                      const lm_schema *schema, lamina_status *status);

void lm_feed_free(lm_feed *feed); /* Also of a zeroed one. */

/* Moves to the next that passes, and fills in `change`, but for its time. At the end `*found` is false. */
bool lm_feed_next(lm_feed *feed, bool *found, lamina_status *status);

#endif
