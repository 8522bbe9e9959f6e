#include "query/probe.h"

typedef struct {
    uint32_t *left;
    uint32_t *right;
    uint32_t count;
} pairs;

static bool start_in_band(lm_probe *probe, const lm_join *join, const lm_frame *frame) {
    lm_array *ends = NULL;
    probe->searches = NULL;
    return join->table.band.rows == NULL ||
           (lm_evaluate_all(frame, join->left_ends, 2, &ends) &&
            lm_band_start(&join->table.band, frame->scratch, ends, probe->left.count, probe->matches,
                          &probe->searches));
}

bool lm_probe_start(lm_probe *probe, const lm_join *join, lm_stream *from, const lm_batch *left) {
    const lm_frame frame = lm_frame_of(from, left);
    lm_array *keys = NULL;
    probe->left = *left;
    probe->row = 0;
    return lm_evaluate_all(&frame, join->left_keys, join->plan->key_count, &keys) &&
           lm_join_table_find(&join->table, frame.scratch, keys, left->count, &probe->matches) &&
           start_in_band(probe, join, &frame) &&
           (join->condition == NULL || LM_TAKE_ZEROED(frame.scratch, probe->matched, left->count));
}

static inline bool is_marked(const lm_join_table *table, uint32_t row) {
    return atomic_load_explicit(&table->matched[row], memory_order_relaxed) != 0;
}

/* Reading first keeps threads from taking a cache line from each other for nothing. */
static inline void mark(const lm_join_table *table, uint32_t row) {
    if (!is_marked(table, row)) atomic_store_explicit(&table->matched[row], 1, memory_order_relaxed);
}

/* Without left rows in the pairs, the left batch stays as it is. */
static bool put_together(const lm_probe *probe, const lm_join *join, lm_scratch *scratch, const pairs *rows,
                         lm_batch *batch) {
    const lm_rows *right = &join->table.spool.rows;
    size_t left_width = join->plan->inputs[0]->width;
    batch->count = rows->count;
    if (rows->count == 0) return true;
    if (!LM_TAKE(scratch, batch->columns, left_width + right->width)) return false;
    for (size_t i = 0; i < left_width; i++) batch->columns[i] = probe->left.columns[i];
    for (size_t i = 0; i < right->width; i++) batch->columns[left_width + i] = right->columns[i];
    return (rows->left == NULL ||
            lm_arrays_select(scratch, batch->columns, left_width, rows->left, rows->count)) &&
           lm_arrays_select(scratch, batch->columns + left_width, right->width, rows->right, rows->count);
}

static bool give_left_rows(const lm_probe *probe, const lm_join *join, lm_scratch *scratch,
                           const uint32_t *rows, uint32_t count, lm_batch *batch) {
    *batch = probe->left;
    return count == probe->left.count ||
           lm_batch_select(scratch, &probe->left, join->plan->width, rows, count, batch);
}

/* For a join without a condition in which no left row comes out twice: the whole batch at once. */
static bool match_by_keys_alone(lm_probe *probe, const lm_join *join, lm_scratch *scratch, lm_batch *batch) {
    const lm_join_table *table = &join->table;
    uint32_t *matches = probe->matches;
    uint32_t count = probe->row = probe->left.count;
    for (size_t row = 0; table->matched != NULL && row < count; row++) {
        for (uint32_t match = matches[row]; match != LM_NONE && !is_marked(table, match);
             match = table->next[match]) {
            mark(table, match);
        }
    }
    if (join->gives.pairs && join->gives.unmatched_left) {
        uint32_t nulls = table->count;
        for (size_t row = 0; row < count; row++) matches[row] = matches[row] < nulls ? matches[row] : nulls;
        return put_together(probe, join, scratch, &(pairs){NULL, matches, count}, batch);
    }
    if (!join->gives.pairs && lm_join_has_ending(join)) return true;
    uint32_t *rows = NULL;
    size_t kept = 0;
    bool keeps_unmatched = join->gives.unmatched_left;
    if (!LM_TAKE(scratch, rows, count)) return false;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        uint32_t match = matches[row];
        rows[kept] = (uint32_t)row;
        matches[kept] = match;
        kept += (match == LM_NONE) == keeps_unmatched;
    }
    if (!join->gives.pairs) return give_left_rows(probe, join, scratch, rows, (uint32_t)kept, batch);
    return put_together(probe, join, scratch, &(pairs){kept == count ? NULL : rows, matches, (uint32_t)kept},
                        batch);
}

/* Lists the next pairs whose keys match. Each row without any counts too, to leave room for it. */
static void list_candidates(lm_probe *probe, const lm_join *join, uint32_t room, pairs *candidates) {
    const uint32_t *next = join->table.next;
    const lm_band_search *searches = probe->searches;
    bool needs_all = join->gives.pairs || lm_join_has_ending(join);
    uint32_t row = probe->row;
    uint32_t count = 0;
    for (; row < probe->left.count && room > 0; row++) {
        uint32_t match = needs_all || probe->matched[row] == 0 ? probe->matches[row] : LM_NONE;
        room -= match == LM_NONE;
        for (; match != LM_NONE && room > 0; room--) {
            candidates->left[count] = row;
            candidates->right[count++] = match;
            match = searches == NULL ? next[match] : lm_band_next(&join->table.band, &searches[row], match);
        }
        probe->matches[row] = match;
        if (match != LM_NONE) break;
    }
    probe->row = row;
    candidates->count = count;
}

