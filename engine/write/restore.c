/* Going back: both write an ordinary statement, under the old row ids, from a feed of changes. */
#include "catalog/reverts.h"
#include "lamina_history.h"
#include "part/ordered.h"
#include "read/feed.h"
#include "schema/alter.h"
#include "write/numbering.h"
#include "write/statement.h"

#include <inttypes.h>
#include <stdio.h>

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
    const lm_feed_plan plan = {lm_txn_catalog(txn), writes->table, schema,
                               LAMINA_NET_CHANGE,   .from = from,  .to = to};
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
    /* Under another key or partitioning no row can stay, and none is in both versions. */
    const bool replaces = !lm_schemas_keyed_alike(writes->base, schema);
    lm_statement statement = start_statement(txn, writes, schema);
    lm_feed feed;
    bool ok = open_difference(&feed, txn, writes, schema, txn->pin.version, version, status);
    for (bool found = true; ok && found;) {
        ok = lm_feed_next(&feed, &found, status);
        if (!ok || !found || feed.equal || (replaces && feed.change.after == NULL)) continue;
        ok = write_change(&statement, &feed, &feed.before.sort_key, status);
    }
    ok = ok && lm_statement_finish(&statement, NULL, status);
    if (ok) lm_write_set_forget_rows(writes); /* The statement was made from the committed rows. */
    ok = ok && lm_statement_apply(&statement, writes, replaces, status);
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
    bool ok = lm_resume_numbering(txn, writes, schema, status) &&
              restore_rows(txn, writes, schema, version, status);
    if (ok) {
        lm_schema_release(writes->now.schema);
        writes->now.schema = lm_schema_hold(schema);
        lm_table_state_note(&writes->now, LAMINA_OP_RESTORE);
        writes->now.reverted = 0;
    }
    lm_schema_release(schema);
    return lm_result(ok, status);
}

/* A row of the commit that is reverted. */
typedef struct {
    uint64_t row_id;
    uint64_t holder; /* The other row that now has the key which this one would get back, or 0. */
    size_t waiter;   /* The place, plus 1, of the row whose holder this one is, or 0. */
    bool comes_back;
    bool goes;
    bool stays;  /* It cannot be undone. */
    bool counts; /* As a changed row: one that an overwrite has replaced by its like counts only once. */
} suspect;

typedef struct {
    const lamina_txn *txn;
    lm_write_set *writes;
    uint64_t version;
    lm_snapshot before;
    lm_feed undo;   /* From the commit back to the version before it. */
    lm_feed since;  /* From the commit to the present. Both go by row id. */
    size_t place;   /* How many changes of `undo` came before the present one. */
    bool rewritten; /* `since` is on the same row. */
    lm_statement statement;
    bool is_blocked;           /* By a row that has changed, or a key that is taken. */
    LM_LIST(suspect) suspects; /* Only then: one for each change of `undo`. */
    uint64_t changed;
    lm_buffer key;
    lm_buffer examples;
    unsigned example_count;
} reversal;

typedef bool (*undo_visitor)(reversal *self, lamina_status *status);

static bool visit_undo(reversal *self, undo_visitor visitor, lamina_status *status) {
    const lm_schema *schema = self->before.schema;
    const lamina_txn *txn = self->txn;
    bool found = true;
    bool since_goes_on = true;
    bool ok =
        open_difference(&self->undo, txn, self->writes, schema, self->version, self->version - 1, status) &&
        open_difference(&self->since, txn, self->writes, schema, self->version, txn->pin.version, status);
    for (self->place = 0; ok && (ok = lm_feed_next(&self->undo, &found, status)) && found; self->place++) {
        uint64_t row_id = self->undo.change.row_id;
        while (ok && since_goes_on && self->since.change.row_id < row_id)
            ok = lm_feed_next(&self->since, &since_goes_on, status);
        self->rewritten = since_goes_on && self->since.change.row_id == row_id;
        ok = ok && visitor(self, status);
    }
    lm_feed_free(&self->undo);
    lm_feed_free(&self->since);
    return ok;
}

static bool has_changed(const reversal *self) {
    return self->rewritten && !self->since.equal;
}

static bool undo_change(reversal *self, lamina_status *status) {
    const lamina_change *undo = &self->undo.change;
    const lm_schema *schema = self->statement.schema;
    if (self->suspects.count > 0 && self->suspects.items[self->place].stays) return true;
    if (has_changed(self)) {
        self->is_blocked = true;
        return lm_fail(status, LAMINA_CONFLICT, "a row has changed");
    }
    if (self->undo.equal) return true;
    for (size_t i = 0; undo->after != NULL && i < schema->width; i++) {
        if (lm_is_null(&undo->after[i]) || lm_type_equal(undo->after[i].type, lm_schema_type_at(schema, i)))
            continue;
        return lm_fail(status, LAMINA_CONFLICT,
                       "cannot revert version %" PRIu64 ": column '%s' has had its type taken back",
                       self->version, lm_schema_name_at(schema, i));
    }
    return write_change(&self->statement, &self->undo,
                        self->rewritten ? &self->since.after.sort_key : &self->undo.before.sort_key, status);
}

