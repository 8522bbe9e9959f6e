#include "base/clock.h"
#include "base/fault.h"
#include "store/format.h"
#include "store/inspect.h"
#include "store/rocks.h"
#include "store/signals.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *names[LM_SPACE_COUNT] = {[LM_RECORDS] = "default", [LM_FILES] = "files"};

static void close_db(rocksdb_t *db, rocksdb_column_family_handle_t **spaces) {
    for (size_t i = 0; i < LM_SPACE_COUNT; i++) lm_rocks.column_family_handle_destroy(spaces[i]);
    lm_rocks.close(db);
}

/* A secondary that finds a table file missing or damaged shows the last state without it, and no error. A
 * read-only open does fail. It is shown no log, which it would replay for nothing. */
static void probe_files(const lm_rocks_plan *plan, rocksdb_options_t **options, char **error) {
    rocksdb_column_family_handle_t *spaces[LM_SPACE_COUNT];
    rocksdb_options_t *without_log = lm_rocks.options_create_copy(options[LM_RECORDS]);
    lm_rocks.options_set_wal_dir(without_log, plan->secondary_logs);
    rocksdb_t *db =
        lm_rocks.open_for_read_only_column_families(without_log, plan->path, LM_SPACE_COUNT, names,
                                                    (const rocksdb_options_t **)options, spaces, 0, error);
    if (db != NULL) close_db(db, spaces);
    lm_rocks.options_destroy(without_log);
}

/* RocksDB lets only the owner write to its directory and its lock, whatever the umask, and then no other user
 * can hold the store. It needs to write nothing else of an earlier holder's. Its open reports any failure. */
static void make_by_umask(const lm_rocks_plan *plan) {
    lm_path lock;
    lamina_status ignored;
    if (plan->create) mkdir(plan->path, 0777);
    if (lm_path_join(&lock, plan->path, "LOCK", &ignored)) mknod(lock.text, S_IFREG | 0666, 0);
}

static bool open_db(lm_store *store, const lm_rocks_plan *plan, lamina_status *status) {
    rocksdb_options_t *options[LM_SPACE_COUNT] = {NULL};
    const rocksdb_options_t **of_spaces = (const rocksdb_options_t **)options;
    char *error = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < LM_SPACE_COUNT; i++) {
        ok = store->is_secondary ? lm_rocks_secondary_options((lm_space)i, &options[i], status)
                                 : lm_rocks_options((lm_space)i, &options[i], status);
    }
    if (ok && plan->secondary_logs != NULL) {
        lm_rocks.options_set_max_open_files(options[LM_RECORDS], -1);
        probe_files(plan, options, &error);
        if (error == NULL) {
            store->db = lm_rocks.open_as_secondary_column_families(options[LM_RECORDS], plan->path,
                                                                   plan->secondary_logs, LM_SPACE_COUNT,
                                                                   names, of_spaces, store->spaces, &error);
        }
    } else if (ok) {
        make_by_umask(plan);
        lm_rocks.options_set_create_if_missing(options[LM_RECORDS], plan->create);
        lm_rocks.options_set_create_missing_column_families(options[LM_RECORDS], plan->create);
        store->db = lm_rocks.open_column_families(options[LM_RECORDS], plan->path, LM_SPACE_COUNT, names,
                                                  of_spaces, store->spaces, &error);
    }
    ok = ok && lm_rocks_ok(error, "open the store", status) && lm_rocks_watch(store->db, status);
    if (ok) store->opened_at_sequence = lm_rocks.get_latest_sequence_number(store->db);
    for (size_t i = 0; i < LM_SPACE_COUNT; i++) {
        if (options[i] != NULL) lm_rocks.options_destroy(options[i]);
    }
    return ok;
}

static bool inspect(const lm_rocks_plan *plan, lamina_status *status) {
    return plan->create || plan->uninspected ||
           (lm_inspect_manifest(plan->path, status) && lm_inspect_logs(plan->path, status));
}

