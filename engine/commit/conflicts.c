#include "commit/conflicts.h"

#include "commit/uniqueness.h"
#include "table/events.h"
#include "table/slice.h"

#include <inttypes.h>

/* The commits to the table in (writes->checked, tip]. */
typedef struct {
    lm_write_set *writes;
    bool merges; /* The same row on both sides is a clash to note, and no conflict yet. */
    uint64_t tip;
    uint64_t changed_rows;
    uint64_t last_row_change;
} survey;

static void survey_rows(survey *theirs, lm_table_summary commit) {
    theirs->changed_rows += commit.births + commit.deletes;
    if (commit.births + commit.deletes > 0) theirs->last_row_change = commit.version;
    if (commit.births > 0) theirs->writes->rival_birth = commit.version;
}

static lm_step survey_commit(void *context, const lm_table_commit *record, lamina_status *status) {
    survey *theirs = context;
    const lamina_commit_info *commit = &record->commit;
    survey_rows(theirs, lm_table_summarise(record));
    if (commit->erased > 0) {
        theirs->changed_rows += commit->erased - commit->deleted;
        theirs->last_row_change = commit->version;
    }
    for (size_t i = 0; i < record->operations.count; i++) {
        if (!lm_write_set_add_rival(theirs->writes, record->operations.items[i], commit->version, status))
            return LM_FAILED;
    }
    return commit->version < theirs->tip ? LM_CONTINUE : LM_STOP;
}

/* If the commits were few and only changed rows, the catalog's summaries say enough, and the store is not
 * read. */
static bool survey_commits(survey *theirs, lm_store *store, const lm_table_summary *recent,
                           lamina_status *status) {
    lm_write_set *writes = theirs->writes;
    size_t count = 0;
    while (count + 1 < LM_RECENT_COMMITS && recent[count].version > writes->checked &&
           recent[count].row_operations != 0)
        count++;
    if (recent[count].version == 0 || recent[count].version > writes->checked) {
        return lm_table_commits_visit(store, writes->id, writes->checked + 1, false, survey_commit, theirs,
                                      status);
    }
    while (count-- > 0) {
        survey_rows(theirs, recent[count]);
        for (lamina_operation_kind kind = LAMINA_OP_INSERT; kind <= LAMINA_OP_DELETE; kind++) {
            if ((recent[count].row_operations >> kind & 1) == 0) continue;
            if (!lm_write_set_add_rival(writes, (lamina_operation){.kind = kind}, recent[count].version,
                                        status))
                return false;
        }
    }
    return true;
}

static bool conflict(const lm_write_set *writes, uint64_t version, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_CONFLICT, "table '%s': version %" PRIu64 " %s",
                   writes->base->definition.name, version, what);
}

bool lm_refuse_same_row(const lm_write_set *writes, uint64_t version, lamina_status *status) {
    return conflict(writes, version, "changed a row that this transaction changes too", status);
}

/* One side of a comparison: a view, and the range of versions that are concurrent with the other side. */
typedef struct {
    const lm_view *view;
    uint64_t after;
    uint64_t until;
} side;

typedef struct {
    lm_write_set *writes;
    bool merges;
    side walked;
    side probed;
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
} comparison;

/* Of the two versions in a clash, the other commit's is the one that is not provisional. */
static uint64_t their_version(uint64_t one, uint64_t other) {
    return lm_is_provisional(one) ? other : one;
}

static bool compare_death(const comparison *self, const lm_event *death, lamina_status *status) {
    const lm_horizon horizon = {self->probed.until, self->probed.until};
    uint64_t end = 0;
    if (!lm_sort_key_end(self->probed.view, horizon, death->row.sort_key, &end, status)) return false;
    if (end == 0) return true;
    if (!self->merges) return lm_refuse_same_row(self->writes, their_version(death->version, end), status);
    self->writes->clash = their_version(death->version, end);
    return true;
}

static bool compare_birth(comparison *self, const lm_event *birth, lamina_status *status) {
    lm_lookup twin;
    if (!lm_slice_seek(&self->slice, self->walked.view, &birth->row, status) ||
        !lm_slice_key(&self->slice, birth->row.position.row, self->values, &self->key, status) ||
        !lm_lookup_birth(self->probed.view, self->probed.after, self->probed.until,
                         lm_buffer_bytes(&self->key), &twin, status)) {
        return false;
    }
    if (!twin.found) return true;
    if (self->merges && twin.sort_key.address.row_id == birth->row.sort_key.address.row_id) return true;
    lm_buffer what = {0};
    lm_put_format(&what, "also wrote the row with key ");
    lm_describe_key(&what, self->slice.schema, lm_buffer_bytes(&self->key));
    lm_put_byte(&what, 0);
    if (lm_buffer_ok(&what, status)) {
        conflict(self->writes, their_version(birth->version, twin.sort_key.address.version), what.data,
                 status);
    }
    lm_buffer_free(&what);
    return false;
}

