#include "base/memory.h"

enum { SMALLEST_LIST = 4, SMALLEST_PAGE = 512, LARGEST_PAGE = 1024 * 1024 };

struct lm_arena_page {
    struct lm_arena_page *previous;
    size_t used;
    size_t capacity;
    _Alignas(uint64_t) char data[];
};

/* glibc's calloc() passes by the thread's cache of small blocks, and takes a lock instead. */
void *lm_allocate(size_t count, size_t size, lamina_status *status) {
    enum { LARGEST_CACHED = 1024 };
    bool small =
        count > 0 && count <= LARGEST_CACHED && size <= LARGEST_CACHED && count * size <= LARGEST_CACHED;
    /* Unless it is volatile, the compiler turns malloc() and memset() back into calloc(). */
    void *volatile memory = small ? malloc(count * size) : calloc(count == 0 ? 1 : count, size);
    if (memory == NULL) lm_no_memory(status);
    if (memory != NULL && small) memset(memory, 0, count * size);
    return memory;
}

void *lm_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (items != NULL && needed <= *capacity) return items;
    size_t larger = *capacity < SMALLEST_LIST ? SMALLEST_LIST : *capacity * 2;
    if (larger < needed) larger = needed;
    void *moved = reallocarray(items, larger, item_size);
    if (moved == NULL) return items;
    *capacity = larger;
    return moved;
}

static bool add_page(lm_arena *arena, size_t needed, lamina_status *status) {
    size_t capacity = arena->bytes < SMALLEST_PAGE ? SMALLEST_PAGE : arena->bytes;
    if (capacity > LARGEST_PAGE) capacity = LARGEST_PAGE;
    if (capacity < needed) capacity = needed;
    struct lm_arena_page *page = lm_allocate(1, sizeof *page + capacity, status);
    if (page == NULL) return false;
    page->previous = arena->page;
    page->capacity = capacity;
    arena->page = page;
    arena->bytes += capacity;
    return true;
}

void *lm_arena_allocate(lm_arena *arena, size_t size, lamina_status *status) {
    size_t aligned = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    bool fits = arena->page != NULL && aligned <= arena->page->capacity - arena->page->used;
    if (!fits && !add_page(arena, aligned, status)) return NULL;
    void *memory = arena->page->data + arena->page->used;
    arena->page->used += aligned;
    return memory;
}

bool lm_arena_keep(lm_arena *arena, lm_bytes *bytes, lamina_status *status) {
    char *copy = lm_arena_allocate(arena, bytes->size, status);
    if (copy == NULL) return false;
    if (bytes->size > 0) memcpy(copy, bytes->data, bytes->size);
    bytes->data = copy;
    return true;
}

bool lm_arena_keep_text(lm_arena *arena, const char **text, lamina_status *status) {
    if (*text == NULL) return true;
    lm_bytes bytes = {*text, strlen(*text) + 1};
    if (!lm_arena_keep(arena, &bytes, status)) return false;
    *text = bytes.data;
    return true;
}

void lm_arena_absorb(lm_arena *arena, lm_arena *other) {
    struct lm_arena_page **oldest = &other->page;
    while (*oldest != NULL) oldest = &(*oldest)->previous;
    *oldest = arena->page;
    *arena = (lm_arena){other->page, arena->bytes + other->bytes};
    *other = (lm_arena){0};
}

void lm_arena_free(lm_arena *arena) {
    while (arena->page != NULL) {
        struct lm_arena_page *previous = arena->page->previous;
        free(arena->page);
        arena->page = previous;
    }
    arena->bytes = 0;
}
