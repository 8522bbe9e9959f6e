/* The commit, from top to bottom. lm_commit(), at the end, runs these steps in order:
 *
 *   no lock       1. settle   reduce each table's statements to their net effect
 *                 2. check    compare that with the commits since the transaction began
 *   commit lock   2. check    again, with those that came meanwhile
 *                 3. plan     rebase each write set on its table as it is now
 *                 4. write    take the next version, number the rows, and write one batch without a sync
 *                 5. install  put the commit in the catalog, where later commits are checked against it
 *   no lock       6. sync     one waiter syncs the log for all, which makes their versions visible
 *
 * A follower does the first two steps, and the holder the rest for it: see process/shipping.h.
 *
 * Invariants:
 *   1. Versions reach the log in order and without gaps, each in one batch.
 *   2. All that can fail comes before the batch is written, so memory always follows the disk.
 *   3. Nobody reads a version before it is durable, except to merge rows for a commit that will follow it.
 *   4. The caller is asked its questions with no lock held, so a policy can never stall other writers. */
#include "commit/commit.h"

#include "base/clock.h"
#include "base/fault.h"
#include "catalog/forgotten.h"
#include "catalog/reverts.h"
#include "commit/clashes.h"
#include "commit/conflicts.h"
#include "commit/new_rules.h"
#include "commit/rebase.h"
#include "commit/review.h"
#include "database/permit.h"
#include "staging/published.h"
#include "table/indexing.h"
#include "txn/job_tables.h"

#include <inttypes.h>

enum { MAX_ROUNDS_OF_QUESTIONS = 8 };

/* What the commit does to one table. */
typedef struct {
    lm_write_set *writes;
    lm_table *table;
    lm_table *created;     /* Owned until it is installed. */
    lm_schema *tip_schema; /* NULL for a new table. */
    lm_rebased rebased;
    lm_table_commit record;
    bool rekeys; /* It changes the key or the partitioning. */
    bool starts_generation;
    uint64_t generation;
    lm_view *view;    /* The generation's next one; once that is installed, the one that it replaced. */
    lm_tail *entries; /* Numbered, and to be appended to that view's tail. */
} table_plan;

typedef struct {
    lamina_txn *txn;
    lm_catalog *catalog;
    const lm_rider *rider; /* Or NULL. */
    table_plan *tables;
    size_t count;
    lm_store_batch batch;
    lamina_commit_info info;
} commit;

/* ---- 1. Settle --------------------------------------------------------------------------------------- */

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

/* True if the commit leaves a record even when it changes no table. */
static bool happens_once(const lamina_txn *txn) {
    return txn->options.job != NULL || txn->published.count > 0;
}

/* ---- 2. Check ---------------------------------------------------------------------------------------- */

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
        if (!lm_write_set_catch_up(txn->write_sets.items[i], catalog, txn->options.serializable, status))
            return false;
    }
    if (!lm_clashes_check(txn, status)) return false;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (!lm_new_rules_check(txn->write_sets.items[i], catalog, txn->pin.version, status)) return false;
    }
    for (size_t i = 0; i < txn->reads.count; i++) {
        if (!lm_read_set_check(&txn->reads.items[i], catalog, status)) return false;
    }
    if (!gather_questions(txn, status)) return false;
    return !lm_reviews_gather(txn) || lm_fail(status, LAMINA_UNJUDGED, "the commit has to be reviewed");
}

/* A conflict may be with an earlier run of this transaction's own job. So the job is looked up after the
 * checks, and if it is done, the transaction replays that commit instead of failing. */
bool lm_commit_check(lamina_txn *txn, lamina_status *status) {
    if (lamina_txn_replays(txn)) return true;
    bool passed = !changes_anything(txn) || check_all(txn, status);
    const char *job = txn->options.job;
    if (job == NULL) return passed;

    bool done = false;
    lm_store *store = lm_txn_catalog(txn)->env.store;
    if (!lm_job_find(store, lm_key_named(LM_KEY_JOB, job), &txn->first_commit, &done, status)) return false;
    if (done && txn->published.count > 0) return lm_refuse_finished_job(job, status);
    return done ? lm_job_tables_check(txn, status) : passed;
}

