#include "write/write.h"

#include "part/ordered.h"

static bool fix_partition_value(lamina_write *write, const lamina_partition_value *named,
                                lamina_status *status) {
    const lm_schema *schema = write->table->snapshot.schema;
    size_t column = 0;
    if (!lm_schema_find(schema, named->column, &column, status)) return false;
    if (column < schema->first_partition) {
        return lm_fail(status, LAMINA_INVALID, "table '%s' is not partitioned by '%s'",
                       schema->definition.name, named->column);
    }
    lamina_value *value = &write->fixed[column - schema->first_partition];
    if (!lm_is_absent(value))
        return lm_fail(status, LAMINA_INVALID, "the partition names '%s' twice", named->column);
    if (lm_is_absent(&named->value)) return true;
    char room[LAMINA_WIDE_BYTES];
    if (!lm_value_convert(&named->value, lm_schema_type_at(schema, column), value, room, status)) {
        return lm_fail_in(status, "partition column '%s'", named->column);
    }
    if (lm_type_storage(value->type) != LM_BYTES) return true;
    lm_bytes text = lm_value_bytes(value);
    bool ok = lm_arena_keep(&write->arena, &text, status);
    value->bytes = text.data;
    return ok;
}

static bool names_one_partition(const lamina_write *write) {
    for (size_t i = 0; write->fixed != NULL && i < write->table->snapshot.schema->definition.partition_count;
         i++) {
        if (lm_is_absent(&write->fixed[i])) return false;
    }
    return write->fixed != NULL;
}

static bool fix_partition(lamina_write *write, const lamina_write_options *options, lamina_status *status) {
    size_t count = write->table->snapshot.schema->definition.partition_count;
    if (options->partition_count == 0) return true;
    if (!LM_ARENA_NEW(&write->arena, write->fixed, count, status)) return false;
    for (size_t i = 0; i < count; i++) write->fixed[i] = lamina_absent();
    for (size_t i = 0; i < options->partition_count; i++) {
        if (!fix_partition_value(write, &options->partition[i], status)) return false;
    }
    if (!write->by_partition || !names_one_partition(write)) return true;
    return lm_encode_partition(&write->key, write->fixed, NULL, count, status) &&
           lm_set_add(&write->partitions, lm_buffer_bytes(&write->key), status);
}

static bool choose_mode(lamina_write *write, const lamina_write_options *options, lamina_status *status) {
    const lm_schema *schema = write->table->snapshot.schema;
    write->mode = options->mode;
    write->by_partition = options->mode == LAMINA_OVERWRITE && options->partition_count > 0;
    switch (options->mode) {
    case LAMINA_APPEND:
    case LAMINA_OVERWRITE:
    case LAMINA_EDIT:
        return true;
    case LAMINA_UPSERT:
    case LAMINA_SYNC:
        if (schema->definition.key_count == 0) {
            return lm_fail(status, LAMINA_INVALID, "%s needs a primary key, and table '%s' has none",
                           options->mode == LAMINA_SYNC ? "a sync" : "an upsert", schema->definition.name);
        }
        if (options->mode == LAMINA_UPSERT) return true;
        /* A sync of one partition would delete the rows of all the others. */
        if (options->partition_count > 0)
            return lm_fail(status, LAMINA_INVALID, "a sync cannot name a partition");
        return lm_marks_create(&write->given, write->table->snapshot.view, status);
    }
    return lm_fail(status, LAMINA_INVALID, "a write has an unknown mode");
}

static int64_t highest_number(const lamina_txn *txn, const lm_write_set *writes) {
    int64_t committed =
        writes->table == NULL ? 0 : lm_table_tip(lm_txn_catalog(txn), writes->table).highest_number;
    return committed > writes->now.highest_number ? committed : writes->now.highest_number;
}

static bool start(lamina_write *write, lm_write_set *writes, const lamina_write_options *options,
                  lamina_status *status) {
    const lm_schema *schema = write->table->snapshot.schema;
    lm_staging *staging = write->table->txn->staging;
    if (staging != NULL && (staging->table != writes->id || options->mode != LAMINA_APPEND)) {
        return lm_fail(status, LAMINA_INVALID, "a stage can only append to its own table");
    }
    if (schema->definition.view != NULL)
        return lm_fail(status, LAMINA_INVALID, "'%s' is a view, and takes no rows", schema->definition.name);
    if (!choose_mode(write, options, status) || !fix_partition(write, options, status) ||
        !LM_NEW(write->row, schema->width, status) ||
        !LM_ARENA_NEW(&write->arena, write->rooms, schema->width, status)) {
        return false;
    }
    write->slice = (lm_slice){.env = write->table->slice.env, .schema = schema};
    write->statement =
        (lm_statement){.env = write->slice.env,
                       .schema = schema,
                       .version = lm_write_set_next_version(writes),
                       .shelf = &writes->shelf,
                       .only_appends = write->mode == LAMINA_APPEND || write->mode == LAMINA_OVERWRITE};
    write->statement.one_partition = names_one_partition(write);
    write->finder.snapshot = &write->table->snapshot;
    write->target = staging == NULL ? &write->statement : staging->statement;
    write->new_rows = writes->now.new_rows;
    write->keeps_rows = options->keeps_rows;
    if (schema->automatic != NULL) write->highest_number = highest_number(write->table->txn, writes);
    write->writes = writes;
    writes->writing = true;
    write->table->txn->open_statements++;
    return true;
}

