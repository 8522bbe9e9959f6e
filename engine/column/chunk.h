/* The stored form of one column of one block. */
#ifndef LM_COLUMN_CHUNK_H
#define LM_COLUMN_CHUNK_H

#include "column/vector.h"

/* Any bytes give a sound vector or LAMINA_CORRUPT. */
bool lm_chunk_decode(lm_bytes chunk, lamina_type type, uint32_t count, lm_vector **vector,
                     lamina_status *status);

#endif
