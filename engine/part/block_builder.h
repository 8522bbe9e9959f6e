/* Turns rows and batches into the column chunks of one block after another. */
#ifndef LM_PART_BLOCK_BUILDER_H
#define LM_PART_BLOCK_BUILDER_H

#include "column/builder.h"
#include "part/part.h"

/* Rows wait in a small stage, and reach the column builders a run at a time. Starts zeroed. */
typedef struct {
    unsigned threads; /* That may share the columns of a large batch; 0 counts as 1. */
    size_t width;
    lm_builder **columns;
    size_t *text_columns;
    size_t text_count;
    lm_statistics *statistics; /* For each column of the block that was written last, */
    lm_paging paging;          /* and for that block. */
    uint32_t rows;
    size_t text_bytes;

    lamina_value *stage;
    uint32_t staged_rows;
    char *staged_text;
    size_t staged_text_bytes;
    lm_buffer *chunks; /* For each column, */
    lm_pieces *pieces; /* as are these. */
    bool encoded;      /* They hold the block, which is full. */
} lm_block_builder;

/* Sets the columns, replacing any earlier ones, and leaves `threads` as it is. The builder must hold no rows.
 */
bool lm_block_builder_start(lm_block_builder *builder, const lamina_type *types, size_t width,
                            lamina_status *status);
void lm_block_builder_free(lm_block_builder *builder);

/* Fill in this row, then add it. Its text is borrowed until then. */
static inline lamina_value *lm_block_builder_row(const lm_block_builder *builder) {
    return &builder->stage[builder->staged_rows * builder->width];
}
bool lm_block_builder_add(lm_block_builder *builder, lamina_status *status);

/* Adds rows of a batch from `first` on, `*count` of them or as many as fill the block, and says how many. */
bool lm_block_builder_add_batch(lm_block_builder *builder, const lm_column_values *columns, uint32_t first,
                                uint32_t *count, lamina_status *status);

/* The block must be written before another row is added. */
bool lm_block_builder_full(const lm_block_builder *builder);

bool lm_block_builder_write(lm_block_builder *builder, lm_chunk_sink *sink, lamina_status *status);

#endif
