/* What erasures leave behind in a table's history: no value, only numbers.
 *
 * The records of earlier commits stay as they were written, since one row may have been part of millions.
 * Their counts are amended as they are read. */
#ifndef LM_CATALOG_ERASURES_H
#define LM_CATALOG_ERASURES_H

#include "catalog/commits.h"
#include "table/spans.h"

/* An erased row was visible from `first` up to, but not at, `end`. If it was alive, that is the erasure. */
typedef struct {
    uint64_t row_id;
    uint64_t first;
    uint64_t end;
} lm_erased_life;

typedef LM_LIST(lm_erased_life) lm_erased_lives;

/* What one commit did to rows that have been erased since. */
typedef struct {
    uint64_t version;
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
    uint64_t missing; /* How many of them were visible from here up to the next amendment. */
} lm_amendment;

/* Of all the erasures in one table. Starts zeroed, and is released with free(amendments.items). */
typedef struct {
    uint64_t last; /* The version of the newest, or 0. */
    LM_LIST(lm_amendment) amendments;
} lm_erasures;

/* Makes `*after`, which starts zeroed, of `before` and one more erasure. It has a life for each version of a
 * row, by row id and then by version. */
bool lm_erasures_extend(const lm_erasures *before, uint64_t version, const lm_erased_lives *lives,
                        lm_erasures *after, lamina_status *status);

/* Takes the erased rows out of a commit's counts, and out of the rows that it left. */
void lm_erasures_amend(const lm_erasures *erasures, lamina_commit_info *commit, uint64_t *rows);

/* Makes `*after`, which starts zeroed, of the amendments that bear on a version which is needed. */
bool lm_erasures_thin(const lm_erasures *before, const lm_retention *retention, lm_erasures *after,
                      lamina_status *status);

void lm_amendments_put(lm_store_batch *batch, uint64_t table, const lm_erasures *erasures);

/* Adds the records of the last erasure, which has these lives. */
void lm_erasures_put(lm_store_batch *batch, uint64_t table, const lm_erasures *erasures,
                     const lm_erased_lives *lives);
bool lm_erasures_parse(lm_bytes record, lm_erasures *erasures, lamina_status *status);

typedef lm_step (*lm_erased_visitor)(void *context, uint64_t erasure, const lm_erased_life *life,
                                     lamina_status *status);

/* Visits the lives that the erasures in (after, until] removed. Those that follow one another are joined. */
bool lm_erased_visit(lm_store *store, uint64_t table, uint64_t after, uint64_t until,
                     lm_erased_visitor visitor, void *context, lamina_status *status);

#endif
