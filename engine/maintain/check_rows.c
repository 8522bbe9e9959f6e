/* The invariants that span the sources of a generation. Each is checked by sorting, in bounded memory:
 *   1. An address is stored once.
 *   2. A kill has its target, and a dead row has either an end or exactly one kill.
 *   3. At any version a row id, and a key, has at most one visible row. No id in use will be given again.
 *   4. At each retained version as many rows are visible as its commit recorded.
 *   5. The rows of the latest version fit its columns and its unique indexes. */
#include "maintain/check_rows.h"

#include "base/files.h"
#include "base/sorter.h"
#include "part/ordered.h"
#include "table/events.h"
#include "table/indexing.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    uint64_t version;
    uint64_t end;
} life;

typedef struct {
    lm_checker *checker;
    const lm_table *table;
    const lm_generation *generation;
    uint64_t last;
    uint64_t last_erasure; /* Before the view was taken. */
    uint64_t next_row_id;
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
    lm_sorter by_row_id; /* Lives, by their owner and then their version. */
    lm_sorter by_key;
    const lm_index *unique; /* Whose keys `by_key` has, after those of the primary key. */
    lm_sorter tally;        /* Births and deaths, by version. */
    uint64_t ended_rows;
    uint64_t deaths;

    uint64_t rows; /* While the tally is compared with the history. */
    lm_record next;
    bool has_next;
} row_check;

static bool add_life(lm_sorter *lives, lm_buffer *owner, life span, lamina_status *status) {
    lm_put_ordered(owner, span.version);
    return lm_buffer_ok(owner, status) &&
           lm_sorter_add(lives, lm_buffer_bytes(owner), (lm_bytes){(const char *)&span, sizeof span}, status);
}

static bool add_to_tally(row_check *self, const lm_event *event, lamina_status *status) {
    uint64_t version = __builtin_bswap64(event->version);
    return lm_sorter_add(&self->tally, (lm_bytes){(const char *)&version, sizeof version},
                         lm_bytes_of(event->birth ? "+" : ""), status);
}

static bool check_values(row_check *self, const lm_lookup *row, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    if (!lm_slice_seek(&self->slice, self->generation->view, row, status) ||
        !lm_slice_row(&self->slice, row->position.row, self->values, status)) {
        return false;
    }
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->columns[i].declared;
        const lamina_value *value = &self->values[i];
        if (lm_column_holds(&schema->columns[i], value)) continue;
        lm_report(self->checker, "row %" PRIu64 " has %s in column '%s'", row->sort_key.address.row_id,
                  lm_is_null(value) ? "NULL" : "a value of another type", column->name);
    }
    return true;
}

static bool take_birth(row_check *self, const lm_lookup *row, lamina_status *status) {
    const lm_view *view = self->generation->view;
    life span = {.version = row->sort_key.address.version};
    if (!lm_lookup_end(view, (lm_horizon){.commit = self->last}, row, &span.end, status)) return false;
    self->ended_rows += span.end != 0;
    if (row->sort_key.address.row_id >= self->next_row_id)
        lm_report(self->checker, "row %" PRIu64 " has an id that was never given",
                  row->sort_key.address.row_id);
    bool is_latest = span.end == 0 && (self->generation->end == 0 || self->generation->end > self->last);
    if (is_latest && !check_values(self, row, status)) return false;
    lm_buffer_clear(&self->key);
    lm_put_ordered(&self->key, row->sort_key.address.row_id);
    if (!add_life(&self->by_row_id, &self->key, span, status)) return false;
    return self->slice.schema->definition.key_count == 0 ||
           (lm_slice_seek(&self->slice, view, row, status) &&
            lm_slice_key(&self->slice, row->position.row, self->values, &self->key, status) &&
            add_life(&self->by_key, &self->key, span, status));
}

static lm_step take_event(void *context, const lm_event *event, lamina_status *status) {
    row_check *self = context;
    self->deaths += !event->birth;
    return lm_continue_if(add_to_tally(self, event, status) &&
                          (!event->birth || take_birth(self, &event->row, status)));
}

static bool check_lives(row_check *self, lm_sorter *lives, const char *what, lamina_status *status) {
    lm_buffer *owner = &self->key;
    life previous = {0};
    lm_buffer_clear(owner);
    if (!lm_sorter_sort(lives, status)) return false;
    for (;;) {
        lm_record record;
        bool found = false;
        life span;
        if (!lm_sorter_next(lives, &record, &found, status)) return false;
        if (!found) return true;
        memcpy(&span, record.payload.data, sizeof span);
        record.key.size -= sizeof span.version;
        if (lm_bytes_equal(record.key, lm_buffer_bytes(owner)) &&
            (previous.end == 0 || previous.end > span.version)) {
            lm_report(self->checker, "two rows have the same %s at version %" PRIu64, what, span.version);
        }
        previous = span;
        lm_buffer_clear(owner);
        lm_put(owner, record.key.data, record.key.size);
        if (!lm_buffer_ok(owner, status)) return false;
    }
}

