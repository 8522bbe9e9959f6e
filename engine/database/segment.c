/* A note: the job (text), the start time (signed), and once it is finished the version, layout, chunks and
 * checksum of the part, and a hash of all that and of its name (8 bytes).
 * A receipt: "lamina", the table, the id, a mark of the database and a hash of those, in hexadecimal. */
#include "database/segment.h"

#include "store/signals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_FORMAT "stage-%" PRIx64 "-%" PRIx64

enum { MAX_NOTE_BYTES = 64 * 1024, NAME_SIZE = 64 };

static const uint64_t LEAST_ID = UINT64_C(1) << (LM_SIGNAL_BITS - 1);

bool lm_segment_choose_id(uint64_t *id, lamina_status *status) {
    if (getrandom(id, sizeof *id, 0) != sizeof *id)
        return lm_fail_errno(status, "cannot choose an id for a segment");
    *id = LEAST_ID | *id % LEAST_ID;
    return true;
}

bool lm_is_segment_id(uint64_t id) {
    return id / LEAST_ID == 1;
}

bool lm_segment_locate(const lm_directory *directory, lm_segment_name name, lm_segment_paths *paths,
                       lamina_status *status) {
    char note[NAME_SIZE];
    char part[NAME_SIZE];
    snprintf(note, sizeof note, NAME_FORMAT, name.table, name.id);
    snprintf(part, sizeof part, NAME_FORMAT ".sst", name.table, name.id);
    return lm_path_join(&paths->note, directory->staging.text, note, status) &&
           lm_path_join(&paths->part, directory->staging.text, part, status);
}

/* Reads "<prefix><table>-<id>", and gives what follows, or NULL. */
static const char *take_name(const char *text, const char *prefix, lm_segment_name *name) {
    char *rest = NULL;
    if (strncmp(text, prefix, strlen(prefix)) != 0) return NULL;
    name->table = strtoull(text + strlen(prefix), &rest, 16);
    if (*rest != '-') return NULL;
    name->id = strtoull(rest + 1, &rest, 16);
    return lm_is_segment_id(name->id) ? rest : NULL;
}

bool lm_segment_parse_name(const char *file, lm_segment_name *name) {
    const char *rest = take_name(file, "stage-", name);
    return rest != NULL && (*rest == '\0' || strcmp(rest, ".sst") == 0);
}

static uint64_t seal_of(lm_segment_name name, lm_bytes note) {
    return lm_hash_integer(lm_hash_integer(lm_hash_bytes(note) ^ name.table) ^ name.id);
}

bool lm_segment_write(int fd, lm_segment_name name, const lm_segment *segment, lamina_status *status) {
    lm_buffer note = {0};
    lm_put_text(&note, segment->job);
    lm_put_signed(&note, segment->started_at);
    if (segment->finished) {
        lm_put_varint(&note, segment->version);
        lm_put_layout(&note, segment->layout);
        lm_put_varint(&note, segment->chunks.count);
        lm_put_varint(&note, segment->chunks.bytes);
        lm_put_varint(&note, segment->chunks.largest);
        lm_put_varint(&note, segment->checksum);
        lm_put_ordered(&note, seal_of(name, lm_buffer_bytes(&note)));
    }
    bool ok = lm_buffer_ok(&note, status) &&
              lm_write_at(fd, lm_buffer_bytes(&note), 0, "the note of a segment", status);
    lm_buffer_free(&note);
    return ok;
}

static bool parse_note(lm_bytes note, lm_segment_name name, lm_segment *segment, lamina_status *status) {
    lm_parser parser = {.rest = note};
    const char *job = lm_take_text(&parser);
    snprintf(segment->job, sizeof segment->job, "%s", job == NULL ? "" : job);
    segment->started_at = lm_take_signed(&parser);
    /* The times of files are coarser than the clock. */
    if (parser.failed || segment->started_at > segment->touched_at) segment->started_at = segment->touched_at;
    segment->version = lm_take_varint(&parser);
    if (!lm_take_layout(&parser, &segment->layout, status)) return false;
    segment->chunks = (lm_chunks){.id = name.id, .space = LM_FILES, .count = lm_take_varint(&parser)};
    segment->chunks.bytes = lm_take_varint(&parser);
    segment->chunks.largest = lm_take_varint(&parser);
    segment->checksum = lm_take_varint(&parser);
    uint64_t seal = seal_of(name, (lm_bytes){note.data, note.size - parser.rest.size});
    segment->finished = lm_take_ordered(&parser) == seal && !parser.failed && parser.rest.size == 0;
    return true;
}

