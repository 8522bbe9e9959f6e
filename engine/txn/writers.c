#include "txn/writers.h"

#include "base/clock.h"
#include "txn/txn.h"

#include <stdio.h>

bool lm_writer_add_table(lm_engine *engine, lm_writer *writer, lamina_table_id table, lamina_status *status) {
    lm_catalog_lock(&engine->catalog);
    bool ok = LM_RESERVE(&engine->writers, 1, status) && LM_PUSH(&writer->tables, table, status);
    if (ok && writer->id == 0) {
        writer->id = ++engine->last_writer_id;
        writer->started_at = lm_clock_now();
        engine->writers.items[engine->writers.count++] = writer;
    }
    lm_catalog_unlock(&engine->catalog);
    return ok;
}

void lm_writer_leave(lm_engine *engine, const lm_writer *writer) {
    for (size_t i = 0; writer->id != 0 && i < engine->writers.count; i++) {
        lm_writer **listed = &engine->writers.items[i];
        if (*listed == writer)
            memmove(listed, listed + 1, (--engine->writers.count - i) * sizeof(lm_writer *));
    }
}

bool lm_writer_alive(const lm_writer *writer, lamina_status *status) {
    return atomic_load(&writer->state) != LM_ROLLED_BACK ||
           lm_fail(status, LAMINA_ROLLED_BACK, "the transaction was rolled back as a failed write");
}

bool lm_writer_claim(lm_engine *engine, lm_writer *writer, lamina_status *status) {
    lm_catalog_lock(&engine->catalog);
    if (atomic_load(&writer->state) == LM_WRITING) atomic_store(&writer->state, LM_COMMITTING);
    lm_catalog_unlock(&engine->catalog);
    return lm_writer_alive(writer, status);
}

static bool writes_to(const lm_writer *writer, lamina_table_id table) {
    for (size_t i = 0; i < writer->tables.count; i++) {
        if (writer->tables.items[i] == table) return true;
    }
    return false;
}

lamina_code lamina_list_unfinished(lamina_txn *txn, lamina_table_id table, lamina_unfinished_write **writes,
                                   size_t *count, lamina_status *status) {
    *writes = NULL;
    *count = 0;
    if (!lm_txn_usable(txn, status) || !lm_writer_alive(&txn->writer, status)) return status->code;
    lm_engine *engine = txn->engine;
    LM_LIST(lamina_unfinished_write) found = {0};
    bool ok = true;
    lm_catalog_lock(&engine->catalog);
    for (size_t i = 0; ok && i < engine->writers.count; i++) {
        const lm_writer *writer = engine->writers.items[i];
        if (writer == &txn->writer || atomic_load(&writer->state) != LM_WRITING || !writes_to(writer, table))
            continue;
        /* A transaction of this process is alive for as long as it is open. */
        lamina_unfinished_write write = {
            .id = writer->id, .started_at = writer->started_at, .heartbeat_at = lm_clock_now()};
        if (writer->job != NULL) snprintf(write.job, sizeof write.job, "%s", writer->job);
        ok = LM_PUSH(&found, write, status);
    }
    lm_catalog_unlock(&engine->catalog);
    if (ok) {
        *writes = found.items;
        *count = found.count;
    } else {
        free(found.items);
    }
    return lm_result(ok, status);
}

lamina_code lamina_roll_back(lamina_db *db, uint64_t write_id, bool *rolled_back, lamina_status *status) {
    *rolled_back = false;
    if (!lm_db_writable(db, status)) return status->code;
    lm_engine *engine = db->engine;
    lm_catalog_lock(&engine->catalog);
    for (size_t i = 0; i < engine->writers.count; i++) {
        lm_writer *writer = engine->writers.items[i];
        if (writer->id != write_id || atomic_load(&writer->state) != LM_WRITING) continue;
        atomic_store(&writer->state, LM_ROLLED_BACK);
        *rolled_back = true;
    }
    lm_catalog_unlock(&engine->catalog);
    return lm_result(true, status);
}
