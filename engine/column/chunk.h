/* The stored form of one column of one block. */
#ifndef LM_COLUMN_CHUNK_H
#define LM_COLUMN_CHUNK_H

#include "base/buffer.h"
#include "column/vector.h"

/* The flags in a chunk's first byte. These numbers are stored. */
enum { LM_CHUNK_COMPRESSED = 1, LM_CHUNK_HAS_NULLS = 2, LM_CHUNK_PAGED = 4, LM_CHUNK_HAS_LEADERS = 8 };

/* Appends the chunk, and leaves the column's numbers and sizes overwritten. */
bool lm_chunk_encode(lm_loose_column *column, lm_buffer *chunk, lamina_status *status);

/* Any bytes give a sound vector or LAMINA_CORRUPT. A paged chunk is read by paged.h instead. */
bool lm_chunk_decode(lm_bytes chunk, lamina_type type, uint32_t count, lm_vector **vector,
                     lamina_status *status);

/* A chunk that has been read up to its numbers. */
typedef struct {
    lm_loose_column column; /* Without them. */
    lm_bytes body;
    lm_parser parser;
    char *expanded; /* The body if it was compressed, which the caller frees even after a failure. */
    lm_mask nulls;
    int64_t entry_sizes[LM_BLOCK_ROWS];
} lm_chunk_start;

bool lm_chunk_begin(lm_bytes chunk, lamina_type type, uint32_t count, lm_chunk_start *start,
                    lamina_status *status);

/* What all readers and writers of chunks share. */
void lm_put_nulls(lm_buffer *chunk, const lm_loose_column *column);
bool lm_take_nulls(lm_parser *parser, uint32_t count, lm_mask *nulls);
bool lm_may_expand(lm_bytes block, uint64_t size); /* False if no such LZ4 block has that size. */
bool lm_number_fits(lamina_type type, uint64_t integer);
bool lm_entry_is_decimal(lamina_type type, lm_bytes entry);

static inline bool lm_chunk_damaged(lamina_status *status) {
    return lm_fail(status, LAMINA_CORRUPT, "a column chunk is damaged");
}

#endif
