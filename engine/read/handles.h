/* The handles through which a transaction reads a table. */
#ifndef LM_READ_HANDLES_H
#define LM_READ_HANDLES_H

#include "column/batch.h"
#include "table/sorted.h"
#include "txn/txn.h"

struct lamina_table {
    size_t references; /* Its own, and one for each scan or feed. */
    lamina_txn *txn;
    lamina_table_id id;
    lm_snapshot snapshot;

    lm_slice slice; /* These five serve gets and fetches. */
    lm_view *fetched_from;
    lamina_value *row;
    char (*rooms)[LAMINA_WIDE_BYTES]; /* For each value of a key. */
    lm_buffer key;
};

lamina_table *lm_table_hold(lamina_table *table);

/* Finds the visible row with a key, as lamina_get() does. */
bool lm_table_find_key(lamina_table *table, const lamina_value *key, size_t key_count, lm_lookup *lookup,
                       lamina_status *status);

/* Records, for a serializable transaction, that it has read the rows that pass. NULL passes all. */
bool lm_table_note_read(lamina_table *table, const lamina_filter *filter, lamina_status *status);

struct lamina_scan {
    lamina_table *table;
    lm_scan_plan scan_plan;
    lm_cursor cursor;
    size_t width;
    size_t *columns;
    lamina_value *values;
    uint32_t next_row; /* In the cursor's slice; LM_BLOCK_ROWS when that is used up. */
    lm_lookup last;    /* The row that it gave last, if `found`. */
    bool failed;

    lm_sorted *sorted; /* In an ordered scan it takes the place of the plan and the cursor. */
    lm_order_term *terms;

    lm_column_values *batch; /* These two are NULL until it gives a batch. */
    uint16_t *selection;
};

#endif
