#include "table/visibility.h"

static int compare_sort_keys(const void *left, const void *right) {
    return lm_sort_key_compare(*(const lm_sort_key *)left, *(const lm_sort_key *)right);
}

static bool collect_kills(lm_visibility *visibility, lm_tail *tail, lamina_status *status) {
    lm_tail_ranking *order = NULL;
    bool ok =
        lm_tail_rank_kills(tail, &order, status) && LM_RESERVE(&visibility->tail_kills, order->count, status);
    for (uint32_t i = 0; ok && i < order->count; i++) {
        const lm_entry *entry = lm_tail_entry(tail, order->entries[i]);
        if (lm_sees(visibility->horizon, entry->sort_key.address.version))
            visibility->tail_kills.items[visibility->tail_kills.count++] = lm_entry_target(entry);
    }
    lm_tail_ranking_release(order);
    return ok;
}

bool lm_visibility_prepare(lm_visibility *visibility, const lm_view *view, lm_horizon horizon,
                           lamina_status *status) {
    *visibility = (lm_visibility){.view = view, .horizon = horizon};
    size_t tails = 0;
    for (size_t i = 0; i < view->count; i++) {
        lm_source source = view->sources[i];
        if (source.tail == NULL || lm_source_kills(source) == 0) continue;
        if (!lm_sees(horizon, lm_source_first(source))) continue;
        if (!collect_kills(visibility, source.tail, status)) return false;
        tails++;
    }
    if (tails > 1) {
        qsort(visibility->tail_kills.items, visibility->tail_kills.count, sizeof(lm_sort_key),
              compare_sort_keys);
    }
    return true;
}

void lm_visibility_free(lm_visibility *visibility) {
    free(visibility->tail_kills.items);
    *visibility = (lm_visibility){0};
}

bool lm_source_may_show(lm_source source, lm_horizon horizon) {
    return lm_sees(horizon, lm_source_first(source)) &&
           !(lm_source_closed(source) && lm_sees(horizon, lm_source_last(source)));
}

bool lm_block_may_show(const lm_block *block, lm_horizon horizon) {
    return lm_sees(horizon, block->first.version) &&
           (block->max_end == 0 || !lm_sees(horizon, block->max_end));
}

/* False as a rule for the last source, whose rows only its own entries can have ended. */
static bool others_may_kill(const lm_view *view, uint32_t source) {
    for (uint32_t i = 0; i < view->count; i++) {
        const lm_source other = view->sources[i];
        if (i != source && lm_source_kills(other) > 0 &&
            lm_source_last(other) > lm_source_first(view->sources[source]))
            return true;
    }
    return false;
}

static bool visible_entries(const lm_visibility *visibility, uint32_t source, const lm_slice *slice,
                            lm_mask *rows, lamina_status *status) {
    const bool asks_others = others_may_kill(visibility->view, source);
    lm_mask_fill(rows, 0);
    for (uint32_t row = 0; row < slice->count; row++) {
        const lm_entry *entry = lm_tail_entry(slice->source.tail, row);
        if (!lm_sees(visibility->horizon, entry->sort_key.address.version)) break;
        if (entry->layout == NULL) continue;
        const lm_lookup lookup = {true, source, {0, row}, entry->sort_key};
        uint64_t end = lm_tail_end_at(slice->source.tail, row);
        if (asks_others && !lm_lookup_end(visibility->view, visibility->horizon, &lookup, &end, status))
            return false;
        if (end == 0 || !lm_sees(visibility->horizon, end)) lm_mask_add(rows, row);
    }
    return true;
}

/* The rows whose own version and end admit them. */
static bool rows_in_time(lm_horizon horizon, lm_slice *slice, lm_mask *rows, lamina_status *status) {
    const lm_block *block = slice->block;
    bool all_written = lm_sees(horizon, block->last.version);
    bool none_ended = block->min_end == 0 || !lm_sees(horizon, block->min_end);
    uint32_t written = block->rows;
    if ((!all_written || !none_ended) && !lm_slice_load_addresses(slice, status)) return false;
    if (!all_written) {
        uint64_t limit = lm_horizon_limit(horizon, block->last.version);
        written = lm_addresses_seek(&slice->addresses, (lm_address){limit + 1, 0});
    }
    lm_mask_fill(rows, written);
    for (uint32_t row = 0; !none_ended && row < written; row++) {
        if (lm_sees(horizon, lm_end_at(&slice->addresses, row))) lm_mask_remove(rows, row);
    }
    return true;
}

