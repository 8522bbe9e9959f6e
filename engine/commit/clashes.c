/* Merging turns a transaction into one that began later:
 *
 *   1. It is checked against every commit up to one version, and from then on reads that version.
 *   2. Each write set with a clash is written anew. A clashing update takes the caller's row, and replaces
 *      the newest version of the row instead of the one that it first saw. All else is copied.
 *
 * The commit that follows is an ordinary one, and may find new clashes. */
#include "commit/clashes.h"

#include "base/cast.h"
#include "commit/conflicts.h"
#include "read/feed.h"
#include "write/statement.h"

typedef enum { LOOKING, ASKING, ENDED } clashes_state;

struct lamina_clashes {
    lamina_txn *txn;
    clashes_state state;
    lamina_clash clash;

    lm_write_set *writes; /* That is being written anew, or NULL. The rest belongs to it. */
    lm_schema *schema;    /* Held, since the transaction may end first. */
    lm_snapshot committed;
    lm_feed mine;
    lm_statement rewritten;
    lm_slice slice;
    lm_lookup newest;
    lamina_value *theirs;
    lamina_value *kept;
    char (*rooms)[LAMINA_WIDE_BYTES];
};

static lm_write_set *find_clashing(const lamina_txn *txn) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (txn->write_sets.items[i]->clash != 0) return txn->write_sets.items[i];
    }
    return NULL;
}

bool lm_clashes_check(lamina_txn *txn, lamina_status *status) {
    const lm_write_set *writes = find_clashing(txn);
    if (writes == NULL) return true;
    if (txn->asked_to_merge) return lm_refuse_same_row(writes, writes->clash, status);
    txn->asked_to_merge = true;
    return lm_fail(status, LAMINA_UNJUDGED, "concurrent updates have to be merged");
}

/* ---- 1. Reading a later version ---------------------------------------------------------------------- */

/* Finds a version up to which every write set has been checked, and none further. */
static bool check_up_to_tip(lamina_txn *txn, uint64_t *version, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    for (bool overtaken = true; overtaken;) {
        *version = lm_catalog_tip(catalog).version;
        overtaken = false;
        for (size_t i = 0; i < txn->write_sets.count; i++) {
            lm_write_set *writes = txn->write_sets.items[i];
            if (!lm_write_set_catch_up(writes, catalog, txn->options.serializable, status)) return false;
            overtaken = overtaken || writes->checked > *version;
        }
    }
    return true;
}

static bool move_write_set(lm_write_set *writes, lm_catalog *catalog, uint64_t version,
                           lamina_status *status) {
    writes->reviewed = 0;
    lm_view_release(writes->last_seen); /* It lacks the commits since. */
    writes->last_seen = NULL;
    if (writes->table == NULL) return true;
    if (!lm_table_rows_at(catalog, writes->table, version, &writes->base_rows, status)) return false;
    writes->now.rows = writes->base_rows + writes->counts.inserted - writes->counts.deleted;
    return true;
}

/* Errors: CONFLICT, also if a schema has changed, since the rows of both sides must have the same columns. */
static bool move_on(lamina_txn *txn, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    uint64_t version = 0;
    if (!check_up_to_tip(txn, &version, status)) return false;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        const lm_write_set *writes = txn->write_sets.items[i];
        if (writes->table != NULL && lm_table_schema(catalog, writes->table, version) != writes->base)
            return lm_refuse_same_row(writes, version, status);
    }
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        if (!move_write_set(txn->write_sets.items[i], catalog, version, status)) return false;
    }
    txn->merged_up_to = version;
    /* Only reviews have read, as the transaction is not serializable, and they will be made again. */
    lm_assert(!txn->options.serializable);
    while (txn->reads.count > 0) lm_read_set_free(&txn->reads.items[--txn->reads.count]);
    return true;
}

/* ---- 2. Writing a write set anew --------------------------------------------------------------------- */

