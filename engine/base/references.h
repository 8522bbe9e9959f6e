/* Reference counts for objects that threads share. */
#ifndef LM_BASE_REFERENCES_H
#define LM_BASE_REFERENCES_H

#include "base/assert.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef atomic_size_t lm_references;

static inline void lm_reference(lm_references *references) {
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/* True if that was the last one. */
static inline bool lm_unreference(lm_references *references) {
    size_t before = atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel);
    lm_assert(before > 0);
    return before == 1;
}

#endif