static bool apply_condition(lm_probe *probe, const lm_join *join, lm_stream *stream, pairs *candidates) {
    lm_batch both;
    uint32_t *passed = NULL;
    if (join->condition == NULL || candidates->count == 0) return true;
    if (!put_together(probe, join, &stream->scratch, candidates, &both)) return false;
    const lm_frame frame = lm_frame_of(stream, &both);
    if (!lm_evaluate_test(&frame, join->condition, &passed, &candidates->count)) return false;
    lm_gather_codes(candidates->left, passed, candidates->count, candidates->left);
    lm_gather_codes(candidates->right, passed, candidates->count, candidates->right);
    for (size_t i = 0; i < candidates->count; i++) probe->matched[candidates->left[i]] = 1;
    return true;
}

/* Puts the left rows that are done and had no match in their places among the pairs. */
static void add_unmatched(const lm_probe *probe, uint32_t first, uint32_t nulls, const pairs *found,
                          pairs *all) {
    size_t next = 0;
    for (uint32_t row = first; row < probe->row || next < found->count; row++) {
        bool has_match = probe->matched != NULL && probe->matched[row] != 0;
        for (; next < found->count && found->left[next] == row; next++) {
            has_match = true;
            all->left[all->count] = row;
            all->right[all->count++] = found->right[next];
        }
        if (has_match) continue;
        all->left[all->count] = row;
        all->right[all->count++] = nulls;
    }
}

static bool take_pairs(lm_scratch *scratch, uint32_t room, pairs *taken) {
    taken->count = 0;
    return LM_TAKE(scratch, taken->left, room) && LM_TAKE(scratch, taken->right, room);
}

bool lm_probe_next(lm_probe *probe, const lm_join *join, lm_stream *stream, lm_batch *batch) {
    const lm_join_table *table = &join->table;
    lm_scratch *scratch = &stream->scratch;
    *batch = (lm_batch){0};
    if (join->condition == NULL && (!join->gives.pairs || !table->has_duplicates)) {
        return match_by_keys_alone(probe, join, scratch, batch);
    }
    uint32_t first = probe->row;
    uint64_t most = (uint64_t)(probe->left.count - first) * (table->has_duplicates ? table->count : 1);
    uint32_t room = most < stream->step->query->batch_rows ? (uint32_t)most : stream->step->query->batch_rows;
    pairs found;
    if (!take_pairs(scratch, room, &found)) return false;
    list_candidates(probe, join, room, &found);
    if (!apply_condition(probe, join, stream, &found)) return false;
    for (size_t i = 0; table->matched != NULL && i < found.count; i++) mark(table, found.right[i]);
    if (join->gives.pairs) {
        pairs all;
        if (!join->gives.unmatched_left) return put_together(probe, join, scratch, &found, batch);
        if (!take_pairs(scratch, room, &all)) return false;
        add_unmatched(probe, first, table->count, &found, &all);
        return put_together(probe, join, scratch, &all, batch);
    }
    if (lm_join_has_ending(join)) return true;
    uint32_t count = 0;
    for (uint32_t row = first; row < probe->row; row++) {
        if ((probe->matched[row] != 0) == join->gives.matched_left) found.left[count++] = row;
    }
    return give_left_rows(probe, join, scratch, found.left, count, batch);
}

bool lm_probe_ending(lm_probe *probe, const lm_join *join, lm_scratch *scratch, lm_batch *batch) {
    const lm_join_table *table = &join->table;
    const lm_rows *right = &table->spool.rows;
    uint32_t room =
        table->spool.query->batch_rows < table->count ? table->spool.query->batch_rows : table->count;
    size_t left_width = join->plan->width - right->width;
    uint32_t *rows = NULL;
    *batch = (lm_batch){0};
    if (!lm_join_has_ending(join)) return true;
    if (!LM_TAKE(scratch, rows, room) || !LM_TAKE(scratch, batch->columns, join->plan->width)) return false;
    for (; probe->right_row < table->count && batch->count < room; probe->right_row++) {
        rows[batch->count] = probe->right_row;
        batch->count += is_marked(table, probe->right_row) == join->gives.matched_right;
    }
    if (batch->count == 0) return true;
    for (size_t i = 0; i < left_width; i++) batch->columns[i] = lm_array_null(join->plan->types[i]);
    for (size_t i = 0; i < right->width; i++) batch->columns[left_width + i] = right->columns[i];
    return lm_arrays_select(scratch, batch->columns + left_width, right->width, rows, batch->count);
}