static void leave_table(lamina_clashes *self) {
    if (self->writes == NULL) return;
    lm_slice_free(&self->slice);
    lm_statement_free(&self->rewritten);
    lm_feed_free(&self->mine);
    lm_snapshot_free(&self->committed);
    lm_schema_release(self->schema);
    free(self->theirs);
    free(self->kept);
    free(self->rooms);
    *self = (lamina_clashes){.txn = self->txn, .state = self->state};
}

static bool enter_table(lamina_clashes *self, lm_write_set *writes, lamina_status *status) {
    const lm_schema *schema = writes->now.schema;
    const lm_env *env = &lm_txn_catalog(self->txn)->env;
    self->writes = writes;
    self->schema = lm_schema_hold(writes->now.schema);
    self->slice = (lm_slice){.env = env, .schema = schema};
    self->rewritten = (lm_statement){.env = env,
                                     .schema = schema,
                                     .version = LM_PROVISIONAL,
                                     .only_appends = true,
                                     .shelf = &writes->shelf};
    return LM_NEW(self->theirs, schema->width, status) && LM_NEW(self->kept, schema->width, status) &&
           LM_NEW(self->rooms, schema->width, status) &&
           lm_txn_committed_snapshot(self->txn, writes->table, &self->committed, status) &&
           lm_feed_open_own(&self->mine, self->txn, writes, schema, status);
}

static bool finish_table(lamina_clashes *self, lamina_status *status) {
    if (!lm_statement_finish(&self->rewritten, &self->committed, status)) return false;
    lm_write_set *writes = self->writes;
    lm_view_release(writes->now.view);
    writes->now.view = lm_view_hold(self->rewritten.view);
    lm_table_state_hold_number(&writes->now, self->rewritten.highest_number);
    writes->clash = 0;
    leave_table(self);
    return true;
}

/* Follows the row through the updates since the one that ended it at `end`. It is not found if deleted. */
static bool find_newest(lamina_clashes *self, lm_sort_key row, uint64_t end, lamina_status *status) {
    const lm_snapshot *committed = &self->committed;
    while (end != 0) {
        row.address.version = end;
        if (!lm_lookup_sort_key(committed->view, row, &self->newest, status)) return false;
        if (!self->newest.found) return true;
        if (!lm_lookup_end(committed->view, committed->horizon, &self->newest, &end, status)) return false;
    }
    return true;
}

static bool same_key(const lm_schema *schema, const lamina_value *left, const lamina_value *right) {
    for (size_t i = 0; i < schema->definition.key_count; i++) {
        if (!lm_value_identical(&left[schema->key_columns[i]], &right[schema->key_columns[i]])) return false;
    }
    return true;
}

/* Errors: CONFLICT, if either side has deleted the row or changed its key. */
static bool ask(lamina_clashes *self, uint64_t end, lamina_status *status) {
    const lm_schema *schema = self->schema;
    const lamina_change *mine = &self->mine.change;
    if (!find_newest(self, self->mine.before.sort_key, end, status)) return false;
    if (mine->after == NULL || !self->newest.found) return lm_refuse_same_row(self->writes, end, status);
    if (!lm_slice_seek(&self->slice, self->committed.view, &self->newest, status)) return false;
    if (!lm_slice_row(&self->slice, self->newest.position.row, self->theirs, status)) return false;
    if (!same_key(schema, mine->before, mine->after) || !same_key(schema, mine->before, self->theirs))
        return lm_refuse_same_row(self->writes, end, status);
    self->clash = (lamina_clash){&self->writes->base->definition, &schema->definition, mine->before,
                                 mine->after, self->theirs};
    self->state = ASKING;
    return true;
}

