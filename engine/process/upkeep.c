/* A call is the task's kind (1 byte), whether it is durable (1), its table, number, name and list. The result
 * is the list, as the task has left it. */
#include "process/upkeep.h"

#include "database/permit.h"
#include "database/purge.h"
#include "maintain/maintain.h"
#include "process/exchange.h"

typedef enum { TAG, UNTAG, EXPIRE, RECLAIM, SHRINK, MERGE, COMPACT, PURGE, KIND_COUNT } task_kind;

typedef struct {
    task_kind kind;
    bool durable;
    lamina_table_id table;
    uint64_t number;  /* A version, an effort, or milliseconds. */
    const char *name; /* Or NULL. */
    uint64_t *list;   /* Versions, or parts. A purge leaves one item in it if it is pending. */
    size_t count;
    lm_engine *engine;
} task;

static bool purge(lamina_db *db, task *self, lamina_status *status) {
    bool pending = false;
    bool ok = lm_purge_await(db, (int64_t)(self->number & INT64_MAX), &pending, status);
    if (!pending) self->count = 0;
    return ok;
}

static bool carry_out(lamina_db *db, task *self, lamina_status *status) {
    lamina_reclaim_effort effort =
        self->number == LAMINA_RECLAIM_ALL ? LAMINA_RECLAIM_ALL : LAMINA_RECLAIM_CHEAP;
    switch (self->kind) {
    case TAG:
        return lm_tag(db->engine, self->name, self->number, self->durable, status);
    case UNTAG:
        return lm_untag(db->engine, self->name, self->durable, status);
    case EXPIRE:
        return lm_expire(db->engine, self->table, self->list, &self->count,
                         self->durable ? LM_EXPIRE_DURABLY : LM_EXPIRE, status);
    case RECLAIM:
        return lm_reclaim(db, self->table, effort, status);
    case SHRINK:
        return lm_shrink(db->engine, effort, status);
    case MERGE:
        if (self->count == 0) return lm_fail(status, LAMINA_INVALID, "a merge needs a part");
        return lm_merge_parts(db, self->table, self->list, self->count, status);
    case PURGE:
        return purge(db, self, status);
    default:
        return lm_merge_parts(db, self->table, NULL, 0, status);
    }
}

static void put_list(lm_buffer *buffer, const task *self) {
    lm_put_varint(buffer, self->count);
    for (size_t i = 0; i < self->count; i++) lm_put_varint(buffer, self->list[i]);
}

/* ---- The holder's side ------------------------------------------------------------------------------- */

bool lm_upkeep_serve(lamina_db *db, lm_line *line, bool *received, lm_buffer *result, lamina_status *status) {
    lm_parser call;
    *received = false;
    if (!lm_frame_take(line, LM_FRAME_UPKEEP, &call, status)) return false;
    task self = {.kind = lm_take_byte(&call)};
    self.durable = lm_take_byte(&call) != 0;
    self.table = lm_take_varint(&call);
    self.number = lm_take_varint(&call);
    self.name = lm_take_text(&call);
    self.count = lm_take_count(&call);
    if (!LM_NEW(self.list, self.count, status)) return false;
    for (size_t i = 0; i < self.count; i++) self.list[i] = lm_take_varint(&call);
    if (self.kind >= KIND_COUNT || (self.kind <= UNTAG && self.name == NULL)) lm_reject(&call);
    *received = lm_frame_done(&call, status);
    bool ok = *received && lm_permit_use(line->permit, status) && carry_out(db, &self, status);
    put_list(result, &self);
    free(self.list);
    return ok;
}

/* ---- The caller's side ------------------------------------------------------------------------------- */

static bool put_task(void *context, lm_caller *caller, lamina_status *status) {
    const task *self = context;
    lm_buffer *call = lm_frame_start(&caller->line, LM_FRAME_UPKEEP);
    lm_put_byte(call, (uint8_t)self->kind);
    lm_put_byte(call, self->durable);
    lm_put_varint(call, self->table);
    lm_put_varint(call, self->number);
    lm_put_text(call, self->name);
    put_list(call, self);
    return lm_frame_end(&caller->line, status);
}

static bool take_list(void *context, lm_caller *caller, lm_parser *result, lamina_status *status) {
    (void)caller, (void)status;
    task *self = context;
    size_t count = lm_take_count(result);
    if (count > self->count) lm_reject(result);
    for (size_t i = 0; i < count && !result->failed; i++) {
        uint64_t item = lm_take_varint(result);
        if (self->kind == EXPIRE) self->list[i] = item;
    }
    if (!result->failed) self->count = count;
    return true;
}

