#include "read/feed.h"

#include "table/events.h"

/* Beyond this many keys it is quicker to go through all changes. */
enum { FEW_KEYS = 64 };

/* In place of an event's view: the row has been erased. */
static const uint32_t NO_VIEW = UINT32_MAX;

typedef struct {
    lm_feed *feed;
    const lm_view *view;
    lm_horizon until;        /* At which rows are judged alive or dead. */
    uint64_t generation_end; /* When survivors are wanted as deaths. */
    uint64_t older_end;      /* Of a diff: deaths count only for rows that were there. */
    const lm_lives *only;    /* If not NULL, the events of rows with other ids are left out. */
} collector;

static bool seeks_keys(const lm_feed_plan *plan) {
    return plan->filter != NULL && lm_filter_lists_keys(plan->filter, FEW_KEYS);
}

static int compare_row_id(const void *sought, const void *life) {
    uint64_t left = *(const uint64_t *)sought;
    uint64_t right = ((const lm_life *)life)->row.sort_key.address.row_id;
    return (left > right) - (left < right);
}

static bool leaves_out(const collector *self, const lm_event *event) {
    const lm_lives *only = self->only;
    return only != NULL &&
           (only->count == 0 || bsearch(&event->row.sort_key.address.row_id, only->items, only->count,
                                        sizeof(lm_life), compare_row_id) == NULL);
}

static bool sort_event(lm_feed *feed, const lm_feed_event *event, lamina_status *status) {
    const uint64_t key[] = {__builtin_bswap64(feed->plan.kind == LAMINA_EVERY_CHANGE ? event->version : 0),
                            __builtin_bswap64(event->address.row_id)};
    return lm_sorter_add(&feed->events, (lm_bytes){(const char *)key, sizeof key},
                         (lm_bytes){(const char *)event, sizeof *event}, status);
}

static lm_feed_event event_of(const collector *self, bool birth, uint64_t version, const lm_lookup *row) {
    uint32_t view = (uint32_t)self->feed->views.count - 1;
    while (self->feed->views.items[view] != self->view) view--;
    return (lm_feed_event){version, row->sort_key.address, row->position, row->source, view, .birth = birth};
}

static bool add_event(const collector *self, bool birth, uint64_t version, const lm_lookup *row,
                      lamina_status *status) {
    const lm_feed_event event = event_of(self, birth, version, row);
    return sort_event(self->feed, &event, status);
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
    if (leaves_out(self, event)) return LM_CONTINUE;
    if (!event->birth && event->row.sort_key.address.version > self->older_end) return LM_CONTINUE;
    if (event->birth && !lm_lookup_end(self->view, self->until, &event->row, &end, status)) {
        return LM_FAILED;
    }
    return end != 0 ? LM_CONTINUE : add_any(context, event, status);
}

/* Takes births, and adds the death of each row that is alive at `until` in a generation that has ended. */
static lm_step add_survivor(void *context, const lm_event *birth, lamina_status *status) {
    const collector *self = context;
    uint64_t end = 0;
    if (leaves_out(self, birth)) return LM_CONTINUE;
    if (!lm_lookup_end(self->view, LM_EVERY_VERSION, &birth->row, &end, status)) return LM_FAILED;
    if (end != 0 && end <= self->until.commit) return LM_CONTINUE;
    return lm_continue_if(add_event(self, false, end != 0 ? end : self->generation_end, &birth->row, status));
}

/* The view is held before the versions are checked, so it has every row that they need. */
static bool enter_generation(lm_feed *feed, uint64_t version, uint64_t last, lm_generation *generation,
                             lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    return LM_RESERVE(&feed->views, 1, status) &&
           lm_table_generation(plan->catalog, plan->table, version, generation, status) &&
           LM_PUSH(&feed->views, generation->view, status) &&
           (plan->allows_gaps || lm_table_retains(plan->catalog, plan->table, version, last, status));
}

