#include "part/cache.h"

#include "base/memory.h"

#include <pthread.h>

enum { FIRST_BUCKET_COUNT = 256 };

/* Entries queue from oldest to newest. Eviction takes the oldest, but one that was used lately goes to
 * the back instead, so a hit writes a flag and moves nothing. */
struct lm_cache {
    pthread_mutex_t lock;
    lm_cached **buckets;
    size_t bucket_count;
    size_t entry_count;
    lm_cached *oldest;
    lm_cached *newest;
    size_t bytes;
    size_t capacity;
    uint64_t hits;
    uint64_t misses;
};

bool lm_cache_create(size_t capacity, lm_cache **cache, lamina_status *status) {
    if (!LM_NEW(*cache, 1, status)) return false;
    pthread_mutex_init(&(*cache)->lock, NULL);
    (*cache)->capacity = capacity;
    (*cache)->bucket_count = FIRST_BUCKET_COUNT;
    return LM_NEW((*cache)->buckets, FIRST_BUCKET_COUNT, status);
}

void lm_cache_free(lm_cache *cache) {
    if (cache == NULL) return;
    pthread_mutex_destroy(&cache->lock);
    free(cache->buckets);
    free(cache);
}

/* Items that follow one another have neighbouring buckets. */
static lm_cached **bucket_of(const lm_cache *cache, lm_cache_key key) {
    uint64_t hash = lm_hash_integer((uintptr_t)key.owner ^ key.variant) + key.item;
    return &cache->buckets[hash & (cache->bucket_count - 1)];
}

/* The link that points at the key's entry, or the empty link at the end of its bucket. */
static lm_cached **link_to(const lm_cache *cache, lm_cache_key key) {
    lm_cached **link = bucket_of(cache, key);
    while (*link != NULL && memcmp(&(*link)->key, &key, sizeof key) != 0) link = &(*link)->next_in_bucket;
    return link;
}