static bool has_tag(const task *self, uint64_t *version) {
    lm_catalog *catalog = &self->engine->catalog;
    lm_catalog_lock(catalog);
    const lamina_tag_entry *tag = lm_catalog_tag(catalog, self->name);
    if (tag != NULL) *version = tag->version;
    lm_catalog_unlock(catalog);
    return tag != NULL;
}

static bool tag_is_as_wanted(const task *self) {
    uint64_t version = 0;
    return has_tag(self, &version) ? self->kind == TAG && version == self->number : self->kind == UNTAG;
}

static bool find_tag(void *context, lm_caller *caller, bool *happened, lamina_status *status) {
    (void)caller, (void)status;
    *happened = tag_is_as_wanted(context);
    return true;
}

static lamina_code run(lamina_db *db, task *self, lamina_status *status) {
    self->engine = db->engine;
    self->durable = db->durable;
    if (!lm_db_writable(db, status) || !lm_engine_follow(db->engine, status)) return status->code;
    if (self->kind <= UNTAG && !lm_check_name(self->name, "tag", status)) return status->code;
    /* A tag that is as wanted already is for the holder to refuse, which does no harm twice. */
    bool happens_once = self->kind <= UNTAG && !tag_is_as_wanted(self);
    const lm_call call = {self,     db->patience_ms, &db->interrupted,
                          put_task, take_list,       happens_once ? find_tag : NULL};
    lm_call_outcome outcome = lm_call_holder(db->engine, &call, status);
    return lm_result(outcome == LM_CALL_IS_OURS ? carry_out(db, self, status) : outcome == LM_CALL_DONE,
                     status);
}

lamina_code lamina_tag(lamina_db *db, const char *name, uint64_t version, lamina_status *status) {
    return run(db, &(task){.kind = TAG, .name = name, .number = version}, status);
}

lamina_code lamina_untag(lamina_db *db, const char *name, lamina_status *status) {
    return run(db, &(task){.kind = UNTAG, .name = name}, status);
}

lamina_code lamina_expire(lamina_db *db, lamina_table_id table, uint64_t *versions, size_t *count,
                          bool dry_run, lamina_status *status) {
    if (dry_run) {
        bool ok = lm_engine_usable(db->engine, status) && lm_engine_follow(db->engine, status) &&
                  lm_expire(db->engine, table, versions, count, LM_ONLY_WORK_OUT, status);
        return lm_result(ok, status);
    }
    task self = {.kind = EXPIRE, .table = table, .list = versions, .count = *count};
    *count = run(db, &self, status) == LAMINA_OK ? self.count : 0;
    return status->code;
}

lamina_code lamina_reclaim(lamina_db *db, lamina_table_id table, lamina_reclaim_effort effort,
                           lamina_status *status) {
    return run(db, &(task){.kind = RECLAIM, .table = table, .number = effort}, status);
}

lamina_code lamina_shrink(lamina_db *db, lamina_reclaim_effort effort, lamina_status *status) {
    return run(db, &(task){.kind = SHRINK, .number = effort}, status);
}

lamina_code lamina_merge(lamina_db *db, lamina_table_id table, const uint64_t *parts, size_t count,
                         lamina_status *status) {
    return run(db, &(task){.kind = MERGE, .table = table, .list = (uint64_t *)parts, .count = count}, status);
}

lamina_code lamina_compact(lamina_db *db, lamina_table_id table, lamina_status *status) {
    return run(db, &(task){.kind = COMPACT, .table = table}, status);
}

lamina_code lamina_purge(lamina_db *db, bool dry_run, bool *pending, char **unreached,
                         lamina_status *status) {
    uint64_t item = 0;
    uint64_t patience_ms = db->patience_ms > 0 ? (uint64_t)db->patience_ms : 0;
    task self = {.kind = PURGE, .number = patience_ms, .list = &item, .count = 1};
    lm_buffer lines = {0};
    bool ok = dry_run ? lm_engine_usable(db->engine, status) && lm_engine_follow(db->engine, status) &&
                            lm_purge_is_recorded(db->engine->catalog.env.store, pending, status)
                      : run(db, &self, status) == LAMINA_OK;
    if (!dry_run) *pending = self.count > 0;
    ok = ok && lm_directory_list_damaged(&db->engine->directory, &lines, status);
    lm_put_byte(&lines, 0);
    ok = ok && lm_buffer_ok(&lines, status);
    *unreached = ok ? lines.data : NULL;
    if (!ok) lm_buffer_free(&lines);
    return lm_result(ok, status);
}