static lm_step compare_event(void *context, const lm_event *event, lamina_status *status) {
    return lm_continue_if(event->birth ? compare_birth(context, event, status)
                                       : compare_death(context, event, status));
}

/* The check is symmetric, so it walks the side that changed fewer rows and looks them up in the other. */
static bool check_rows(const survey *theirs, const lm_env *env, const lm_view *view, lamina_status *status) {
    lm_write_set *writes = theirs->writes;
    const lm_schema *schema = writes->now.schema;
    const lamina_commit_info *counts = &writes->counts;
    const side mine = {writes->now.view, 0, UINT64_MAX};
    const side concurrent = {view, writes->checked, theirs->tip};
    bool mine_is_smaller = counts->inserted + counts->updated + counts->deleted <= theirs->changed_rows;
    comparison self = {.writes = writes,
                       .merges = theirs->merges,
                       .walked = mine_is_smaller ? mine : concurrent,
                       .probed = mine_is_smaller ? concurrent : mine,
                       .slice = {.env = env, .schema = schema}};
    const lm_event_range range = {self.walked.after, self.walked.until,
                                  .births =
                                      schema->definition.key_count > 0 && lm_write_set_has_births(writes),
                                  .deaths = lm_view_has_kills(writes->now.view)};
    bool ok = LM_NEW(self.values, schema->definition.key_count, status) &&
              lm_events_visit(self.walked.view, range, compare_event, &self, status);
    lm_slice_free(&self.slice);
    free(self.values);
    lm_buffer_free(&self.key);
    return ok;
}

static const char SAME_PARTITION[] = "changed a partition that this transaction overwrites";

static lm_step check_partition(void *context, const lm_event *event, lamina_status *status) {
    const lm_write_set *writes = context;
    return lm_continue_if(!lm_set_has(&writes->partitions, event->row.sort_key.partition) ||
                          conflict(writes, event->version, SAME_PARTITION, status));
}

static bool check_generation(const survey *theirs, const lm_env *env, const lm_generation *generation,
                             lamina_status *status) {
    lm_write_set *writes = theirs->writes;
    if (generation->start > writes->checked) {
        if (lm_view_has_kills(writes->now.view)) return lm_refuse_same_row(writes, generation->start, status);
        if (writes->partitions.count > 0) return conflict(writes, generation->start, SAME_PARTITION, status);
    }
    const lm_event_range concurrent = {writes->checked, theirs->tip, true, true};
    return check_rows(theirs, env, generation->view, status) &&
           (writes->partitions.count == 0 ||
            lm_events_visit(generation->view, concurrent, check_partition, writes, status));
}

static lm_step note_row_id(void *ids, const lm_event *event, lamina_status *status) {
    uint64_t row_id = event->row.sort_key.address.row_id;
    return lm_continue_if(lm_is_provisional(row_id) || LM_PUSH((lm_row_ids *)ids, row_id, status));
}

typedef struct {
    const lm_write_set *writes;
    lm_row_ids changed;
} erasure_check;

static lm_step check_erased(void *context, uint64_t erasure, const lm_erased_life *life,
                            lamina_status *status) {
    const erasure_check *self = context;
    return lm_continue_if(
        !lm_row_ids_has(&self->changed, life->row_id) ||
        conflict(self->writes, erasure, "erased a row that this transaction changes", status));
}

bool lm_write_set_check_erasures(const lm_write_set *writes, lm_store *store, uint64_t until,
                                 lamina_status *status) {
    const lm_event_range all = {0, UINT64_MAX, true, true};
    erasure_check self = {.writes = writes};
    if (until <= writes->checked) return true;
    bool ok = lm_events_visit(writes->now.view, all, note_row_id, &self.changed, status);
    lm_row_ids_sort(&self.changed);
    ok = ok && lm_erased_visit(store, writes->id, writes->checked, until, check_erased, &self, status);
    free(self.changed.items);
    return ok;
}

typedef struct {
    const lm_write_set *writes;
    lm_generation generation;
} succession;

static const char REPLACED[] = "deleted or replaced a row that is being erased";

static lm_step check_successor(void *context, const lm_event *death, lamina_status *status) {
    const succession *self = context;
    const lm_address next = {death->version, death->row.sort_key.address.row_id};
    lm_lookup successor = {0};
    if (!lm_row_ids_has(&self->writes->erased, next.row_id)) return LM_CONTINUE;
    return lm_continue_if(lm_lookup_address(self->generation.view, next, &successor, status) &&
                          (successor.found || conflict(self->writes, death->version, REPLACED, status)));
}

