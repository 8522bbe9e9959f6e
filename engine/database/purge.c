/* The record of a purge has each segment's id, as a varint. */
#include "database/purge.h"

#include "base/clock.h"
#include "base/fault.h"
#include "database/segment.h"

#include <unistd.h>

void lm_purge_put(lm_store_batch *batch, uint64_t version, lamina_table_id table,
                  const lm_segment_ids *segments) {
    lm_buffer value = {0};
    lm_buffer_need_format(&value, 2);
    for (size_t i = 0; i < segments->count; i++) lm_put_varint(&value, segments->items[i]);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_PURGE, version, table), &value);
    lm_buffer_free(&value);
}

static bool visit_records(lm_store *store, lm_record_visitor visitor, void *context, lamina_status *status) {
    return lm_store_visit(store, &(lm_range){.prefix = LM_KEY(LM_KEY_PURGE)}, visitor, context, status);
}

static lm_step note_record(void *recorded, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)key, (void)value, (void)status;
    *(bool *)recorded = true;
    return LM_STOP;
}

bool lm_purge_is_recorded(lm_store *store, bool *recorded, lamina_status *status) {
    *recorded = false;
    return visit_records(store, note_record, recorded, status);
}

/* ---- The steps --------------------------------------------------------------------------------------- */

/* The purges of the erasures up to a version. */
typedef struct {
    const lm_directory *directory;
    lm_store *store;
    uint64_t until;
    lm_store_batch done;
} purge;

static lm_step remove_segments(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    const purge *self = context;
    if (lm_key_number(key, 0) > self->until) return LM_STOP;
    lm_parser parser = {.rest = value};
    lm_segment_name name = {.table = lm_key_number(key, 1)};
    if (parser.rest.size == 0) return LM_CONTINUE;
    while (parser.rest.size > 0 && !parser.failed) {
        name.id = lm_take_varint(&parser);
        if (!lm_segment_destroy(self->directory, name, status)) return LM_FAILED;
    }
    return lm_continue_if(lm_sync_path(self->directory->staging.text, status));
}

static lm_step strike_off(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    purge *self = context;
    if (lm_key_number(key, 0) > self->until) return LM_STOP;
    lm_store_batch_delete(&self->done, lm_key_of(key));
    return LM_CONTINUE;
}

/* `*finished` says whether nothing holds the purge up, and afterwards whether it is over. */
static bool carry_out(purge *self, bool *finished, lamina_status *status) {
    bool gone = false;
    bool ok = visit_records(self->store, remove_segments, self, status) && lm_fault_point("purge.begun") &&
              lm_store_purge(self->store, &gone, status) && lm_fault_point("purge.rewritten");
    *finished = *finished && ok && gone;
    if (!*finished) return ok;
    ok = visit_records(self->store, strike_off, self, status) &&
         lm_store_write(self->store, &self->done, status) && lm_store_sync(self->store, status);
    lm_store_batch_free(&self->done);
    return ok;
}

void lm_purge_recover(const lm_directory *directory, lm_store *store) {
    purge self = {directory, store, .until = UINT64_MAX};
    lamina_status ignored;
    bool due = false;
    /* The record may have been replayed from a log that never reached the disk. */
    if (lm_purge_is_recorded(store, &due, &ignored) && due && lm_store_sync(store, &ignored))
        carry_out(&self, &due, &ignored);
}

/* ---- Waiting for this process's readers -------------------------------------------------------------- */

static purge purge_of(lm_engine *engine) {
    lm_assert_held(&engine->purge.lock);
    return (purge){&engine->directory, engine->catalog.env.store, .until = engine->purge.until};
}

static lm_step note_part(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_purge_state *state = context;
    return lm_continue_if(LM_PUSH(&state->parts, lm_key_number(key, 0), status));
}

/* Parts that merges retired earlier can have the rows too, so every part that is pending now has to go. */
bool lm_purge_start(lm_engine *engine, uint64_t version, lamina_status *status) {
    lm_purge_state *state = &engine->purge;
    const lm_range pending = {.prefix = LM_KEY(LM_KEY_PENDING)};
    lm_lock(&state->lock);
    lm_catalog_lock(&engine->catalog);
    for (lm_pin *pin = engine->catalog.pins; pin != NULL; pin = pin->next) pin->precedes_purge = true;
    lm_catalog_unlock(&engine->catalog);
    if (version > state->until) state->until = version;
    purge self = purge_of(engine);
    state->parts.count = 0;
    bool ok = lm_store_visit(self.store, &pending, note_part, state, status) &&
              visit_records(self.store, remove_segments, &self, status);
    atomic_store(&state->stage, ok ? LM_PURGE_DUE : LM_PURGE_FAILED);
    lm_unlock(&state->lock);
    return ok;
}

static bool has_earlier_reader(lm_catalog *catalog) {
    bool found = false;
    lm_catalog_lock(catalog);
    for (const lm_pin *pin = catalog->pins; !found && pin != NULL; pin = pin->next)
        found = pin->precedes_purge;
    lm_catalog_unlock(catalog);
    return found;
}

