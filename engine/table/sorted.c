#include "table/sorted.h"

#include "part/ordered.h"
#include "table/ranges.h"

#include <math.h>

enum { MIN_ROWS_TO_TRIM = 1024, MAX_ROWS_TO_TRIM = 65536, ROWS_SCANNED_PER_ROW_WALKED = 64 };

struct lm_sorted {
    lm_sorted_plan plan; /* Its limit counts down. */
    lm_scan_plan scan_plan;
    lm_buffer start; /* As sort keys are; empty once the rows have passed it for good. */

    lm_ranges ranges; /* With an index. */
    uint64_t ranges_begun;
    lm_walk walk;
    bool backward;
    lm_buffer first_key; /* A prefix in the index, before which no row is wanted. */
    size_t served;       /* How many terms the index serves. */
    uint64_t refused;    /* How many of its rows the filter has. */
    bool may_stop;       /* A scan could take over from the walk. */
    lm_buffer last_key;  /* If so, the sort key of the last row that the walk gave. */
    lm_cursor cursor;    /* Without an index. Its slice is on `row` either way. */
    uint32_t next_row;

    lm_lookup row;
    bool row_waits; /* It has been read, and begins the next group. */
    bool ended;     /* There are no more rows to read. */
    lm_sorter group;
    uint64_t group_rows;
    lm_buffer group_key; /* What the sort keys of the group start with. */
    lm_buffer cutoff;    /* If not empty, no row from this sort key on is within the limit. */
    lm_buffer key;
    lm_buffer payload;
};

size_t lm_order_complete(const lm_schema *schema, lm_order_term *terms, size_t count) {
    size_t key_count = schema->definition.key_count;
    size_t needed = key_count == 0 ? count : 0;
    bool descending = count > 0 && terms[count - 1].descending;
    for (size_t i = 0; i < key_count; i++) {
        size_t at = 0;
        while (at < count && terms[at].column != schema->key_columns[i]) at++;
        if (at == count) terms[count++] = (lm_order_term){schema->key_columns[i], descending};
        if (at >= needed) needed = at + 1;
    }
    return needed;
}

/* A sort key has for each term 00, or 01 and the value; inverted if it descends. */
static void put_term(lm_buffer *key, lm_order_term term, const lamina_value *value) {
    size_t from = key->size;
    lm_put_byte(key, !lm_is_null(value));
    if (!lm_is_null(value)) lm_put_key_value(key, value);
    for (size_t i = from; term.descending && i < key->size; i++) key->data[i] = (char)~key->data[i];
}

static bool copy(lm_buffer *buffer, lm_bytes bytes, lamina_status *status) {
    lm_buffer_clear(buffer);
    lm_put(buffer, bytes.data, bytes.size);
    return lm_buffer_ok(buffer, status);
}

/* ---- Choosing an index ------------------------------------------------------------------------------- */

/* Goes through the columns of an index and the terms of the order side by side. */
typedef struct {
    size_t columns;
    size_t terms;
    size_t matched; /* Terms that are the index's columns. The filter fixes the others. */
    bool backward;
} service;

static bool never_ties(const lm_schema *schema, const lm_index *index) {
    for (size_t i = 0; i < index->width; i++) {
        if (!schema->columns[index->columns[i]].declared.not_null) return false;
    }
    return index->declared.unique;
}

/* Unless `first_key` is NULL, it gets as much of the start as the index can seek. */
static service serve(const lm_sorted *self, const lm_index *index, lm_buffer *first_key) {
    const lm_filter *filter = &self->scan_plan.filter;
    const lm_sorted_plan *plan = &self->plan;
    service done = {0};
    while (done.terms < plan->term_count) {
        const lm_order_term term = plan->terms[done.terms];
        lamina_value value;
        if (done.terms >= plan->start_count) first_key = NULL;
        if (lm_filter_fixes(filter, term.column, &value)) {
            if (first_key != NULL && lm_value_compare(&value, &plan->start[done.terms]) != 0)
                first_key = NULL;
            done.terms++;
            continue;
        }
        if (done.columns == index->width) {
            if (never_ties(filter->schema, index)) done.terms = plan->term_count;
            break;
        }
        const lm_column *column = &filter->schema->columns[index->columns[done.columns]];
        if (!lm_filter_fixes(filter, index->columns[done.columns], &value)) {
            if (index->columns[done.columns] != term.column) break;
            if (done.matched++ > 0 && done.backward != term.descending) break;
            done.backward = term.descending;
            if (first_key != NULL) value = plan->start[done.terms];
            if (first_key != NULL && lm_is_null(&value) && column->key_position > 0) first_key = NULL;
            done.terms++;
        }
        if (first_key != NULL) lm_put_index_value(first_key, column, &value);
        done.columns++;
    }
    return done;
}

