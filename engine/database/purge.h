/* Getting what an erasure has removed from its table off the disk too. Only the holder does this.
 *
 *   an erasure commits --> DUE --> the readers that were there have ended, --> the store is rewritten -->
 * done and the parts that they held are deleted
 *
 * The erasure's batch has a record that the purge is due, and the last step deletes it. So after a crash the
 * next holder does the rest. Readers in other processes hold nothing up: they keep files open that have no
 * name any more. */
#ifndef LM_DATABASE_PURGE_H
#define LM_DATABASE_PURGE_H

#include "database/segment.h"

/* The record names the staged segments that go with the erasure. */
void lm_purge_put(lm_store_batch *batch, uint64_t version, lamina_table_id table,
                  const lm_segment_ids *segments);

/* True if a purge is on record. A follower can ask too. */
bool lm_purge_is_recorded(lm_store *store, bool *recorded, lamina_status *status);

/* Once the commits up to the version are durable: removes their segments, and notes whom to wait for. */
bool lm_purge_start(lm_engine *engine, uint64_t version, lamina_status *status);

/* Finishes a purge that is due, if nothing holds it up any longer. Hold no lock. */
void lm_purge_if_free(lm_engine *engine);

/* Waits for the readers of all processes for that long, and then purges all that it can. It does so even if
 * none is due, since rows that were cleaned away earlier linger in the same places. */
bool lm_purge_await(lamina_db *db, int64_t patience_ms, bool *pending, lamina_status *status);

/* For a store that nobody reads, whose pending parts are gone. What fails is left for the next time. */
void lm_purge_recover(const lm_directory *directory, lm_store *store);

#endif
