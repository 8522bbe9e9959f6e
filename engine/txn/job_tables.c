/* The record is a row of tables, each an id (a varint, or 0) and a name. It stands beside the job's own, and
 * not in it, so that a job leaves a database readable as format 1. A job without one matches every table. */
#include "txn/job_tables.h"

typedef struct {
    lamina_table_id id;
    const char *name;
} job_table;

static bool take_table(lm_parser *record, job_table *table) {
    if (record->rest.size == 0) return false;
    table->id = lm_take_varint(record);
    table->name = lm_take_text(record);
    return table->name != NULL;
}

static void put_table(lm_buffer *record, job_table table) {
    lm_put_varint(record, table.id);
    lm_put_text(record, table.name);
}

static bool matches(const lm_buffer *record, job_table wanted) {
    lm_parser parser = {.rest = lm_buffer_bytes(record)};
    for (job_table table; take_table(&parser, &table);) {
        if ((table.id != 0 && table.id == wanted.id) || lm_name_equal(table.name, wanted.name)) return true;
    }
    return false;
}

static bool is_noted(const lamina_txn *txn, job_table wanted) {
    lm_parser parser = {.rest = lm_buffer_bytes(&txn->job_tables)};
    for (job_table table; take_table(&parser, &table);) {
        if (table.id == wanted.id && lm_name_equal(table.name, wanted.name)) return true;
    }
    return false;
}

static bool check(const lamina_txn *txn, job_table table, lamina_status *status) {
    const char *job = txn->options.job;
    lm_buffer record = {0};
    bool found = false;
    bool ok = lm_store_get(lm_txn_catalog(txn)->env.store, LM_RECORDS, lm_key_named(LM_KEY_JOB_TABLES, job),
                           &record, &found, status);
    if (ok && found && !matches(&record, table)) {
        job_table first = {.name = ""};
        take_table(&(lm_parser){.rest = lm_buffer_bytes(&record)}, &first);
        ok = lm_fail(status, LAMINA_EXISTS,
                     "job '%s' has been done for table '%s', and not for '%s': give each job its own name",
                     job, first.name == NULL ? "" : first.name, table.name);
    }
    lm_buffer_free(&record);
    return ok;
}

bool lm_job_tables_note(lamina_txn *txn, lamina_table_id id, const char *name, lamina_status *status) {
    const job_table table = {id, name};
    if (lamina_txn_replays(txn)) return check(txn, table, status);
    if (!is_noted(txn, table)) put_table(&txn->job_tables, table);
    return lm_buffer_ok(&txn->job_tables, status);
}

bool lm_job_tables_check(const lamina_txn *txn, lamina_status *status) {
    lm_parser parser = {.rest = lm_buffer_bytes(&txn->job_tables)};
    for (job_table table; take_table(&parser, &table);) {
        if (!check(txn, table, status)) return false;
    }
    return true;
}

/* A transaction has a write set for each table that it publishes to. */
static const char *written_name(const lamina_txn *txn, lamina_table_id id) {
    size_t i = 0;
    while (i < txn->write_sets.count && txn->write_sets.items[i]->id != id) i++;
    lm_assert(i < txn->write_sets.count);
    return txn->write_sets.items[i]->now.schema->definition.name;
}

void lm_job_tables_put(lm_store_batch *batch, const lamina_txn *txn) {
    if (txn->options.job != NULL && txn->job_tables.size > 0)
        lm_store_batch_put(batch, lm_key_named(LM_KEY_JOB_TABLES, txn->options.job), &txn->job_tables);
    for (size_t i = 0; i < txn->published.count; i++) {
        const lm_published *segment = &txn->published.items[i];
        if (segment->job[0] == '\0' || lm_text_equal(segment->job, txn->options.job)) continue;
        lm_buffer record = {0};
        put_table(&record, (job_table){segment->name.table, written_name(txn, segment->name.table)});
        lm_store_batch_put(batch, lm_key_named(LM_KEY_JOB_TABLES, segment->job), &record);
        lm_buffer_free(&record);
    }
}