static bool add_survivors(lm_feed *feed, const lm_generation *generation, uint64_t alive_at,
                          const lm_lives *only, lamina_status *status) {
    collector survivors = {feed, generation->view, {.commit = alive_at}, generation->end, 0, only};
    const lm_event_range births = {.until = alive_at, .births = true};
    return lm_events_visit(generation->view, births, add_survivor, &survivors, status);
}

/* `keyed` is the schema of the view's rows, or NULL. A replacement may have changed the key since. */
static bool find_lives(const lm_feed_plan *plan, const lm_view *view, const lm_schema *keyed,
                       lm_horizon horizon, lm_lives *lives, lamina_status *status) {
    if (keyed != NULL && lm_schemas_keyed_alike(keyed, plan->filter->schema))
        return lm_lives_find(view, horizon, plan->filter, lives, status);
    return lm_lives_scan(view, horizon, plan->filter, &plan->catalog->env, lives, status);
}

/* The changes of some keys in one generation. */
typedef struct {
    collector events;
    lm_retention retention; /* Nothing has expired unless gaps are allowed. */
} key_trail;

static bool lists_commit(const key_trail *self, uint64_t version) {
    const lm_feed_plan *plan = &self->events.feed->plan;
    return version > plan->from && version <= plan->to &&
           lm_spans_find(&self->retention.expired, version) == NULL;
}

/* What is listed must not depend on whether a row has been reclaimed yet. */
static bool is_retained(const key_trail *self, const lm_lookup *row, uint64_t end) {
    return row->found && lm_retention_needs(&self->retention, row->sort_key.address.version, end);
}

/* `after` may be missing. */
static bool add_change(const key_trail *self, uint64_t version, const lm_lookup *before,
                       const lm_lookup *after, lamina_status *status) {
    return add_event(&self->events, false, version, before, status) &&
           (!after->found || add_event(&self->events, true, version, after, status));
}

/* What a commit's record tells of the rows that it wrote. */
typedef struct {
    lamina_commit_info commit;
    uint64_t least_new_id; /* Those from here on were inserted. */
} writing;

static lm_step read_writing(void *context, const lm_table_commit *record, lamina_status *status) {
    (void)status;
    writing *self = context;
    *self = (writing){record->commit, record->next_row_id - record->commit.inserted};
    for (size_t i = 0; i < record->operations.count; i++) {
        lamina_operation_kind kind = record->operations.items[i].kind;
        /* These insert under old ids. */
        if (kind == LAMINA_OP_RESTORE || kind == LAMINA_OP_REVERT) self->least_new_id = UINT64_MAX;
    }
    return LM_STOP;
}

/* For a row that follows dropped versions, and replaced no retained row. It is left out unless the records
 * tell an insert from an update: a transaction may have used up ids for rows that it deleted again. */
static bool add_after_gap(const key_trail *self, const lm_span *gap, const writing *wrote,
                          const lm_lookup *row, lamina_status *status) {
    const lm_feed_plan *plan = &self->events.feed->plan;
    lm_address address = row->sort_key.address;
    lm_feed_event event = event_of(&self->events, true, address.version, row);
    event.is_update = wrote->commit.updated > 0 && address.row_id < wrote->least_new_id;
    if (event.is_update && wrote->commit.inserted > 0) {
        lm_table_commit earlier;
        if (!lm_table_commit_at(plan->catalog->env.store, plan->table->id, gap->first - 1, &earlier, status))
            return false;
        if (wrote->least_new_id == UINT64_MAX || address.row_id >= earlier.next_row_id) return true;
    }
    return sort_event(self->events.feed, &event, status);
}

