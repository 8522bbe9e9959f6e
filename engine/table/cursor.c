#include "table/cursor.h"

#include "table/ranges.h"

/* A look-up costs about as much as filtering this many rows. */
enum { ROWS_PER_LOOK_UP = 256, FEW_KEYS = 16 };

static bool add_match(void *context, lm_bytes key, lamina_status *status) {
    lm_scan_plan *scan_plan = context;
    lm_lookup lookup;
    return lm_lookup_key(scan_plan->snapshot->view, scan_plan->snapshot->horizon, key, &lookup, status) &&
           (!lookup.found || LM_PUSH(&scan_plan->matches, lookup, status));
}

static int compare_lookups(const void *left_lookup, const void *right_lookup) {
    const lm_lookup *left = left_lookup;
    const lm_lookup *right = right_lookup;
    if (left->source != right->source) return left->source < right->source ? -1 : 1;
    return lm_sort_key_compare(left->sort_key, right->sort_key);
}

/* Counts the entries in the ranges until they are more than `most`. If `keeps`, their rows become matches. */
static bool visit_ranges(lm_scan_plan *scan_plan, lm_walk *walk, lm_ranges *ranges, uint64_t most, bool keeps,
                         uint64_t *count, lamina_status *status) {
    *count = 0;
    for (uint64_t i = 0; i < ranges->count; i++) {
        lm_key_range range;
        if (!lm_ranges_get(ranges, i, &range, status) || !lm_walk_seek(walk, &range, status)) return false;
        *count += lm_walk_count(walk);
        if (*count > most) break;
        for (lm_lookup row = {.found = keeps}; row.found;) {
            if (!lm_walk_next_row(walk, &row, status)) return false;
            if (row.found && !LM_PUSH(&scan_plan->matches, row, status)) return false;
        }
    }
    return true;
}

/* `*count` is above `most` if the index is of no use. */
static bool try_index(lm_scan_plan *scan_plan, const lm_index *index, uint64_t most, bool keeps,
                      uint64_t *count, lamina_status *status) {
    lm_ranges ranges = lm_ranges_plan(&scan_plan->filter, index);
    lm_walk walk = {0};
    bool ready = false;
    *count = UINT64_MAX;
    if (ranges.count > most) return true;
    bool ok = lm_walk_open(&walk, scan_plan->snapshot, index, &ready, status) &&
              (!ready || visit_ranges(scan_plan, &walk, &ranges, most, keeps, count, status));
    lm_walk_free(&walk);
    lm_ranges_free(&ranges);
    return ok;
}

static bool match_unique(lm_scan_plan *scan_plan, lm_ranges ranges, lamina_status *status) {
    lm_key_range range;
    lm_lookup row;
    bool ok = lm_ranges_get(&ranges, 0, &range, status) &&
              lm_walk_find_one(scan_plan->snapshot, ranges.index, &range, &row, &scan_plan->by_key, status) &&
              (!row.found || LM_PUSH(&scan_plan->matches, row, status));
    lm_ranges_free(&ranges);
    return ok;
}

/* Among several indexes that the filter narrows, it counts which leaves the fewest entries. */
static bool match_by_index(lm_scan_plan *scan_plan, uint64_t most, lamina_status *status) {
    const lm_schema *schema = scan_plan->snapshot->schema;
    const lm_index *candidates[LAMINA_MAX_INDEXES];
    size_t candidate_count = 0;
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        const lm_ranges ranges = lm_ranges_plan(&scan_plan->filter, &schema->indexes[i]);
        if (ranges.count == 1 && most > 0 && lm_ranges_are_unique(&ranges))
            return match_unique(scan_plan, ranges, status);
        if (lm_ranges_depth(&ranges) > 0) candidates[candidate_count++] = &schema->indexes[i];
    }
    const lm_index *best = candidate_count == 1 ? candidates[0] : NULL;
    uint64_t count = 0;
    for (size_t i = 0, fewest = most + 1; candidate_count > 1 && i < candidate_count; i++) {
        if (!try_index(scan_plan, candidates[i], most, false, &count, status)) return false;
        if (count >= fewest) continue;
        best = candidates[i];
        fewest = count;
    }
    if (best == NULL) return true;
    if (!try_index(scan_plan, best, most, true, &count, status)) return false;
    scan_plan->by_key = count <= most;
    if (!scan_plan->by_key) scan_plan->matches.count = 0;
    return true;
}

