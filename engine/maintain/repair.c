/* The steps of a repair. All its work is in a private directory of staging/ until one rename puts the new
 * store in place, so a repair that is cut short has changed nothing. */
#include "maintain/repair.h"

#include "base/fault.h"
#include "maintain/indexes.h"
#include "store/format.h"
#include "store/salvage.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum { CACHE_BYTES = 64 * 1024 * 1024 };

typedef struct {
    lm_directory directory;
    lm_path work;
    lm_engine source; /* Only its catalog is used, which is loaded table by table. */
    lm_store_damage damage;
    LM_LIST(lm_remains) tables; /* By id. */
    lm_moment last;
    bool has_gaps;
    bool format_mended;
    lm_checker report;
} repair;

/* ---- Finding out what is left ---- */

static bool find_remains(repair *self, lamina_table_id id, lm_remains **table, lamina_status *status) {
    size_t at = self->tables.count;
    while (at > 0 && self->tables.items[at - 1].id >= id) at--;
    if (at == self->tables.count || self->tables.items[at].id != id) {
        if (!LM_RESERVE(&self->tables, 1, status)) return false;
        lm_remains *sort_key = &self->tables.items[at];
        memmove(sort_key + 1, sort_key, (self->tables.count++ - at) * sizeof *sort_key);
        *sort_key = (lm_remains){.id = id};
    }
    *table = &self->tables.items[at];
    return true;
}

static void note_commit(repair *self, lm_moment moment) {
    if (moment.version > self->last.version) self->last = moment;
}

static bool note_schema(lm_remains *table, lm_bytes value, lamina_status *status) {
    lm_schema *schema = NULL;
    if (!lm_schema_parse(value, &schema, status)) return false;
    lm_schema_release(table->schema);
    table->schema = schema;
    return true;
}

static bool note_history(repair *self, lm_remains *table, uint64_t version, lm_bytes value,
                         lamina_status *status) {
    lm_table_commit record = {0};
    bool ok = lm_table_commit_parse(version, value, &record, status);
    free(record.operations.items);
    if (!ok) return false;
    note_commit(self, (lm_moment){version, record.commit.time});
    table->has_rows = true;
    table->rows = record.rows;
    return true;
}

static bool note_record(repair *self, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_remains *table = NULL;
    lm_moment moment;
    uint64_t second = lm_key_number(key, 1);
    switch (key.data[0]) {
    case LM_KEY_COMMIT:
        if (!lm_commit_parse(key, value, &moment, status)) return false;
        note_commit(self, moment);
        return true;
    case LM_KEY_SCHEMA:
        return find_remains(self, lm_key_number(key, 0), &table, status) && note_schema(table, value, status);
    case LM_KEY_HISTORY:
        return find_remains(self, lm_key_number(key, 0), &table, status) &&
               note_history(self, table, second, value, status);
    case LM_KEY_DESCRIPTOR:
    case LM_KEY_GENERATION:
    case LM_KEY_TAIL:
        if (!find_remains(self, lm_key_number(key, 0), &table, status)) return false;
        if (second > table->generation) table->generation = second;
        return true;
    default:
        return true;
    }
}

/* A record that does not parse also fails the check of its table. */
static lm_step survey_record(void *self, lm_bytes key, lm_bytes value, lamina_status *status) {
    return lm_continue_if(note_record(self, key, value, status) || status->code == LAMINA_CORRUPT);
}

static bool survey(repair *self, lamina_status *status) {
    lm_catalog *catalog = &self->source.catalog;
    for (int kind = 'A'; kind <= 'Z'; kind++) {
        if (!lm_salvage_visit(catalog->env.store, LM_KEY(kind), survey_record, self, &self->has_gaps, status))
            return false;
    }
    catalog->tip = catalog->visible = self->last;
    return true;
}

/* Keeps the first finding of a check: of a table, or with id 0 of what belongs to none. */
static bool diagnose(repair *self, lamina_table_id id, bool skips_annexes, lamina_status *damage,
                     lamina_status *status) {
    static const atomic_bool never;
    lm_checker checker = {.engine = &self->source, .stop = &never, .skips_annexes = skips_annexes};
    lm_catalog *catalog = &self->source.catalog;
    bool ok = id == 0
                  ? lm_check_store(&checker, status)
                  : (lm_catalog_table(catalog, id) != NULL || lm_catalog_load_table(catalog, id, status)) &&
                        lm_check_table(&checker, lm_catalog_table(catalog, id), status);
    ok = lm_reported(&checker, ok, status);
    lm_put_byte(&checker.report, 0);
    ok = ok && lm_buffer_ok(&checker.report, status);
    if (ok && checker.count > 0) {
        const char *findings = checker.report.data;
        lm_status_set(damage, LAMINA_CORRUPT, "%.*s", (int)strcspn(findings, "\n"), findings);
    }
    lm_buffer_free(&checker.report);
    return ok;
}

