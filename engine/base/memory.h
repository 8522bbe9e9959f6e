/* Allocation that reports its failure: zeroed arrays, growing lists and arenas. */
#ifndef LM_BASE_MEMORY_H
#define LM_BASE_MEMORY_H

#include "base/bytes.h"
#include "base/status.h"

#include <stdlib.h>

#define LM_LENGTH(array) (sizeof(array) / sizeof *(array))

/* Zeroed, and not NULL for a count of 0. Release with free(). */
void *lm_allocate(size_t count, size_t size, lamina_status *status) __attribute__((malloc, alloc_size(1, 2)));

/* Points `pointer` at `count` zeroed items of its type; false if memory ran out. */
#define LM_NEW(pointer, count, status) (((pointer) = lm_allocate(count, sizeof *(pointer), status)) != NULL)

/* A growing array. It starts zeroed and is released with free(list.items). */
#define LM_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

/* Returns the array, moved if it had to grow; `*capacity` stays below `needed` if it could not. */
void *lm_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Both evaluate `list` more than once, and are false if memory ran out. */
#define LM_RESERVE(list, extra, status)                                                                      \
    ((list)->items =                                                                                         \
         lm_grow((list)->items, &(list)->capacity, (list)->count + (extra), sizeof *(list)->items),          \
     ((list)->items != NULL && (list)->capacity >= (list)->count + (extra)) || lm_no_memory(status))
#define LM_PUSH(list, item, status)                                                                          \
    (LM_RESERVE(list, 1, status) && ((list)->items[(list)->count++] = (item), true))

/* Many allocations that are freed together. Starts zeroed. */
typedef struct {
    struct lm_arena_page *page;
    size_t bytes; /* Held from the system. */
} lm_arena;

/* Zeroed and aligned for any of the engine's types; NULL if memory ran out. */
void *lm_arena_allocate(lm_arena *arena, size_t size, lamina_status *status);

#define LM_ARENA_NEW(arena, pointer, count, status)                                                          \
    (((pointer) = lm_arena_allocate(arena, (count) * sizeof *(pointer), status)) != NULL)

/* Replace borrowed bytes or text by a copy in the arena. NULL text stays NULL. */
bool lm_arena_keep(lm_arena *arena, lm_bytes *bytes, lamina_status *status);
bool lm_arena_keep_text(lm_arena *arena, const char **text, lamina_status *status);

/* Takes over all that `other` holds, and leaves it empty. */
void lm_arena_absorb(lm_arena *arena, lm_arena *other);

void lm_arena_free(lm_arena *arena);

#endif
