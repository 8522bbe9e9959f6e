/* Going back: both write an ordinary statement, under the old row ids, from a feed of changes. */
#include "read/feed.h"
#include "schema/alter.h"
#include "txn/txn.h"
#include "write/statement.h"

#include <inttypes.h>

static bool begin_going_back(lamina_txn *txn, lamina_table_id table, uint64_t version, lm_write_set **writes,
                             lamina_status *status) {
    if (!lm_txn_write_set(txn, table, NULL, writes, status)) return false;
    const char *name = (*writes)->now.schema->definition.name;
    if ((*writes)->now.reach != LM_UNTOUCHED && (*writes)->now.schema->dropped)
        return lm_fail(status, LAMINA_INVALID, "table '%s' was dropped by this very transaction", name);
    if (version > txn->pin.version) {
        return lm_fail(status, LAMINA_NOT_FOUND, "there is no version %" PRIu64 ": the latest is %" PRIu64,
                       version, txn->pin.version);
    }
    const lm_table *stored = (*writes)->table;
    const lm_schema *past = stored == NULL ? NULL : lm_table_schema(lm_txn_catalog(txn), stored, version);
    if (past == NULL || past->dropped) {
        return lm_fail(status, LAMINA_NOT_FOUND, "table '%s' did not exist at version %" PRIu64, name,
                       version);
    }
    return lm_table_retains(lm_txn_catalog(txn), stored, version, version, status);
}

static bool open_difference(lm_feed *feed, const lamina_txn *txn, const lm_write_set *writes,
                            const lm_schema *schema, uint64_t from, uint64_t to, lamina_status *status) {
    const lm_feed_plan plan = {lm_txn_catalog(txn), writes->table, schema, LAMINA_NET_CHANGE, from, to};
    return lm_feed_open(feed, &plan, status);
}

static lm_statement start_statement(const lamina_txn *txn, lm_write_set *writes, const lm_schema *schema) {
    return (lm_statement){.env = &lm_txn_catalog(txn)->env,
                          .schema = schema,
                          .version = lm_write_set_next_version(writes),
                          .shelf = &writes->shelf,
                          .only_appends = true};
}

/* Makes a row what the feed's change leads to. It is now at `present`, if the change has a `before`. */
static bool write_change(lm_statement *statement, const lm_feed *feed, const lm_sort_key *present,
                         lamina_status *status) {
    const lamina_change *change = &feed->change;
    if (change->after == NULL) return lm_statement_delete(statement, *present, status);
    return lm_statement_write(statement, change->row_id, change->before == NULL ? NULL : present,
                              change->after, status);
}

static bool restore_rows(const lamina_txn *txn, lm_write_set *writes, const lm_schema *schema,
                         uint64_t version, lamina_status *status) {
    lm_statement statement = start_statement(txn, writes, schema);
    lm_feed feed;
    bool ok = open_difference(&feed, txn, writes, schema, txn->pin.version, version, status);
    for (bool found = true; ok && found;) {
        ok = lm_feed_next(&feed, &found, status) &&
             (!found || feed.equal || write_change(&statement, &feed, &feed.before.sort_key, status));
    }
    ok = ok && lm_statement_finish(&statement, NULL, status);
    if (ok) lm_write_set_forget_rows(writes); /* The statement was made from the committed rows. */
    ok = ok && lm_statement_apply(&statement, writes, false, status);
    lm_feed_free(&feed);
    lm_statement_free(&statement);
    return ok;
}

lamina_code lamina_restore(lamina_txn *txn, lamina_table_id table, uint64_t version, lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(lm_txn_note_table(txn, table, NULL, status), status);
    lm_write_set *writes = NULL;
    lm_schema *schema = NULL;
    if (!lm_txn_sees(txn, table, true, status)) return status->code;
    if (!begin_going_back(txn, table, version, &writes, status)) return status->code;
    if (!lm_txn_name_is_free(txn, writes->now.schema->definition.name, table, status)) return status->code;
    const lm_schema *past = lm_table_schema(lm_txn_catalog(txn), writes->table, version);
    if (!lm_schema_restore(writes->now.schema, past, &schema, status)) return status->code;
    bool ok = restore_rows(txn, writes, schema, version, status);
    if (ok) {
        lm_schema_release(writes->now.schema);
        writes->now.schema = lm_schema_hold(schema);
        lm_table_state_note(&writes->now, LAMINA_OP_RESTORE);
    }
    lm_schema_release(schema);
    return lm_result(ok, status);
}