bool lm_scan_plan_bind(lm_scan_plan *scan_plan, const lm_snapshot *snapshot, const lamina_filter *filter,
                       lamina_status *status) {
    *scan_plan = (lm_scan_plan){.snapshot = snapshot};
    return lm_filter_bind(&scan_plan->filter, snapshot->schema, filter, status);
}

bool lm_scan_plan_find_matches(lm_scan_plan *scan_plan, uint64_t most, lamina_status *status) {
    uint64_t worthwhile = FEW_KEYS + scan_plan->snapshot->rows / ROWS_PER_LOOK_UP;
    if (most > worthwhile) most = worthwhile;
    scan_plan->by_key = lm_filter_lists_keys(&scan_plan->filter, most);
    bool ok = scan_plan->by_key ? lm_filter_visit_keys(&scan_plan->filter, add_match, scan_plan, status)
                                : match_by_index(scan_plan, most, status);
    if (ok && scan_plan->matches.count > 1)
        qsort(scan_plan->matches.items, scan_plan->matches.count, sizeof(lm_lookup), compare_lookups);
    return ok;
}

bool lm_scan_plan_route(lm_scan_plan *scan_plan, lamina_status *status) {
    const lm_snapshot *snapshot = scan_plan->snapshot;
    return lm_scan_plan_find_matches(scan_plan, UINT64_MAX, status) &&
           (scan_plan->by_key ||
            lm_visibility_prepare(&scan_plan->visibility, snapshot->view, snapshot->horizon, status));
}

bool lm_scan_plan_prepare(lm_scan_plan *scan_plan, const lm_snapshot *snapshot, const lamina_filter *filter,
                          lamina_status *status) {
    return lm_scan_plan_bind(scan_plan, snapshot, filter, status) && lm_scan_plan_route(scan_plan, status);
}

void lm_scan_plan_free(lm_scan_plan *scan_plan) {
    lm_filter_free(&scan_plan->filter);
    free(scan_plan->matches.items);
    lm_visibility_free(&scan_plan->visibility);
    *scan_plan = (lm_scan_plan){0};
}

void lm_cursor_start(lm_cursor *cursor, const lm_scan_plan *scan_plan) {
    const lm_snapshot *snapshot = scan_plan->snapshot;
    *cursor =
        (lm_cursor){.scan_plan = scan_plan, .slice = {.env = snapshot->env, .schema = snapshot->schema}};
}

void lm_cursor_free(lm_cursor *cursor) {
    if (cursor->scan_plan == NULL) return;
    lm_block_counts *blocks = cursor->scan_plan->snapshot->blocks;
    if (cursor->blocks_read > 0) atomic_fetch_add(&blocks->read, cursor->blocks_read);
    if (cursor->blocks_skipped > 0) atomic_fetch_add(&blocks->skipped, cursor->blocks_skipped);
    lm_slice_free(&cursor->slice);
    cursor->scan_plan = NULL;
}

