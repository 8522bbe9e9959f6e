/* Taking staged segments into a write. Each is linked into the store as a pending part of the transaction,
 * and keeps its staged name until the commit is durable; so after a failure or a crash it can be published
 * again, and after a commit its record says that it must not be. */
#include "base/fault.h"
#include "staging/published.h"
#include "store/signals.h"
#include "write/write.h"

#include <inttypes.h>

typedef struct {
    lamina_write *write;
    lamina_txn *txn;
    lm_catalog *catalog;
    const char *const *receipts;
    size_t count;
    lm_segment_name *names;
} publisher;

static const char *table_name(const publisher *self) {
    return self->write->table->snapshot.schema->definition.name;
}

static bool claim(publisher *self, size_t index, lamina_status *status) {
    const char *receipt = self->receipts[index];
    lm_segment_name *name = &self->names[index];
    bool claimed = false;
    if (!lm_receipt_read(self->catalog->env.store, receipt, name, status)) return false;
    if (name->table != self->write->table->id) {
        return lm_fail(status, LAMINA_INVALID, "receipt %s belongs to another table than '%s'", receipt,
                       table_name(self));
    }
    for (size_t i = 0; i < index; i++) {
        if (self->names[i].id == name->id)
            return lm_fail(status, LAMINA_INVALID, "receipt %s is given twice", receipt);
    }
    int *fd = &self->txn->claims_fd;
    return (*fd >= 0 || lm_signals_open(self->txn->engine->directory.root.text, true, fd, status)) &&
           lm_signal_claim(*fd, LM_CLAIM, name->id, &claimed, status) &&
           (claimed || lm_fail(status, LAMINA_CONFLICT, "receipt %s is being published or removed", receipt));
}

static bool has_written(const lamina_txn *txn) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (txn->write_sets.items[i]->now.reach != LM_UNTOUCHED) return true;
    }
    return false;
}

/* Makes the transaction a replay if every segment has been published. */
static bool look_for_replay(publisher *self, lamina_status *status) {
    lamina_commit_info first = {0};
    const char *published = NULL;
    const char *unpublished = NULL;
    for (size_t i = 0; i < self->count; i++) {
        lamina_commit_info commit;
        bool found = false;
        if (!lm_job_find(self->catalog->env.store, LM_KEY(LM_KEY_PUBLISHED, self->names[i].id), &commit,
                         &found, status)) {
            return false;
        }
        if (found) {
            if (published == NULL) first = commit;
            published = self->receipts[i];
        } else {
            unpublished = self->receipts[i];
        }
    }
    if (unpublished != NULL && lamina_txn_replays(self->txn))
        return lm_refuse_finished_job(self->txn->options.job, status);
    if (published == NULL || lamina_txn_replays(self->txn)) return true;
    if (unpublished != NULL || has_written(self->txn)) {
        return lm_fail(status, LAMINA_EXISTS,
                       "receipt %s has been published already, by version %" PRIu64
                       ", but the rest of this transaction has not",
                       published, first.version);
    }
    self->txn->first_commit = first;
    return true;
}

/* The schemas stay while a segment waits, so they tell what has happened however long that was. */
static bool follow_schema(publisher *self, const lm_segment *segment, lamina_status *status) {
    lm_write_set *writes = self->write->writes;
    uint64_t version = self->txn->pin.version;
    const lm_schema *schema = lm_table_schema(self->catalog, writes->table, segment->version);
    if (segment->version > version && schema != writes->base) {
        return lm_fail(status, LAMINA_CONFLICT,
                       "table '%s': the segment has a newer schema than the transaction", table_name(self));
    }
    if (schema != NULL && !lm_schemas_keyed_alike(schema, writes->now.schema)) {
        return lm_fail(status, LAMINA_SCHEMA_CONFLICT,
                       "table '%s': the rows were staged for another primary key or partitioning",
                       table_name(self));
    }
    self->write->statement.may_have_nulls |= schema != writes->now.schema;
    lm_operations operations = {0};
    bool ok = true;
    for (lm_schema_version next = lm_table_next_schema(self->catalog, writes->table, segment->version);
         ok && next.schema != NULL && next.version <= version;
         next = lm_table_next_schema(self->catalog, writes->table, next.version)) {
        operations.count = 0;
        ok = lm_operations_between(schema, next.schema, &operations, status);
        for (size_t i = 0; ok && i < operations.count; i++) {
            ok = lm_write_set_add_rival(writes, operations.items[i], next.version, status);
        }
        schema = next.schema;
    }
    free(operations.items);
    return ok;
}

