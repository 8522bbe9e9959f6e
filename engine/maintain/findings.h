/* The report of a check or a repair: one line for each finding. */
#ifndef LM_MAINTAIN_FINDINGS_H
#define LM_MAINTAIN_FINDINGS_H

#include "database/engine.h"

typedef struct {
    lm_engine *engine;
    const atomic_bool *stop;
    const char *table; /* The name for the findings, or NULL. */
    lm_buffer report;
    size_t count;
    bool unlimited;     /* If false, findings past the first hundred are only counted. */
    bool skips_annexes; /* A repair does not copy them. */
} lm_checker;

void lm_report(lm_checker *checker, const char *format, ...) LM_PRINTF(2);

/* Turns a step that failed over damaged data into a finding, after which the check goes on. */
bool lm_reported(lm_checker *checker, bool ok, const lamina_status *status);

/* Ends a public call, whose caller gets the report if `ok`. */
lamina_code lm_checker_finish(lm_checker *checker, bool ok, char **report, lamina_status *status);

#endif
