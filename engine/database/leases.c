#include "database/leases.h"

#include "store/journal.h"

#include <unistd.h>

static bool lease_is_taken(const lm_catalog *catalog, uint64_t lease) {
    for (const lm_pin *other = catalog->pins; other != NULL; other = other->next) {
        if (other->lease == lease) return true;
    }
    return false;
}

/* Leases are odd numbers, since the system would join two neighbours into one lock. */
static bool take_lease(lm_engine *engine, lm_pin *pin, lamina_status *status) {
    int signals = engine->directory.signals_fd;
    uint64_t lease = 0;
    lm_catalog_lock(&engine->catalog);
    do {
        lease =
            pin->version << LM_LEASE_BITS | (engine->next_lease++ * 2 + 1) % (UINT64_C(1) << LM_LEASE_BITS);
    } while (lease_is_taken(&engine->catalog, lease));
    pin->lease = lease;
    lm_catalog_unlock(&engine->catalog);
    return lm_signal_raise(signals, LM_LEASE, lease, status) &&
           (!pin->may_write || lm_signal_raise(signals, LM_WRITER, lease, status));
}

static void list_in_journal(lm_engine *engine, lm_pin *pin) {
    if (pin->upkeep || pin->glance) return;
    pin->journal_place = lm_journal_add_reader(lm_store_journal(engine->catalog.env.store), pin->version);
}

/* The version is read under the lock that pins it, so that it cannot be dropped in between. */
static void add_on_latest(lm_catalog *catalog, lm_pin *pin) {
    lm_catalog_lock(catalog);
    pin->version = catalog->visible.version;
    lm_pin_add(catalog, pin);
    lm_catalog_unlock(catalog);
}

/* The commit lock also keeps two threads from sharing one signal of arrival. */
static bool arrive(lm_engine *engine, lm_pin *pin, lamina_status *status) {
    int signals = engine->directory.signals_fd;
    lm_lock(&engine->commit_lock);
    uint64_t known = lm_catalog_visible(&engine->catalog).version;
    bool ok = lm_signal_raise(signals, LM_ARRIVING, known, status) &&
              lm_engine_follow_locked(engine, LM_AS_PUBLISHED, status);
    add_on_latest(&engine->catalog, pin);
    ok = ok && take_lease(engine, pin, status);
    lm_signal_lower(signals, LM_ARRIVING, known);
    lm_unlock(&engine->commit_lock);
    return ok;
}

bool lm_pin_latest(lm_engine *engine, lm_pin *pin, lamina_status *status) {
    bool holds = lm_engine_holds(engine);
    if (!holds && !pin->glance) return arrive(engine, pin, status);
    add_on_latest(&engine->catalog, pin);
    if (holds) list_in_journal(engine, pin);
    return true;
}

/* A holder that listed the leases just before this one may be dropping its version. The reader waits to learn
 * of that now, and not in the middle of its work; but not for a holder that is stopped. */
bool lm_pin_announce(lm_engine *engine, lm_pin *pin, lamina_status *status) {
    enum { PAUSE_MICROSECONDS = 1000, MAX_PAUSES = 1000 };
    if (lm_engine_holds(engine)) {
        list_in_journal(engine, pin);
        return true;
    }
    if (!take_lease(engine, pin, status)) return false;
    for (unsigned i = 0; i < MAX_PAUSES && lm_signal_raised(engine->directory.signals_fd, LM_EXPIRING, 0);
         i++)
        usleep(PAUSE_MICROSECONDS);
    return lm_engine_follow(engine, status);
}

void lm_pin_withdraw(lm_engine *engine, lm_pin *pin) {
    if (pin->journal_place != 0)
        lm_journal_remove_reader(lm_store_journal(engine->catalog.env.store), pin->journal_place);
    if (pin->lease == 0) return;
    lm_signal_lower(engine->directory.signals_fd, LM_LEASE, pin->lease);
    if (pin->may_write) lm_signal_lower(engine->directory.signals_fd, LM_WRITER, pin->lease);
}

bool lm_list_other_readers(lm_engine *engine, lm_versions *versions, lamina_status *status) {
    return lm_list_leases(engine->directory.signals_fd, versions, status) &&
           (lm_engine_holds(engine) ||
            lm_follower_list_readers(engine->catalog.env.follower, versions, status));
}

uint64_t lm_earliest_arrival(lm_engine *engine) {
    uint64_t visible = lm_catalog_visible(&engine->catalog).version;
    uint64_t arriving = lm_signal_least(engine->directory.signals_fd, LM_ARRIVING);
    return arriving < visible ? arriving : visible;
}

bool lm_engine_retention(lm_engine *engine, const lm_table *table, lm_retention *retention,
                         lamina_status *status) {
    uint64_t arrival = lm_earliest_arrival(engine);
    uint64_t writer = lm_signal_least(engine->directory.signals_fd, LM_WRITER) >> LM_LEASE_BITS;
    if (!lm_table_retention(&engine->catalog, table, retention, status)) return false;
    if (arrival < retention->oldest_writer) retention->oldest_writer = arrival;
    if (writer < retention->oldest_writer) retention->oldest_writer = writer;
    return true;
}
