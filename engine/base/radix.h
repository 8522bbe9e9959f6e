/* Sorts byte strings in memory, by their leading bytes first. */
#ifndef LM_BASE_RADIX_H
#define LM_BASE_RADIX_H

#include "base/status.h"

typedef struct {
    uint64_t word;   /* The sort's own: eight bytes of the key, which spare most visits to it. */
    uint32_t offset; /* Of its key. Offsets ascend in the input. */
    uint32_t size;
} lm_radix_entry;

/* Equal keys keep their order. It takes as much memory again as the entries. */
bool lm_radix_sort(lm_radix_entry *entries, size_t count, const char *keys, lamina_status *status);

#endif
