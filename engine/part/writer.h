/* Makes every part, for large writes and for merges, in bounded memory.
 *
 * A writer has two phases. At first it takes rows in any order, and sorts them. From its first batch or block
 * on, all that it is given is in order and skips the sorter, and the earlier rows are merged in between.
 * Kills come in any order at any time. */
#ifndef LM_PART_WRITER_H
#define LM_PART_WRITER_H

#include "column/batch.h"
#include "part/part.h"

/* What it points to is borrowed for the life of the writer. */
typedef struct {
    const lm_env *env;
    bool open;
    bool rows_in_order; /* The writer starts in its second phase. */
    unsigned threads;   /* That may encode its columns; 0 counts as 1. */
    const uint32_t *key_ids;
    size_t key_count;
    lm_buffer *repeated_key; /* If given, keys must be distinct, and one that is not is put here. */
    const char *segment;     /* If given, the part stays in this file, under the next id. */
    uint64_t segment_id;
} lm_part_plan;

typedef struct lm_part_writer lm_part_writer;

bool lm_part_writer_create(const lm_part_plan *plan, lm_part_writer **writer, lamina_status *status);
void lm_part_writer_free(lm_part_writer *writer); /* Accepts NULL. */

bool lm_part_writer_row(lm_part_writer *writer, const lm_row *row, lamina_status *status);
bool lm_part_writer_kill(lm_part_writer *writer, lm_sort_key sort_key, uint64_t end, lamina_status *status);

/* Rows of one partition and one layout, in order. */
typedef struct {
    lm_bytes partition;
    lm_layout *layout;
    const uint64_t *versions;
    const uint64_t *row_ids;
    const uint64_t *ends;   /* NULL if they are all 0. */
    lm_column_batch values; /* With a column for each of the layout's. */
} lm_part_rows;

bool lm_part_writer_batch(lm_part_writer *writer, const lm_part_rows *rows, lamina_status *status);

/* Takes all rows of another part's block by copying the chunks of its columns, if that block is full and no
 * other row falls within it. If not, `*copied` is false. Of `rows->values` it reads only the key. */
bool lm_part_writer_copy(lm_part_writer *writer, const lm_part *part, const lm_block *block,
                         const lm_part_rows *rows, bool *copied, lamina_status *status);

/* Gives a stored, pending part, or NULL if nothing was written. A repeated key or address fails with
 * LAMINA_CONSTRAINT. */
bool lm_part_writer_finish(lm_part_writer *writer, lm_part **part, lamina_status *status);

/* The same for a segment. Its count of chunks is 0 if nothing was written. */
bool lm_part_writer_store(lm_part_writer *writer, lm_chunks *chunks, lamina_status *status);

/* Whether what it has stored needs format 2 for its text. */
bool lm_part_writer_has_pages(const lm_part_writer *writer);

#endif
