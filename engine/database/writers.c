#include "database/writers.h"

#include "base/clock.h"

bool lm_schema_watches_writers(const lm_schema *schema) {
    return lm_schema_property(schema, "failed_writes.policy") != NULL ||
           lm_schema_property(schema, "failed_writes.timeout") != NULL;
}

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
    lm_assert_held(&engine->catalog.lock);
    /* The writers that come and go most often are at the end. */
    for (size_t i = engine->writers.count; writer->id != 0 && i-- > 0;) {
        lm_writer **listed = &engine->writers.items[i];
        if (*listed != writer) continue;
        memmove(listed, listed + 1, (--engine->writers.count - i) * sizeof(lm_writer *));
        return;
    }
}

bool lm_writer_alive(const lm_writer *writer, lamina_status *status) {
    return atomic_load(&writer->state) != LM_ROLLED_BACK ||
           lm_fail(status, LAMINA_ROLLED_BACK, "the transaction was rolled back as a failed write");
}

bool lm_writer_claim(lm_writer *writer, lamina_status *status) {
    if (lm_writer_move(writer, LM_CHECKING, LM_COMMITTING)) return true;
    lm_assert(atomic_load(&writer->state) == LM_ROLLED_BACK);
    return lm_writer_alive(writer, status);
}

bool lm_writer_roll_back(lm_writer *writer) {
    for (;;) {
        lm_writer_state state = atomic_load(&writer->state);
        if (state == LM_COMMITTING || state == LM_ROLLED_BACK) return false;
        if (lm_writer_move(writer, state, LM_ROLLED_BACK)) return true;
    }
}