static bool has_gap(lm_store *store, lm_key prefix) {
    lamina_status ignored;
    return !lm_store_verify(store, prefix, &ignored);
}

static void report_gaps(repair *self, lm_store *store) {
    lm_checker *report = &self->report;
    lm_report(report,
              "some of the store's records cannot be read, and any table or change that only they held is "
              "lost; the rest reach version %" PRIu64,
              self->last.version);
    if (has_gap(store, LM_KEY(LM_KEY_TAG))) lm_report(report, "tags may be lost");
    if (has_gap(store, LM_KEY(LM_KEY_JOB)) || has_gap(store, LM_KEY(LM_KEY_PUBLISHED)))
        lm_report(report, "the records of finished jobs may be lost, so such a job can commit again");
}

static void report_store_damage(repair *self) {
    const lm_store_damage *damage = &self->damage;
    uint64_t last = self->last.version;
    if (damage->log.code != LAMINA_OK && damage->last_logged > last) {
        lm_report(&self->report, "%s: versions %" PRIu64 " to %" PRIu64 " are lost, and later ones may be",
                  damage->log.message, last + 1, damage->last_logged);
    } else if (damage->log.code != LAMINA_OK) {
        lm_report(&self->report, "%s: any commit or tag after version %" PRIu64 " is lost",
                  damage->log.message, last);
    }
    if (damage->manifest.code != LAMINA_OK) {
        lm_report(&self->report,
                  "%s: the list of files was made again, from those that can be read (%zu cannot), which "
                  "reach version %" PRIu64,
                  damage->manifest.message, damage->unreadable_files, last);
    }
    if (self->has_gaps || damage->with_gaps != NULL) {
        report_gaps(self, damage->with_gaps != NULL ? damage->with_gaps : self->source.catalog.env.store);
    }
}

/* With a part of a commit lost, a table can pass its check and still have the wrong rows. */
static void suspect(const repair *self, lm_remains *table) {
    static const lm_key_kind KINDS[] = {LM_KEY_DESCRIPTOR, LM_KEY_EXPIRED, LM_KEY_GENERATION,
                                        LM_KEY_HISTORY,    LM_KEY_SCHEMA,  LM_KEY_TAIL};
    lm_store *store = self->damage.with_gaps;
    if (store == NULL || self->damage.lost_whole_files) return;
    for (size_t i = 0; i < LM_LENGTH(KINDS); i++) {
        if (has_gap(store, LM_KEY(KINDS[i], table->id)))
            lm_status_set(&table->damage, LAMINA_CORRUPT, "a damaged block may have held records of it");
    }
}

/* Damage to an annex costs the table nothing, since annexes are not copied but built again. */
static bool diagnose_table(repair *self, lm_remains *table, bool *damaged, lamina_status *status) {
    lamina_status any = {0};
    suspect(self, table);
    if (!diagnose(self, table->id, false, &any, status)) return false;
    *damaged = *damaged || any.code != LAMINA_OK || table->damage.code != LAMINA_OK;
    if (any.code == LAMINA_OK) return true;
    if (table->schema == NULL || table->schema->definition.index_count == 0) {
        table->damage = any;
        return true;
    }
    if (!diagnose(self, table->id, true, &table->damage, status)) return false;
    if (table->damage.code == LAMINA_OK) {
        lm_report(&self->report, "table '%s': %s; its indexes are built again",
                  table->schema->definition.name, any.message);
    }
    return true;
}

