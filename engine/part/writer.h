/* Makes every part, for large writes and for merges, in bounded memory. */
#ifndef LM_PART_WRITER_H
#define LM_PART_WRITER_H

#include "part/part.h"

/* What it points to is borrowed for the life of the writer. */
typedef struct {
    const lm_env *env;
    bool open;
    bool rows_in_order; /* They come sorted by place, and so skip the sorter. Kills come in any order. */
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

/* Gives a stored, pending part, or NULL if nothing was written. A repeated key or place fails with
 * LAMINA_CONSTRAINT. */
bool lm_part_writer_finish(lm_part_writer *writer, lm_part **part, lamina_status *status);

/* The same for a segment. Its count of chunks is 0 if nothing was written. */
bool lm_part_writer_store(lm_part_writer *writer, lm_chunks *chunks, lamina_status *status);

#endif
