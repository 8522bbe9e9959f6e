#include "store/inspect.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    char name[32];
    size_t bytes;
} manifest;

typedef struct {
    manifest manifest;
    uint64_t log;
} seal;

/* Gives a terminated text, which is empty if the file is missing. */
static bool read_text(const char *store, const char *name, lm_buffer *text, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, store, name, status)) return false;
    if (!lm_read_file(path.text, text, status) && status->code != LAMINA_NOT_FOUND) return false;
    lm_put_byte(text, 0);
    return lm_buffer_ok(text, status);
}

static bool find_manifest(const char *store, manifest *found, lm_path *path, lamina_status *status) {
    lm_buffer current = {0};
    char end = 0;
    bool ok = read_text(store, "CURRENT", &current, status);
    bool named = ok && sscanf(current.data, "%31[-0-9A-Z]%c", found->name, &end) == 2 && end == '\n';
    lm_buffer_free(&current);
    if (!ok) return false;
    if (!named) return lm_fail(status, LAMINA_CORRUPT, "store/CURRENT is damaged or missing");
    struct stat facts;
    if (!lm_path_join(path, store, found->name, status)) return false;
    if (stat(path->text, &facts) != 0) {
        return errno == ENOENT ? lm_fail(status, LAMINA_CORRUPT, "store/%s is missing", found->name)
                               : lm_fail_errno(status, "cannot read '%s'", path->text);
    }
    found->bytes = (size_t)facts.st_size;
    return true;
}

/* Zeroed if there is none. */
static bool read_seal(const char *store, seal *found, lamina_status *status) {
    lm_buffer text = {0};
    int name_end = 0;
    *found = (seal){0};
    bool ok = read_text(store, "SEAL", &text, status);
    if (ok && sscanf(text.data, "%31s%n", found->manifest.name, &name_end) == 1) {
        char *rest = NULL;
        found->manifest.bytes = strtoull(text.data + name_end, &rest, 10);
        found->log = strtoull(rest, NULL, 10);
    }
    lm_buffer_free(&text);
    return ok;
}

bool lm_inspect_manifest(const char *store, lamina_status *status) {
    seal sealed;
    manifest present;
    lm_path path;
    lm_log_survey survey;
    if (!read_seal(store, &sealed, status) || !find_manifest(store, &present, &path, status) ||
        !lm_log_examine(path.text, LM_OF_MANIFEST, &survey, status)) {
        return false;
    }
    if (survey.state == LM_LOG_DAMAGED) {
        return lm_fail(status, LAMINA_CORRUPT, "store/%s is damaged after byte %zu", present.name,
                       survey.sound_bytes);
    }
    return strcmp(sealed.manifest.name, present.name) != 0 || survey.sound_bytes >= sealed.manifest.bytes ||
           lm_fail(status, LAMINA_CORRUPT, "store/%s has been cut short", present.name);
}

static int compare_logs(const void *left, const void *right) {
    uint64_t first = ((const lm_log_file *)left)->number;
    uint64_t second = ((const lm_log_file *)right)->number;
    return (first > second) - (first < second);
}

static bool list_logs(const char *store, lm_log_files *logs, lamina_status *status) {
    DIR *listing = opendir(store);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", store);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        char *suffix = NULL;
        lm_log_file log = {.number = strtoull(entry->d_name, &suffix, 10)};
        if (log.number == 0 || strcmp(suffix, ".log") != 0 || strlen(entry->d_name) >= sizeof log.name)
            continue;
        memcpy(log.name, entry->d_name, strlen(entry->d_name));
        ok = LM_PUSH(logs, log, status);
    }
    closedir(listing);
    if (logs->count > 1) qsort(logs->items, logs->count, sizeof *logs->items, compare_logs);
    return ok;
}

static uint64_t newest_of(const lm_log_files *logs) {
    return logs->count == 0 ? 0 : logs->items[logs->count - 1].number;
}