bool lm_rocks_open(const lm_rocks_plan *plan, lm_store **store, lamina_status *status) {
    if (!LM_NEW(*store, 1, status)) return false;
    pthread_mutex_init(&(*store)->write_lock, NULL);
    pthread_mutex_init(&(*store)->format_lock, NULL);
    atomic_init(&(*store)->format, 1);
    if (plan->root != NULL) snprintf((*store)->root.text, sizeof(*store)->root.text, "%s", plan->root);
    for (size_t i = 0; i < LM_SPACE_COUNT; i++) (*store)->reading[i] = lm_rocks.readoptions_create();
    /* RocksDB 7.8 keeps a block cache for them despite `no_block_cache`. */
    lm_rocks.readoptions_set_fill_cache((*store)->reading[LM_FILES], 0);
    (*store)->writing = lm_rocks.writeoptions_create();
    (*store)->is_secondary = plan->secondary_logs != NULL;
    (*store)->signals_fd = plan->signals_fd;
    snprintf((*store)->path.text, sizeof(*store)->path.text, "%s", plan->path);
    bool ok = inspect(plan, status) && lm_rocks_enter(status);
    if (ok) {
        ok = open_db(*store, plan, status);
        lm_rocks_leave();
    }
    if (ok && !(*store)->is_secondary) lm_seal(plan->path, LM_LOG_IN_USE);
    if (ok) return true;
    if (status->code == LAMINA_CORRUPT && !plan->uninspected) lm_suggest_repair(status);
    lm_store_close(*store);
    *store = NULL;
    return false;
}

static bool flush(lm_store *store, lamina_status *status) {
    char *error = NULL;
    rocksdb_flushoptions_t *options = lm_rocks.flushoptions_create();
    lm_rocks.flush_cf(store->db, options, store->spaces[LM_RECORDS], &error);
    lm_rocks.flushoptions_destroy(options);
    return lm_rocks_ok(error, "flush the store", status);
}

void lm_store_close(lm_store *store) {
    if (store == NULL || store->follower != NULL) return;
    lamina_status ignored;
    if (store->db != NULL && lm_rocks_enter(&ignored)) {
        /* This only spares the next open a replay of the log, so a failure loses nothing. */
        bool flushed = !store->is_secondary && !atomic_load(&store->broken) && flush(store, &ignored);
        lm_rocks_forget(store->db);
        close_db(store->db, store->spaces);
        if (flushed) lm_seal(store->path.text, LM_LOG_FLUSHED);
        lm_rocks_leave();
    }
    lm_journal_close(store->journal);
    for (size_t i = 0; i < LM_SPACE_COUNT; i++) lm_rocks.readoptions_destroy(store->reading[i]);
    lm_rocks.writeoptions_destroy(store->writing);
    pthread_mutex_destroy(&store->write_lock);
    pthread_mutex_destroy(&store->format_lock);
    free(store);
}

void lm_store_start_journal(lm_store *store) {
    store->journal = lm_journal_start(store->root.text, store->signals_fd);
}

lm_journal *lm_store_journal(const lm_store *store) {
    return store->journal;
}

bool lm_store_follows(const lm_store *store) {
    return store->follower != NULL;
}

bool lm_store_has_room(size_t bytes, lamina_status *status) {
    enum { LARGE_BYTES = 1024 * 1024 };
    if (bytes < LARGE_BYTES) return true;
    void *volatile trial =
        malloc(bytes + LARGE_BYTES); /* Unless it is volatile, the compiler drops the call. */
    bool has_room = trial != NULL;
    free(trial);
    return has_room || lm_no_memory(status);
}

bool lm_store_get(lm_store *store, lm_space space, lm_key key, lm_buffer *value, bool *found,
                  lamina_status *status) {
    if (store->follower != NULL) return store->reads->get(store->follower, space, key, value, found, status);
    if (!lm_rocks_enter(status)) return false;
    char *error = NULL;
    rocksdb_pinnableslice_t *pinned = lm_rocks.get_pinned_cf(
        store->db, store->reading[space], store->spaces[space], key.data, key.size, &error);
    lm_buffer_clear(value);
    *found = pinned != NULL;
    if (pinned != NULL) {
        size_t size = 0;
        const char *data = lm_rocks.pinnableslice_value(pinned, &size);
        lm_put(value, data, size);
        lm_rocks.pinnableslice_destroy(pinned);
    }
    lm_rocks_leave();
    return lm_rocks_ok(error, "read the store", status) && lm_buffer_ok(value, status);
}