static bool is_free(lm_engine *engine) {
    lm_purge_state *state = &engine->purge;
    lm_assert_held(&state->lock);
    if (has_earlier_reader(&engine->catalog)) return false;
    lm_buffer record = {0};
    lamina_status ignored;
    for (bool found = false; state->parts.count > 0; state->parts.count--) {
        const lm_key key = LM_KEY(LM_KEY_PENDING, state->parts.items[state->parts.count - 1]);
        if (!lm_store_get(engine->catalog.env.store, LM_RECORDS, key, &record, &found, &ignored) || found)
            break;
    }
    lm_buffer_free(&record);
    return state->parts.count == 0;
}

/* Unless it is free, this removes only what no reader holds. After a failure, readers do not try again. */
static bool purge_now(lm_engine *engine, bool was_free, lamina_status *status) {
    purge self = purge_of(engine);
    bool finished = was_free;
    bool ok = carry_out(&self, &finished, status);
    if (!ok || was_free) atomic_store(&engine->purge.stage, ok && finished ? LM_NO_PURGE : LM_PURGE_FAILED);
    return ok;
}

void lm_purge_if_free(lm_engine *engine) {
    lm_purge_state *state = &engine->purge;
    lamina_status ignored;
    if (atomic_load(&state->stage) != LM_PURGE_DUE || atomic_load(&state->callers) > 0) return;
    if (has_earlier_reader(&engine->catalog) || !lm_try_lock(&state->lock)) return;
    if (atomic_load(&state->stage) == LM_PURGE_DUE && is_free(engine)) purge_now(engine, true, &ignored);
    lm_unlock(&state->lock);
}

/* ---- Waiting for all readers ------------------------------------------------------------------------- */

static bool list_leases(int signals, lm_versions *leases, lamina_status *status) {
    const uint64_t beyond = UINT64_C(1) << LM_SIGNAL_BITS;
    for (uint64_t lease = 0; (lease = lm_signal_least_within(signals, LM_LEASE, lease, beyond)) < beyond;
         lease++) {
        if (!LM_PUSH(leases, lease, status)) return false;
    }
    return true;
}

static bool have_ended(int signals, lm_versions *leases) {
    while (leases->count > 0 && !lm_signal_raised(signals, LM_LEASE, leases->items[leases->count - 1]))
        leases->count--;
    return leases->count == 0;
}

static void wait_for_readers(lamina_db *db, lm_versions *leases, int64_t patience_ms) {
    enum { PAUSE_MICROSECONDS = 2000 };
    lm_engine *engine = db->engine;
    for (const int64_t started = lm_clock_coarse();; usleep(PAUSE_MICROSECONDS)) {
        lm_lock(&engine->purge.lock);
        bool is_over = is_free(engine);
        lm_unlock(&engine->purge.lock);
        if (is_over && have_ended(engine->directory.signals_fd, leases)) return;
        if ((lm_clock_coarse() - started) / 1000 >= patience_ms || atomic_load(&db->interrupted)) return;
    }
}

static bool purge_if_due(lm_engine *engine, bool only_if_free, lamina_status *status) {
    lm_lock(&engine->purge.lock);
    bool was_free = is_free(engine);
    bool ok = atomic_load(&engine->purge.stage) != LM_PURGE_DUE || (only_if_free && !was_free) ||
              purge_now(engine, was_free, status);
    lm_unlock(&engine->purge.lock);
    return ok;
}

bool lm_purge_await(lamina_db *db, int64_t patience_ms, bool *pending, lamina_status *status) {
    lm_engine *engine = db->engine;
    lm_purge_state *state = &engine->purge;
    lm_assert(lm_engine_holds(engine));
    lm_versions leases = {0};
    atomic_fetch_add(&state->callers, 1);
    bool ok = list_leases(engine->directory.signals_fd, &leases, status);
    /* The lock waits out a purge that is under way, and may have begun before the caller's last deletion. */
    lm_lock(&state->lock);
    bool is_due = atomic_load(&state->stage) == LM_PURGE_DUE;
    lm_unlock(&state->lock);
    if (ok && !is_due) {
        uint64_t version = lm_catalog_visible(&engine->catalog).version;
        ok = lm_store_sync(engine->catalog.env.store, status) && lm_purge_start(engine, version, status);
    }
    /* After this, a reader in another process that opens a table no longer finds the rows. */
    if (leases.count > 0) usleep(LM_LAG_MICROSECONDS);
    if (ok) wait_for_readers(db, &leases, patience_ms);
    ok = ok && purge_if_due(engine, false, status);
    atomic_fetch_sub(&state->callers, 1);
    /* A reader that has ended meanwhile has left the rest to this call. */
    ok = ok && purge_if_due(engine, true, status);
    *pending =
        atomic_load(&state->stage) != LM_NO_PURGE || !have_ended(engine->directory.signals_fd, &leases);
    free(leases.items);
    return ok;
}
