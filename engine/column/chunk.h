/* The stored form of one column of one block. */
#ifndef LM_COLUMN_CHUNK_H
#define LM_COLUMN_CHUNK_H

#include "base/buffer.h"
#include "column/vector.h"

/* Appends the chunk, and leaves the column's numbers and sizes overwritten. */
bool lm_chunk_encode(lm_loose_column *column, lm_buffer *chunk, lamina_status *status);

/* Any bytes give a sound vector or LAMINA_CORRUPT. */
bool lm_chunk_decode(lm_bytes chunk, lamina_type type, uint32_t count, lm_vector **vector,
                     lamina_status *status);

#endif