/* The newest comes first: once it has records, a holder writes no more to the others. */
bool lm_survey_logs(const char *store, lm_log_files *logs, lamina_status *status) {
    if (!list_logs(store, logs, status)) return false;
    bool continued = false;
    for (size_t i = logs->count; i-- > 0;) {
        lm_log_survey *survey = &logs->items[i].survey;
        lm_path path;
        if (!lm_path_join(&path, store, logs->items[i].name, status)) return false;
        /* A holder may have flushed it since the listing. */
        if (!lm_log_examine(path.text, LM_OF_BATCHES, survey, status) && status->code != LAMINA_NOT_FOUND)
            return false;
        /* A recovery removes the logs that it took records from, but leaves one that had none. */
        if (continued && survey->state == LM_LOG_TORN && survey->sound_bytes > 0)
            survey->state = LM_LOG_DAMAGED;
        continued = continued || survey->sound_bytes > 0;
    }
    return true;
}

bool lm_inspect_logs(const char *store, lamina_status *status) {
    lm_log_files logs = {0};
    seal sealed;
    bool ok = read_seal(store, &sealed, status) && lm_survey_logs(store, &logs, status) &&
              (newest_of(&logs) >= sealed.log || lm_fail(status, LAMINA_CORRUPT, "the log is missing"));
    for (size_t i = 0; ok && i < logs.count; i++) {
        const lm_log_file *log = &logs.items[i];
        ok = log->survey.state != LM_LOG_DAMAGED ||
             lm_fail(status, LAMINA_CORRUPT, "the log store/%s is damaged after byte %zu", log->name,
                     log->survey.sound_bytes);
    }
    free(logs.items);
    return ok;
}

bool lm_has_data(const char *store) {
    DIR *listing = opendir(store);
    if (listing == NULL) return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(listing)) != NULL;) {
        const char *suffix = strrchr(entry->d_name, '.');
        struct stat facts;
        found = suffix != NULL && (strcmp(suffix, ".log") == 0 || strcmp(suffix, ".sst") == 0) &&
                fstatat(dirfd(listing), entry->d_name, &facts, 0) == 0 && facts.st_size > 0;
    }
    closedir(listing);
    return found;
}

void lm_seal(const char *store, lm_log_use log) {
    lamina_status ignored;
    lm_log_files logs = {0};
    manifest present;
    lm_path path;
    if (find_manifest(store, &present, &path, &ignored) && lm_path_join(&path, store, "SEAL", &ignored) &&
        (log == LM_LOG_FLUSHED || list_logs(store, &logs, &ignored))) {
        char line[2 * sizeof(seal)];
        snprintf(line, sizeof line, "%s %zu %" PRIu64 "\n", present.name, present.bytes, newest_of(&logs));
        lm_write_file(path.text, lm_bytes_of(line), &ignored);
    }
    free(logs.items);
}

/* The MANIFEST adds a file with a tag, and then varints for its level, number and size. */
static uint64_t find_last_addition(lm_bytes edits, uint64_t file_bytes) {
    enum { NEW_FILE_TAG = 103 };
    for (size_t at = edits.size; at-- > 0;) {
        lm_parser edit = {.rest = {edits.data + at, edits.size - at}};
        if (lm_take_byte(&edit) != NEW_FILE_TAG) continue;
        lm_take_varint(&edit);
        uint64_t number = lm_take_varint(&edit);
        if (lm_take_varint(&edit) == file_bytes) return number;
    }
    return 0;
}

uint64_t lm_manifest_number_of(const char *store, const char *file) {
    lamina_status ignored;
    manifest present;
    lm_path path;
    struct stat facts;
    lm_buffer edits = {0};
    bool ok = stat(file, &facts) == 0 && find_manifest(store, &present, &path, &ignored) &&
              lm_read_file(path.text, &edits, &ignored);
    uint64_t number = ok ? find_last_addition(lm_buffer_bytes(&edits), (uint64_t)facts.st_size) : 0;
    lm_buffer_free(&edits);
    return number;
}
