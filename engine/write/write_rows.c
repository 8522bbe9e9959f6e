/* What a write does with rows and batches, in each of its modes. */
#include "lamina_private.h"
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
    if (lm_is_absent(&write->row[column])) write->row[column] = lm_write_default(write, column);
}

static bool keep_row(lamina_write *write, lamina_status *status) {
    if (!write->keeps_rows) return true;
    lm_put_values(&write->kept, write->row, schema_of(write)->width);
    return lm_buffer_ok(&write->kept, status);
}

static bool insert_row(lamina_write *write, lamina_status *status) {
    lm_statement *statement = write->target;
    const lm_schema *schema = schema_of(write);
    for (size_t i = 0; i < schema->width; i++) fill_default(write, i);
    if (schema->automatic != NULL &&
        !lm_write_number(write, &write->row[schema->automatic - schema->columns], status))
        return false;
    return lm_statement_write(statement, LM_PROVISIONAL + write->new_rows++, NULL, write->row, status) &&
           keep_row(write, status) &&
           (!write->by_partition ||
            lm_set_add(&write->partitions, lm_buffer_bytes(&statement->partition), status));
}

typedef struct {
    bool values;
    bool key;
    bool partition;
} differences;

/* Takes the values that the row leaves out from the old one, and compares the others. */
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
                              status) &&
           keep_row(write, status);
}

static bool delete_row(lamina_write *write, const lm_lookup *old, lamina_status *status) {
    if (write->keeps_rows && (!lm_slice_seek(&write->slice, write->table->snapshot.view, old, status) ||
                              !lm_slice_row(&write->slice, old->position.row, write->row, status))) {
        return false;
    }
    return lm_statement_delete(&write->statement, old->sort_key, status) && keep_row(write, status);
}

/* Lists the row's columns that are not absent in `assigned`. `*is_patch` is true if that leaves some column
 * as it is, and can change neither the key nor the partition. */
static bool list_assigned(lamina_write *write, bool *is_patch, lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    lm_assigned *assigned = &write->assigned;
    assigned->count = 0;
    if (!LM_RESERVE(assigned, schema->width, status)) return false;
    bool moves = false;
    for (size_t i = 0; i < schema->width; i++) {
        if (lm_is_absent(&write->row[i])) continue;
        assigned->items[assigned->count++] = (uint16_t)i;
        moves |= i >= schema->first_partition ||
                 (write->mode == LAMINA_EDIT && schema->columns[i].key_position > 0);
    }
    *is_patch = !moves && !write->keeps_rows && assigned->count < schema->width;
    return true;
}

