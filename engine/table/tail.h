/* The entries of recent small commits, in the order of their addresses. One thread at a time appends, and
 * any number read without a lock: what they must not see yet has a version beyond their horizon. */
#ifndef LM_TABLE_TAIL_H
#define LM_TABLE_TAIL_H

#include "base/mutex.h"
#include "table/entry.h"

enum { LM_TAIL_ENTRIES = 4096, LM_TAIL_BYTES = 16 * 1024 * 1024 };

/* Names an entry by its index plus 1, so that 0 is none. */
typedef _Atomic uint16_t lm_link;

typedef struct {
    lm_entry *entry;
    lm_link older_by_key; /* In the same bucket. */
    lm_link older_by_row;
    lm_link newest_by_key; /* The heads of the two buckets that have this slot's number. */
    lm_link newest_by_row;
    lm_link killer;   /* If it is in this tail. */
    bool kills_here;  /* The entry's target is. */
    uint32_t row_tag; /* The low bits of its row id, which spare a search for another row the visit. */
} lm_tail_slot;

/* Entries of a tail by their keys. It only changes while nobody but its order holds it. */
typedef struct {
    lm_references references;
    uint32_t count;
    uint16_t entries[];
} lm_tail_ranking;

/* The order of one index over a tail, which readers bring up to date: see table/indexing.h. */
typedef struct lm_tail_order {
    struct lm_tail_order *next;
    lm_bytes signature;
    uint32_t covered; /* How many of the tail's entries it has taken in. */
    lm_bytes *keys;   /* For each of those; empty if the entry has no row. */
    lm_tail_ranking *ranking;
    lm_arena arena;
} lm_tail_order;

void lm_tail_ranking_release(lm_tail_ranking *ranking); /* Accepts NULL. */

typedef struct {
    lm_references references;
    uint32_t capacity; /* A power of two. */
    _Atomic uint32_t count;
    _Atomic uint32_t kills;
    atomic_size_t bytes;
    atomic_bool sealed;  /* It takes no more entries. */
    lm_mutex order_lock; /* Guards the next three. */
    lm_tail_order *orders;
    lm_tail_ranking *kill_order; /* See lm_tail_rank_kills(). */
    uint32_t kill_order_covers;
    lm_tail_slot slots[];
} lm_tail;

/* With room for `room` entries, at most LM_TAIL_ENTRIES. */
bool lm_tail_create(size_t room, lm_tail **tail, lamina_status *status);
lm_tail *lm_tail_hold(lm_tail *tail);
void lm_tail_release(lm_tail *tail); /* Accepts NULL. */

/* Both hold the entries, and need the room. */
void lm_tail_append(lm_tail *tail, lm_entry *entry);
void lm_tail_append_all(lm_tail *tail, const lm_tail *other);

static inline uint32_t lm_tail_count(const lm_tail *tail) {
    return atomic_load(&tail->count);
}

static inline const lm_entry *lm_tail_entry(const lm_tail *tail, uint32_t index) {
    return tail->slots[index].entry;
}

static inline bool lm_tail_full(const lm_tail *tail) {
    return lm_tail_count(tail) == LM_TAIL_ENTRIES || atomic_load(&tail->bytes) >= LM_TAIL_BYTES;
}

/* The first entry whose address is not below the given one; the count if there is none. */
uint32_t lm_tail_seek(const lm_tail *tail, lm_address address);

/* These give false if there is no such entry. The first gives the newest one up to the version. */
bool lm_tail_find_key(const lm_tail *tail, lm_bytes key, uint64_t version, uint32_t *index);
bool lm_tail_find_row(const lm_tail *tail, lm_address address, uint32_t *index);

/* The entries whose targets lie outside the tail, in the order of those targets. `*ranking` is held. It
 * stays with the tail, so each reader sorts only what has come since the last. */
bool lm_tail_rank_kills(lm_tail *tail, lm_tail_ranking **ranking, lamina_status *status);

/* Both give the version at which an entry of this tail ends the row, or 0. */
uint64_t lm_tail_end_of(const lm_tail *tail, lm_address address);
uint64_t lm_tail_end_at(const lm_tail *tail, uint32_t index);

#endif
