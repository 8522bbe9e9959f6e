#include "write/sweep.h"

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

static bool sweep_slice(lm_statement *statement, lm_cursor *cursor, const lm_marks *marks,
                        const lm_set *partitions, lamina_status *status) {
    const lm_block *block = cursor->slice.block;
    if (partitions != NULL && block != NULL && !lm_set_has(partitions, block->partition)) return true;
    if (marks != NULL) lm_mask_subtract(&cursor->rows, lm_marks_of(marks, cursor->source, cursor->block));
    LM_EACH_ROW(row, &cursor->rows) {
        lm_sort_key sort_key;
        if (!lm_slice_sort_key(&cursor->slice, row, &sort_key, status)) return false;
        if (partitions != NULL && !lm_set_has(partitions, sort_key.partition)) continue;
        if (!lm_statement_delete(statement, sort_key, status)) return false;
    }
    return true;
}

static bool sweep(lm_statement *statement, const lm_snapshot *before, const lm_marks *marks,
                  const lm_set *partitions, lamina_status *status) {
    lm_scan_plan scan_plan;
    lm_cursor cursor;
    bool ok = lm_scan_plan_prepare(&scan_plan, before, NULL, status);
    lm_cursor_start(&cursor, &scan_plan);
    for (bool found = true; ok && found;) {
        ok = lm_cursor_advance(&cursor, &found, status) &&
             (!found || sweep_slice(statement, &cursor, marks, partitions, status));
    }
    lm_cursor_free(&cursor);
    lm_scan_plan_free(&scan_plan);
    return ok;
}

bool lm_sweep_unmarked(lm_statement *statement, const lm_snapshot *before, const lm_marks *marks,
                       lamina_status *status) {
    return sweep(statement, before, marks, NULL, status);
}

bool lm_sweep_partitions(lm_statement *statement, const lm_snapshot *before, const lm_set *partitions,
                         lamina_status *status) {
    return sweep(statement, before, NULL, partitions, status);
}
