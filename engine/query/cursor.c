#include "query/cursor.h"

#include "query/drain.h"

enum { MORSELS_PER_SHARE = 16, FEW_ROWS_PER_MORSEL = LM_BATCH_ROWS / 8 };

bool lm_query_cursor_compile(lamina_cursor *cursor, lm_plan_step *step) {
    const lamina_plan *plan = step->plan;
    cursor->step = step;
    cursor->wave = lm_spool_for(step, plan->types, plan->width);
    return LM_COMPILED_NEW(step->query, cursor->values, plan->width) &&
           LM_COMPILED_NEW(step->query, cursor->rooms, plan->width);
}

void lm_query_cursor_reset(lamina_cursor *cursor) {
    if (cursor->in_wave) lm_spool_free(&cursor->wave);
    cursor->state = LM_NOT_BEGUN;
    cursor->in_wave = false;
    cursor->row = cursor->batch.count = 0;
}

/* No thread may work between two calls, so threads can only help by gathering rows ahead. That pays while the
 * morsels give few, for then the time goes into finding them, and not into what the caller does with them. */
static bool start_wave(lamina_cursor *cursor) {
    lm_plan_step *step = cursor->step;
    size_t first = cursor->next_morsel;
    bool is_sparse = first > 0 && cursor->rows_given < first * FEW_ROWS_PER_MORSEL;
    size_t morsels = is_sparse ? (size_t)cursor->share_count * MORSELS_PER_SHARE : 1;
    cursor->next_morsel = first + morsels < step->morsels ? first + morsels : step->morsels;
    const lm_span_of_morsels span = {first, cursor->next_morsel, cursor->next_morsel == step->morsels};
    lm_spool_free(&cursor->wave);
    cursor->next_piece = 0;
    cursor->in_wave = span.end - first >= 2 * (size_t)cursor->share_count;
    if (cursor->in_wave) return lm_collect_span(NULL, step, span, cursor->share_count, &cursor->wave);
    return lm_stream_rewind(lm_main_stream(step), span);
}

static bool begin(lamina_cursor *cursor) {
    cursor->share_count = 1;
    cursor->next_morsel = cursor->rows_given = 0;
    if (!cursor->is_root) return lm_step_begin(cursor->step);
    if (!lm_drain_prepare(NULL, cursor->step, &cursor->share_count)) return false;
    return cursor->share_count > 1 ? start_wave(cursor)
                                   : lm_stream_rewind(lm_main_stream(cursor->step), LM_EVERY_MORSEL);
}

static bool find_batch(lamina_cursor *cursor, lm_batch *batch) {
    lm_stream *stream = lm_main_stream(cursor->step);
    if (cursor->state == LM_NOT_BEGUN && !begin(cursor)) return false;
    for (;;) {
        if (!cursor->in_wave) {
            if (!lm_stream_next(stream, batch)) return false;
        } else if (cursor->next_piece < lm_spool_pieces(&cursor->wave)) {
            lm_scratch_reset(&stream->scratch);
            if (!lm_spool_read(&cursor->wave, &stream->scratch, cursor->next_piece++, batch)) return false;
        }
        cursor->rows_given += batch->count;
        if (batch->count > 0 || cursor->share_count == 1 || cursor->next_morsel == cursor->step->morsels)
            return true;
        if (!start_wave(cursor)) return false;
    }
}

bool lm_query_cursor_next_batch(lamina_cursor *cursor, lm_batch *batch) {
    lamina_query *query = cursor->step->query;
    *batch = (lm_batch){0};
    if (cursor->state == LM_ENDED) return true;
    /* Going on would skip the rows that could not be made. */
    if (cursor->state == LM_FAILED_BEFORE)
        return lm_fail(lm_query_status(query), LAMINA_CLOSED, "the query has failed before");
    bool ok = find_batch(cursor, batch);
    cursor->state = !ok ? LM_FAILED_BEFORE : batch->count == 0 ? LM_ENDED : LM_READING;
    if (!ok) batch->count = 0;
    return ok;
}

lamina_code lamina_cursor_rewind(lamina_cursor *cursor, size_t first, const lamina_value *values,
                                 size_t count, lamina_status *status) {
    lamina_query *query = cursor->step->query;
    bool ok = query->running || lm_query_usable(query);
    for (size_t i = 0; ok && i < count; i++) {
        const lamina_value value = lm_scalar_import(&values[i]);
        ok = lm_set_parameter(query, first + i, &value);
    }
    lm_query_cursor_reset(cursor);
    return lm_query_result(query, ok, status);
}

lamina_code lamina_cursor_next(lamina_cursor *cursor, const lamina_value **row, lamina_status *status) {
    lamina_query *query = cursor->step->query;
    *row = NULL;
    if (cursor->is_root && !lm_query_usable(query)) return lm_query_result(query, false, status);
    if (cursor->row == cursor->batch.count) {
        cursor->row = 0;
        bool ok = lm_query_cursor_next_batch(cursor, &cursor->batch);
        if (cursor->batch.count == 0) return lm_query_result(query, ok, status);
    }
    for (size_t i = 0; i < cursor->step->plan->width; i++) {
        const lamina_value value = lm_array_value(&cursor->batch.columns[i], cursor->row);
        cursor->values[i] = lm_scalar_export(&value, cursor->rooms[i]);
    }
    cursor->row++;
    *row = cursor->values;
    return lm_result(true, status);
}
