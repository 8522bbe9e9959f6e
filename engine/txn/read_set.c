#include "txn/read_set.h"

#include "table/events.h"

#include <inttypes.h>

enum { MAX_KEY_BYTES = 32 * 1024 * 1024, MAX_LISTED_KEYS = 4096, MAX_FILTERS = 1024 };

bool lm_read_set_add_key(lm_read_set *reads, lm_bytes key, lamina_status *status) {
    if (reads->keys.arena.bytes + reads->keys.capacity * sizeof(lm_bytes) > MAX_KEY_BYTES)
        reads->everything = true;
    return reads->everything || lm_set_add(&reads->keys, key, status);
}

static bool add_listed_key(void *reads, lm_bytes key, lamina_status *status) {
    return lm_read_set_add_key(reads, key, status);
}

/* Each condition is its column, its test and its values, and each value 0 for NULL, or 1, its type and
 * itself. */
static bool record_conditions(lm_read_set *reads, const lamina_filter *filter, lamina_status *status) {
    lm_buffer record = {0};
    lm_put_varint(&record, filter->count);
    for (const lamina_condition *each = filter->conditions; each < filter->conditions + filter->count;
         each++) {
        lm_put_text(&record, each->column);
        lm_put_byte(&record, (uint8_t)each->test);
        lm_put_varint(&record, each->value_count);
        for (const lamina_value *value = each->values; value < each->values + each->value_count; value++) {
            lm_put_byte(&record, !lm_is_null(value));
            if (lm_is_null(value)) continue;
            lm_put_type(&record, value->type);
            lm_put_values(&record, value, 1);
        }
    }
    bool ok =
        lm_buffer_ok(&record, status) &&
        (lm_buffer_reserve(&reads->conditions, LM_MAX_VARINT_BYTES + record.size) || lm_no_memory(status));
    if (ok) lm_put_sized(&reads->conditions, lm_buffer_bytes(&record));
    reads->conditions.failed = false;
    lm_buffer_free(&record);
    return ok;
}

static bool take_condition(lm_parser *record, lm_arena *arena, lamina_condition *condition,
                           lamina_status *status) {
    lamina_value *values = NULL;
    condition->column = lm_take_text(record);
    condition->test = lm_take_byte(record);
    condition->value_count = lm_take_count(record);
    if (!LM_ARENA_NEW(arena, values, condition->value_count, status)) return false;
    for (size_t i = 0; i < condition->value_count; i++) {
        if (lm_take_byte(record) != 0) values[i] = lm_take_value(record, lm_take_type(record));
    }
    condition->values = values;
    return true;
}

bool lm_read_set_add_recorded(lm_read_set *reads, lm_schema *schema, lm_bytes conditions,
                              lamina_status *status) {
    lm_parser record = {.rest = conditions};
    lm_arena arena = {0};
    lamina_condition *taken = NULL;
    size_t count = lm_take_count(&record);
    bool ok = LM_ARENA_NEW(&arena, taken, count, status);
    for (size_t i = 0; ok && i < count; i++) ok = take_condition(&record, &arena, &taken[i], status);
    ok = ok && (!record.failed || lm_fail(status, LAMINA_INVALID, "the record of a filter is damaged")) &&
         lm_read_set_add_filter(reads, schema, &(lamina_filter){taken, count}, status);
    lm_arena_free(&arena);
    return ok;
}

bool lm_read_set_add_filter(lm_read_set *reads, lm_schema *schema, const lamina_filter *conditions,
                            lamina_status *status) {
    if (reads->everything) return true;
    lm_filter filter;
    bool ok = lm_filter_bind(&filter, schema, conditions, status);
    bool only_keys = filter.count == schema->definition.key_count || reads->filters.count == MAX_FILTERS;
    if (ok && only_keys && lm_filter_lists_keys(&filter, MAX_LISTED_KEYS)) {
        ok = lm_filter_visit_keys(&filter, add_listed_key, reads, status);
    } else if (ok && (filter.count == 0 || reads->filters.count == MAX_FILTERS)) {
        reads->everything = true;
    } else if (ok) {
        if (LM_RESERVE(&reads->filters, 1, status) && record_conditions(reads, conditions, status))
            return LM_PUSH(&reads->filters, filter, status);
        ok = false;
    }
    lm_filter_free(&filter);
    return ok;
}

