#include "table/lookup.h"

typedef struct {
    lm_horizon horizon;
    uint64_t after; /* Rises to the version of the newest row so far. */
    bool skips_dead;
    lm_index_reader *readers; /* Those of a prober, or NULL. */
    lm_part *part;
    uint32_t source;
    lm_addresses addresses;
    lm_lookup *lookup;
} key_search;

static lm_lookup in_tail(const lm_view *view, uint32_t source, uint32_t index) {
    return (lm_lookup){true, source, {0, index}, lm_tail_entry(view->sources[source].tail, index)->sort_key};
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
        *search->lookup = (lm_lookup){true, search->source, position, {block->partition, address}};
    }
    return LM_CONTINUE;
}

static bool find_newest(const lm_view *view, key_search *search, lm_bytes key, lamina_status *status) {
    bool ok = true;
    search->lookup->found = false;
    for (uint32_t i = (uint32_t)view->count; ok && i-- > 0;) {
        lm_source source = view->sources[i];
        uint64_t last = lm_source_last(source);
        if (last <= search->after || !lm_sees(search->horizon, lm_source_first(source))) continue;
        if (search->skips_dead && lm_source_closed(source) && lm_sees(search->horizon, last)) continue;

        uint32_t index = 0;
        if (source.part != NULL) {
            search->part = source.part;
            search->source = i;
            ok = search->readers != NULL
                     ? lm_index_search(&search->readers[i], key, consider_row, search, status)
                     : lm_index_find(source.part, key, consider_row, search, status);
        } else if (lm_tail_find_key(source.tail, key, lm_horizon_limit(search->horizon, last), &index) &&
                   lm_tail_entry(source.tail, index)->sort_key.address.version > search->after) {
            *search->lookup = in_tail(view, i, index);
            search->after = search->lookup->sort_key.address.version;
        }
    }
    lm_addresses_release(&search->addresses);
    return ok;
}

/* Two rows with one key are never alive together, so only the newest can be the visible one. */
static bool find_visible(const lm_view *view, lm_index_reader *readers, lm_horizon horizon, lm_bytes key,
                         lm_lookup *lookup, lamina_status *status) {
    key_search search = {.horizon = horizon, .skips_dead = true, .readers = readers, .lookup = lookup};
    uint64_t end = 0;
    if (!find_newest(view, &search, key, status)) return false;
    if (lookup->found && !lm_lookup_end(view, horizon, lookup, &end, status)) return false;
    if (end != 0) lookup->found = false;
    return true;
}

bool lm_lookup_key(const lm_view *view, lm_horizon horizon, lm_bytes key, lm_lookup *lookup,
                   lamina_status *status) {
    return find_visible(view, NULL, horizon, key, lookup, status);
}

bool lm_probe_key(lm_prober *prober, lm_horizon horizon, lm_bytes key, lm_lookup *lookup,
                  lamina_status *status) {
    const lm_view *view = prober->view;
    if (prober->readers == NULL) {
        if (!LM_NEW(prober->readers, view->count, status)) return false;
        for (size_t i = 0; i < view->count; i++) prober->readers[i].part = view->sources[i].part;
    }
    return find_visible(view, prober->readers, horizon, key, lookup, status);
}

void lm_prober_free(lm_prober *prober) {
    for (size_t i = 0; prober->readers != NULL && i < prober->view->count; i++)
        lm_index_reader_free(&prober->readers[i]);
    free(prober->readers);
    prober->readers = NULL;
}

bool lm_lookup_birth(const lm_view *view, uint64_t after, uint64_t until, lm_bytes key, lm_lookup *lookup,
                     lamina_status *status) {
    key_search search = {.horizon = {until, until}, .after = after, .lookup = lookup};
    return find_newest(view, &search, key, status);
}

static bool spans(lm_source source, uint64_t version) {
    return lm_source_first(source) <= version && version <= lm_source_last(source);
}

static bool search_source(const lm_view *view, uint32_t source, lm_sort_key sort_key, lm_lookup *lookup,
                          lamina_status *status) {
    lm_part *part = view->sources[source].part;
    uint32_t index = 0;
    lm_match match;
    if (part == NULL) {
        if (lm_tail_find_row(view->sources[source].tail, sort_key.address, &index)) {
            *lookup = in_tail(view, source, index);
        }
        return true;
    }
    if (!lm_part_find(part, &part->rows, sort_key, &match, status)) return false;
    if (match.found) {
        lm_bytes partition = part->rows.blocks[match.position.block].partition;
        *lookup = (lm_lookup){true, source, match.position, {partition, sort_key.address}};
    }
    return true;
}