static bool write_undo(reversal *self, lamina_status *status) {
    lm_statement *statement = &self->statement;
    *statement = start_statement(self->txn, self->writes, self->before.schema);
    statement->has_new_keys = true;
    bool ok = visit_undo(self, undo_change, status) &&
              lm_statement_finish(statement, &self->before, status) &&
              lm_statement_apply(statement, self->writes, false, status);
    if (!ok && statement->repeated_key.size > 0) {
        self->is_blocked = true;
        status->code = LAMINA_CONFLICT;
        lm_status_prefix(status, "cannot revert version %" PRIu64, self->version);
    }
    /* A row that comes back has no kill, by which another revert of the same commit would be noticed. */
    if (ok && statement->births > statement->deaths - statement->deletes)
        lm_table_state_reach(&self->writes->now, LM_OWNS_ROWS);
    lm_statement_free(statement);
    return ok;
}

static bool encode_key(reversal *self, const lamina_value *row, lamina_status *status) {
    const lm_schema *schema = self->before.schema;
    return lm_encode_key(&self->key, row, schema->key_columns, schema->definition.key_count, status);
}

static bool add_suspect(reversal *self, lamina_status *status) {
    const lamina_change *undo = &self->undo.change;
    suspect row = {.row_id = undo->row_id,
                   .comes_back = undo->before == NULL,
                   .goes = undo->after == NULL,
                   .stays = has_changed(self),
                   .counts = true};
    lm_lookup holder = {0};
    if (!row.stays && !row.goes && self->before.schema->definition.key_count > 0 &&
        !(encode_key(self, undo->after, status) &&
          lm_lookup_key(self->before.view, self->before.horizon, lm_buffer_bytes(&self->key), &holder,
                        status))) {
        return false;
    }
    if (holder.found && holder.sort_key.address.row_id != row.row_id)
        row.holder = holder.sort_key.address.row_id;
    return LM_PUSH(&self->suspects, row, status);
}

static int compare_suspect(const void *sought, const void *row) {
    uint64_t left = *(const uint64_t *)sought;
    uint64_t right = ((const suspect *)row)->row_id;
    return (left > right) - (left < right);
}

/* A row can have its key back only if the row that has it now is undone too. */
static void find_those_that_stay(reversal *self) {
    suspect *rows = self->suspects.items;
    size_t count = self->suspects.count;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].holder == 0) continue;
        suspect *holder = bsearch(&rows[i].holder, rows, count, sizeof *rows, compare_suspect);
        if (holder == NULL) {
            rows[i].stays = true;
        } else {
            holder->waiter = i + 1;
            rows[i].counts = !(rows[i].comes_back && holder->goes);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t next = rows[i].stays ? rows[i].waiter : 0; next != 0 && !rows[next - 1].stays;
             next = rows[next - 1].waiter) {
            rows[next - 1].stays = true;
        }
    }
    for (size_t i = 0; i < count; i++) self->changed += rows[i].stays && rows[i].counts;
}

enum { MOST_EXAMPLES = 3 };

static bool add_example(reversal *self, lamina_status *status) {
    const lamina_change *undo = &self->undo.change;
    const suspect *row = &self->suspects.items[self->place];
    if (!row->stays || !row->counts || self->example_count == MOST_EXAMPLES) return true;
    if (self->example_count++ > 0) lm_put(&self->examples, "; ", 2);
    if (self->before.schema->definition.key_count == 0) {
        char text[LAMINA_TEXT_SIZE];
        lm_put(&self->examples, text,
               (size_t)snprintf(text, sizeof text, "ROW__ID = %" PRIu64, undo->row_id));
        return true;
    }
    if (!encode_key(self, undo->before != NULL ? undo->before : undo->after, status)) return false;
    lm_describe_key(&self->examples, self->before.schema, lm_buffer_bytes(&self->key));
    return true;
}

static bool refuse_revert(reversal *self, lamina_status *status) {
    if (!visit_undo(self, add_example, status)) return false;
    lm_put_byte(&self->examples, 0);
    return lm_buffer_ok(&self->examples, status) &&
           lm_fail(status, LAMINA_CONFLICT,
                   "cannot revert version %" PRIu64 " of table '%s': %" PRIu64 " %s changed since (%s%s)",
                   self->version, self->before.schema->definition.name, self->changed,
                   self->changed == 1 ? "row has" : "rows have", self->examples.data,
                   self->changed > MOST_EXAMPLES ? "; ..." : "");
}

/* False unless the table had its present key and partitioning at that version. One that has been dropped is
 * refused later, as such. */
