/* Verifying what is stored. A finding is a line of the report; a check itself only fails for want of
 * memory or disk, or when it is interrupted. */
#ifndef LM_MAINTAIN_CHECK_H
#define LM_MAINTAIN_CHECK_H

#include "database/engine.h"

typedef struct {
    lm_engine *engine;
    const atomic_bool *stop;
    const char *table; /* The name for the findings, or NULL. */
    lm_buffer report;
    size_t count;
    bool unlimited; /* Or only the first findings are spelt out. */
} lm_checker;

void lm_report(lm_checker *checker, const char *format, ...) LM_PRINTF(2);

/* Turns a step that failed over damaged data into a finding, after which the check goes on. */
bool lm_reported(lm_checker *checker, bool ok, const lamina_status *status);

/* Ends a public call, whose caller gets the report if `ok`. */
lamina_code lm_checker_finish(lm_checker *checker, bool ok, char **report, lamina_status *status);

bool lm_check_table(lm_checker *checker, lm_table *table, lamina_status *status);

/* Reads every chunk from the store, and compares it with the directory and the key index. */
bool lm_check_part(lm_checker *checker, const lm_schema *schema, const lm_part *part, lamina_status *status);

/* The lives of rows and keys, and the row counts in the history, up to the version `last`. */
bool lm_check_rows(lm_checker *checker, const lm_table *table, const lm_generation *generation, uint64_t last,
                   lamina_status *status);

/* What belongs to no table: the sequence of commits, tags, jobs, and the owners of parts. */
bool lm_check_store(lm_checker *checker, lamina_status *status);

#endif