/* Records the annexes that the commit's parts and new indexes need, so that readers have them at once. */
static bool store_annexes(lm_write_set *writes, lm_catalog *catalog, lamina_status *status) {
    const lm_schema *schema = writes->now.schema;
    if (schema == writes->base) schema = lm_table_schema(catalog, writes->table, UINT64_MAX);
    if (writes->operations.count == 0 || schema->dropped || schema->definition.index_count == 0) return true;
    if (!lm_annexes_store(writes->now.view, schema, &writes->shelf, status)) return false;
    if (writes->now.schema == writes->base || writes->table == NULL) return true;
    if (writes->now.reach == LM_REPLACES_ROWS) return true;
    lm_generation present = {0};
    bool ok = lm_table_generation(catalog, writes->table, UINT64_MAX, &present, status) &&
              lm_annexes_store(present.view, schema, &writes->shelf, status);
    lm_view_release(present.view);
    return ok;
}

static bool store_all_annexes(const lamina_txn *txn, lamina_status *status) {
    for (size_t i = 0; !lamina_txn_replays(txn) && i < txn->write_sets.count; i++) {
        if (!store_annexes(txn->write_sets.items[i], lm_txn_catalog(txn), status)) return false;
    }
    return true;
}

/* After a commit has failed, the next one sweeps out what it has recorded. */
static void abandon_annexes(const lamina_txn *txn) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        const lm_write_set *writes = txn->write_sets.items[i];
        if (writes->table != NULL && writes->now.schema != writes->base)
            atomic_store(&writes->table->swept_schema, 0);
    }
}

/* ---- 3. Plan ----------------------------------------------------------------------------------------- */

static bool plan_table(table_plan *plan, lm_catalog *catalog, lamina_status *status) {
    const lm_write_set *writes = plan->writes;
    lm_table_summary tip = {0};
    if (writes->table == NULL) {
        /* A process that has died since it sent its commit may have had the same id. */
        if (lm_catalog_table(catalog, writes->id) != NULL)
            return lm_fail(status, LAMINA_CONFLICT, "another table has taken the id of a new one");
        if (!lm_table_create(writes->id, &plan->created, status)) return false;
        plan->table = plan->created;
    } else if (writes->table->buried) {
        return lm_fail(status, LAMINA_CONFLICT, "table '%s': its last versions have been dropped meanwhile",
                       writes->now.schema->definition.name);
    } else {
        plan->table = writes->table;
        tip = lm_table_tip(catalog, writes->table);
        plan->tip_schema = lm_table_schema(catalog, writes->table, tip.version);
    }
    lm_table_commit *record = &plan->record;
    /* Only another process can have sent such counts. */
    if (writes->counts.deleted > tip.rows || writes->counts.inserted >= LM_PROVISIONAL)
        return lm_fail(status, LAMINA_INVALID, "the commit changes more rows than the table has");
    record->commit = writes->counts;
    record->rows = tip.rows + writes->counts.inserted - writes->counts.deleted;
    record->highest_number =
        tip.highest_number > writes->now.highest_number ? tip.highest_number : writes->now.highest_number;
    record->next_row_id = plan->table->next_row_id + writes->now.new_rows;
    /* A table that has no rows to replace keeps its generation, unless its key or partitioning changes. */
    plan->rekeys = writes->table != NULL && !lm_schemas_keyed_alike(plan->tip_schema, writes->now.schema);
    /* The checks have refused this, unless another process only claims to have made them. */
    if (plan->rekeys && plan->tip_schema != writes->base)
        return lm_fail(status, LAMINA_INVALID, "the commit is for another primary key or partitioning");
    plan->starts_generation =
        writes->table == NULL || plan->rekeys || (writes->now.reach == LM_REPLACES_ROWS && tip.rows > 0);
    bool restores = writes->table != NULL && lm_table_state_did(&writes->now, LAMINA_OP_RESTORE);
    return lm_rebase(writes, plan->tip_schema, tip.version, &plan->rebased, status) &&
           (!restores || lm_forgotten_refuse(catalog, plan->table, plan->rebased.schema, status)) &&
           lm_operations_between(plan->tip_schema, plan->rebased.schema, &record->operations, status) &&
           lm_write_set_row_operations(writes, &record->operations, status);
}