static bool had_present_key(const lamina_txn *txn, const lm_write_set *writes, uint64_t version) {
    const lm_schema *then = lm_table_schema(lm_txn_catalog(txn), writes->table, version);
    return then == NULL || lm_schema_is_bare(then) || lm_schemas_keyed_alike(then, writes->base);
}

/* The rows would come back without their values, in a column that looks like the one that had them. */
static bool check_columns_stayed(const lamina_txn *txn, const lm_write_set *writes, uint64_t version,
                                 lamina_status *status) {
    const lm_schema *before = lm_table_schema(lm_txn_catalog(txn), writes->table, version - 1);
    const lm_schema *after = lm_table_schema(lm_txn_catalog(txn), writes->table, version);
    for (size_t i = 0; before != NULL && i < before->width; i++) {
        const lamina_column *column = &before->columns[i].declared;
        lamina_status absent;
        size_t place = 0;
        if (lm_schema_column(after, column->id) != NULL ||
            !lm_schema_find(after, column->name, &place, &absent))
            continue;
        return lm_fail(status, LAMINA_CONFLICT,
                       "cannot revert version %" PRIu64
                       ": it replaced column '%s' of table '%s'; restore the table instead",
                       version, column->name, writes->now.schema->definition.name);
    }
    return true;
}

static bool check_revertible(const lamina_txn *txn, const lm_write_set *writes, uint64_t version,
                             lamina_status *status) {
    if (writes->now.reach != LM_UNTOUCHED) {
        return lm_fail(status, LAMINA_INVALID, "a revert must be the transaction's first write to table '%s'",
                       writes->now.schema->definition.name);
    }
    if (!had_present_key(txn, writes, version) || !had_present_key(txn, writes, version - 1)) {
        return lm_fail(status, LAMINA_CONFLICT,
                       "cannot revert version %" PRIu64
                       ": table '%s' has had its primary key or partitioning replaced; restore it instead",
                       version, writes->now.schema->definition.name);
    }
    lm_table_commit record;
    if (!lm_table_commit_at(lm_txn_catalog(txn)->env.store, writes->id, version, &record, status))
        return false;
    if (record.commit.version != version) {
        return lm_fail(status, LAMINA_NOT_FOUND, "version %" PRIu64 " is not a commit to table '%s'", version,
                       writes->now.schema->definition.name);
    }
    return record.commit.updated + record.commit.deleted == 0 ||
           check_columns_stayed(txn, writes, version, status);
}

/* Most reverts meet no obstacle, and those need no list of their rows. */
static bool revert_rows(const lamina_txn *txn, lm_write_set *writes, uint64_t version, uint64_t *skipped,
                        lamina_status *status) {
    reversal self = {.txn = txn, .writes = writes, .version = version};
    if (!lm_txn_snapshot(txn, writes->id, &self.before, status)) return false;
    bool ok = write_undo(&self, status);
    if (!ok && self.is_blocked && visit_undo(&self, add_suspect, status)) {
        find_those_that_stay(&self);
        ok = skipped == NULL && self.changed > 0 ? refuse_revert(&self, status) : write_undo(&self, status);
    }
    if (ok && skipped != NULL) *skipped = self.changed;
    lm_snapshot_free(&self.before);
    free(self.suspects.items);
    lm_buffer_free(&self.key);
    lm_buffer_free(&self.examples);
    return ok;
}

/* Changed rows are a conflict if `skipped` is NULL. */
static lamina_code revert(lamina_txn *txn, lamina_table_id table, uint64_t version, uint64_t *skipped,
                          lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(lm_txn_note_table(txn, table, NULL, status), status);
    lm_write_set *writes = NULL;
    bool ok =
        lm_txn_sees(txn, table, false, status) && begin_going_back(txn, table, version, &writes, status) &&
        check_revertible(txn, writes, version, status) && revert_rows(txn, writes, version, skipped, status);
    if (ok) {
        lm_table_state_note(&writes->now, LAMINA_OP_REVERT);
        writes->now.reverted = version;
    }
    return lm_result(ok, status);
}

lamina_code lamina_revert(lamina_txn *txn, lamina_table_id table, uint64_t version, lamina_status *status) {
    return revert(txn, table, version, NULL, status);
}

lamina_code lamina_revert_unchanged(lamina_txn *txn, lamina_table_id table, uint64_t version,
                                    uint64_t *skipped, lamina_status *status) {
    *skipped = 0;
    return revert(txn, table, version, skipped, status);
}

lamina_code lamina_find_revert(lamina_db *db, uint64_t version, uint64_t *by, lamina_status *status) {
    lamina_txn *txn = NULL;
    *by = 0;
    if (lamina_begin_read(db, NULL, &txn, status) != LAMINA_OK) return status->code;
    bool ok = lm_revert_find(lm_txn_catalog(txn)->env.store, version, by, status);
    lamina_txn_close(txn);
    return lm_result(ok, status);
}