/* A row that comes to the keys is new, has had another key, or has lost its earlier versions. */
static bool add_arrival(const key_trail *self, const lm_lookup *row, lamina_status *status) {
    const lm_feed_plan *plan = &self->events.feed->plan;
    lm_address address = row->sort_key.address;
    writing wrote = {0};
    lm_lookup before = {0};
    if (!lm_table_commits_visit(plan->catalog->env.store, plan->table->id, address.version, true,
                                read_writing, &wrote, status)) {
        return false;
    }
    /* The version may have been dropped just now, and its record with it. */
    bool is_recorded = wrote.commit.version == address.version;
    if ((!is_recorded || wrote.commit.updated > 0) &&
        !lm_lookup_ended(self->events.view, address.row_id, address.version, &before, status)) {
        return false;
    }
    if (is_retained(self, &before, address.version))
        return add_change(self, address.version, &before, row, status);
    const lm_span *gap = lm_spans_find(&self->retention.expired, address.version - 1);
    if (gap == NULL) return add_event(&self->events, true, address.version, row, status);
    return !is_recorded || add_after_gap(self, gap, &wrote, row, status);
}

static bool add_departure(const key_trail *self, const lm_life *life, lamina_status *status) {
    uint64_t end = life->end != 0 ? life->end : self->events.generation_end;
    lm_lookup after = {0};
    if (!lists_commit(self, end) || !is_retained(self, &life->row, end)) return true;
    return lm_lookup_address(self->events.view, (lm_address){end, life->row.sort_key.address.row_id}, &after,
                             status) &&
           add_change(self, end, &life->row, &after, status);
}

static bool replaces(const lm_life *later, const lm_life *earlier) {
    return lm_address_compare(later->row.sort_key.address,
                              (lm_address){earlier->end, earlier->row.sort_key.address.row_id}) == 0;
}

static bool add_lives(const key_trail *self, const lm_lives *lives, lamina_status *status) {
    bool ok = true;
    for (size_t i = 0; ok && i < lives->count; i++) {
        const lm_life *life = &lives->items[i];
        uint64_t version = life->row.sort_key.address.version;
        if (lists_commit(self, version)) {
            ok = i > 0 && replaces(life, life - 1) && is_retained(self, &life[-1].row, version)
                     ? add_change(self, version, &life[-1].row, &life->row, status)
                     : add_arrival(self, &life->row, status);
        }
        ok = ok && ((i + 1 < lives->count && replaces(life + 1, life)) || add_departure(self, life, status));
    }
    return ok;
}

static bool collect_by_key(lm_feed *feed, const lm_generation *generation, lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    key_trail self = {.events = {.feed = feed, .view = generation->view, .generation_end = generation->end}};
    lm_lives lives = {0};
    bool ok = !plan->allows_gaps || lm_table_retention(plan->catalog, plan->table, &self.retention, status);
    self.retention.oldest_writer = UINT64_MAX;
    const lm_schema *keyed = lm_generation_schema(plan->catalog, plan->table, generation);
    ok = ok && find_lives(plan, generation->view, keyed, (lm_horizon){.commit = plan->to}, &lives, status) &&
         add_lives(&self, &lives, status);
    if (ok && lives.count == 0) lm_view_release(feed->views.items[--feed->views.count]);
    free(lives.items);
    free(self.retention.expired.items);
    return ok;
}

static bool collect_generation(lm_feed *feed, const lm_generation *generation, lamina_status *status) {
    const lm_event_range range = {feed->plan.from, feed->plan.to, true, true};
    collector all = {.feed = feed, .view = generation->view};
    return lm_events_visit(generation->view, range, add_any, &all, status) &&
           (generation->end == 0 || generation->end > range.until ||
            add_survivors(feed, generation, generation->end, NULL, status));
}

/* Such a row has its id, and is NULL in all else. */
static bool erased_row_passes(const lm_filter *filter, uint64_t row_id) {
    for (size_t i = 0; filter != NULL && i < filter->count; i++) {
        const lm_term *term = &filter->terms[i];
        bool is_id = term->column == filter->schema->width + LM_ROW_ID_COLUMN;
        const lamina_value value = is_id ? lamina_bigint((int64_t)row_id) : (lamina_value){0};
        if (!lm_predicate_passes(term->predicate, &value)) return false;
    }
    return true;
}