/* Copies the transaction's next change, unless it clashes. */
static bool take_change(lamina_clashes *self, lamina_status *status) {
    bool found = false;
    if (!lm_feed_next(&self->mine, &found, status)) return false;
    if (!found) return finish_table(self, status);
    const lamina_change *change = &self->mine.change;
    if (change->before == NULL)
        return lm_statement_write(&self->rewritten, change->row_id, NULL, change->after, status);

    const lm_sort_key *seen = &self->mine.before.sort_key;
    uint64_t end = 0;
    if (!lm_sort_key_end(self->committed.view, self->committed.horizon, *seen, &end, status)) return false;
    if (end != 0) return ask(self, end, status);
    if (change->after == NULL) return lm_statement_delete(&self->rewritten, *seen, status);
    return lm_statement_write(&self->rewritten, change->row_id, seen, change->after, status);
}

static bool keep(lamina_clashes *self, const lamina_value *row, lamina_status *status) {
    const lm_schema *schema = self->schema;
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->definition.columns[i];
        if (!lm_value_convert(&row[i], column->type, &self->kept[i], self->rooms[i], status))
            return lm_fail_in(status, "column '%s' of table '%s'", column->name, schema->definition.name);
    }
    if (!same_key(schema, self->kept, self->theirs))
        return lm_fail(status, LAMINA_INVALID, "a merge cannot change the row's key");
    self->state = LOOKING;
    return lm_statement_write(&self->rewritten, self->mine.change.row_id, &self->newest.sort_key, self->kept,
                              status);
}

/* ---- The handle -------------------------------------------------------------------------------------- */

static void end(lamina_clashes *self) {
    if (self->state == ENDED) return;
    leave_table(self);
    self->state = ENDED;
    self->txn->open_statements--;
}

/* What cannot be merged is left as it is, for the next commit to fail over. */
static lamina_code unless_unmergeable(lamina_status *status) {
    return lm_result(status->code == LAMINA_CONFLICT || status->code == LAMINA_SCHEMA_CONFLICT, status);
}

lamina_code lamina_clashes_open(lamina_txn *txn, lamina_clashes **clashes, lamina_status *status) {
    *clashes = NULL;
    if (!lm_txn_usable(txn, status)) return status->code;
    if (find_clashing(txn) == NULL) return lm_result(true, status);
    if (txn->open_statements > 0)
        return lm_result(lm_fail(status, LAMINA_INVALID, "the clashes are open already"), status);
    if (!move_on(txn, status)) return unless_unmergeable(status);
    if (!LM_NEW(*clashes, 1, status)) return status->code;
    (*clashes)->txn = lm_txn_hold(txn);
    txn->open_statements++;
    return lm_result(true, status);
}

void lamina_clashes_close(lamina_clashes *clashes) {
    if (clashes == NULL || lm_txn_inherited(clashes->txn)) return;
    end(clashes);
    lm_txn_release(clashes->txn);
    free(clashes);
}

lamina_code lamina_clashes_next(lamina_clashes *clashes, const lamina_clash **clash, lamina_status *status) {
    *clash = NULL;
    lamina_txn *txn = clashes->txn;
    if (!lm_txn_usable(txn, status)) return status->code;
    if (clashes->state == ASKING) end(clashes);
    while (clashes->state == LOOKING) {
        lm_write_set *writes = clashes->writes != NULL ? clashes->writes : find_clashing(txn);
        if (writes == NULL) {
            txn->asked_to_merge = false;
            end(clashes);
        } else if (!(clashes->writes == NULL ? enter_table(clashes, writes, status)
                                             : take_change(clashes, status))) {
            end(clashes);
            return unless_unmergeable(status);
        }
    }
    if (clashes->state == ASKING) *clash = &clashes->clash;
    return lm_result(true, status);
}

lamina_code lamina_clashes_keep(lamina_clashes *clashes, const lamina_value *row, size_t count,
                                lamina_status *status) {
    if (!lm_txn_usable(clashes->txn, status)) return status->code;
    if (clashes->state != ASKING || count != clashes->schema->width)
        return lm_result(lm_fail(status, LAMINA_INVALID, "no clash waits for a row of that width"), status);
    if (keep(clashes, row, status)) return lm_result(true, status);
    end(clashes);
    return status->code;
}
