/* The rows of a step, for the caller or a host. */
#ifndef LM_QUERY_CURSOR_H
#define LM_QUERY_CURSOR_H

#include "query/step.h"

struct lamina_cursor {
    lm_plan_step *step;
    bool is_root;
    enum { LM_NOT_BEGUN, LM_READING, LM_ENDED, LM_FAILED_BEFORE } state;
    lm_batch batch;
    uint32_t row; /* The next of the batch. */
    lamina_value *values;
    char (*rooms)[LAMINA_WIDE_BYTES];

    /* A root that has more shares than one is read in waves of morsels. */
    unsigned share_count;
    size_t next_morsel;
    uint64_t rows_given;
    bool in_wave;
    lm_spool wave;
    size_t next_piece;
};

bool lm_query_cursor_compile(lamina_cursor *cursor, lm_plan_step *step);
void lm_query_cursor_reset(lamina_cursor *cursor);

/* The batch has no rows at the end. The main stream of the cursor's step lends its scratch. */
bool lm_query_cursor_next_batch(lamina_cursor *cursor, lm_batch *batch);

#endif
