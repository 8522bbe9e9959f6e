/* Commits record the highest number of a column only while it is automatic. */
#ifndef LM_WRITE_NUMBERING_H
#define LM_WRITE_NUMBERING_H

#include "txn/txn.h"

/* Comes before a table takes the schema `next`. If that makes a column automatic, its numbers go on above all
 * that the column has in any stored row, dead ones too. */
bool lm_resume_numbering(const lamina_txn *txn, lm_write_set *writes, const lm_schema *next,
                         lamina_status *status);

#endif
