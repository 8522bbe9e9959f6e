#include "table/finder.h"

enum { STREAK_TO_JUDGE_A_BLOCK = 16 };

void lm_finder_free(lm_finder *finder) {
    lm_visibility_free(&finder->visibility);
    lm_slice_free(&finder->slice);
}

static bool judge_block(lm_finder *finder, lamina_status *status) {
    const lm_snapshot *snapshot = finder->snapshot;
    lm_slice *slice = &finder->slice;
    if (finder->visibility.view == NULL) {
        *slice = (lm_slice){.env = snapshot->env, .schema = snapshot->schema};
        if (!lm_visibility_prepare(&finder->visibility, snapshot->view, snapshot->horizon, status))
            return false;
    }
    return lm_slice_seek(slice, snapshot->view, &finder->row, status) &&
           lm_slice_load_addresses(slice, status) &&
           lm_visible_rows(&finder->visibility, finder->row.source, slice, &finder->visible, status);
}

static bool search(lm_finder *finder, lm_address address, lamina_status *status) {
    const lm_snapshot *snapshot = finder->snapshot;
    const lm_lookup previous = finder->row;
    lm_lookup *row = &finder->row;
    uint64_t end = 0;
    if (!lm_lookup_address(snapshot->view, address, row, status)) return false;
    if (row->found && !lm_lookup_end(snapshot->view, snapshot->horizon, row, &end, status)) return false;
    row->found = row->found && end == 0 && lm_sees(snapshot->horizon, address.version);

    bool same_block = row->found && previous.found && row->source == previous.source &&
                      row->position.block == previous.position.block &&
                      snapshot->view->sources[row->source].part != NULL;
    finder->streak = same_block ? finder->streak + 1 : 0;
    return finder->streak < STREAK_TO_JUDGE_A_BLOCK || judge_block(finder, status);
}

bool lm_finder_find(lm_finder *finder, lm_address address, lamina_status *status) {
    uint32_t position = 0;
    if (finder->streak < STREAK_TO_JUDGE_A_BLOCK ||
        !lm_addresses_find(&finder->slice.addresses, address, &position))
        return search(finder, address, status);
    finder->row.found = lm_mask_has(&finder->visible, position);
    finder->row.position.row = position;
    finder->row.sort_key.address = address;
    return true;
}
