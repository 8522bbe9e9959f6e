/* A set of byte strings. */
#ifndef LM_BASE_SET_H
#define LM_BASE_SET_H

#include "base/memory.h"

/* Starts zeroed. */
typedef struct {
    lm_bytes *slots; /* Open addressing; an empty slot's data is NULL. */
    size_t capacity;
    size_t count;
    lm_arena arena;
} lm_set;

bool lm_set_add(lm_set *set, lm_bytes member, lamina_status *status); /* Copies it. */
bool lm_set_add_all(lm_set *set, const lm_set *other, lamina_status *status);
bool lm_set_has(const lm_set *set, lm_bytes member);
void lm_set_free(lm_set *set);

#endif
