#include "table/walk.h"

#include "table/visibility.h"

/* What is left of the range in one source: the entries from `from` up to `to`. */
typedef struct lm_lane {
    uint32_t source;
    uint64_t from;
    uint64_t to;
    bool has_next; /* `next` has been read, and is still among those. */
    lm_walk_entry next;

    lm_index_reader reader; /* In a part. It holds the part that has the runs. */
    lm_addresses addresses;
    lm_kill_sieve sieve;
    lm_tail_ranking *ranking; /* In a tail. */
    const lm_bytes *keys;
} lane;

static bool add_lane(lm_walk *walk, uint32_t number, const lm_index *index, lm_slice *slice,
                     lm_buffer *signature, lamina_status *status) {
    const lm_snapshot *snapshot = walk->snapshot;
    lm_source source = snapshot->view->sources[number];
    lane *self = &walk->lanes[walk->count];
    *self = (lane){.source = number, .next.lane = (uint32_t)walk->count++};
    if (source.tail != NULL)
        return lm_tail_rank(slice, source.tail, index, &self->ranking, &self->keys, status);
    if (!lm_index_is_primary(index)) {
        return lm_part_annex(source.part, snapshot->schema, index, snapshot->shelf, signature,
                             &self->reader.part, status);
    }
    self->reader.part = lm_part_hold(source.part);
    return true;
}

static bool needs_lane(lm_source source, lm_horizon horizon) {
    return lm_source_may_show(source, horizon) && (source.part == NULL || source.part->rows.count > 0);
}

static void free_lane(lane *self) {
    lm_index_reader_free(&self->reader);
    lm_part_release(self->reader.part);
    lm_addresses_release(&self->addresses);
    lm_kill_sieve_free(&self->sieve);
    lm_tail_ranking_release(self->ranking);
}

bool lm_walk_open(lm_walk *walk, const lm_snapshot *snapshot, const lm_index *index, bool *ready,
                  lamina_status *status) {
    const lm_view *view = snapshot->view;
    lm_slice slice = {.env = snapshot->env, .schema = snapshot->schema};
    lm_buffer signature = {0};
    *walk = (lm_walk){.snapshot = snapshot};
    *ready = true;
    bool ok = LM_NEW(walk->lanes, view->count, status);
    for (uint32_t i = 0; ok && *ready && i < view->count; i++) {
        lm_source source = view->sources[i];
        if (!needs_lane(source, snapshot->horizon)) continue;
        ok = add_lane(walk, i, index, &slice, &signature, status);
        *ready = source.part == NULL || walk->lanes[walk->count - 1].reader.part != NULL;
    }
    lm_slice_free(&slice);
    lm_buffer_free(&signature);
    return ok;
}

void lm_walk_free(lm_walk *walk) {
    for (size_t i = 0; i < walk->count; i++) free_lane(&walk->lanes[i]);
    free(walk->lanes);
    *walk = (lm_walk){0};
}

bool lm_walk_copy(lm_walk *copy, const lm_walk *walk, lamina_status *status) {
    *copy = (lm_walk){.snapshot = walk->snapshot};
    if (!LM_NEW(copy->lanes, walk->count, status)) return false;
    for (; copy->count < walk->count; copy->count++) {
        const lane *model = &walk->lanes[copy->count];
        lane *self = &copy->lanes[copy->count];
        *self = (lane){model->source, .next.lane = model->next.lane, .ranking = model->ranking, model->keys};
        if (self->ranking != NULL) {
            lm_reference(&self->ranking->references);
        } else {
            self->reader.part = lm_part_hold(model->reader.part);
        }
    }
    return true;
}

const lm_part *lm_walk_largest_runs(const lm_walk *walk) {
    const lm_part *largest = NULL;
    for (size_t i = 0; i < walk->count; i++) {
        const lm_part *runs = walk->lanes[i].reader.part;
        if (runs != NULL && (largest == NULL || runs->index_count > largest->index_count)) largest = runs;
    }
    return largest;
}

static lm_split_key ranked_key(const lane *self, uint64_t rank) {
    return lm_key_split(self->keys[self->ranking->entries[rank]]);
}

