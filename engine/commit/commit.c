/* A commit has three stages:
 *   unlocked  reduce the statements to their net effect, and check it against the commits so far
 *   locked    check against those that came meanwhile, rebase, take the next version, write one batch
 *   unlocked  wait for one sync, shared with whoever else waits, which makes the version visible
 *
 * Invariants:
 *   1. Versions reach the log in order and without gaps, each in one batch.
 *   2. Nobody reads a version before it is durable, though later commits are checked against it.
 *   3. The caller is asked its questions with no lock held, so a policy can never stall other writers. */
#include "commit/commit.h"

#include "base/clock.h"
#include "base/fault.h"
#include "commit/conflicts.h"
#include "commit/contribution.h"
#include "staging/published.h"

#include <inttypes.h>

enum { MAX_ROUNDS_OF_QUESTIONS = 8 };

typedef struct {
    lamina_txn *txn;
    lm_contribution *contributions;
    size_t count;
    lm_store_batch batch;
    lamina_commit_info info;
} commit;

static bool settle(lamina_txn *txn, lamina_status *status) {
    if (txn->open_statements > 0)
        return lm_fail(status, LAMINA_INVALID, "a statement of the transaction is still open");
    for (size_t i = 0; !txn->settled && i < txn->write_sets.count; i++) {
        if (!lm_write_set_settle(txn->write_sets.items[i], &lm_txn_catalog(txn)->env, status)) return false;
    }
    txn->settled = true;
    return true;
}

static bool changes_anything(const lamina_txn *txn) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (txn->write_sets.items[i]->operations.count > 0) return true;
    }
    return false;
}

static bool ask_about(lamina_txn *txn, const lm_write_set *writes, const lm_rival *rival,
                      lamina_status *status) {
    const lm_schema *tip = lm_table_schema(lm_txn_catalog(txn), writes->table, writes->checked);
    for (size_t i = 0; lm_operation_is_judged(rival->operation.kind) && i < writes->operations.count; i++) {
        lamina_question question = {&tip->definition, writes->operations.items[i], rival->operation,
                                    rival->version};
        if (!lm_operation_is_judged(question.mine.kind) ||
            (lm_operation_is_on_rows(question.mine.kind) && lm_operation_is_on_rows(question.theirs.kind))) {
            continue;
        }
        /* A column added here must not be taken for one that they added under the same id. */
        if (question.mine.column_id >= writes->base->next_column_id) {
            question.mine.column_id += tip->next_column_id - writes->base->next_column_id;
        }
        if (!LM_PUSH(&txn->questions, question, status)) return false;
    }
    return true;
}

static bool gather_questions(lamina_txn *txn, lamina_status *status) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        for (; writes->rivals_judged < writes->rivals.count; writes->rivals_judged++) {
            if (!ask_about(txn, writes, &writes->rivals.items[writes->rivals_judged], status)) return false;
        }
    }
    if (txn->questions.count == 0) return true;
    if (txn->rounds_of_questions++ < MAX_ROUNDS_OF_QUESTIONS) {
        return lm_fail(status, LAMINA_UNJUDGED, "concurrent commits have to be judged");
    }
    return lm_fail(status, LAMINA_CONFLICT,
                   "table '%s': version %" PRIu64 " changed it again during the commit",
                   txn->questions.items[0].table->name, txn->questions.items[0].their_version);
}

static bool check_all(lamina_txn *txn, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (!lm_write_set_catch_up(txn->write_sets.items[i], catalog, status)) return false;
    }
    for (size_t i = 0; i < txn->reads.count; i++) {
        if (!lm_read_set_check(&txn->reads.items[i], catalog, status)) return false;
    }
    return gather_questions(txn, status);
}

/* The job is looked up last, since what the checks have met may be its own first commit. */
static bool catch_up(lamina_txn *txn, lamina_status *status) {
    if (lamina_txn_replays(txn)) return true;
    bool passed = !changes_anything(txn) || check_all(txn, status);
    bool done = false;
    if (txn->options.job != NULL &&
        !lm_job_find(lm_txn_catalog(txn)->env.store, lm_key_named(LM_KEY_JOB, txn->options.job),
                     &txn->first_commit, &done, status)) {
        return false;
    }
    if (done && txn->published.count > 0) return lm_refuse_finished_job(txn->options.job, status);
    return passed || done;
}

static bool plan(commit *self, lamina_status *status) {
    lamina_txn *txn = self->txn;
    if (!LM_NEW(self->contributions, txn->write_sets.count, status)) return false;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        if (writes->operations.count == 0) continue;
        lm_contribution *contribution = &self->contributions[self->count++];
        if (!lm_contribution_plan(contribution, writes, lm_txn_catalog(txn), status)) return false;
        /* A concurrent commit did the very same. */
        if (contribution->record.operations.count == 0)
            lm_contribution_free(&self->contributions[--self->count]);
    }
    return true;
}

static bool check_name(const commit *self, const lm_contribution *claimant, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(self->txn);
    const lm_schema *schema = claimant->rebased.schema;
    if (schema->dropped || schema == claimant->tip_schema) return true;
    const char *name = schema->definition.name;
    const lm_table *holder = lm_catalog_named(catalog, name, UINT64_MAX);
    for (size_t i = 0; holder != NULL && i < self->count; i++) {
        const lm_contribution *other = &self->contributions[i];
        bool keeps_name =
            !other->rebased.schema->dropped && lm_name_equal(other->rebased.schema->definition.name, name);
        if (other->table == holder && (other == claimant || !keeps_name)) holder = NULL;
    }
    return holder == NULL ||
           lm_fail(status, LAMINA_CONFLICT, "table '%s': version %" PRIu64 " has another of that name", name,
                   lm_table_tip(catalog, holder).version);
}

