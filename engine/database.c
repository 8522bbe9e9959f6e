/* The entries of the public header that concern a database as a whole, or span the layers. */
#include "column/kernels.h"
#include "maintain/merge.h"
#include "store/process.h"
#include "txn/commit.h"

lamina_code lamina_open(const char *path, const lamina_options *options, lamina_db **db,
                        lamina_status *status) {
    static const lamina_options defaults;
    if (options == NULL) options = &defaults;
    if (!LM_NEW(*db, 1, status)) return status->code;
    (*db)->read_only = options->read_only;
    if (lm_engine_open(path, options, &(*db)->engine, status)) return lm_result(true, status);
    free(*db);
    *db = NULL;
    return status->code;
}

lamina_code lamina_share(lamina_db *db, lamina_db **other, lamina_status *status) {
    *other = NULL;
    if (!lm_process_usable(status) || !LM_NEW(*other, 1, status)) return status->code;
    (*other)->engine = lm_engine_hold(db->engine);
    (*other)->read_only = db->read_only;
    return lm_result(true, status);
}

void lamina_close(lamina_db *db) {
    if (db == NULL || lm_process_forked()) return;
    lm_engine_release(db->engine);
    free(db);
}

uint64_t lamina_engine_id(const lamina_db *db) {
    return db->engine->serial;
}

void lamina_interrupt(lamina_db *db) {
    atomic_store(&db->interrupted, true);
}

lamina_code lamina_get_stats(lamina_db *db, lamina_stats *stats, lamina_status *status) {
    if (!lm_process_usable(status)) return status->code;
    lm_engine *engine = db->engine;
    lm_catalog *catalog = &engine->catalog;
    *stats = (lamina_stats){.commits = atomic_load(&engine->commits),
                            .syncs = atomic_load(&engine->syncs),
                            .merges = atomic_load(&engine->merges),
                            .blocks_read = atomic_load(&catalog->blocks_read),
                            .blocks_skipped = atomic_load(&catalog->blocks_skipped),
                            .disk_bytes = lm_directory_bytes(engine->directory.root.text),
                            .threads = catalog->threads,
                            .kernels = lm_kernels_name()};
    lm_cache_report(catalog->home.cache, stats);
    lm_catalog_lock(catalog);
    stats->version = catalog->visible.version;
    stats->readers = lm_pins_within(catalog, (lm_span){0, UINT64_MAX}, NULL);
    stats->merge_error = engine->merge_error;
    lm_catalog_unlock(catalog);
    return lm_result(true, status);
}

lamina_code lamina_commit(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    if (!lm_commit(txn, info, status)) return status->code;
    for (size_t i = 0; info->changed && !info->replayed && i < txn->changes.count; i++) {
        lm_table *table = txn->changes.items[i]->table;
        if (table == NULL) continue;
        lm_merge_overdue(txn->engine, table);
        lm_table_unload(lm_txn_catalog(txn), table);
    }
    return lm_result(true, status);
}
