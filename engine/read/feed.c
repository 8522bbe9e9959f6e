#include "read/feed.h"

#include "table/events.h"

typedef struct {
    lm_feed *feed;
    const lm_view *view;
    uint64_t until;          /* The version at which rows are judged alive or dead. */
    uint64_t generation_end; /* When survivors are wanted as deaths. */
    uint64_t older_end;      /* Of a diff: deaths count only for rows that were there. */
} collector;

static bool add_event(const collector *self, bool birth, uint64_t version, const lm_lookup *row,
                      lamina_status *status) {
    lm_feed *feed = self->feed;
    uint32_t view = (uint32_t)feed->views.count - 1;
    const lm_feed_event event = {version, row->sort_key.address, row->position, row->source, view, birth};
    const uint64_t key[] = {__builtin_bswap64(feed->plan.kind == LAMINA_EVERY_CHANGE ? version : 0),
                            __builtin_bswap64(row->sort_key.address.row_id)};
    return lm_sorter_add(&feed->events, (lm_bytes){(const char *)key, sizeof key},
                         (lm_bytes){(const char *)&event, sizeof event}, status);
}

static lm_step add_any(void *context, const lm_event *event, lamina_status *status) {
    const collector *self = context;
    lm_lookup row;
    return lm_continue_if(lm_event_lookup(self->view, event, &row, status) &&
                          add_event(self, event->birth, event->version, &row, status));
}

/* Leaves out the rows that both came and went within the range. */
static lm_step add_net(void *context, const lm_event *event, lamina_status *status) {
    const collector *self = context;
    uint64_t end = 0;
    if (!event->birth && event->row.sort_key.address.version > self->older_end) return LM_CONTINUE;
    if (event->birth &&
        !lm_lookup_end(self->view, (lm_horizon){.commit = self->until}, &event->row, &end, status)) {
        return LM_FAILED;
    }
    return end != 0 ? LM_CONTINUE : add_any(context, event, status);
}

/* Takes births, and adds the death of each row that is alive at `until` in a generation that has ended. */
static lm_step add_survivor(void *context, const lm_event *birth, lamina_status *status) {
    const collector *self = context;
    uint64_t end = 0;
    if (!lm_lookup_end(self->view, LM_EVERY_VERSION, &birth->row, &end, status)) return LM_FAILED;
    if (end != 0 && end <= self->until) return LM_CONTINUE;
    return lm_continue_if(add_event(self, false, end != 0 ? end : self->generation_end, &birth->row, status));
}

/* The view is held before the versions are checked, so it has every row that they need. */
static bool enter_generation(lm_feed *feed, uint64_t version, uint64_t last, lm_generation *generation,
                             lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    return LM_RESERVE(&feed->views, 1, status) &&
           lm_table_generation(plan->catalog, plan->table, version, generation, status) &&
           LM_PUSH(&feed->views, generation->view, status) &&
           lm_table_retains(plan->catalog, plan->table, version, last, status);
}

static bool add_survivors(lm_feed *feed, const lm_generation *generation, uint64_t alive_at,
                          lamina_status *status) {
    collector survivors = {feed, generation->view, alive_at, generation->end, 0};
    const lm_event_range births = {.until = alive_at, .births = true};
    return lm_events_visit(generation->view, births, add_survivor, &survivors, status);
}

static bool collect_every_change(lm_feed *feed, lamina_status *status) {
    const lm_event_range range = {feed->plan.from, feed->plan.to, true, true};
    for (uint64_t version = range.after;;) {
        lm_generation generation;
        if (!enter_generation(feed, version, range.until, &generation, status)) return false;
        collector all = {.feed = feed, .view = generation.view};
        if (!lm_events_visit(generation.view, range, add_any, &all, status)) return false;
        if (generation.end == 0 || generation.end > range.until) return true;
        if (!add_survivors(feed, &generation, generation.end, status)) return false;
        version = generation.end;
    }
}

static bool collect_net_change(lm_feed *feed, uint64_t older, uint64_t newer, lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    lm_event_range range = {older, newer, true, true};
    lm_generation generation;
    if (!enter_generation(feed, older, older, &generation, status)) return false;
    if (generation.end != 0 && generation.end <= newer) {
        if (!add_survivors(feed, &generation, older, status) ||
            !enter_generation(feed, newer, newer, &generation, status)) {
            return false;
        }
        range.deaths = false;
    }
    collector net = {.feed = feed, .view = generation.view, .until = newer, .older_end = older};
    return lm_table_retains(plan->catalog, plan->table, newer, newer, status) &&
           lm_events_visit(generation.view, range, add_net, &net, status);
}

static bool read_event(lm_feed *feed, lamina_status *status) {
    lm_record record;
    if (!lm_sorter_next(&feed->events, &record, &feed->has_next, status)) return false;
    if (feed->has_next) memcpy(&feed->next, record.payload.data, sizeof feed->next);
    return true;
}

static bool start(lm_feed *feed, const lm_feed_plan *plan, lamina_status *status) {
    const lm_env *env = &plan->catalog->env;
    *feed = (lm_feed){.plan = *plan, .events.directory = env->staging};
    feed->before.slice = feed->after.slice = (lm_slice){.env = env, .schema = plan->schema};
    return LM_NEW(feed->before.values, plan->schema->width, status) &&
           LM_NEW(feed->after.values, plan->schema->width, status);
}

