#include "query/ordered.h"

/* Only values that the columns can have are of use. The start of a scan is a hint, and may be cut short. */
static bool bind_start(lm_stream *stream, const lm_schema *schema, lm_node *const *start,
                       lm_sorted_plan *plan) {
    lm_scratch *scratch = &stream->scratch;
    size_t count = stream->step->plan->expression_count;
    lamina_value *values = NULL;
    char(*rooms)[2][LAMINA_WIDE_BYTES] = NULL;
    if (count > plan->term_count) count = plan->term_count;
    if (count == 0) return true;
    if (!LM_TAKE(scratch, values, count) || !LM_TAKE(scratch, rooms, count)) return false;
    plan->start = values;
    for (size_t i = 0; i < count; plan->start_count = ++i) {
        lamina_value value;
        lm_placement placement = LM_BELOW_ALL;
        if (!lm_evaluate_one(stream, start[i], &value)) return false;
        value = lm_scalar_export(&value, rooms[i][0]);
        if (!lm_is_null(&value) && !lm_value_place(&value, lm_schema_type_at(schema, plan->terms[i].column),
                                                   &values[i], rooms[i][1], &placement, scratch->status))
            return false;
        if (placement != LM_EXACTLY) break;
    }
    return true;
}

bool lm_ordered_rows_open(lm_ordered_rows *rows, lm_stream *stream, const lm_snapshot *snapshot,
                          const lamina_filter *filter, lm_node *const *start, lm_expectation expected) {
    const lamina_plan *asked = stream->step->plan;
    const lm_schema *schema = snapshot->schema;
    lamina_status *status = stream->scratch.status;
    /* A filter above may drop the row that the scan starts at. */
    rows->batch_rows = expected.rows + !expected.is_exact;
    if (!LM_NEW(rows->terms, asked->order_count + schema->definition.key_count, status)) return false;
    if (!LM_NEW(rows->columns, asked->width, status) || !LM_NEW(rows->row, asked->width, status))
        return false;
    for (size_t i = 0; i < asked->order_count; i++) {
        if (!lm_plan_is_sound(stream->step, asked->order[i].column < schema->width)) return false;
        rows->terms[i] = (lm_order_term){asked->order[i].column, asked->order[i].descending};
    }
    for (size_t i = 0; i < asked->width; i++) {
        size_t column = asked->columns[i];
        size_t hidden = column == LAMINA_COLUMN_VERSION_ID ? LM_VERSION_ID_COLUMN : LM_ROW_ID_COLUMN;
        rows->columns[i] = column < schema->width ? column : schema->width + hidden;
    }
    lm_sorted_plan plan = {.terms = rows->terms,
                           .term_count = lm_order_complete(schema, rows->terms, asked->order_count),
                           .limit = expected.is_exact ? expected.rows : UINT64_MAX,
                           .columns = rows->columns,
                           .width = asked->width};
    return bind_start(stream, schema, start, &plan) &&
           lm_sorted_open(snapshot, filter, &plan, &rows->sorted, status);
}

void lm_ordered_rows_free(lm_ordered_rows *rows) {
    lm_sorted_free(rows->sorted);
    free(rows->terms);
    free(rows->columns);
    free(rows->row);
    *rows = (lm_ordered_rows){0};
}

/* `values` has `room` for each column. */
static bool keep_row(const lm_ordered_rows *rows, lm_stream *stream, const lm_lookup *row,
                     lamina_value *values, size_t room) {
    const lamina_plan *plan = stream->step->plan;
    for (size_t i = 0; i < plan->width; i++) {
        lamina_value *value = &values[i * room];
        *value = plan->columns[i] == LAMINA_COLUMN_VERSION
                     ? lamina_bigint((int64_t)row->sort_key.address.version)
                     : rows->row[i];
        *value = lm_scalar_import(value);
        if (!lm_scalar_keep(&stream->scratch, value)) return false;
    }
    return true;
}

bool lm_ordered_rows_next(lm_ordered_rows *rows, lm_stream *stream, lm_batch *batch) {
    const lamina_plan *plan = stream->step->plan;
    lm_scratch *scratch = &stream->scratch;
    uint32_t most = stream->step->query->batch_rows;
    uint32_t room = rows->batch_rows < most ? (uint32_t)rows->batch_rows : most;
    lamina_value *values = NULL;
    batch->count = 0;
    if (rows->ended) return true;
    if (!lm_not_interrupted(stream->step->query, scratch->status)) return false;
    if (!LM_TAKE(scratch, values, room * plan->width) || !LM_TAKE(scratch, batch->columns, plan->width))
        return false;
    rows->batch_rows = 2 * (uint64_t)room;
    for (; batch->count < room; batch->count++) {
        lm_lookup row;
        if (!lm_sorted_next(rows->sorted, rows->row, &row, scratch->status)) return false;
        rows->ended = !row.found;
        if (rows->ended) break;
        if (!keep_row(rows, stream, &row, values + batch->count, room)) return false;
    }
    for (size_t i = 0; batch->count > 0 && i < plan->width; i++) {
        if (!lm_array_of_values(scratch, plan->types[i], values + i * room, batch->count, &batch->columns[i]))
            return false;
    }
    return true;
}