static bool examine(repair *self, bool *damaged, lamina_status *status) {
    lm_env *env = &self->source.catalog.env;
    const char *store = self->directory.store.text;
    lm_path copy;
    env->staging = self->work.text;
    lm_store *salvaged = NULL;
    bool opened = lm_cache_create(CACHE_BYTES, &env->cache, status) &&
                  lm_path_join(&copy, self->work.text, "source", status) &&
                  lm_salvage_open(store, copy.text, &salvaged, &self->damage, status) &&
                  lm_path_join(&copy, self->work.text, "uncovered", status) &&
                  lm_salvage_uncover(store, copy.text, &salvaged, &self->damage, status);
    env->store = salvaged;
    if (!opened || !survey(self, status)) return false;
    report_store_damage(self);
    *damaged = self->report.count > 0;
    for (size_t i = 0; i < self->tables.count; i++) {
        if (!diagnose_table(self, &self->tables.items[i], damaged, status)) return false;
    }
    lamina_status other = {0};
    if (!*damaged && !diagnose(self, 0, true, &other, status)) return false;
    if (other.code != LAMINA_OK) lm_report(&self->report, "%s", other.message);
    *damaged = *damaged || other.code != LAMINA_OK;
    return true;
}

/* ---- Building the new database ---- */

static bool copy_what_is_sound(repair *self, const char *path, lamina_status *status) {
    const lm_env *source = &self->source.catalog.env;
    lm_directory directory;
    lm_store *store = NULL;
    if (!lm_directory_find(path, true, &directory, status) || !lm_directory_hold(&directory, &store, status))
        return false;
    const lm_env target = {.store = store, .staging = directory.staging.text};
    unsigned format = 0;
    bool ok = lm_directory_format(&self->directory, &format, status) &&
              lm_store_need_format(target.store, format, status) &&
              lm_copy_database_records(source->store, self->last, target.store, &self->report, status);
    for (size_t i = 0; ok && i < self->tables.count; i++) {
        const lm_remains *table = &self->tables.items[i];
        ok = table->damage.code != LAMINA_OK || lm_copy_table(source, table->id, &target, status);
    }
    ok = ok && lm_store_sync(target.store, status);
    lm_store_close(target.store);
    lm_directory_release(&directory);
    return ok;
}

/* Its name can be taken if the schema that renamed it is lost. */
static bool create_again(repair *self, lamina_txn *txn, const lm_remains *table, lamina_table_id *id,
                         lamina_status *status) {
    lamina_definition definition = table->schema->definition;
    definition.index_count = 0;
    if (lamina_create_table(txn, &definition, id, status) != LAMINA_EXISTS) return status->code == LAMINA_OK;
    char name[sizeof "recovered_" + LAMINA_TEXT_SIZE];
    snprintf(name, sizeof name, "recovered_%" PRIu64, table->id);
    lm_report(&self->report, "another table has its name, so it is now '%s'", name);
    definition.name = name;
    return lamina_create_table(txn, &definition, id, status) == LAMINA_OK;
}

/* A row whose kill was lost has come back, and may share its values with a later one. */
static bool index_again(repair *self, lamina_txn *txn, const lm_remains *table, lamina_table_id id,
                        lamina_status *status) {
    const lamina_definition *definition = &table->schema->definition;
    for (size_t i = 0; i < definition->index_count; i++) {
        lamina_alteration creation = {.kind = LAMINA_OP_CREATE_INDEX, .index = definition->indexes[i]};
        if (lamina_alter_table(txn, id, &creation, 1, status) == LAMINA_OK) continue;
        if (status->code != LAMINA_CONSTRAINT) return false;
        lm_report(&self->report, "%s, so the index is no longer unique", status->message);
        creation.index.unique = false;
        if (lamina_alter_table(txn, id, &creation, 1, status) != LAMINA_OK) return false;
    }
    return true;
}

static bool commit_rescued_rows(repair *self, lamina_db *db, const lm_remains *table, uint64_t *rows,
                                lamina_status *status) {
    lamina_txn *txn = NULL;
    lamina_write *write = NULL;
    lamina_table_id id = 0;
    lamina_commit_info info;
    bool ok = lamina_begin(db, &(lamina_txn_options){.message = "repair"}, &txn, status) == LAMINA_OK &&
              create_again(self, txn, table, &id, status) &&
              lamina_write_open(txn, id, &(lamina_write_options){0}, &write, status) == LAMINA_OK &&
              lm_rescue_rows(&self->source.catalog.env, table, write, rows, status) &&
              lamina_write_finish(write, status) == LAMINA_OK;
    lamina_write_close(write);
    ok = ok && index_again(self, txn, table, id, status) && lamina_commit(txn, &info, status) == LAMINA_OK;
    lamina_txn_close(txn);
    return ok;
}

