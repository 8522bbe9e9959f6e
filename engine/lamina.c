/* The entries of the public header that span the folders: opening a database, and committing to it. */
#include "column/kernels.h"
#include "commit/commit.h"
#include "database/attachment.h"
#include "lamina_private.h"
#include "maintain/merge.h"
#include "store/process.h"
#include "store/signals.h"

static const lamina_options DEFAULTS;

static lamina_code finish_opening(bool ok, lamina_db **db, lamina_status *status) {
    if (!ok) {
        free(*db);
        *db = NULL;
    }
    return lm_result(ok, status);
}

static bool open_to_read(lamina_db *db, const char *path, const lamina_options *options,
                         lamina_status *status) {
    db->read_only = true;
    return lm_engine_join(path, &db->engine, status) &&
           (db->engine != NULL || lm_attachment_open(path, options, &db->attachment, status));
}

lamina_code lamina_open(const char *path, const lamina_options *options, lamina_db **db,
                        lamina_status *status) {
    if (options == NULL) options = &DEFAULTS;
    bool ok = LM_NEW(*db, 1, status) &&
              (options->read_only ? open_to_read(*db, path, options, status)
                                  : lm_engine_open(path, options, &(*db)->engine, status));
    if (ok) (*db)->memory_mb = options->memory_mb;
    return finish_opening(ok, db, status);
}

lamina_code lamina_attach(const char *path, const lamina_options *options, lamina_db **db,
                          lamina_status *status) {
    bool ok = LM_NEW(*db, 1, status) &&
              lm_attachment_open(path, options == NULL ? &DEFAULTS : options, &(*db)->attachment, status);
    if (ok && options != NULL) (*db)->memory_mb = options->memory_mb;
    return finish_opening(ok, db, status);
}

lamina_code lamina_share(lamina_db *db, lamina_db **other, lamina_status *status) {
    *other = NULL;
    if (!lm_process_usable(status) || !LM_NEW(*other, 1, status)) return status->code;
    (*other)->engine = db->engine;
    (*other)->attachment = db->attachment;
    (*other)->read_only = db->read_only;
    (*other)->memory_mb = db->memory_mb;
    lm_reference(db->engine != NULL ? &db->engine->references : &db->attachment->references);
    return lm_result(true, status);
}

void lamina_close(lamina_db *db) {
    if (db == NULL || lm_process_forked()) return;
    if (db->engine != NULL) lm_engine_release(db->engine);
    if (db->attachment != NULL) lm_attachment_release(db->attachment);
    free(db);
}

uint64_t lamina_engine_id(const lamina_db *db) {
    return db->engine != NULL ? db->engine->serial : db->attachment->serial;
}

void lamina_interrupt(lamina_db *db) {
    atomic_store(&db->interrupted, true);
}

void lamina_mark_upkeep(lamina_db *db) {
    db->upkeep = true;
}

lamina_code lamina_get_stats(lamina_db *db, lamina_stats *stats, lamina_status *status) {
    lm_engine *engine = NULL;
    if (!lm_db_engine(db, &engine, status)) return status->code;
    lm_versions leases = {0};
    bool ok = lm_list_leases(engine->directory.signals_fd, &leases, status);
    lm_catalog *catalog = &engine->catalog;
    *stats = (lamina_stats){.commits = atomic_load(&engine->commits),
                            .syncs = atomic_load(&engine->syncs),
                            .merges = atomic_load(&engine->merges),
                            .blocks_read = atomic_load(&catalog->blocks.read),
                            .blocks_skipped = atomic_load(&catalog->blocks.skipped),
                            .disk_bytes = lm_directory_bytes(engine->directory.root.text),
                            .threads = catalog->env.threads,
                            .kernels = lm_kernels_name()};
    lm_cache_report(catalog->env.cache, stats);
    lm_catalog_lock(catalog);
    stats->version = catalog->visible.version;
    stats->readers = leases.count;
    for (const lm_pin *pin = catalog->pins; pin != NULL; pin = pin->next) stats->readers++;
    stats->merge_error = engine->merge_error;
    lm_catalog_unlock(catalog);
    free(leases.items);
    lm_engine_release(engine);
    return lm_result(ok, status);
}

lamina_code lamina_commit(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    if (!lm_commit(txn, info, status)) return status->code;
    for (size_t i = 0; info->changed && !info->replayed && i < txn->write_sets.count; i++) {
        lm_table *table = txn->write_sets.items[i]->table;
        if (table == NULL) continue;
        lm_merge_overdue(txn->engine, table);
        lm_table_unload(lm_txn_catalog(txn), table);
    }
    return lm_result(true, status);
}
