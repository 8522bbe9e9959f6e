/* What a commit records of the segments that it publishes, so that each, and each job, happens once. */
#ifndef LM_STAGING_PUBLISHED_H
#define LM_STAGING_PUBLISHED_H

#include "database/segment.h"
#include "txn/txn.h"

/* Both fail with LAMINA_EXISTS: the first if the segment's job is finished, the second always. */
bool lm_published_check_job(lm_store *store, const lm_published *segment, lamina_status *status);
bool lm_refuse_finished_job(const char *job, lamina_status *status);

void lm_published_put(lm_store_batch *batch, const lm_published *segment, const lamina_commit_info *commit);

/* Once the commit is durable. Files that stay are removed when unfinished writes are next listed. */
void lm_published_remove_files(const lm_directory *directory, const lm_published *segment);

#endif
