/* The records that a follower has been shown since it last read the store's files, in order of their keys.
 * One thread at a time writes, and any number read without a lock. Nothing is freed before the whole. */
#ifndef LM_STORE_OVERLAY_H
#define LM_STORE_OVERLAY_H

#include "base/memory.h"

#include <stdatomic.h>

enum { LM_OVERLAY_LEVELS = 10 };

typedef struct {
    bool deleted;
    lm_bytes bytes; /* After a deletion, those that it had before; `data` is NULL if they are not here. */
} lm_overlay_value;

/* A node of a skip list. */
typedef struct lm_overlay_record {
    lm_bytes key;
    _Atomic(const lm_overlay_value *) value;
    _Atomic(struct lm_overlay_record *) next[];
} lm_overlay_record;

/* Starts zeroed, and is released with lm_arena_free(). */
typedef struct {
    _Atomic(lm_overlay_record *) first[LM_OVERLAY_LEVELS];
    uint64_t count;
    lm_arena arena;
} lm_overlay;

/* A NULL value deletes. Both are copied. */
bool lm_overlay_put(lm_overlay *overlay, lm_bytes key, const lm_bytes *value, lamina_status *status);

/* The first record that is not below the key, and the last one that is. NULL if there is none. */
const lm_overlay_record *lm_overlay_from(lm_overlay *overlay, lm_bytes key);
const lm_overlay_record *lm_overlay_before(lm_overlay *overlay, lm_bytes key);

#endif
