#include "read/batch.h"

#include "read/handles.h"

/* ---- Splits ------------------------------------------------------------------------------------ */

typedef struct {
    uint64_t first;
    uint64_t end;
} id_range;

static bool cover_row(lm_slice *slice, uint32_t row, id_range *range, lamina_status *status) {
    lm_sort_key sort_key;
    if (!lm_slice_sort_key(slice, row, &sort_key, status)) return false;
    uint64_t id = sort_key.address.row_id;
    if (range->end == 0 || id < range->first) range->first = id;
    if (id >= range->end) range->end = id + 1;
    return true;
}

static bool cover_slice(lm_cursor *cursor, id_range *range, lamina_status *status) {
    lm_slice *slice = &cursor->slice;
    if (slice->block != NULL && slice->block->first.version == slice->block->last.version) {
        /* The row ids of one version are in order. */
        uint32_t last = slice->count - 1;
        while (!lm_mask_has(&cursor->rows, last)) last--;
        return cover_row(slice, lm_mask_next(&cursor->rows, 0), range, status) &&
               cover_row(slice, last, range, status);
    }
    LM_EACH_ROW(row, &cursor->rows) {
        if (!cover_row(slice, row, range, status)) return false;
    }
    return true;
}

/* Only visible rows count, as the others depend on what has been merged. */
static bool find_row_ids(const lm_snapshot *snapshot, id_range *range, lamina_status *status) {
    lm_scan_plan scan_plan;
    lm_cursor cursor = {0};
    bool found = true;
    bool ok = lm_scan_plan_prepare(&scan_plan, snapshot, NULL, status);
    if (ok) lm_cursor_start(&cursor, &scan_plan);
    while (ok && found) {
        ok = lm_cursor_advance(&cursor, &found, status) && (!found || cover_slice(&cursor, range, status));
    }
    cursor.blocks_read = cursor.blocks_skipped = 0; /* This pass decodes no column, so it does not count. */
    lm_cursor_free(&cursor);
    lm_scan_plan_free(&scan_plan);
    return ok;
}

static lamina_value split_start(id_range range, uint32_t split, uint32_t split_count) {
    uint64_t offset = (uint64_t)((unsigned __int128)(range.end - range.first) * split / split_count);
    return lamina_bigint((int64_t)(range.first + offset));
}

/* Fills in two conditions on the row id, which borrow `bounds`. */
static bool bound_split(const lamina_table *table, uint32_t split, uint32_t split_count,
                        lamina_value bounds[2], lamina_condition conditions[2], lamina_status *status) {
    id_range range = {0};
    if (!find_row_ids(&table->snapshot, &range, status)) return false;
    bounds[0] = split_start(range, split, split_count);
    bounds[1] = split_start(range, split + 1, split_count);
    conditions[0] = (lamina_condition){LM_ROW_ID_NAME, LAMINA_GE, &bounds[0], 1};
    conditions[1] = (lamina_condition){LM_ROW_ID_NAME, LAMINA_LT, &bounds[1], 1};
    return true;
}

bool lm_scan_open_split(lamina_table *table, const char *const *columns, size_t column_count,
                        const lamina_filter *filter, uint32_t split, uint32_t split_count, lamina_scan **scan,
                        lamina_status *status) {
    *scan = NULL;
    if (split > 0 && split >= split_count) {
        return lm_fail(status, LAMINA_INVALID, "there is no split %u of %u, as they are counted from 0",
                       split, split_count);
    }
    if (split_count <= 1)
        return lamina_scan_open(table, columns, column_count, filter, scan, status) == LAMINA_OK;

    if (!lm_txn_usable(table->txn, status)) return false;
    size_t count = filter == NULL ? 0 : filter->count;
    lamina_value bounds[2];
    lamina_condition *conditions = NULL;
    if (!LM_NEW(conditions, count + 2, status)) return false;
    for (size_t i = 0; i < count; i++) conditions[i + 2] = filter->conditions[i];
    const lamina_filter narrowed = {conditions, count + 2};
    /* Together the splits stand for the whole scan, so a conflict is also a new row after the last. */
    bool ok = bound_split(table, split, split_count, bounds, conditions, status) &&
              lm_table_note_read(table, filter, status) &&
              lamina_scan_open(table, columns, column_count, &narrowed, scan, status) == LAMINA_OK;
    free(conditions);
    return ok;
}

/* ---- Batches ----------------------------------------------------------------------------------- */

lamina_column lm_scan_column(const lamina_scan *scan, size_t index) {
    const lm_schema *schema = scan->table->snapshot.schema;
    size_t column = scan->columns[index];
    if (column < schema->width) return schema->definition.columns[column];
    return (lamina_column){.name = lm_schema_name_at(schema, column),
                           .type = lm_schema_type_at(schema, column)};
}

bool lm_scan_usable(const lamina_scan *scan, lamina_status *status) {
    return lm_txn_usable(scan->table->txn, status);
}

bool lm_scan_next_batch(lamina_scan *scan, lm_column_batch *batch, lamina_status *status) {
    lm_cursor *cursor = &scan->cursor;
    bool found = false;
    *batch = (lm_column_batch){0};
    if (!lm_scan_usable(scan, status)) return false;
    if (scan->selection == NULL && !LM_NEW(scan->selection, LM_BLOCK_ROWS, status)) return false;
    if (scan->batch == NULL && !LM_NEW(scan->batch, scan->width, status)) return false;
    if (!lm_cursor_advance(cursor, &found, status)) return false;
    if (!found) return true;
    for (size_t i = 0; i < scan->width; i++) {
        scan->batch[i].selection = scan->selection;
        if (!lm_slice_vector(&cursor->slice, scan->columns[i], &cursor->rows, &scan->batch[i].vector, status))
            return false;
    }
    uint32_t count = 0;
    LM_EACH_BIT(row, cursor->rows.words, cursor->slice.count) scan->selection[count++] = (uint16_t)row;
    *batch = (lm_column_batch){scan->batch, scan->width, count};
    return true;
}
