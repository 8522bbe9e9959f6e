/* Reading a store that another process may be writing, through a RocksDB secondary.
 *
 * A secondary reads the MANIFEST and then the log, and says nothing if the two do not belong together. So
 * what it shows is trusted only if the MANIFEST stood still from before the first until after the second.
 * It also misses the rest of a log that has been flushed, so it only ever catches up within one log. */
#ifndef LM_STORE_FOLLOWER_H
#define LM_STORE_FOLLOWER_H

#include "store/directory.h"

/* Makes `*store`, which is NULL or a follower that nobody is reading, show all that has been written. It
 * keeps its files open, so nothing that the holder does later can disturb it. On failure it is NULL. */
bool lm_follower_advance(const lm_directory *directory, int64_t patience_ms, lm_store **store,
                         lamina_status *status);

/* False if the store may have been written to since. */
bool lm_follower_current(const lm_directory *directory, const lm_store *store);

#endif
