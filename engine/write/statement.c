#include "write/statement.h"

#include "part/ordered.h"
#include "table/indexing.h"
#include "table/rules.h"
#include "table/unique.h"

enum { MAX_TAIL_ENTRIES = 1024, MAX_TAIL_BYTES = 1024 * 1024 };

static void release_entries(lm_statement *statement) {
    while (statement->entries.count > 0)
        lm_entry_release(statement->entries.items[--statement->entries.count]);
}

void lm_statement_free(lm_statement *statement) {
    release_entries(statement);
    free(statement->entries.items);
    free(statement->numbers.items);
    lm_buffer_free(&statement->key);
    lm_buffer_free(&statement->partition);
    lm_buffer_free(&statement->repeated_key);
    lm_part_writer_free(statement->writer);
    lm_patches_free(&statement->patches);
    for (size_t i = 0; i < statement->sources.count; i++) lm_source_release(statement->sources.items[i]);
    free(statement->sources.items);
    lm_view_release(statement->view);
    *statement = (lm_statement){0};
}

static bool write_to_part(const lm_statement *statement, const lm_entry *entry, lamina_status *status) {
    const lm_row row = {.sort_key = entry->sort_key, .layout = entry->layout, .values = entry->values};
    return (entry->layout == NULL || lm_part_writer_row(statement->writer, &row, status)) &&
           (entry->killed_version == 0 ||
            lm_part_writer_kill(statement->writer, lm_entry_target(entry), statement->version, status));
}

static bool comes_in_order(const lm_statement *statement) {
    return statement->only_appends &&
           (statement->one_partition || statement->schema->definition.partition_count == 0);
}

bool lm_statement_start_part(lm_statement *statement, const char *segment, uint64_t segment_id,
                             lamina_status *status) {
    lm_assert(statement->writer == NULL);
    const lamina_definition *definition = &statement->schema->definition;
    const lm_part_plan plan = {.env = statement->env,
                               .open = true,
                               .threads = statement->has_own_thread ? 1 : statement->env->threads,
                               .rows_in_order = comes_in_order(statement),
                               .key_ids = statement->schema->key_ids,
                               .key_count = definition->key_count,
                               .repeated_key = &statement->repeated_key,
                               .segment = segment,
                               .segment_id = segment_id};
    bool ok = lm_part_writer_create(&plan, &statement->writer, status);
    for (size_t i = 0; ok && i < statement->entries.count; i++)
        ok = write_to_part(statement, statement->entries.items[i], status);
    release_entries(statement);
    return ok;
}

static bool add(lm_statement *statement, const lm_entry *entry, lamina_status *status) {
    statement->births += entry->layout != NULL;
    statement->deaths += entry->killed_version != 0;
    statement->deletes += entry->layout == NULL;
    if (statement->writer != NULL) return write_to_part(statement, entry, status);
    statement->entry_bytes += lm_entry_bytes(entry);
    if (statement->entries.count == MAX_TAIL_ENTRIES || statement->entry_bytes > MAX_TAIL_BYTES) {
        return lm_statement_start_part(statement, NULL, 0, status) && write_to_part(statement, entry, status);
    }
    lm_entry *copy = NULL;
    return LM_RESERVE(&statement->entries, 1, status) && lm_entry_copy(entry, &copy, status) &&
           LM_PUSH(&statement->entries, copy, status);
}

static inline bool check_null(const lm_schema *schema, size_t index, const lamina_value *value,
                              lamina_status *status) {
    const lm_column *column = &schema->columns[index];
    if (!column->declared.not_null || !lm_is_null(value)) return true;
    return lm_fail(status, LAMINA_CONSTRAINT, "%scolumn '%s' of table '%s' cannot be NULL",
                   column->key_position > 0 ? "key " : "", column->declared.name, schema->definition.name);
}