static bool check_columns(const publisher *self, const lm_layout *layout, lamina_status *status) {
    const lm_schema *schema = self->write->table->snapshot.schema;
    for (size_t i = 0; i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        size_t at = 0;
        bool stored = lm_layout_has(layout, column->declared.id, i, &at);
        if (stored ? lm_column_reads(column, layout->columns[at].type) : !lm_column_needs_a_value(column))
            continue;
        return lm_fail(status, LAMINA_SCHEMA_CONFLICT, "table '%s', column '%s': version %" PRIu64 " %s",
                       table_name(self), column->declared.name,
                       lm_write_set_culprit(self->write->writes, column->declared.id, self->txn->pin.version),
                       stored ? "restored a type that cannot hold the staged rows"
                              : "added it as NOT NULL, and the staged rows lack it");
    }
    return true;
}

static bool take_part(publisher *self, lm_segment *segment, const char *path, lamina_status *status) {
    const lm_env *env = &self->catalog->env;
    if (!lm_segment_verify(segment, path, status)) return false;
    lm_descriptor descriptor = {
        .chunks = segment->chunks, .open = true, .layouts = &segment->layout, .layout_count = 1};
    if (!follow_schema(self, segment, status) || !check_columns(self, segment->layout, status) ||
        !lm_chunks_adopt(env, &descriptor.chunks, path, status)) {
        return false;
    }
    lm_fault_point("publish.adopted");
    return lm_write_adopt(self->write, &descriptor, status);
}

static bool take_segment(publisher *self, size_t index, lamina_status *status) {
    lm_published published = {.name = self->names[index]};
    lm_segment_paths paths;
    lm_segment segment = {0};
    bool ok =
        lm_segment_read_finished(&self->txn->engine->directory, published.name, &paths, &segment, status);
    memcpy(published.job, segment.job, sizeof published.job);
    ok = ok && lm_published_check_job(self->catalog->env.store, &published, status) &&
         (segment.chunks.count == 0 || take_part(self, &segment, paths.part.text, status)) &&
         LM_PUSH(&self->write->published, published, status);
    lm_layout_release(segment.layout);
    return ok || lm_fail_in(status, "receipt %s", self->receipts[index]);
}

static bool publish(publisher *self, lamina_status *status) {
    lamina_write_mode mode = self->write->mode;
    if ((mode != LAMINA_APPEND && mode != LAMINA_OVERWRITE) || self->txn->staging != NULL) {
        return lm_fail(status, LAMINA_INVALID, "only an append or an overwrite can publish");
    }
    if (self->count == 0) return lm_fail(status, LAMINA_INVALID, "there is no receipt to publish");
    bool ok = LM_NEW(self->names, self->count, status);
    for (size_t i = 0; ok && i < self->count; i++) ok = claim(self, i, status);
    ok = ok && lm_fault_point("publish.claimed") && look_for_replay(self, status);
    for (size_t i = 0; ok && !lamina_txn_replays(self->txn) && i < self->count; i++)
        ok = take_segment(self, i, status);
    return ok;
}

lamina_code lamina_write_publish(lamina_write *write, const char *const *receipts, size_t count,
                                 lamina_status *status) {
    lamina_txn *txn = write->table->txn;
    publisher self = {write, txn, lm_txn_catalog(txn), receipts, count, NULL};
    bool ok = lm_write_usable(write, status) && publish(&self, status);
    free(self.names);
    return lm_result(lm_write_goes_on(write, ok), status);
}
