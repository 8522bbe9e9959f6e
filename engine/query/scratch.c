#include "query/scratch.h"

#include <stdatomic.h>

enum { SMALL_PAGE = 2048, LARGE_PAGE = 272 * 1024, SPARE_PAGES = 48, CACHE_LINE = 64 };

typedef struct lm_scratch_page {
    struct lm_scratch_page *next;
    size_t capacity;
    char data[]; /* It is used from the first start of a cache line. */
} page;

/* The process keeps some large pages, because for a short query the system's faulting in of fresh ones would
 * cost more than the work. It needs no lock, so a fork cannot catch it locked. */
static _Atomic(page *) spare_pages[SPARE_PAGES];

static page *new_page(size_t capacity) {
    for (size_t i = 0; capacity == LARGE_PAGE && i < SPARE_PAGES; i++) {
        if (atomic_load_explicit(&spare_pages[i], memory_order_relaxed) == NULL) continue;
        page *spare = atomic_exchange(&spare_pages[i], NULL);
        if (spare != NULL) return spare;
    }
    page *made = malloc(sizeof *made + CACHE_LINE + capacity);
    if (made != NULL) made->capacity = capacity;
    return made;
}

static void free_page(page *unused) {
    for (size_t i = 0; unused->capacity == LARGE_PAGE && i < SPARE_PAGES; i++) {
        page *empty = NULL;
        if (atomic_load_explicit(&spare_pages[i], memory_order_relaxed) != NULL) continue;
        if (atomic_compare_exchange_strong(&spare_pages[i], &empty, unused)) return;
    }
    free(unused);
}

void *lm_scratch_turn_page(lm_scratch *scratch, size_t size) {
    page **link = scratch->page == NULL ? &scratch->first : &scratch->page->next;
    if (*link != NULL && (*link)->capacity == SMALL_PAGE && size > SMALL_PAGE) link = &(*link)->next;
    if (*link != NULL && (*link)->capacity < size) {
        page *outgrown = *link;
        *link = outgrown->next;
        free_page(outgrown);
    }
    if (*link == NULL || (*link)->capacity < size) {
        size_t usual = scratch->first == NULL && size <= SMALL_PAGE ? SMALL_PAGE : LARGE_PAGE;
        page *made = new_page(size > usual ? size : usual);
        if (made == NULL) {
            lm_no_memory(scratch->status);
            return NULL;
        }
        made->next = *link;
        *link = made;
    }
    scratch->page = *link;
    char *start = scratch->page->data + -(uintptr_t)scratch->page->data % CACHE_LINE;
    scratch->free = start + size;
    scratch->left = scratch->page->capacity - size;
    return start;
}

static void free_pages(page **link) {
    while (*link != NULL) {
        page *unused = *link;
        *link = unused->next;
        free_page(unused);
    }
}

void lm_scratch_shrink(lm_scratch *scratch) {
    bool keeps_first = scratch->first != NULL && scratch->first->capacity == SMALL_PAGE;
    free_pages(keeps_first ? &scratch->first->next : &scratch->first);
    lm_scratch_reset(scratch);
}

void lm_scratch_free(lm_scratch *scratch) {
    free_pages(&scratch->first);
    lm_scratch_reset(scratch);
}
