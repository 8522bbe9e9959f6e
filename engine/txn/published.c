#include "txn/published.h"

bool lm_refuse_finished_job(const char *job, lamina_status *status) {
    return lm_fail(status, LAMINA_EXISTS, "job '%s' has been finished, and not with these receipts", job);
}

bool lm_published_check_job(lm_store *store, const lm_published *segment, lamina_status *status) {
    lamina_commit_info commit;
    bool done = false;
    if (segment->job[0] == '\0') return true;
    return lm_job_find(store, lm_key_named(LM_KEY_JOB, segment->job), &commit, &done, status) &&
           (!done || lm_refuse_finished_job(segment->job, status));
}

void lm_published_put(lm_batch *batch, const lm_published *segment, const lamina_commit_info *commit) {
    lm_job_put(batch, LM_KEY(LM_KEY_PUBLISHED, segment->name.id), commit);
    if (segment->job[0] != '\0') lm_job_put(batch, lm_key_named(LM_KEY_JOB, segment->job), commit);
}

void lm_published_remove_files(const lm_directory *directory, const lm_published *segment) {
    lm_segment_paths paths;
    lamina_status ignored;
    if (lm_segment_locate(directory, segment->name, &paths, &ignored)) lm_segment_remove(&paths);
}
