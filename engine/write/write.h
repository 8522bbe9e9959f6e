/* A statement that is being written. write.c has its life, and write_rows.c what it does with rows
 * and batches. */
#ifndef LM_WRITE_WRITE_H
#define LM_WRITE_WRITE_H

#include "read/handles.h"
#include "table/finder.h"
#include "write/batch.h"
#include "write/sweep.h"

struct lamina_write {
    lamina_table *table;
    lm_write_set *writes; /* NULL once the write has finished or failed. */
    lamina_write_mode mode;
    bool by_partition;   /* An overwrite that leaves the other partitions alone. */
    lamina_value *fixed; /* For each partition column, its value or absent. NULL if none is named. */
    lm_statement statement;
    lm_statement *target; /* Where new rows go: `statement`, or a stage's. */
    uint64_t new_rows;
    bool is_branch;
    bool keeps_rows;
    lm_buffer kept;
    size_t kept_given; /* Bytes of it. */
    int64_t time;      /* For defaults; 0 until one needs it. */
    char time_text[LAMINA_TEXT_SIZE];
    int64_t highest_number; /* That the automatic column is known to have held. */
    lamina_value *numbers;  /* Its values in a batch; NULL until there is one. */
    lm_published_list published;
    lm_set partitions; /* That an overwrite has written. */
    lm_marks given;    /* The rows that a sync has matched. */

    lamina_value *row;
    char (*rooms)[LAMINA_WIDE_BYTES]; /* For each value of `row`. */
    lm_column_values *columns;        /* A batch with its defaults; NULL until there is one. */
    lm_assigned assigned;
    lm_slice slice;
    lm_finder finder;
    lm_buffer key;
    lm_arena arena;
};

/* The value that a new row has in a column that it leaves out. It lasts as long as the write. */
lamina_value lm_write_default(lamina_write *write, size_t column);

/* Takes a new row's value for the automatic column, and puts the next number there if it is NULL or absent.
 */
bool lm_write_number(lamina_write *write, lamina_value *value, lamina_status *status);

/* Gives `row` the values that the write fixes for partition columns, or checks that it has them. */
bool lm_write_fix_partition(lamina_write *write, lamina_status *status);

/* Takes over the pending chunks of a part of new rows, even if it fails. */
bool lm_write_adopt(lamina_write *write, const lm_descriptor *descriptor, lamina_status *status);

#endif
