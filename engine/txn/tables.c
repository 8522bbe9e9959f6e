/* The tables as a transaction sees them: the catalog at its version, with its changes on top. */
#include "txn/txn.h"

#include "catalog/forgotten.h"
#include "catalog/graves.h"
#include "lamina_private.h"
#include "txn/job_tables.h"

#include <inttypes.h>

lm_write_set *lm_txn_find_write_set(const lamina_txn *txn, lamina_table_id id) {
    for (size_t i = txn->write_sets.count; i-- > 0;) {
        if (txn->write_sets.items[i]->id == id) return txn->write_sets.items[i];
    }
    return NULL;
}

lm_schema *lm_txn_schema(const lamina_txn *txn, lamina_table_id id) {
    const lm_write_set *writes = lm_txn_find_write_set(txn, id);
    if (writes != NULL) return writes->now.schema;
    return lm_catalog_schema(lm_txn_catalog(txn), id, lm_txn_read_version(txn));
}

const char *lamina_txn_property(const lamina_txn *txn, lamina_table_id table, const char *name) {
    const lm_schema *schema = txn->ended || lm_txn_inherited(txn) ? NULL : lm_txn_schema(txn, table);
    return schema == NULL ? NULL : lm_schema_property(schema, name);
}

lamina_table_id lm_txn_named(const lamina_txn *txn, const char *name) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        const lm_schema *schema = txn->write_sets.items[i]->now.schema;
        if (!schema->dropped && lm_name_equal(schema->definition.name, name))
            return txn->write_sets.items[i]->id;
    }
    const lm_table *table = lm_catalog_named(lm_txn_catalog(txn), name, lm_txn_read_version(txn));
    return table == NULL || lm_txn_find_write_set(txn, table->id) != NULL ? 0 : table->id;
}

bool lm_txn_name_is_free(const lamina_txn *txn, const char *name, lamina_table_id id, lamina_status *status) {
    lamina_table_id holder = lm_txn_named(txn, name);
    return holder == 0 || holder == id ||
           lm_fail(status, LAMINA_EXISTS, "there is already a %s '%s'",
                   lm_txn_schema(txn, holder)->definition.view != NULL ? "view" : "table", name);
}

/* For a table that is buried, newer than the transaction, or unknown. */
static bool recall_schema(const lamina_txn *txn, lamina_table_id id, const lm_schema **schema,
                          lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_table *table = NULL;
    if (!lm_catalog_enter_table(catalog, id, &table, status)) return false;
    *schema = lm_txn_schema(txn, id);
    if (*schema == NULL) {
        lm_status_set(status, LAMINA_NOT_FOUND, "table '%s' did not exist yet at version %" PRIu64,
                      lm_table_schema(catalog, table, UINT64_MAX)->definition.name, txn->pin.version);
    }
    lm_catalog_leave(catalog);
    return *schema != NULL;
}

bool lm_txn_sees(const lamina_txn *txn, lamina_table_id id, bool dropped_too, lamina_status *status) {
    const lm_schema *schema = lm_txn_schema(txn, id);
    if (schema == NULL && !recall_schema(txn, id, &schema, status)) return false;
    return !schema->dropped || dropped_too ||
           lm_fail(status, LAMINA_NOT_FOUND, "table '%s' has been dropped", schema->definition.name);
}

bool lm_txn_note_table(lamina_txn *txn, lamina_table_id id, const char *name, lamina_status *status) {
    if (txn->options.job == NULL) return true;
    if (name == NULL) {
        const lm_schema *schema = lm_txn_schema(txn, id);
        if (schema == NULL) return true; /* The statement itself reports that there is no such table. */
        name = schema->definition.name;
    }
    return lm_job_tables_note(txn, id == 0 ? lm_txn_named(txn, name) : id, name, status);
}

lamina_code lamina_txn_note_table(lamina_txn *txn, lamina_table_id id, const char *name,
                                  lamina_status *status) {
    return lm_result(lm_txn_usable(txn, status) && lm_txn_note_table(txn, id, name, status), status);
}

bool lm_txn_notice_erasures(const lamina_txn *txn, lamina_status *status) {
    return txn->settled || lm_engine_follow_loosely(txn->engine, status);
}

