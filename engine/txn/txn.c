/* Beginning and ending transactions. */
#include "txn/txn.h"

#include "base/clock.h"
#include "database/attachment.h"
#include "store/process.h"
#include "store/signals.h"

#include <unistd.h>

static bool create(lamina_db *db, lamina_txn **txn, lamina_status *status) {
    lm_engine *engine = NULL;
    if (!lm_db_engine(db, &engine, status)) return false;
    if (!LM_NEW(*txn, 1, status)) {
        lm_engine_release(engine);
        return false;
    }
    (*txn)->references = 1;
    (*txn)->engine = engine;
    (*txn)->pin.upkeep = db->upkeep;
    (*txn)->claims_fd = -1;
    (*txn)->ended = true; /* Until it is pinned. */
    return true;
}

static bool resolve_number(lm_catalog *catalog, const lamina_point *point, uint64_t *version,
                           lamina_status *status) {
    *version = point->version;
    switch (point->kind) {
    case LAMINA_AT_VERSION:
        return lm_catalog_has_version(catalog, point->version, status);
    case LAMINA_AT_TIME:
        return lm_commit_at_time(catalog->env.store, lm_catalog_visible(catalog), point->time, version,
                                 status);
    case LAMINA_AT_TAG:
        return lm_check_name(point->tag, "tag", status);
    case LAMINA_LATEST:
        return true;
    }
    return lm_fail(status, LAMINA_INVALID, "a point in history is of an unknown kind");
}

static bool lease_is_taken(const lm_catalog *catalog, uint64_t lease) {
    for (const lm_pin *other = catalog->pins; other != NULL; other = other->next) {
        if (other->lease == lease) return true;
    }
    return false;
}

/* Leases are odd numbers, since the system would join two neighbours into one lock. */
static bool take_lease(lamina_txn *txn, lamina_status *status) {
    lm_engine *engine = txn->engine;
    uint64_t lease = 0;
    lm_catalog_lock(&engine->catalog);
    do {
        lease = txn->pin.version << LM_LEASE_BITS |
                (engine->next_lease++ * 2 + 1) % (UINT64_C(1) << LM_LEASE_BITS);
    } while (lease_is_taken(&engine->catalog, lease));
    txn->pin.lease = lease;
    lm_catalog_unlock(&engine->catalog);
    return lm_signal_raise(engine->directory.signals_fd, LM_LEASE, lease, status);
}

/* The latest version and a tag's are read under the same lock that pins them, so they cannot be dropped
 * in between. */
static bool pin(lamina_txn *txn, const lamina_point *point, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    if (!resolve_number(catalog, point, &txn->pin.version, status)) return false;
    lm_catalog_lock(catalog);
    const lamina_tag_entry *tag = point->kind == LAMINA_AT_TAG ? lm_catalog_tag(catalog, point->tag) : NULL;
    if (tag != NULL) txn->pin.version = tag->version;
    if (point->kind == LAMINA_LATEST) txn->pin.version = catalog->visible.version;
    txn->ended = point->kind == LAMINA_AT_TAG && tag == NULL;
    if (!txn->ended) lm_pin_add(catalog, &txn->pin);
    lm_catalog_unlock(catalog);
    if (txn->ended) return lm_fail(status, LAMINA_NOT_FOUND, "there is no tag '%s'", point->tag);
    return !txn->engine->attached || take_lease(txn, status);
}

static lamina_code finish_beginning(bool ok, lamina_txn **txn, lamina_status *status) {
    if (!ok) {
        lamina_txn_close(*txn);
        *txn = NULL;
    }
    return lm_result(ok, status);
}

static const lamina_point LATEST = {.kind = LAMINA_LATEST};

lamina_code lamina_begin_read(lamina_db *db, const lamina_point *point, lamina_txn **txn,
                              lamina_status *status) {
    *txn = NULL;
    if (point == NULL) point = &LATEST;
    bool announces = db->attachment != NULL && point->kind == LAMINA_LATEST;
    int announcement = -1;
    bool ok = (!announces || lm_attachment_announce(db->attachment, &announcement, status)) &&
              create(db, txn, status) && pin(*txn, point, status);
    if (announcement >= 0) close(announcement);
    return finish_beginning(ok, txn, status);
}