static bool iterate(rocksdb_iterator_t *iterator, const lm_range *range, lm_record_visitor visitor,
                    void *context, lamina_status *status) {
    const lm_key *start = range->from.size > 0 ? &range->from : &range->prefix;
    if (range->backward && range->from.size > 0) {
        lm_rocks.iter_seek_for_prev(iterator, start->data, start->size);
    } else if (range->backward) {
        lm_rocks.iter_seek_to_last(iterator);
    } else {
        lm_rocks.iter_seek(iterator, start->data, start->size);
    }
    while (lm_rocks.iter_valid(iterator)) {
        lm_bytes key;
        lm_bytes value;
        key.data = lm_rocks.iter_key(iterator, &key.size);
        value.data = lm_rocks.iter_value(iterator, &value.size);
        lm_step step = visitor(context, key, value, status);
        if (step != LM_CONTINUE) return step == LM_STOP;
        (range->backward ? lm_rocks.iter_prev : lm_rocks.iter_next)(iterator);
    }
    char *error = NULL;
    lm_rocks.iter_get_error(iterator, &error); /* An iterator that failed looks exhausted. */
    return lm_rocks_ok(error, "read the store", status);
}

bool lm_store_visit(lm_store *store, const lm_range *range, lm_record_visitor visitor, void *context,
                    lamina_status *status) {
    if (store->follower != NULL) return store->reads->visit(store->follower, range, visitor, context, status);
    if (!lm_rocks_enter(status)) return false;
    const lm_key end = lm_key_after(range->prefix);
    rocksdb_readoptions_t *options = lm_rocks.readoptions_create();
    lm_rocks.readoptions_set_iterate_lower_bound(options, range->prefix.data, range->prefix.size);
    lm_rocks.readoptions_set_iterate_upper_bound(options, end.data, end.size);
    rocksdb_iterator_t *iterator =
        lm_rocks.create_iterator_cf(store->db, options, store->spaces[range->space]);
    bool ok = iterate(iterator, range, visitor, context, status);
    lm_rocks.iter_destroy(iterator);
    lm_rocks.readoptions_destroy(options);
    lm_rocks_leave();
    return ok;
}

static lm_step skip_record(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)context, (void)key, (void)value, (void)status;
    return LM_CONTINUE;
}

bool lm_store_verify(lm_store *store, lm_key prefix, lamina_status *status) {
    return lm_store_visit(store, &(lm_range){.prefix = prefix}, skip_record, NULL, status);
}

static rocksdb_writebatch_t *writes_of(lm_store_batch *batch) {
    if (batch->writes == NULL) batch->writes = lm_rocks.writebatch_create();
    return batch->writes;
}

void lm_store_batch_put_bytes(lm_store_batch *batch, lm_key key, lm_bytes value) {
    lm_rocks.writebatch_put(writes_of(batch), key.data, key.size, value.data, value.size);
}

void lm_store_batch_put(lm_store_batch *batch, lm_key key, const lm_buffer *value) {
    if (value->failed) batch->failed = true;
    if (batch->format < value->format) batch->format = value->format;
    lm_store_batch_put_bytes(batch, key, lm_buffer_bytes(value));
}

void lm_store_batch_delete(lm_store_batch *batch, lm_key key) {
    batch->deletes = true;
    lm_rocks.writebatch_delete(writes_of(batch), key.data, key.size);
}

void lm_store_batch_free(lm_store_batch *batch) {
    if (batch->writes != NULL) lm_rocks.writebatch_destroy(batch->writes);
    *batch = (lm_store_batch){0};
}

static bool enter_to_write(lm_store *store, lamina_status *status) {
    lm_assert(store->follower == NULL);
    if (!atomic_load(&store->broken)) return lm_rocks_enter(status);
    return lm_fail(status, LAMINA_READ_ONLY,
                   "a write to disk has failed: reopen the database to write again");
}

/* Before a change to the MANIFEST, so that readers in other processes cannot starve. The wait is bounded, so
 * one that has been stopped cannot block the holder. */
static bool enter_to_change_files(lm_store *store, lamina_status *status) {
    enum { PAUSE_MICROSECONDS = 1000, PATIENCE_MICROSECONDS = 250000 };
    const int64_t deadline = lm_clock_coarse() + PATIENCE_MICROSECONDS;
    while (lm_signal_raised(store->signals_fd, LM_OPENING, 0) && lm_clock_coarse() < deadline) {
        usleep(PAUSE_MICROSECONDS);
    }
    return enter_to_write(store, status);
}

static bool leave_after_writing(lm_store *store, char *error, const char *doing, lamina_status *status) {
    if (error != NULL) atomic_store(&store->broken, true);
    lm_rocks_leave();
    return lm_rocks_ok(error, doing, status);
}

/* By default each thread counts its comparisons of keys, which nothing here reads. */
static void stop_counting(void) {
    enum { NO_COUNTERS = 1 };
    static _Thread_local bool stopped;
    if (!stopped) lm_rocks.set_perf_level(NO_COUNTERS);
    stopped = true;
}

