/* Memory for the work on one batch. It is not zeroed, and is taken back all at once. */
#ifndef LM_QUERY_SCRATCH_H
#define LM_QUERY_SCRATCH_H

#include "base/memory.h"

/* Starts zeroed, but for `status`, which is where its users report every failure. */
typedef struct {
    char *free;
    size_t left;
    struct lm_scratch_page *page; /* The one in use. Those after it are empty. */
    struct lm_scratch_page *first;
    lamina_status *status;
} lm_scratch;

void *lm_scratch_turn_page(lm_scratch *scratch, size_t size);

static inline void *lm_scratch_take(lm_scratch *scratch, size_t size) {
    size = (size + 15) & ~(size_t)15;
    /* A vector that straddles two cache lines takes twice as long to store. */
    size_t skipped = size < 1024 ? 0 : -(uintptr_t)scratch->free % 64;
    if (skipped + size >= scratch->left) return lm_scratch_turn_page(scratch, size);
    void *memory = scratch->free + skipped;
    scratch->free += skipped + size;
    scratch->left -= skipped + size;
    return memory;
}

/* Points `pointer` at `count` items of its type; false if memory ran out. */
#define LM_TAKE(scratch, pointer, count)                                                                     \
    (((pointer) = lm_scratch_take(scratch, (size_t)(count) * sizeof *(pointer))) != NULL)
#define LM_TAKE_ZEROED(scratch, pointer, count)                                                              \
    (LM_TAKE(scratch, pointer, count) && (memset(pointer, 0, (size_t)(count) * sizeof *(pointer)), true))

/* Takes everything back, and keeps the pages for the next batch. */
static inline void lm_scratch_reset(lm_scratch *scratch) {
    scratch->page = NULL;
    scratch->left = 0;
}

/* Takes back what was taken since `mark` was copied from the scratch. */
static inline void lm_scratch_return_to(lm_scratch *scratch, const lm_scratch *mark) {
    scratch->free = mark->free;
    scratch->left = mark->left;
    scratch->page = mark->page;
}

void lm_scratch_shrink(lm_scratch *scratch); /* Resets it, and keeps one small page at most. */
void lm_scratch_free(lm_scratch *scratch);

#endif
