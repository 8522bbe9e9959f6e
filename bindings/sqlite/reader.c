#include "reader.h"

#include "aggregation.h"

#include <stdlib.h>
#include <string.h>

bool lq_reader_open(lq_reader *reader, const lq_access *access, const lamina_filter *filter,
                    lamina_status *status) {
    const lq_source *source = access->source;
    *reader = (lq_reader){.access = access};
    if (source->table == NULL) return lq_fail(status, LAMINA_INVALID, "'%s' is not attached", source->name);
    switch (source->kind) {
    case LQ_TABLE:
        return lamina_scan_open(source->table, access->scans_all ? NULL : access->scanned, access->width,
                                filter, &reader->scan, status) == LAMINA_OK;
    case LQ_CHANGES:
        reader->change_row = calloc(source->column_count, sizeof *reader->change_row);
        if (reader->change_row == NULL) return lq_no_memory(status);
        return lamina_feed_open(source->table, source->changes_from, LAMINA_EVERY_CHANGE, &reader->feed,
                                status) == LAMINA_OK;
    default:
        return true;
    }
}

static bool next_change(lq_reader *reader, const lamina_value **values, lamina_status *status) {
    const lamina_change *change = reader->half_read;
    bool second_half = change != NULL;
    if (!second_half && lamina_feed_next(reader->feed, &change, status) != LAMINA_OK) return false;
    *values = NULL;
    if (change == NULL) return true;

    const char *operation = change->kind == LAMINA_OP_INSERT ? "insert" : "delete";
    if (change->kind == LAMINA_OP_UPDATE) {
        operation = second_half ? "update_after" : "update_before";
        reader->half_read = second_half ? NULL : change;
    }
    size_t width = lamina_table_definition(reader->access->source->table)->column_count;
    const lamina_value *stored = second_half || change->before == NULL ? change->after : change->before;
    *values = memcpy(reader->change_row, stored, width * sizeof *stored);
    lamina_value *added = reader->change_row + width;
    added[LQ_CHANGE_OP] = lamina_string(operation, strlen(operation));
    added[LQ_CHANGE_VERSION] = lamina_bigint((int64_t)change->version);
    added[LQ_CHANGE_TIME] = (lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = change->time};
    added[LQ_CHANGE_ROW_ID] = lamina_bigint((int64_t)change->row_id);
    return true;
}

static const lamina_value *next_group(const lq_reader *reader) {
    const lq_aggregation *aggregation = reader->access->source->aggregation;
    if (reader->rows_read >= aggregation->row_count) return NULL;
    return &aggregation->rows[reader->rows_read * aggregation->width];
}

bool lq_reader_next(lq_reader *reader, lq_row *row, lamina_status *status) {
    row->id = reader->rows_read;
    if (reader->scan != NULL) {
        if (lamina_scan_next(reader->scan, &row->values, status) != LAMINA_OK) return false;
        if (row->values != NULL) lamina_scan_address(reader->scan, &row->version, &row->id);
    } else if (reader->feed != NULL) {
        if (!next_change(reader, &row->values, status)) return false;
    } else {
        row->values = next_group(reader);
    }
    reader->rows_read++;
    return true;
}

void lq_reader_close(lq_reader *reader) {
    lamina_scan_close(reader->scan);
    lamina_feed_close(reader->feed);
    free(reader->change_row);
    *reader = (lq_reader){0};
}