static bool write_batch(lm_store *store, const lm_store_batch *batch, lamina_status *status) {
    if (batch->failed) return lm_no_memory(status);
    if (!enter_to_write(store, status)) return false;
    char *error = NULL;
    lm_bytes written;
    stop_counting();
    pthread_mutex_lock(&store->write_lock);
    lm_rocks.write(store->db, store->writing, batch->writes, &error);
    written.data = lm_rocks.writebatch_data(batch->writes, &written.size);
    if (error == NULL) lm_journal_append(store->journal, written);
    store->durable_batches += batch->durable;
    pthread_mutex_unlock(&store->write_lock);
    if (batch->deletes) atomic_store(&store->shrunk, false);
    if (batch->deleted_bytes > 0) atomic_fetch_add(&store->deleted_bytes, batch->deleted_bytes);
    return leave_after_writing(store, error, "write the log", status);
}

bool lm_store_format(lm_store *store, unsigned *format, lamina_status *status) {
    lm_buffer record = {0};
    bool found = false;
    bool ok = lm_store_get(store, LM_RECORDS, LM_KEY(LM_KEY_FORMAT), &record, &found, status);
    *format = 1;
    if (ok && found) {
        lm_parser parser = {.rest = lm_buffer_bytes(&record)};
        *format = (unsigned)lm_take_varint(&parser);
        if (*format < 1 || *format > LM_FORMAT) lm_reject(&parser);
        ok = lm_parser_done(&parser, "the record of the format", status);
    }
    lm_buffer_free(&record);
    return ok;
}

/* A database has the oldest format that can express what it has stored, so that older builds read it for as
 * long as they can. Raising it takes three steps, and a crash may come between any two:
 *
 *   1. The FORMAT file is written and synced. From here on older builds refuse the database.
 *   2. The record F is written: the format, as a varint. A backup and a repair learn the format from it.
 *   3. The caller writes what needed the format. Batches become durable in order, so never without F. */
static bool write_format_record(lm_store *store, unsigned format, lamina_status *status) {
    lm_store_batch batch = {0};
    lm_buffer record = {0};
    lm_put_varint(&record, format);
    lm_store_batch_put(&batch, LM_KEY(LM_KEY_FORMAT), &record);
    bool ok = write_batch(store, &batch, status);
    lm_store_batch_free(&batch);
    lm_buffer_free(&record);
    return ok;
}

static bool raise_format(lm_store *store, unsigned format, lamina_status *status) {
    unsigned stored = 1;
    if (!lm_store_format(store, &stored, status)) return false;
    if (stored < format) {
        if (!lm_format_file_write(store->root.text, format, status)) return false;
        if (!lm_fault_point("format.announced") || !write_format_record(store, format, status)) return false;
        stored = format;
    }
    atomic_store(&store->format, stored);
    return true;
}

bool lm_store_need_format(lm_store *store, unsigned format, lamina_status *status) {
    if (format <= atomic_load(&store->format)) return true;
    lm_assert(format <= LM_FORMAT && store->root.text[0] != '\0');
    pthread_mutex_lock(&store->format_lock);
    bool ok = raise_format(store, format, status);
    pthread_mutex_unlock(&store->format_lock);
    return ok;
}

bool lm_store_write(lm_store *store, const lm_store_batch *batch, lamina_status *status) {
    if (batch->failed) return lm_no_memory(status);
    if (batch->writes == NULL) return true;
    return lm_store_need_format(store, batch->format, status) && write_batch(store, batch, status);
}

bool lm_store_publish(lm_store *store, bool *syncs, lamina_status *status) {
    pthread_mutex_lock(&store->write_lock);
    uint64_t head = lm_journal_head(store->journal);
    uint64_t durable_batches = store->durable_batches;
    *syncs = *syncs || durable_batches > store->synced_batches;
    pthread_mutex_unlock(&store->write_lock);
    if (*syncs) {
        if (!enter_to_write(store, status)) return false;
        char *error = NULL;
        lm_rocks.flush_wal(store->db, 1, &error);
        if (!leave_after_writing(store, error, "sync the log", status)) return false;
        pthread_mutex_lock(&store->write_lock);
        if (durable_batches > store->synced_batches) store->synced_batches = durable_batches;
        pthread_mutex_unlock(&store->write_lock);
    }
    lm_journal_publish(store->journal, head);
    return true;
}

bool lm_store_sync(lm_store *store, lamina_status *status) {
    bool syncs = true;
    return store->follower != NULL || lm_store_publish(store, &syncs, status);
}