typedef struct {
    uint64_t version;
    lm_feed undo;  /* From the commit back to the version before it. */
    lm_feed since; /* From the commit to the present. Both go by row id. */
    bool since_goes_on;
    lm_statement statement;
} reversal;

static bool refuse_revert(const reversal *self, const char *what, uint64_t by, lamina_status *status) {
    return lm_fail(status, LAMINA_CONFLICT,
                   "cannot revert version %" PRIu64 " of table '%s': version %" PRIu64
                   " has changed %s since",
                   self->version, self->statement.schema->definition.name, by, what);
}

static bool undo_change(reversal *self, lamina_status *status) {
    const lamina_change *undo = &self->undo.change;
    const lm_schema *schema = self->statement.schema;
    while (self->since_goes_on && self->since.change.row_id < undo->row_id) {
        if (!lm_feed_next(&self->since, &self->since_goes_on, status)) return false;
    }
    bool rewritten = self->since_goes_on && self->since.change.row_id == undo->row_id;
    if (rewritten && !self->since.equal)
        return refuse_revert(self, "one of its rows", self->since.change.version, status);
    if (self->undo.equal) return true;
    for (size_t i = 0; undo->after != NULL && i < schema->width; i++) {
        if (lm_is_null(&undo->after[i]) || lm_type_equal(undo->after[i].type, lm_schema_type_at(schema, i)))
            continue;
        return lm_fail(status, LAMINA_CONFLICT,
                       "cannot revert version %" PRIu64 ": column '%s' has had its type taken back",
                       self->version, lm_schema_name_at(schema, i));
    }
    return write_change(&self->statement, &self->undo,
                        rewritten ? &self->since.after.sort_key : &self->undo.before.sort_key, status);
}

static bool check_revertible(const lamina_txn *txn, const lm_write_set *writes, uint64_t version,
                             lamina_status *status) {
    if (writes->now.reach != LM_UNTOUCHED) {
        return lm_fail(status, LAMINA_INVALID, "a revert must be the transaction's first write to table '%s'",
                       writes->now.schema->definition.name);
    }
    lm_table_commit record;
    return lm_table_commit_at(lm_txn_catalog(txn)->env.store, writes->id, version, &record, status) &&
           (record.commit.version == version ||
            lm_fail(status, LAMINA_NOT_FOUND, "version %" PRIu64 " is not a commit to table '%s'", version,
                    writes->now.schema->definition.name));
}

static bool revert_rows(const lamina_txn *txn, lm_write_set *writes, uint64_t version,
                        lamina_status *status) {
    const lm_schema *schema = writes->now.schema;
    reversal self = {
        .version = version, .since_goes_on = true, .statement = start_statement(txn, writes, schema)};
    lm_snapshot before = {0};
    self.statement.has_new_keys = true;
    bool ok = open_difference(&self.undo, txn, writes, schema, version, version - 1, status) &&
              open_difference(&self.since, txn, writes, schema, version, txn->pin.version, status);
    for (bool found = true; ok && found;) {
        ok = lm_feed_next(&self.undo, &found, status) && (!found || undo_change(&self, status));
    }
    ok = ok && lm_txn_snapshot(txn, writes->id, &before, status) &&
         lm_statement_finish(&self.statement, &before, status) &&
         lm_statement_apply(&self.statement, writes, false, status);
    if (!ok && self.statement.repeated_key.size > 0) {
        status->code = LAMINA_CONFLICT;
        lm_status_prefix(status, "cannot revert version %" PRIu64, version);
    }
    /* A row that comes back has no kill, by which another revert of the same commit would be noticed. */
    if (ok && self.statement.births > self.statement.deaths - self.statement.deletes)
        lm_table_state_reach(&writes->now, LM_OWNS_ROWS);
    lm_snapshot_free(&before);
    lm_feed_free(&self.undo);
    lm_feed_free(&self.since);
    lm_statement_free(&self.statement);
    return ok;
}

lamina_code lamina_revert(lamina_txn *txn, lamina_table_id table, uint64_t version, lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(lm_txn_note_table(txn, table, NULL, status), status);
    lm_write_set *writes = NULL;
    bool ok = lm_txn_sees(txn, table, false, status) &&
              begin_going_back(txn, table, version, &writes, status) &&
              check_revertible(txn, writes, version, status) && revert_rows(txn, writes, version, status);
    if (ok) lm_table_state_note(&writes->now, LAMINA_OP_REVERT);
    return lm_result(ok, status);
}