bool lm_feed_open(lm_feed *feed, const lm_feed_plan *plan, lamina_status *status) {
    uint64_t older = plan->from < plan->to ? plan->from : plan->to;
    uint64_t newer = plan->from < plan->to ? plan->to : plan->from;
    if (!start(feed, plan, status)) return false;
    bool collected = plan->kind == LAMINA_EVERY_CHANGE ? collect_every_change(feed, status)
                                                       : collect_net_change(feed, older, newer, status);
    return collected && lm_sorter_sort(&feed->events, status) && read_event(feed, status);
}

/* Keeps the snapshot's view, for which the feed has room, and frees the rest. */
static lm_view *enter_snapshot(lm_feed *feed, lm_snapshot *snapshot) {
    lm_view *view = lm_view_hold(snapshot->view);
    feed->views.items[feed->views.count++] = view;
    lm_snapshot_free(snapshot);
    return view;
}

static bool collect_own_change(lm_feed *feed, const lamina_txn *txn, const lm_write_set *writes,
                               lamina_status *status) {
    lm_snapshot snapshot;
    if (!LM_RESERVE(&feed->views, 2, status)) return false;
    if (writes->now.reach == LM_REPLACES_ROWS && writes->base_rows > 0) {
        if (!lm_txn_committed_snapshot(txn, writes->table, &snapshot, status)) return false;
        const lm_generation replaced = {.end = LM_PROVISIONAL, .view = enter_snapshot(feed, &snapshot)};
        if (!add_survivors(feed, &replaced, feed->plan.from, status)) return false;
    }
    if (!lm_txn_snapshot(txn, writes->id, &snapshot, status)) return false;
    collector own = {.feed = feed, .view = enter_snapshot(feed, &snapshot)};
    const lm_event_range provisional = {LM_PROVISIONAL - 1, UINT64_MAX, true, true};
    return lm_events_visit(own.view, provisional, add_any, &own, status);
}

bool lm_feed_open_own(lm_feed *feed, const lamina_txn *txn, const lm_write_set *writes,
                      const lm_schema *schema, lamina_status *status) {
    lm_assert(txn->settled);
    const lm_feed_plan plan = {lm_txn_catalog(txn),      writes->table, schema, LAMINA_NET_CHANGE,
                               lm_txn_read_version(txn), LM_PROVISIONAL};
    return start(feed, &plan, status) && collect_own_change(feed, txn, writes, status) &&
           lm_sorter_sort(&feed->events, status) && read_event(feed, status);
}

void lm_feed_free(lm_feed *feed) {
    lm_slice_free(&feed->before.slice);
    lm_slice_free(&feed->after.slice);
    free(feed->before.values);
    free(feed->after.values);
    lm_sorter_free(&feed->events);
    for (size_t i = 0; i < feed->views.count; i++) lm_view_release(feed->views.items[i]);
    if (feed->views.count > 1) lm_table_unload(feed->plan.catalog, feed->plan.table);
    free(feed->views.items);
    *feed = (lm_feed){0};
}

/* Puts the next event's row on its side of the change, and clears `*readable` if it has a type that the
 * schema no longer has. */
static bool take_event(lm_feed *feed, bool *readable, lamina_status *status) {
    const lm_feed_event *event = &feed->next;
    lamina_change *change = &feed->change;
    bool is_after = (event->birth != 0) == (feed->plan.from <= feed->plan.to);
    lm_feed_side *side = is_after ? &feed->after : &feed->before;
    lm_source source = feed->views.items[event->view]->sources[event->source];
    if (!lm_slice_move(&side->slice, source, event->position.block, status) ||
        !lm_slice_row(&side->slice, event->position.row, side->values, status) ||
        !lm_slice_sort_key(&side->slice, event->position.row, &side->sort_key, status)) {
        return false;
    }
    if (is_after) {
        change->after = side->values;
    } else {
        change->before = side->values;
    }
    if (event->birth != 0 || change->version == 0) change->version = event->version;
    *readable =
        *readable && lm_schema_reads(feed->plan.schema, lm_slice_layout(&side->slice, event->position.row));
    return read_event(feed, status);
}

static bool pairs_with_next(const lm_feed *feed) {
    return feed->has_next && feed->next.address.row_id == feed->change.row_id &&
           (feed->plan.kind == LAMINA_NET_CHANGE || feed->next.version == feed->change.version);
}

bool lm_feed_next(lm_feed *feed, bool *found, lamina_status *status) {
    lamina_change *change = &feed->change;
    *found = feed->has_next;
    if (!*found) return true;
    *change = (lamina_change){.row_id = feed->next.address.row_id};
    bool readable = true;
    if (!take_event(feed, &readable, status) ||
        (pairs_with_next(feed) && !take_event(feed, &readable, status))) {
        return false;
    }
    feed->equal = false;
    if (change->before == NULL || change->after == NULL) {
        change->kind = change->before == NULL ? LAMINA_OP_INSERT : LAMINA_OP_DELETE;
        return true;
    }
    change->kind = LAMINA_OP_UPDATE;
    feed->equal = readable;
    for (size_t i = 0; feed->equal && i < feed->plan.schema->width; i++) {
        feed->equal = lm_value_identical(&change->before[i], &change->after[i]);
    }
    return true;
}