static void free_plan(table_plan *plan) {
    lm_table_free(plan->created);
    lm_rebased_free(&plan->rebased);
    free(plan->record.operations.items);
    lm_view_release(plan->view);
    lm_tail_release(plan->entries);
    *plan = (table_plan){0};
}

/* A table may take a name that another one gives up in the same commit. */
static bool check_name(const commit *self, const table_plan *claimant, lamina_status *status) {
    const lm_schema *schema = claimant->rebased.schema;
    if (schema->dropped || schema == claimant->tip_schema) return true;
    const char *name = schema->definition.name;
    const lm_table *holder = lm_catalog_named(self->catalog, name, UINT64_MAX);
    if (holder == NULL || holder == claimant->table) return true;
    for (size_t i = 0; i < self->count; i++) {
        const lm_schema *next = self->tables[i].rebased.schema;
        if (self->tables[i].table != holder) continue;
        if (next->dropped || !lm_name_equal(next->definition.name, name)) return true;
    }
    return lm_fail(status, LAMINA_CONFLICT, "table '%s': version %" PRIu64 " has another of that name", name,
                   lm_table_tip(self->catalog, holder).version);
}

static bool plan_tables(commit *self, lamina_status *status) {
    lamina_txn *txn = self->txn;
    lm_assert_held(&txn->engine->commit_lock);
    if (!LM_NEW(self->tables, txn->write_sets.count, status)) return false;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (txn->write_sets.items[i]->operations.count == 0) continue;
        table_plan *plan = &self->tables[self->count++];
        plan->writes = txn->write_sets.items[i];
        if (!plan_table(plan, self->catalog, status)) return false;
        /* No operation is left if a concurrent commit has made the same change to the schema. */
        if (plan->record.operations.count == 0) free_plan(&self->tables[--self->count]);
    }
    for (size_t i = 0; i < self->count; i++) {
        if (!check_name(self, &self->tables[i], status)) return false;
    }
    return true;
}

/* ---- 4. Write ---------------------------------------------------------------------------------------- */

static bool put_parts(commit *self, table_plan *plan, const lm_view *view, lm_numbering numbering,
                      lamina_status *status) {
    const lm_view *own = plan->writes->now.view;
    lm_source *numbered = NULL;
    if (!LM_NEW(numbered, own->count, status)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < own->count; i++) {
        lm_assert(own->sources[i].part != NULL);
        ok = lm_rebased_part(&plan->rebased, own->sources[i].part, numbering, &numbered[i].part, status);
        if (ok) lm_part_enlist(numbered[i].part, plan->table->id, plan->generation, &self->batch);
    }
    ok = ok && lm_view_edit(view, NULL, numbered, own->count, &plan->view, status);
    for (size_t i = 0; i < own->count; i++) lm_source_release(numbered[i]);
    free(numbered);
    return ok;
}

static bool put_tail(commit *self, table_plan *plan, lm_view *view, lm_numbering numbering,
                     lamina_status *status) {
    lm_assert(plan->writes->now.view->count == 1);
    const lm_tail *own = plan->writes->now.view->sources[0].tail;
    uint32_t count = lm_tail_count(own);
    if (!lm_tail_create(count, &plan->entries, status)) return false;
    if (!lm_view_make_room(view, count, &plan->view, status)) return false;
    lm_buffer record = {0};
    uint32_t done = 0;
    for (; done < count; done++) {
        lm_entry *entry = NULL;
        if (!lm_rebased_entry(&plan->rebased, lm_tail_entry(own, done), numbering, &entry, status)) break;
        lm_tail_append(plan->entries, entry);
        lm_buffer_clear(&record);
        lm_put_entry(&record, entry);
        lm_store_batch_put(&self->batch, lm_entry_key(entry, plan->table->id, plan->generation), &record);
        lm_entry_release(entry);
    }
    lm_buffer_free(&record);
    return done == count;
}

