/* Getting deleted records off the disk for certain. They lie in logs until those are flushed, and in tables
 * until those are compacted. RocksDB reports no failure of a compaction, and unlinks its files in the
 * background, so the directory is the judge: no file that held records at the start may be left. */
#include "base/clock.h"
#include "store/rocks.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROUNDS = 3, PATIENCE_MICROSECONDS = 1000000, PAUSE_MICROSECONDS = 1000 };

typedef LM_LIST(uint64_t) file_numbers;

/* RocksDB keeps an empty log from before the store was opened. */
static bool has_content(DIR *listing, const char *name) {
    struct stat facts;
    return fstatat(dirfd(listing), name, &facts, 0) == 0 ? facts.st_size > 0 : errno != ENOENT;
}

static bool list_logs_and_tables(const lm_store *store, file_numbers *numbers, lamina_status *status) {
    DIR *listing = opendir(store->path.text);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", store->path.text);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        char *suffix = NULL;
        uint64_t number = strtoull(entry->d_name, &suffix, 10);
        if (strcmp(suffix, ".log") != 0 && strcmp(suffix, ".sst") != 0) continue;
        ok = !has_content(listing, entry->d_name) || LM_PUSH(numbers, number, status);
    }
    closedir(listing);
    return ok;
}

static int compare_numbers(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* The files of large parts, in order. */
static bool list_parts(lm_store *store, file_numbers *numbers, lamina_status *status) {
    if (!lm_rocks_enter(status)) return false;
    const rocksdb_livefiles_t *files = lm_rocks.livefiles(store->db);
    bool ok = LM_RESERVE(numbers, 1, status);
    for (int i = 0; ok && i < lm_rocks.livefiles_count(files); i++) {
        if (strcmp(lm_rocks.livefiles_column_family_name(files, i), "files") != 0) continue;
        const char *name = lm_rocks.livefiles_name(files, i);
        ok = LM_PUSH(numbers, strtoull(name + (name[0] == '/'), NULL, 10), status);
    }
    lm_rocks.livefiles_destroy(files);
    lm_rocks_leave();
    if (ok) qsort(numbers->items, numbers->count, sizeof *numbers->items, compare_numbers);
    return ok;
}

/* The least and the greatest number among the files other than those of parts that are in use. */
static bool find_bounds(lm_store *store, uint64_t *oldest, uint64_t *newest, lamina_status *status) {
    file_numbers files = {0};
    file_numbers parts = {0};
    bool ok = list_logs_and_tables(store, &files, status) && list_parts(store, &parts, status);
    *oldest = UINT64_MAX;
    *newest = 0;
    for (size_t i = 0; ok && i < files.count; i++) {
        uint64_t number = files.items[i];
        if (bsearch(&number, parts.items, parts.count, sizeof number, compare_numbers) != NULL) continue;
        if (number < *oldest) *oldest = number;
        if (number > *newest) *newest = number;
    }
    free(files.items);
    free(parts.items);
    return ok;
}

/* A flush starts a new log only if something has been written, so this deletes a record that never exists. */
static bool rewrite_records(lm_store *store, lamina_status *status) {
    lm_store_batch batch = {0};
    lm_store_batch_delete(&batch, LM_KEY(LM_KEY_PURGE));
    bool ok = lm_store_write(store, &batch, status) && lm_store_shrink(store, status);
    lm_store_batch_free(&batch);
    return ok;
}

static bool await_unlinking(lm_store *store, uint64_t last, bool *gone, lamina_status *status) {
    for (const int64_t deadline = lm_clock_coarse() + PATIENCE_MICROSECONDS;; usleep(PAUSE_MICROSECONDS)) {
        uint64_t oldest = 0;
        uint64_t newest = 0;
        if (!find_bounds(store, &oldest, &newest, status)) return false;
        *gone = oldest > last;
        if (*gone || lm_clock_coarse() > deadline) return true;
    }
}

bool lm_store_purge(lm_store *store, bool *gone, lamina_status *status) {
    uint64_t oldest = 0;
    uint64_t last = 0;
    *gone = false;
    if (!find_bounds(store, &oldest, &last, status)) return false;
    for (unsigned round = 0; !*gone && round < ROUNDS; round++) {
        if (!rewrite_records(store, status) || !await_unlinking(store, last, gone, status)) return false;
    }
    pthread_mutex_lock(&store->write_lock);
    lm_journal_break(store->journal);
    pthread_mutex_unlock(&store->write_lock);
    return lm_sync_path(store->path.text, status);
}
