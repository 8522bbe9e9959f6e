/* When each version was committed. */
#ifndef LM_TABLE_VERSIONS_H
#define LM_TABLE_VERSIONS_H

#include "store/store.h"

typedef struct {
    uint64_t version;
    int64_t time;
} lm_moment;

/* Every version has this record for good, even when its rows have been dropped. */
void lm_commit_put(lm_store_batch *batch, lm_moment moment);
bool lm_commit_parse(lm_bytes key, lm_bytes value, lm_moment *moment, lamina_status *status);
bool lm_commit_time(lm_store *store, uint64_t version, int64_t *time, lamina_status *status);
bool lm_commit_last(lm_store *store, lm_moment *last, lamina_status *status);

/* The newest version up to `last` that is not after the time, or 0. */
bool lm_commit_at_time(lm_store *store, lm_moment last, int64_t time, uint64_t *version,
                       lamina_status *status);

#endif
