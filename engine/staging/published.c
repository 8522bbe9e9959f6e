#include "staging/published.h"

#include "base/fault.h"
#include "database/engine.h"
#include "schema/names.h"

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

void lm_published_put(lm_store_batch *batch, const lm_published *segment, const lamina_commit_info *commit) {
    lm_job_put(batch, LM_KEY(LM_KEY_PUBLISHED, segment->name.id), commit);
    if (segment->job[0] != '\0') lm_job_put(batch, lm_key_named(LM_KEY_JOB, segment->job), commit);
}

void lm_published_remove_files(const lm_directory *directory, const lm_published *segment) {
    lm_segment_paths paths;
    lamina_status ignored;
    lm_fault_point("publish.committed");
    if (lm_segment_locate(directory, segment->name, &paths, &ignored)) lm_segment_remove(&paths);
}

lamina_code lamina_find_job(lamina_db *db, const char *job, lamina_commit_info *info, lamina_status *status) {
    lm_engine *engine = NULL;
    bool found = false;
    *info = (lamina_commit_info){0};
    if (!lm_check_name(job, "job", status) || !lm_db_engine(db, &engine, status)) return status->code;
    /* The record may be ahead of the log, and the caller will take the job for durable. */
    lm_store *store = engine->catalog.env.store;
    bool ok = lm_job_find(store, lm_key_named(LM_KEY_JOB, job), info, &found, status) &&
              (!found || lm_store_sync(store, status));
    lm_engine_release(engine);
    return lm_result(ok, status);
}