bool lm_lookup_sort_key(const lm_view *view, lm_sort_key sort_key, lm_lookup *lookup, lamina_status *status) {
    lookup->found = false;
    for (uint32_t i = 0; !lookup->found && i < view->count; i++) {
        if (!spans(view->sources[i], sort_key.address.version)) continue;
        if (!search_source(view, i, sort_key, lookup, status)) return false;
    }
    return true;
}

/* Tries each partition that has a block around the address, starting at the block `from`. */
static bool search_partitions(const lm_view *view, uint32_t source, size_t from, lm_address address,
                              lm_lookup *lookup, lamina_status *status) {
    const lm_blocks *rows = &view->sources[source].part->rows;
    for (size_t i = 0; !lookup->found && i < rows->count; i++) {
        const lm_block *block = &rows->blocks[(from + i) % rows->count];
        if (lm_address_compare(block->first, address) > 0 || lm_address_compare(address, block->last) > 0)
            continue;
        if (!search_source(view, source, (lm_sort_key){block->partition, address}, lookup, status))
            return false;
    }
    return true;
}

bool lm_lookup_address(const lm_view *view, lm_address address, lm_lookup *lookup, lamina_status *status) {
    const lm_lookup near = lookup->found ? *lookup : (lm_lookup){0};
    bool ok = true;
    lookup->found = false;
    for (size_t tried = 0; ok && !lookup->found && tried < view->count; tried++) {
        uint32_t i = (uint32_t)((near.source + tried) % view->count);
        const lm_part *part = view->sources[i].part;
        if (!spans(view->sources[i], address.version)) continue;
        if (part != NULL && part->rows.count > 0 && part->rows.blocks[0].partition.size > 0) {
            ok = search_partitions(view, i, tried == 0 ? near.position.block : 0, address, lookup, status);
        } else {
            ok = search_source(view, i, (lm_sort_key){.address = address}, lookup, status);
        }
    }
    return ok;
}

/* A reader's own statement may have killed a row that a commit beyond its horizon killed too, so an end
 * that is not seen does not stop the search. */
static bool find_end(const lm_view *view, lm_horizon horizon, lm_sort_key sort_key, bool in_closed_parts,
                     uint64_t *end, lamina_status *status) {
    *end = 0;
    for (size_t i = view->count; *end == 0 && i-- > 0;) {
        lm_source source = view->sources[i];
        bool closed = lm_source_closed(source);
        if (closed ? !in_closed_parts : lm_source_kills(source) == 0) continue;
        if (lm_source_last(source) <= sort_key.address.version || !lm_sees(horizon, lm_source_first(source)))
            continue;

        lm_match match = {0};
        if (source.part == NULL) {
            match.end = lm_tail_end_of(source.tail, sort_key.address);
        } else if (!lm_part_find(source.part, closed ? &source.part->rows : &source.part->kills, sort_key,
                                 &match, status)) {
            return false;
        }
        if (lm_sees(horizon, match.end)) *end = match.end;
    }
    return true;
}

bool lm_lookup_end(const lm_view *view, lm_horizon horizon, const lm_lookup *lookup, uint64_t *end,
                   lamina_status *status) {
    lm_assert(lookup->found && lookup->source < view->count);
    lm_source source = view->sources[lookup->source];
    lm_assert(source.tail != NULL || source.part != NULL);
    *end = source.tail == NULL ? 0 : lm_tail_end_at(source.tail, lookup->position.row);
    if (lm_source_closed(source)) {
        lm_addresses addresses = {0};
        const lm_block *block = &source.part->rows.blocks[lookup->position.block];
        if (!lm_addresses_load(&addresses, source.part, block, status)) return false;
        *end = lm_end_at(&addresses, lookup->position.row);
        lm_addresses_release(&addresses);
    }
    return (*end != 0 && lm_sees(horizon, *end)) ||
           find_end(view, horizon, lookup->sort_key, false, end, status);
}

bool lm_sort_key_end(const lm_view *view, lm_horizon horizon, lm_sort_key sort_key, uint64_t *end,
                     lamina_status *status) {
    return find_end(view, horizon, sort_key, true, end, status);
}
