#include "table/events.h"

#include <inttypes.h>

typedef struct {
    lm_event_range range;
    lm_event_visitor visitor;
    void *context;
    uint32_t source;
} event_walk;

static bool overlaps(const event_walk *walk, uint64_t first, uint64_t last) {
    return last > walk->range.after && first <= walk->range.until;
}

static lm_step offer(const event_walk *walk, bool birth, uint64_t version, lm_lookup row,
                     lamina_status *status) {
    bool wanted = birth ? walk->range.births : walk->range.deaths;
    if (!wanted || !overlaps(walk, version, version)) return LM_CONTINUE;
    const lm_event event = {birth, version, row};
    return walk->visitor(walk->context, &event, status);
}

static lm_step walk_tail(const event_walk *walk, const lm_tail *tail, lamina_status *status) {
    lm_step step = LM_CONTINUE;
    uint32_t index = lm_tail_seek(tail, (lm_address){walk->range.after + 1, 0});
    for (uint32_t count = lm_tail_count(tail); step == LM_CONTINUE && index < count; index++) {
        const lm_entry *entry = lm_tail_entry(tail, index);
        uint64_t version = entry->sort_key.address.version;
        if (version > walk->range.until) break;
        if (entry->killed_version != 0) {
            const lm_lookup target = {.source = walk->source, .sort_key = lm_entry_target(entry)};
            step = offer(walk, false, version, target, status);
        }
        if (step == LM_CONTINUE && entry->layout != NULL) {
            step = offer(walk, true, version, (lm_lookup){true, walk->source, {0, index}, entry->sort_key},
                         status);
        }
    }
    return step;
}

static lm_step walk_block(const event_walk *walk, lm_part *part, const lm_blocks *list, uint32_t number,
                          lamina_status *status) {
    const lm_block *block = &list->blocks[number];
    bool has_rows = list == &part->rows;
    bool has_births =
        has_rows && walk->range.births && overlaps(walk, block->first.version, block->last.version);
    bool has_deaths = walk->range.deaths && overlaps(walk, block->min_end, block->max_end);
    if (!has_births && !has_deaths) return LM_CONTINUE;

    lm_addresses addresses = {0};
    lm_step step = lm_continue_if(lm_addresses_load(&addresses, part, block, status));
    for (uint32_t row = 0; step == LM_CONTINUE && row < block->rows; row++) {
        lm_address address = lm_address_at(&addresses, row);
        const lm_lookup lookup = {has_rows, walk->source, {number, row}, {block->partition, address}};
        if (has_births) step = offer(walk, true, address.version, lookup, status);
        if (has_deaths && step == LM_CONTINUE)
            step = offer(walk, false, lm_end_at(&addresses, row), lookup, status);
    }
    lm_addresses_release(&addresses);
    return step;
}

static lm_step walk_blocks(const event_walk *walk, lm_part *part, const lm_blocks *list,
                           lamina_status *status) {
    lm_step step = LM_CONTINUE;
    for (uint32_t i = 0; step == LM_CONTINUE && i < list->count; i++)
        step = walk_block(walk, part, list, i, status);
    return step;
}

bool lm_events_visit(const lm_view *view, lm_event_range range, lm_event_visitor visitor, void *context,
                     lamina_status *status) {
    event_walk walk = {range, visitor, context, 0};
    lm_step step = LM_CONTINUE;
    for (; step == LM_CONTINUE && walk.source < view->count; walk.source++) {
        lm_source source = view->sources[walk.source];
        if (!overlaps(&walk, lm_source_first(source), lm_source_last(source))) continue;
        if (source.part == NULL) {
            step = walk_tail(&walk, source.tail, status);
            continue;
        }
        step = walk_blocks(&walk, source.part, &source.part->rows, status);
        if (step == LM_CONTINUE) step = walk_blocks(&walk, source.part, &source.part->kills, status);
    }
    return step != LM_FAILED;
}

bool lm_event_lookup(const lm_view *view, const lm_event *event, lm_lookup *lookup, lamina_status *status) {
    lm_sort_key sort_key = event->row.sort_key;
    *lookup = event->row;
    if (!lookup->found && !lm_lookup_sort_key(view, sort_key, lookup, status)) return false;
    return lookup->found ||
           lm_fail(status, LAMINA_CORRUPT, "row %" PRIu64 " of version %" PRIu64 " is killed but not stored",
                   sort_key.address.row_id, sort_key.address.version);
}