static lm_step check_count(void *context, const lm_table_commit *record, lamina_status *status) {
    row_check *self = context;
    uint64_t version = record->commit.version;
    if (version > self->last || (self->generation->end != 0 && version >= self->generation->end))
        return LM_STOP;
    while (self->has_next && lm_bytes_head(self->next.key) <= version) {
        self->rows += self->next.payload.size > 0 ? 1 : UINT64_MAX;
        if (!lm_sorter_next(&self->tally, &self->next, &self->has_next, status)) return LM_FAILED;
    }
    lamina_status expired;
    lm_catalog *catalog = &self->checker->engine->catalog;
    uint64_t recorded = record->rows;
    lm_table_amend(catalog, self->table, &(lamina_commit_info){.version = version}, &recorded);
    if (self->rows != recorded && lm_table_last_erasure(catalog, self->table) == self->last_erasure &&
        lm_table_retains(catalog, self->table, version, version, &expired)) {
        lm_report(self->checker, "version %" PRIu64 " has %" PRId64 " rows, but its commit left %" PRIu64,
                  version, (int64_t)self->rows, recorded);
    }
    return LM_CONTINUE;
}

static lm_step add_indexed_life(void *context, const lm_event *birth, lamina_status *status) {
    row_check *self = context;
    const lm_view *view = self->generation->view;
    const lm_lookup *row = &birth->row;
    uint64_t end = 0;
    if (!lm_lookup_end(view, (lm_horizon){.commit = self->last}, row, &end, status)) return LM_FAILED;
    if (end != 0) return LM_CONTINUE;
    if (!lm_slice_seek(&self->slice, view, row, status)) return LM_FAILED;
    for (size_t i = 0; i < self->unique->width; i++) {
        lamina_value value;
        if (!lm_slice_value(&self->slice, self->unique->columns[i], row->position.row, &value, status))
            return LM_FAILED;
        if (lm_is_null(&value)) return LM_CONTINUE;
    }
    if (!lm_slice_index_key(&self->slice, self->unique, row->position.row, &self->key, status))
        return LM_FAILED;
    return lm_continue_if(add_life(&self->by_key, &self->key, (life){birth->version, 0}, status));
}

/* From the rows of the latest version alone, so that it does not depend on the annexes. */
static bool check_unique_indexes(row_check *self, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    const lm_event_range births = {0, self->last, .births = true};
    if (self->generation->end != 0 && self->generation->end <= self->last) return true;
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        char what[LAMINA_MAX_NAME_BYTES + 32];
        self->unique = &schema->indexes[i];
        if (!self->unique->declared.unique) continue;
        snprintf(what, sizeof what, "values in unique index '%s'", self->unique->declared.name);
        lm_sorter_free(&self->by_key);
        if (!lm_events_visit(self->generation->view, births, add_indexed_life, self, status)) return false;
        if (!check_lives(self, &self->by_key, what, status)) return false;
    }
    return true;
}

static bool check_every_life(row_check *self, lamina_status *status) {
    const lm_event_range all = {0, self->last, true, true};
    if (!lm_events_visit(self->generation->view, all, take_event, self, status)) return false;
    if (self->deaths != self->ended_rows) {
        lm_report(self->checker, "%" PRIu64 " ends and kills are stored for %" PRIu64 " dead rows",
                  self->deaths, self->ended_rows);
    }
    if (!check_lives(self, &self->by_row_id, "id", status)) return false;
    if (!check_lives(self, &self->by_key, "key", status)) return false;
    if (!check_unique_indexes(self, status)) return false;
    if (!lm_sorter_sort(&self->tally, status)) return false;
    if (!lm_sorter_next(&self->tally, &self->next, &self->has_next, status)) return false;
    return lm_table_commits_visit(self->slice.env->store, self->table->id, self->generation->start, false,
                                  check_count, self, status);
}

/* A backup is often checked on a disk that is read-only, so its own staging directory may not do. */
static const char *sorting_directory(const lm_env *env) {
    return access(env->staging, W_OK) == 0 ? env->staging : lm_temporary_directory();
}

bool lm_check_rows(lm_checker *checker, const lm_table *table, const lm_generation *generation,
                   const lm_checked_state *state, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_schema *schema = state->schema;
    row_check self = {.checker = checker,
                      .table = table,
                      .generation = generation,
                      .last = state->version,
                      .last_erasure = state->last_erasure,
                      .slice = {.env = &catalog->env, .schema = schema}};
    lm_catalog_lock(catalog);
    self.next_row_id = table->next_row_id;
    lm_catalog_unlock(catalog);
    self.by_row_id.directory = self.by_key.directory = self.tally.directory =
        sorting_directory(&catalog->env);
    bool ok = LM_NEW(self.values, schema->width, status) && check_every_life(&self, status);
    lm_slice_free(&self.slice);
    free(self.values);
    lm_buffer_free(&self.key);
    lm_sorter_free(&self.by_row_id);
    lm_sorter_free(&self.by_key);
    lm_sorter_free(&self.tally);
    return ok;
}
