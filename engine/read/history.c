/* Listing the retained commits to a table. */
#include "database/leases.h"
#include "lamina_private.h"
#include "txn/txn.h"

/* Many callers stop early, so the batches start small. */
enum { FIRST_BATCH_RECORDS = 4, MOST_BATCH_RECORDS = 128 };

struct lamina_history {
    lamina_txn *txn;
    lm_table *table; /* NULL if it has no commits yet. */
    uint64_t next_version;
    lm_buffer batch; /* Records that were read ahead: each a version, then sized bytes. */
    size_t batch_count;
    size_t batch_limit;
    lm_parser unread;
    lm_versions readers; /* The version of each, in order. */
    size_t next_reader;
    lm_table_commit record;
    lamina_history_entry entry;
};

static bool list_readers(lamina_history *history, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(history->txn);
    bool ok = lm_list_other_readers(history->txn->engine, &history->readers, status);
    lm_catalog_lock(catalog);
    for (const lm_pin *pin = catalog->pins; ok && pin != NULL; pin = pin->next) {
        if (pin == &history->txn->pin || pin->upkeep || pin->version < history->next_version) continue;
        ok = LM_PUSH(&history->readers, pin->version, status);
    }
    lm_catalog_unlock(catalog);
    lm_sort_numbers(history->readers.items, history->readers.count);
    return ok;
}

lamina_code lamina_history_open(lamina_txn *txn, lamina_table_id table, uint64_t from,
                                lamina_history **history, lamina_status *status) {
    *history = NULL;
    if (!lm_txn_usable(txn, status) || !lm_txn_sees(txn, table, true, status) ||
        !LM_NEW(*history, 1, status)) {
        return status->code;
    }
    (*history)->txn = lm_txn_hold(txn);
    (*history)->table = lm_catalog_table(lm_txn_catalog(txn), table);
    (*history)->next_version = from;
    (*history)->batch_limit = FIRST_BATCH_RECORDS;
    if (list_readers(*history, status)) return lm_result(true, status);
    lamina_history_close(*history);
    *history = NULL;
    return status->code;
}

void lamina_history_close(lamina_history *history) {
    if (history == NULL || lm_txn_inherited(history->txn)) return;
    lm_buffer_free(&history->batch);
    free(history->readers.items);
    free(history->record.operations.items);
    lm_txn_release(history->txn);
    free(history);
}

static lm_step keep_record(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    lamina_history *history = context;
    uint64_t version = lm_key_number(key, 1);
    lm_put_varint(&history->batch, version);
    lm_put_sized(&history->batch, value);
    if (!lm_buffer_ok(&history->batch, status)) return LM_FAILED;
    /* One record more is kept than is counted, since it tells when the last one was superseded. */
    if (version > history->txn->pin.version || history->batch_count == history->batch_limit) return LM_STOP;
    history->batch_count++;
    return LM_CONTINUE;
}

static bool read_batch(lamina_history *history, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(history->txn);
    lm_catalog_lock(catalog);
    const lm_span *expired = lm_spans_find(&history->table->expired, history->next_version);
    if (expired != NULL) history->next_version = expired->until;
    lm_catalog_unlock(catalog);

    const lm_range records = {.prefix = LM_KEY(LM_KEY_HISTORY, history->table->id),
                              .from = LM_KEY(LM_KEY_HISTORY, history->table->id, history->next_version)};
    lm_buffer_clear(&history->batch);
    history->batch_count = 0;
    bool ok = lm_store_visit(catalog->env.store, &records, keep_record, history, status);
    history->unread = (lm_parser){.rest = lm_buffer_bytes(&history->batch)};
    if (!ok) history->batch_count = 0;
    if (history->batch_limit < MOST_BATCH_RECORDS) history->batch_limit *= 2;
    return ok;
}

/* Fills in the entry's successor and readers. False if its version has been dropped. */
static bool describe_span(lamina_history *history, uint64_t next_record) {
    lm_catalog *catalog = lm_txn_catalog(history->txn);
    lamina_history_entry *entry = &history->entry;
    lm_span span = {entry->commit.version, next_record == 0 ? UINT64_MAX : next_record};
    lm_catalog_lock(catalog);
    /* The record of the next commit is gone if that commit has been dropped and reclaimed. */
    const lm_span *expired = lm_spans_seek(&history->table->expired, span.first);
    if (expired != NULL && expired->first < span.until) span.until = expired->first;
    if (span.until <= history->txn->pin.version) entry->superseded_by = span.until;
    lm_catalog_unlock(catalog);
    const lm_versions *readers = &history->readers;
    while (history->next_reader < readers->count && readers->items[history->next_reader] < span.until)
        entry->readers += readers->items[history->next_reader++] >= span.first;
    return span.until > span.first;
}

static bool take_record(lamina_history *history, bool *retained, lamina_status *status) {
    const lm_table_commit *record = &history->record;
    lamina_history_entry *entry = &history->entry;
    uint64_t version = lm_take_varint(&history->unread);
    history->batch_count--;
    history->next_version = version + 1;
    if (!lm_table_commit_parse(version, lm_take_sized(&history->unread), &history->record, status))
        return false;
    *entry = (lamina_history_entry){.commit = record->commit,
                                    .rows = record->rows,
                                    .message = record->message,
                                    .operations = record->operations.items,
                                    .operation_count = record->operations.count};
    lm_table_amend(lm_txn_catalog(history->txn), history->table, &entry->commit, &entry->rows);
    lm_parser ahead = history->unread;
    *retained = describe_span(history, lm_take_varint(&ahead));
    return !*retained || entry->superseded_by == 0 ||
           lm_commit_time(lm_txn_catalog(history->txn)->env.store, entry->superseded_by,
                          &entry->superseded_at, status);
}

lamina_code lamina_history_next(lamina_history *history, const lamina_history_entry **entry,
                                lamina_status *status) {
    *entry = NULL;
    if (!lm_txn_usable(history->txn, status)) return status->code;
    for (bool retained = false; history->table != NULL && !retained;) {
        if (history->batch_count == 0 && !read_batch(history, status)) return status->code;
        if (history->batch_count == 0) break;
        if (!take_record(history, &retained, status)) return status->code;
        if (retained) *entry = &history->entry;
    }
    return lm_result(true, status);
}

lamina_code lamina_count_versions(lamina_txn *txn, lamina_table_id id, uint64_t *count,
                                  lamina_status *status) {
    *count = 0;
    if (!lm_txn_usable(txn, status) || !lm_txn_sees(txn, id, true, status)) return status->code;
    lm_catalog *catalog = lm_txn_catalog(txn);
    lm_table *table = lm_catalog_table(catalog, id);
    return lm_result(
        table == NULL || lm_table_count_versions(catalog, table, txn->pin.version, count, status), status);
}
