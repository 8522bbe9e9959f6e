/* The updates of a large statement, held as only the values that they assign. When the statement ends, the
 * other columns go from the old rows' blocks to the new part as codes, without ever becoming rows.
 *
 * They wait until then because a part is sorted, and rows that were updated before come late in a scan. */
#ifndef LM_WRITE_PATCHES_H
#define LM_WRITE_PATCHES_H

#include "base/sorter.h"
#include "part/writer.h"
#include "table/snapshot.h"

/* The columns that an update assigns, in order. */
typedef LM_LIST(uint16_t) lm_assigned;

/* Neighbouring patches that assign the same columns in the same block. */
typedef struct {
    uint32_t source;
    uint32_t block;
    uint32_t rows;
    uint32_t assigned;
} lm_patch_run;

/* Starts zeroed, but for `before` and the spool's directory. */
typedef struct {
    const lm_snapshot *before;
    lm_sorter spool;  /* The runs that have ended. They come in order, so it only bounds their memory. */
    lm_sort_key last; /* Of the old row that was added last, if there is one. */
    uint64_t count;
    lm_patch_run run;
    lm_buffer record; /* Of that run. */
} lm_patches;

/* True if the row is in a part, and its new version sorts after those of all patches so far. */
bool lm_patches_take(const lm_patches *patches, const lm_lookup *old);

/* `values` has one for each column, of which it reads the assigned ones. None is in the partition. */
bool lm_patches_add(lm_patches *patches, const lm_lookup *old, const lm_assigned *assigned,
                    const lamina_value *values, lamina_status *status);

/* Gives the writer the new rows, under `version`. Errors: LIMIT. */
bool lm_patches_write(lm_patches *patches, uint64_t version, lm_part_writer *writer, lamina_status *status);

void lm_patches_free(lm_patches *patches);

/* Fails with LAMINA_LIMIT if a row has too many bytes of text. */
bool lm_check_row_bytes(uint64_t bytes, lamina_status *status);

#endif
