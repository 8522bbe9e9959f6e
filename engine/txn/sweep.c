#include "txn/sweep.h"

#include "table/cursor.h"

bool lm_marks_create(lm_marks *marks, const lm_view *view, lamina_status *status) {
    if (!LM_NEW(marks->first_mask, view->count, status)) return false;
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++) {
        marks->first_mask[i] = count;
        count += view->sources[i].part == NULL ? 1 : view->sources[i].part->rows.count;
    }
    return LM_NEW(marks->masks, count, status);
}

void lm_marks_free(lm_marks *marks) {
    free(marks->first_mask);
    free(marks->masks);
    *marks = (lm_marks){0};
}

static bool sweep_slice(lm_delta *delta, lm_cursor *cursor, const lm_marks *marks, const lm_set *partitions,
                        lamina_status *status) {
    const lm_block *block = cursor->slice.block;
    if (partitions != NULL && block != NULL && !lm_set_has(partitions, block->partition)) return true;
    if (marks != NULL) lm_mask_subtract(&cursor->rows, lm_marks_of(marks, cursor->source, cursor->block));
    LM_EACH_ROW(row, &cursor->rows) {
        lm_place place;
        if (!lm_slice_place(&cursor->slice, row, &place, status)) return false;
        if (partitions != NULL && !lm_set_has(partitions, place.partition)) continue;
        if (!lm_delta_delete(delta, place, status)) return false;
    }
    return true;
}

static bool sweep(lm_delta *delta, const lm_snapshot *before, const lm_marks *marks, const lm_set *partitions,
                  lamina_status *status) {
    lm_query query;
    lm_cursor cursor;
    bool ok = lm_query_prepare(&query, before, NULL, status);
    lm_cursor_start(&cursor, &query, 0, 1);
    for (bool found = true; ok && found;) {
        ok = lm_cursor_advance(&cursor, &found, status) &&
             (!found || sweep_slice(delta, &cursor, marks, partitions, status));
    }
    lm_cursor_free(&cursor);
    lm_query_free(&query);
    return ok;
}

bool lm_sweep_unmarked(lm_delta *delta, const lm_snapshot *before, const lm_marks *marks,
                       lamina_status *status) {
    return sweep(delta, before, marks, NULL, status);
}

bool lm_sweep_partitions(lm_delta *delta, const lm_snapshot *before, const lm_set *partitions,
                         lamina_status *status) {
    return sweep(delta, before, NULL, partitions, status);
}
