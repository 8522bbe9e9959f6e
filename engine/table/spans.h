/* The versions of a table that have been dropped, and the rows that nobody needs as a result. */
#ifndef LM_TABLE_SPANS_H
#define LM_TABLE_SPANS_H

#include "base/memory.h"

/* The versions from `first` up to, but not including, `until`. Both are commits to the table. */
typedef struct {
    uint64_t first;
    uint64_t until;
} lm_span;

/* In order, and no two touch. */
typedef LM_LIST(lm_span) lm_spans;

/* The first span that ends after the version, or NULL. */
const lm_span *lm_spans_seek(const lm_spans *spans, uint64_t version);

/* The span that holds the version, or NULL. */
const lm_span *lm_spans_find(const lm_spans *spans, uint64_t version);

/* Adds a span that starts no earlier than the last one. */
bool lm_spans_extend(lm_spans *spans, lm_span span, lamina_status *status);

/* `*all` starts empty. */
bool lm_spans_unite(const lm_spans *left, const lm_spans *right, lm_spans *all, lamina_status *status);

/* A row is needed if a retained version sees it, or as evidence for a writer that began before it died:
 *
 *   versions     1   2   3   4   5   6      expired: [2, 5); the oldest writer began at 4
 *   row a        |-------|                  needed: version 1 sees it
 *   row b            |---|                  not needed
 *   row c                |-------|          needed until that writer has ended */
typedef struct {
    lm_spans expired;
    uint64_t oldest_writer;
} lm_retention;

bool lm_retention_needs(const lm_retention *retention, uint64_t version, uint64_t end);

#endif
