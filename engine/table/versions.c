/* The record of a version is its time, as a signed varint. */
#include "table/versions.h"

#include <inttypes.h>

void lm_commit_put(lm_store_batch *batch, lm_moment moment) {
    lm_buffer value = {0};
    lm_put_signed(&value, moment.time);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_COMMIT, moment.version), &value);
    lm_buffer_free(&value);
}

static bool parse_time(lm_bytes value, int64_t *time, lamina_status *status) {
    lm_parser parser = {.rest = value};
    *time = lm_take_signed(&parser);
    return lm_parser_done(&parser, "the record of a commit", status);
}

bool lm_commit_parse(lm_bytes key, lm_bytes value, lm_moment *moment, lamina_status *status) {
    moment->version = lm_key_number(key, 0);
    return parse_time(value, &moment->time, status);
}

bool lm_commit_time(lm_store *store, uint64_t version, int64_t *time, lamina_status *status) {
    lm_buffer value = {0};
    bool found = false;
    bool ok =
        lm_store_get(store, LM_RECORDS, LM_KEY(LM_KEY_COMMIT, version), &value, &found, status) &&
        (found || lm_fail(status, LAMINA_CORRUPT, "the record of commit %" PRIu64 " is missing", version)) &&
        parse_time(lm_buffer_bytes(&value), time, status);
    lm_buffer_free(&value);
    return ok;
}

static lm_step take_first_commit(void *moment, lm_bytes key, lm_bytes value, lamina_status *status) {
    return lm_commit_parse(key, value, moment, status) ? LM_STOP : LM_FAILED;
}

bool lm_commit_last(lm_store *store, lm_moment *last, lamina_status *status) {
    const lm_range commits = {.prefix = LM_KEY(LM_KEY_COMMIT), .backward = true};
    *last = (lm_moment){0};
    return lm_store_visit(store, &commits, take_first_commit, last, status);
}

bool lm_commit_at_time(lm_store *store, lm_moment last, int64_t time, uint64_t *version,
                       lamina_status *status) {
    *version = last.time <= time ? last.version : 0;
    for (uint64_t high = last.version; *version < high;) {
        uint64_t middle = high - (high - *version) / 2;
        int64_t middle_time = 0;
        if (!lm_commit_time(store, middle, &middle_time, status)) return false;
        if (middle_time <= time) {
            *version = middle;
        } else {
            high = middle - 1;
        }
    }
    return true;
}