static bool put_rows(commit *self, table_plan *plan, lamina_status *status) {
    const uint64_t version = self->info.version;
    const lm_view *own = plan->writes->now.view;
    const lm_numbering numbering = {version, plan->table->next_row_id};
    lm_generation generation = {.start = version, .view = lm_view_empty()};
    if (plan->starts_generation) {
        lm_buffer empty = {0};
        /* Format 1 reads all generations under one key, also those of a table that is dropped. */
        if (plan->rekeys) lm_buffer_need_format(&empty, 2);
        lm_store_batch_put(&self->batch, LM_KEY(LM_KEY_GENERATION, plan->table->id, version), &empty);
    } else if (own->count == 0) {
        return true;
    } else if (!lm_table_generation(self->catalog, plan->table, version, &generation, status)) {
        return false;
    }
    plan->generation = generation.start;
    bool ok = true;
    if (own->count == 0) {
        plan->view = lm_view_empty();
    } else if (own->sources[0].part != NULL) {
        ok = put_parts(self, plan, generation.view, numbering, status);
    } else {
        ok = put_tail(self, plan, generation.view, numbering, status);
    }
    lm_view_release(generation.view); /* The catalog holds it too, so this writes nothing under the lock. */
    return ok;
}

static bool put_table(commit *self, table_plan *plan, lamina_status *status) {
    lm_table_commit *record = &plan->record;
    record->commit.version = self->info.version;
    record->commit.time = self->info.time;
    record->message = self->txn->options.message;
    lm_table_commit_put(&self->batch, plan->table->id, record);
    if (plan->writes->now.reverted != 0)
        lm_revert_put(&self->batch, plan->table->id, plan->writes->now.reverted, self->info.version);
    if (plan->rebased.schema != plan->tip_schema)
        lm_schema_put(&self->batch, plan->table->id, self->info.version, plan->rebased.schema);
    self->info.inserted += record->commit.inserted;
    self->info.updated += record->commit.updated;
    self->info.deleted += record->commit.deleted;
    self->info.erased += record->commit.erased;
    return put_rows(self, plan, status);
}

static bool put_version(commit *self, lm_moment tip, lamina_status *status) {
    const lamina_txn_options *options = &self->txn->options;
    if (!lm_txn_check_time(self->txn, tip, status)) return false;
    lm_moment moment = {tip.version + 1, options->has_time ? options->time : lm_clock_now()};
    if (tip.version > 0 && moment.time <= tip.time) moment.time = tip.time + 1;
    self->info = (lamina_commit_info){.version = moment.version, .time = moment.time, .changed = true};
    lm_commit_put(&self->batch, moment);
    for (size_t i = 0; i < self->count; i++) {
        if (!put_table(self, &self->tables[i], status)) return false;
    }
    return true;
}

static bool put_jobs(commit *self, lamina_status *status) {
    const lamina_txn *txn = self->txn;
    /* It tells a caller that gets no reply whether its commit has happened. */
    if (txn->origin != NULL && self->info.changed)
        lm_job_put(&self->batch, LM_KEY(LM_KEY_CALLER, txn->origin->caller), &self->info);
    if (txn->options.job != NULL)
        lm_job_put(&self->batch, lm_key_named(LM_KEY_JOB, txn->options.job), &self->info);
    for (size_t i = 0; i < txn->published.count; i++) {
        if (!lm_published_check_job(self->catalog->env.store, &txn->published.items[i], status)) return false;
        lm_published_put(&self->batch, &txn->published.items[i], &self->info);
    }
    lm_job_tables_put(&self->batch, txn);
    return true;
}

/* Allocates all that installing needs, which then cannot fail. */
static bool make_room(commit *self, lamina_status *status) {
    lm_catalog *catalog = self->catalog;
    lm_catalog_lock(catalog);
    bool ok = LM_RESERVE(&catalog->tables, self->count, status) &&
              LM_RESERVE(&catalog->namings, self->count, status);
    for (size_t i = 0; ok && i < self->count; i++) {
        lm_table *table = self->tables[i].table;
        ok = LM_RESERVE(&table->schemas, 1, status) && LM_RESERVE(&table->generations, 1, status) &&
             LM_RESERVE(&table->loaded, 1, status);
    }
    lm_catalog_unlock(catalog);
    return ok;
}

