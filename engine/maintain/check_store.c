/* Checking what belongs to no table. */
#include "base/set.h"
#include "catalog/graves.h"
#include "maintain/check.h"

#include <inttypes.h>

typedef struct {
    lm_checker *checker;
    lm_moment previous;
} commit_check;

static lm_step check_commit(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    commit_check *self = context;
    lm_moment moment;
    if (!lm_commit_parse(key, value, &moment, status)) return LM_FAILED;
    if (moment.version != self->previous.version + 1) {
        lm_report(self->checker, "the record of commit %" PRIu64 " is missing", self->previous.version + 1);
    } else if (moment.version > 1 && moment.time <= self->previous.time) {
        lm_report(self->checker, "commit %" PRIu64 " is not later than the one before it", moment.version);
    }
    self->previous = moment;
    return LM_CONTINUE;
}

static bool check_commits(lm_checker *checker, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_range commits = {.prefix = LM_KEY(LM_KEY_COMMIT)};
    uint64_t latest = lm_catalog_visible(catalog).version;
    commit_check self = {.checker = checker};
    if (!lm_store_visit(catalog->env.store, &commits, check_commit, &self, status)) return false;
    if (self.previous.version < latest)
        lm_report(checker, "the record of commit %" PRIu64 " is missing", latest);
    return true;
}

static lm_bytes id_bytes(const uint64_t *id) {
    return (lm_bytes){(const char *)id, sizeof *id};
}

/* The part's id is the last number in the key of a descriptor, an annex's record and a pending record. */
static lm_step note_owner(void *owned, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    uint64_t id = lm_key_number(key, (key.size - 1) / sizeof(uint64_t) - 1);
    return lm_continue_if(lm_set_add(owned, id_bytes(&id), status));
}

static lm_step note_part(void *id, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(uint64_t *)id = lm_key_number(key, 0);
    return LM_STOP;
}

/* The least id from `from` on that has chunks in the space, or UINT64_MAX. */
static bool next_part(lm_store *store, lm_space space, uint64_t from, uint64_t *id, lamina_status *status) {
    const lm_range chunks = {
        .space = space, .prefix = LM_KEY(LM_KEY_CHUNK), .from = LM_KEY(LM_KEY_CHUNK, from)};
    *id = UINT64_MAX;
    return lm_store_visit(store, &chunks, note_part, id, status);
}

/* Parts go from pending to described, and back, only under the commit lock. Annexes do so at any time,
 * so the pending records are read both before and after theirs. */
static bool list_owned(lm_engine *engine, lm_set *owned, lamina_status *status) {
    lm_store *store = engine->catalog.env.store;
    const lm_range descriptors = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR)};
    const lm_range pending = {.prefix = LM_KEY(LM_KEY_PENDING)};
    const lm_range annexes = {.prefix = LM_KEY(LM_KEY_ANNEX)};
    lm_lock(&engine->commit_lock);
    bool ok = lm_store_visit(store, &descriptors, note_owner, owned, status) &&
              lm_store_visit(store, &pending, note_owner, owned, status) &&
              lm_store_visit(store, &annexes, note_owner, owned, status) &&
              lm_store_visit(store, &pending, note_owner, owned, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}

/* Chunks come after their pending record and go before it. So a part is an orphan if its chunks are there
 * both before and after a listing of owners that lacks it. */
static bool check_orphans(lm_checker *checker, lm_space space, lamina_status *status) {
    lm_store *store = checker->engine->catalog.env.store;
    LM_LIST(uint64_t) stored = {0};
    lm_set owned = {0};
    uint64_t id = 0;
    bool ok = next_part(store, space, 0, &id, status);
    while (ok && id != UINT64_MAX)
        ok = LM_PUSH(&stored, id, status) && next_part(store, space, id + 1, &id, status);
    ok = ok && list_owned(checker->engine, &owned, status);
    for (size_t i = 0; ok && i < stored.count; i++) {
        if (lm_set_has(&owned, id_bytes(&stored.items[i]))) continue;
        ok = next_part(store, space, stored.items[i], &id, status);
        if (ok && id == stored.items[i])
            lm_report(checker, "part %" PRIu64 " is stored, but belongs to no table", id);
    }
    free(stored.items);
    lm_set_free(&owned);
    return ok;
}

/* A part that is both described and pending would be deleted by the next open. */
static lm_step check_not_pending(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_checker *checker = context;
    uint64_t id = lm_key_number(key, 2);
    bool pending = false;
    lm_buffer record = {0};
    bool ok = lm_store_get(checker->engine->catalog.env.store, LM_RECORDS, LM_KEY(LM_KEY_PENDING, id),
                           &record, &pending, status);
    lm_buffer_free(&record);
    if (pending) lm_report(checker, "part %" PRIu64 " belongs to a table, but is also pending", id);
    return lm_continue_if(ok);
}

static bool check_descriptors(lm_checker *checker, lamina_status *status) {
    lm_engine *engine = checker->engine;
    const lm_range descriptors = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR)};
    lm_lock(&engine->commit_lock);
    bool ok = lm_store_visit(engine->catalog.env.store, &descriptors, check_not_pending, checker, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}

static lm_step check_grave(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_checker *checker = context;
    lm_table *table = NULL;
    bool ok = lm_grave_load(checker->engine->catalog.env.store, lm_key_number(key, 1), &table, status);
    lm_table_free(table);
    return lm_continue_if(lm_reported(checker, ok, status));
}

/* They are read one at a time, and not into the catalog, since there may be any number. */
static bool check_graves(lm_checker *checker, lamina_status *status) {
    const lm_range graves = {.prefix = LM_KEY(LM_KEY_GRAVE)};
    return lm_store_visit(checker->engine->catalog.env.store, &graves, check_grave, checker, status);
}

static bool check_format(lm_store *store, lamina_status *status) {
    unsigned format = 0;
    return lm_store_format(store, &format, status);
}

bool lm_check_store(lm_checker *checker, lamina_status *status) {
    static const lm_key_kind OTHER_KINDS[] = {LM_KEY_EXPIRED,    LM_KEY_GENERATION, LM_KEY_JOB,
                                              LM_KEY_JOB_TABLES, LM_KEY_PUBLISHED,  LM_KEY_SCHEMA,
                                              LM_KEY_TAG,        LM_KEY_REVERTED,   LM_KEY_PAST_NAME,
                                              LM_KEY_AMENDMENTS, LM_KEY_PURGE};
    lm_store *store = checker->engine->catalog.env.store;
    for (size_t i = 0; i < LM_LENGTH(OTHER_KINDS); i++) {
        if (!lm_reported(checker, lm_store_verify(store, LM_KEY(OTHER_KINDS[i]), status), status))
            return false;
    }
    return lm_reported(checker, check_format(store, status), status) &&
           lm_reported(checker, check_commits(checker, status), status) &&
           lm_reported(checker, check_graves(checker, status), status) &&
           lm_reported(checker, check_descriptors(checker, status), status) &&
           lm_reported(checker, check_orphans(checker, LM_RECORDS, status), status) &&
           lm_reported(checker, check_orphans(checker, LM_FILES, status), status);
}
