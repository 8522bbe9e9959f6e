/* Keeping a follower's catalog up to date, and making a follower the holder. */
#include "base/clock.h"
#include "base/fault.h"
#include "catalog/refresh.h"
#include "database/purge.h"
#include "store/inspect.h"

/* It has the lock and the store, but had failed to read the catalog from it. */
static bool is_half_taken_over(const lm_engine *engine) {
    return !lm_store_follows(engine->catalog.env.store);
}

static bool finish_taking_over(lm_engine *engine, lamina_status *status) {
    lm_refresh refresh = {.catalog = &engine->catalog};
    bool ok = lm_refresh_end(&refresh, true, status);
    lm_refresh_free(&refresh);
    atomic_store(&engine->holds, ok);
    return ok;
}

bool lm_engine_follow_locked(lm_engine *engine, lm_advance_reach reach, lamina_status *status) {
    lm_assert_held(&engine->commit_lock);
    lm_catalog *catalog = &engine->catalog;
    if (lm_engine_holds(engine)) return true;
    if (reach == LM_AS_PUBLISHED && lm_follower_is_current(catalog->env.follower)) return true;
    lm_refresh refresh = {.catalog = catalog};
    const lm_advance_listener listener = {&refresh, lm_refresh_batch, lm_refresh_end};
    int64_t began = lm_clock_steady();
    pthread_rwlock_wrlock(&catalog->following);
    bool ok = is_half_taken_over(engine)
                  ? finish_taking_over(engine, status)
                  : lm_follower_advance(catalog->env.follower, reach, &listener, status);
    pthread_rwlock_unlock(&catalog->following);
    if (ok) atomic_store(&engine->followed_at, began);
    lm_refresh_free(&refresh);
    return ok;
}

bool lm_engine_follow(lm_engine *engine, lamina_status *status) {
    if (lm_engine_holds(engine) || lm_follower_is_current(engine->catalog.env.follower)) return true;
    lm_lock(&engine->commit_lock);
    bool ok = lm_engine_follow_locked(engine, LM_AS_PUBLISHED, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}

/* Each opening starts a log, and RocksDB deletes the old ones only when it has a record to flush. A database
 * that is only read would gather them for good, so it gets the deletion of a key that it never has. */
static void shed_empty_logs(const lm_directory *directory, lm_store *store) {
    enum { MOST_LOGS = 8 };
    lamina_status ignored;
    lm_log_files logs = {0};
    lm_store_batch batch = {0};
    if (lm_survey_logs(directory->store.text, &logs, &ignored) && logs.count > MOST_LOGS) {
        lm_store_batch_delete(&batch, LM_KEY(LM_KEY_PENDING));
        lm_store_write(store, &batch, &ignored);
    }
    lm_store_batch_free(&batch);
    free(logs.items);
}

bool lm_engine_follow_loosely(lm_engine *engine, lamina_status *status) {
    return lm_engine_holds(engine) ||
           lm_clock_steady() - atomic_load(&engine->followed_at) < LM_LAG_MICROSECONDS ||
           lm_engine_follow(engine, status);
}

/* Pending parts go before any thread of this process can store one. None of them belongs to an open
 * transaction, since followers keep their parts to themselves until they commit. */
static bool open_store(lm_engine *engine, lm_store **store, lamina_status *status) {
    if (!lm_directory_hold(&engine->directory, store, status)) return false;
    lm_store_start_journal(*store);
    const lm_env env = {.store = *store};
    if (lm_chunks_delete_all_pending(&env, status)) {
        lm_purge_recover(&engine->directory, *store);
        shed_empty_logs(&engine->directory, *store);
        return true;
    }
    lm_store_close(*store);
    lm_directory_let_go(&engine->directory);
    return false;
}

bool lm_engine_take_over(lm_engine *engine, lamina_status *status) {
    lm_assert_held(&engine->commit_lock);
    lm_catalog *catalog = &engine->catalog;
    lm_follower *follower = catalog->env.follower;
    lm_store *store = NULL;
    if (lm_engine_holds(engine)) return true;
    if (follower != NULL && is_half_taken_over(engine))
        return lm_engine_follow_locked(engine, LM_AS_PUBLISHED, status);
    if (!open_store(engine, &store, status)) return false;
    if (follower == NULL) {
        catalog->env.store = store;
        atomic_store(&engine->holds, true);
        return lm_catalog_load(catalog, status);
    }
    lm_fault_point("takeover.opened");
    pthread_rwlock_wrlock(&catalog->following);
    catalog->env.store = store;
    lm_follower_retire(follower, store);
    bool ok = finish_taking_over(engine, status);
    pthread_rwlock_unlock(&catalog->following);
    return ok;
}