/* Rows in the order of a secondary index lie all over the table. Many of them are quicker to sort than to
 * fetch, unless the table stays in the cache. */
static bool would_thrash(const lm_sorted *self, const lm_ranges *ranges) {
    const lm_snapshot *snapshot = self->scan_plan.snapshot;
    if (lm_index_is_primary(ranges->index) || lm_ranges_depth(ranges) > 0) return false;
    if (self->plan.limit <= MAX_ROWS_TO_TRIM || snapshot->rows <= MAX_ROWS_TO_TRIM) return false;
    lamina_stats stats;
    uint64_t bytes = 0;
    lm_cache_report(snapshot->env->cache, &stats);
    for (size_t i = 0; i < snapshot->view->count; i++) {
        const lm_part *part = snapshot->view->sources[i].part;
        if (part != NULL) bytes += part->descriptor.chunks.bytes;
    }
    return 2 * bytes > stats.cache_capacity;
}

/* Prefers the index that the filter narrows most, and then one that leaves nothing to sort. */
static const lm_index *choose_index(const lm_sorted *self) {
    const lm_schema *schema = self->scan_plan.filter.schema;
    const lm_index *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i <= schema->definition.index_count; i++) {
        const lm_index *index = i == 0 ? &schema->primary : &schema->indexes[i - 1];
        const service done = serve(self, index, NULL);
        const lm_ranges ranges = lm_ranges_plan(&self->scan_plan.filter, index);
        size_t score = 1 + 2 * lm_ranges_depth(&ranges) + (done.terms == self->plan.term_count);
        if (done.matched == 0 || score <= best_score || would_thrash(self, &ranges)) continue;
        best = index;
        best_score = score;
    }
    return best;
}

/* If only m of n rows pass, a walk reads about limit * n / m of them, and a sort reads m. */
static uint64_t most_rows_to_sort(const lm_sorted *self) {
    return (uint64_t)sqrt((double)self->plan.limit * (double)self->scan_plan.snapshot->rows);
}

static bool choose_route(lm_sorted *self, lamina_status *status) {
    lm_scan_plan *scan_plan = &self->scan_plan;
    const lm_index *index = choose_index(self);
    if (index == NULL) return lm_scan_plan_route(scan_plan, status);
    self->ranges = lm_ranges_plan(&scan_plan->filter, index);
    if (lm_ranges_leave_conditions(&self->ranges) &&
        !lm_scan_plan_find_matches(scan_plan, most_rows_to_sort(self), status))
        return false;
    if (scan_plan->by_key) return true;

    bool ready = false;
    if (!lm_walk_open(&self->walk, scan_plan->snapshot, index, &ready, status)) return false;
    if (!ready) {
        lm_walk_free(&self->walk);
        return lm_scan_plan_route(scan_plan, status);
    }
    const service done = serve(self, index, &self->first_key);
    self->served = done.terms;
    self->backward = done.backward;
    self->may_stop = lm_ranges_leave_conditions(&self->ranges) && done.terms == self->plan.term_count &&
                     scan_plan->snapshot->schema->definition.key_count > 0;
    return lm_buffer_ok(&self->first_key, status);
}

bool lm_sorted_open(const lm_snapshot *snapshot, const lamina_filter *filter, const lm_sorted_plan *plan,
                    lm_sorted **sorted, lamina_status *status) {
    lm_assert(plan->term_count > 0 && plan->start_count <= plan->term_count);
    lm_sorted *self = NULL;
    *sorted = NULL;
    if (!LM_NEW(self, 1, status)) return false;
    self->plan = *plan;
    self->next_row = LM_BLOCK_ROWS;
    self->group.directory = snapshot->env->staging;
    for (size_t i = 0; i < plan->start_count; i++) put_term(&self->start, plan->terms[i], &plan->start[i]);
    if (!lm_buffer_ok(&self->start, status) ||
        !lm_scan_plan_bind(&self->scan_plan, snapshot, filter, status) || !choose_route(self, status)) {
        lm_sorted_free(self);
        return false;
    }
    lm_cursor_start(&self->cursor, &self->scan_plan);
    *sorted = self;
    return true;
}

void lm_sorted_free(lm_sorted *sorted) {
    if (sorted == NULL) return;
    lm_cursor_free(&sorted->cursor);
    lm_walk_free(&sorted->walk);
    lm_ranges_free(&sorted->ranges);
    lm_scan_plan_free(&sorted->scan_plan);
    lm_sorter_free(&sorted->group);
    lm_buffer *buffers[] = {&sorted->start,  &sorted->first_key, &sorted->last_key, &sorted->group_key,
                            &sorted->cutoff, &sorted->key,       &sorted->payload};
    for (size_t i = 0; i < LM_LENGTH(buffers); i++) lm_buffer_free(buffers[i]);
    free(sorted);
}

