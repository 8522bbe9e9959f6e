#include "store/salvage.h"

#include "store/inspect.h"
#include "store/manifest.h"
#include "store/rocks.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_table_file(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix != NULL && strcmp(suffix, ".sst") == 0;
}

/* RocksDB never changes a table file, so a link will do. */
static bool clone_file(const char *from, const char *to, const char *name, lamina_status *status) {
    lm_path source;
    lm_path copy;
    if (!lm_path_join(&source, from, name, status) || !lm_path_join(&copy, to, name, status)) return false;
    if (!is_table_file(name)) return lm_copy_file(source.text, copy.text, status);
    return link(source.text, copy.text) == 0 || lm_fail_errno(status, "cannot link '%s'", source.text);
}

static bool clone_store(const char *from, const char *to, lamina_status *status) {
    if (mkdir(to, 0777) != 0) return lm_fail_errno(status, "cannot make '%s'", to);
    DIR *listing = opendir(from);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", from);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        ok =
            entry->d_name[0] == '.' || entry->d_type == DT_DIR || clone_file(from, to, entry->d_name, status);
    }
    closedir(listing);
    return ok;
}

/* Later commits may rest on the one that is lost, so they go too. */
static bool cut_logs(const char *store, uint64_t *last_logged, lamina_status *status) {
    lm_log_files logs = {0};
    bool ok = lm_survey_logs(store, &logs, status);
    bool cut = false;
    for (size_t i = 0; ok && i < logs.count; i++) {
        const lm_log_survey *survey = &logs.items[i].survey;
        lm_path path;
        ok = lm_path_join(&path, store, logs.items[i].name, status) &&
             (truncate(path.text, cut ? 0 : (off_t)survey->sound_bytes) == 0 ||
              lm_fail_errno(status, "cannot cut '%s'", path.text));
        cut = cut || survey->state == LM_LOG_DAMAGED;
        if (survey->last_commit > *last_logged) *last_logged = survey->last_commit;
    }
    free(logs.items);
    return ok;
}

/* RocksDB moves the files that it cannot read to lost/, and with them all that were ingested, since those
 * do not name their column family. */
static bool take_back_parts(lm_store *store, size_t *unreadable_files, lamina_status *status) {
    lm_path lost;
    if (!lm_path_join(&lost, store->path.text, "lost", status)) return false;
    DIR *listing = opendir(lost.text);
    if (listing == NULL) return errno == ENOENT || lm_fail_errno(status, "cannot read '%s'", lost.text);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        lm_path file;
        if (!is_table_file(entry->d_name)) continue;
        if (lm_path_join(&file, lost.text, entry->d_name, status) &&
            lm_store_ingest(store, file.text, status))
            continue;
        ++*unreadable_files;
        ok = status->code == LAMINA_CORRUPT;
    }
    closedir(listing);
    return ok;
}

/* Keeps the status of a step that failed over damage, after which the salvage goes on. */
static bool noted(bool ok, lamina_status *damage, const lamina_status *status) {
    if (ok || status->code != LAMINA_CORRUPT) return ok;
    *damage = *status;
    return true;
}

/* The new list leaves out each file of records that has a damaged block. */
static bool open_relisted(const char *copy, lm_store **store, size_t *unreadable_files,
                          lamina_status *status) {
    const lm_rocks_plan plan = {.path = copy, .signals_fd = -1, .uninspected = true, .create = true};
    return lm_rebuild_manifest(copy, status) && lm_rocks_open(&plan, store, status) &&
           take_back_parts(*store, unreadable_files, status);
}

bool lm_salvage_open(const char *path, const char *copy, lm_store **store, lm_store_damage *damage,
                     lamina_status *status) {
    const lm_rocks_plan plan = {.path = copy, .signals_fd = -1, .uninspected = true};
    *store = NULL;
    if (!clone_store(path, copy, status) || !noted(lm_inspect_logs(copy, status), &damage->log, status) ||
        !cut_logs(copy, &damage->last_logged, status) ||
        !noted(lm_inspect_manifest(copy, status) && lm_rocks_open(&plan, store, status), &damage->manifest,
               status)) {
        return false;
    }
    return *store != NULL || open_relisted(copy, store, &damage->unreadable_files, status);
}

/* ---- Reading around damaged blocks ---- */

typedef struct {
    lm_record_visitor visitor;
    void *context;
    lm_key last;
    bool visitor_failed;
} salvage_walk;

static lm_step visit_record(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    salvage_walk *walk = context;
    walk->last = lm_key_of(key);
    lm_step step = walk->visitor(walk->context, key, value, status);
    walk->visitor_failed = step == LM_FAILED;
    return step;
}

static lm_step stop_at_once(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)context, (void)key, (void)value, (void)status;
    return LM_STOP;
}

