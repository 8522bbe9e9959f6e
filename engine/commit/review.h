/* A table that names a commit policy takes no commit that its caller has not been asked about. */
#ifndef LM_COMMIT_REVIEW_H
#define LM_COMMIT_REVIEW_H

#include "txn/txn.h"

/* Marks the checked write sets that need a review, and tells whether there is one. A review lasts until the
 * table's schema changes, since the policies and their settings are part of that. */
bool lm_reviews_gather(lamina_txn *txn);

#endif