static bool check_values(const lm_schema *schema, const lamina_value *values, lamina_status *status) {
    size_t text_bytes = 0;
    for (size_t i = 0; i < schema->width; i++) {
        if (lm_type_storage(values[i].type) == LM_BYTES) text_bytes += values[i].size;
        if (!check_null(schema, i, &values[i], status)) return false;
    }
    return lm_check_row_bytes(text_bytes, status);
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

static bool encode_partition(lm_statement *statement, const lamina_value *values, lamina_status *status) {
    const lamina_definition *definition = &statement->schema->definition;
    return lm_encode_partition(&statement->partition, values, NULL, definition->partition_count, status) &&
           check_size(&statement->partition, "partition", definition->partition_by, status);
}

bool lm_statement_write(lm_statement *statement, uint64_t row_id, const lm_sort_key *replaced,
                        const lamina_value *values, lamina_status *status) {
    const lm_schema *schema = statement->schema;
    const lamina_definition *definition = &schema->definition;
    if (!check_values(schema, values, status)) return false;
    if (!lm_encode_key(&statement->key, values, schema->key_columns, definition->key_count, status))
        return false;
    if (!check_size(&statement->key, "key", definition->key, status)) return false;
    if (!encode_partition(statement, values + schema->first_partition, status)) return false;
    const lm_entry entry = {
        .sort_key = {lm_buffer_bytes(&statement->partition), {statement->version, row_id}},
        .killed_version = replaced == NULL ? 0 : replaced->address.version,
        .layout = schema->layout,
        .key = lm_buffer_bytes(&statement->key),
        .values = values};
    if (replaced != NULL && !lm_bytes_equal(replaced->partition, entry.sort_key.partition)) {
        return refuse_move(schema, replaced->partition, values, status);
    }
    return add(statement, &entry, status);
}

bool lm_statement_delete(lm_statement *statement, lm_sort_key sort_key, lamina_status *status) {
    const lm_entry entry = {.sort_key = {sort_key.partition, {statement->version, sort_key.address.row_id}},
                            .killed_version = sort_key.address.version};
    return add(statement, &entry, status);
}

bool lm_statement_takes_patch(lm_statement *statement, const lm_snapshot *before, const lm_lookup *old) {
    statement->patches.before = before;
    statement->patches.spool.directory = statement->env->staging;
    return statement->writer != NULL && lm_patches_take(&statement->patches, old);
}

bool lm_statement_patch(lm_statement *statement, const lm_lookup *old, const lm_assigned *assigned,
                        const lamina_value *values, lamina_status *status) {
    lm_assert(!statement->only_appends);
    for (size_t i = 0; i < assigned->count; i++) {
        if (!check_null(statement->schema, assigned->items[i], &values[assigned->items[i]], status))
            return false;
    }
    statement->births++;
    statement->deaths++;
    return lm_patches_add(&statement->patches, old, assigned, values, status) &&
           lm_part_writer_kill(statement->writer, old->sort_key, statement->version, status);
}

/* True if no row is near the limit on its size, or on that of its key. */
static bool is_surely_small(const lm_schema *schema, const lm_column_batch *batch, bool only_key) {
    /* In a key a value takes at most twice its bytes, and this many more. */
    enum { OVERHEAD = 8 };
    uint64_t sizes[LM_BLOCK_ROWS];
    memset(sizes, 0, batch->count * sizeof *sizes);
    for (size_t i = 0; i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        if (lm_type_storage(column->declared.type) == LM_BYTES && (!only_key || column->key_position > 0))
            lm_column_add_sizes(&batch->columns[i], 0, batch->count, sizes);
    }
    uint64_t most = 0;
    for (uint32_t row = 0; row < batch->count; row++) most = sizes[row] > most ? sizes[row] : most;
    if (!only_key) return most <= (uint64_t)LAMINA_MAX_ROW_BYTES;
    return 2 * most + OVERHEAD * schema->definition.key_count <= LAMINA_MAX_KEY_BYTES;
}

bool lm_statement_takes_batch(const lm_statement *statement, const lm_column_batch *batch) {
    const lm_schema *schema = statement->schema;
    if (!comes_in_order(statement)) return false;
    if (statement->writer == NULL && statement->entries.count + batch->count <= MAX_TAIL_ENTRIES)
        return false;
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->columns[i].declared;
        if (column->not_null && !column->automatic && lm_column_has_null(&batch->columns[i], batch->count))
            return false;
    }
    return is_surely_small(schema, batch, false) && is_surely_small(schema, batch, true);
}

