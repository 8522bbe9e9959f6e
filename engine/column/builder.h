/* Collects the values of one column of one block, to be stored as a chunk or read as a vector. */
#ifndef LM_COLUMN_BUILDER_H
#define LM_COLUMN_BUILDER_H

#include "base/buffer.h"
#include "column/batch.h"
#include "column/paged.h"
#include "column/statistics.h"

/* Its memory grows with the rows that it holds. */
typedef struct lm_builder lm_builder;

bool lm_builder_create(lamina_type type, lm_builder **builder, lamina_status *status);
void lm_builder_free(lm_builder *builder); /* Accepts NULL. */

/* Lets a text be in the dictionary twice, which saves time. Filters and queries take different codes for
 * different values, so this is only for chunks that they never see. */
void lm_builder_allow_repeats(lm_builder *builder);

/* Copies `count` values, each `stride` values after the last, so a column can be taken out of a run of
 * rows. They have the builder's type or are NULL. It holds up to LM_BLOCK_ROWS, and under 1 GiB of text. */
bool lm_builder_add(lm_builder *builder, const lamina_value *values, size_t count, size_t stride,
                    lamina_status *status);

/* The same for `count` rows of a batch's column, from `first` on. Text in a vector is hashed once for each
 * entry of its dictionary that those rows use, and the other entries are left behind. */
bool lm_builder_add_column(lm_builder *builder, const lm_column_values *column, uint32_t first,
                           uint32_t count, lamina_status *status);

/* Both need a row or more, and leave the builder empty for the next block. The chunk is appended. If
 * `pieces` are given, it is a paged one where that pays. */
bool lm_builder_chunk(lm_builder *builder, lm_buffer *chunk, lm_pieces *pieces, lm_statistics *statistics,
                      lamina_status *status);
bool lm_builder_vector(lm_builder *builder, lm_vector **vector, lamina_status *status);

#endif
