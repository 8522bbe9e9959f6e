/* What a write does with each row, in each of its modes. */
#include "part/ordered.h"
#include "write/loading.h"
#include "write/write.h"

#include <inttypes.h>

static const lm_schema *schema_of(const lamina_write *write) {
    return write->table->snapshot.schema;
}

static bool cast_row(lamina_write *write, const lamina_value *row, lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->definition.columns[i];
        write->row[i] = row[i];
        if (lm_is_absent(&row[i]) ||
            lm_value_convert(&row[i], column->type, &write->row[i], write->rooms[i], status))
            continue;
        return lm_fail_in(status, "column '%s' of table '%s'", column->name, schema->definition.name);
    }
    return true;
}

bool lm_write_fix_partition(lamina_write *write, lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    for (size_t i = schema->first_partition; write->fixed != NULL && i < schema->width; i++) {
        const lamina_value *fixed = &write->fixed[i - schema->first_partition];
        if (lm_is_absent(&write->row[i])) write->row[i] = *fixed;
        if (lm_is_absent(fixed) || lm_value_compare(fixed, &write->row[i]) == 0) continue;
        char given[LM_DESCRIPTION_SIZE];
        char named[LM_DESCRIPTION_SIZE];
        return lm_fail(status, LAMINA_INVALID, "column '%s' is %s in a row for the partition where it is %s",
                       lm_schema_name_at(schema, i), lm_value_describe(&write->row[i], given),
                       lm_value_describe(fixed, named));
    }
    return true;
}

static void fill_default(lamina_write *write, size_t column) {
    if (lm_is_absent(&write->row[column]))
        write->row[column] = schema_of(write)->columns[column].declared.default_value;
}

static bool insert_row(lamina_write *write, lamina_status *status) {
    lm_statement *statement = write->target;
    for (size_t i = 0; i < schema_of(write)->width; i++) fill_default(write, i);
    return lm_statement_write(statement, LM_PROVISIONAL + write->new_rows++, NULL, write->row, status) &&
           (!write->by_partition ||
            lm_set_add(&write->partitions, lm_buffer_bytes(&statement->partition), status));
}

typedef struct {
    bool values;
    bool key;
    bool partition;
} differences;

/* Takes the values that the row leaves out from the one at the location, and compares the others. */
static bool complete_row(lamina_write *write, const lm_lookup *old, differences *differ,
                         lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    *differ = (differences){0};
    if (!lm_slice_seek(&write->slice, write->table->snapshot.view, old, status)) return false;
    if (write->mode == LAMINA_EDIT && !lm_slice_expect_row(&write->slice, old->position.row, status))
        return false;
    for (size_t i = 0; i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        lamina_value *value = &write->row[i];
        if (lm_is_absent(value)) {
            if (!lm_slice_value(&write->slice, i, old->position.row, value, status)) return false;
            continue;
        }
        lamina_value stored;
        bool compares =
            write->mode == LAMINA_SYNC || (write->mode == LAMINA_EDIT && column->key_position > 0);
        if (!compares) continue;
        if (!lm_slice_value(&write->slice, i, old->position.row, &stored, status)) return false;
        if (lm_value_identical(value, &stored)) continue;
        differ->values = true;
        differ->key |= column->key_position > 0;
        differ->partition |= column->partitions;
    }
    return true;
}

static bool replace_row(lamina_write *write, const lm_lookup *old, lamina_status *status) {
    return lm_statement_write(&write->statement, old->sort_key.address.row_id, &old->sort_key, write->row,
                              status);
}

static bool sync_row(lamina_write *write, const lm_lookup *old, lamina_status *status) {
    lm_mask *given = lm_marks_of(&write->given, old->source, old->position.block);
    differences differ;
    if (lm_mask_has(given, old->position.row)) {
        return lm_statement_refuse_repeat(&write->statement, lm_buffer_bytes(&write->key), status);
    }
    lm_mask_add(given, old->position.row);
    if (!complete_row(write, old, &differ, status)) return false;
    /* A row keeps its partition for life, so one that the file has moved is a new row. */
    if (differ.partition)
        return lm_statement_delete(&write->statement, old->sort_key, status) && insert_row(write, status);
    return !differ.values || replace_row(write, old, status);
}

/* `*complete` is false if a column of the key is NULL. */
static bool encode_key(lamina_write *write, bool *complete, lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    *complete = true;
    for (size_t i = 0; i < schema->definition.key_count; i++) {
        fill_default(write, schema->key_columns[i]);
        *complete = *complete && !lm_is_null(&write->row[schema->key_columns[i]]);
    }
    return !*complete ||
           lm_encode_key(&write->key, write->row, schema->key_columns, schema->definition.key_count, status);
}