static bool find_partition(lm_statement *statement, const lm_column_batch *batch, lamina_status *status) {
    const size_t first = statement->schema->first_partition;
    const lm_column_batch columns = {batch->columns + first, batch->width - first, batch->count};
    lamina_value *values = NULL;
    if (!LM_NEW(values, columns.width, status)) return false;
    lm_column_batch_row(&columns, 0, values);
    bool ok = encode_partition(statement, values, status);
    free(values);
    return ok;
}

bool lm_statement_append(lm_statement *statement, uint64_t first_row_id, const lm_column_batch *batch,
                         lamina_status *status) {
    lm_assert(comes_in_order(statement) && batch->count > 0);
    if (statement->writer == NULL && !lm_statement_start_part(statement, NULL, 0, status)) return false;
    if (!find_partition(statement, batch, status)) return false;
    if (!LM_RESERVE(&statement->numbers, (size_t)2 * batch->count, status)) return false;
    uint64_t *versions = statement->numbers.items;
    uint64_t *row_ids = versions + batch->count;
    for (uint32_t i = 0; i < batch->count; i++) {
        versions[i] = statement->version;
        row_ids[i] = first_row_id + i;
    }
    const lm_part_rows rows = {.partition = lm_buffer_bytes(&statement->partition),
                               .layout = statement->schema->layout,
                               .versions = versions,
                               .row_ids = row_ids,
                               .values = *batch};
    statement->births += batch->count;
    return lm_part_writer_batch(statement->writer, &rows, status);
}

bool lm_statement_adopt(lm_statement *statement, lm_part *part, lamina_status *status) {
    if ((statement->writer == NULL && !lm_statement_start_part(statement, NULL, 0, status)) ||
        !LM_RESERVE(&statement->sources, 1, status))
        return false;
    statement->sources.items[statement->sources.count++] = (lm_source){.part = lm_part_hold(part)};
    statement->births += part->rows.rows;
    statement->has_new_keys = true;
    return true;
}

static bool refuse_key(lm_statement *statement, const char *problem, lamina_status *status) {
    lm_buffer text = {0};
    lm_describe_key(&text, statement->schema, lm_buffer_bytes(&statement->repeated_key));
    lm_put_byte(&text, 0);
    if (lm_buffer_ok(&text, status)) {
        lm_status_set(status, LAMINA_CONSTRAINT, "duplicate key in table '%s': %s %s",
                      statement->schema->definition.name, text.data, problem);
    }
    lm_buffer_free(&text);
    return false;
}

static bool blame_key(lm_statement *statement, lm_bytes key, const char *problem, lamina_status *status) {
    lm_put(&statement->repeated_key, key.data, key.size);
    return lm_buffer_ok(&statement->repeated_key, status) && refuse_key(statement, problem, status);
}

static const char GIVEN_TWICE[] = "is given twice";

bool lm_statement_refuse_repeat(lm_statement *statement, lm_bytes key, lamina_status *status) {
    return blame_key(statement, key, GIVEN_TWICE, status);
}

static bool finish_tail(lm_statement *statement, lm_tail **tail, lamina_status *status) {
    lm_entry **entries = statement->entries.items;
    if (statement->entries.count == 0) return true;
    if (statement->deaths > 0 || !statement->only_appends)
        qsort(entries, statement->entries.count, sizeof(lm_entry *), lm_entry_order);
    if (!lm_tail_create(statement->entries.count, tail, status)) return false;
    for (size_t i = 0; i < statement->entries.count; i++) {
        uint32_t earlier = 0;
        if (entries[i]->key.size > 0 &&
            lm_tail_find_key(*tail, entries[i]->key, statement->version, &earlier)) {
            return lm_statement_refuse_repeat(statement, entries[i]->key, status);
        }
        if (i > 0 && lm_entry_order(&entries[i - 1], &entries[i]) == 0) {
            return lm_fail(status, LAMINA_CONSTRAINT, "one statement changes a row twice");
        }
        lm_tail_append(*tail, entries[i]);
    }
    return true;
}

