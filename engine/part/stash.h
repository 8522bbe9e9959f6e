/* The chunks of a part that is not in the store: one that a transaction has written, or is publishing, in a
 * process that does not hold the database. They reach the store with the commit, so a change of holder cannot
 * disturb the transaction. */
#ifndef LM_PART_STASH_H
#define LM_PART_STASH_H

#include "store/store.h"

typedef struct lm_stash {
    int fd; /* -1 while the chunks are in `bytes`. */
    lm_buffer bytes;
    lm_extents chunks;
    bool is_segment; /* The file is a staged one. */
} lm_stash;

bool lm_stash_create(lm_stash **stash, lamina_status *status);

/* Reads the file of a staged segment in place. Errors: CORRUPT, if it has another number of chunks. */
bool lm_stash_open_segment(const char *path, uint64_t count, lm_stash **stash, lamina_status *status);

void lm_stash_free(lm_stash *stash); /* Accepts NULL. */

/* Once they are large, the chunks move to a scratch file in the directory. */
bool lm_stash_add(lm_stash *stash, const char *directory, lm_bytes chunk, lamina_status *status);

/* Replaces the content of `chunk`. Any thread may call it. */
bool lm_stash_read(const lm_stash *stash, uint64_t ordinal, lm_buffer *chunk, lamina_status *status);

#endif