static bool remove_killed(lm_horizon horizon, const lm_slice *slice, lm_part *killer, lm_mask *rows,
                          lamina_status *status) {
    lm_cached *cached = NULL;
    if (!lm_part_killed(slice->source.part, slice->block, killer, &cached, status)) return false;
    if (cached == NULL) return true;
    const lm_killed *killed = cached->data;
    if (lm_sees(horizon, killed->max_end)) {
        lm_mask_subtract(rows, &killed->rows);
    } else {
        size_t next = 0;
        LM_EACH_ROW(row, &killed->rows) {
            if (lm_sees(horizon, killed->ends[next++])) lm_mask_remove(rows, row);
        }
    }
    lm_cache_release(cached);
    return true;
}

static bool remove_tail_kills(const lm_visibility *visibility, lm_slice *slice, lm_mask *rows,
                              lamina_status *status) {
    const lm_sort_key *kills = visibility->tail_kills.items;
    size_t count = visibility->tail_kills.count;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lm_sort_key_compare(kills[middle], lm_block_first(slice->block)) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (uint32_t row = 0; low < count && lm_sort_key_compare(kills[low], lm_block_last(slice->block)) <= 0;
         low++) {
        if (!lm_slice_load_addresses(slice, status)) return false;
        if (lm_addresses_find_from(&slice->addresses, kills[low].address, &row)) lm_mask_remove(rows, row);
    }
    return true;
}

static bool may_kill(const lm_part *killer, const lm_part *part, const lm_block *block, lm_horizon horizon) {
    return killer != NULL && killer != part && killer->kills.count > 0 &&
           killer->last_version > block->first.version && lm_sees(horizon, killer->first_version);
}

bool lm_visible_rows(const lm_visibility *visibility, uint32_t source, lm_slice *slice, lm_mask *rows,
                     lamina_status *status) {
    if (slice->block == NULL) return visible_entries(visibility, source, slice, rows, status);
    lm_horizon horizon = visibility->horizon;
    if (!rows_in_time(horizon, slice, rows, status)) return false;
    /* Kills count even in a closed part: the reader may itself have killed a row whose end it cannot see. */
    for (size_t i = 0; i < visibility->view->count; i++) {
        lm_part *killer = visibility->view->sources[i].part;
        if (!may_kill(killer, slice->source.part, slice->block, horizon)) continue;
        if (!remove_killed(horizon, slice, killer, rows, status)) return false;
    }
    return remove_tail_kills(visibility, slice, rows, status);
}

static void empty_sieve(lm_kill_sieve *sieve) {
    while (sieve->masks.count > 0) lm_cache_release(sieve->masks.items[--sieve->masks.count]);
    sieve->is_ready = false;
}

void lm_kill_sieve_free(lm_kill_sieve *sieve) {
    empty_sieve(sieve);
    free(sieve->masks.items);
    *sieve = (lm_kill_sieve){0};
}

static bool fill_sieve(lm_kill_sieve *sieve, const lm_view *view, lm_horizon horizon, lm_part *part,
                       lamina_status *status) {
    empty_sieve(sieve);
    for (size_t i = 0; i < view->count; i++) {
        lm_part *killer = view->sources[i].part;
        lm_cached *mask = NULL;
        if (!may_kill(killer, part, sieve->block, horizon)) continue;
        if (!LM_RESERVE(&sieve->masks, 1, status)) return false;
        if (!lm_part_killed(part, sieve->block, killer, &mask, status)) return false;
        if (mask != NULL) sieve->masks.items[sieve->masks.count++] = mask;
    }
    sieve->is_ready = true;
    return true;
}

bool lm_kill_sieve_clears(lm_kill_sieve *sieve, const lm_view *view, lm_horizon horizon, const lm_lookup *row,
                          bool *clears, lamina_status *status) {
    const lm_source source = view->sources[row->source];
    *clears = false;
    if (source.part == NULL || lm_source_closed(source)) return true;
    const lm_block *block = &source.part->rows.blocks[row->position.block];
    if (sieve->block != block) { /* One row alone is not worth the masks. */
        sieve->block = block;
        empty_sieve(sieve);
        return true;
    }
    if (!sieve->is_ready && !fill_sieve(sieve, view, horizon, source.part, status)) return false;
    for (size_t i = 0; i < sieve->masks.count; i++) {
        const lm_killed *killed = sieve->masks.items[i]->data;
        if (lm_mask_has(&killed->rows, row->position.row)) return true;
    }
    for (size_t i = 0; i < view->count; i++) {
        const lm_tail *tail = view->sources[i].tail;
        if (tail != NULL && lm_tail_end_of(tail, row->sort_key.address) != 0) return true;
    }
    *clears = true;
    return true;
}
