/* The follower's side. Numbers are varints, and each list comes after its count.
 *
 *   COMMIT  caller, version, lease, durable, serializable, has a time, time, message, job, the job's tables
 * (sized), segments (table, id, job), how many TABLE frames follow, how many READS frames follow those TABLE
 * id, is new, schema (sized; empty if unchanged), reach, kinds, reverted, new rows, highest number, checked,
 * reviewed, rival birth, rivals (kind, column id, column, version), partitions (each sized), erased row ids
 * and segments, entries (row id, sized record), how many PART frames follow PART    numbering (version, first
 * row id), the segment's id or 0; without a segment: layouts, and how many CHUNK frames follow READS   table,
 * checked, everything, columns, keys (each sized), filters (schema as above, sized conditions) */
#include "process/shipping.h"

#include "database/segment.h"
#include "maintain/erase.h"
#include "maintain/keeping_up.h"
#include "process/exchange.h"

/* ---- The frames -------------------------------------------------------------------------------------- */

static void put_set(lm_buffer *frame, const lm_set *set) {
    lm_put_varint(frame, set->count);
    for (size_t i = 0; i < set->capacity; i++) {
        if (set->slots[i].data != NULL) lm_put_sized(frame, set->slots[i]);
    }
}

/* Moves what `piece` holds into the frame, after its size. */
static void put_piece(lm_buffer *frame, lm_buffer *piece) {
    if (piece->failed) frame->failed = true;
    lm_put_sized(frame, lm_buffer_bytes(piece));
    lm_buffer_clear(piece);
}

static void put_schema(lm_buffer *frame, const lm_schema *schema, const lm_schema *known) {
    lm_buffer record = {0};
    if (schema != known) lm_put_schema(&record, schema);
    put_piece(frame, &record);
    lm_buffer_free(&record);
}

static void put_entries(lm_buffer *frame, const lm_tail *tail) {
    lm_buffer record = {0};
    uint32_t count = tail == NULL ? 0 : lm_tail_count(tail);
    lm_put_varint(frame, count);
    for (uint32_t i = 0; i < count; i++) {
        const lm_entry *entry = lm_tail_entry(tail, i);
        lm_put_varint(frame, entry->sort_key.address.row_id);
        lm_put_entry(&record, entry);
        put_piece(frame, &record);
    }
    lm_buffer_free(&record);
}

static bool put_part(lm_line *line, const lm_part *part, lamina_status *status) {
    const lm_descriptor *descriptor = &part->descriptor;
    const lm_chunks *chunks = &descriptor->chunks;
    lm_assert(chunks->stash != NULL);
    lm_buffer *frame = lm_frame_start(line, LM_FRAME_PART);
    lm_put_varint(frame, descriptor->numbering.version);
    lm_put_varint(frame, descriptor->numbering.first_row_id);
    lm_put_varint(frame, chunks->stash->is_segment ? chunks->id : 0);
    if (chunks->stash->is_segment) return lm_frame_end(line, status);

    lm_put_varint(frame, descriptor->layout_count);
    for (size_t i = 0; i < descriptor->layout_count; i++) lm_put_layout(frame, descriptor->layouts[i]);
    lm_put_varint(frame, chunks->count);
    lm_buffer chunk = {0};
    bool ok = lm_frame_end(line, status);
    for (uint64_t ordinal = 0; ok && ordinal < chunks->count; ordinal++) {
        ok = lm_stash_read(chunks->stash, ordinal, &chunk, status);
        if (ok) lm_put(lm_frame_start(line, LM_FRAME_CHUNK), chunk.data, chunk.size);
        ok = ok && lm_frame_end(line, status);
    }
    lm_buffer_free(&chunk);
    return ok;
}

static bool put_table(lm_line *line, const lm_write_set *writes, lamina_status *status) {
    const lm_table_state *now = &writes->now;
    const lm_tail *tail = lm_view_last_tail(now->view);
    size_t part_count = tail == NULL ? now->view->count : 0;
    lm_buffer *frame = lm_frame_start(line, LM_FRAME_TABLE);
    lm_put_varint(frame, writes->id);
    lm_put_varint(frame, writes->table == NULL);
    put_schema(frame, now->schema, writes->base);
    lm_put_varint(frame, now->reach);
    lm_put_varint(frame, now->kinds);
    lm_put_varint(frame, now->reverted);
    lm_put_varint(frame, now->new_rows);
    lm_put_varint(frame, (uint64_t)now->highest_number);
    lm_put_varint(frame, writes->checked);
    lm_put_varint(frame, writes->reviewed);
    lm_put_varint(frame, writes->rival_birth);
    lm_put_varint(frame, writes->rivals.count);
    for (size_t i = 0; i < writes->rivals.count; i++) {
        const lm_rival *rival = &writes->rivals.items[i];
        lm_put_varint(frame, rival->operation.kind);
        lm_put_varint(frame, rival->operation.column_id);
        lm_put_text(frame, rival->operation.column);
        lm_put_varint(frame, rival->version);
    }
    put_set(frame, &writes->partitions);
    lm_put_row_ids(frame, &writes->erased);
    lm_put_varint(frame, writes->erased_segments.count);
    for (size_t i = 0; i < writes->erased_segments.count; i++)
        lm_put_varint(frame, writes->erased_segments.items[i]);
    put_entries(frame, tail);
    lm_put_varint(frame, part_count);
    bool ok = lm_frame_end(line, status);
    for (size_t i = 0; ok && i < part_count; i++) ok = put_part(line, now->view->sources[i].part, status);
    return ok;
}

