/* The record of commits: when each happened, and what it did to each table. */
#ifndef LM_TABLE_COMMITS_H
#define LM_TABLE_COMMITS_H

#include "store/store.h"
#include "table/operations.h"

typedef struct {
    uint64_t version;
    int64_t time;
} lm_moment;

/* Every version has this record for good, even when its rows have been dropped. */
void lm_commit_put(lm_batch *batch, lm_moment moment);
bool lm_commit_parse(lm_bytes key, lm_bytes value, lm_moment *moment, lamina_status *status);
bool lm_commit_time(lm_store *store, uint64_t version, int64_t *time, lamina_status *status);
bool lm_commit_last(lm_store *store, lm_moment *last, lamina_status *status);

/* The newest version up to `last` that is not after the time, or 0. */
bool lm_commit_at_time(lm_store *store, lm_moment last, int64_t time, uint64_t *version,
                       lamina_status *status);

/* Its text is borrowed. Starts zeroed, and is released with free(operations.items). */
typedef struct {
    lamina_commit_info commit;
    uint64_t rows; /* In the table afterwards. */
    uint64_t next_row_id;
    const char *message;
    lm_operations operations;
} lm_table_commit;

void lm_table_commit_put(lm_batch *batch, uint64_t table, const lm_table_commit *record);
bool lm_table_commit_parse(uint64_t version, lm_bytes value, lm_table_commit *record, lamina_status *status);

typedef lm_step (*lm_commit_visitor)(void *context, const lm_table_commit *record, lamina_status *status);

/* Visits the table's commits from a version on, or with `backward` from it down. Those that have been
 * dropped may be missing. */
bool lm_table_commits_visit(lm_store *store, uint64_t table, uint64_t from, bool backward,
                            lm_commit_visitor visitor, void *context, lamina_status *status);

/* The newest one up to the version, without its text and operations; zeroed if there is none. */
bool lm_table_commit_at(lm_store *store, uint64_t table, uint64_t version, lm_table_commit *record,
                        lamina_status *status);

/* The first commit of each job, and of each published segment, is kept for good. */
void lm_job_put(lm_batch *batch, lm_key key, const lamina_commit_info *commit);
bool lm_job_find(lm_store *store, lm_key key, lamina_commit_info *commit, bool *found, lamina_status *status);

#endif
