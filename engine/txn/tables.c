/* The tables as a transaction sees them: the catalog at its version, with its changes on top. */
#include "txn/txn.h"

#include <inttypes.h>

lm_change *lm_txn_find_change(const lamina_txn *txn, lamina_table_id id) {
    for (size_t i = txn->changes.count; i-- > 0;) {
        if (txn->changes.items[i]->id == id) return txn->changes.items[i];
    }
    return NULL;
}

lm_schema *lm_txn_schema(const lamina_txn *txn, lamina_table_id id) {
    const lm_change *change = lm_txn_find_change(txn, id);
    if (change != NULL) return change->now.schema;
    const lm_table *table = lm_catalog_table(lm_txn_catalog(txn), id);
    return table == NULL ? NULL : lm_table_schema(lm_txn_catalog(txn), table, txn->pin.version);
}

lamina_table_id lm_txn_named(const lamina_txn *txn, const char *name) {
    for (size_t i = 0; i < txn->changes.count; i++) {
        const lm_schema *schema = txn->changes.items[i]->now.schema;
        if (!schema->dropped && lm_name_equal(schema->definition.name, name))
            return txn->changes.items[i]->id;
    }
    const lm_table *table = lm_catalog_named(lm_txn_catalog(txn), name, txn->pin.version);
    return table == NULL || lm_txn_find_change(txn, table->id) != NULL ? 0 : table->id;
}

bool lm_txn_name_is_free(const lamina_txn *txn, const char *name, lamina_table_id id, lamina_status *status) {
    lamina_table_id holder = lm_txn_named(txn, name);
    return holder == 0 || holder == id ||
           lm_fail(status, LAMINA_EXISTS, "there is already a table '%s'", name);
}

bool lm_txn_sees(const lamina_txn *txn, lamina_table_id id, bool dropped_too, lamina_status *status) {
    const lm_schema *schema = lm_txn_schema(txn, id);
    if (schema != NULL) {
        return !schema->dropped || dropped_too ||
               lm_fail(status, LAMINA_NOT_FOUND, "table '%s' has been dropped", schema->definition.name);
    }
    const lm_table *table = lm_catalog_table(lm_txn_catalog(txn), id);
    if (table == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "the table was never committed");
    return lm_fail(status, LAMINA_NOT_FOUND, "table '%s' did not exist yet at version %" PRIu64,
                   lm_table_schema(lm_txn_catalog(txn), table, UINT64_MAX)->definition.name,
                   txn->pin.version);
}

static bool add_change(lamina_txn *txn, lamina_table_id id, lm_schema *created, lm_change **change,
                       lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_change added = {.id = id, .checked = txn->pin.version};
    if (created == NULL) {
        added.table = lm_catalog_table(catalog, id);
        added.base = lm_table_schema(catalog, added.table, txn->pin.version);
        if (!lm_table_rows_at(catalog, added.table, txn->pin.version, &added.base_rows, status)) return false;
    }
    if (!LM_RESERVE(&txn->changes, 1, status) ||
        (txn->staging == NULL && !lm_writer_add_table(txn->engine, &txn->writer, id, status)) ||
        !LM_NEW(*change, 1, status)) {
        return false;
    }
    added.now = (lm_table_state){.schema = lm_schema_hold(created == NULL ? added.base : created),
                                 .view = lm_view_empty(),
                                 .rows = added.base_rows,
                                 .written = created != NULL};
    **change = added;
    txn->changes.items[txn->changes.count++] = *change;
    return true;
}

bool lm_txn_change(lamina_txn *txn, lamina_table_id id, lm_schema *created, lm_change **change,
                   lamina_status *status) {
    *change = lm_txn_find_change(txn, id);
    if (*change == NULL) return add_change(txn, id, created, change, status);
    return !(*change)->writing ||
           lm_fail(status, LAMINA_INVALID, "another statement is still writing to table '%s'",
                   (*change)->now.schema->definition.name);
}

bool lm_txn_snapshot(const lamina_txn *txn, lamina_table_id id, lm_snapshot *snapshot,
                     lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    const lm_change *change = lm_txn_find_change(txn, id);
    lm_table *table = change == NULL ? lm_catalog_table(catalog, id) : change->table;
    if (table == NULL || (change != NULL && change->now.replaces)) {
        *snapshot =
            (lm_snapshot){.catalog = catalog, .view = lm_view_empty(), .horizon.commit = txn->pin.version};
    } else if (!lm_snapshot_take(snapshot, catalog, table, txn->pin.version, status)) {
        return false;
    }
    if (change == NULL) return true;

    const lm_view *own = change->now.view;
    lm_view *committed = snapshot->view;
    lm_schema_release(snapshot->schema);
    snapshot->schema = lm_schema_hold(change->now.schema);
    snapshot->rows = change->now.rows;
    snapshot->horizon.statement = lm_change_next_version(change) - 1;
    if (own->count == 0) return true;
    bool ok = lm_view_edit(committed, NULL, own->sources, own->count, &snapshot->view, status);
    lm_view_release(committed);
    if (!ok) lm_snapshot_free(snapshot);
    return ok;
}

bool lm_txn_reads(lamina_txn *txn, lamina_table_id id, lm_reads **reads, lamina_status *status) {
    *reads = NULL;
    if (!txn->options.serializable) return true;
    for (size_t i = 0; i < txn->reads.count; i++) {
        if (txn->reads.items[i].table->id == id) *reads = &txn->reads.items[i];
    }
    const lm_reads first = {.table = lm_catalog_table(lm_txn_catalog(txn), id), .checked = txn->pin.version};
    if (*reads != NULL || first.table == NULL) return true;
    if (!LM_PUSH(&txn->reads, first, status)) return false;
    *reads = &txn->reads.items[txn->reads.count - 1];
    return true;
}

lamina_code lamina_find_table(lamina_txn *txn, const char *name, lamina_table_id *table,
                              lamina_status *status) {
    *table = 0;
    if (!lm_txn_usable(txn, status)) return status->code;
    *table = lm_txn_named(txn, name);
    return lm_result(*table != 0 || lm_fail(status, LAMINA_NOT_FOUND, "there is no table '%s'", name),
                     status);
}

typedef LM_LIST(lamina_table_entry) table_entries;

static bool list_table(const lamina_txn *txn, lamina_table_id id, table_entries *list,
                       lamina_status *status) {
    const lm_schema *schema = lm_txn_schema(txn, id);
    const lm_change *change = lm_txn_find_change(txn, id);
    if (schema == NULL) return true;
    const lamina_table_entry entry = {id, &schema->definition, schema->dropped,
                                      change != NULL && change->now.written};
    return LM_PUSH(list, entry, status);
}

lamina_code lamina_list_tables(lamina_txn *txn, lamina_table_entry **entries, size_t *count,
                               lamina_status *status) {
    table_entries list = {0};
    bool ok = lm_txn_usable(txn, status);
    for (const lm_table *table = NULL;
         ok && (table = lm_catalog_next_table(lm_txn_catalog(txn), table == NULL ? 0 : table->id)) != NULL;) {
        ok = list_table(txn, table->id, &list, status);
    }
    /* Ids are given out in order, so a table made here comes after all that the transaction sees. */
    for (size_t i = 0; ok && i < txn->changes.count; i++) {
        const lm_change *change = txn->changes.items[i];
        if (change->table == NULL && !change->now.schema->dropped)
            ok = list_table(txn, change->id, &list, status);
    }
    if (!ok) free(list.items);
    *entries = ok ? list.items : NULL;
    *count = ok ? list.count : 0;
    return lm_result(ok, status);
}