static bool put_reads(lm_line *line, const lm_read_set *reads, lamina_status *status) {
    static const lm_set NO_KEYS;
    size_t filter_count = reads->everything ? 0 : reads->filters.count;
    lm_buffer *frame = lm_frame_start(line, LM_FRAME_READS);
    lm_put_varint(frame, reads->table->id);
    lm_put_varint(frame, reads->checked);
    lm_put_varint(frame, reads->everything);
    lm_put_varint(frame, reads->columns);
    put_set(frame, reads->everything ? &NO_KEYS : &reads->keys);
    lm_put_varint(frame, filter_count);
    lm_parser conditions = {.rest = lm_buffer_bytes(&reads->conditions)};
    for (size_t i = 0; i < filter_count; i++) {
        put_schema(frame, reads->filters.items[i].schema, i == 0 ? NULL : reads->filters.items[i - 1].schema);
        lm_put_sized(frame, lm_take_sized(&conditions));
    }
    return lm_frame_end(line, status);
}

bool lm_put_shipment(lm_line *line, const lamina_txn *txn, uint64_t caller, lamina_status *status) {
    lm_buffer *frame = lm_frame_start(line, LM_FRAME_COMMIT);
    lm_put_varint(frame, caller);
    lm_put_varint(frame, txn->pin.version);
    lm_put_varint(frame, txn->pin.lease);
    lm_put_varint(frame, txn->durable);
    lm_put_varint(frame, txn->options.serializable);
    lm_put_varint(frame, txn->options.has_time);
    lm_put_signed(frame, txn->options.time);
    lm_put_text(frame, txn->options.message);
    lm_put_text(frame, txn->options.job);
    if (txn->job_tables.failed) frame->failed = true;
    lm_put_sized(frame, lm_buffer_bytes(&txn->job_tables));
    lm_put_varint(frame, txn->published.count);
    for (size_t i = 0; i < txn->published.count; i++) {
        lm_put_varint(frame, txn->published.items[i].name.table);
        lm_put_varint(frame, txn->published.items[i].name.id);
        lm_put_text(frame, txn->published.items[i].job);
    }
    lm_put_varint(frame, txn->write_sets.count);
    lm_put_varint(frame, txn->reads.count);
    bool ok = lm_frame_end(line, status);
    for (size_t i = 0; ok && i < txn->write_sets.count; i++)
        ok = put_table(line, txn->write_sets.items[i], status);
    for (size_t i = 0; ok && i < txn->reads.count; i++) ok = put_reads(line, &txn->reads.items[i], status);
    return ok;
}

/* ---- What became of it ------------------------------------------------------------------------------- */

typedef struct {
    lamina_txn *txn;
    lamina_commit_info *info;
} shipment;

static bool put_commit(void *context, lm_caller *caller, lamina_status *status) {
    return lm_put_shipment(&caller->line, ((const shipment *)context)->txn, caller->id, status);
}

void lm_put_commit_info(lm_buffer *buffer, const lamina_commit_info *info) {
    lm_put_varint(buffer, info->version);
    lm_put_signed(buffer, info->time);
    lm_put_varint(buffer, info->inserted);
    lm_put_varint(buffer, info->updated);
    lm_put_varint(buffer, info->deleted);
    lm_put_varint(buffer, info->erased);
    lm_put_byte(buffer, info->changed);
    lm_put_byte(buffer, info->replayed);
}

static bool take_commit_info(void *context, lm_caller *caller, lm_parser *result, lamina_status *status) {
    (void)status;
    lamina_commit_info *info = ((shipment *)context)->info;
    info->version = lm_take_varint(result);
    info->time = lm_take_signed(result);
    info->inserted = lm_take_varint(result);
    info->updated = lm_take_varint(result);
    info->deleted = lm_take_varint(result);
    info->erased = lm_take_varint(result);
    info->changed = lm_take_byte(result) != 0;
    info->replayed = lm_take_byte(result) != 0;
    if (!result->failed && info->changed && !info->replayed) caller->last_version = info->version;
    return true;
}

/* The holder records a caller's last version in that version's batch. A publish may make no version, and is
 * found by a segment that this transaction has claimed. Any other commit that makes none does no harm twice.
 */
static bool find_commit(void *context, lm_caller *caller, bool *happened, lamina_status *status) {
    const shipment *self = context;
    const lm_published_list *published = &self->txn->published;
    const lm_key key = published->count > 0 ? LM_KEY(LM_KEY_PUBLISHED, published->items[0].name.id)
                                            : LM_KEY(LM_KEY_CALLER, caller->id);
    lamina_commit_info found = {0};
    if (!lm_job_find(lm_txn_catalog(self->txn)->env.store, key, &found, happened, status)) return false;
    *happened = *happened && (published->count > 0 || found.version > caller->last_version);
    if (!*happened) return true;
    if (found.changed) caller->last_version = found.version;
    found.replayed = false;
    *self->info = found;
    return true;
}

