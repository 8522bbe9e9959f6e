/* An ordinary chunk, left in its encoding and marked so that single values can be read. That takes about half
 * the room of its vector, and far less time to make. */
#ifndef LM_COLUMN_PACKED_H
#define LM_COLUMN_PACKED_H

#include "column/chunk.h"
#include "column/sequence.h"

/* It is immutable, and is one allocation, released with free(). */
typedef struct {
    bool is_paged; /* False. It tells this from an lm_paged. */
    lamina_type type;
    uint32_t count;
    uint32_t entry_count;
    const uint64_t *nulls; /* As in a vector, as are the next two. */
    const uint32_t *offsets;
    const char *text;
    lm_bytes chunk; /* For lm_chunk_decode(). */
    size_t footprint;
    lm_marked_sequence numbers;
} lm_packed;

/* Both give LAMINA_CORRUPT for bytes that they cannot read soundly. Unlike lm_chunk_decode(), they only find
 * the damage that is in their way. Text is borrowed from `packed`. */
bool lm_packed_open(lm_bytes chunk, lamina_type type, uint32_t count, lm_packed **packed,
                    lamina_status *status);
bool lm_packed_value(const lm_packed *packed, uint32_t row, lamina_value *value, lamina_status *status);

#endif