static bool fill_batch(commit *self, lm_moment tip, lamina_status *status) {
    const lamina_txn_options *options = &self->txn->options;
    lm_catalog *catalog = lm_txn_catalog(self->txn);
    if (!lm_txn_check_time(self->txn, tip, status)) return false;
    lm_moment moment = {tip.version + 1, options->has_time ? options->time : lm_clock_now()};
    if (tip.version > 0 && moment.time <= tip.time) moment.time = tip.time + 1;
    self->info = (lamina_commit_info){.version = moment.version, .time = moment.time, .changed = true};
    lm_commit_put(&self->batch, moment);
    for (size_t i = 0; i < self->count; i++) {
        lm_contribution *contribution = &self->contributions[i];
        if (!check_name(self, contribution, status) ||
            !lm_contribution_put(contribution, catalog, moment, options->message, &self->batch, status)) {
            return false;
        }
        self->info.inserted += contribution->record.commit.inserted;
        self->info.updated += contribution->record.commit.updated;
        self->info.deleted += contribution->record.commit.deleted;
    }
    lm_catalog_lock(catalog);
    bool ok = LM_RESERVE(&catalog->tables, self->count, status) &&
              LM_RESERVE(&catalog->namings, self->count, status);
    lm_catalog_unlock(catalog);
    return ok;
}

static void show(commit *self) {
    lm_catalog *catalog = lm_txn_catalog(self->txn);
    lm_catalog_lock(catalog);
    for (size_t i = 0; i < self->count; i++) lm_contribution_show(&self->contributions[i], catalog);
    catalog->tip = (lm_moment){self->info.version, self->info.time};
    lm_catalog_unlock(catalog);
    atomic_fetch_add(&self->txn->engine->commits, 1);
}

/* True if the commit leaves a record even when it changes no table. */
static bool happens_once(const lamina_txn *txn) {
    return txn->options.job != NULL || txn->published.count > 0;
}

static bool record_jobs(commit *self, lamina_status *status) {
    const lamina_txn *txn = self->txn;
    if (txn->options.job != NULL)
        lm_job_put(&self->batch, lm_key_named(LM_KEY_JOB, txn->options.job), &self->info);
    for (size_t i = 0; i < txn->published.count; i++) {
        if (!lm_published_check_job(lm_txn_catalog(txn)->env.store, &txn->published.items[i], status))
            return false;
        lm_published_put(&self->batch, &txn->published.items[i], &self->info);
    }
    return true;
}

static bool write_locked(commit *self, lamina_status *status) {
    lamina_txn *txn = self->txn;
    lm_catalog *catalog = lm_txn_catalog(txn);
    if (!catch_up(txn, status)) return false;
    if (lamina_txn_replays(txn)) return true;
    lm_moment tip = lm_catalog_tip(catalog);
    self->info = (lamina_commit_info){.version = tip.version, .time = tip.time};
    if (!plan(self, status) || (self->count > 0 && !fill_batch(self, tip, status))) return false;
    lm_fault_point("commit.checked");
    if (!record_jobs(self, status) || !lm_writer_claim(txn->engine, &txn->writer, status) ||
        !lm_store_write(catalog->env.store, &self->batch, status)) {
        return false;
    }
    lm_fault_point("commit.written");
    if (self->count > 0) show(self);
    return true;
}

static bool write_and_sync(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    lm_engine *engine = txn->engine;
    commit self = {.txn = txn};
    lm_lock(&engine->commit_lock);
    bool ok = write_locked(&self, status);
    lm_unlock(&engine->commit_lock);
    for (size_t i = 0; i < self.count; i++) lm_contribution_free(&self.contributions[i]);
    free(self.contributions);
    lm_store_batch_free(&self.batch);

    *info = lamina_txn_replays(txn) ? txn->first_commit : self.info;
    bool only_a_job = !info->changed && (info->replayed || happens_once(txn));
    return ok && (!only_a_job || lm_engine_sync(engine, status)) &&
           lm_engine_make_visible(engine, info->version, status) && lm_fault_point("commit.synced");
}

static bool run(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    if (!lm_writer_alive(&txn->writer, status) || !settle(txn, status)) return false;
    if (!lamina_txn_replays(txn) && !happens_once(txn) && !changes_anything(txn)) {
        lm_moment latest = lm_catalog_visible(lm_txn_catalog(txn));
        *info = (lamina_commit_info){.version = latest.version, .time = latest.time};
        return true;
    }
    return catch_up(txn, status) && write_and_sync(txn, info, status);
}

bool lm_commit(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    *info = (lamina_commit_info){0};
    if (!lm_txn_usable(txn, status)) return false;
    if (txn->staging != NULL)
        return lm_fail(status, LAMINA_INVALID, "a stage is finished and published, not committed");
    txn->questions.count = 0;
    txn->next_question = 0;
    atomic_store(&txn->writer.unlisted, true);
    bool ok = run(txn, info, status);
    atomic_store(&txn->writer.unlisted, false);
    if (!ok && status->code == LAMINA_UNJUDGED) return false;
    if (!ok && status->code == LAMINA_CONFLICT) {
        /* Or a second attempt could start from the same version, and fail in the same way. */
        lamina_status ignored;
        lm_engine_make_visible(txn->engine, lm_catalog_tip(lm_txn_catalog(txn)).version, &ignored);
    }
    for (size_t i = 0; ok && i < txn->published.count; i++)
        lm_published_remove_files(&txn->engine->directory, &txn->published.items[i]);
    lm_txn_end(txn);
    return ok;
}

bool lamina_next_question(lamina_txn *txn, lamina_question *question) {
    if (txn->next_question >= txn->questions.count) return false;
    *question = txn->questions.items[txn->next_question++];
    return true;
}
