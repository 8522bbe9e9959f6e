/* The rows and kills of one statement. A few are kept as a tail; more go to a part in bounded memory. */
#ifndef LM_WRITE_STATEMENT_H
#define LM_WRITE_STATEMENT_H

#include "part/writer.h"
#include "table/snapshot.h"
#include "txn/write_set.h"
#include "write/patches.h"

/* Starts zeroed, but for the first seven fields. */
typedef struct lm_statement {
    const lm_env *env;
    const lm_schema *schema;
    uint64_t version;
    bool only_appends;   /* The rows, if not the deletes, come in the order of their ids. */
    bool one_partition;  /* All rows are for the same partition. */
    bool has_own_thread; /* It is one of several that are filled side by side. */
    lm_annexes *shelf;   /* Where the annexes of its parts go. If NULL, it knows nothing of indexes. */

    bool has_new_keys;      /* Set by whoever adds a row whose key the table may have already. */
    bool may_have_nulls;    /* Set by whoever adopts rows that were written under another schema. */
    int64_t highest_number; /* In the automatic column, once it has finished. */
    uint64_t births;
    uint64_t deaths;
    uint64_t deletes; /* The deaths that are not part of an update. */
    lm_buffer key;
    lm_buffer partition;    /* Of the row that was added last. */
    lm_buffer repeated_key; /* After LAMINA_CONSTRAINT. */
    LM_LIST(lm_entry *) entries;
    size_t entry_bytes;
    lm_part_writer *writer;
    lm_patches patches;
    LM_LIST(uint64_t) numbers;  /* Room for the addresses of a batch. */
    LM_LIST(lm_source) sources; /* Parts that were written elsewhere, and at the end its own. */
    lm_view *view;              /* The result: a tail, or parts. */
} lm_statement;

/* Adds a row, in place of the one at `replaced` unless that is NULL. The values have their columns' types
 * or are NULL. Errors: CONSTRAINT, LIMIT, and INVALID for a move to another partition. */
bool lm_statement_write(lm_statement *statement, uint64_t row_id, const lm_sort_key *replaced,
                        const lamina_value *values, lamina_status *status);
bool lm_statement_delete(lm_statement *statement, lm_sort_key sort_key, lamina_status *status);

/* True if an update of that row can leave out the columns that it does not assign, */
bool lm_statement_takes_patch(lm_statement *statement, const lm_snapshot *before, const lm_lookup *old);

/* as this does. It reads only the assigned `values`, which change neither the key nor the partition. */
bool lm_statement_patch(lm_statement *statement, const lm_lookup *old, const lm_assigned *assigned,
                        const lamina_value *values, lamina_status *status);

/* True if the batch, which has no absent column, can be added a column at a time. It cannot if its rows would
 * fit a tail or need sorting, or if one might break a rule, which lm_statement_write() then finds.
 * Its automatic column may still lack numbers. */
bool lm_statement_takes_batch(const lm_statement *statement, const lm_column_batch *batch);

/* Adds such a batch as new rows, with ids from `first_row_id` on. */
bool lm_statement_append(lm_statement *statement, uint64_t first_row_id, const lm_column_batch *batch,
                         lamina_status *status);

/* Sends all rows to a part, however few. Unless `segment` is NULL, that part is the file at this path. */
bool lm_statement_start_part(lm_statement *statement, const char *segment, uint64_t segment_id,
                             lamina_status *status);

/* Ends the file of a segment. */
bool lm_statement_finish_file(lm_statement *statement, lm_chunks *chunks, lamina_status *status);

/* Adds a part of new rows that have the statement's version. */
bool lm_statement_adopt(lm_statement *statement, lm_part *part, lamina_status *status);

/* Fails with LAMINA_CONSTRAINT over a key that the statement was given twice. */
bool lm_statement_refuse_repeat(lm_statement *statement, lm_bytes key, lamina_status *status);

/* Checks that the keys are distinct, also from those that are left in `before`, unless that is NULL.
 * The same goes for unique indexes. It also tests the rows against the rules of table/rules.h.
 * Errors: CONSTRAINT, INVALID. */
bool lm_statement_finish(lm_statement *statement, const lm_snapshot *before, lamina_status *status);

/* Makes a finished statement the write set's next one, after emptying the table if it `replaces` it. */
bool lm_statement_apply(const lm_statement *statement, lm_write_set *writes, bool replaces,
                        lamina_status *status);

void lm_statement_free(lm_statement *statement);

#endif
