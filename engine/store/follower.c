#include "store/follower.h"

#include "base/clock.h"
#include "store/rocks.h"
#include "store/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_ATTEMPTS = 8 };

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

bool lm_follower_current(const lm_directory *directory, const lm_store *store) {
    const lm_store_mark now = mark_now(directory);
    return memcmp(&now, &store->mark, sizeof now) == 0;
}

/* A flush starts a second log before it changes anything else. */
static bool within_one_log(const lm_store_mark *earlier, const lm_store_mark *later) {
    return earlier->manifest == later->manifest && earlier->first_log == earlier->last_log &&
           later->first_log == earlier->first_log && later->last_log == earlier->last_log;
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

/* RocksDB insists on a directory for a secondary's info log, and does not miss it afterwards. */
static bool open_secondary(const lm_directory *directory, lm_store **store, lamina_status *status) {
    lm_path logs;
    if (!lm_path_join(&logs, lm_temporary_directory(), "lamina-XXXXXX", status)) return false;
    if (mkdtemp(logs.text) == NULL) return lm_fail_errno(status, "cannot make '%s'", logs.text);
    bool ok = lm_rocks_open(&(lm_rocks_plan){.path = directory->store.text, .secondary_logs = logs.text},
                            store, status);
    lm_remove_tree(logs.text);
    return ok;
}

static bool catch_up(lm_store *store, lamina_status *status) {
    if (!lm_rocks_enter(status)) return false;
    char *error = NULL;
    rocksdb_try_catch_up_with_primary(store->db, &error);
    lm_rocks_leave();
    return lm_rocks_ok(error, "follow the store", status);
}

static void discard(lm_store **store) {
    lm_store_close(*store);
    *store = NULL;
}

/* `*conclusive` is false if the holder got in the way, whether that caused an error or not. */
static bool attempt(const lm_directory *directory, lm_store **store, bool *conclusive,
                    lamina_status *status) {
    const lm_store_mark before = mark_now(directory);
    if (*store != NULL && !within_one_log(&(*store)->mark, &before)) discard(store);
    bool is_new = *store == NULL;
    if (is_new || before.manifest_bytes != (*store)->mark.manifest_bytes) allow_open_files(directory);
    bool ok = is_new ? open_secondary(directory, store, status) : catch_up(*store, status);
    const lm_store_mark after = mark_now(directory);
    bool stood_still = before.manifest == after.manifest && before.manifest_bytes == after.manifest_bytes &&
                       before.first_log == after.first_log;
    *conclusive = stood_still && (is_new || (ok && within_one_log(&before, &after)));
    if (ok) {
        (*store)->mark = before;
    } else {
        discard(store);
    }
    return ok;
}

bool lm_follower_advance(const lm_directory *directory, int64_t patience_ms, lm_store **store,
                         lamina_status *status) {
    bool conclusive = false;
    bool ok = attempt(directory, store, &conclusive, status);
    if (conclusive) return ok;

    int64_t started = lm_clock_now();
    int fd = -1;
    bool asked = lm_signals_open(directory->root.text, false, &fd, status) &&
                 lm_signal_raise(fd, LM_OPENING, 0, status);
    for (unsigned count = 0; asked && !conclusive; count++) {
        if (count >= LEAST_ATTEMPTS && (lm_clock_now() - started) / 1000 > patience_ms) {
            lm_status_set(status, LAMINA_LOCKED,
                          "the holder of '%s' never left its files still for long enough to read",
                          directory->root.text);
            break;
        }
        ok = attempt(directory, store, &conclusive, status);
    }
    if (fd >= 0) close(fd);
    if (!conclusive) discard(store);
    return conclusive && ok;
}
