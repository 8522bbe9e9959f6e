#ifndef LM_MAINTAIN_CHECK_ROWS_H
#define LM_MAINTAIN_CHECK_ROWS_H

#include "maintain/findings.h"

/* How far a table is checked. The version may be dropped meanwhile, so its schema is taken with it. */
typedef struct {
    uint64_t version;
    const lm_schema *schema;
    uint64_t last_erasure; /* Before the generation's view was taken. */
} lm_checked_state;

bool lm_check_rows(lm_checker *checker, const lm_table *table, const lm_generation *generation,
                   const lm_checked_state *state, lamina_status *status);

#endif
