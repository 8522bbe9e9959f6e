#include "txn/delta.h"

#include "part/ordered.h"

enum { MAX_TAIL_ENTRIES = 1024, MAX_TAIL_BYTES = 1024 * 1024 };

static void release_entries(lm_delta *delta) {
    while (delta->entries.count > 0) lm_entry_release(delta->entries.items[--delta->entries.count]);
}

void lm_delta_free(lm_delta *delta) {
    release_entries(delta);
    free(delta->entries.items);
    lm_buffer_free(&delta->key);
    lm_buffer_free(&delta->partition);
    lm_buffer_free(&delta->repeated_key);
    lm_part_writer_free(delta->writer);
    for (size_t i = 0; i < delta->sources.count; i++) lm_source_release(delta->sources.items[i]);
    free(delta->sources.items);
    lm_view_release(delta->view);
    *delta = (lm_delta){0};
}

static bool write_to_part(const lm_delta *delta, const lm_entry *entry, lamina_status *status) {
    const lm_row row = {.place = entry->place, .layout = entry->layout, .values = entry->values};
    return (entry->layout == NULL || lm_part_writer_row(delta->writer, &row, status)) &&
           (entry->killed_version == 0 ||
            lm_part_writer_kill(delta->writer, lm_entry_target(entry), delta->version, status));
}

bool lm_delta_start_part(lm_delta *delta, const char *segment, uint64_t segment_id, lamina_status *status) {
    const lamina_definition *definition = &delta->schema->definition;
    const lm_part_plan plan = {.home = delta->home,
                               .open = true,
                               .rows_in_order = delta->only_appends && definition->partition_count == 0,
                               .key_ids = delta->schema->key_ids,
                               .key_count = definition->key_count,
                               .repeated_key = &delta->repeated_key,
                               .segment = segment,
                               .segment_id = segment_id};
    bool ok = lm_part_writer_create(&plan, &delta->writer, status);
    for (size_t i = 0; ok && i < delta->entries.count; i++)
        ok = write_to_part(delta, delta->entries.items[i], status);
    release_entries(delta);
    return ok;
}

static bool add(lm_delta *delta, const lm_entry *entry, lamina_status *status) {
    delta->births += entry->layout != NULL;
    delta->deaths += entry->killed_version != 0;
    delta->deletes += entry->layout == NULL;
    if (delta->writer != NULL) return write_to_part(delta, entry, status);
    delta->entry_bytes += lm_entry_bytes(entry);
    if (delta->entries.count == MAX_TAIL_ENTRIES || delta->entry_bytes > MAX_TAIL_BYTES) {
        return lm_delta_start_part(delta, NULL, 0, status) && write_to_part(delta, entry, status);
    }
    lm_entry *copy = NULL;
    return LM_RESERVE(&delta->entries, 1, status) && lm_entry_copy(entry, &copy, status) &&
           LM_PUSH(&delta->entries, copy, status);
}

static bool check_values(const lm_schema *schema, const lamina_value *values, lamina_status *status) {
    size_t text_bytes = 0;
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->definition.columns[i];
        if (lm_type_storage(values[i].type) == LM_BYTES) text_bytes += values[i].size;
        if (!column->not_null || !lm_is_null(&values[i])) continue;
        return lm_fail(status, LAMINA_CONSTRAINT, "%scolumn '%s' of table '%s' cannot be NULL",
                       schema->columns[i].key_position > 0 ? "key " : "", column->name,
                       schema->definition.name);
    }
    return text_bytes <= (size_t)LAMINA_MAX_ROW_BYTES ||
           lm_fail(status, LAMINA_LIMIT, "a row may have %d bytes, and this one has %zu",
                   LAMINA_MAX_ROW_BYTES, text_bytes);
}

static bool check_size(const lm_buffer *encoded, const char *what, const char *const *columns,
                       lamina_status *status) {
    return encoded->size <= LAMINA_MAX_KEY_BYTES ||
           lm_fail(status, LAMINA_LIMIT, "a %s may have %d bytes, and this one, from column '%s', has %zu",
                   what, LAMINA_MAX_KEY_BYTES, columns[0], encoded->size);
}

static bool refuse_move(const lm_schema *schema, lm_bytes partition, const lamina_value *values,
                        lamina_status *status) {
    lm_parser parser = {.rest = partition};
    size_t column = schema->first_partition;
    for (; column + 1 < schema->width; column++) {
        lamina_value old;
        lm_take_partition_value(&parser, lm_schema_type_at(schema, column), &old);
        if (lm_value_compare(&old, &values[column]) != 0) break;
    }
    return lm_fail(status, LAMINA_INVALID, "partition column '%s' of table '%s' cannot be updated",
                   lm_schema_name_at(schema, column), schema->definition.name);
}

