#include "table/unique.h"

#include "base/parallel.h"
#include "part/ordered.h"
#include "table/walk.h"

/* A probe costs about as much as walking past this many entries. */
enum { ENTRIES_PER_PROBE = 16 };

typedef struct {
    const lm_snapshot *snapshot;
    const lm_index *index;
    const lm_view *born_in;
    lm_walk walk;
    lm_slice slice;
    lm_buffer key;
} search;

/* A sweep may take an annex between the two steps, but not one on the shelf. */
static bool start(search *self, const lm_snapshot *snapshot, const lm_index *index, lamina_status *status) {
    lm_assert(snapshot->shelf != NULL && index->declared.unique);
    *self = (search){snapshot, index, .slice = {.env = snapshot->env, .schema = snapshot->schema}};
    for (;;) {
        bool ready = false;
        if (!lm_walk_open(&self->walk, snapshot, index, &ready, status)) return false;
        if (ready) return true;
        lm_walk_free(&self->walk);
        if (!lm_annexes_build(snapshot->view, snapshot->schema, index, snapshot->shelf, status)) return false;
    }
}

static void finish(search *self) {
    lm_walk_free(&self->walk);
    lm_slice_free(&self->slice);
    lm_buffer_free(&self->key);
}

static const lm_column *column_at(const search *self, size_t at) {
    return &self->snapshot->schema->columns[self->index->columns[at]];
}

static bool key_has_null(const search *self) {
    lm_parser key = {.rest = lm_buffer_bytes(&self->key)};
    for (size_t i = 0; i < self->index->width; i++) {
        lamina_value value;
        if (column_at(self, i)->key_position == 0 && lm_take_byte(&key) == 0) return true;
        lm_take_key_value(&key, column_at(self, i)->declared.type, &value);
    }
    return false;
}

static bool refuse(search *self, const lm_lookup *row, lamina_status *status) {
    lm_buffer text = {0};
    bool ok = lm_slice_seek(&self->slice, self->snapshot->view, row, status);
    for (size_t i = 0; ok && i < self->index->width; i++) {
        char description[LM_DESCRIPTION_SIZE];
        lamina_value value = {0};
        ok = lm_slice_value(&self->slice, self->index->columns[i], row->position.row, &value, status);
        lm_put_format(&text, "%s%s = %s", i == 0 ? "" : ", ", column_at(self, i)->declared.name,
                      lm_value_describe(&value, description));
    }
    lm_put_byte(&text, 0);
    if (ok && lm_buffer_ok(&text, status)) {
        lm_status_set(status, LAMINA_CONSTRAINT, "unique index '%s' of table '%s': two rows have %s",
                      self->index->declared.name, self->snapshot->schema->definition.name, text.data);
    }
    lm_buffer_free(&text);
    return false;
}

/* Takes one more row with the key. `first` is the first visible one. Two versions of one row are both visible
 * in a commit that has yet to merge them, and are no duplicates. */
static bool admit(search *self, const lm_walk_entry *entry, lm_lookup *first, lamina_status *status) {
    lm_lookup row;
    if (!lm_walk_look_up(&self->walk, entry, &row, status)) return false;
    if (!row.found) return true;
    if (!first->found) *first = row;
    return first->sort_key.address.row_id == row.sort_key.address.row_id || refuse(self, &row, status);
}

static bool keep_key(search *self, lm_split_key key, lamina_status *status) {
    lm_buffer_clear(&self->key);
    lm_put_ordered(&self->key, key.head);
    lm_put(&self->key, key.rest.data, key.rest.size);
    return lm_buffer_ok(&self->key, status);
}

/* Whether a row is visible is only asked once its key has come twice. */
static bool check_range(search *self, const lm_key_range *range, lamina_status *status) {
    lm_walk_entry leader = {0};
    lm_lookup first = {0};
    uint64_t repeats = 0;
    bool exempt = false;
    lm_buffer_clear(&self->key);
    if (!lm_walk_seek(&self->walk, range, status)) return false;
    for (;;) {
        lm_walk_entry entry;
        bool found = false;
        if (!lm_walk_next(&self->walk, &entry, &found, status)) return false;
        if (!found) return true;
        if (self->key.size == 0 ||
            lm_split_key_compare(entry.key, lm_key_split(lm_buffer_bytes(&self->key))) != 0) {
            leader = entry;
            first.found = false;
            repeats = 0;
            if (!keep_key(self, entry.key, status)) return false;
            continue;
        }
        if (repeats++ == 0) exempt = key_has_null(self);
        if (exempt) continue;
        if (repeats == 1 && !admit(self, &leader, &first, status)) return false;
        if (!admit(self, &entry, &first, status)) return false;
    }
}

