/* Checking a table: its records, and the parts and rows of each generation. */
#include "maintain/check.h"

#include "catalog/graves.h"
#include "maintain/check_parts.h"
#include "maintain/check_rows.h"
#include "maintain/indexes.h"

#include <inttypes.h>

static lm_step parse_entry(void *layout, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_entry *entry = NULL;
    bool ok = lm_entry_parse(key, value, layout, &entry, status);
    lm_entry_release(entry);
    return lm_continue_if(ok);
}

/* Tails are read from memory, so this is what notices damage to their records. */
static bool check_tail_records(lm_store *store, uint64_t table, uint64_t generation, lamina_status *status) {
    const lm_range records = {.prefix = LM_KEY(LM_KEY_TAIL, table, generation)};
    lm_layout *layout = NULL;
    bool ok = lm_store_visit(store, &records, parse_entry, &layout, status);
    lm_layout_release(layout);
    return ok;
}

static bool check_generation(lm_checker *checker, const lm_table *table, const lm_generation *generation,
                             const lm_checked_state *state, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    bool is_past = generation->end != 0 && generation->end <= state->version;
    lm_checked_state own = *state;
    if (is_past) own.schema = lm_generation_schema(catalog, table, generation);
    if (own.schema == NULL) return true;
    size_t findings = checker->count;
    for (size_t i = 0; i < generation->view->count; i++) {
        lm_part *part = generation->view->sources[i].part;
        if (atomic_load(checker->stop)) return lm_fail(status, LAMINA_CLOSED, "the check was interrupted");
        if (part == NULL) continue;
        bool sound = lm_check_part(checker, own.schema, part, status) &&
                     (checker->skips_annexes || lm_annexes_check(part, own.schema, status));
        if (!lm_reported(checker, sound, status)) return false;
    }
    return check_tail_records(catalog->env.store, table->id, generation->start, status) &&
           (checker->count > findings || lm_check_rows(checker, table, generation, &own, status));
}

static lm_step skip_commit(void *context, const lm_table_commit *record, lamina_status *status) {
    (void)context, (void)record, (void)status;
    return LM_CONTINUE;
}

static lm_step skip_life(void *context, uint64_t erasure, const lm_erased_life *erased,
                         lamina_status *status) {
    (void)context, (void)erasure, (void)erased, (void)status;
    return LM_CONTINUE;
}

static bool check_history(lm_checker *checker, const lm_table *table, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_catalog_lock(catalog);
    bool dropped_latest = lm_spans_seek(&table->expired, table->recent[0].version) != NULL;
    lm_catalog_unlock(catalog);
    if (dropped_latest) lm_report(checker, "its latest version is recorded as dropped");
    return lm_table_commits_visit(catalog->env.store, table->id, 0, false, skip_commit, NULL, status) &&
           lm_erased_visit(catalog->env.store, table->id, 0, UINT64_MAX, skip_life, NULL, status);
}

static lm_step note_generation(void *start, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(uint64_t *)start = lm_key_number(key, 1);
    return LM_STOP;
}

/* Nobody would read descriptors or entries of a generation that is not listed. Needs the commit lock. */
static bool check_listed(lm_checker *checker, const lm_table *table, lm_key_kind kind,
                         lamina_status *status) {
    lm_assert_held(&checker->engine->commit_lock);
    lm_catalog *catalog = &checker->engine->catalog;
    for (lm_range records = {.prefix = LM_KEY(kind, table->id)};;) {
        uint64_t start = UINT64_MAX;
        if (!lm_store_visit(catalog->env.store, &records, note_generation, &start, status)) return false;
        if (start == UINT64_MAX) return true;
        lm_catalog_lock(catalog);
        const lm_generation *generation = lm_table_find_generation(table, start);
        bool listed = generation != NULL && generation->start == start;
        lm_catalog_unlock(catalog);
        if (!listed)
            lm_report(checker, "rows are stored for generation %" PRIu64 ", which is missing", start);
        records.from = LM_KEY(kind, table->id, start + 1);
    }
}

static bool check_owners(lm_checker *checker, const lm_table *table, lamina_status *status) {
    lm_lock(&checker->engine->commit_lock);
    bool ok = check_listed(checker, table, LM_KEY_DESCRIPTOR, status) &&
              check_listed(checker, table, LM_KEY_TAIL, status);
    lm_unlock(&checker->engine->commit_lock);
    return ok;
}

bool lm_check_table(lm_checker *checker, lm_table *table, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_catalog_lock(catalog);
    lm_checked_state state = {catalog->visible.version, lm_table_find_schema(table, catalog->visible.version),
                              0};
    lm_catalog_unlock(catalog);
    if (!lm_reported(checker, check_history(checker, table, status), status) ||
        !lm_reported(checker, check_owners(checker, table, status), status)) {
        return false;
    }
    for (uint64_t version = 0; version <= state.version;) {
        lm_generation generation = {0};
        state.last_erasure = lm_table_last_erasure(catalog, table);
        bool ok = lm_table_generation(catalog, table, version, &generation, status) &&
                  (generation.start == 0 || check_generation(checker, table, &generation, &state, status));
        lm_view_release(generation.view);
        if (!lm_reported(checker, ok, status)) return false;
        if (generation.end == 0) break;
        version = generation.end;
    }
    lm_table_unload(catalog, table);
    return true;
}

static bool check_table(lm_checker *checker, lamina_table_id id, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_table *table = NULL;
    if (!lm_catalog_enter_table(catalog, id, &table, status)) return false;
    checker->table = lm_table_schema(catalog, table, UINT64_MAX)->definition.name;
    bool ok = lm_check_table(checker, table, status);
    checker->table = NULL;
    lm_catalog_leave(catalog);
    return ok;
}

lamina_code lamina_check(lamina_db *db, lamina_table_id table, char **problems, lamina_status *status) {
    lm_checker checker = {.stop = &db->interrupted};
    bool ok = lm_db_engine(db, &checker.engine, status) &&
              (table == 0 ? lm_check_store(&checker, status) : check_table(&checker, table, status));
    if (checker.engine != NULL) lm_engine_release(checker.engine);
    return lm_checker_finish(&checker, ok, problems, status);
}