/* ---- Rows that pass ---------------------------------------------------------------------------------- */

static bool begin_range(lm_sorted *self, lamina_status *status) {
    uint64_t begun = self->ranges_begun++;
    const lm_key_gap start = {lm_buffer_bytes(&self->first_key), self->backward};
    lm_key_range range;
    return lm_ranges_get(&self->ranges, self->backward ? self->ranges.count - 1 - begun : begun, &range,
                         status) &&
           lm_walk_begin(&self->walk, &range, start.prefix.size > 0 ? &start : NULL, self->backward, status);
}

/* A scan filters rows many times faster than a walk. It can take over where the order is total. */
static bool walks_in_vain(const lm_sorted *self) {
    const lm_snapshot *snapshot = self->scan_plan.snapshot;
    return self->may_stop && self->refused > MIN_ROWS_TO_TRIM + snapshot->rows / ROWS_SCANNED_PER_ROW_WALKED;
}

/* Stops on a row that passes, or on the one that shows that it walks in vain. */
static bool walk_on(lm_sorted *self, lamina_status *status) {
    lm_slice *slice = &self->cursor.slice;
    for (bool passes = false; !passes;) {
        if (!lm_walk_next_row(&self->walk, &self->row, status)) return false;
        if (!self->row.found) {
            if (self->ranges_begun == self->ranges.count) return true;
            if (!begin_range(self, status)) return false;
            continue;
        }
        const lm_block *before = slice->block;
        if (!lm_slice_seek(slice, self->scan_plan.snapshot->view, &self->row, status)) return false;
        self->cursor.blocks_read += slice->block != NULL && slice->block != before;
        if (!lm_filter_passes(&self->scan_plan.filter, slice, self->row.position.row, &passes, status))
            return false;
        self->refused += !passes;
        if (!passes && walks_in_vain(self)) return true;
    }
    return true;
}

static bool scan_on(lm_sorted *self, lamina_status *status) {
    lm_cursor *cursor = &self->cursor;
    if (self->next_row == LM_BLOCK_ROWS) {
        if (!lm_cursor_advance(cursor, &self->row.found, status)) return false;
        if (!self->row.found) return true;
        self->next_row = lm_mask_next(&cursor->rows, 0);
    }
    self->row =
        (lm_lookup){.found = true, .source = cursor->source, .position = {cursor->block, self->next_row}};
    self->next_row = lm_mask_next(&cursor->rows, self->next_row + 1);
    return true;
}

/* Sets `key` to the row's sort key, and `*shared` to the size of its terms that the index serves. */
static bool make_key(lm_sorted *self, size_t *shared, lamina_status *status) {
    lm_buffer_clear(&self->key);
    *shared = 0;
    for (size_t i = 0; i < self->plan.term_count; i++) {
        lamina_value value;
        const lm_order_term term = self->plan.terms[i];
        if (!lm_slice_value(&self->cursor.slice, term.column, self->row.position.row, &value, status))
            return false;
        put_term(&self->key, term, &value);
        if (i < self->served) *shared = self->key.size;
    }
    return lm_buffer_ok(&self->key, status);
}

static bool is_before_start(const lm_sorted *self) {
    const lm_key_gap start = {lm_buffer_bytes(&self->start), self->plan.starts_after};
    size_t size = self->key.size < start.prefix.size ? self->key.size : start.prefix.size;
    if (size == 0) return false;
    int order = memcmp(self->key.data, start.prefix.data, size);
    return order != 0 ? order < 0 : start.past;
}

static bool read_values(lm_sorted *self, lamina_value *values, lamina_status *status) {
    lm_slice *slice = &self->cursor.slice;
    uint32_t row = self->row.position.row;
    if (self->plan.width >= slice->schema->width && !lm_slice_expect_row(slice, row, status)) return false;
    for (size_t i = 0; i < self->plan.width; i++) {
        if (!lm_slice_value(slice, self->plan.columns[i], row, &values[i], status)) return false;
        if (values[i].size > 0) __builtin_prefetch(values[i].bytes);
    }
    return true;
}

/* Leaves the rows after the last one given to a scan and a sort. The present row cannot mark the place: the
 * index has the order only of the rows that pass. */
static bool stop_walking(lm_sorted *self, lamina_status *status) {
    if (self->last_key.size > 0) {
        self->plan.starts_after = true;
        if (!copy(&self->start, lm_buffer_bytes(&self->last_key), status)) return false;
    }
    lm_walk_free(&self->walk);
    self->served = 0;
    self->may_stop = false;
    return lm_scan_plan_route(&self->scan_plan, status);
}