bool lm_segment_read(const lm_segment_paths *paths, lm_segment_name name, lm_segment *segment, bool *found,
                     lamina_status *status) {
    int fd = open(paths->note.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    *found = fd >= 0;
    if (fd < 0) return errno == ENOENT || lm_fail_errno(status, "cannot read '%s'", paths->note.text);
    struct stat facts;
    char *note = NULL;
    bool ok = fstat(fd, &facts) == 0 || lm_fail_errno(status, "cannot read '%s'", paths->note.text);
    size_t size = ok && S_ISREG(facts.st_mode) && facts.st_size <= MAX_NOTE_BYTES ? (size_t)facts.st_size : 0;
    int64_t part_changed_at = lm_changed_at(paths->part.text);
    segment->touched_at = lm_changed_at(paths->note.text);
    if (part_changed_at > segment->touched_at) segment->touched_at = part_changed_at;
    ok = ok && LM_NEW(note, size, status) && lm_read_at(fd, note, size, 0, paths->note.text, status) &&
         parse_note((lm_bytes){note, size}, name, segment, status);
    free(note);
    close(fd);
    return ok;
}

static int compare_names(const void *left, const void *right) {
    uint64_t left_id = ((const lm_segment_name *)left)->id;
    uint64_t right_id = ((const lm_segment_name *)right)->id;
    return (left_id > right_id) - (left_id < right_id);
}

bool lm_segments_list(const lm_directory *directory, lm_segment_names *names, lamina_status *status) {
    DIR *listing = opendir(directory->staging.text);
    if (listing == NULL)
        return errno == ENOENT || lm_fail_errno(status, "cannot read '%s'", directory->staging.text);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        lm_segment_name name;
        ok = !lm_segment_parse_name(entry->d_name, &name) || LM_PUSH(names, name, status);
    }
    closedir(listing);
    if (names->count > 1) qsort(names->items, names->count, sizeof *names->items, compare_names);
    return ok;
}

static bool lower_to_version(const lm_directory *directory, lm_segment_name name, uint64_t *version,
                             lamina_status *status) {
    lm_segment_paths paths;
    lm_segment segment = {0};
    bool found = false;
    bool ok = lm_segment_locate(directory, name, &paths, status) &&
              lm_segment_read(&paths, name, &segment, &found, status);
    lm_layout_release(segment.layout);
    if (ok && found && segment.finished && segment.version < *version) *version = segment.version;
    return ok;
}

bool lm_segments_oldest(const lm_directory *directory, lamina_table_id table, bool *any, uint64_t *version,
                        lamina_status *status) {
    lm_segment_names names = {0};
    bool ok = lm_segments_list(directory, &names, status);
    *any = false;
    *version = UINT64_MAX;
    for (size_t i = 0; ok && i < names.count; i++) {
        if (names.items[i].table != table) continue;
        *any = true;
        ok = lower_to_version(directory, names.items[i], version, status);
    }
    free(names.items);
    return ok;
}

bool lm_segment_read_finished(const lm_directory *directory, lm_segment_name name, lm_segment_paths *paths,
                              lm_segment *segment, lamina_status *status) {
    bool found = false;
    if (!lm_segment_locate(directory, name, paths, status)) return false;
    if (!lm_segment_read(paths, name, segment, &found, status)) return false;
    if (!found) return lm_fail(status, LAMINA_ROLLED_BACK, "its segment has been rolled back");
    return segment->finished ||
           lm_fail(status, LAMINA_CORRUPT, "the staged file '%s' is damaged", paths->note.text);
}