static bool update_row(lamina_write *write, const lm_lookup *old, lamina_status *status) {
    lm_statement *statement = &write->statement;
    bool is_patch = lm_statement_takes_patch(statement, &write->table->snapshot, old);
    if (is_patch && !list_assigned(write, &is_patch, status)) return false;
    if (is_patch) return lm_statement_patch(statement, old, &write->assigned, write->row, status);
    differences differ;
    if (!complete_row(write, old, &differ, status)) return false;
    statement->has_new_keys |= differ.key;
    return replace_row(write, old, status);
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
    return write->mode == LAMINA_SYNC ? sync_row(write, &old, status) : update_row(write, &old, status);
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

bool lm_write_repeats_key(lamina_write *write, const lamina_value *row) {
    lamina_status ignored;
    bool complete = false;
    memcpy(write->row, row, schema_of(write)->width * sizeof *row);
    return write->statement.repeated_key.size > 0 && lm_write_fix_partition(write, &ignored) &&
           encode_key(write, &complete, &ignored) && complete &&
           lm_bytes_equal(lm_buffer_bytes(&write->key), lm_buffer_bytes(&write->statement.repeated_key));
}

static bool check_edits(const lamina_write *write, lamina_status *status) {
    return write->mode == LAMINA_EDIT || lm_fail(status, LAMINA_INVALID, "this write cannot edit rows");
}

/* A NULL row deletes. */
static bool edit_row(lamina_write *write, const lm_lookup *old, const lamina_value *row,
                     lamina_status *status) {
    if (!check_edits(write, status)) return false;
    if (ignores_rows(write)) return true;
    if (row == NULL) return delete_row(write, old, status);
    return cast_row(write, row, status) && update_row(write, old, status);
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

lamina_code lamina_write_edit_key(lamina_write *write, const lamina_value *key, const lamina_value *changes,
                                  bool *found, lamina_status *status) {
    lm_lookup old = {0};
    bool ok = lm_write_usable(write, status) &&
              lm_table_find_key(write->table, key, schema_of(write)->definition.key_count, &old, status) &&
              (!old.found || edit_row(write, &old, changes, status));
    *found = old.found;
    return lm_result(lm_write_goes_on(write, ok), status);
}

static bool look_up_visible(lamina_write *write, lm_address address, lamina_status *status) {
    const lm_snapshot *before = &write->table->snapshot;
    if (!lm_finder_find(&write->finder, address, status)) return false;
    return write->finder.row.found ||
           lm_fail(status, LAMINA_NOT_FOUND, "table '%s' shows no row %" PRIu64 " of version %" PRIu64,
                   before->schema->definition.name, address.row_id, address.version);
}

static lamina_code edit_at(lamina_write *write, lm_address address, const lamina_value *row,
                           lamina_status *status) {
    bool ok = lm_write_usable(write, status) && look_up_visible(write, address, status) &&
              edit_row(write, &write->finder.row, row, status);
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

/* ---- Batches ----------------------------------------------------------------------------------- */

static bool is_constantly(const lm_column_values *column, uint32_t count, const lamina_value *value) {
    for (uint32_t row = 0; row < count; row++) {
        lamina_value given = lm_column_value(column, row);
        if (lm_value_compare(&given, value) != 0) return false;
    }
    return true;
}

/* Gives absent columns the values that new rows get. False if a row is not in the write's partition. */
static bool complete_batch(lamina_write *write, const lm_column_batch *batch) {
    const lm_schema *schema = schema_of(write);
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_value *fixed = NULL;
        if (write->fixed != NULL && i >= schema->first_partition)
            fixed = &write->fixed[i - schema->first_partition];
        if (fixed != NULL && lm_is_absent(fixed)) fixed = NULL;
        write->columns[i] = batch->columns[i];
        if (lm_column_is_absent(&batch->columns[i])) {
            write->row[i] = fixed != NULL ? *fixed : lm_write_default(write, i);
            write->columns[i] = (lm_column_values){.values = &write->row[i]};
        } else if (fixed != NULL && !is_constantly(&batch->columns[i], batch->count, fixed)) {
            return false;
        }
    }
    return true;
}

/* Puts a column with a number for each row in place of the batch's automatic one. */
static bool number_batch(lamina_write *write, const lm_column_batch *batch, lamina_status *status) {
    const lm_schema *schema = schema_of(write);
    size_t place = (size_t)(schema->automatic - schema->columns);
    if (write->numbers == NULL && !LM_NEW(write->numbers, LM_BLOCK_ROWS, status)) return false;
    for (uint32_t row = 0; row < batch->count; row++) {
        write->numbers[row] = lm_column_value(&batch->columns[place], row);
        if (!lm_write_number(write, &write->numbers[row], status)) return false;
    }
    write->columns[place] = (lm_column_values){.values = write->numbers, .stride = 1};
    return true;
}

static bool take_batch(lamina_write *write, const lm_column_batch *batch, uint32_t *taken,
                       lamina_status *status) {
    if (write->columns == NULL && !LM_NEW(write->columns, batch->width, status)) return false;
    const lm_column_batch complete = {write->columns, batch->width, batch->count};
    if (!write->keeps_rows && complete_batch(write, batch) &&
        lm_statement_takes_batch(write->target, &complete)) {
        if (schema_of(write)->automatic != NULL && !number_batch(write, batch, status)) return false;
        write->statement.has_new_keys = true;
        write->new_rows += batch->count;
        return lm_statement_append(write->target, LM_PROVISIONAL + write->new_rows - batch->count, &complete,
                                   status);
    }
    for (; *taken < batch->count; ++*taken) {
        lm_column_batch_row(batch, *taken, write->row);
        if (!take_row(write, status)) return false;
    }
    return true;
}

bool lm_write_batch(lamina_write *write, const lm_column_batch *batch, uint32_t *taken,
                    lamina_status *status) {
    lm_assert(batch->width == schema_of(write)->width && batch->count <= LM_BLOCK_ROWS);
    *taken = 0;
    bool ok = lm_write_usable(write, status) &&
              (ignores_rows(write) || batch->count == 0 || take_batch(write, batch, taken, status));
    if (ok) *taken = batch->count;
    return lm_write_goes_on(write, ok);
}

/* All rows of a batch assign the same columns, so a patch reads only those. */
static bool update_batch_row(lamina_write *write, const lm_column_batch *changes, uint32_t row, bool is_patch,
                             lamina_status *status) {
    const lm_lookup *old = &write->finder.row;
    const lm_assigned *assigned = &write->assigned;
    if (!is_patch || !lm_statement_takes_patch(&write->statement, &write->table->snapshot, old)) {
        lm_column_batch_row(changes, row, write->row);
        return update_row(write, old, status);
    }
    for (size_t i = 0; i < assigned->count; i++)
        write->row[assigned->items[i]] = lm_column_value(&changes->columns[assigned->items[i]], row);
    return lm_statement_patch(&write->statement, old, assigned, write->row, status);
}

static bool edit_batch(lamina_write *write, const uint64_t *versions, const uint64_t *row_ids, uint32_t count,
                       const lm_column_batch *changes, uint32_t *taken, lamina_status *status) {
    bool is_patch = false;
    if (changes != NULL) {
        lm_column_batch_row(changes, 0, write->row);
        if (!list_assigned(write, &is_patch, status)) return false;
    }
    for (; *taken < count; ++*taken) {
        if (!look_up_visible(write, (lm_address){versions[*taken], row_ids[*taken]}, status)) return false;
        bool ok = changes == NULL ? delete_row(write, &write->finder.row, status)
                                  : update_batch_row(write, changes, *taken, is_patch, status);
        if (!ok) return false;
    }
    return true;
}

bool lm_write_edit_batch(lamina_write *write, const uint64_t *versions, const uint64_t *row_ids,
                         uint32_t count, const lm_column_batch *changes, uint32_t *taken,
                         lamina_status *status) {
    lm_assert(changes == NULL || (changes->width == schema_of(write)->width && changes->count == count));
    *taken = 0;
    bool ok = lm_write_usable(write, status) && check_edits(write, status);
    if (ok && count > 0 && !ignores_rows(write))
        ok = edit_batch(write, versions, row_ids, count, changes, taken, status);
    if (ok) *taken = count;
    return lm_write_goes_on(write, ok);
}