/* Names the key if that is why a part could not be written. */
static bool explain(lm_statement *statement, bool ok, lamina_status *status) {
    return ok || (statement->repeated_key.size > 0 && refuse_key(statement, GIVEN_TWICE, status));
}

bool lm_statement_finish_file(lm_statement *statement, lm_chunks *chunks, lamina_status *status) {
    return explain(statement, lm_part_writer_store(statement->writer, chunks, status), status);
}

typedef struct {
    lm_statement *statement;
    const lm_snapshot *before;   /* NULL if it cannot have any of the keys. */
    LM_LIST(lm_part *) siblings; /* Earlier parts of the statement whose keys overlap. */
    lm_prober prober;            /* For the keys of its parts, which come in order. */
} key_check;

static lm_step refuse_twin(void *statement, lm_bytes key, lm_position position, lamina_status *status) {
    (void)position;
    return lm_continue_if(lm_statement_refuse_repeat(statement, key, status));
}

static lm_step check_key(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    (void)position;
    key_check *check = context;
    lm_lookup holder = {0};
    uint64_t end = 0;
    for (size_t i = 0; i < check->siblings.count; i++) {
        if (!lm_index_find(check->siblings.items[i], key, refuse_twin, check->statement, status))
            return LM_FAILED;
    }
    if (check->before == NULL) return LM_CONTINUE;
    const lm_horizon horizon = check->before->horizon;
    bool ok = check->prober.view != NULL ? lm_probe_key(&check->prober, horizon, key, &holder, status)
                                         : lm_lookup_key(check->before->view, horizon, key, &holder, status);
    if (!ok) return LM_FAILED;
    return lm_continue_if(
        !holder.found ||
        (lm_sort_key_end(check->statement->view, LM_EVERY_VERSION, holder.sort_key, &end, status) &&
         (end != 0 || blame_key(check->statement, key, "is there already", status))));
}

static bool keys_overlap(const lm_part *left, const lm_part *right) {
    return left->index_count > 0 && right->index_count > 0 &&
           lm_bytes_compare(left->index[0].first_key, right->index[right->index_count - 1].last_key) <= 0 &&
           lm_bytes_compare(right->index[0].first_key, left->index[left->index_count - 1].last_key) <= 0;
}

/* False as a rule where keys rise, and then none has to be looked up. */
static bool may_have_keys_of(const lm_snapshot *before, const lm_part *part) {
    for (size_t i = 0; before != NULL && i < before->view->count; i++) {
        const lm_source source = before->view->sources[i];
        if (source.part == NULL || keys_overlap(source.part, part)) return true;
    }
    return false;
}

static bool check_part(key_check *check, size_t index, lamina_status *status) {
    const lm_source *sources = check->statement->view->sources;
    check->siblings.count = 0;
    for (size_t i = 0; i < index; i++) {
        if (keys_overlap(sources[i].part, sources[index].part) &&
            !LM_PUSH(&check->siblings, sources[i].part, status))
            return false;
    }
    return (check->siblings.count == 0 && !may_have_keys_of(check->before, sources[index].part)) ||
           lm_index_walk(sources[index].part, check_key, check, status);
}

static bool check_keys(lm_statement *statement, const lm_snapshot *before, lamina_status *status) {
    key_check check = {.statement = statement, .before = before != NULL && before->rows > 0 ? before : NULL};
    bool ok = true;
    if (check.before != NULL && statement->writer != NULL) check.prober.view = before->view;
    for (size_t i = 0; ok && statement->writer != NULL && i < statement->view->count; i++)
        ok = check_part(&check, i, status);
    for (size_t i = 0; ok && i < statement->entries.count; i++) {
        lm_bytes key = statement->entries.items[i]->key;
        ok = key.size == 0 || check_key(&check, key, (lm_position){0}, status) != LM_FAILED;
    }
    lm_prober_free(&check.prober);
    free(check.siblings.items);
    return ok;
}