static bool add_write_set(lamina_txn *txn, lamina_table_id id, lm_schema *created, lm_write_set **writes,
                          lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_write_set added = {.id = id, .checked = txn->pin.version};
    if (!lm_txn_note_table(txn, id, created == NULL ? NULL : created->definition.name, status)) return false;
    if (created == NULL) {
        added.table = lm_catalog_table(catalog, id);
        added.base = lm_table_schema(catalog, added.table, txn->pin.version);
        if (!lm_table_rows_at(catalog, added.table, txn->pin.version, &added.base_rows, status)) return false;
    }
    if (!LM_RESERVE(&txn->write_sets, 1, status) ||
        (txn->staging == NULL && !lm_writer_add_table(txn->engine, &txn->writer, id, status)) ||
        (txn->staging == NULL && created == NULL && !lm_notes_add(txn, id, added.base, status)) ||
        !LM_NEW(*writes, 1, status)) {
        return false;
    }
    added.now = (lm_table_state){.schema = lm_schema_hold(created == NULL ? added.base : created),
                                 .view = lm_view_empty(),
                                 .rows = added.base_rows,
                                 .reach = created == NULL ? LM_UNTOUCHED : LM_SHARES_ROWS};
    **writes = added;
    txn->write_sets.items[txn->write_sets.count++] = *writes;
    return true;
}

bool lm_txn_write_set(lamina_txn *txn, lamina_table_id id, lm_schema *created, lm_write_set **writes,
                      lamina_status *status) {
    if (!lm_notes_check(txn, status)) return false;
    *writes = lm_txn_find_write_set(txn, id);
    if (*writes == NULL)
        return lm_txn_notice_erasures(txn, status) && add_write_set(txn, id, created, writes, status);
    return !(*writes)->writing ||
           lm_fail(status, LAMINA_INVALID, "another statement is still writing to table '%s'",
                   (*writes)->now.schema->definition.name);
}

/* A version after the pin's may have been dropped, but a writer keeps all rows that died since it began. */
bool lm_txn_committed_snapshot(const lamina_txn *txn, lm_table *table, lm_snapshot *snapshot,
                               lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    uint64_t version = txn->pin.version;
    if (!lm_table_retains(catalog, table, version, version, status)) return false;
    if (!lm_snapshot_take(snapshot, catalog, table, lm_txn_read_version(txn), status)) return false;
    /* A follower may have learnt meanwhile that the holder dropped the version without knowing of this
     * reader. */
    if (catalog->env.follower == NULL || lm_table_retains(catalog, table, version, version, status))
        return true;
    lm_snapshot_free(snapshot);
    return false;
}

/* An erasure changes what the transaction's version has, but the statements so far may have killed one of its
 * rows. So they stay on the rows that they were made on, until the commit has looked for that. */
bool lm_txn_base_snapshot(const lamina_txn *txn, lm_write_set *writes, lm_snapshot *snapshot,
                          lamina_status *status) {
    if (!lm_txn_committed_snapshot(txn, writes->table, snapshot, status)) return false;
    bool is_erased_since = lm_table_last_erasure(lm_txn_catalog(txn), writes->table) > writes->checked;
    if (is_erased_since && writes->last_seen != NULL) {
        lm_view_release(snapshot->view);
        snapshot->view = lm_view_hold(writes->last_seen);
        snapshot->rows = writes->last_seen_rows;
    } else if (snapshot->view != writes->last_seen) {
        lm_view_release(writes->last_seen);
        writes->last_seen = lm_view_hold(snapshot->view);
    }
    writes->last_seen_rows = snapshot->rows;
    return true;
}

