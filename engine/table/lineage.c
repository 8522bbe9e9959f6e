#include "table/lineage.h"

#include "part/index.h"
#include "table/events.h"

typedef struct {
    const lm_view *view;
    lm_horizon horizon;
    lm_lives *lives;
    uint32_t source;
    lm_addresses addresses;
} search;

static bool add_life(search *self, lm_position position, lm_sort_key sort_key, lamina_status *status) {
    lm_life life = {.row = {true, self->source, position, sort_key}};
    return !lm_sees(self->horizon, sort_key.address.version) ||
           (lm_lookup_end(self->view, self->horizon, &life.row, &life.end, status) &&
            LM_PUSH(self->lives, life, status));
}

static lm_step add_from_part(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    (void)key;
    search *self = context;
    lm_part *part = self->view->sources[self->source].part;
    const lm_block *block = &part->rows.blocks[position.block];
    if (self->addresses.block != block && !lm_addresses_load(&self->addresses, part, block, status))
        return LM_FAILED;
    const lm_sort_key sort_key = {block->partition, lm_address_at(&self->addresses, position.row)};
    return lm_continue_if(add_life(self, position, sort_key, status));
}

static bool add_from_tail(search *self, const lm_tail *tail, lm_bytes key, lamina_status *status) {
    uint32_t index = 0;
    for (uint64_t newest = UINT64_MAX; lm_tail_find_key(tail, key, newest, &index);) {
        const lm_sort_key sort_key = lm_tail_entry(tail, index)->sort_key;
        if (!add_life(self, (lm_position){0, index}, sort_key, status)) return false;
        newest = sort_key.address.version - 1;
    }
    return true;
}

static bool add_key(void *context, lm_bytes key, lamina_status *status) {
    search *self = context;
    bool ok = true;
    for (self->source = 0; ok && self->source < self->view->count; self->source++) {
        lm_source source = self->view->sources[self->source];
        ok = source.part != NULL ? lm_index_find(source.part, key, add_from_part, self, status)
                                 : add_from_tail(self, source.tail, key, status);
    }
    return ok;
}

bool lm_lives_of_key(const lm_view *view, lm_horizon horizon, lm_bytes key, lm_lives *lives,
                     lamina_status *status) {
    search self = {.view = view, .horizon = horizon, .lives = lives};
    bool ok = add_key(&self, key, status);
    lm_addresses_release(&self.addresses);
    return ok;
}

static int compare_lives(const void *left_life, const void *right_life) {
    lm_address left = ((const lm_life *)left_life)->row.sort_key.address;
    lm_address right = ((const lm_life *)right_life)->row.sort_key.address;
    if (left.row_id != right.row_id) return left.row_id < right.row_id ? -1 : 1;
    return lm_address_compare(left, right);
}

bool lm_lives_find(const lm_view *view, lm_horizon horizon, const lm_filter *filter, lm_lives *lives,
                   lamina_status *status) {
    search self = {.view = view, .horizon = horizon, .lives = lives};
    bool ok = lm_filter_visit_keys(filter, add_key, &self, status);
    lm_addresses_release(&self.addresses);
    if (ok && lives->count > 1) qsort(lives->items, lives->count, sizeof(lm_life), compare_lives);
    return ok;
}

typedef struct {
    search found;
    const lm_filter *filter;
    lm_slice slice;
} scan;

static lm_step add_if_passes(void *context, const lm_event *birth, lamina_status *status) {
    scan *self = context;
    const lm_lookup *row = &birth->row;
    bool passes = false;
    self->found.source = row->source;
    return lm_continue_if(lm_slice_seek(&self->slice, self->found.view, row, status) &&
                          lm_filter_passes(self->filter, &self->slice, row->position.row, &passes, status) &&
                          (!passes || add_life(&self->found, row->position, row->sort_key, status)));
}

bool lm_lives_scan(const lm_view *view, lm_horizon horizon, const lm_filter *filter, const lm_env *env,
                   lm_lives *lives, lamina_status *status) {
    scan self = {
        {.view = view, .horizon = horizon, .lives = lives}, filter, {.env = env, .schema = filter->schema}};
    const lm_event_range births = {.until = UINT64_MAX, .births = true};
    bool ok = lm_events_visit(view, births, add_if_passes, &self, status);
    lm_slice_free(&self.slice);
    if (ok && lives->count > 1) qsort(lives->items, lives->count, sizeof(lm_life), compare_lives);
    return ok;
}

typedef struct {
    const lm_view *view;
    uint64_t row_id;
    lm_lookup *lookup;
} death_search;

static lm_step match_death(void *context, const lm_event *death, lamina_status *status) {
    const death_search *self = context;
    if (death->row.sort_key.address.row_id != self->row_id) return LM_CONTINUE;
    return lm_event_lookup(self->view, death, self->lookup, status) ? LM_STOP : LM_FAILED;
}

bool lm_lookup_ended(const lm_view *view, uint64_t row_id, uint64_t end, lm_lookup *lookup,
                     lamina_status *status) {
    death_search self = {view, row_id, lookup};
    lookup->found = false;
    return lm_events_visit(view, (lm_event_range){end - 1, end, .deaths = true}, match_death, &self, status);
}