/* Looks at the table as the statement leaves it, so rows may exchange their values. */
static bool check_indexes(const lm_statement *statement, const lm_snapshot *before, lamina_status *status) {
    const lm_schema *schema = statement->schema;
    const lm_view *own = statement->view;
    if (statement->shelf == NULL || statement->births == 0 || schema->definition.index_count == 0)
        return true;
    if (!lm_annexes_build(own, schema, NULL, statement->shelf, status)) return false;
    if (!lm_schema_has_unique_index(schema)) return true;
    lm_snapshot after = {.env = statement->env,
                         .schema = (lm_schema *)schema,
                         .horizon = {before == NULL ? 0 : before->horizon.commit, statement->version},
                         .shelf = statement->shelf};
    const lm_view *earlier = before == NULL ? lm_view_empty() : before->view;
    bool ok = lm_view_edit(earlier, NULL, own->sources, own->count, &after.view, status) &&
              lm_unique_check_births(&after, (lm_births){own, 0, UINT64_MAX, statement->births}, status);
    lm_view_release(after.view);
    return ok;
}

/* The rows of a branch are tested with those of its trunk. */
static bool check_rules(lm_statement *statement, lamina_status *status) {
    if (statement->births == 0 || statement->has_own_thread) return true;
    lm_rules rules = {
        .env = statement->env, .schema = statement->schema, .kept_not_null = !statement->may_have_nulls};
    bool ok = lm_rules_test_births(&rules, statement->view, 0, UINT64_MAX, status);
    statement->highest_number = rules.highest_number;
    return ok;
}

static bool finish_part(lm_statement *statement, lm_part **part, lamina_status *status) {
    if (!lm_patches_write(&statement->patches, statement->version, statement->writer, status)) return false;
    return explain(statement, lm_part_writer_finish(statement->writer, part, status), status);
}

bool lm_statement_finish(lm_statement *statement, const lm_snapshot *before, lamina_status *status) {
    lm_assert(statement->view == NULL);
    if (!LM_PUSH(&statement->sources, (lm_source){0}, status)) return false;
    lm_source *own = &statement->sources.items[statement->sources.count - 1];
    bool finished = statement->writer == NULL ? finish_tail(statement, &own->tail, status)
                                              : finish_part(statement, &own->part, status);
    if (!finished) return false;
    if (!lm_view_create(statement->sources.items, statement->sources.count, &statement->view, status))
        return false;
    if (!check_rules(statement, status)) return false;
    if (statement->has_new_keys && !check_keys(statement, before, status)) return false;
    return check_indexes(statement, before, status);
}

static bool extend(lm_view *view, lm_view *added, lm_view **extended, lamina_status *status) {
    const lm_tail *tail = lm_view_last_tail(added);
    if (view->count == 0 || added->count == 0) {
        *extended = lm_view_hold(view->count == 0 ? added : view);
        return true;
    }
    if (tail == NULL) return lm_view_edit(view, NULL, added->sources, added->count, extended, status);
    if (!lm_view_make_room(view, lm_tail_count(tail), extended, status)) return false;
    lm_tail_append_all(lm_view_last_tail(*extended), tail);
    return true;
}

bool lm_statement_apply(const lm_statement *statement, lm_write_set *writes, bool replaces,
                        lamina_status *status) {
    lm_assert(statement->view != NULL && statement->version == lm_write_set_next_version(writes));
    lm_table_state *now = &writes->now;
    lm_view *extended = NULL;
    if (replaces) lm_write_set_empty(writes); /* Extending an empty view cannot fail. */
    if (!extend(now->view, statement->view, &extended, status)) return false;
    lm_view_release(now->view);
    now->view = extended;
    lm_assert(now->rows + statement->births >= statement->deaths);
    now->rows += statement->births - statement->deaths;
    now->kills += statement->deaths;
    now->statements++;
    lm_table_state_hold_number(now, statement->highest_number);
    uint64_t updates = statement->deaths - statement->deletes;
    writes->done.inserted += statement->births - updates;
    writes->done.updated += updates;
    writes->done.deleted += statement->deletes;
    lm_table_state_reach(now, LM_SHARES_ROWS);
    return true;
}