void lm_read_set_free(lm_read_set *reads) {
    lm_set_free(&reads->keys);
    for (size_t i = 0; i < reads->filters.count; i++) lm_filter_free(&reads->filters.items[i]);
    free(reads->filters.items);
    lm_buffer_free(&reads->conditions);
}

typedef struct {
    const lm_read_set *reads;
    const lm_view *view;
    lm_slice *slices; /* One for each filter, under its schema, and a last one for keys. */
    lamina_value *values;
    lm_buffer key;
    uint64_t culprit;
} comparison;

static bool was_read(comparison *self, const lm_lookup *row, bool *read, lamina_status *status) {
    const lm_read_set *reads = self->reads;
    if (reads->keys.count > 0) {
        lm_slice *slice = &self->slices[reads->filters.count];
        if (!lm_slice_seek(slice, self->view, row, status) ||
            !lm_slice_key(slice, row->position.row, self->values, &self->key, status)) {
            return false;
        }
        *read = lm_set_has(&reads->keys, lm_buffer_bytes(&self->key));
    }
    for (size_t i = 0; !*read && i < reads->filters.count; i++) {
        if (!lm_slice_seek(&self->slices[i], self->view, row, status) ||
            !lm_filter_passes(&reads->filters.items[i], &self->slices[i], row->position.row, read, status)) {
            return false;
        }
    }
    return true;
}

static lm_step compare_event(void *context, const lm_event *event, lamina_status *status) {
    comparison *self = context;
    bool read = self->reads->everything;
    lm_lookup row;
    if (!read &&
        (!lm_event_lookup(self->view, event, &row, status) || !was_read(self, &row, &read, status))) {
        return LM_FAILED;
    }
    if (read) self->culprit = event->version;
    return read ? LM_STOP : LM_CONTINUE;
}

static bool compare(comparison *self, const lm_env *env, const lm_schema *schema, uint64_t until,
                    lamina_status *status) {
    const lm_read_set *reads = self->reads;
    size_t count = reads->filters.count;
    if (!LM_NEW(self->slices, count + 1, status)) return false;
    for (size_t i = 0; i <= count; i++) {
        self->slices[i] =
            (lm_slice){.env = env, .schema = i < count ? reads->filters.items[i].schema : schema};
    }
    bool ok = LM_NEW(self->values, schema->width, status) &&
              lm_events_visit(self->view, (lm_event_range){reads->checked, until, true, true}, compare_event,
                              self, status);
    for (size_t i = 0; i <= count; i++) lm_slice_free(&self->slices[i]);
    free(self->slices);
    free(self->values);
    lm_buffer_free(&self->key);
    return ok;
}

static bool same_columns(const lm_schema *then, const lm_schema *now) {
    if (then == now) return true;
    if (then == NULL || then->dropped != now->dropped || !lm_layout_equal(then->layout, now->layout))
        return false;
    for (size_t i = 0; i < now->width; i++) {
        if (!lm_text_equal(lm_schema_name_at(then, i), lm_schema_name_at(now, i))) return false;
    }
    return lm_text_equal(then->definition.name, now->definition.name);
}

bool lm_read_set_check(lm_read_set *reads, lm_catalog *catalog, lamina_status *status) {
    uint64_t tip = lm_table_tip(catalog, reads->table).version;
    if (tip <= reads->checked) return true;
    const lm_schema *schema = lm_table_schema(catalog, reads->table, tip);
    lm_generation generation;
    if (!lm_table_generation(catalog, reads->table, tip, &generation, status)) return false;
    comparison self = {.reads = reads, .view = generation.view};
    if (generation.start > reads->checked) self.culprit = generation.start;
    /* An erasure leaves no evidence of what it changed. */
    uint64_t erasure = lm_table_last_erasure(catalog, reads->table);
    if (erasure > reads->checked) self.culprit = erasure;
    if (reads->columns && !same_columns(lm_table_schema(catalog, reads->table, reads->checked), schema))
        self.culprit = lm_table_next_schema(catalog, reads->table, reads->checked).version;
    bool ok = self.culprit != 0 || compare(&self, &catalog->env, schema, tip, status);
    lm_view_release(generation.view);
    reads->checked = tip;
    return ok &&
           (self.culprit == 0 || lm_fail(status, LAMINA_CONFLICT,
                                         "table '%s': version %" PRIu64 " changed what this transaction read",
                                         schema->definition.name, self.culprit));
}