/* ---- In a process that has come to hold the database ------------------------------------------------- */

static bool store_chunks(lm_engine *engine, lamina_table_id table, lm_chunks *chunks, lamina_status *status) {
    const lm_env *env = &engine->catalog.env;
    const lm_chunks stashed = *chunks;
    chunks->stash = NULL;
    if (stashed.stash->is_segment) {
        lm_segment_paths paths;
        return lm_segment_locate(&engine->directory, (lm_segment_name){table, chunks->id}, &paths, status) &&
               lm_chunks_adopt(env, chunks, paths.part.text, status);
    }
    lm_chunk_sink sink = {.env = env};
    lm_buffer chunk = {0};
    bool ok = true;
    for (uint64_t ordinal = 0; ok && ordinal < stashed.count; ordinal++)
        ok = lm_stash_read(stashed.stash, ordinal, &chunk, status) && lm_sink_add(&sink, &chunk, status);
    *chunks = sink.chunks;
    ok = ok && lm_sink_store(&sink, status);
    lm_sink_free(&sink);
    lm_buffer_free(&chunk);
    return ok;
}

static bool is_stashed(lm_source source) {
    return source.part != NULL && source.part->descriptor.chunks.stash != NULL;
}

static bool store_part(lm_engine *engine, lm_write_set *writes, lm_source stashed, lamina_status *status) {
    lm_descriptor descriptor = stashed.part->descriptor;
    lm_source stored = {0};
    lm_view *removed = NULL;
    lm_view *edited = NULL;
    bool ok = store_chunks(engine, writes->id, &descriptor.chunks, status) &&
              lm_part_open_pending(&engine->catalog.env, &descriptor, &stored.part, status) &&
              lm_view_create(&stashed, 1, &removed, status) &&
              lm_view_edit(writes->now.view, removed, &stored, 1, &edited, status);
    if (ok) {
        lm_view_release(writes->now.view);
        writes->now.view = edited;
    }
    lm_view_release(removed);
    lm_source_release(stored);
    return ok;
}

static bool store_parts(lamina_txn *txn, lamina_status *status) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        for (size_t at = 0; at < writes->now.view->count;) {
            if (!is_stashed(writes->now.view->sources[at])) {
                at++;
            } else if (!store_part(txn->engine, writes, writes->now.view->sources[at], status)) {
                return false;
            }
        }
    }
    return true;
}

/* ---- The route --------------------------------------------------------------------------------------- */

static lm_call_outcome ship(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    shipment self = {txn, info};
    const lm_call call = {&self, txn->patience_ms, txn->stop, put_commit, take_commit_info, find_commit};
    if (!lm_writer_claim(&txn->writer, status)) return LM_CALL_FAILED;
    lm_call_outcome outcome = lm_call_holder(txn->engine, &call, status);
    if (outcome != LM_CALL_DONE) lm_writer_move(&txn->writer, LM_COMMITTING, LM_CHECKING);
    return outcome;
}

bool lm_commit_in_holder(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    return (txn->erases ? lm_commit_erasure : lm_commit_here)(txn, info, status);
}

bool lm_commit_anywhere(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    enum { MAX_SHIPMENTS = 8 };
    lm_engine *engine = txn->engine;
    for (unsigned count = 0; !lm_engine_holds(engine); count++) {
        if (lamina_txn_replays(txn)) {
            *info = txn->first_commit;
            return true;
        }
        if (count == MAX_SHIPMENTS)
            return lm_fail(status, LAMINA_CONFLICT,
                           "other commits kept changing its tables during the commit");
        lm_call_outcome outcome = ship(txn, info, status);
        if (outcome == LM_CALL_DONE) {
            atomic_fetch_add(&engine->commits, info->changed && !info->replayed);
            return true;
        }
        if (outcome == LM_CALL_FAILED && status->code != LAMINA_UNJUDGED) return false;
        if (!lm_engine_follow(engine, status) || !lm_commit_check(txn, status)) return false;
    }
    return (lamina_txn_replays(txn) || store_parts(txn, status)) && lm_commit_in_holder(txn, info, status);
}

void lm_merge_after_commit(lamina_txn *txn, const lamina_commit_info *info) {
    for (size_t i = 0; info->changed && !info->replayed && i < txn->write_sets.count; i++) {
        lm_catalog *catalog = lm_txn_catalog(txn);
        lm_catalog_enter(catalog);
        const lm_write_set *writes = txn->write_sets.items[i];
        lm_table *table = lm_catalog_table(catalog, writes->id);
        if (table != NULL && lm_engine_holds(txn->engine))
            lm_keep_up(txn->engine, table, writes->added_source);
        if (table != NULL) lm_table_unload(catalog, table);
        lm_catalog_leave(catalog);
    }
}
