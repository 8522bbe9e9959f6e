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

    /* If blocks of records are damaged, the store in which they are. A read of it fails wherever a record
     * may be lost. Close it. */
    lm_store *with_gaps;
    bool lost_whole_files; /* Those blocks were all that their files held, so no commit is there by halves. */
} lm_store_damage;

/* Opens a copy of the store at `path` in the new directory `copy`. The original stays as it is.
 * Close `*store` even if this fails. */
bool lm_salvage_open(const char *path, const char *copy, lm_store **store, lm_store_damage *damage,
                     lamina_status *status);

/* A damaged block also hides the records that sound files hold between its first key and its last, which
 * can be those of every table. If `*store` has one, this puts in its place a copy of `path` that shows them.
 */
bool lm_salvage_uncover(const char *path, const char *copy, lm_store **store, lm_store_damage *damage,
                        lamina_status *status);

/* Visits the records of a prefix that can be read, and sets `*skipped` if there are others. */
bool lm_salvage_visit(lm_store *store, lm_key prefix, lm_record_visitor visitor, void *context, bool *skipped,
                      lamina_status *status);

#endif
