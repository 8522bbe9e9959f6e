/* Reading a table by key or by address. */
#include "lamina_private.h"
#include "part/ordered.h"
#include "read/handles.h"

/* Takes the snapshot over, even if it fails. */
static bool open_on(lamina_txn *txn, lamina_table_id id, lm_snapshot *snapshot, lamina_table **table,
                    lamina_status *status) {
    lm_read_set *reads = NULL;
    /* A review has read the table's columns as soon as it opens it. */
    if ((txn->settled && !lm_txn_read_set(txn, id, &reads, status)) || !LM_NEW(*table, 1, status)) {
        lm_snapshot_free(snapshot);
        return false;
    }
    **table = (lamina_table){.references = 1,
                             .txn = lm_txn_hold(txn),
                             .id = id,
                             .snapshot = *snapshot,
                             .slice = {.env = &lm_txn_catalog(txn)->env, .schema = snapshot->schema}};
    return true;
}

lamina_code lamina_table_open(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                              lamina_status *status) {
    lm_snapshot snapshot;
    *table = NULL;
    bool ok = lm_txn_usable(txn, status) && lm_txn_notice_erasures(txn, status) &&
              lm_txn_sees(txn, id, false, status) && lm_txn_snapshot(txn, id, &snapshot, status) &&
              open_on(txn, id, &snapshot, table, status);
    return lm_result(ok, status);
}

lamina_code lamina_table_open_before(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                                     lamina_status *status) {
    *table = NULL;
    if (!lm_txn_usable(txn, status)) return status->code;
    lm_write_set *writes = lm_txn_find_write_set(txn, id);
    if (writes == NULL) return lamina_table_open(txn, id, table, status);
    if (writes->base == NULL || writes->base->dropped) {
        return lm_result(lm_fail(status, LAMINA_NOT_FOUND, "table '%s' did not exist before this transaction",
                                 writes->now.schema->definition.name),
                         status);
    }
    lm_snapshot snapshot;
    bool ok =
        lm_txn_base_snapshot(txn, writes, &snapshot, status) && open_on(txn, id, &snapshot, table, status);
    return lm_result(ok, status);
}

lamina_code lamina_table_open_stored(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                                     lamina_status *status) {
    *table = NULL;
    if (!lm_txn_usable(txn, status) || !lm_txn_sees(txn, id, true, status)) return status->code;
    if (txn->write_sets.count > 0 && !txn->erases)
        return lm_result(lm_fail(status, LAMINA_INVALID, "an erasure cannot be part of a transaction"),
                         status);
    const lm_stored *stored = NULL;
    lm_table *committed = lm_catalog_table(lm_txn_catalog(txn), id);
    if (!lm_stored_open(&txn->stored, txn->engine, committed, txn->pin.version, &stored, status))
        return status->code;
    lm_snapshot snapshot = stored->snapshot;
    lm_schema_hold(snapshot.schema);
    lm_view_hold(snapshot.view);
    return lm_result(open_on(txn, id, &snapshot, table, status), status);
}

lamina_table *lm_table_hold(lamina_table *table) {
    table->references++;
    return table;
}

void lamina_table_close(lamina_table *table) {
    if (table == NULL || lm_txn_inherited(table->txn) || --table->references > 0) return;
    lm_slice_free(&table->slice);
    lm_view_release(table->fetched_from);
    free(table->row);
    free(table->rooms);
    lm_buffer_free(&table->key);
    lm_snapshot_free(&table->snapshot);
    lm_txn_release(table->txn);
    free(table);
}

const lamina_definition *lamina_table_definition(const lamina_table *table) {
    return &table->snapshot.schema->definition;
}

uint64_t lamina_table_definition_id(const lamina_table *table) {
    return table->snapshot.schema->serial;
}

lamina_txn *lamina_table_txn(const lamina_table *table) {
    return table->txn;
}

uint64_t lamina_table_rows(const lamina_table *table) {
    return table->snapshot.rows;
}

lamina_code lamina_table_column(const lamina_table *table, const char *name, size_t *index,
                                lamina_status *status) {
    return lm_result(lm_schema_find(table->snapshot.schema, name, index, status), status);
}

bool lm_table_note_read(lamina_table *table, const lamina_filter *filter, lamina_status *status) {
    lm_read_set *reads = NULL;
    return lm_txn_read_set(table->txn, table->id, &reads, status) &&
           (reads == NULL || lm_read_set_add_filter(reads, table->snapshot.schema, filter, status));
}

static bool prepare_row(lamina_table *table, lamina_status *status) {
    return lm_txn_usable(table->txn, status) &&
           (table->row != NULL || LM_NEW(table->row, table->snapshot.schema->width, status));
}

static bool read_row(lamina_table *table, const lm_view *view, const lm_lookup *lookup,
                     const lamina_value **row, lamina_status *status) {
    if (!lookup->found) return true;
    if (!lm_slice_seek(&table->slice, view, lookup, status) ||
        !lm_slice_row(&table->slice, lookup->position.row, table->row, status)) {
        return false;
    }
    *row = table->row;
    return true;
}

