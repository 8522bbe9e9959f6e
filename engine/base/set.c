#include "base/set.h"

enum { SMALLEST_CAPACITY = 16 };

static lm_bytes *slot_for(const lm_set *set, lm_bytes member) {
    size_t at = lm_hash_bytes(member) & (set->capacity - 1);
    while (set->slots[at].data != NULL && !lm_bytes_equal(set->slots[at], member)) {
        at = (at + 1) & (set->capacity - 1);
    }
    return &set->slots[at];
}

static bool grow(lm_set *set, lamina_status *status) {
    lm_set larger = *set;
    larger.capacity = set->capacity == 0 ? SMALLEST_CAPACITY : set->capacity * 2;
    if (!LM_NEW(larger.slots, larger.capacity, status)) return false;
    for (size_t i = 0; i < set->capacity; i++) {
        if (set->slots[i].data != NULL) *slot_for(&larger, set->slots[i]) = set->slots[i];
    }
    free(set->slots);
    *set = larger;
    return true;
}

bool lm_set_add(lm_set *set, lm_bytes member, lamina_status *status) {
    if (set->count * 2 >= set->capacity && !grow(set, status)) return false;
    lm_bytes *slot = slot_for(set, member);
    if (slot->data != NULL) return true;
    if (!lm_arena_keep(&set->arena, &member, status)) return false;
    *slot = member;
    set->count++;
    return true;
}

bool lm_set_add_all(lm_set *set, const lm_set *other, lamina_status *status) {
    for (size_t i = 0; i < other->capacity; i++) {
        if (other->slots[i].data != NULL && !lm_set_add(set, other->slots[i], status)) return false;
    }
    return true;
}

bool lm_set_has(const lm_set *set, lm_bytes member) {
    return set->count > 0 && slot_for(set, member)->data != NULL;
}

void lm_set_free(lm_set *set) {
    free(set->slots);
    lm_arena_free(&set->arena);
    *set = (lm_set){0};
}
