/* Keeps NOT NULL and checks when one commit adds a rule, and a concurrent one writes rows. */
#ifndef LM_COMMIT_NEW_RULES_H
#define LM_COMMIT_NEW_RULES_H

#include "txn/write_set.h"

/* Tests the rows of each side against the rules that the other has added since `began`, up to the version
 * that the write set has been checked against. Errors: CONFLICT. */
bool lm_new_rules_check(const lm_write_set *writes, lm_catalog *catalog, uint64_t began,
                        lamina_status *status);

#endif
