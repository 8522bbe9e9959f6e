/* Keeps what was decoded or derived from parts, up to a fixed number of bytes. Any thread may call it.
 * An entry that is evicted while in use lives until it is released. */
#ifndef LM_PART_CACHE_H
#define LM_PART_CACHE_H

#include "base/references.h"
#include "base/status.h"

typedef struct lm_cache lm_cache;
typedef struct lm_cached lm_cached;

/* Embedded in whatever the entries are derived from. Starts zeroed. */
typedef struct {
    lm_cached *first;
} lm_cache_owner;

typedef struct {
    lm_cache_owner *owner;
    uint64_t item;
    uint64_t variant;
} lm_cache_key;

struct lm_cached {
    void *data; /* Immutable. The other fields are the cache's own. */
    lm_references references;
    lm_cache_key key;
    lm_cached *next_in_bucket;
    bool used_lately;
    atomic_uint uses;
    size_t bytes;
    lm_cached *older;
    lm_cached *newer;
    lm_cached *next_of_owner;
    lm_cached *previous_of_owner;
};

bool lm_cache_create(size_t capacity, lm_cache **cache, lamina_status *status);
void lm_cache_free(lm_cache *cache); /* After all owners have been forgotten. Accepts NULL. */

/* NULL if it is not there. */
lm_cached *lm_cache_find(lm_cache *cache, lm_cache_key key);

/* The same for an item that may be there in either of two variants, of which it prefers the key's. */
lm_cached *lm_cache_find_either(lm_cache *cache, lm_cache_key key, uint64_t other_variant);

/* The same for up to LM_CACHE_RUN keys whose items follow one another, at less cost than one by one. */
enum { LM_CACHE_RUN = 32 };
void lm_cache_find_run(lm_cache *cache, lm_cache_key first, size_t count, lm_cached **found);

/* Takes over `data`, one allocation of `bytes`, even if it fails. */
bool lm_cache_insert(lm_cache *cache, lm_cache_key key, void *data, size_t bytes, lm_cached **cached,
                     lamina_status *status);

/* The same, but it evicts nothing: unless there is room, only the caller has the entry. */
bool lm_cache_offer(lm_cache *cache, lm_cache_key key, void *data, size_t bytes, lm_cached **cached,
                    lamina_status *status);

size_t lm_cache_capacity(const lm_cache *cache);

/* Counts a use of whatever kind its readers care about, and says how many there have been. */
static inline unsigned lm_cached_count_use(lm_cached *cached) {
    return atomic_fetch_add_explicit(&cached->uses, 1, memory_order_relaxed) + 1;
}

/* True while under half of it is in use. */
bool lm_cache_is_roomy(lm_cache *cache);

void lm_cache_release(lm_cached *cached); /* Accepts NULL. */
void lm_cache_forget(lm_cache *cache, lm_cache_owner *owner);
void lm_cache_report(lm_cache *cache, lamina_stats *stats);

#endif
