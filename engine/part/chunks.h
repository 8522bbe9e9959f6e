/* Where the chunks of a part are kept: as ordinary records if they are few, or else as one file.
 *
 * Stored chunks always have either a descriptor or a pending record, which is durable before they are.
 * What is pending when a database opens was left by a crash, and is deleted. A follower stores nothing, and
 * keeps new chunks in a stash. */
#ifndef LM_PART_CHUNKS_H
#define LM_PART_CHUNKS_H

#include "base/files.h"
#include "part/cache.h"
#include "part/stash.h"
#include "store/follower.h"

#include <stdatomic.h>

/* The environment: what all parts of a database share. */
typedef struct {
    _Atomic(lm_store *) store; /* It changes once if a follower comes to hold the database. */
    lm_follower *follower;     /* NULL if this process has held it from the start. */
    lm_cache *cache;
    const char *staging;
    unsigned threads;                               /* How many one job may keep busy. */
    _Atomic(const struct lm_evaluator *) evaluator; /* See table/rules.h. */
} lm_env;

typedef struct {
    uint64_t id; /* Random, so that a writer needs nothing of the database to choose one. */
    lm_space space;
    uint64_t count;
    uint64_t bytes;
    uint64_t largest; /* The bytes of one chunk. */
    lm_stash *stash;  /* Where they are if they are not stored; whoever would delete them owns it. */
} lm_chunks;

/* All but the id, which is in the key. */
void lm_put_chunks(lm_buffer *buffer, const lm_chunks *chunks);
lm_chunks lm_take_chunks(lm_parser *parser, uint64_t id);

bool lm_chunks_read(const lm_env *env, const lm_chunks *chunks, uint64_t ordinal, lm_buffer *chunk,
                    lamina_status *status);

void lm_chunks_mark_pending(const lm_chunks *chunks, lm_store_batch *batch);

/* Deletes pending chunks with their annexes, and then their pending record. */
bool lm_chunks_delete(const lm_env *env, const lm_chunks *chunks, lamina_status *status);
bool lm_chunks_delete_all_pending(const lm_env *env, lamina_status *status);

/* Links a staged file into the store, as pending; a follower only opens it.
 * Errors: CONFLICT, if an earlier attempt still has it or has just published it. */
bool lm_chunks_adopt(const lm_env *env, lm_chunks *chunks, const char *path, lamina_status *status);

/* Takes the chunks of a new part. Starts zeroed, but for `env`, and for a segment its path and id. */
typedef struct {
    const lm_env *env;
    const char *segment; /* The file to write, which then stays the caller's. */
    lm_chunks chunks;
    lm_buffer held; /* Sized chunks, until there are enough for a file. */
    lm_file_writer *file;
} lm_chunk_sink;

bool lm_sink_add(lm_chunk_sink *sink, const lm_buffer *chunk, lamina_status *status);

/* Puts the chunks in the store, where they can be read, as pending; or only syncs the file of a segment. Copy
 * `chunks` first: that copy then owns the stash, if there is one. */
bool lm_sink_store(lm_chunk_sink *sink, lamina_status *status);
void lm_sink_free(lm_chunk_sink *sink);

#endif
