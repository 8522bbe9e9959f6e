/* Getting at what is left in a damaged store. */
#ifndef LM_STORE_SALVAGE_H
#define LM_STORE_SALVAGE_H

#include "store/store.h"

/* Starts zeroed. A status that is not LAMINA_OK says what was wrong. */
typedef struct {
    lamina_status log;      /* It has been cut at the damage. */
    uint64_t last_logged;   /* The last commit that it still showed, or 0. */
    lamina_status manifest; /* The list of files has been made again, from those that are there. */
    size_t unreadable_files;
} lm_store_damage;

/* Opens a copy of the store at `path` in the new directory `copy`. The original stays as it is.
 * Close `*store` even if this fails. */
bool lm_salvage_open(const char *path, const char *copy, lm_store **store, lm_store_damage *damage,
                     lamina_status *status);

/* Visits the records of a prefix that can be read, and sets `*skipped` if there are others. */
bool lm_salvage_visit(lm_store *store, lm_key prefix, lm_record_visitor visitor, void *context, bool *skipped,
                      lamina_status *status);

#endif
