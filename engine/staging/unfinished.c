/* Listing and rolling back unfinished writes: open transactions, and segments in the staging directory. */
#include "base/clock.h"
#include "database/heartbeat.h"
#include "database/segment.h"
#include "lamina_private.h"
#include "store/signals.h"
#include "txn/txn.h"

#include <stdio.h>

typedef LM_LIST(lamina_unfinished_write) write_list;

static bool writes_to(const lm_writer *writer, lamina_table_id table) {
    for (size_t i = 0; i < writer->tables.count; i++) {
        if (writer->tables.items[i] == table) return true;
    }
    return false;
}

static bool list_transactions(const lamina_txn *txn, lamina_table_id table, write_list *found,
                              lamina_status *status) {
    lm_engine *engine = txn->engine;
    bool ok = true;
    lm_catalog_lock(&engine->catalog);
    for (size_t i = 0; ok && i < engine->writers.count; i++) {
        const lm_writer *writer = engine->writers.items[i];
        if (writer == &txn->writer || atomic_load(&writer->state) != LM_WRITING || !writes_to(writer, table))
            continue;
        lamina_unfinished_write write = {.id = writer->id,
                                         .started_at = writer->started_at,
                                         .heartbeat_at = lm_clock_now(),
                                         .alive = true};
        if (writer->job != NULL) snprintf(write.job, sizeof write.job, "%s", writer->job);
        ok = LM_PUSH(found, write, status);
    }
    lm_catalog_unlock(&engine->catalog);
    return ok;
}

static bool is_published(const lm_engine *engine, lm_segment_name name, bool *published,
                         lamina_status *status) {
    lamina_commit_info commit;
    return lm_job_find(engine->catalog.env.store, LM_KEY(LM_KEY_PUBLISHED, name.id), &commit, published,
                       status);
}

/* The transactions of this process are listed from memory. */
static bool is_own_note(lm_engine *engine, uint64_t id) {
    bool found = false;
    lm_catalog_lock(&engine->catalog);
    for (size_t i = 0; !found && i < engine->writers.count; i++)
        found = engine->writers.items[i]->note_id == id;
    lm_catalog_unlock(&engine->catalog);
    return found;
}

static bool list_segment(lamina_txn *txn, lm_segment_name name, write_list *found, lamina_status *status) {
    lm_engine *engine = txn->engine;
    int signals = engine->directory.signals_fd;
    if (is_own_note(engine, name.id) || lm_signal_raised(signals, LM_CLAIM, name.id)) return true;
    /* Asked before the note is read, so a writer that finishes meanwhile is never taken for dead. */
    bool alive = lm_signal_raised(signals, LM_STAGING, name.id);
    lm_segment_paths paths;
    lm_segment segment = {0};
    bool has_note = false;
    bool published = false;
    bool ok = lm_segment_locate(&engine->directory, name, &paths, status) &&
              lm_segment_read(&paths, name, &segment, &has_note, status) &&
              is_published(engine, name, &published, status);
    lm_layout_release(segment.layout);
    if (!ok) return false;
    if (published || !has_note) {
        /* Left by a crash. The record of a publish must be durable before its files go. */
        if (!txn->read_only && !alive && (!published || lm_store_sync(engine->catalog.env.store, status))) {
            lm_segment_remove(&paths);
        }
        return true;
    }
    int64_t now = lm_clock_now();
    bool beats = alive && now - segment.touched_at < LM_HEARTBEAT_GAP_MICROSECONDS;
    lamina_unfinished_write write = {.id = name.id,
                                     .started_at = segment.started_at,
                                     .heartbeat_at = beats ? now : segment.touched_at,
                                     .alive = alive,
                                     .finished = segment.finished};
    memcpy(write.job, segment.job, sizeof write.job);
    return LM_PUSH(found, write, status);
}

/* Stops once `found` has `most`. */
static bool list_segments(lamina_txn *txn, lamina_table_id table, size_t most, write_list *found,
                          lamina_status *status) {
    /* Every commit comes here, so a directory that was empty is not read again until it has changed. Its time
     * is coarse, and only tells that once it lies well in the past. */
    enum { COARSEST_TIME = 20000 };
    lm_engine *engine = txn->engine;
    int64_t changed_at = lm_changed_at(engine->directory.staging.text);
    if (changed_at != 0 && changed_at == atomic_load(&engine->staging_empty_at)) {
        atomic_store(&engine->staging_seen_empty, lm_clock_steady());
        return true;
    }
    bool settled = changed_at < lm_clock_now() - COARSEST_TIME;
    lm_segment_names names = {0};
    bool ok = lm_segments_list(&engine->directory, &names, status);
    if (ok && settled && names.count == 0) atomic_store(&engine->staging_empty_at, changed_at);
    for (size_t i = 0; ok && i < names.count && found->count < most; i++) {
        bool repeated = i > 0 && names.items[i - 1].id == names.items[i].id;
        ok = repeated || names.items[i].table != table || list_segment(txn, names.items[i], found, status);
    }
    free(names.items);
    return ok;
}