static bool rescue_table(repair *self, lamina_db *db, const lm_remains *table, lamina_status *status) {
    lm_checker *report = &self->report;
    if (table->schema == NULL) {
        lm_report(report, "the table with the id %" PRIu64 " is lost, as its schema is", table->id);
        return true;
    }
    report->table = table->schema->definition.name;
    lm_report(report, "%s", table->damage.message);
    uint64_t rows = 0;
    bool ok = table->schema->dropped || commit_rescued_rows(self, db, table, &rows, status);
    if (table->schema->dropped) {
        lm_report(report, "it had been dropped, and can no longer be restored");
    } else if (table->has_rows) {
        lm_report(report, "its history is lost; it had %" PRIu64 " rows, and %" PRIu64 " were recovered",
                  table->rows, rows);
    } else {
        lm_report(report, "its history is lost; %" PRIu64 " rows were recovered", rows);
    }
    report->table = NULL;
    return ok;
}

static bool index_copied_table(lamina_db *db, lamina_table_id id, lamina_status *status) {
    lm_table *table = lm_catalog_table(&db->engine->catalog, id);
    if (table == NULL) return true; /* It is buried. */
    lm_lock(&table->merge_lock);
    bool ok = lm_indexes_tidy(&db->engine->catalog, table, status);
    lm_unlock(&table->merge_lock);
    return ok;
}

static bool rescue_tables(repair *self, const char *path, lamina_status *status) {
    lamina_db *db = NULL;
    if (lamina_open(path, &(lamina_options){.cache_bytes = CACHE_BYTES}, &db, status) != LAMINA_OK)
        return false;
    /* A segment that was staged for a damaged table must not fit another. */
    if (self->tables.count > 0) {
        db->engine->last_claimed_id = self->tables.items[self->tables.count - 1].id;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < self->tables.count; i++) {
        const lm_remains *table = &self->tables.items[i];
        ok = table->damage.code == LAMINA_OK ? index_copied_table(db, table->id, status)
                                             : rescue_table(self, db, table, status);
    }
    lamina_close(db);
    return ok;
}

static bool rebuild(repair *self, lamina_status *status) {
    lm_path target;
    lm_path kept;
    if (!lm_path_join(&target, self->work.text, "target", status) ||
        !copy_what_is_sound(self, target.text, status) || !rescue_tables(self, target.text, status) ||
        !lm_buffer_ok(&self->report.report, status) || !lm_fault_point("repair.built") ||
        !lm_directory_replace_store(&self->directory, target.text, &kept, status)) {
        return false;
    }
    lm_report(&self->report, "the damaged files are kept in '%s'", kept.text);
    return true;
}

/* A FORMAT file that was lost has been given the newest format, but a sound store knows its own. */
static bool settle_format(const repair *self, lamina_status *status) {
    unsigned format = 0;
    if (!self->format_mended) return true;
    return lm_store_format(self->source.catalog.env.store, &format, status) &&
           lm_format_file_write(self->directory.root.text, format, status);
}

static bool run(repair *self, lamina_status *status) {
    bool damaged = false;
    if (!lm_path_join(&self->work, self->directory.staging.text, LM_PRIVATE_PREFIX "repair", status))
        return false;
    if (mkdir(self->work.text, 0777) != 0) return lm_fail_errno(status, "cannot make '%s'", self->work.text);
    bool ok =
        examine(self, &damaged, status) && (damaged ? rebuild(self, status) : settle_format(self, status));

    lm_catalog *catalog = &self->source.catalog;
    for (size_t i = 0; i < self->tables.count; i++) lm_schema_release(self->tables.items[i].schema);
    free(self->tables.items);
    lm_catalog_free(catalog);
    lm_cache_free(catalog->env.cache);
    lm_store_close(catalog->env.store);
    lm_store_close(self->damage.with_gaps);
    lm_remove_tree(self->work.text);
    return ok;
}

lamina_code lamina_repair(const char *path, char **report, lamina_status *status) {
    repair self = {.report.unlimited = true};
    lm_mutex_init(&self.source.commit_lock);
    lm_mutex_init(&self.source.catalog.lock);
    pthread_rwlock_init(&self.source.catalog.following, NULL);
    *report = NULL;
    if (!lm_directory_seize(path, &self.directory, &self.format_mended, status)) return status->code;
    bool ok = run(&self, status);
    lm_directory_release(&self.directory);
    if (self.format_mended)
        lm_report(&self.report, "the FORMAT file was damaged, and has been written again");
    return lm_checker_finish(&self.report, ok, report, status);
}
