#ifndef LM_MAINTAIN_CHECK_PARTS_H
#define LM_MAINTAIN_CHECK_PARTS_H

#include "maintain/findings.h"

/* Fails with LAMINA_CORRUPT at the first damage. */
bool lm_check_part(lm_checker *checker, const lm_schema *schema, lm_part *part, lamina_status *status);

#endif