/* A commit that changes no table makes no version, and writes only the records of its jobs. */
static bool write_batch(commit *self, lamina_status *status) {
    lm_assert_held(&self->txn->engine->commit_lock);
    lm_moment tip = lm_catalog_tip(self->catalog);
    self->info = (lamina_commit_info){.version = tip.version, .time = tip.time};
    if (self->count > 0 && !put_version(self, tip, status)) return false;
    if (!make_room(self, status)) return false;
    lm_fault_point("commit.checked");
    if (!put_jobs(self, status)) return false;
    if (!lm_writer_claim(&self->txn->writer, status)) return false;
    if (self->txn->origin != NULL && !lm_permit_use(self->txn->origin->permit, status)) return false;
    if (!lm_store_write(self->catalog->env.store, &self->batch, status)) return false;
    lm_fault_point("commit.written");
    return true;
}

/* ---- 5. Install -------------------------------------------------------------------------------------- */

static void install_rows(table_plan *plan) {
    lm_table *table = plan->table;
    if (plan->starts_generation) {
        if (table->generations.count > 0)
            table->generations.items[table->generations.count - 1].end = plan->generation;
        table->generations.items[table->generations.count++] = (lm_generation){.start = plan->generation};
        table->loaded.items[table->loaded.count++] = plan->generation;
    }
    if (plan->view == NULL) return;
    if (plan->entries != NULL) lm_tail_append_all(lm_view_last_tail(plan->view), plan->entries);
    lm_generation *generation = &table->generations.items[table->generations.count - 1];
    lm_view *replaced = generation->view;
    plan->writes->added_source = replaced != NULL && plan->view->count > replaced->count;
    generation->view = plan->view;
    plan->view = replaced;
    /* The chunks now belong to the numbered parts. */
    lm_view_set_pending(plan->writes->now.view, false);
}

static void install_table(table_plan *plan, lm_catalog *catalog) {
    lm_table *table = plan->table;
    const lm_table_commit *record = &plan->record;
    lm_schema *schema = plan->rebased.schema;
    if (plan->created != NULL) lm_catalog_add_table(catalog, table);
    plan->created = NULL;
    plan->writes->table = table;
    if (schema != plan->tip_schema) {
        lm_catalog_add_schema(catalog, table,
                              (lm_schema_version){record->commit.version, lm_schema_hold(schema)});
    }
    install_rows(plan);
    lm_table_add_commit(table, record);
}

static void install(commit *self) {
    lm_catalog *catalog = self->catalog;
    lm_assert_held(&self->txn->engine->commit_lock);
    lm_catalog_lock(catalog);
    lm_assert(self->info.version == catalog->tip.version + 1);
    for (size_t i = 0; i < self->count; i++) install_table(&self->tables[i], catalog);
    if (self->rider != NULL) self->rider->install(self->rider->context);
    catalog->tip = (lm_moment){self->info.version, self->info.time};
    lm_catalog_unlock(catalog);
    atomic_fetch_add(&self->txn->engine->commits, 1);
}

/* ---- 6. Sync ----------------------------------------------------------------------------------------- */

static bool sync_for_all(lm_engine *engine, lamina_status *status) {
    lm_catalog *catalog = &engine->catalog;
    lm_moment written = lm_catalog_tip(catalog);
    if (!lm_engine_sync(engine, false, status)) return false;
    lm_catalog_lock(catalog);
    lm_assert(written.version >= catalog->visible.version);
    catalog->visible = written;
    lm_catalog_unlock(catalog);
    return true;
}

/* Returns once a version that has been written is durable, and new readers see it. */
static bool make_visible(lm_engine *engine, uint64_t version, lamina_status *status) {
    lm_assert_not_held(&engine->commit_lock);
    bool ok = true;
    lm_lock(&engine->sync_lock);
    while (ok && lm_catalog_visible(&engine->catalog).version < version) {
        if (engine->syncing) {
            lm_wait(&engine->sync_ended, &engine->sync_lock);
            continue;
        }
        engine->syncing = true;
        lm_unlock(&engine->sync_lock);
        ok = sync_for_all(engine, status);
        lm_lock(&engine->sync_lock);
        engine->syncing = false;
        pthread_cond_broadcast(&engine->sync_ended);
    }
    lm_unlock(&engine->sync_lock);
    return ok;
}

