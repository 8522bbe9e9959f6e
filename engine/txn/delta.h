/* The rows and kills of one statement. A few are kept as a tail; more go to a part in bounded memory. */
#ifndef LM_TXN_DELTA_H
#define LM_TXN_DELTA_H

#include "part/writer.h"
#include "table/snapshot.h"
#include "txn/change.h"

/* Starts zeroed, but for the first four fields. */
typedef struct {
    const lm_home *home;
    const lm_schema *schema;
    uint64_t version;
    bool only_appends; /* The rows, if not the deletes, come in the order of their ids. */

    bool has_new_keys; /* Set by whoever adds a row whose key the table may have already. */
    uint64_t births;
    uint64_t deaths;
    uint64_t deletes; /* The deaths that are not part of an update. */
    lm_buffer key;
    lm_buffer partition;    /* Of the row that was added last. */
    lm_buffer repeated_key; /* After LAMINA_CONSTRAINT. */
    LM_LIST(lm_entry *) entries;
    size_t entry_bytes;
    lm_part_writer *writer;
    LM_LIST(lm_source) sources; /* Parts that were written elsewhere, and at the end its own. */
    lm_view *view;              /* The result: a tail, or parts. */
} lm_delta;

/* Adds a row, in place of the one at `replaced` unless that is NULL. The values have their columns' types
 * or are NULL. Errors: CONSTRAINT, LIMIT, and INVALID for a move to another partition. */
bool lm_delta_write(lm_delta *delta, uint64_t row_id, const lm_place *replaced, const lamina_value *values,
                    lamina_status *status);
bool lm_delta_delete(lm_delta *delta, lm_place place, lamina_status *status);

/* Sends all rows to a part, however few. Unless `segment` is NULL, that part is the file at this path. */
bool lm_delta_start_part(lm_delta *delta, const char *segment, uint64_t segment_id, lamina_status *status);

/* Ends the file of a segment. */
bool lm_delta_finish_file(lm_delta *delta, lm_chunks *chunks, lamina_status *status);

/* Adds a part of new rows that have the delta's version. */
bool lm_delta_adopt(lm_delta *delta, lm_part *part, lamina_status *status);

/* Fails with LAMINA_CONSTRAINT over a key that the statement was given twice. */
bool lm_delta_refuse_repeat(lm_delta *delta, lm_bytes key, lamina_status *status);

/* Checks that the keys are distinct, also from those that are left in `before`, unless that is NULL.
 * Errors: CONSTRAINT. */
bool lm_delta_finish(lm_delta *delta, const lm_snapshot *before, lamina_status *status);

/* Makes a finished delta the change's next statement, after emptying the table if it `replaces` it. */
bool lm_delta_apply(const lm_delta *delta, lm_change *change, bool replaces, lamina_status *status);

void lm_delta_free(lm_delta *delta);

#endif