static bool can_start(lm_store *store, const lm_range *range) {
    lamina_status ignored;
    return lm_store_visit(store, range, stop_at_once, NULL, &ignored);
}

static char *byte_of_bit(lm_key *key, size_t bit) {
    return &key->data[key->size - 1 - bit / 8];
}

/* Nothing tells where a damaged block ends, but a seek fails only within it. So take the key for a number,
 * set its bits from the lowest up until a seek succeeds, and then clear those that are not needed. */
static bool skip_damage(lm_store *store, lm_range *range) {
    lm_key *key = &range->from;
    memset(key->data + key->size, 0, sizeof key->data - key->size);
    key->size = sizeof key->data;
    size_t bits = 8 * (key->size - range->prefix.size);
    size_t highest = 0;
    for (; highest < bits; highest++) {
        char *byte = byte_of_bit(key, highest);
        char before = *byte;
        *byte = (char)(before | 1 << highest % 8);
        if (*byte != before && can_start(store, range)) break;
    }
    if (highest == bits) return false;
    for (size_t bit = highest; bit-- > 0;) {
        char *byte = byte_of_bit(key, bit);
        char before = *byte;
        *byte = (char)(before & ~(1 << bit % 8));
        if (!can_start(store, range)) *byte = before;
    }
    return true;
}

bool lm_salvage_visit(lm_store *store, lm_key prefix, lm_record_visitor visitor, void *context, bool *skipped,
                      lamina_status *status) {
    lm_range range = {.prefix = prefix, .from = prefix};
    for (;;) {
        salvage_walk walk = {.visitor = visitor, .context = context, .last = range.from};
        if (lm_store_visit(store, &range, visit_record, &walk, status)) return true;
        if (walk.visitor_failed || status->code != LAMINA_CORRUPT) return false;
        *skipped = true;
        range.from = walk.last;
        if (!skip_damage(store, &range)) return true;
    }
}

/* ---- Uncovering what damaged blocks hide ---- */

typedef struct {
    lm_store *damaged;
    lm_store *sound; /* It lacks the damaged files, and gets what their other blocks say. */
    lm_buffer value;
    bool changed;
} overlay;

static lm_step amend(overlay *self, lm_bytes key, const lm_bytes *value, lamina_status *status) {
    lm_store_batch batch = {0};
    if (value == NULL) {
        lm_store_batch_delete(&batch, lm_key_of(key));
    } else {
        lm_store_batch_put_bytes(&batch, lm_key_of(key), *value);
    }
    bool ok = lm_store_write(self->sound, &batch, status);
    lm_store_batch_free(&batch);
    self->changed = true;
    return lm_continue_if(ok);
}

static lm_step drop_if_deleted(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    overlay *self = context;
    bool found = false;
    if (!lm_store_get(self->damaged, LM_RECORDS, lm_key_of(key), &self->value, &found, status))
        return lm_continue_if(status->code == LAMINA_CORRUPT);
    return found ? LM_CONTINUE : amend(self, key, NULL, status);
}

static lm_step add_if_new(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    overlay *self = context;
    bool found = false;
    if (!lm_store_get(self->sound, LM_RECORDS, lm_key_of(key), &self->value, &found, status))
        return LM_FAILED;
    bool known = found && lm_bytes_equal(value, lm_buffer_bytes(&self->value));
    return known ? LM_CONTINUE : amend(self, key, &value, status);
}

static bool lay_over(overlay *self, lamina_status *status) {
    bool skipped = false;
    bool ok = true;
    for (int kind = 'A'; ok && kind <= 'Z'; kind++) {
        ok =
            lm_store_visit(self->sound, &(lm_range){.prefix = LM_KEY(kind)}, drop_if_deleted, self, status) &&
            lm_salvage_visit(self->damaged, LM_KEY(kind), add_if_new, self, &skipped, status);
    }
    lm_buffer_free(&self->value);
    return ok;
}

bool lm_salvage_uncover(const char *path, const char *copy, lm_store **store, lm_store_damage *damage,
                        lamina_status *status) {
    bool ok = true;
    for (int kind = 'A'; ok && kind <= 'Z'; kind++) ok = lm_store_verify(*store, LM_KEY(kind), status);
    if (ok || status->code != LAMINA_CORRUPT) return ok;

    overlay self = {.damaged = *store};
    size_t left_out = 0;
    ok = clone_store(path, copy, status) && cut_logs(copy, &damage->last_logged, status) &&
         open_relisted(copy, &self.sound, &left_out, status) && lay_over(&self, status);
    if (!ok) {
        lm_store_close(self.sound);
        return status->code == LAMINA_CORRUPT; /* Reading around the damage still gives something. */
    }
    damage->with_gaps = self.damaged;
    damage->lost_whole_files = !self.changed;
    *store = self.sound;
    return true;
}
