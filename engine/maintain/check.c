#include "maintain/check.h"

#include "database/attachment.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_FINDINGS = 100 };

void lm_report(lm_checker *checker, const char *format, ...) {
    if (checker->count++ >= MAX_FINDINGS && !checker->unlimited) return;
    char line[sizeof(lamina_status)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t start = checker->report.size;
    if (checker->table != NULL) lm_put_format(&checker->report, "table '%s': ", checker->table);
    lm_put(&checker->report, line, strlen(line));
    for (size_t i = start; i < checker->report.size; i++) {
        if (checker->report.data[i] == '\n') checker->report.data[i] = ' ';
    }
    lm_put_byte(&checker->report, '\n');
}

bool lm_reported(lm_checker *checker, bool ok, const lamina_status *status) {
    if (ok || status->code != LAMINA_CORRUPT) return ok;
    lm_report(checker, "%s", status->message);
    return true;
}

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
                             uint64_t last, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_schema *schema = lm_table_schema(catalog, table, UINT64_MAX);
    size_t findings = checker->count;
    for (size_t i = 0; i < generation->view->count; i++) {
        const lm_part *part = generation->view->sources[i].part;
        if (atomic_load(checker->stop)) return lm_fail(status, LAMINA_CLOSED, "the check was interrupted");
        if (part != NULL && !lm_reported(checker, lm_check_part(checker, schema, part, status), status))
            return false;
    }
    return check_tail_records(catalog->env.store, table->id, generation->start, status) &&
           (checker->count > findings || lm_check_rows(checker, table, generation, last, status));
}

static lm_step skip_commit(void *context, const lm_table_commit *record, lamina_status *status) {
    (void)context, (void)record, (void)status;
    return LM_CONTINUE;
}

static bool check_history(lm_checker *checker, const lm_table *table, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_catalog_lock(catalog);
    bool dropped_latest = lm_spans_seek(&table->expired, table->recent[0].version) != NULL;
    lm_catalog_unlock(catalog);
    if (dropped_latest) lm_report(checker, "its latest version is recorded as dropped");
    return lm_table_commits_visit(catalog->env.store, table->id, 0, false, skip_commit, NULL, status);
}

static lm_step note_generation(void *start, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(uint64_t *)start = lm_key_number(key, 1);
    return LM_STOP;
}

/* Nobody would read descriptors or entries of a generation that is not listed. Needs the commit lock. */
static bool check_listed(lm_checker *checker, const lm_table *table, lm_key_kind kind,
                         lamina_status *status) {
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
    uint64_t last = lm_catalog_visible(catalog).version;
    if (!lm_reported(checker, check_history(checker, table, status), status) ||
        !lm_reported(checker, check_owners(checker, table, status), status)) {
        return false;
    }
    for (uint64_t version = 0; version <= last;) {
        lm_generation generation = {0};
        bool ok = lm_table_generation(catalog, table, version, &generation, status) &&
                  (generation.start == 0 || check_generation(checker, table, &generation, last, status));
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
    lm_table *table = lm_catalog_table(catalog, id);
    if (table == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "the table was never committed");
    checker->table = lm_table_schema(catalog, table, UINT64_MAX)->definition.name;
    return lm_check_table(checker, table, status);
}

lamina_code lm_checker_finish(lm_checker *checker, bool ok, char **report, lamina_status *status) {
    if (checker->count > MAX_FINDINGS && !checker->unlimited)
        lm_put_format(&checker->report, "and %zu more\n", checker->count - MAX_FINDINGS);
    lm_put_byte(&checker->report, 0);
    ok = ok && lm_buffer_ok(&checker->report, status);
    if (!ok) lm_buffer_free(&checker->report);
    *report = checker->report.data;
    return lm_result(ok, status);
}

lamina_code lamina_check(lamina_db *db, lamina_table_id table, char **problems, lamina_status *status) {
    lm_checker checker = {.stop = &db->interrupted};
    bool ok = lm_db_engine(db, &checker.engine, status) &&
              (table == 0 ? lm_check_store(&checker, status) : check_table(&checker, table, status));
    if (checker.engine != NULL) lm_engine_release(checker.engine);
    return lm_checker_finish(&checker, ok, problems, status);
}
