/* Verifying what is stored. A finding is a line of the report; a check itself only fails for want of
 * memory or disk, or when it is interrupted. */
#ifndef LM_MAINTAIN_CHECK_H
#define LM_MAINTAIN_CHECK_H

#include "maintain/findings.h"

bool lm_check_table(lm_checker *checker, lm_table *table, lamina_status *status);

/* What belongs to no table: the sequence of commits, tags, jobs, and the owners of parts. */
bool lm_check_store(lm_checker *checker, lamina_status *status);

#endif
