#include "table/locate.h"

typedef struct {
    lm_horizon horizon;
    uint64_t after; /* Rises to the version of the newest row so far. */
    bool skips_dead;
    lm_part *part;
    uint32_t source;
    lm_addresses addresses;
    lm_location *location;
} key_search;

static lm_location in_tail(const lm_view *view, uint32_t source, uint32_t index) {
    return (lm_location){true, source, {0, index}, lm_tail_entry(view->sources[source].tail, index)->place};
}

static lm_step consider_row(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    (void)key;
    key_search *search = context;
    const lm_block *block = &search->part->rows.blocks[position.block];
    if (block->last.version <= search->after || !lm_sees(search->horizon, block->first.version))
        return LM_CONTINUE;
    if (search->addresses.block != block &&
        !lm_addresses_load(&search->addresses, search->part, block, status)) {
        return LM_FAILED;
    }
    lm_address address = lm_address_at(&search->addresses, position.row);
    if (address.version > search->after && lm_sees(search->horizon, address.version)) {
        search->after = address.version;
        *search->location = (lm_location){true, search->source, position, {block->partition, address}};
    }
    return LM_CONTINUE;
}

static bool find_newest(const lm_view *view, key_search *search, lm_bytes key, lamina_status *status) {
    bool ok = true;
    search->location->found = false;
    for (uint32_t i = (uint32_t)view->count; ok && i-- > 0;) {
        lm_source source = view->sources[i];
        uint64_t last = lm_source_last(source);
        if (last <= search->after || !lm_sees(search->horizon, lm_source_first(source))) continue;
        if (search->skips_dead && lm_source_closed(source) && lm_sees(search->horizon, last)) continue;

        uint32_t index = 0;
        if (source.part != NULL) {
            search->part = source.part;
            search->source = i;
            ok = lm_index_find(source.part, key, consider_row, search, status);
        } else if (lm_tail_find_key(source.tail, key, lm_horizon_limit(search->horizon, last), &index) &&
                   lm_tail_entry(source.tail, index)->place.address.version > search->after) {
            *search->location = in_tail(view, i, index);
            search->after = search->location->place.address.version;
        }
    }
    lm_addresses_release(&search->addresses);
    return ok;
}

/* Two rows with one key are never alive together, so only the newest can be the visible one. */
bool lm_locate_key(const lm_view *view, lm_horizon horizon, lm_bytes key, lm_location *location,
                   lamina_status *status) {
    key_search search = {.horizon = horizon, .skips_dead = true, .location = location};
    uint64_t end = 0;
    if (!find_newest(view, &search, key, status)) return false;
    if (location->found && !lm_location_end(view, horizon, location, &end, status)) return false;
    if (end != 0) location->found = false;
    return true;
}

bool lm_locate_birth(const lm_view *view, uint64_t after, uint64_t until, lm_bytes key, lm_location *location,
                     lamina_status *status) {
    key_search search = {.horizon = {until, until}, .after = after, .location = location};
    return find_newest(view, &search, key, status);
}

static bool spans(lm_source source, uint64_t version) {
    return lm_source_first(source) <= version && version <= lm_source_last(source);
}

static bool search_source(const lm_view *view, uint32_t source, lm_place place, lm_location *location,
                          lamina_status *status) {
    lm_part *part = view->sources[source].part;
    uint32_t index = 0;
    lm_match match;
    if (part == NULL) {
        if (lm_tail_find_row(view->sources[source].tail, place.address, &index)) {
            *location = in_tail(view, source, index);
        }
        return true;
    }
    if (!lm_part_find(part, &part->rows, place, &match, status)) return false;
    if (match.found) {
        lm_bytes partition = part->rows.blocks[match.position.block].partition;
        *location = (lm_location){true, source, match.position, {partition, place.address}};
    }
    return true;
}

bool lm_locate_place(const lm_view *view, lm_place place, lm_location *location, lamina_status *status) {
    location->found = false;
    for (uint32_t i = 0; !location->found && i < view->count; i++) {
        if (!spans(view->sources[i], place.address.version)) continue;
        if (!search_source(view, i, place, location, status)) return false;
    }
    return true;
}

/* Tries each partition that has a block around the address, starting at the block `from`. */
static bool search_partitions(const lm_view *view, uint32_t source, size_t from, lm_address address,
                              lm_location *location, lamina_status *status) {
    const lm_blocks *rows = &view->sources[source].part->rows;
    for (size_t i = 0; !location->found && i < rows->count; i++) {
        const lm_block *block = &rows->blocks[(from + i) % rows->count];
        if (lm_address_compare(block->first, address) > 0 || lm_address_compare(address, block->last) > 0)
            continue;
        if (!search_source(view, source, (lm_place){block->partition, address}, location, status))
            return false;
    }
    return true;
}

bool lm_locate_address(const lm_view *view, lm_address address, lm_location *location,
                       lamina_status *status) {
    const lm_location near = location->found ? *location : (lm_location){0};
    bool ok = true;
    location->found = false;
    for (size_t tried = 0; ok && !location->found && tried < view->count; tried++) {
        uint32_t i = (uint32_t)((near.source + tried) % view->count);
        const lm_part *part = view->sources[i].part;
        if (!spans(view->sources[i], address.version)) continue;
        if (part != NULL && part->rows.count > 0 && part->rows.blocks[0].partition.size > 0) {
            ok = search_partitions(view, i, tried == 0 ? near.position.block : 0, address, location, status);
        } else {
            ok = search_source(view, i, (lm_place){.address = address}, location, status);
        }
    }
    return ok;
}

/* A reader's own statement may have killed a row that a commit beyond its horizon killed too, so an end
 * that is not seen does not stop the search. */
static bool find_end(const lm_view *view, lm_horizon horizon, lm_place place, bool in_closed_parts,
                     uint64_t *end, lamina_status *status) {
    *end = 0;
    for (size_t i = view->count; *end == 0 && i-- > 0;) {
        lm_source source = view->sources[i];
        bool closed = lm_source_closed(source);
        if (closed ? !in_closed_parts : lm_source_kills(source) == 0) continue;
        if (lm_source_last(source) <= place.address.version || !lm_sees(horizon, lm_source_first(source)))
            continue;

        lm_match match = {0};
        if (source.part == NULL) {
            match.end = lm_tail_end_of(source.tail, place.address);
        } else if (!lm_part_find(source.part, closed ? &source.part->rows : &source.part->kills, place,
                                 &match, status)) {
            return false;
        }
        if (lm_sees(horizon, match.end)) *end = match.end;
    }
    return true;
}

bool lm_location_end(const lm_view *view, lm_horizon horizon, const lm_location *location, uint64_t *end,
                     lamina_status *status) {
    lm_source source = view->sources[location->source];
    *end = source.tail == NULL ? 0 : lm_tail_end_at(source.tail, location->position.row);
    if (lm_source_closed(source)) {
        lm_addresses addresses = {0};
        const lm_block *block = &source.part->rows.blocks[location->position.block];
        if (!lm_addresses_load(&addresses, source.part, block, status)) return false;
        *end = lm_end_at(&addresses, location->position.row);
        lm_addresses_release(&addresses);
    }
    return (*end != 0 && lm_sees(horizon, *end)) ||
           find_end(view, horizon, location->place, false, end, status);
}

bool lm_place_end(const lm_view *view, lm_horizon horizon, lm_place place, uint64_t *end,
                  lamina_status *status) {
    return find_end(view, horizon, place, true, end, status);
}
