#include "part/chunks.h"

#include "base/fault.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* Below this, the syncs of an ingest cost more than a trip through the log. */
enum { SMALLEST_FILE_BYTES = 1024 * 1024 };

void lm_put_chunks(lm_buffer *buffer, const lm_chunks *chunks) {
    lm_put_byte(buffer, (uint8_t)chunks->space);
    lm_put_varint(buffer, chunks->count);
    lm_put_varint(buffer, chunks->bytes);
    lm_put_varint(buffer, chunks->largest);
}

lm_chunks lm_take_chunks(lm_parser *parser, uint64_t id) {
    lm_chunks chunks = {.id = id, .space = lm_take_byte(parser) == LM_FILES ? LM_FILES : LM_RECORDS};
    chunks.count = lm_take_varint(parser);
    chunks.bytes = lm_take_varint(parser);
    chunks.largest = lm_take_varint(parser);
    if (chunks.count == 0 || chunks.count > chunks.bytes || chunks.largest > chunks.bytes)
        parser->failed = true;
    return chunks;
}

bool lm_chunks_read(const lm_env *env, const lm_chunks *chunks, uint64_t ordinal, lm_buffer *chunk,
                    lamina_status *status) {
    if (chunks->stash != NULL) return lm_stash_read(chunks->stash, ordinal, chunk, status);
    const lm_key key = LM_KEY(LM_KEY_CHUNK, chunks->id, ordinal);
    bool found = false;
    /* The store reads a block, and copies the chunk out of it. */
    if (!lm_store_has_room(2 * chunks->largest, status)) return false;
    if (!lm_store_get(env->store, chunks->space, key, chunk, &found, status)) return false;
    /* A holder deletes a replaced part without regard to readers in other processes. */
    if (!found && env->follower != NULL &&
        !lm_follower_recall(env->follower, chunks->space, key, chunk, &found, status)) {
        return false;
    }
    return found || lm_fail(status, LAMINA_CORRUPT, "chunk %" PRIu64 " of part %" PRIu64 " is missing",
                            ordinal, chunks->id);
}

void lm_chunks_mark_pending(const lm_chunks *chunks, lm_store_batch *batch) {
    lm_buffer value = {0};
    lm_put_chunks(&value, chunks);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_PENDING, chunks->id), &value);
    lm_buffer_free(&value);
}

/* `owner` is the record that says that they exist, which goes last. */
static bool delete_chunks(const lm_env *env, const lm_chunks *chunks, lm_key owner, lamina_status *status) {
    if (chunks->space == LM_FILES &&
        !lm_store_delete_files(env->store, LM_KEY(LM_KEY_CHUNK, chunks->id), status)) {
        return false;
    }
    lm_fault_point("part.deleting");
    lm_store_batch batch = {.deleted_bytes = chunks->space == LM_RECORDS ? chunks->bytes : 0};
    for (uint64_t ordinal = 0; chunks->space == LM_RECORDS && ordinal < chunks->count; ordinal++) {
        lm_store_batch_delete(&batch, LM_KEY(LM_KEY_CHUNK, chunks->id, ordinal));
    }
    lm_store_batch_delete(&batch, owner);
    bool ok = lm_store_write(env->store, &batch, status);
    lm_store_batch_free(&batch);
    return ok;
}

static lm_step delete_annex(void *env, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_parser parser = {.rest = value};
    const lm_chunks chunks = lm_take_chunks(&parser, lm_key_number(key, 1));
    lm_take_sized(&parser);
    return lm_continue_if(lm_parser_done(&parser, "the record of an index", status) &&
                          delete_chunks(env, &chunks, lm_key_of(key), status));
}

bool lm_chunks_delete(const lm_env *env, const lm_chunks *chunks, lamina_status *status) {
    if (chunks->stash != NULL) {
        lm_stash_free(chunks->stash);
        return true;
    }
    const lm_range annexes = {.prefix = LM_KEY(LM_KEY_ANNEX, chunks->id)};
    return lm_store_visit(env->store, &annexes, delete_annex, (void *)env, status) &&
           delete_chunks(env, chunks, LM_KEY(LM_KEY_PENDING, chunks->id), status);
}