bool lm_txn_check_time(const lamina_txn *txn, lm_moment last, lamina_status *status) {
    if (!txn->options.has_time) return true;
    char text[LM_DESCRIPTION_SIZE];
    char last_text[LM_DESCRIPTION_SIZE];
    lamina_value time = {.type.kind = LAMINA_TIMESTAMP, .integer = txn->options.time};
    if (!lm_value_cast(&time, time.type, &time, status)) return lm_fail_in(status, "the commit's time");
    if (time.integer > lm_clock_now()) {
        return lm_fail(status, LAMINA_INVALID, "the commit's time, %s, is in the future",
                       lm_value_describe(&time, text));
    }
    if (last.version == 0 || time.integer > last.time) return true;
    const lamina_value last_time = {.type = time.type, .integer = last.time};
    return lm_fail(status, LAMINA_INVALID, "the commit's time, %s, is not after that of the last commit, %s",
                   lm_value_describe(&time, text), lm_value_describe(&last_time, last_text));
}

static bool take_options(lamina_txn *txn, const lamina_txn_options *options, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    bool done = false;
    txn->options = *options;
    if (!lm_check_note(options->message, "message", status) ||
        !lm_arena_keep_text(&txn->arena, &txn->options.message, status)) {
        return false;
    }
    if (options->job != NULL && (!lm_check_name(options->job, "job", status) ||
                                 !lm_arena_keep_text(&txn->arena, &txn->options.job, status) ||
                                 !lm_job_find(catalog->env.store, lm_key_named(LM_KEY_JOB, options->job),
                                              &txn->first_commit, &done, status))) {
        return false;
    }
    txn->writer.job = txn->options.job;
    return done || !options->has_time || lm_txn_check_time(txn, lm_catalog_tip(catalog), status);
}

lamina_code lamina_begin(lamina_db *db, const lamina_txn_options *options, lamina_txn **txn,
                         lamina_status *status) {
    *txn = NULL;
    bool ok = lm_db_writable(db, status) && create(db, txn, status) &&
              (options == NULL || take_options(*txn, options, status));
    if (ok) (*txn)->pin.may_write = true;
    return finish_beginning(ok && pin(*txn, &LATEST, status), txn, status);
}

void lm_txn_end(lamina_txn *txn) {
    if (txn->ended) return;
    txn->ended = true;
    if (txn->pin.lease != 0) lm_signal_lower(txn->engine->directory.signals_fd, LM_LEASE, txn->pin.lease);
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_catalog_lock(catalog);
    lm_pin_remove(catalog, &txn->pin);
    lm_writer_leave(txn->engine, &txn->writer);
    lm_catalog_unlock(catalog);
    for (size_t i = 0; i < txn->write_sets.count; i++) lm_write_set_clear(txn->write_sets.items[i]);
    while (txn->reads.count > 0) lm_read_set_free(&txn->reads.items[--txn->reads.count]);
    txn->questions.count = 0;
    if (txn->claims_fd >= 0) close(txn->claims_fd);
}

lamina_txn *lm_txn_hold(lamina_txn *txn) {
    txn->references++;
    return txn;
}

void lm_txn_release(lamina_txn *txn) {
    if (--txn->references > 0) return;
    for (size_t i = 0; i < txn->write_sets.count; i++) free(txn->write_sets.items[i]);
    free(txn->write_sets.items);
    free(txn->reads.items);
    free(txn->questions.items);
    free(txn->published.items);
    lm_buffer_free(&txn->job_tables);
    free(txn->writer.tables.items);
    lm_arena_free(&txn->arena);
    lm_engine_release(txn->engine);
    free(txn);
}

void lamina_txn_close(lamina_txn *txn) {
    if (txn == NULL || lm_process_forked()) return;
    lm_txn_end(txn);
    lm_txn_release(txn);
}

uint64_t lamina_txn_version(const lamina_txn *txn) {
    return txn->pin.version;
}

bool lamina_txn_replays(const lamina_txn *txn) {
    return txn->first_commit.replayed;
}

bool lm_txn_usable(const lamina_txn *txn, lamina_status *status) {
    return lm_process_usable(status) &&
           (!txn->ended || lm_fail(status, LAMINA_CLOSED, "the transaction has ended"));
}

bool lm_txn_writable(const lamina_txn *txn, lamina_status *status) {
    if (!lm_txn_usable(txn, status)) return false;
    if (txn->staging != NULL) {
        return !txn->staging->broken ||
               lm_fail(status, LAMINA_ROLLED_BACK,
                       "a write to the stage has failed, so it can only be abandoned");
    }
    if (!txn->pin.may_write)
        return lm_fail(status, LAMINA_READ_ONLY, "a pinned version cannot be written to");
    if (txn->settled) return lm_fail(status, LAMINA_INVALID, "the transaction is being committed");
    return lm_writer_alive(&txn->writer, status);
}

bool lm_txn_alterable(const lamina_txn *txn, lamina_status *status) {
    return lm_txn_writable(txn, status) &&
           (txn->staging == NULL ||
            lm_fail(status, LAMINA_INVALID, "a stage can only add rows to its table as it is"));
}
