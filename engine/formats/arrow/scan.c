/* A scan, or one split of it, as an Arrow stream. */
#include "formats/arrow/batch.h"
#include "read/handles.h"

#include <errno.h>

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
    if (ok) lm_cursor_start(&cursor, &scan_plan, 0, 1);
    while (ok && found) {
        ok = lm_cursor_advance(&cursor, &found, status) && (!found || cover_slice(&cursor, range, status));
    }
    cursor.blocks_read = cursor.blocks_skipped = 0; /* It has decoded no column. */
    lm_cursor_free(&cursor);
    lm_scan_plan_free(&scan_plan);
    return ok;
}

static lamina_value split_start(id_range range, uint32_t split, uint32_t split_count) {
    uint64_t offset = (uint64_t)((unsigned __int128)(range.end - range.first) * split / split_count);
    return lamina_bigint((int64_t)(range.first + offset));
}

static bool open_split(lamina_table *table, const lamina_arrow_options *options, lamina_scan **scan,
                       lamina_status *status) {
    size_t count = options->filter == NULL ? 0 : options->filter->count;
    id_range range = {0};
    lamina_condition *conditions = NULL;
    if (!lm_txn_usable(table->txn, status) || !find_row_ids(&table->snapshot, &range, status) ||
        !LM_NEW(conditions, count + 2, status)) {
        return false;
    }
    lamina_value first = split_start(range, options->split, options->split_count);
    lamina_value end = split_start(range, options->split + 1, options->split_count);
    conditions[0] = (lamina_condition){"ROW__ID", LAMINA_GE, &first, 1};
    conditions[1] = (lamina_condition){"ROW__ID", LAMINA_LT, &end, 1};
    for (size_t i = 0; i < count; i++) conditions[i + 2] = options->filter->conditions[i];
    lamina_filter filter = {conditions, count + 2};
    bool ok =
        lamina_scan_open(table, options->columns, options->column_count, &filter, scan, status) == LAMINA_OK;
    free(conditions);
    /* Together the splits stand for the whole scan, also for rows that come after the last. */
    return ok && lm_table_note_read(table, options->filter, status);
}

static bool open_scan(lamina_table *table, const lamina_arrow_options *options, lamina_scan **scan,
                      lamina_status *status) {
    if (options->split > 0 && options->split >= options->split_count) {
        return lm_fail(status, LAMINA_INVALID, "there is no split %u of %u, as they are counted from 0",
                       options->split, options->split_count);
    }
    if (options->split_count > 1) return open_split(table, options, scan, status);
    return lamina_scan_open(table, options->columns, options->column_count, options->filter, scan, status) ==
           LAMINA_OK;
}

/* ---- The stream -------------------------------------------------------------------------------- */

typedef struct {
    lamina_scan *scan;
    lamina_txn *owned_txn;
    const lm_vector **vectors; /* Of the scan's slice. */
    uint16_t rows[LM_BLOCK_ROWS];
    lm_selection left;    /* Those of `rows` that no batch has taken yet. */
    lamina_status status; /* A failure stays, because going on would skip rows. */
} reader;

static void free_reader(reader *self) {
    lamina_scan_close(self->scan);
    lamina_txn_close(self->owned_txn);
    free(self->vectors);
    free(self);
}

static bool next_slice(reader *self, lamina_status *status) {
    lm_cursor *cursor = &self->scan->cursor;
    bool found = false;
    if (!lm_cursor_advance(cursor, &found, status)) return false;
    if (!found) return true;
    for (size_t i = 0; i < self->scan->width; i++) {
        if (!lm_slice_vector(&cursor->slice, self->scan->columns[i], &cursor->rows, &self->vectors[i],
                             status))
            return false;
    }
    uint32_t count = 0;
    LM_EACH_BIT(row, cursor->rows.words, cursor->slice.count) self->rows[count++] = (uint16_t)row;
    self->left = (lm_selection){self->rows, count};
    return true;
}

static bool next_batch(reader *self, struct ArrowArray *batch, lamina_status *status) {
    if (!lm_txn_usable(self->scan->table->txn, status)) return false;
    if (self->left.count == 0 && !next_slice(self, status)) return false;
    if (self->left.count == 0) return true;
    if (!lm_arrow_batch(self->vectors, self->scan->width, self->left, batch, status)) return false;
    self->left.rows += batch->length;
    self->left.count -= (uint32_t)batch->length;
    return true;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    reader *self = stream->private_data;
    const lamina_scan *scan = self->scan;
    return lm_arrow_schema(scan->table->snapshot.schema, scan->columns, scan->width, schema, &self->status)
               ? 0
               : ENOMEM;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    reader *self = stream->private_data;
    *batch = (struct ArrowArray){0};
    if (self->status.code == LAMINA_OK && next_batch(self, batch, &self->status)) return 0;
    return self->status.code == LAMINA_LIMIT ? ENOMEM : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const reader *self = stream->private_data;
    return self->status.code == LAMINA_OK ? NULL : self->status.message;
}

static void release(struct ArrowArrayStream *stream) {
    free_reader(stream->private_data);
    stream->release = NULL;
}

lamina_code lamina_scan_arrow(lamina_table *table, const lamina_arrow_options *options,
                              struct ArrowArrayStream *stream, lamina_status *status) {
    static const lamina_arrow_options everything = {0};
    if (options == NULL) options = &everything;
    reader *self = NULL;
    *stream = (struct ArrowArrayStream){0};
    if (!LM_NEW(self, 1, status)) return status->code;
    if (!open_scan(table, options, &self->scan, status) ||
        !LM_NEW(self->vectors, self->scan->width, status)) {
        free_reader(self);
        return status->code;
    }
    self->owned_txn = options->closes_txn ? table->txn : NULL;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return lm_result(true, status);
}