/* Followers have to open a new file, and to let go of one that is deleted. */
static void break_journal(lm_store *store) {
    pthread_mutex_lock(&store->write_lock);
    lm_journal_break(store->journal);
    pthread_mutex_unlock(&store->write_lock);
}

bool lm_store_shrink(lm_store *store, lamina_status *status) {
    if (atomic_load(&store->shrunk)) return true;
    if (!enter_to_change_files(store, status)) return false;
    atomic_store(&store->must_shrink, false);
    atomic_store(&store->shrunk, true);
    atomic_store(&store->deleted_bytes, 0);
    bool ok = flush(store, status);
    if (ok) {
        enum {
            ALSO_THE_LAST_LEVEL = 2
        }; /* The last level is compacted too (kForce), as a file of deleted records may have been moved there
              whole. */
        rocksdb_compactoptions_t *options = lm_rocks.compactoptions_create();
        lm_rocks.compactoptions_set_bottommost_level_compaction(options, ALSO_THE_LAST_LEVEL);
        lm_rocks.compact_range_cf_opt(store->db, store->spaces[LM_RECORDS], options, NULL, 0, NULL, 0);
        lm_rocks.compactoptions_destroy(options);
        break_journal(store);
    }
    lm_rocks_leave();
    return ok;
}

/* RocksDB's own compactions bound a large store's garbage, but a small one's may lie for good. */
bool lm_store_worth_shrinking(lm_store *store) {
    enum { MIN_DELETED_BYTES = 256 * 1024, MAX_STORED_BYTES = 64 * 1024 * 1024 };
    uint64_t deleted = atomic_load(&store->deleted_bytes);
    uint64_t stored = 0;
    lamina_status ignored;
    if (atomic_load(&store->must_shrink)) return true;
    if (deleted < MIN_DELETED_BYTES || !lm_rocks_enter(&ignored)) return false;
    lm_rocks.property_int_cf(store->db, store->spaces[LM_RECORDS], "rocksdb.live-sst-files-size", &stored);
    lm_rocks_leave();
    return stored <= MAX_STORED_BYTES && stored <= 4 * deleted;
}

void lm_store_demand_shrinking(lm_store *store) {
    atomic_store(&store->must_shrink, true);
    atomic_store(&store->shrunk, false);
}

/* If only the sync of the MANIFEST fails, RocksDB unlinks a file that the MANIFEST may well name, and the
 * store would never open again. A link that turns out not to be needed goes at the next open. */
static void restore_link(lm_store *store, const char *path) {
    uint64_t number = lm_manifest_number_of(store->path.text, path);
    char name[32];
    lm_path stored;
    lamina_status ignored;
    snprintf(name, sizeof name, "%06" PRIu64 ".sst", number);
    if (number == 0 || !lm_path_join(&stored, store->path.text, name, &ignored) ||
        link(path, stored.text) != 0)
        return;
    atomic_store(&store->broken, true); /* The part has to stay pending. */
    lm_sync_path(store->path.text, &ignored);
}

bool lm_store_ingest(lm_store *store, const char *path, lamina_status *status) {
    if (!enter_to_change_files(store, status)) return false;
    char *error = NULL;
    rocksdb_ingestexternalfileoptions_t *options = lm_rocks.ingestexternalfileoptions_create();
    lm_rocks.ingestexternalfileoptions_set_move_files(options, 1);
    lm_rocks.ingestexternalfileoptions_set_snapshot_consistency(options, 0);
    lm_rocks.ingest_external_file_cf(store->db, store->spaces[LM_FILES], &path, 1, options, &error);
    lm_rocks.ingestexternalfileoptions_destroy(options);
    if (error != NULL) restore_link(store, path);
    break_journal(store);
    lm_rocks_leave();
    return lm_rocks_ok(error, "move a part into the store", status);
}

bool lm_store_delete_files(lm_store *store, lm_key prefix, lamina_status *status) {
    if (!enter_to_change_files(store, status)) return false;
    /* Flush first, so that a repair that cuts a damaged log cannot go back to a state that needs these
     * files. */
    if (!flush(store, status)) {
        lm_rocks_leave();
        return false;
    }
    char *error = NULL;
    const lm_key end = lm_key_after(prefix);
    lm_rocks.delete_file_in_range_cf(store->db, store->spaces[LM_FILES], prefix.data, prefix.size, end.data,
                                     end.size, &error);
    break_journal(store);
    return leave_after_writing(store, error, "delete a part", status);
}