/* A row that was deleted before its erasure is listed too, if the consumer had it and has yet to lose it. */
static lm_step add_erased(void *context, uint64_t erasure, const lm_erased_life *life,
                          lamina_status *status) {
    lm_feed *feed = context;
    const lm_feed_plan *plan = &feed->plan;
    if (life->end <= plan->from || life->end > plan->to) return LM_CONTINUE;
    if (life->end != erasure && life->first > plan->from) return LM_CONTINUE;
    const lm_feed_event event = {.version = life->end, .address.row_id = life->row_id, .view = NO_VIEW};
    return lm_continue_if(!erased_row_passes(plan->filter, life->row_id) || sort_event(feed, &event, status));
}

static bool collect_every_change(lm_feed *feed, uint64_t last_erasure, lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    bool by_key = seeks_keys(plan);
    if (plan->allows_gaps && !by_key)
        return lm_fail(status, LAMINA_INVALID, "only the feed of a few keys can have gaps");
    if (!by_key && !lm_erased_visit(plan->catalog->env.store, plan->table->id, plan->from, last_erasure,
                                    add_erased, feed, status)) {
        return false;
    }
    for (uint64_t version = plan->from;;) {
        lm_generation generation;
        if (!enter_generation(feed, version, plan->to, &generation, status) ||
            !(by_key ? collect_by_key : collect_generation)(feed, &generation, status)) {
            return false;
        }
        if (generation.end == 0 || generation.end > plan->to) return true;
        version = generation.end;
    }
}

/* Holds the view that has the rows at the newer end of a diff, unless it is the one that was entered last. */
static bool enter_newer_end(lm_feed *feed, uint64_t newer, bool same_generation, lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    lm_generation generation;
    if (plan->own != NULL) {
        return LM_RESERVE(&feed->views, 1, status) &&
               LM_PUSH(&feed->views, lm_view_hold(plan->own->view), status);
    }
    return same_generation ? lm_table_retains(plan->catalog, plan->table, newer, newer, status)
                           : enter_generation(feed, newer, newer, &generation, status);
}

static bool collect_net_change(lm_feed *feed, uint64_t older, uint64_t newer, lm_lives *lives,
                               lamina_status *status) {
    const lm_feed_plan *plan = &feed->plan;
    lm_generation first = {0};
    if (plan->table != NULL && !enter_generation(feed, older, older, &first, status)) return false;
    bool ended = first.end != 0 && first.end <= newer;
    bool same_generation = !ended && !plan->own_replaces;
    if (!enter_newer_end(feed, newer, same_generation, status)) return false;

    uint32_t last = (uint32_t)feed->views.count - 1;
    collector net = {.feed = feed,
                     .view = feed->views.items[last],
                     .until = {newer, plan->own == NULL ? 0 : plan->own->horizon.statement},
                     .older_end = older,
                     .only = seeks_keys(plan) ? lives : NULL};
    for (size_t i = 0; net.only != NULL && i <= last; i++) {
        const lm_schema *keyed = i == last && plan->own != NULL
                                     ? plan->own->schema
                                     : lm_table_schema(plan->catalog, plan->table, i == 0 ? older : newer);
        if (!find_lives(plan, feed->views.items[i], keyed, net.until, lives, status)) return false;
    }
    if (!ended) first.end = LM_PROVISIONAL;
    if (!same_generation && first.view != NULL && !add_survivors(feed, &first, older, net.only, status))
        return false;
    const lm_event_range committed = {older, newer, true, same_generation};
    const lm_event_range own = {LM_PROVISIONAL - 1, net.until.statement, true, same_generation};
    return lm_events_visit(net.view, committed, add_net, &net, status) &&
           (plan->own == NULL || lm_events_visit(net.view, own, add_net, &net, status));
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

static bool collect(lm_feed *feed, const lm_feed_plan *plan, uint64_t last_erasure, lamina_status *status) {
    uint64_t older = plan->from < plan->to ? plan->from : plan->to;
    uint64_t newer = plan->from < plan->to ? plan->to : plan->from;
    if (!start(feed, plan, status)) return false;
    lm_lives lives = {0};
    bool collected = plan->kind == LAMINA_EVERY_CHANGE
                         ? collect_every_change(feed, last_erasure, status)
                         : collect_net_change(feed, older, newer, &lives, status);
    free(lives.items);
    return collected;
}

static uint64_t last_erasure(const lm_feed_plan *plan) {
    return plan->table == NULL ? 0 : lm_table_last_erasure(plan->catalog, plan->table);
}

/* It starts again if an erasure comes between the views of two generations. */
bool lm_feed_open(lm_feed *feed, const lm_feed_plan *plan, lamina_status *status) {
    for (;; lm_feed_free(feed)) {
        uint64_t erasure = last_erasure(plan);
        if (!collect(feed, plan, erasure, status)) return false;
        if (last_erasure(plan) == erasure) break;
    }
    return lm_sorter_sort(&feed->events, status) && read_event(feed, status);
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
        if (!add_survivors(feed, &replaced, feed->plan.from, NULL, status)) return false;
    }
    if (!lm_txn_snapshot(txn, writes->id, &snapshot, status)) return false;
    collector own = {.feed = feed, .view = enter_snapshot(feed, &snapshot)};
    const lm_event_range provisional = {LM_PROVISIONAL - 1, UINT64_MAX, true, true};
    return lm_events_visit(own.view, provisional, add_any, &own, status);
}

