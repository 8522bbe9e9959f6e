/* Reading a table a row at a time. */
#include "lamina_private.h"
#include "read/order.h"

static bool choose_columns(lamina_scan *scan, const char *const *names, size_t count, lamina_status *status) {
    const lm_schema *schema = scan->table->snapshot.schema;
    scan->width = names == NULL ? schema->width : count;
    if (!LM_NEW(scan->columns, scan->width, status) || !LM_NEW(scan->values, scan->width, status))
        return false;
    for (size_t i = 0; i < scan->width; i++) {
        scan->columns[i] = i;
        if (names != NULL && !lm_schema_find_readable(schema, names[i], &scan->columns[i], status))
            return false;
    }
    return true;
}

static void free_scan(lamina_scan *scan) {
    lm_sorted_free(scan->sorted);
    free(scan->terms);
    lm_cursor_free(&scan->cursor);
    lm_scan_plan_free(&scan->scan_plan);
    free(scan->columns);
    free(scan->values);
    free(scan->batch);
    free(scan->selection);
    lamina_table_close(scan->table);
    free(scan);
}

static bool plan_scan(lamina_scan *scan, const lamina_filter *filter, const lamina_order *order,
                      lamina_status *status) {
    if (order != NULL) return lm_scan_order(scan, filter, order, status);
    if (!lm_scan_plan_prepare(&scan->scan_plan, &scan->table->snapshot, filter, status)) return false;
    lm_cursor_start(&scan->cursor, &scan->scan_plan);
    return true;
}

lamina_code lamina_scan_open_ordered(lamina_table *table, const char *const *columns, size_t column_count,
                                     const lamina_filter *filter, const lamina_order *order,
                                     lamina_scan **scan, lamina_status *status) {
    lamina_scan *opened = NULL;
    *scan = NULL;
    if (!lm_txn_usable(table->txn, status) || !LM_NEW(opened, 1, status)) return status->code;
    opened->table = lm_table_hold(table);
    opened->next_row = LM_BLOCK_ROWS;
    if (!choose_columns(opened, columns, column_count, status) || !plan_scan(opened, filter, order, status) ||
        !lm_table_note_read(table, filter, status)) {
        free_scan(opened);
        return status->code;
    }
    *scan = opened;
    return lm_result(true, status);
}

lamina_code lamina_scan_open(lamina_table *table, const char *const *columns, size_t column_count,
                             const lamina_filter *filter, lamina_scan **scan, lamina_status *status) {
    return lamina_scan_open_ordered(table, columns, column_count, filter, NULL, scan, status);
}

void lamina_scan_close(lamina_scan *scan) {
    if (scan != NULL && !lm_txn_inherited(scan->table->txn)) free_scan(scan);
}

const lamina_table *lamina_scan_table(const lamina_scan *scan) {
    return scan->table;
}

size_t lamina_scan_width(const lamina_scan *scan) {
    return scan->width;
}

const char *lamina_scan_column_name(const lamina_scan *scan, size_t index) {
    return lm_schema_name_at(scan->table->snapshot.schema, scan->columns[index]);
}

static bool read_row(lamina_scan *scan, uint32_t row, lamina_status *status) {
    lm_cursor *cursor = &scan->cursor;
    bool is_whole_and_alone = scan->scan_plan.by_key && scan->width >= cursor->slice.schema->width;
    if (is_whole_and_alone && !lm_slice_expect_row(&cursor->slice, row, status)) return false;
    for (size_t i = 0; i < scan->width; i++) {
        if (!lm_slice_value(&cursor->slice, scan->columns[i], row, &scan->values[i], status)) return false;
    }
    scan->last.source = cursor->source;
    scan->last.position = (lm_position){cursor->block, row};
    scan->last.found = lm_slice_sort_key(&cursor->slice, row, &scan->last.sort_key, status);
    return scan->last.found;
}

static bool next_row(lamina_scan *scan, const lamina_value **row, lamina_status *status) {
    lm_cursor *cursor = &scan->cursor;
    if (scan->sorted != NULL) {
        if (!lm_sorted_next(scan->sorted, scan->values, &scan->last, status)) return false;
        if (scan->last.found) *row = scan->values;
        return true;
    }
    if (scan->next_row == LM_BLOCK_ROWS) {
        bool found = false;
        if (!lm_cursor_advance(cursor, &found, status)) return false;
        if (!found) return true;
        scan->next_row = lm_mask_next(&cursor->rows, 0);
    }
    if (!read_row(scan, scan->next_row, status)) return false;
    scan->next_row = lm_mask_next(&cursor->rows, scan->next_row + 1);
    *row = scan->values;
    return true;
}

lamina_code lamina_scan_next(lamina_scan *scan, const lamina_value **row, lamina_status *status) {
    *row = NULL;
    scan->last.found = false;
    if (!lm_txn_usable(scan->table->txn, status)) return status->code;
    /* Going on would skip the rows that could not be read. */
    if (scan->failed) return lm_result(lm_fail(status, LAMINA_CLOSED, "the scan has failed before"), status);
    scan->failed = !next_row(scan, row, status);
    return lm_result(!scan->failed, status);
}

void lamina_scan_address(const lamina_scan *scan, uint64_t *version, uint64_t *row_id) {
    *version = scan->last.found ? scan->last.sort_key.address.version : 0;
    *row_id = scan->last.found ? scan->last.sort_key.address.row_id : 0;
}
