#include "store/overlay.h"

typedef _Atomic(lm_overlay_record *) link;

/* Where a key belongs. */
typedef struct {
    lm_overlay_record *before;
    lm_overlay_record *from;
    link *links[LM_OVERLAY_LEVELS]; /* At each level, the one that passes the place. */
} place;

static place find(lm_overlay *overlay, lm_bytes key) {
    place found = {0};
    link *links = overlay->first;
    for (size_t level = LM_OVERLAY_LEVELS; level-- > 0;) {
        while ((found.from = atomic_load(&links[level])) != NULL &&
               lm_bytes_compare(found.from->key, key) < 0) {
            found.before = found.from;
            links = found.before->next;
        }
        found.links[level] = &links[level];
    }
    return found;
}

const lm_overlay_record *lm_overlay_from(lm_overlay *overlay, lm_bytes key) {
    return find(overlay, key).from;
}

const lm_overlay_record *lm_overlay_before(lm_overlay *overlay, lm_bytes key) {
    return find(overlay, key).before;
}

/* One record in four reaches the next level. */
static size_t choose_levels(lm_overlay *overlay) {
    size_t levels = 1;
    for (uint64_t dice = lm_hash_integer(overlay->count++); levels < LM_OVERLAY_LEVELS && dice % 4 == 0;
         dice /= 4)
        levels++;
    return levels;
}

bool lm_overlay_put(lm_overlay *overlay, lm_bytes key, const lm_bytes *value, lamina_status *status) {
    const place found = find(overlay, key);
    lm_overlay_record *record =
        found.from != NULL && lm_bytes_equal(found.from->key, key) ? found.from : NULL;
    lm_overlay_value *kept =
        lm_arena_allocate(&overlay->arena, sizeof *kept + (value ? value->size : 0), status);
    if (kept == NULL) return false;
    kept->deleted = value == NULL;
    if (value != NULL) {
        kept->bytes = (lm_bytes){memcpy(kept + 1, value->data, value->size), value->size};
    } else if (record != NULL) {
        kept->bytes = atomic_load(&record->value)->bytes;
    }
    if (record != NULL) {
        atomic_store(&record->value, kept);
        return true;
    }

    size_t levels = choose_levels(overlay);
    record = lm_arena_allocate(&overlay->arena, sizeof *record + levels * sizeof(link) + key.size, status);
    if (record == NULL) return false;
    record->key = (lm_bytes){memcpy((void *)&record->next[levels], key.data, key.size), key.size};
    atomic_init(&record->value, kept);
    for (size_t level = 0; level < levels; level++) atomic_init(&record->next[level], *found.links[level]);
    for (size_t level = 0; level < levels; level++)
        atomic_store_explicit(found.links[level], record, memory_order_release);
    return true;
}