static lm_step delete_pending(void *env, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_parser parser = {.rest = value};
    lm_chunks chunks = lm_take_chunks(&parser, lm_key_number(key, 0));
    /* The record may have been replayed from a log that never reached the disk. */
    return lm_continue_if(lm_parser_done(&parser, "the record of a pending part", status) &&
                          lm_store_sync(((const lm_env *)env)->store, status) &&
                          lm_chunks_delete(env, &chunks, status));
}

bool lm_chunks_delete_all_pending(const lm_env *env, lamina_status *status) {
    const lm_range pending = {.prefix = LM_KEY(LM_KEY_PENDING)};
    return lm_store_visit(env->store, &pending, delete_pending, (void *)env, status);
}

static bool choose_id(lm_chunks *chunks, lamina_status *status) {
    if (getrandom(&chunks->id, sizeof chunks->id, 0) != sizeof chunks->id) {
        return lm_fail_errno(status, "cannot choose an id for a part");
    }
    chunks->id = chunks->id >> 1 | 1; /* Positive in a language whose integers are signed. */
    return true;
}

static bool private_path(const lm_env *env, uint64_t id, lm_path *path, lamina_status *status) {
    char name[sizeof LM_PRIVATE_PREFIX + 32];
    snprintf(name, sizeof name, LM_PRIVATE_PREFIX "%" PRIu64 ".sst", id);
    return lm_path_join(path, env->staging, name, status);
}

static bool start_file(lm_chunk_sink *sink, lamina_status *status) {
    lm_path path;
    sink->chunks.space = LM_FILES;
    bool ok = private_path(sink->env, sink->chunks.id, &path, status) &&
              lm_file_writer_open(sink->segment != NULL ? sink->segment : path.text, &sink->file, status);
    lm_parser held = {.rest = lm_buffer_bytes(&sink->held)};
    for (uint64_t ordinal = 0; ok && ordinal < sink->chunks.count; ordinal++) {
        lm_key key = LM_KEY(LM_KEY_CHUNK, sink->chunks.id, ordinal);
        ok = lm_file_writer_put(sink->file, key, lm_take_sized(&held), status);
    }
    lm_buffer_free(&sink->held);
    return ok;
}

bool lm_sink_add(lm_chunk_sink *sink, const lm_buffer *chunk, lamina_status *status) {
    lm_chunks *chunks = &sink->chunks;
    if (!lm_buffer_ok(chunk, status) || (chunks->id == 0 && !choose_id(chunks, status))) return false;
    chunks->bytes += chunk->size;
    if (chunk->size > chunks->largest) chunks->largest = chunk->size;
    bool stashes = chunks->count == 0 && sink->segment == NULL && lm_store_follows(sink->env->store);
    if (stashes && !lm_stash_create(&chunks->stash, status)) return false;
    if (chunks->stash != NULL) {
        chunks->count++;
        return lm_stash_add(chunks->stash, sink->env->staging, lm_buffer_bytes(chunk), status);
    }
    bool needs_file = sink->segment != NULL || chunks->bytes >= SMALLEST_FILE_BYTES;
    if (sink->file == NULL && needs_file && !start_file(sink, status)) return false;
    uint64_t ordinal = chunks->count++;
    if (sink->file != NULL) {
        return lm_file_writer_put(sink->file, LM_KEY(LM_KEY_CHUNK, chunks->id, ordinal),
                                  lm_buffer_bytes(chunk), status);
    }
    lm_put_sized(&sink->held, lm_buffer_bytes(chunk));
    return lm_buffer_ok(&sink->held, status);
}