bool lm_txn_snapshot(const lamina_txn *txn, lamina_table_id id, lm_snapshot *snapshot,
                     lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_write_set *writes = lm_txn_find_write_set(txn, id);
    lm_table *table = writes == NULL ? lm_catalog_table(catalog, id) : writes->table;
    uint64_t uncounted = 0; /* Rows that the write set counts, and that are erased from the snapshot. */
    if (table == NULL || (writes != NULL && writes->now.reach == LM_REPLACES_ROWS)) {
        *snapshot = (lm_snapshot){.env = &catalog->env,
                                  .blocks = &catalog->blocks,
                                  .view = lm_view_empty(),
                                  .horizon.commit = lm_txn_read_version(txn)};
    } else if (writes == NULL) {
        return lm_txn_committed_snapshot(txn, table, snapshot, status);
    } else {
        if (!lm_txn_base_snapshot(txn, writes, snapshot, status)) return false;
        uncounted = writes->base_rows - snapshot->rows;
    }
    if (writes == NULL) return true;
    /* The view is held by now, so it has the values of all columns that have not been forgotten yet. */
    if (lm_table_state_did(&writes->now, LAMINA_OP_RESTORE) &&
        !lm_forgotten_refuse(catalog, table, writes->now.schema, status)) {
        lm_snapshot_free(snapshot);
        return false;
    }

    const lm_view *own = writes->now.view;
    lm_view *committed = snapshot->view;
    lm_schema_release(snapshot->schema);
    snapshot->schema = lm_schema_hold(writes->now.schema);
    snapshot->rows = writes->now.rows - uncounted;
    snapshot->shelf = &writes->shelf;
    snapshot->horizon.statement = lm_write_set_next_version(writes) - 1;
    if (own->count == 0) return true;
    bool ok = lm_view_edit(committed, NULL, own->sources, own->count, &snapshot->view, status);
    lm_view_release(committed);
    if (!ok) lm_snapshot_free(snapshot);
    return ok;
}

bool lm_txn_read_set(lamina_txn *txn, lamina_table_id id, lm_read_set **reads, lamina_status *status) {
    *reads = NULL;
    if (!txn->options.serializable && !txn->settled) return true;
    for (size_t i = 0; i < txn->reads.count; i++) {
        if (txn->reads.items[i].table->id == id) *reads = &txn->reads.items[i];
    }
    if (*reads == NULL) {
        const lm_read_set first = {.table = lm_catalog_table(lm_txn_catalog(txn), id)};
        if (first.table == NULL) return true;
        if (!LM_PUSH(&txn->reads, first, status)) return false;
        *reads = &txn->reads.items[txn->reads.count - 1];
    }
    /* A review reads between two checks, so the commits that the first has passed must be compared again. */
    (*reads)->checked = lm_txn_read_version(txn);
    (*reads)->columns = txn->settled;
    return true;
}

/* A table is not buried while a writer is open that began before its drop. */
static bool find_buried(const lamina_txn *txn, const char *name, lamina_table_id *id, lamina_status *status) {
    return txn->pin.may_write ||
           (lm_catalog_recall_name(lm_txn_catalog(txn), name, txn->pin.version, id, status) &&
            (*id == 0 || lm_txn_sees(txn, *id, true, status)));
}

static bool find_named(lamina_txn *txn, const char *name, bool is_view, lamina_table_id *found,
                       lamina_status *status) {
    *found = 0;
    if (!lm_txn_usable(txn, status)) return false;
    lamina_table_id id = lm_txn_named(txn, name);
    if (id == 0 && !find_buried(txn, name, &id, status)) return false;
    if (id == 0)
        return lm_fail(status, LAMINA_NOT_FOUND, "there is no %s '%s'", is_view ? "view" : "table", name);
    if ((lm_txn_schema(txn, id)->definition.view != NULL) != is_view) {
        return lm_fail(status, LAMINA_NOT_FOUND, "'%s' is a %s", name,
                       is_view ? "table, not a view" : "view, not a table: only a query in SQL can read it");
    }
    *found = id;
    return true;
}

lamina_code lamina_find_table(lamina_txn *txn, const char *name, lamina_table_id *table,
                              lamina_status *status) {
    return lm_result(find_named(txn, name, false, table, status), status);
}

lamina_code lamina_find_view(lamina_txn *txn, const char *name, lamina_table_id *view,
                             lamina_status *status) {
    return lm_result(find_named(txn, name, true, view, status), status);
}

void lamina_txn_take_counts(lamina_txn *txn, lamina_commit_info *counts) {
    *counts = (lamina_commit_info){0};
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lamina_commit_info *done = &txn->write_sets.items[i]->done;
        counts->inserted += done->inserted;
        counts->updated += done->updated;
        counts->deleted += done->deleted;
        *done = (lamina_commit_info){0};
    }
}