static bool open_write(lamina_txn *txn, lamina_table_id table, const lamina_write_options *options,
                       lamina_write **write, lamina_status *status) {
    lm_write_set *writes = NULL;
    if (!lm_txn_writable(txn, status) || !lm_txn_sees(txn, table, false, status)) return false;
    if (!lm_txn_write_set(txn, table, NULL, &writes, status)) return false;
    if (!lm_write_set_tidy(writes, &lm_txn_catalog(txn)->env, status)) return false;
    if (!LM_NEW(*write, 1, status)) return false;
    if (lamina_table_open(txn, table, &(*write)->table, status) != LAMINA_OK) return false;
    return start(*write, writes, options, status);
}

lamina_code lamina_write_open(lamina_txn *txn, lamina_table_id table, const lamina_write_options *options,
                              lamina_write **write, lamina_status *status) {
    static const lamina_write_options append = {.mode = LAMINA_APPEND};
    *write = NULL;
    if (txn->writer.id == 0) lm_writer_move(&txn->writer, LM_WRITING, LM_STARTING);
    bool ok = open_write(txn, table, options == NULL ? &append : options, write, status);
    if (!ok) {
        lamina_write_close(*write);
        *write = NULL;
        lm_writer_move(&txn->writer, LM_STARTING, LM_WRITING);
    }
    return lm_result(ok, status);
}

static void end(lamina_write *write) {
    lm_write_set *writes = write->writes;
    write->writes = NULL;
    if (writes == NULL || write->is_branch) return;
    lm_assert(write->table != NULL);
    lamina_txn *txn = write->table->txn;
    if (txn->staging != NULL && write->new_rows != writes->now.new_rows) txn->staging->broken = true;
    writes->writing = false;
    lm_writer_move(&txn->writer, LM_STARTING, LM_WRITING);
    txn->open_statements--;
}

void lamina_write_close(lamina_write *write) {
    if (write == NULL || (write->table != NULL && lm_txn_inherited(write->table->txn))) return;
    end(write);
    lm_statement_free(&write->statement);
    lm_set_free(&write->partitions);
    lm_marks_free(&write->given);
    free(write->published.items);
    free(write->row);
    free(write->columns);
    free(write->numbers);
    lm_buffer_free(&write->kept);
    free(write->assigned.items);
    lm_slice_free(&write->slice);
    lm_finder_free(&write->finder);
    lm_buffer_free(&write->key);
    lm_arena_free(&write->arena);
    lamina_table_close(write->table);
    free(write);
}

lamina_table *lamina_write_table(lamina_write *write) {
    return write->table;
}

const lamina_value *lamina_write_next_kept(lamina_write *write) {
    if (write->kept_given == write->kept.size || write->kept.failed) return NULL;
    lm_parser rest = {.rest = {write->kept.data + write->kept_given, write->kept.size - write->kept_given}};
    lm_take_values(&rest, write->table->snapshot.schema->layout, write->row);
    write->kept_given = write->kept.size - rest.rest.size;
    return write->row;
}

bool lm_write_usable(const lamina_write *write, lamina_status *status) {
    return lm_txn_writable(write->table->txn, status) &&
           (write->writes != NULL || lm_fail(status, LAMINA_CLOSED, "the write has ended"));
}

bool lm_write_goes_on(lamina_write *write, bool ok) {
    if (write->statement.writer != NULL) lm_writer_move(&write->table->txn->writer, LM_STARTING, LM_WRITING);
    if (!ok) end(write);
    return ok;
}

static bool finish(lamina_write *write, lamina_status *status) {
    lamina_txn *txn = write->table->txn;
    const lm_snapshot *before = &write->table->snapshot;
    lm_write_set *writes = write->writes;
    lm_statement *statement = &write->statement;
    bool overwrites = write->mode == LAMINA_OVERWRITE;
    bool replaces = overwrites && !write->by_partition;
    if (txn->staging != NULL) {
        writes->now.new_rows = write->new_rows;
        lm_table_state_hold_number(&writes->now, write->highest_number);
        return true;
    }
    if (write->published.count > 0 && !LM_RESERVE(&txn->published, write->published.count, status))
        return false;
    if (write->mode == LAMINA_SYNC && (!lm_sweep_unmarked(statement, before, &write->given, status) ||
                                       !lm_table_note_read(write->table, NULL, status))) {
        return false;
    }
    if (write->by_partition && !lm_sweep_partitions(statement, before, &write->partitions, status))
        return false;
    if (!lm_statement_finish(statement, replaces ? NULL : before, status) ||
        !lm_set_add_all(&writes->partitions, &write->partitions, status) ||
        !lm_statement_apply(statement, writes, replaces, status)) {
        return false;
    }
    writes->now.new_rows = write->new_rows;
    for (size_t i = 0; i < write->published.count; i++)
        txn->published.items[txn->published.count++] = write->published.items[i];
    if (overwrites) lm_table_state_note(&writes->now, LAMINA_OP_OVERWRITE);
    if (!overwrites && statement->deletes > 0) lm_table_state_note(&writes->now, LAMINA_OP_DELETE);
    if (write->mode == LAMINA_SYNC) lm_table_state_reach(&writes->now, LM_OWNS_ROWS);
    return true;
}

lamina_code lamina_write_finish(lamina_write *write, lamina_status *status) {
    bool ok =
        lm_write_usable(write, status) && (lamina_txn_replays(write->table->txn) || finish(write, status));
    end(write);
    return lm_result(ok, status);
}
