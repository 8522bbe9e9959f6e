/* The entries of the public header that span the folders: opening a database, and committing to it. */
#include "base/clock.h"
#include "column/kernels.h"
#include "database/leases.h"
#include "lamina_private.h"
#include "process/exchange.h"
#include "process/shipping.h"
#include "query/checks.h"

#include <unistd.h>

enum { BUSY_POLL_MICROSECONDS = 10000, LEAST_JOINING_MS = 5000 };

static const lamina_options DEFAULTS;

/* Fails with LAMINA_LOCKED where it is worth another try. */
static bool try_to_open(lamina_db *db, const char *path, const lamina_options *options, lm_opening opening,
                        lamina_status *status) {
    bool tries_to_hold = opening == LM_HOLD_IF_FREE;
    if (db->engine == NULL && !lm_engine_open(path, options, opening, db, status)) return false;
    atomic_store(&db->engine->catalog.env.evaluator, &lm_check_evaluator);
    if (!lm_exchange_join(db->engine, tries_to_hold, status)) return false;
    return !tries_to_hold || !options->must_hold || lm_exchange_hold(db->engine, status);
}

static lamina_code open_db(const char *path, const lamina_options *options, lm_opening opening,
                           lamina_db **db, lamina_status *status) {
    if (!LM_NEW(*db, 1, status)) return status->code;
    (*db)->memory_mb = options->memory_mb;
    /* A signal cuts a pause short, so the clock decides, and not the number of pauses. */
    const int64_t started = lm_clock_coarse();
    while (!try_to_open(*db, path, options, opening, status)) {
        /* One that would join waits only for a holder that is still making the database. */
        int64_t patience_ms = (*db)->patience_ms;
        if (!options->must_hold && patience_ms < LEAST_JOINING_MS) patience_ms = LEAST_JOINING_MS;
        if (status->code != LAMINA_LOCKED || (lm_clock_coarse() - started) / 1000 > patience_ms) {
            lamina_close(*db);
            *db = NULL;
            return status->code;
        }
        usleep(BUSY_POLL_MICROSECONDS);
    }
    return lm_result(true, status);
}

lamina_code lamina_open(const char *path, const lamina_options *options, lamina_db **db,
                        lamina_status *status) {
    if (options == NULL) options = &DEFAULTS;
    return open_db(path, options, options->read_only ? LM_ONLY_FOLLOW : LM_HOLD_IF_FREE, db, status);
}

lamina_code lamina_attach(const char *path, const lamina_options *options, lamina_db **db,
                          lamina_status *status) {
    return open_db(path, options == NULL ? &DEFAULTS : options, LM_ONLY_FOLLOW, db, status);
}

lamina_code lamina_share(lamina_db *db, lamina_db **other, lamina_status *status) {
    *other = NULL;
    if (!lm_engine_usable(db->engine, status) || !LM_NEW(*other, 1, status)) return status->code;
    (*other)->engine = lm_engine_hold(db->engine);
    (*other)->read_only = db->read_only;
    (*other)->memory_mb = db->memory_mb;
    atomic_store(&(*other)->replaced, atomic_load(&db->replaced));
    (*other)->durable = db->durable;
    (*other)->patience_ms = db->patience_ms;
    return lm_result(true, status);
}

void lamina_close(lamina_db *db) {
    if (db == NULL || (db->engine != NULL && lm_engine_inherited(db->engine))) return;
    lm_db_release(db);
    free(db);
}

uint64_t lamina_engine_id(const lamina_db *db) {
    return db->engine->serial;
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
    bool ok = lm_list_other_readers(engine, &leases, status);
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
    if (!lm_commit(txn, lm_commit_anywhere, info, status)) return status->code;
    lm_merge_after_commit(txn, info);
    return lm_result(true, status);
}
