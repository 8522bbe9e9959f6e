/* The record is the version of the last revert, as a varint. */
#include "catalog/reverts.h"

void lm_revert_put(lm_store_batch *batch, uint64_t table, uint64_t reverted, uint64_t by) {
    lm_buffer value = {0};
    lm_put_varint(&value, by);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_REVERTED, reverted, table), &value);
    lm_buffer_free(&value);
}

static bool parse(lm_bytes record, uint64_t reverted, uint64_t *by, lamina_status *status) {
    lm_parser parser = {.rest = record};
    *by = lm_take_varint(&parser);
    if (*by <= reverted) lm_reject(&parser);
    return lm_parser_done(&parser, "the record of a revert", status);
}

/* Each revert of a revert turns it off or on again. */
static bool stands(lm_store *store, uint64_t table, uint64_t revert, bool *result, lamina_status *status) {
    lm_buffer record = {0};
    bool ok = true;
    *result = false;
    for (bool found = true; ok && found; *result = !*result) {
        lm_buffer_clear(&record);
        ok = lm_store_get(store, LM_RECORDS, LM_KEY(LM_KEY_REVERTED, revert, table), &record, &found,
                          status) &&
             (!found || parse(lm_buffer_bytes(&record), revert, &revert, status));
    }
    lm_buffer_free(&record);
    return ok;
}

typedef struct {
    uint64_t table;
    uint64_t by;
} revert;

typedef LM_LIST(revert) reverts;

static lm_step add_revert(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    reverts *found = context;
    revert one = {.table = lm_key_number(key, 1)};
    return lm_continue_if(parse(value, lm_key_number(key, 0), &one.by, status) &&
                          LM_PUSH(found, one, status));
}

bool lm_revert_find(lm_store *store, uint64_t version, uint64_t *by, lamina_status *status) {
    const lm_range range = {.prefix = LM_KEY(LM_KEY_REVERTED, version)};
    reverts found = {0};
    bool ok = lm_store_visit(store, &range, add_revert, &found, status);
    *by = 0;
    for (size_t i = 0; ok && *by == 0 && i < found.count; i++) {
        bool standing = false;
        ok = stands(store, found.items[i].table, found.items[i].by, &standing, status);
        if (ok && standing) *by = found.items[i].by;
    }
    free(found.items);
    return ok;
}
