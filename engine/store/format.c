/* A database has the oldest format that can express what it has stored, so that older builds read it for as
 * long as they can. Raising it takes three steps, and a crash may come between any two:
 *
 *   1. The FORMAT file is written and synced. From here on older builds refuse the database.
 *   2. The record F is written: the format, as a varint. A backup and a repair learn the format from it.
 *   3. The caller writes what needed the format. Batches become durable in order, so never without F. */
#include "base/fault.h"
#include "store/directory.h"
#include "store/rocks.h"

bool lm_store_format(lm_store *store, unsigned *format, lamina_status *status) {
    lm_buffer record = {0};
    bool found = false;
    bool ok = lm_store_get(store, LM_RECORDS, LM_KEY(LM_KEY_FORMAT), &record, &found, status);
    *format = 1;
    if (ok && found) {
        lm_parser parser = {.rest = lm_buffer_bytes(&record)};
        *format = (unsigned)lm_take_varint(&parser);
        if (*format < 1 || *format > LM_FORMAT) lm_reject(&parser);
        ok = lm_parser_done(&parser, "the record of the format", status);
    }
    lm_buffer_free(&record);
    return ok;
}

static bool write_record(lm_store *store, unsigned format, lamina_status *status) {
    lm_store_batch batch = {0};
    lm_buffer record = {0};
    lm_put_varint(&record, format);
    lm_store_batch_put(&batch, LM_KEY(LM_KEY_FORMAT), &record);
    bool ok = lm_store_write(store, &batch, status);
    lm_store_batch_free(&batch);
    lm_buffer_free(&record);
    return ok;
}

static bool raise_format(lm_store *store, unsigned format, lamina_status *status) {
    unsigned stored = 1;
    if (!lm_store_format(store, &stored, status)) return false;
    if (stored < format) {
        if (!lm_directory_write_format(store->root.text, format, status)) return false;
        if (!lm_fault_point("format.announced") || !write_record(store, format, status)) return false;
        stored = format;
    }
    atomic_store(&store->format, stored);
    return true;
}

bool lm_store_need_format(lm_store *store, unsigned format, lamina_status *status) {
    if (format <= atomic_load(&store->format)) return true;
    lm_assert(format <= LM_FORMAT && store->root.text[0] != '\0');
    pthread_mutex_lock(&store->format_lock);
    bool ok = raise_format(store, format, status);
    pthread_mutex_unlock(&store->format_lock);
    return ok;
}
