/* Reading the files of a store that another process may be writing.
 *
 * A RocksDB secondary reads the MANIFEST and then the log, and says nothing if the two do not belong
 * together. So what it shows is trusted only if the MANIFEST stood still from before the first until after
 * the second. */
#ifndef LM_STORE_SECONDARY_H
#define LM_STORE_SECONDARY_H

#include "store/directory.h"

/* How far the files of a store have been written. */
typedef struct {
    uint64_t manifest; /* A hash of its name. */
    uint64_t manifest_bytes;
    uint64_t first_log;
    uint64_t last_log;
    uint64_t log_bytes;
} lm_store_mark;

/* False if the store may have been written to since. */
bool lm_files_stand_at(const lm_directory *directory, const lm_store_mark *mark);

/* An attempt to open the store's files. It first undoes the one before it, if there was one. */
typedef bool (*lm_files_opener)(const lm_directory *directory, void *context, lamina_status *status);

/* Repeats the attempt until the holder does not get in its way. What it opened has all up to `*mark`. */
bool lm_files_open_at_rest(const lm_directory *directory, lm_files_opener opener, void *context,
                           lm_store_mark *mark, lamina_status *status);

/* Opens a store that shows all that has been written, and never changes. All that it shows is durable. It
 * keeps its files open, so nothing that the holder does later can disturb it. */
bool lm_secondary_open(const lm_directory *directory, lm_store **store, lm_store_mark *mark,
                       lamina_status *status);

#endif