bool lm_delta_write(lm_delta *delta, uint64_t row_id, const lm_place *replaced, const lamina_value *values,
                    lamina_status *status) {
    const lm_schema *schema = delta->schema;
    const lamina_definition *definition = &schema->definition;
    if (!check_values(schema, values, status) ||
        !lm_encode_key(&delta->key, values, schema->key_columns, definition->key_count, status) ||
        !check_size(&delta->key, "key", definition->key, status) ||
        !lm_encode_partition(&delta->partition, values + schema->first_partition, NULL,
                             definition->partition_count, status) ||
        !check_size(&delta->partition, "partition", definition->partition_by, status)) {
        return false;
    }
    const lm_entry entry = {.place = {lm_buffer_bytes(&delta->partition), {delta->version, row_id}},
                            .killed_version = replaced == NULL ? 0 : replaced->address.version,
                            .layout = schema->layout,
                            .key = lm_buffer_bytes(&delta->key),
                            .values = values};
    if (replaced != NULL && !lm_bytes_equal(replaced->partition, entry.place.partition)) {
        return refuse_move(schema, replaced->partition, values, status);
    }
    return add(delta, &entry, status);
}

bool lm_delta_delete(lm_delta *delta, lm_place place, lamina_status *status) {
    const lm_entry entry = {.place = {place.partition, {delta->version, place.address.row_id}},
                            .killed_version = place.address.version};
    return add(delta, &entry, status);
}

bool lm_delta_adopt(lm_delta *delta, lm_part *part, lamina_status *status) {
    if ((delta->writer == NULL && !lm_delta_start_part(delta, NULL, 0, status)) ||
        !LM_RESERVE(&delta->sources, 1, status))
        return false;
    delta->sources.items[delta->sources.count++] = (lm_source){.part = lm_part_hold(part)};
    delta->births += part->rows.rows;
    delta->has_new_keys = true;
    return true;
}

static bool refuse_key(lm_delta *delta, const char *problem, lamina_status *status) {
    lm_buffer text = {0};
    lm_describe_key(&text, delta->schema, lm_buffer_bytes(&delta->repeated_key));
    lm_put_byte(&text, 0);
    if (lm_buffer_ok(&text, status)) {
        lm_status_set(status, LAMINA_CONSTRAINT, "duplicate key in table '%s': %s %s",
                      delta->schema->definition.name, text.data, problem);
    }
    lm_buffer_free(&text);
    return false;
}

static bool blame_key(lm_delta *delta, lm_bytes key, const char *problem, lamina_status *status) {
    lm_put(&delta->repeated_key, key.data, key.size);
    return lm_buffer_ok(&delta->repeated_key, status) && refuse_key(delta, problem, status);
}

static const char GIVEN_TWICE[] = "is given twice";

bool lm_delta_refuse_repeat(lm_delta *delta, lm_bytes key, lamina_status *status) {
    return blame_key(delta, key, GIVEN_TWICE, status);
}

static bool finish_tail(lm_delta *delta, lm_tail **tail, lamina_status *status) {
    lm_entry **entries = delta->entries.items;
    if (delta->entries.count == 0) return true;
    if (delta->deaths > 0 || !delta->only_appends)
        qsort(entries, delta->entries.count, sizeof(lm_entry *), lm_entry_order);
    if (!lm_tail_create(delta->entries.count, tail, status)) return false;
    for (size_t i = 0; i < delta->entries.count; i++) {
        uint32_t earlier = 0;
        if (entries[i]->key.size > 0 && lm_tail_find_key(*tail, entries[i]->key, delta->version, &earlier)) {
            return lm_delta_refuse_repeat(delta, entries[i]->key, status);
        }
        if (i > 0 && lm_entry_order(&entries[i - 1], &entries[i]) == 0) {
            return lm_fail(status, LAMINA_CONSTRAINT, "one statement changes a row twice");
        }
        lm_tail_append(*tail, entries[i]);
    }
    return true;
}

/* Names the key if that is why a part could not be written. */
static bool explain(lm_delta *delta, bool ok, lamina_status *status) {
    return ok || (delta->repeated_key.size > 0 && refuse_key(delta, GIVEN_TWICE, status));
}

