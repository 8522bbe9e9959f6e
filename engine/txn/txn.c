/* Beginning and ending transactions. */
#include "txn/txn.h"

#include "base/clock.h"
#include "database/leases.h"
#include "database/purge.h"
#include "lamina_private.h"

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
    (*txn)->durable = db->durable;
    (*txn)->read_only = db->read_only;
    (*txn)->patience_ms = db->patience_ms;
    (*txn)->stop = db->upkeep ? &db->interrupted : NULL;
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

/* A tag's version is read under the same lock that pins it, so it cannot be dropped in between. */
static bool pin(lamina_txn *txn, const lamina_point *point, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    if (point->kind == LAMINA_LATEST) {
        txn->ended = false;
        return lm_pin_latest(txn->engine, &txn->pin, status);
    }
    if (!resolve_number(catalog, point, &txn->pin.version, status)) return false;
    lm_catalog_lock(catalog);
    const lamina_tag_entry *tag = point->kind == LAMINA_AT_TAG ? lm_catalog_tag(catalog, point->tag) : NULL;
    if (tag != NULL) txn->pin.version = tag->version;
    txn->ended = point->kind == LAMINA_AT_TAG && tag == NULL;
    if (!txn->ended) lm_pin_add(catalog, &txn->pin);
    lm_catalog_unlock(catalog);
    if (txn->ended) return lm_fail(status, LAMINA_NOT_FOUND, "there is no tag '%s'", point->tag);
    return lm_pin_announce(txn->engine, &txn->pin, status);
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
    bool ok = create(db, txn, status) && pin(*txn, point == NULL ? &LATEST : point, status);
    return finish_beginning(ok, txn, status);
}

lamina_code lamina_begin_glance(lamina_db *db, lamina_txn **txn, lamina_status *status) {
    *txn = NULL;
    bool ok = create(db, txn, status);
    if (ok) (*txn)->pin.glance = true;
    return finish_beginning(ok && pin(*txn, &LATEST, status), txn, status);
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

bool lm_txn_take_options(lamina_txn *txn, const lamina_txn_options *options, lamina_status *status) {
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
    bool ok = create(db, txn, status) && lm_db_writable(db, status) &&
              (options == NULL || lm_txn_take_options(*txn, options, status));
    if (ok) (*txn)->pin.may_write = true;
    return finish_beginning(ok && pin(*txn, &LATEST, status), txn, status);
}

void lm_txn_end(lamina_txn *txn) {
    if (txn->ended) return;
    txn->ended = true;
    lm_notes_remove(txn);
    lm_pin_withdraw(txn->engine, &txn->pin);
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_catalog_lock(catalog);
    lm_pin_remove(catalog, &txn->pin);
    lm_writer_leave(txn->engine, &txn->writer);
    lm_catalog_unlock(catalog);
    for (size_t i = 0; i < txn->write_sets.count; i++) lm_write_set_clear(txn->write_sets.items[i]);
    while (txn->reads.count > 0) lm_read_set_free(&txn->reads.items[--txn->reads.count]);
    txn->questions.count = 0;
    lm_close_unshared(&txn->claims_fd);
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
    lm_stored_free_all(txn->stored);
    if (!txn->erases) lm_purge_if_free(txn->engine); /* The caller of an erasure sees to that. */
    if (txn->origin == NULL) lm_engine_release(txn->engine);
    free(txn);
}

void lamina_txn_close(lamina_txn *txn) {
    if (txn == NULL || lm_txn_inherited(txn)) return;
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
    return lm_engine_usable(txn->engine, status) &&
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
    if (txn->erases) return lm_fail(status, LAMINA_INVALID, "an erasure cannot be part of a transaction");
    return lm_writer_alive(&txn->writer, status);
}

bool lm_txn_alterable(const lamina_txn *txn, lamina_status *status) {
    return lm_txn_writable(txn, status) &&
           (txn->staging == NULL ||
            lm_fail(status, LAMINA_INVALID, "a stage can only add rows to its table as it is"));
}