bool lm_feed_open_own(lm_feed *feed, const lamina_txn *txn, const lm_write_set *writes,
                      const lm_schema *schema, lamina_status *status) {
    lm_assert(txn->settled);
    const lm_feed_plan plan = {
        lm_txn_catalog(txn), writes->table, schema, LAMINA_NET_CHANGE, .from = lm_txn_read_version(txn),
        .to = LM_PROVISIONAL};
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
    if (feed->views.count > 1 && feed->plan.table != NULL)
        lm_table_unload(feed->plan.catalog, feed->plan.table);
    free(feed->views.items);
    memset(feed, 0, sizeof *feed); /* The analyser loses track of an assignment of this size. */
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
    if (!feed->passes &&
        !lm_filter_passes(feed->plan.filter, &side->slice, event->position.row, &feed->passes, status))
        return false;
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

static bool take_change(lm_feed *feed, lamina_status *status) {
    lamina_change *change = &feed->change;
    feed->passes = feed->plan.filter == NULL;
    *change = (lamina_change){.row_id = feed->next.address.row_id};
    feed->equal = false;
    if (feed->next.view == NO_VIEW) {
        change->kind = LAMINA_OP_DELETE;
        change->version = feed->next.version;
        feed->passes = true;
        return read_event(feed, status);
    }
    bool readable = true;
    bool is_update = feed->next.is_update != 0;
    if (!take_event(feed, &readable, status) ||
        (pairs_with_next(feed) && !take_event(feed, &readable, status))) {
        return false;
    }
    if (change->before == NULL || change->after == NULL) {
        change->kind = change->before == NULL ? LAMINA_OP_INSERT : LAMINA_OP_DELETE;
        if (is_update) change->kind = LAMINA_OP_UPDATE;
        return true;
    }
    change->kind = LAMINA_OP_UPDATE;
    feed->equal = readable;
    for (size_t i = 0; feed->equal && i < feed->plan.schema->width; i++) {
        feed->equal = lm_value_identical(&change->before[i], &change->after[i]);
    }
    return true;
}

bool lm_feed_next(lm_feed *feed, bool *found, lamina_status *status) {
    for (*found = false; !*found && feed->has_next; *found = feed->passes) {
        if (!take_change(feed, status)) return false;
    }
    return true;
}