static bool merge_row(lamina_write *write, lamina_status *status) {
    const lm_snapshot *before = &write->table->snapshot;
    lm_lookup old = {0};
    bool complete = false;
    if (!encode_key(write, &complete, status) ||
        (complete &&
         !lm_lookup_key(before->view, before->horizon, lm_buffer_bytes(&write->key), &old, status))) {
        return false;
    }
    if (!old.found) return insert_row(write, status);
    if (write->mode == LAMINA_SYNC) return sync_row(write, &old, status);
    differences differ;
    return complete_row(write, &old, &differ, status) && replace_row(write, &old, status);
}

static bool take_row(lamina_write *write, lamina_status *status) {
    if (!lm_write_fix_partition(write, status)) return false;
    if (write->mode == LAMINA_UPSERT || write->mode == LAMINA_SYNC) return merge_row(write, status);
    write->statement.has_new_keys = true;
    return insert_row(write, status);
}

static bool ignores_rows(const lamina_write *write) {
    return lamina_txn_replays(write->table->txn);
}

lamina_code lamina_write_row(lamina_write *write, const lamina_value *row, lamina_status *status) {
    bool ok = lm_write_usable(write, status) &&
              (ignores_rows(write) || (cast_row(write, row, status) && take_row(write, status)));
    return lm_result(lm_write_goes_on(write, ok), status);
}

bool lm_write_typed_row(lamina_write *write, const lamina_value *row, lamina_status *status) {
    memcpy(write->row, row, schema_of(write)->width * sizeof *row);
    return lm_write_goes_on(write, lm_write_usable(write, status) &&
                                       (ignores_rows(write) || take_row(write, status)));
}

bool lm_write_repeats_key(lamina_write *write, const lamina_value *row) {
    lamina_status ignored;
    bool complete = false;
    memcpy(write->row, row, schema_of(write)->width * sizeof *row);
    return write->statement.repeated_key.size > 0 && lm_write_fix_partition(write, &ignored) &&
           encode_key(write, &complete, &ignored) && complete &&
           lm_bytes_equal(lm_buffer_bytes(&write->key), lm_buffer_bytes(&write->statement.repeated_key));
}

/* A NULL row deletes. */
static bool edit_row(lamina_write *write, const lm_lookup *old, const lamina_value *row,
                     lamina_status *status) {
    if (write->mode != LAMINA_EDIT) return lm_fail(status, LAMINA_INVALID, "this write cannot edit rows");
    if (ignores_rows(write)) return true;
    if (row == NULL) return lm_statement_delete(&write->statement, old->sort_key, status);
    differences differ;
    if (!cast_row(write, row, status) || !complete_row(write, old, &differ, status)) return false;
    write->statement.has_new_keys |= differ.key;
    return replace_row(write, old, status);
}

static lamina_code edit_scanned(lamina_write *write, const lamina_scan *scan, const lamina_value *row,
                                lamina_status *status) {
    bool ok =
        lm_write_usable(write, status) &&
        ((scan->table == write->table && scan->last.found) ||
         lm_fail(status, LAMINA_INVALID, "the scan is not on a row of the table that is being written")) &&
        edit_row(write, &scan->last, row, status);
    return lm_result(lm_write_goes_on(write, ok), status);
}

lamina_code lamina_write_update(lamina_write *write, lamina_scan *scan, const lamina_value *row,
                                lamina_status *status) {
    return edit_scanned(write, scan, row, status);
}

lamina_code lamina_write_delete(lamina_write *write, lamina_scan *scan, lamina_status *status) {
    return edit_scanned(write, scan, NULL, status);
}

static bool look_up_visible(lamina_write *write, lm_address address, lamina_status *status) {
    const lm_snapshot *before = &write->table->snapshot;
    lm_lookup *row = &write->looked_up;
    uint64_t end = 0;
    if (!lm_lookup_address(before->view, address, row, status) ||
        (row->found && !lm_lookup_end(before->view, before->horizon, row, &end, status))) {
        return false;
    }
    return (row->found && end == 0 && lm_sees(before->horizon, address.version)) ||
           lm_fail(status, LAMINA_NOT_FOUND, "table '%s' shows no row %" PRIu64 " of version %" PRIu64,
                   before->schema->definition.name, address.row_id, address.version);
}

static lamina_code edit_at(lamina_write *write, lm_address address, const lamina_value *row,
                           lamina_status *status) {
    bool ok = lm_write_usable(write, status) && look_up_visible(write, address, status) &&
              edit_row(write, &write->looked_up, row, status);
    return lm_result(lm_write_goes_on(write, ok), status);
}

lamina_code lamina_write_update_at(lamina_write *write, uint64_t version, uint64_t row_id,
                                   const lamina_value *row, lamina_status *status) {
    return edit_at(write, (lm_address){version, row_id}, row, status);
}

lamina_code lamina_write_delete_at(lamina_write *write, uint64_t version, uint64_t row_id,
                                   lamina_status *status) {
    return edit_at(write, (lm_address){version, row_id}, NULL, status);
}