static bool make_durable(lamina_txn *txn, const lamina_commit_info *info, lamina_status *status) {
    /* A job that changed nothing has no version to wait for, so its record needs a sync of its own. */
    bool only_a_job = !info->changed && (info->replayed || happens_once(txn));
    if (only_a_job && !lm_engine_sync(txn->engine, txn->durable, status)) return false;
    if (!make_visible(txn->engine, info->version, status)) return false;
    lm_fault_point("commit.synced");
    return true;
}

/* ---- The steps in order ------------------------------------------------------------------------------ */

static bool run_locked(commit *self, lamina_status *status) {
    if (!lm_commit_check(self->txn, status)) return false;
    if (lamina_txn_replays(self->txn)) return true;
    if (self->rider != NULL && !self->rider->put(self->rider->context, &self->batch, status)) return false;
    if (!plan_tables(self, status)) return false;
    if (!write_batch(self, status)) return false;
    if (self->count > 0) install(self);
    return true;
}

bool lm_commit_with_rider(lamina_txn *txn, const lm_rider *rider, lamina_commit_info *info,
                          lamina_status *status) {
    commit self = {.txn = txn, .catalog = lm_txn_catalog(txn), .rider = rider, .batch.durable = txn->durable};
    lm_assert(lm_engine_holds(txn->engine));
    bool written = store_all_annexes(txn, status);
    lm_lock(&txn->engine->commit_lock);
    written = written && run_locked(&self, status);
    lm_unlock(&txn->engine->commit_lock);
    if (!written) abandon_annexes(txn);

    /* Releasing a view may write to the store, so it waits until the lock is free. */
    for (size_t i = 0; i < self.count; i++) free_plan(&self.tables[i]);
    free(self.tables);
    lm_store_batch_free(&self.batch);
    *info = lamina_txn_replays(txn) ? txn->first_commit : self.info;
    return written && make_durable(txn, info, status);
}

bool lm_commit_here(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    return lm_commit_with_rider(txn, NULL, info, status);
}

/* The deletes of an erasure were only for its reviewers to see. */
static void drop_deletes(const lamina_txn *txn) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        lm_view_release(writes->now.view);
        writes->now.view = lm_view_empty();
    }
}

static bool run(lamina_txn *txn, lm_commit_route route, lamina_commit_info *info, lamina_status *status) {
    if (!lm_notes_claim(txn, status)) return false;
    if (!settle(txn, status)) return false;
    if (!lm_engine_follow(txn->engine, status)) return false;
    if (!lamina_txn_replays(txn) && !happens_once(txn) && !changes_anything(txn)) {
        lm_moment latest = lm_catalog_visible(lm_txn_catalog(txn));
        *info = (lamina_commit_info){.version = latest.version, .time = latest.time};
        return true;
    }
    if (!lm_commit_check(txn, status)) return false;
    if (txn->erases) drop_deletes(txn);
    return route(txn, info, status);
}

bool lm_commit(lamina_txn *txn, lm_commit_route route, lamina_commit_info *info, lamina_status *status) {
    *info = (lamina_commit_info){0};
    if (!lm_txn_usable(txn, status)) return false;
    if (txn->staging != NULL)
        return lm_fail(status, LAMINA_INVALID, "a stage is finished and published, not committed");
    txn->questions.count = 0;
    txn->next_question = 0;
    lm_writer_move(&txn->writer, LM_WRITING, LM_CHECKING);
    bool ok = run(txn, route, info, status);
    lm_writer_move(&txn->writer, LM_CHECKING, LM_WRITING);
    bool unjudged = !ok && status->code == LAMINA_UNJUDGED;
    if (unjudged && txn->origin == NULL) return false;
    if ((unjudged || (!ok && status->code == LAMINA_CONFLICT)) && lm_engine_holds(txn->engine)) {
        /* The commit that we lost to may not be visible yet. Wait for it, so that a retry starts after it. */
        lamina_status ignored;
        make_visible(txn->engine, lm_catalog_tip(lm_txn_catalog(txn)).version, &ignored);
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
