#include "table/cursor.h"

/* A look-up costs about as much as filtering this many rows. */
enum { ROWS_PER_LOOK_UP = 256, FEW_KEYS = 16 };

static bool add_match(void *context, lm_bytes key, lamina_status *status) {
    lm_query *query = context;
    lm_location location;
    return lm_locate_key(query->snapshot->view, query->snapshot->horizon, key, &location, status) &&
           (!location.found || LM_PUSH(&query->matches, location, status));
}

static int compare_locations(const void *left_location, const void *right_location) {
    const lm_location *left = left_location;
    const lm_location *right = right_location;
    if (left->source != right->source) return left->source < right->source ? -1 : 1;
    return lm_place_compare(left->place, right->place);
}

bool lm_query_prepare(lm_query *query, const lm_snapshot *snapshot, const lamina_filter *filter,
                      lamina_status *status) {
    *query = (lm_query){.snapshot = snapshot};
    if (!lm_filter_bind(&query->filter, snapshot->schema, filter, status)) return false;
    query->by_key = lm_filter_lists_keys(&query->filter, FEW_KEYS + snapshot->rows / ROWS_PER_LOOK_UP);
    if (!query->by_key)
        return lm_visibility_prepare(&query->visibility, snapshot->view, snapshot->horizon, status);
    if (!lm_filter_visit_keys(&query->filter, add_match, query, status)) return false;
    if (query->matches.count > 1) {
        qsort(query->matches.items, query->matches.count, sizeof(lm_location), compare_locations);
    }
    return true;
}

void lm_query_free(lm_query *query) {
    lm_filter_free(&query->filter);
    free(query->matches.items);
    lm_visibility_free(&query->visibility);
    *query = (lm_query){0};
}

void lm_cursor_start(lm_cursor *cursor, const lm_query *query, unsigned share, unsigned shares) {
    const lm_snapshot *snapshot = query->snapshot;
    *cursor = (lm_cursor){.query = query,
                          .share = share,
                          .shares = shares,
                          .slice = {.home = &snapshot->catalog->home, .schema = snapshot->schema}};
}

void lm_cursor_free(lm_cursor *cursor) {
    if (cursor->query == NULL) return;
    lm_catalog *catalog = cursor->query->snapshot->catalog;
    if (cursor->blocks_read > 0) atomic_fetch_add(&catalog->blocks_read, cursor->blocks_read);
    if (cursor->blocks_skipped > 0) atomic_fetch_add(&catalog->blocks_skipped, cursor->blocks_skipped);
    lm_slice_free(&cursor->slice);
    cursor->query = NULL;
}

/* Takes the next matches that share a slice. */
static bool take_matches(lm_cursor *cursor, bool *found, lamina_status *status) {
    const lm_query *query = cursor->query;
    const lm_location *first = &query->matches.items[cursor->next_match];
    cursor->source = first->source;
    cursor->block = first->position.block;
    if (!lm_slice_seek(&cursor->slice, query->snapshot->view, first, status)) return false;
    cursor->blocks_read += cursor->slice.block != NULL;
    lm_mask_fill(&cursor->rows, 0);
    for (; cursor->next_match < query->matches.count; cursor->next_match++) {
        const lm_location *match = &query->matches.items[cursor->next_match];
        bool passes = false;
        if (match->source != cursor->source || match->position.block != cursor->block) break;
        if (!lm_filter_passes(&query->filter, &cursor->slice, match->position.row, &passes, status))
            return false;
        if (passes) lm_mask_add(&cursor->rows, match->position.row);
        *found = *found || passes;
    }
    return true;
}

/* Moves `source` and `block` to the next slice of this cursor's share. False at the end. */
static bool step(lm_cursor *cursor) {
    const lm_snapshot *snapshot = cursor->query->snapshot;
    while (cursor->source < snapshot->view->count) {
        lm_source source = snapshot->view->sources[cursor->source];
        size_t blocks = source.part == NULL ? 1 : source.part->rows.count;
        if (cursor->next_block == blocks || !lm_source_may_show(source, snapshot->horizon)) {
            cursor->source++;
            cursor->next_block = 0;
            continue;
        }
        cursor->block = cursor->next_block++;
        if (cursor->slices_passed++ % cursor->shares == cursor->share) return true;
    }
    return false;
}

static bool take_slice(lm_cursor *cursor, bool *found, lamina_status *status) {
    const lm_query *query = cursor->query;
    lm_source source = query->snapshot->view->sources[cursor->source];
    if (source.part != NULL) {
        const lm_block *block = &source.part->rows.blocks[cursor->block];
        if (!lm_block_may_show(block, query->snapshot->horizon) ||
            !lm_filter_may_pass(&query->filter, source.part, block)) {
            cursor->blocks_skipped++;
            return true;
        }
        cursor->blocks_read++;
    }
    if (!lm_slice_move(&cursor->slice, source, cursor->block, status) ||
        !lm_visible_rows(&query->visibility, cursor->source, &cursor->slice, &cursor->rows, status) ||
        !lm_filter_apply(&query->filter, &cursor->slice, &cursor->rows, status)) {
        return false;
    }
    *found = !lm_mask_empty(&cursor->rows);
    return true;
}

bool lm_cursor_advance(lm_cursor *cursor, bool *found, lamina_status *status) {
    bool ok = true;
    *found = false;
    if (cursor->query->by_key) {
        while (ok && !*found && cursor->next_match < cursor->query->matches.count) {
            ok = take_matches(cursor, found, status);
        }
    } else {
        while (ok && !*found && step(cursor)) ok = take_slice(cursor, found, status);
    }
    return ok;
}