static bool next_in_index(lm_sorted *self, lamina_value *values, lamina_status *status) {
    do {
        size_t shared = 0;
        if (!walk_on(self, status)) return false;
        if (!self->row.found) return true;
        if (walks_in_vain(self)) return stop_walking(self, status);
        if ((self->start.size > 0 || self->may_stop) && !make_key(self, &shared, status)) return false;
    } while (is_before_start(self));
    lm_buffer_clear(&self->start);
    if (self->may_stop && !copy(&self->last_key, lm_buffer_bytes(&self->key), status)) return false;
    return read_values(self, values, status);
}

/* ---- Sorting a group --------------------------------------------------------------------------------- */

/* Keeps only the rows within the limit. */
static bool trim_group(lm_sorted *self, lamina_status *status) {
    lm_sorter kept = {.directory = self->group.directory};
    lm_record record = {0};
    bool ok = lm_sorter_sort(&self->group, status);
    for (self->group_rows = 0; ok && self->group_rows < self->plan.limit; self->group_rows++) {
        bool found = false;
        ok = lm_sorter_next(&self->group, &record, &found, status) &&
             lm_sorter_add(&kept, record.key, record.payload, status);
    }
    ok = ok && copy(&self->cutoff, record.key, status);
    lm_sorter_free(&self->group);
    self->group = kept;
    return ok;
}

/* The payload is the look-up, and then the values. */
static bool add_to_group(lm_sorted *self, lamina_value *values, lamina_status *status) {
    const lm_bytes key = lm_buffer_bytes(&self->key);
    if (is_before_start(self)) return true;
    if (self->cutoff.size > 0 && lm_bytes_compare(key, lm_buffer_bytes(&self->cutoff)) >= 0) return true;
    if (!lm_slice_sort_key(&self->cursor.slice, self->row.position.row, &self->row.sort_key, status))
        return false;
    if (!read_values(self, values, status)) return false;
    lm_buffer_clear(&self->payload);
    lm_put(&self->payload, &self->row, sizeof self->row);
    lm_put_values(&self->payload, values, self->plan.width);
    if (!lm_buffer_ok(&self->payload, status)) return false;
    if (!lm_sorter_add(&self->group, key, lm_buffer_bytes(&self->payload), status)) return false;
    self->group_rows++;
    bool trims =
        self->plan.limit <= MAX_ROWS_TO_TRIM && self->group_rows >= 2 * self->plan.limit + MIN_ROWS_TO_TRIM;
    return !trims || trim_group(self, status);
}

/* `values` is scratch space. */
static bool sort_group(lm_sorted *self, lamina_value *values, lamina_status *status) {
    lm_sorter_free(&self->group);
    lm_buffer_clear(&self->cutoff);
    self->group_rows = 0;
    for (bool is_first = true;; is_first = false) {
        size_t shared = 0;
        if (!self->row_waits && !(self->walk.lanes != NULL ? walk_on : scan_on)(self, status)) return false;
        self->ended = !self->row.found;
        if (self->ended) break;
        if (!make_key(self, &shared, status)) return false;
        const lm_bytes group_key = {self->key.data, shared};
        if (is_first && !copy(&self->group_key, group_key, status)) return false;
        self->row_waits = !lm_bytes_equal(group_key, lm_buffer_bytes(&self->group_key));
        if (self->row_waits) break;
        if (!add_to_group(self, values, status)) return false;
    }
    return lm_sorter_sort(&self->group, status);
}

static bool next_in_group(lm_sorted *self, lamina_value *values, lm_lookup *row, lamina_status *status) {
    while (self->group_rows == 0) {
        if (self->ended) return true;
        if (!sort_group(self, values, status)) return false;
    }
    lm_record record;
    bool found = false;
    if (!lm_sorter_next(&self->group, &record, &found, status)) return false;
    lm_assert(found);
    self->group_rows--;
    lm_parser payload = {.rest = record.payload};
    memcpy(row, lm_take(&payload, sizeof *row).data, sizeof *row);
    for (size_t i = 0; i < self->plan.width; i++)
        values[i] =
            lm_take_value(&payload, lm_schema_type_at(self->cursor.slice.schema, self->plan.columns[i]));
    return true;
}

bool lm_sorted_next(lm_sorted *sorted, lamina_value *values, lm_lookup *row, lamina_status *status) {
    row->found = false;
    if (sorted->plan.limit == 0) return true;
    if (sorted->served == sorted->plan.term_count && !next_in_index(sorted, values, status)) return false;
    if (sorted->served == sorted->plan.term_count) {
        *row = sorted->row;
    } else if (!next_in_group(sorted, values, row, status)) {
        return false;
    }
    sorted->plan.limit -= row->found;
    return true;
}
