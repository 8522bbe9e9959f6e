/* Numbers are varints, and times signed ones.
 *   history  time, inserted, updated, deleted, rows, next row id, message, count of operations;
 *            for each its kind (1 byte), column id and column; the highest number and then the
 *            erased rows, unless they are 0
 *   job      version, changed (1 byte), time, inserted, updated, deleted; erased unless it is 0 */
#include "catalog/commits.h"

static void put_time_and_counts(lm_buffer *value, const lamina_commit_info *commit) {
    lm_put_signed(value, commit->time);
    lm_put_varint(value, commit->inserted);
    lm_put_varint(value, commit->updated);
    lm_put_varint(value, commit->deleted);
}

static void put_erased(lm_buffer *value, const lamina_commit_info *commit) {
    if (commit->erased == 0) return;
    lm_buffer_need_format(value, 2);
    lm_put_varint(value, commit->erased);
}

static uint64_t take_unless_ended(lm_parser *parser) {
    return parser->rest.size > 0 ? lm_take_varint(parser) : 0;
}

static void take_time_and_counts(lm_parser *parser, lamina_commit_info *commit) {
    commit->time = lm_take_signed(parser);
    commit->inserted = lm_take_varint(parser);
    commit->updated = lm_take_varint(parser);
    commit->deleted = lm_take_varint(parser);
}

void lm_table_commit_put(lm_store_batch *batch, uint64_t table, const lm_table_commit *record) {
    lm_buffer value = {0};
    put_time_and_counts(&value, &record->commit);
    lm_put_varint(&value, record->rows);
    lm_put_varint(&value, record->next_row_id);
    lm_put_text(&value, record->message);
    lm_put_varint(&value, record->operations.count);
    for (size_t i = 0; i < record->operations.count; i++) {
        const lamina_operation *operation = &record->operations.items[i];
        if (operation->kind > LAMINA_OP_REVERT) lm_buffer_need_format(&value, 2);
        lm_put_byte(&value, (uint8_t)operation->kind);
        lm_put_varint(&value, operation->column_id);
        lm_put_text(&value, operation->column);
    }
    if (record->highest_number > 0 || record->commit.erased > 0) {
        lm_buffer_need_format(&value, 2);
        lm_put_varint(&value, (uint64_t)record->highest_number);
    }
    put_erased(&value, &record->commit);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_HISTORY, table, record->commit.version), &value);
    lm_buffer_free(&value);
}

bool lm_table_commit_parse(uint64_t version, lm_bytes value, lm_table_commit *record, lamina_status *status) {
    lm_parser parser = {.rest = value};
    record->commit = (lamina_commit_info){.version = version, .changed = true};
    take_time_and_counts(&parser, &record->commit);
    record->rows = lm_take_varint(&parser);
    record->next_row_id = lm_take_varint(&parser);
    record->message = lm_take_text(&parser);
    record->operations.count = 0;
    for (size_t left = lm_take_count(&parser); left > 0; left--) {
        lamina_operation operation = {.kind = lm_take_byte(&parser)};
        operation.column_id = (uint32_t)lm_take_varint(&parser);
        operation.column = lm_take_text(&parser);
        if (!LM_PUSH(&record->operations, operation, status)) return false;
    }
    record->highest_number = (int64_t)(take_unless_ended(&parser) & INT64_MAX);
    record->commit.erased = take_unless_ended(&parser);
    return lm_parser_done(&parser, "a record of a table's history", status);
}

typedef struct {
    lm_commit_visitor visitor;
    void *context;
    lm_table_commit record;
} commit_walk;

static lm_step visit_commit(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    commit_walk *walk = context;
    if (!lm_table_commit_parse(lm_key_number(key, 1), value, &walk->record, status)) return LM_FAILED;
    return walk->visitor(walk->context, &walk->record, status);
}

bool lm_table_commits_visit(lm_store *store, uint64_t table, uint64_t from, bool backward,
                            lm_commit_visitor visitor, void *context, lamina_status *status) {
    const lm_range range = {.prefix = LM_KEY(LM_KEY_HISTORY, table),
                            .from = LM_KEY(LM_KEY_HISTORY, table, from),
                            .backward = backward};
    commit_walk walk = {.visitor = visitor, .context = context};
    bool ok = lm_store_visit(store, &range, visit_commit, &walk, status);
    free(walk.record.operations.items);
    return ok;
}

static lm_step keep_numbers(void *kept, const lm_table_commit *record, lamina_status *status) {
    (void)status;
    *(lm_table_commit *)kept = (lm_table_commit){.commit = record->commit,
                                                 .rows = record->rows,
                                                 .next_row_id = record->next_row_id,
                                                 .highest_number = record->highest_number};
    return LM_STOP;
}

bool lm_table_commit_at(lm_store *store, uint64_t table, uint64_t version, lm_table_commit *record,
                        lamina_status *status) {
    *record = (lm_table_commit){0};
    return lm_table_commits_visit(store, table, version, true, keep_numbers, record, status);
}

void lm_job_put(lm_store_batch *batch, lm_key key, const lamina_commit_info *commit) {
    lm_buffer value = {0};
    lm_put_varint(&value, commit->version);
    lm_put_byte(&value, commit->changed);
    put_time_and_counts(&value, commit);
    put_erased(&value, commit);
    lm_store_batch_put(batch, key, &value);
    lm_buffer_free(&value);
}

bool lm_job_find(lm_store *store, lm_key key, lamina_commit_info *commit, bool *found,
                 lamina_status *status) {
    lm_buffer value = {0};
    bool ok = lm_store_get(store, LM_RECORDS, key, &value, found, status);
    if (ok && *found) {
        lm_parser parser = {.rest = lm_buffer_bytes(&value)};
        *commit = (lamina_commit_info){.version = lm_take_varint(&parser), .replayed = true};
        commit->changed = lm_take_byte(&parser) != 0;
        take_time_and_counts(&parser, commit);
        commit->erased = take_unless_ended(&parser);
        ok = lm_parser_done(&parser, "the record of a job", status);
    }
    lm_buffer_free(&value);
    return ok;
}
