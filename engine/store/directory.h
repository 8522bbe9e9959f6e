/* A database's directory:
 *   FORMAT    "lamina <number>\n"; empty while the database is being made. See also signals.h.
 *   HOLDER    locked by the process that holds the database, and holding its pid
 *   JOURNAL   see journal.h
 *   SOCKET    where the holder takes calls from other processes
 *   store/    RocksDB
 *   staging/  parts being written, and scratch files */
#ifndef LM_STORE_DIRECTORY_H
#define LM_STORE_DIRECTORY_H

#include "base/files.h"
#include "store/store.h"

#include <sys/types.h>

#define LM_FORMAT 2 /* The newest that this build reads. See format.c. */

typedef struct {
    dev_t device; /* With the inode, the same under every spelling of the path. */
    ino_t inode;
    lm_path root; /* Absolute, so the program may change its working directory. */
    lm_path store;
    lm_path staging;
    int holder_fd; /* Both are -1 until they are opened. */
    int signals_fd;
    ino_t store_inode; /* When it began to be followed, or 0. */
} lm_directory;

/* Finds the database at `path`, or with `create` makes room for one. It refuses, and leaves untouched,
 * what is not a database of a format that this build knows. */
bool lm_directory_find(const char *path, bool create, lm_directory *directory, lamina_status *status);

/* Opens its signals, for a process that does not hold it. */
bool lm_directory_follow(lm_directory *directory, lamina_status *status);

/* Fails with LAMINA_CLOSED if the path no longer leads to the store that was followed. */
bool lm_directory_is_same(const lm_directory *directory, lamina_status *status);

/* Makes this process the holder, or fails at once with LAMINA_LOCKED, and opens the store. */
bool lm_directory_hold(lm_directory *directory, lm_store **store, lamina_status *status);

/* For a repair: finds and locks the database, but leaves its store alone. A damaged FORMAT file is given the
 * newest format. */
bool lm_directory_seize(const char *path, lm_directory *directory, bool *format_mended,
                        lamina_status *status);

/* Takes over the store of the closed database `donor` in one step, and moves its own to `*kept`. */
bool lm_directory_replace_store(const lm_directory *directory, const char *donor, lm_path *kept,
                                lamina_status *status);

/* Close the store first. The first only stops holding it. */
void lm_directory_let_go(lm_directory *directory);
void lm_directory_release(lm_directory *directory);

/* Fails with LAMINA_NOT_FOUND if the making of the database has not been finished. */
bool lm_directory_is_made(const lm_directory *directory, lamina_status *status);

/* For making a database by other means: the first tells whether there is room, the second comes last. */
bool lm_directory_has_files(const char *root, bool *found, lamina_status *status);
bool lm_directory_complete(const char *root, unsigned format, lamina_status *status);
bool lm_directory_format(const lm_directory *directory, unsigned *format, lamina_status *status);

/* Adds a line with the path of each store that a repair has set aside. */
bool lm_directory_list_damaged(const lm_directory *directory, lm_buffer *lines, lamina_status *status);

#endif