/* `*possible` is false for a key that no row can have, such as NULL, or 1.5 in a column of integers. */
static bool encode_key(lamina_table *table, const lamina_value *key, size_t count, bool *possible,
                       lamina_status *status) {
    const lm_schema *schema = table->snapshot.schema;
    const lamina_definition *definition = &schema->definition;
    if (definition->key_count == 0) {
        return lm_fail(status, LAMINA_INVALID, "table '%s' has no primary key", definition->name);
    }
    if (count != definition->key_count) {
        return lm_fail(status, LAMINA_INVALID, "the key of table '%s' has %zu column%s, not %zu",
                       definition->name, definition->key_count, definition->key_count == 1 ? "" : "s", count);
    }
    if (table->rooms == NULL && !LM_NEW(table->rooms, count, status)) return false;
    *possible = true;
    for (size_t i = 0; i < count; i++) {
        lm_placement placement = LM_BELOW_ALL;
        lamina_type type = lm_schema_type_at(schema, schema->key_columns[i]);
        if (!lm_is_null(&key[i]) &&
            !lm_value_place(&key[i], type, &table->row[i], table->rooms[i], &placement, status)) {
            return lm_fail_in(status, "key column '%s'", definition->key[i]);
        }
        *possible = *possible && placement == LM_EXACTLY;
    }
    return !*possible || lm_encode_key(&table->key, table->row, NULL, count, status);
}

bool lm_table_find_key(lamina_table *table, const lamina_value *key, size_t key_count, lm_lookup *lookup,
                       lamina_status *status) {
    const lm_snapshot *snapshot = &table->snapshot;
    bool possible = false;
    lookup->found = false;
    if (!prepare_row(table, status) || !encode_key(table, key, key_count, &possible, status)) return false;
    if (!possible) return true;
    lm_bytes encoded = lm_buffer_bytes(&table->key);
    lm_read_set *reads = NULL;
    return lm_txn_read_set(table->txn, table->id, &reads, status) &&
           (reads == NULL || lm_read_set_add_key(reads, encoded, status)) &&
           lm_lookup_key(snapshot->view, snapshot->horizon, encoded, lookup, status);
}

static bool read_some(lamina_table *table, const lm_lookup *lookup, const char *wanted,
                      const lamina_value **row, lamina_status *status) {
    if (!lookup->found) return true;
    if (!lm_slice_seek(&table->slice, table->snapshot.view, lookup, status)) return false;
    for (size_t i = 0; i < table->snapshot.schema->width; i++) {
        table->row[i] = (lamina_value){0};
        if (wanted[i] != 0 && !lm_slice_value(&table->slice, i, lookup->position.row, &table->row[i], status))
            return false;
    }
    *row = table->row;
    return true;
}

lamina_code lamina_get_some(lamina_table *table, const lamina_value *key, size_t key_count,
                            const char *wanted, const lamina_value **row, lamina_status *status) {
    lm_lookup lookup;
    *row = NULL;
    bool ok = lm_table_find_key(table, key, key_count, &lookup, status) &&
              (wanted == NULL ? read_row(table, table->snapshot.view, &lookup, row, status)
                              : read_some(table, &lookup, wanted, row, status));
    return lm_result(ok, status);
}

lamina_code lamina_get(lamina_table *table, const lamina_value *key, size_t key_count,
                       const lamina_value **row, lamina_status *status) {
    return lamina_get_some(table, key, key_count, NULL, row, status);
}

/* The answer must not depend on whether a merge has reclaimed the row yet. */
static bool check_retained(lm_catalog *catalog, const lm_table *stored, const lm_generation *generation,
                           const lm_lookup *lookup, uint64_t version, lamina_status *status) {
    uint64_t end = version + 1;
    if (lookup->found && !lm_lookup_end(generation->view, LM_EVERY_VERSION, lookup, &end, status))
        return false;
    if (end == 0) end = generation->end;
    lm_catalog_lock(catalog);
    const lm_span *span = lm_spans_find(&stored->expired, version);
    bool outlives_span = span == NULL || end == 0 || end > span->until;
    lm_catalog_unlock(catalog);
    return outlives_span || lm_table_retains(catalog, stored, version, version, status);
}

lamina_code lamina_fetch(lamina_table *table, uint64_t version, uint64_t row_id, const lamina_value **row,
                         lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(table->txn);
    *row = NULL;
    if (!prepare_row(table, status)) return status->code;
    lm_table *stored = lm_catalog_table(catalog, table->id);
    if (stored == NULL || version > table->snapshot.horizon.commit) return lm_result(true, status);

    lm_generation generation;
    if (!lm_table_generation(catalog, stored, version, &generation, status)) return status->code;
    lm_slice_leave(&table->slice);
    lm_view_release(table->fetched_from);
    table->fetched_from = generation.view;
    lm_lookup lookup = {0};
    bool ok = lm_lookup_address(generation.view, (lm_address){version, row_id}, &lookup, status) &&
              check_retained(catalog, stored, &generation, &lookup, version, status) &&
              read_row(table, generation.view, &lookup, row, status);
    return lm_result(ok, status);
}