static lm_step check_survivor(void *context, const lm_event *event, lamina_status *status) {
    const succession *self = context;
    uint64_t end = 0;
    if (!event->birth) return LM_CONTINUE;
    return lm_continue_if(lm_lookup_end(self->generation.view, LM_EVERY_VERSION, &event->row, &end, status) &&
                          (end != 0 || conflict(self->writes, self->generation.end, REPLACED, status)));
}

/* A commit that ended one of the rows may have written its values again, under another id. */
static bool check_successors(const lm_write_set *writes, lm_catalog *catalog, uint64_t tip,
                             lamina_status *status) {
    const lm_event_range deaths = {writes->checked, tip, .deaths = true};
    succession self = {.writes = writes};
    for (uint64_t version = writes->checked;; version = self.generation.end) {
        if (!lm_table_generation(catalog, writes->table, version, &self.generation, status)) return false;
        lm_view *view = self.generation.view;
        bool has_ended = self.generation.end != 0 && self.generation.end <= tip;
        bool ok = lm_events_visit(view, deaths, check_successor, &self, status) &&
                  (!has_ended || lm_row_ids_visit(view, &writes->erased, check_survivor, &self, status));
        lm_view_release(view);
        if (!ok || !has_ended) return ok;
    }
}

/* An erasure takes its rows in whatever versions they have by then, so updates do not stop it. */
static bool catch_up_erasure(lm_write_set *writes, lm_catalog *catalog, uint64_t tip, lamina_status *status) {
    if (lm_table_last_erasure(catalog, writes->table) > writes->checked)
        return conflict(writes, tip, "came after another erasure", status);
    if (lm_table_schema(catalog, writes->table, tip) != writes->base)
        return conflict(writes, tip, "has another definition than the erasure began with", status);
    if (!check_successors(writes, catalog, tip, status)) return false;
    writes->checked = tip;
    return true;
}

static bool check(const survey *theirs, lm_catalog *catalog, lamina_status *status) {
    const lm_write_set *writes = theirs->writes;
    const lm_table_state *now = &writes->now;
    if (now->schema->dropped)
        return conflict(writes, theirs->tip, "changed the table that this transaction drops", status);
    if (lm_table_state_did(now, LAMINA_OP_RESTORE))
        return conflict(writes, theirs->tip, "changed the table that this transaction restores", status);
    if (lm_table_state_did(now, LAMINA_OP_REPLACE_TABLE))
        return conflict(writes, theirs->tip, "changed the table that this transaction replaces", status);
    const lm_schema *present = lm_table_schema(catalog, writes->table, theirs->tip);
    if (present->dropped) {
        conflict(writes, theirs->tip, "dropped the table", status);
        status->code = LAMINA_SCHEMA_CONFLICT;
        return false;
    }
    if (!lm_schemas_keyed_alike(present, writes->base))
        return conflict(writes, theirs->tip, "has another primary key or partitioning", status);
    if (theirs->changed_rows == 0) return true;
    if (now->reach >= LM_OWNS_ROWS) {
        return conflict(writes, theirs->last_row_change, "changed the rows that this transaction replaces",
                        status);
    }
    lm_generation generation;
    if (!lm_table_generation(catalog, writes->table, theirs->tip, &generation, status)) return false;
    /* Asked after the view is held, since an erasure beyond the tip has taken the evidence from it too. */
    bool ok = lm_write_set_check_erasures(writes, catalog->env.store,
                                          lm_table_last_erasure(catalog, writes->table), status) &&
              check_generation(theirs, &catalog->env, &generation, status);
    lm_view_release(generation.view);
    return ok;
}

bool lm_write_set_catch_up(lm_write_set *writes, lm_catalog *catalog, bool serializable,
                           lamina_status *status) {
    const lm_table_state *now = &writes->now;
    bool matters = writes->operations.count > 0 || now->reach >= LM_OWNS_ROWS ||
                   lm_table_state_did(now, LAMINA_OP_RESTORE) || writes->partitions.count > 0;
    if (writes->table == NULL || !matters) return true;
    lm_table_summary recent[LM_RECENT_COMMITS];
    lm_table_recent(catalog, writes->table, recent);
    survey theirs = {.writes = writes, .tip = recent[0].version};
    if (theirs.tip <= writes->checked) return true;
    if (writes->erased.count > 0) return catch_up_erasure(writes, catalog, theirs.tip, status);
    theirs.merges = !serializable && writes->counts.updated > 0 &&
                    !lm_table_state_did(now, LAMINA_OP_REVERT) &&
                    lm_schema_names_policy(writes->base, LM_MERGE_POLICY);
    if (!survey_commits(&theirs, catalog->env.store, recent, status) || !check(&theirs, catalog, status)) {
        return false;
    }
    if (!lm_uniqueness_check(writes, catalog, theirs.tip, theirs.changed_rows, status)) return false;
    writes->checked = theirs.tip;
    return true;
}
