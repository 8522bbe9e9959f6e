/* Following a store that another process holds, or that nobody does.
 *
 * A follower reads from a replica: a secondary that never changes, under an overlay of the batches that the
 * journal has shown since. At a gap in the journal, when the overlay is full, and at each change if there is
 * no journal, it starts a new replica. An older one lives on for as long as parts that only it has are read.
 */
#ifndef LM_STORE_FOLLOWER_H
#define LM_STORE_FOLLOWER_H

#include "store/directory.h"
#include "store/signals.h"

typedef struct lm_follower lm_follower;
typedef struct lm_replica lm_replica;

/* It borrows the directory, whose signals are open, and shows nothing before its first advance. */
bool lm_follower_create(const lm_directory *directory, lm_follower **follower, lamina_status *status);
void lm_follower_free(lm_follower *follower); /* After all replicas have been released. Accepts NULL. */

/* A store that only reads, from the newest replica. The follower owns it. */
lm_store *lm_follower_store(lm_follower *follower);

/* True if nothing has been published since the last advance. It takes no lock, and makes no system call. */
bool lm_follower_is_current(const lm_follower *follower);

/* What to tell of an advance. Each call comes when the store shows what it tells. */
typedef struct {
    void *context;
    bool (*batch)(void *context, lm_bytes records, lamina_status *status); /* For lm_take_record(). */
    bool (*end)(void *context, bool skipped_batches, lamina_status *status);
} lm_advance_listener;

typedef enum {
    LM_AS_PUBLISHED,
    LM_AS_WRITTEN /* Also what a holder has written and not published, which this makes durable. */
} lm_advance_reach;

/* One thread at a time calls it. After a failure, the next advance starts a new replica. */
bool lm_follower_advance(lm_follower *follower, lm_advance_reach reach, const lm_advance_listener *listener,
                         lamina_status *status);

typedef struct {
    lm_bytes key;
    lm_bytes value;
    bool deleted;
} lm_batch_record;

/* False at the end. */
bool lm_take_record(lm_parser *records, lm_batch_record *record);

/* For a process that has come to hold the store itself: from now on the follower's store reads from that. */
void lm_follower_retire(lm_follower *follower, lm_store *held);

/* Returns when it may no longer be current, or after that time. */
void lm_follower_wait(lm_follower *follower, int64_t microseconds);

/* Adds the version of each of the holder's own readers, as far as they are known. */
bool lm_follower_list_readers(lm_follower *follower, lm_versions *versions, lamina_status *status);

/* The newest replica, held; NULL for a follower that is NULL or retired. */
lm_replica *lm_replica_hold(lm_follower *follower);
void lm_replica_release(lm_replica *replica); /* Accepts NULL. */

/* Looks for a record that never changes in all replicas, even if it has since been deleted. */
bool lm_follower_recall(lm_follower *follower, lm_space space, lm_key key, lm_buffer *value, bool *found,
                        lamina_status *status);

#endif
