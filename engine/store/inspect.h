/* What is verified before RocksDB opens a store. It would take a damaged log or MANIFEST for a shorter one,
 * and then delete the files that could show otherwise.
 *
 * A holder that opens or closes the store writes a file SEAL, which says how much there has to be from then
 * on: the name and size of the MANIFEST, and the number of the log, or 0 if that is empty. It only names what
 * is durable, so it needs no sync itself, and without it these two things are simply not verified. */
#ifndef LM_STORE_INSPECT_H
#define LM_STORE_INSPECT_H

#include "base/files.h"
#include "base/memory.h"
#include "store/log.h"

/* Both fail with LAMINA_CORRUPT if they find damage. */
bool lm_inspect_manifest(const char *store, lamina_status *status);
bool lm_inspect_logs(const char *store, lamina_status *status);

typedef struct {
    uint64_t number;
    char name[32];
    lm_log_survey survey; /* A torn log is DAMAGED if a later one has records. */
} lm_log_file;

typedef LM_LIST(lm_log_file) lm_log_files;

/* Oldest first. */
bool lm_survey_logs(const char *store, lm_log_files *logs, lamina_status *status);

/* The number under which the MANIFEST last added a file of this one's size, or 0. */
uint64_t lm_manifest_number_of(const char *store, const char *file);

/* Whether anything was ever written to the store. */
bool lm_has_data(const char *store);

typedef enum { LM_LOG_FLUSHED, LM_LOG_IN_USE } lm_log_use;

void lm_seal(const char *store, lm_log_use log);

#endif