/* Threads share the keys at the starts of runs of the largest annex. */
typedef struct {
    const search *whole;
    const lm_part *runs;
    size_t count;
} shares;

static bool check_share(void *context, size_t number, lamina_status *status) {
    const shares *all = context;
    const lm_index_block *runs = all->runs->index;
    lm_key_range range = LM_EVERY_KEY;
    if (number > 0)
        range.low = (lm_key_gap){runs[all->runs->index_count * number / all->count].first_key, false};
    if (number + 1 < all->count)
        range.high = (lm_key_gap){runs[all->runs->index_count * (number + 1) / all->count].first_key, false};
    search self = {.snapshot = all->whole->snapshot, .index = all->whole->index};
    self.slice = (lm_slice){.env = self.snapshot->env, .schema = self.snapshot->schema};
    bool ok = lm_walk_copy(&self.walk, &all->whole->walk, status) && check_range(&self, &range, status);
    finish(&self);
    return ok;
}

static bool check_all(search *self, lamina_status *status) {
    enum { RUNS_FOR_A_THREAD = 32 };
    shares all = {self, lm_walk_largest_runs(&self->walk), self->snapshot->env->threads};
    if (self->walk.count == 1 && all.runs != NULL && all.runs->has_distinct_keys) return true;
    size_t worthwhile = all.runs == NULL ? 0 : all.runs->index_count / RUNS_FOR_A_THREAD;
    if (all.count > worthwhile) all.count = worthwhile;
    if (all.count >= 2) {
        if (lm_run_tasks(check_share, &all, all.count, (unsigned)all.count, status)) return true;
        if (status->code != LAMINA_CONSTRAINT) return false;
    }
    /* The message names the least duplicate, and not the one that some thread met first. */
    return check_range(self, &LM_EVERY_KEY, status);
}

static bool check_key(search *self, lamina_status *status) {
    const lm_bytes key = lm_buffer_bytes(&self->key);
    const lm_key_range range = {{key, false}, {key, true}, true};
    if (!lm_walk_seek(&self->walk, &range, status)) return false;
    if (lm_walk_count(&self->walk) < 2) return true;
    lm_lookup first = {0};
    for (;;) {
        lm_walk_entry entry;
        bool found = false;
        if (!lm_walk_next(&self->walk, &entry, &found, status)) return false;
        if (!found) return true;
        if (!admit(self, &entry, &first, status)) return false;
    }
}

static lm_step check_birth(void *context, const lm_event *birth, lamina_status *status) {
    search *self = context;
    if (!lm_slice_seek(&self->slice, self->born_in, &birth->row, status)) return LM_FAILED;
    if (!lm_slice_index_key(&self->slice, self->index, birth->row.position.row, &self->key, status))
        return LM_FAILED;
    return lm_continue_if(self->key.size == 0 || key_has_null(self) || check_key(self, status));
}

bool lm_unique_check(const lm_snapshot *snapshot, const lm_index *index, lamina_status *status) {
    search self;
    bool ok = start(&self, snapshot, index, status) && check_all(&self, status);
    finish(&self);
    return ok;
}

static bool check_births(search *self, lm_births births, lamina_status *status) {
    const lm_view *view = self->snapshot->view;
    uint64_t stored = 0;
    for (size_t i = 0; i < view->count; i++) stored += lm_source_size(view->sources[i]);
    if (births.count * ENTRIES_PER_PROBE > stored) return check_all(self, status);
    self->born_in = births.view;
    const lm_event_range range = {births.after, births.until, .births = true};
    return lm_events_visit(births.view, range, check_birth, self, status);
}

bool lm_unique_check_births(const lm_snapshot *snapshot, lm_births births, lamina_status *status) {
    const lm_schema *schema = snapshot->schema;
    bool ok = true;
    for (size_t i = 0; ok && births.count > 0 && i < schema->definition.index_count; i++) {
        if (!schema->indexes[i].declared.unique) continue;
        search self;
        ok = start(&self, snapshot, &schema->indexes[i], status) && check_births(&self, births, status);
        finish(&self);
    }
    return ok;
}