/* Takes the next matches that share a slice. */
static bool take_matches(lm_cursor *cursor, bool *found, lamina_status *status) {
    const lm_scan_plan *scan_plan = cursor->scan_plan;
    const lm_lookup *first = &scan_plan->matches.items[cursor->next_match];
    cursor->source = first->source;
    cursor->block = first->position.block;
    if (!lm_slice_seek(&cursor->slice, scan_plan->snapshot->view, first, status)) return false;
    cursor->blocks_read += cursor->slice.block != NULL;
    lm_mask_fill(&cursor->rows, 0);
    for (; cursor->next_match < scan_plan->matches.count; cursor->next_match++) {
        const lm_lookup *match = &scan_plan->matches.items[cursor->next_match];
        bool passes = false;
        if (match->source != cursor->source || match->position.block != cursor->block) break;
        if (!lm_filter_passes(&scan_plan->filter, &cursor->slice, match->position.row, &passes, status))
            return false;
        if (passes) lm_mask_add(&cursor->rows, match->position.row);
        *found = *found || passes;
    }
    return true;
}

/* Moves `source` and `block` to the next slice that may show rows. False at the end. */
static bool step(lm_cursor *cursor) {
    const lm_snapshot *snapshot = cursor->scan_plan->snapshot;
    while (cursor->source < snapshot->view->count) {
        lm_source source = snapshot->view->sources[cursor->source];
        size_t blocks = source.part == NULL ? 1 : source.part->rows.count;
        if (cursor->next_block == blocks || !lm_source_may_show(source, snapshot->horizon)) {
            cursor->source++;
            cursor->next_block = 0;
            continue;
        }
        cursor->block = cursor->next_block++;
        return true;
    }
    return false;
}

/* Moves on to the next slice that the directory does not rule out. False at the end. */
static bool step_to_candidate(lm_cursor *cursor) {
    const lm_scan_plan *scan_plan = cursor->scan_plan;
    while (step(cursor)) {
        const lm_part *part = scan_plan->snapshot->view->sources[cursor->source].part;
        if (part == NULL) return true;
        const lm_block *block = &part->rows.blocks[cursor->block];
        if (lm_block_may_show(block, scan_plan->snapshot->horizon) &&
            lm_filter_may_pass(&scan_plan->filter, part, block)) {
            return true;
        }
        cursor->blocks_skipped++;
    }
    return false;
}

bool lm_scan_plan_list(const lm_scan_plan *scan_plan, lm_slice_list *slices, uint64_t *rows,
                       lamina_status *status) {
    lm_cursor cursor;
    bool ok = true;
    *rows = 0;
    lm_cursor_start(&cursor, scan_plan);
    while (ok && step_to_candidate(&cursor)) {
        lm_source source = scan_plan->snapshot->view->sources[cursor.source];
        const lm_slice_number slice = {cursor.source, cursor.block};
        *rows +=
            source.part != NULL ? source.part->rows.blocks[cursor.block].rows : lm_tail_count(source.tail);
        ok = LM_PUSH(slices, slice, status);
    }
    lm_cursor_free(&cursor);
    return ok;
}

bool lm_cursor_visit(lm_cursor *cursor, lm_slice_number slice, bool *found, lamina_status *status) {
    const lm_scan_plan *scan_plan = cursor->scan_plan;
    lm_source source = scan_plan->snapshot->view->sources[slice.source];
    cursor->source = slice.source;
    cursor->block = slice.block;
    cursor->blocks_read += source.part != NULL;
    if (!lm_slice_move(&cursor->slice, source, cursor->block, status) ||
        !lm_visible_rows(&scan_plan->visibility, cursor->source, &cursor->slice, &cursor->rows, status) ||
        !lm_filter_apply(&scan_plan->filter, &cursor->slice, &cursor->rows, status)) {
        return false;
    }
    *found = !lm_mask_empty(&cursor->rows);
    return true;
}

bool lm_cursor_advance(lm_cursor *cursor, bool *found, lamina_status *status) {
    bool ok = true;
    *found = false;
    if (cursor->scan_plan->by_key) {
        while (ok && !*found && cursor->next_match < cursor->scan_plan->matches.count) {
            ok = take_matches(cursor, found, status);
        }
    } else {
        while (ok && !*found && step_to_candidate(cursor)) {
            ok = lm_cursor_visit(cursor, (lm_slice_number){cursor->source, cursor->block}, found, status);
        }
    }
    return ok;
}