static bool write_pending(const lm_env *env, const lm_chunks *chunks, lamina_status *status) {
    lm_store_batch batch = {0};
    lm_chunks_mark_pending(chunks, &batch);
    bool ok = lm_store_write(env->store, &batch, status);
    lm_store_batch_free(&batch);
    return ok;
}

/* The chunks are pending already. An ingest removes the name that it is given. */
static bool ingest(const lm_env *env, const lm_chunks *chunks, const char *path, lamina_status *status) {
    if (!lm_store_sync(env->store, status)) return false;
    lm_fault_point("part.pending");
    if (lm_store_ingest(env->store, path, status)) return lm_fault_point("part.ingested");
    lamina_status ignored;
    lm_chunks_delete(env, chunks, &ignored);
    return false;
}

static bool has_no_record(const lm_env *env, lm_key key, lamina_status *status) {
    lm_buffer record = {0};
    bool found = false;
    bool ok = lm_store_get(env->store, LM_RECORDS, key, &record, &found, status);
    lm_buffer_free(&record);
    return ok && (!found || lm_fail(status, LAMINA_CONFLICT, "another transaction has taken it in"));
}

/* A claim on the segment does not keep out the commit of a process that has died since it sent it. The second
 * name does, while it exists. After that the part is pending, until its commit records it as published. */
bool lm_chunks_adopt(const lm_env *env, lm_chunks *chunks, const char *path, lamina_status *status) {
    if (lm_store_follows(env->store))
        return lm_stash_open_segment(path, chunks->count, &chunks->stash, status);
    lm_path second;
    if (!private_path(env, chunks->id, &second, status)) return false;
    if (link(path, second.text) != 0) {
        return errno == EEXIST ? lm_fail(status, LAMINA_CONFLICT, "another transaction is taking it in")
                               : lm_fail_errno(status, "cannot link '%s'", path);
    }
    lm_fault_point("publish.linked");
    bool ok = has_no_record(env, LM_KEY(LM_KEY_PENDING, chunks->id), status) &&
              has_no_record(env, LM_KEY(LM_KEY_PUBLISHED, chunks->id), status) &&
              write_pending(env, chunks, status) && ingest(env, chunks, second.text, status);
    unlink(second.text);
    return ok;
}

static bool store_records(const lm_chunk_sink *sink, lamina_status *status) {
    lm_store_batch batch = {0};
    lm_parser held = {.rest = lm_buffer_bytes(&sink->held)};
    lm_chunks_mark_pending(&sink->chunks, &batch);
    for (uint64_t ordinal = 0; ordinal < sink->chunks.count; ordinal++) {
        lm_store_batch_put_bytes(&batch, LM_KEY(LM_KEY_CHUNK, sink->chunks.id, ordinal),
                                 lm_take_sized(&held));
    }
    bool ok = lm_store_write(sink->env->store, &batch, status) && lm_fault_point("part.recorded");
    lm_store_batch_free(&batch);
    return ok;
}

bool lm_sink_store(lm_chunk_sink *sink, lamina_status *status) {
    lm_path path;
    if (sink->chunks.stash != NULL) {
        sink->chunks.stash = NULL;
        return true;
    }
    if (sink->file == NULL) return store_records(sink, status);
    if (!lm_file_writer_finish(sink->file, status)) return false;
    lm_fault_point("part.written");
    return sink->segment != NULL || (private_path(sink->env, sink->chunks.id, &path, status) &&
                                     write_pending(sink->env, &sink->chunks, status) &&
                                     ingest(sink->env, &sink->chunks, path.text, status));
}

void lm_sink_free(lm_chunk_sink *sink) {
    lm_path path;
    lamina_status ignored;
    bool has_private_file = sink->file != NULL && sink->segment == NULL;
    lm_file_writer_free(sink->file);
    if (has_private_file && private_path(sink->env, sink->chunks.id, &path, &ignored)) unlink(path.text);
    lm_buffer_free(&sink->held);
    lm_stash_free(sink->chunks.stash);
    sink->chunks.stash = NULL;
    sink->file = NULL;
}