bool lm_segment_verify(const lm_segment *segment, const char *path, lamina_status *status) {
    uint64_t checksum = 0;
    if (!lm_file_checksum(path, &checksum, status)) return false;
    return checksum == segment->checksum ||
           lm_fail(status, LAMINA_CORRUPT, "the staged file '%s' is damaged", path);
}

bool lm_segment_remove(const lm_segment_paths *paths) {
    bool removed = unlink(paths->note.text) == 0;
    if (removed || errno == ENOENT) unlink(paths->part.text);
    return removed;
}

bool lm_segment_destroy(const lm_directory *directory, lm_segment_name name, lamina_status *status) {
    lm_segment_paths paths;
    if (!lm_segment_locate(directory, name, &paths, status)) return false;
    if (unlink(paths.note.text) != 0 && errno != ENOENT)
        return lm_fail_errno(status, "cannot remove '%s'", paths.note.text);
    return unlink(paths.part.text) == 0 || errno == ENOENT ||
           lm_fail_errno(status, "cannot remove '%s'", paths.part.text);
}

bool lm_segment_discard(const lm_directory *directory, lm_segment_name name, bool *removed,
                        lamina_status *status) {
    lm_segment_paths paths;
    bool claimed = false;
    int fd = -1;
    bool ok = lm_segment_locate(directory, name, &paths, status) &&
              lm_signals_open(directory->root.text, true, &fd, status) &&
              lm_signal_claim(fd, LM_CLAIM, name.id, &claimed, status);
    *removed = ok && claimed && lm_segment_remove(&paths);
    /* The removal is synced, so that a loss of power cannot bring back a write that was reported as rolled
     * back. */
    if (*removed) ok = lm_sync_path(directory->staging.text, status);
    lm_close_unshared(&fd);
    return ok;
}

static void format_receipt(lm_segment_name name, uint32_t database, char receipt[LAMINA_RECEIPT_SIZE]) {
    uint32_t hash = (uint32_t)lm_hash_integer(seal_of(name, lm_bytes_of("")) ^ database);
    snprintf(receipt, LAMINA_RECEIPT_SIZE, "lamina-%" PRIx64 "-%" PRIx64 "-%08" PRIx32 "-%08" PRIx32,
             name.table, name.id, database, hash);
}

static bool mark_database(lm_store *store, uint32_t *mark, lamina_status *status) {
    lm_moment last;
    int64_t time = 0;
    if (!lm_commit_last(store, &last, status) ||
        (last.version > 0 && !lm_commit_time(store, 1, &time, status)))
        return false;
    *mark = (uint32_t)lm_hash_integer((uint64_t)time);
    return true;
}

bool lm_receipt_write(lm_store *store, lm_segment_name name, char receipt[LAMINA_RECEIPT_SIZE],
                      lamina_status *status) {
    uint32_t database = 0;
    if (!mark_database(store, &database, status)) return false;
    format_receipt(name, database, receipt);
    return true;
}

bool lm_receipt_read(lm_store *store, const char *receipt, lm_segment_name *name, lamina_status *status) {
    const lamina_value text = lamina_string(receipt, strnlen(receipt, (size_t)2 * LAMINA_RECEIPT_SIZE));
    char description[LM_DESCRIPTION_SIZE];
    char sound[LAMINA_RECEIPT_SIZE] = "";
    const char *rest = take_name(receipt, "lamina-", name);
    uint32_t named = rest == NULL || *rest != '-' ? 0 : (uint32_t)strtoul(rest + 1, NULL, 16);
    if (rest != NULL) format_receipt(*name, named, sound);
    if (rest == NULL || strcmp(receipt, sound) != 0) {
        return lm_fail(status, LAMINA_INVALID, "%s is not a receipt, or is damaged",
                       lm_value_describe(&text, description));
    }
    uint32_t database = 0;
    return mark_database(store, &database, status) &&
           (named == database ||
            lm_fail(status, LAMINA_INVALID, "receipt %s belongs to another database", receipt));
}
