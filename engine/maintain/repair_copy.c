/* Copying what is sound from a damaged store to a new one. */
#include "maintain/repair.h"
#include "store/salvage.h"

#include <inttypes.h>

enum { BATCH_BYTES = 1024 * 1024 };

typedef struct {
    lm_store *target;
    lm_store_batch batch;
    size_t bytes;
} copier;

static bool flush(copier *self, lamina_status *status) {
    bool ok = lm_store_write(self->target, &self->batch, status);
    lm_store_batch_free(&self->batch);
    self->bytes = 0;
    return ok;
}

static bool finish(copier *self, bool ok, lamina_status *status) {
    ok = ok && flush(self, status);
    lm_store_batch_free(&self->batch);
    return ok;
}

static lm_step count_bytes(copier *self, size_t bytes, lamina_status *status) {
    self->bytes += bytes;
    return lm_continue_if(self->bytes < BATCH_BYTES || flush(self, status));
}

static lm_step copy_record(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    copier *self = context;
    lm_store_batch_put_bytes(&self->batch, lm_key_of(key), value);
    return count_bytes(self, key.size + value.size, status);
}

/* ---- A table ---- */

typedef struct {
    const lm_env *source;
    const lm_env *target;
    copier records;
} table_copier;

static bool copy_chunks(const table_copier *self, lm_chunks *chunks, lamina_status *status) {
    lm_chunk_sink sink = {.env = self->target, .chunks.id = chunks->id};
    lm_buffer chunk = {0};
    bool ok = true;
    for (uint64_t ordinal = 0; ok && ordinal < chunks->count; ordinal++) {
        ok = lm_chunks_read(self->source, chunks, ordinal, &chunk, status) &&
             lm_sink_add(&sink, &chunk, status);
    }
    ok = ok && lm_sink_store(&sink, status);
    *chunks = sink.chunks;
    lm_sink_free(&sink);
    lm_buffer_free(&chunk);
    return ok;
}

static lm_step copy_part(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    table_copier *self = context;
    lm_part *part = NULL;
    bool ok = lm_part_load(self->source, lm_key_number(key, 2), value, &part, status) &&
              copy_chunks(self, &part->descriptor.chunks, status);
    if (ok) lm_part_enlist(part, lm_key_number(key, 0), lm_key_number(key, 1), &self->records.batch);
    lm_part_release(part);
    return lm_continue_if(ok);
}

bool lm_copy_table(const lm_env *source, lamina_table_id table, const lm_env *target, lamina_status *status) {
    static const lm_key_kind KINDS[] = {LM_KEY_EXPIRED, LM_KEY_GENERATION, LM_KEY_HISTORY,   LM_KEY_SCHEMA,
                                        LM_KEY_TAIL,    LM_KEY_ERASED,     LM_KEY_AMENDMENTS};
    table_copier self = {source, target, {.target = target->store}};
    const lm_range parts = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR, table)};
    bool ok = lm_store_visit(source->store, &parts, copy_part, &self, status);
    for (size_t i = 0; ok && i < LM_LENGTH(KINDS); i++) {
        const lm_range records = {.prefix = LM_KEY(KINDS[i], table)};
        ok = lm_store_visit(source->store, &records, copy_record, &self.records, status);
    }
    return finish(&self.records, ok, status);
}

/* ---- What belongs to no table ---- */

typedef struct {
    copier records;
    lm_checker *losses;
    lm_moment previous;
} database_copier;

/* Versions have no gaps, so each lost commit gets a record with the earliest time that it can have had. */
static bool fill_commits(database_copier *self, lm_moment next, lamina_status *status) {
    lm_moment *moment = &self->previous;
    if (moment->version + 1 >= next.version) return true;
    lm_report(self->losses,
              "the times of versions %" PRIu64 " to %" PRIu64 " are lost, and their changes may be",
              moment->version + 1, next.version - 1);
    if (moment->version == 0) moment->time = next.time - (int64_t)next.version;
    while (moment->version + 1 < next.version) {
        *moment = (lm_moment){moment->version + 1, moment->time + 1};
        lm_commit_put(&self->records.batch, *moment);
        if (count_bytes(&self->records, sizeof *moment, status) == LM_FAILED) return false;
    }
    return true;
}

static lm_step copy_commit(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    database_copier *self = context;
    lm_moment moment;
    if (!lm_commit_parse(key, value, &moment, status) || !fill_commits(self, moment, status))
        return LM_FAILED;
    if (moment.version > 1 && moment.time <= self->previous.time) moment.time = self->previous.time + 1;
    self->previous = moment;
    lm_commit_put(&self->records.batch, moment);
    return count_bytes(&self->records, sizeof moment, status);
}

bool lm_copy_database_records(lm_store *source, lm_moment last, lm_store *target, lm_checker *losses,
                              lamina_status *status) {
    database_copier self = {.records.target = target, .losses = losses};
    bool skipped = false;
    bool ok =
        lm_salvage_visit(source, LM_KEY(LM_KEY_COMMIT), copy_commit, &self, &skipped, status) &&
        fill_commits(&self, (lm_moment){last.version + 1, last.time + 1}, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_TAG), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_REVERTED), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_GRAVE), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_PAST_NAME), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_JOB), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_JOB_TABLES), copy_record, &self.records, &skipped, status) &&
        lm_salvage_visit(source, LM_KEY(LM_KEY_PUBLISHED), copy_record, &self.records, &skipped, status);
    return finish(&self.records, ok, status);
}
