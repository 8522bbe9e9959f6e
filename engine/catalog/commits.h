/* The record of what each commit did to each table, and of the jobs that commits finished. */
#ifndef LM_CATALOG_COMMITS_H
#define LM_CATALOG_COMMITS_H

#include "schema/operations.h"
#include "table/versions.h"

/* Its text is borrowed. Starts zeroed, and is released with free(operations.items). */
typedef struct {
    lamina_commit_info commit;
    uint64_t rows; /* In the table afterwards. */
    uint64_t next_row_id;
    int64_t highest_number; /* That an automatic column of the table has ever held, or 0. */
    const char *message;
    lm_operations operations;
} lm_table_commit;

void lm_table_commit_put(lm_store_batch *batch, uint64_t table, const lm_table_commit *record);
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
void lm_job_put(lm_store_batch *batch, lm_key key, const lamina_commit_info *commit);
bool lm_job_find(lm_store *store, lm_key key, lamina_commit_info *commit, bool *found, lamina_status *status);

#endif