bool lm_delta_finish_file(lm_delta *delta, lm_chunks *chunks, lamina_status *status) {
    return explain(delta, lm_part_writer_store(delta->writer, chunks, status), status);
}

typedef struct {
    lm_delta *delta;
    const lm_snapshot *before;   /* NULL if it cannot have any of the keys. */
    LM_LIST(lm_part *) siblings; /* Earlier parts of the delta that may. */
} key_check;

static lm_step refuse_twin(void *delta, lm_bytes key, lm_position position, lamina_status *status) {
    (void)position;
    return lm_continue_if(lm_delta_refuse_repeat(delta, key, status));
}

static lm_step check_key(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    (void)position;
    const key_check *check = context;
    lm_location holder = {0};
    uint64_t end = 0;
    for (size_t i = 0; i < check->siblings.count; i++) {
        if (!lm_index_find(check->siblings.items[i], key, refuse_twin, check->delta, status))
            return LM_FAILED;
    }
    if (check->before != NULL &&
        !lm_locate_key(check->before->view, check->before->horizon, key, &holder, status))
        return LM_FAILED;
    return lm_continue_if(!holder.found ||
                          (lm_place_end(check->delta->view, LM_EVERY_VERSION, holder.place, &end, status) &&
                           (end != 0 || blame_key(check->delta, key, "is there already", status))));
}

static bool keys_overlap(const lm_part *left, const lm_part *right) {
    return left->index_count > 0 && right->index_count > 0 &&
           lm_bytes_compare(left->index[0].first_key, right->index[right->index_count - 1].last_key) <= 0 &&
           lm_bytes_compare(right->index[0].first_key, left->index[left->index_count - 1].last_key) <= 0;
}

static bool check_part(key_check *check, size_t index, lamina_status *status) {
    const lm_source *sources = check->delta->view->sources;
    check->siblings.count = 0;
    for (size_t i = 0; i < index; i++) {
        if (keys_overlap(sources[i].part, sources[index].part) &&
            !LM_PUSH(&check->siblings, sources[i].part, status))
            return false;
    }
    return (check->before == NULL && check->siblings.count == 0) ||
           lm_index_walk(sources[index].part, check_key, check, status);
}

static bool check_keys(lm_delta *delta, const lm_snapshot *before, lamina_status *status) {
    key_check check = {.delta = delta, .before = before != NULL && before->rows > 0 ? before : NULL};
    bool ok = true;
    for (size_t i = 0; ok && delta->writer != NULL && i < delta->view->count; i++)
        ok = check_part(&check, i, status);
    for (size_t i = 0; ok && i < delta->entries.count; i++) {
        lm_bytes key = delta->entries.items[i]->key;
        ok = key.size == 0 || check_key(&check, key, (lm_position){0}, status) != LM_FAILED;
    }
    free(check.siblings.items);
    return ok;
}

bool lm_delta_finish(lm_delta *delta, const lm_snapshot *before, lamina_status *status) {
    if (!LM_PUSH(&delta->sources, (lm_source){0}, status)) return false;
    lm_source *own = &delta->sources.items[delta->sources.count - 1];
    return (delta->writer == NULL
                ? finish_tail(delta, &own->tail, status)
                : explain(delta, lm_part_writer_finish(delta->writer, &own->part, status), status)) &&
           lm_view_create(delta->sources.items, delta->sources.count, &delta->view, status) &&
           (!delta->has_new_keys || check_keys(delta, before, status));
}

static bool extend(lm_view *view, lm_view *statement, lm_view **extended, lamina_status *status) {
    const lm_tail *tail = lm_view_last_tail(statement);
    if (view->count == 0 || statement->count == 0) {
        *extended = lm_view_hold(view->count == 0 ? statement : view);
        return true;
    }
    if (tail == NULL) return lm_view_edit(view, NULL, statement->sources, statement->count, extended, status);
    if (!lm_view_make_room(view, lm_tail_count(tail), extended, status)) return false;
    lm_tail_append_all(lm_view_last_tail(*extended), tail);
    return true;
}

bool lm_delta_apply(const lm_delta *delta, lm_change *change, bool replaces, lamina_status *status) {
    lm_table_state *now = &change->now;
    lm_view *extended = NULL;
    if (replaces) lm_change_empty(change); /* Extending an empty view cannot fail. */
    if (!extend(now->view, delta->view, &extended, status)) return false;
    lm_view_release(now->view);
    now->view = extended;
    now->rows += delta->births - delta->deaths;
    now->killed = now->killed || delta->deaths > 0;
    now->statements++;
    now->written = true;
    return true;
}