static void enqueue(lm_cache *cache, lm_cached *entry) {
    entry->older = cache->newest;
    entry->newer = NULL;
    *(cache->newest != NULL ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
}

static void dequeue(lm_cache *cache, const lm_cached *entry) {
    *(entry->older != NULL ? &entry->older->newer : &cache->oldest) = entry->newer;
    *(entry->newer != NULL ? &entry->newer->older : &cache->newest) = entry->older;
}

static void evict(lm_cache *cache, lm_cached *entry) {
    *link_to(cache, entry->key) = entry->next_in_bucket;
    dequeue(cache, entry);
    lm_assert(cache->oldest != entry && cache->newest != entry);
    lm_cached *previous = entry->previous_of_owner;
    *(previous != NULL ? &previous->next_of_owner : &entry->key.owner->first) = entry->next_of_owner;
    if (entry->next_of_owner != NULL) entry->next_of_owner->previous_of_owner = previous;
    cache->entry_count--;
    cache->bytes -= entry->bytes;
    lm_cache_release(entry);
}

static void make_room(lm_cache *cache, size_t bytes) {
    while (cache->oldest != NULL && cache->bytes + bytes > cache->capacity) {
        lm_cached *oldest = cache->oldest;
        if (!oldest->used_lately) {
            evict(cache, oldest);
            continue;
        }
        oldest->used_lately = false;
        dequeue(cache, oldest);
        enqueue(cache, oldest);
    }
}

/* If there is no memory for more buckets, their chains just grow longer. */
static void double_buckets(lm_cache *cache) {
    lm_cached **buckets = calloc(cache->bucket_count * 2, sizeof(lm_cached *));
    if (buckets == NULL) return;
    free(cache->buckets);
    cache->buckets = buckets;
    cache->bucket_count *= 2;
    for (lm_cached *entry = cache->oldest; entry != NULL; entry = entry->newer) {
        entry->next_in_bucket = NULL;
        *link_to(cache, entry->key) = entry;
    }
}

static void admit(lm_cache *cache, lm_cached *entry) {
    make_room(cache, entry->bytes);
    /* Each other entry in a bucket is a miss of the processor's cache. */
    if (2 * cache->entry_count >= cache->bucket_count) double_buckets(cache);
    lm_reference(&entry->references);
    *link_to(cache, entry->key) = entry;
    enqueue(cache, entry);
    lm_cache_owner *owner = entry->key.owner;
    entry->next_of_owner = owner->first;
    if (owner->first != NULL) owner->first->previous_of_owner = entry;
    owner->first = entry;
    cache->entry_count++;
    cache->bytes += entry->bytes;
}

lm_cached *lm_cache_find(lm_cache *cache, lm_cache_key key) {
    return lm_cache_find_either(cache, key, key.variant);
}

lm_cached *lm_cache_find_either(lm_cache *cache, lm_cache_key key, uint64_t other_variant) {
    pthread_mutex_lock(&cache->lock);
    const lm_cache_key other = {key.owner, key.item, other_variant};
    if (other_variant != key.variant) __builtin_prefetch(bucket_of(cache, other));
    lm_cached *entry = *link_to(cache, key);
    if (entry == NULL && other_variant != key.variant) entry = *link_to(cache, other);
    if (entry != NULL) {
        __builtin_prefetch(entry->data);
        lm_reference(&entry->references);
        entry->used_lately = true;
        cache->hits++;
    } else {
        cache->misses++;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

void lm_cache_find_run(lm_cache *cache, lm_cache_key first, size_t count, lm_cached **found) {
    lm_cache_key key = first;
    pthread_mutex_lock(&cache->lock);
    for (key.item = first.item; key.item < first.item + count; key.item++)
        __builtin_prefetch(*bucket_of(cache, key));
    for (size_t i = 0; i < count; i++) {
        key.item = first.item + i;
        found[i] = *link_to(cache, key);
        if (found[i] == NULL)
            continue; /* A miss is counted later, when the caller looks that item up alone. */
        __builtin_prefetch(found[i]->data);
        lm_reference(&found[i]->references);
        found[i]->used_lately = true;
        cache->hits++;
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool insert(lm_cache *cache, lm_cache_key key, void *data, size_t bytes, bool evicts,
                   lm_cached **cached, lamina_status *status) {
    if (!LM_NEW(*cached, 1, status)) {
        free(data);
        return false;
    }
    lm_cached *entry = *cached;
    entry->data = data;
    entry->key = key;
    entry->bytes = bytes + sizeof *entry;
    atomic_init(&entry->references, 1);

    /* An item that is too large, or that another thread has just added, is not cached: only the caller has
     * it. */
    pthread_mutex_lock(&cache->lock);
    size_t room = evicts ? cache->capacity : cache->capacity - cache->bytes;
    if (entry->bytes <= room && *link_to(cache, key) == NULL) admit(cache, entry);
    pthread_mutex_unlock(&cache->lock);
    return true;
}

bool lm_cache_insert(lm_cache *cache, lm_cache_key key, void *data, size_t bytes, lm_cached **cached,
                     lamina_status *status) {
    return insert(cache, key, data, bytes, true, cached, status);
}

bool lm_cache_offer(lm_cache *cache, lm_cache_key key, void *data, size_t bytes, lm_cached **cached,
                    lamina_status *status) {
    return insert(cache, key, data, bytes, false, cached, status);
}

size_t lm_cache_capacity(const lm_cache *cache) {
    return cache->capacity;
}

bool lm_cache_is_roomy(lm_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    bool is_roomy = cache->bytes < cache->capacity / 2;
    pthread_mutex_unlock(&cache->lock);
    return is_roomy;
}

void lm_cache_release(lm_cached *cached) {
    if (cached == NULL || !lm_unreference(&cached->references)) return;
    free(cached->data);
    free(cached);
}

void lm_cache_forget(lm_cache *cache, lm_cache_owner *owner) {
    pthread_mutex_lock(&cache->lock);
    for (lm_cached *entry = owner->first, *next = NULL; entry != NULL; entry = next) {
        next = entry->next_of_owner;
        evict(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
}

void lm_cache_report(lm_cache *cache, lamina_stats *stats) {
    pthread_mutex_lock(&cache->lock);
    stats->cache_bytes = cache->bytes;
    stats->cache_capacity = cache->capacity;
    stats->cache_hits = cache->hits;
    stats->cache_misses = cache->misses;
    pthread_mutex_unlock(&cache->lock);
}
