/* An ordered, durable map of bytes: all that the engine asks of RocksDB. Any thread may call it. */
#ifndef LM_STORE_STORE_H
#define LM_STORE_STORE_H

#include "base/buffer.h"
#include "store/keys.h"

typedef struct lm_store lm_store;

/* These numbers are stored. */
typedef enum {
    LM_RECORDS = 0, /* Written in batches, through the log. */
    LM_FILES = 1    /* Whole files with disjoint keys, ingested and deleted but never compacted. */
} lm_space;

/* It comes from directory.h or secondary.h. */
void lm_store_close(lm_store *store); /* Accepts NULL. */

/* True for the store of a follower, which cannot be written to. */
bool lm_store_follows(const lm_store *store);

/* Before any other thread uses the store: shows what is written from now on to other processes. */
void lm_store_start_journal(lm_store *store);
struct lm_journal *lm_store_journal(const lm_store *store); /* Or NULL. */

/* RocksDB ends the process if it cannot allocate. This tries a large allocation first, and fails instead. */
bool lm_store_has_room(size_t bytes, lamina_status *status);

/* Replaces the content of `value`. */
bool lm_store_get(lm_store *store, lm_space space, lm_key key, lm_buffer *value, bool *found,
                  lamina_status *status);

typedef enum { LM_FAILED, LM_CONTINUE, LM_STOP } lm_step;

static inline lm_step lm_continue_if(bool ok) {
    return ok ? LM_CONTINUE : LM_FAILED;
}

typedef lm_step (*lm_record_visitor)(void *context, lm_bytes key, lm_bytes value, lamina_status *status);

typedef struct {
    lm_space space;
    lm_key prefix;
    lm_key from;   /* Optional: where to start within the prefix. */
    bool backward; /* Without `from`, it starts at the last key of the prefix. */
} lm_range;

bool lm_store_visit(lm_store *store, const lm_range *range, lm_record_visitor visitor, void *context,
                    lamina_status *status);

/* Reads the records of a prefix, which verifies their checksums. */
bool lm_store_verify(lm_store *store, lm_key prefix, lamina_status *status);

/* Changes to LM_RECORDS that happen together. Starts zeroed. */
typedef struct {
    void *writes;
    bool deletes;
    bool durable;           /* Nobody is to see it before it is synced. */
    uint64_t deleted_bytes; /* As far as the caller knows them. */
    bool failed;            /* A value ran out of memory. */
    uint8_t format;         /* The newest that a value needs. */
} lm_store_batch;

void lm_store_batch_put(lm_store_batch *batch, lm_key key, const lm_buffer *value);
void lm_store_batch_put_bytes(lm_store_batch *batch, lm_key key, lm_bytes value);
void lm_store_batch_delete(lm_store_batch *batch, lm_key key);
void lm_store_batch_free(lm_store_batch *batch);

/* Applies the batch without waiting for the disk. Batches become durable in the order of these calls.
 * Once a write or a sync has failed, nobody knows what is on disk, so later ones get LAMINA_READ_ONLY. */
bool lm_store_write(lm_store *store, const lm_store_batch *batch, lamina_status *status);

/* Raises the database to `format` unless it is there, so that older builds refuse it. Call it before storing
 * what they would misread; lm_store_write() does so for values that lm_buffer_need_format() has marked. */
bool lm_store_need_format(lm_store *store, unsigned format, lamina_status *status);

/* The newest format that the store's content has needed. */
bool lm_store_format(lm_store *store, unsigned *format, lamina_status *status);

/* Shows followers every batch written before the call. It first makes them survive a loss of power if
 * `*syncs` is set or one of them is `durable`, and leaves in `*syncs` whether it did. */
bool lm_store_publish(lm_store *store, bool *syncs, lamina_status *status);

/* The same, always with the sync. */
bool lm_store_sync(lm_store *store, lamina_status *status);

/* Gives back the space of deleted records, and of the log. */
bool lm_store_shrink(lm_store *store, lamina_status *status);

/* The same, and makes sure of it: `*gone` tells whether no file has a record that was deleted before. */
bool lm_store_purge(lm_store *store, bool *gone, lamina_status *status);

/* True if shrinking would be quick, and would free a good share of what it rewrites. */
bool lm_store_worth_shrinking(lm_store *store);

/* Makes the next one worth it in any case: what has been deleted is not to stay on the disk. */
void lm_store_demand_shrinking(lm_store *store);

/* Moves a file from lm_file_writer into LM_FILES, durably. */
bool lm_store_ingest(lm_store *store, const char *path, lamina_status *status);

/* Deletes the files that hold only keys with the prefix. */
bool lm_store_delete_files(lm_store *store, lm_key prefix, lamina_status *status);

/* Writes ascending keys to a file that can be ingested. It needs no open store. */
typedef struct lm_file_writer lm_file_writer;

bool lm_file_writer_open(const char *path, lm_file_writer **writer, lamina_status *status);
bool lm_file_writer_put(lm_file_writer *writer, lm_key key, lm_bytes value, lamina_status *status);
bool lm_file_writer_finish(lm_file_writer *writer, lamina_status *status); /* Syncs the file. */
void lm_file_writer_free(lm_file_writer *writer);                          /* Accepts NULL. */

typedef struct {
    uint64_t offset;
    uint64_t size;
} lm_extent;

typedef LM_LIST(lm_extent) lm_extents;

/* Adds where each value of such a file lies, in order. It verifies no checksum. Errors: CORRUPT, IO. */
bool lm_file_index(int fd, lm_extents *values, lamina_status *status);

#endif
