/* The births and deaths of rows over a range of versions. An update is one of each. */
#ifndef LM_TABLE_EVENTS_H
#define LM_TABLE_EVENTS_H

#include "table/lookup.h"

typedef struct {
    bool birth;
    uint64_t version; /* When it happened. */
    lm_lookup row;    /* For a kill it is not `found`, and has only the sort key and the kill's source. */
} lm_event;

typedef lm_step (*lm_event_visitor)(void *context, const lm_event *event, lamina_status *status);

typedef struct {
    uint64_t after;
    uint64_t until;
    bool births;
    bool deaths;
} lm_event_range;

/* In no order. Sources and blocks outside the range cost nothing. */
bool lm_events_visit(const lm_view *view, lm_event_range range, lm_event_visitor visitor, void *context,
                     lamina_status *status);

/* Where the event's row is. Every kill has its target in the view. */
bool lm_event_lookup(const lm_view *view, const lm_event *event, lm_lookup *lookup, lamina_status *status);

#endif
