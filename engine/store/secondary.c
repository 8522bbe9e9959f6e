#include "store/secondary.h"

#include "base/clock.h"
#include "store/process.h"
#include "store/rocks.h"
#include "store/signals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_ATTEMPTS = 8, PATIENCE_MICROSECONDS = 10000000 };

static uint64_t size_of(int directory, const char *name) {
    struct stat facts;
    return fstatat(directory, name, &facts, 0) == 0 ? (uint64_t)facts.st_size : 0;
}

static void mark_manifest(int directory, lm_store_mark *mark) {
    char name[64] = "";
    int fd = openat(directory, "CURRENT", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    if (read(fd, name, sizeof name - 1) > 0) name[strcspn(name, "\n")] = '\0';
    close(fd);
    struct stat facts;
    if (fstatat(directory, name, &facts, 0) != 0) return;
    /* The inode tells it from its namesake in a database that has taken this one's place. */
    mark->manifest = lm_hash_bytes(lm_bytes_of(name)) ^ lm_hash_integer(facts.st_ino);
    mark->manifest_bytes = (uint64_t)facts.st_size;
}

/* What cannot be read stays 0, and the open that follows reports why. */
static lm_store_mark mark_now(const lm_directory *directory) {
    lm_store_mark mark = {0};
    DIR *listing = opendir(directory->store.text);
    if (listing == NULL) return mark;
    mark_manifest(dirfd(listing), &mark);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        char *suffix = NULL;
        uint64_t number = strtoull(entry->d_name, &suffix, 10);
        if (strcmp(suffix, ".log") != 0) continue;
        if (mark.first_log == 0 || number < mark.first_log) mark.first_log = number;
        if (number > mark.last_log) mark.last_log = number;
        mark.log_bytes += size_of(dirfd(listing), entry->d_name);
    }
    closedir(listing);
    return mark;
}

bool lm_files_stand_at(const lm_directory *directory, const lm_store_mark *mark) {
    const lm_store_mark now = mark_now(directory);
    return memcmp(&now, mark, sizeof now) == 0;
}

static size_t count_files(const char *path) {
    size_t count = 0;
    DIR *listing = opendir(path);
    if (listing == NULL) return 0;
    while (readdir(listing) != NULL) count++;
    closedir(listing);
    return count;
}

/* A secondary keeps every file open, and the usual soft limit is 1,024. It is left alone while a few
 * secondaries fit beside the program's own files. */
static void allow_open_files(const lm_directory *directory) {
    enum { SHARES = 8 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max ||
        count_files(directory->store.text) < limit.rlim_cur / SHARES) {
        return;
    }
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* `*conclusive` is false if the holder got in the way, whether that caused an error or not. */
static bool attempt(const lm_directory *directory, lm_files_opener opener, void *context, lm_store_mark *mark,
                    bool *conclusive, lamina_status *status) {
    *mark = mark_now(directory);
    allow_open_files(directory);
    bool ok = opener(directory, context, status);
    const lm_store_mark after = mark_now(directory);
    *conclusive = mark->manifest == after.manifest && mark->manifest_bytes == after.manifest_bytes &&
                  mark->first_log == after.first_log && (ok || mark->last_log == after.last_log);
    return ok;
}

bool lm_files_open_at_rest(const lm_directory *directory, lm_files_opener opener, void *context,
                           lm_store_mark *mark, lamina_status *status) {
    bool conclusive = false;
    bool ok = attempt(directory, opener, context, mark, &conclusive, status);
    if (conclusive) return ok;

    int64_t started = lm_clock_coarse();
    int fd = -1;
    bool asked = lm_signals_open(directory->root.text, false, &fd, status) &&
                 lm_signal_raise(fd, LM_OPENING, 0, status);
    for (unsigned count = 0; asked && !conclusive; count++) {
        if (count >= LEAST_ATTEMPTS && lm_clock_coarse() - started > PATIENCE_MICROSECONDS) {
            lm_status_set(status, LAMINA_LOCKED,
                          "the holder of '%s' never left its files still for long enough to read",
                          directory->root.text);
            break;
        }
        ok = attempt(directory, opener, context, mark, &conclusive, status);
    }
    lm_close_unshared(&fd);
    return conclusive && ok;
}

/* A log that is gone has been flushed, and a file system that cannot sync is one that nobody writes. */
static bool sync_file(int directory, const char *name, lamina_status *status) {
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    bool ok = (fd >= 0 && fsync(fd) == 0) || errno == ENOENT || errno == EINVAL || errno == EROFS ||
              lm_fail_errno(status, "cannot sync store/%s", name);
    if (fd >= 0) close(fd);
    return ok;
}

/* A secondary also reads what the holder has written and not yet synced, so the reader syncs it. */
static bool sync_logs(const lm_directory *directory, lamina_status *status) {
    DIR *listing = opendir(directory->store.text);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", directory->store.text);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix != NULL && strcmp(suffix, ".log") == 0 && size_of(dirfd(listing), entry->d_name) > 0)
            ok = sync_file(dirfd(listing), entry->d_name, status) && sync_file(dirfd(listing), ".", status);
    }
    closedir(listing);
    return ok;
}

/* RocksDB insists on a directory for a secondary's info log, and does not miss it afterwards. */
static bool open_secondary(const lm_directory *directory, void *context, lamina_status *status) {
    lm_store **store = context;
    lm_path logs;
    lm_store_close(*store);
    *store = NULL;
    if (!lm_path_join(&logs, lm_temporary_directory(), "lamina-XXXXXX", status)) return false;
    if (mkdtemp(logs.text) == NULL) return lm_fail_errno(status, "cannot make '%s'", logs.text);
    bool ok = lm_rocks_open(&(lm_rocks_plan){.path = directory->store.text, .secondary_logs = logs.text},
                            store, status);
    lm_remove_tree(logs.text);
    return ok;
}

/* The format is read last, since the holder raises it before it writes what needs it. */
bool lm_secondary_open(const lm_directory *directory, lm_store **store, lm_store_mark *mark,
                       lamina_status *status) {
    *store = NULL;
    if (lm_directory_is_same(directory, status) &&
        lm_files_open_at_rest(directory, open_secondary, (void *)store, mark, status) &&
        sync_logs(directory, status) && lm_directory_is_made(directory, status)) {
        return true;
    }
    lm_store_close(*store);
    *store = NULL;
    return false;
}