lamina_code lamina_list_unfinished(lamina_txn *txn, lamina_table_id table, lamina_unfinished_write **writes,
                                   size_t *count, lamina_status *status) {
    write_list found = {0};
    bool ok = lm_txn_usable(txn, status) && lm_writer_alive(&txn->writer, status) &&
              list_transactions(txn, table, &found, status) &&
              list_segments(txn, table, SIZE_MAX, &found, status);
    if (!ok) free(found.items);
    *writes = ok ? found.items : NULL;
    *count = ok ? found.count : 0;
    return lm_result(ok, status);
}

/* The default policy only gives up on a write that is minutes old, so a commit need not look for newer ones.
 */
static bool may_have_old_segments(lm_engine *engine) {
    enum { TRUSTED_MICROSECONDS = 1000 };
    return lm_clock_steady() - atomic_load(&engine->staging_seen_empty) >= TRUSTED_MICROSECONDS;
}

lamina_code lamina_txn_contended(lamina_txn *txn, bool *contended, lamina_status *status) {
    write_list found = {0};
    bool ok = lm_txn_usable(txn, status) && lm_writer_alive(&txn->writer, status);
    for (size_t i = 0; ok && found.count == 0 && i < txn->write_sets.count; i++) {
        const lm_write_set *writes = txn->write_sets.items[i];
        bool watches = lm_schema_watches_writers(writes->now.schema);
        if (watches) ok = list_transactions(txn, writes->id, &found, status);
        if (ok && (watches || may_have_old_segments(txn->engine)))
            ok = list_segments(txn, writes->id, 1, &found, status);
    }
    *contended = found.count > 0;
    free(found.items);
    return lm_result(ok, status);
}

static bool roll_back_transaction(lm_engine *engine, uint64_t id) {
    bool rolled_back = false;
    lm_catalog_lock(&engine->catalog);
    for (size_t i = 0; i < engine->writers.count; i++) {
        lm_writer *writer = engine->writers.items[i];
        if (writer->id == id) rolled_back = lm_writer_roll_back(writer);
    }
    lm_catalog_unlock(&engine->catalog);
    return rolled_back;
}

static bool roll_back_segment(lm_engine *engine, uint64_t id, bool *rolled_back, lamina_status *status) {
    lm_segment_names names = {0};
    bool ok = lm_segments_list(&engine->directory, &names, status);
    /* A transaction has a note under its one id for each table. */
    for (size_t i = 0; ok && i < names.count; i++) {
        bool removed = false;
        ok = names.items[i].id != id ||
             lm_segment_discard(&engine->directory, names.items[i], &removed, status);
        *rolled_back = *rolled_back || removed;
    }
    free(names.items);
    return ok;
}

lamina_code lamina_roll_back(lamina_db *db, uint64_t write_id, bool *rolled_back, lamina_status *status) {
    *rolled_back = false;
    if (!lm_db_writable(db, status)) return status->code;
    if (lm_is_segment_id(write_id))
        return lm_result(roll_back_segment(db->engine, write_id, rolled_back, status), status);
    *rolled_back = roll_back_transaction(db->engine, write_id);
    return lm_result(true, status);
}

lamina_code lamina_stage_discard_job(lamina_db *db, const char *table, const char *job,
                                     lamina_status *status) {
    lamina_txn *txn = NULL;
    lamina_table_id id = 0;
    write_list found = {0};
    bool ok = lm_check_name(job, "job", status) && lamina_begin_read(db, NULL, &txn, status) == LAMINA_OK &&
              lamina_find_table(txn, table, &id, status) == LAMINA_OK &&
              list_segments(txn, id, SIZE_MAX, &found, status);
    for (size_t i = 0; ok && i < found.count; i++) {
        bool removed = false;
        lm_segment_name name = {id, found.items[i].id};
        ok = strcmp(found.items[i].job, job) != 0 ||
             lm_segment_discard(&txn->engine->directory, name, &removed, status);
    }
    free(found.items);
    lamina_txn_close(txn);
    return lm_result(ok, status);
}
