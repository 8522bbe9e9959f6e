/* All the stored versions of the rows that have had certain keys, found through the key indexes. */
#ifndef LM_TABLE_LINEAGE_H
#define LM_TABLE_LINEAGE_H

#include "table/filter.h"

typedef struct {
    lm_lookup row;
    uint64_t end; /* Or 0. */
} lm_life;

typedef LM_LIST(lm_life) lm_lives;

/* Adds the rows that the horizon sees written under a key that the filter lists, dead or not. The list is
 * then in the order of row ids, and within one of versions. */
bool lm_lives_find(const lm_view *view, lm_horizon horizon, const lm_filter *filter, lm_lives *lives,
                   lamina_status *status);

/* The same for the rows that pass the filter, in a view whose key is another than that of the filter's
 * schema. It reads them all. */
bool lm_lives_scan(const lm_view *view, lm_horizon horizon, const lm_filter *filter, const lm_env *env,
                   lm_lives *lives, lamina_status *status);

/* The same for one encoded key, in no order. */
bool lm_lives_of_key(const lm_view *view, lm_horizon horizon, lm_bytes key, lm_lives *lives,
                     lamina_status *status);

/* The version of a row that a commit ended, whatever its key. No index has that, so this walks the deaths of
 * the commit. */
bool lm_lookup_ended(const lm_view *view, uint64_t row_id, uint64_t end, lm_lookup *lookup,
                     lamina_status *status);

#endif