static bool seek_gap(lane *self, lm_key_gap gap, uint64_t *entry, lamina_status *status) {
    if (self->ranking == NULL) return lm_index_seek(&self->reader, gap, entry, status);
    *entry = gap.prefix.size == 0 && gap.past ? self->ranking->count : 0;
    for (uint64_t high = gap.prefix.size == 0 ? *entry : self->ranking->count; *entry < high;) {
        uint64_t middle = (*entry + high) / 2;
        if (lm_key_precedes(ranked_key(self, middle), gap)) {
            *entry = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}

static uint64_t following(const lane *self, uint64_t entry) {
    return self->ranking != NULL ? entry + 1 : lm_index_following(self->reader.part, entry);
}

static bool peek(const lm_walk *walk, lane *self, uint64_t entry, lm_key_gap gap, bool *is_past,
                 lamina_status *status) {
    lm_split_key key;
    lm_position position;
    const lm_part *runs = self->reader.part;
    *is_past = runs == NULL ? entry == self->ranking->count : entry / LM_BLOCK_ROWS == runs->index_count;
    if (*is_past) return true;
    if (runs == NULL) {
        key = ranked_key(self, entry);
    } else if (!lm_index_read(&self->reader, walk->snapshot->view->sources[self->source].part, entry, &key,
                              &position, status)) {
        return false;
    }
    *is_past = !lm_key_precedes(key, gap);
    return true;
}

/* One key seldom has more than one entry, so a look at the first two mostly spares the search. */
static bool seek_end(const lm_walk *walk, lane *self, const lm_key_range *range, lamina_status *status) {
    self->to = self->from;
    for (unsigned tries = range->is_one_key ? 2 : 0; tries > 0; tries--) {
        bool is_past = false;
        if (!peek(walk, self, self->to, range->high, &is_past, status)) return false;
        if (is_past) return true;
        self->to = following(self, self->to);
    }
    return seek_gap(self, range->high, &self->to, status);
}

static bool seek_lane(const lm_walk *walk, lane *self, const lm_key_range *range, const lm_key_gap *start,
                      lamina_status *status) {
    bool may = true;
    self->has_next = false;
    self->from = self->to = 0;
    if (range->is_one_key && self->ranking == NULL &&
        !lm_index_may_have(&self->reader, range->low.prefix, &may, status))
        return false;
    if (!may) return true;
    if (!seek_gap(self, range->low, &self->from, status)) return false;
    if (!seek_end(walk, self, range, status)) return false;
    if (start == NULL) return true;
    uint64_t entry = 0;
    if (!seek_gap(self, *start, &entry, status)) return false;
    if (walk->backward && entry < self->to) self->to = entry;
    if (!walk->backward && entry > self->from) self->from = entry;
    return true;
}

static bool seek_lanes(lm_walk *walk, const lm_key_range *range, const lm_key_gap *start,
                       lamina_status *status) {
    for (size_t i = 0; i < walk->count; i++) {
        if (!seek_lane(walk, &walk->lanes[i], range, start, status)) return false;
    }
    return true;
}

bool lm_walk_seek(lm_walk *walk, const lm_key_range *range, lamina_status *status) {
    walk->backward = false;
    walk->stop = (lm_key_gap){0};
    return seek_lanes(walk, range, NULL, status);
}

bool lm_walk_begin(lm_walk *walk, const lm_key_range *range, const lm_key_gap *start, bool backward,
                   lamina_status *status) {
    lm_key_range open = *range;
    walk->backward = backward;
    walk->stop = (lm_key_gap){0};
    if (!range->is_one_key) {
        lm_key_gap *far = backward ? &open.low : &open.high;
        if (far->prefix.size > 0) {
            walk->stop = *far;
            *far = (lm_key_gap){.past = !backward};
        }
    }
    return seek_lanes(walk, &open, start, status);
}

uint64_t lm_walk_count(const lm_walk *walk) {
    lm_assert(walk->stop.prefix.size == 0);
    uint64_t count = 0;
    for (size_t i = 0; i < walk->count; i++) {
        const lane *self = &walk->lanes[i];
        if (self->from >= self->to) continue;
        count += self->ranking != NULL ? self->to - self->from
                                       : lm_index_distance(self->reader.part, self->from, self->to);
    }
    return count;
}

static uint64_t last_entry(const lane *self) {
    return self->ranking != NULL ? self->to - 1 : lm_index_preceding(self->reader.part, self->to);
}

static bool read_next(const lm_walk *walk, lane *self, lamina_status *status) {
    uint64_t entry = walk->backward ? last_entry(self) : self->from;
    self->has_next = true;
    if (self->ranking == NULL) {
        return lm_index_read(&self->reader, walk->snapshot->view->sources[self->source].part, entry,
                             &self->next.key, &self->next.position, status);
    }
    self->next.key = ranked_key(self, entry);
    self->next.position = (lm_position){0, self->ranking->entries[entry]};
    return true;
}

/* A view has a few dozen sources at most, so a heap would gain little. */
bool lm_walk_next(lm_walk *walk, lm_walk_entry *entry, bool *found, lamina_status *status) {
    lane *best = NULL;
    for (size_t i = 0; i < walk->count; i++) {
        lane *self = &walk->lanes[i];
        if (self->from >= self->to) continue;
        if (!self->has_next && !read_next(walk, self, status)) return false;
        if (best == NULL || (lm_split_key_compare(self->next.key, best->next.key) < 0) != walk->backward)
            best = self;
    }
    *found = best != NULL &&
             (walk->stop.prefix.size == 0 || lm_key_precedes(best->next.key, walk->stop) != walk->backward);
    if (!*found) return true;
    *entry = best->next;
    best->has_next = false;
    if (walk->backward) {
        best->to = last_entry(best);
    } else {
        best->from = following(best, best->from);
    }
    return true;
}

bool lm_walk_look_up(lm_walk *walk, const lm_walk_entry *entry, lm_lookup *lookup, lamina_status *status) {
    const lm_snapshot *snapshot = walk->snapshot;
    lane *self = &walk->lanes[entry->lane];
    lm_source source = snapshot->view->sources[self->source];
    *lookup = (lm_lookup){.source = self->source, .position = entry->position};
    if (source.tail != NULL) {
        lookup->sort_key = lm_tail_entry(source.tail, entry->position.row)->sort_key;
    } else {
        const lm_block *block = &source.part->rows.blocks[entry->position.block];
        if (!lm_block_may_show(block, snapshot->horizon)) return true;
        if (self->addresses.block != block &&
            !lm_addresses_load(&self->addresses, source.part, block, status))
            return false;
        lookup->sort_key =
            (lm_sort_key){block->partition, lm_address_at(&self->addresses, entry->position.row)};
    }
    if (!lm_sees(snapshot->horizon, lookup->sort_key.address.version)) return true;
    uint64_t end = 0;
    bool is_clear = false;
    lookup->found = true;
    if (!lm_kill_sieve_clears(&self->sieve, snapshot->view, snapshot->horizon, lookup, &is_clear, status))
        return false;
    if (!is_clear && !lm_lookup_end(snapshot->view, snapshot->horizon, lookup, &end, status)) return false;
    lookup->found = end == 0;
    return true;
}

bool lm_walk_next_row(lm_walk *walk, lm_lookup *lookup, lamina_status *status) {
    lookup->found = false;
    while (!lookup->found) {
        lm_walk_entry entry;
        bool found = false;
        if (!lm_walk_next(walk, &entry, &found, status)) return false;
        if (!found) return true;
        if (!lm_walk_look_up(walk, &entry, lookup, status)) return false;
    }
    return true;
}

/* The oldest sources come first, and they are the largest. */
bool lm_walk_find_one(const lm_snapshot *snapshot, const lm_index *index, const lm_key_range *range,
                      lm_lookup *lookup, bool *ready, lamina_status *status) {
    lm_slice slice = {.env = snapshot->env, .schema = snapshot->schema};
    lm_buffer signature = {0};
    bool ok = true;
    *ready = true;
    lookup->found = false;
    for (uint32_t i = 0; ok && *ready && !lookup->found && i < snapshot->view->count; i++) {
        lm_source source = snapshot->view->sources[i];
        if (!needs_lane(source, snapshot->horizon)) continue;
        lane only;
        lm_walk walk = {.snapshot = snapshot, .lanes = &only};
        ok = add_lane(&walk, i, index, &slice, &signature, status);
        *ready = source.part == NULL || only.reader.part != NULL;
        if (ok && *ready)
            ok = seek_lane(&walk, &only, range, NULL, status) && lm_walk_next_row(&walk, lookup, status);
        free_lane(&only);
    }
    lm_slice_free(&slice);
    lm_buffer_free(&signature);
    return ok;
}
