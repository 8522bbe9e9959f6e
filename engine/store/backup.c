/* Copying a store into a new database directory. Its files are opened while the MANIFEST stands still, and
 * each is copied as far as it had been written then. That is what a crash would have left, and needs no
 * holder. Tables may be more than a process can keep open, so they are copied early, and only those that
 * changed are kept open. */
#include "store/backup.h"

#include "base/fault.h"
#include "store/inspect.h"
#include "store/secondary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char name[32]; /* First, so that files compare as strings. */
    int fd;
    struct stat facts;
    bool still_good; /* Of an early copy. */
} store_file;

typedef LM_LIST(store_file) store_files;

typedef struct {
    store_files early;
    store_files late;
} copying;

static int by_name(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool has_suffix(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');
    return dot != NULL && strcmp(dot, suffix) == 0;
}

static bool is_table(const char *name) {
    return has_suffix(name, ".sst");
}

static bool is_needed(const char *name) {
    return is_table(name) || has_suffix(name, ".log") || strcmp(name, "CURRENT") == 0 ||
           strncmp(name, "MANIFEST-", strlen("MANIFEST-")) == 0;
}

static bool list_files(const lm_directory *directory, bool (*wanted)(const char *), store_files *files,
                       lamina_status *status) {
    DIR *listing = opendir(directory->store.text);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", directory->store.text);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        store_file file = {.fd = -1};
        if (!wanted(entry->d_name) || strlen(entry->d_name) >= sizeof file.name) continue;
        memcpy(file.name, entry->d_name, strlen(entry->d_name));
        ok = LM_PUSH(files, file, status);
    }
    closedir(listing);
    if (files->count > 0) qsort(files->items, files->count, sizeof *files->items, by_name);
    return ok;
}

/* A file that has vanished was not needed, or else the MANIFEST has changed too. */
static bool open_file(const lm_directory *directory, store_file *file, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, directory->store.text, file->name, status)) return false;
    file->fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0 && errno == ENOENT) return true;
    return (file->fd >= 0 && fstat(file->fd, &file->facts) == 0) ||
           lm_fail_errno(status, "cannot read store/%s", file->name);
}

static void close_file(store_file *file) {
    if (file->fd >= 0) close(file->fd);
    file->fd = -1;
}

static void close_files(store_files *files) {
    while (files->count > 0) close_file(&files->items[--files->count]);
}

static bool copy_file(const store_file *file, const char *to, lamina_status *status) {
    lm_path path;
    if (file->fd < 0) return true;
    if (!lm_path_join(&path, to, file->name, status)) return false;
    int copy = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    off_t done = 0;
    off_t size = file->facts.st_size;
    bool ok = copy >= 0;
    while (ok && done < size) ok = sendfile(copy, file->fd, &done, (size_t)(size - done)) > 0;
    ok = (ok && fsync(copy) == 0) || lm_fail_errno(status, "cannot copy to '%s'", path.text);
    if (copy >= 0) close(copy);
    return ok && lm_fault_point("backup.copying");
}

static bool copy_early(const lm_directory *directory, store_files *early, const char *to,
                       lamina_status *status) {
    bool ok = list_files(directory, is_table, early, status);
    for (size_t i = 0; ok && i < early->count; i++) {
        ok = open_file(directory, &early->items[i], status) && copy_file(&early->items[i], to, status);
        close_file(&early->items[i]);
    }
    return ok;
}

static bool unchanged(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* All are listed before any is measured, so a log that has a successor in the list is measured whole. */
static bool open_late(const lm_directory *directory, void *context, lamina_status *status) {
    store_files *early = &((copying *)context)->early;
    store_files *late = &((copying *)context)->late;
    close_files(late);
    for (size_t i = 0; i < early->count; i++) early->items[i].still_good = false;
    if (!list_files(directory, is_needed, late, status)) return false;
    for (size_t i = 0; i < late->count; i++) {
        store_file *file = &late->items[i];
        if (!open_file(directory, file, status)) return false;
        if (file->fd < 0 || early->count == 0) continue;
        store_file *copied = bsearch(file, early->items, early->count, sizeof *file, by_name);
        if (copied == NULL || !unchanged(&copied->facts, &file->facts)) continue;
        copied->still_good = true;
        close_file(file);
    }
    return true;
}

static bool copy_late(const copying *files, const char *to, lamina_status *status) {
    for (size_t i = 0; i < files->early.count; i++) {
        lm_path path;
        if (files->early.items[i].still_good) continue;
        if (!lm_path_join(&path, to, files->early.items[i].name, status)) return false;
        if (unlink(path.text) != 0 && errno != ENOENT)
            return lm_fail_errno(status, "cannot remove '%s'", path.text);
    }
    for (size_t i = 0; i < files->late.count; i++) {
        if (!copy_file(&files->late.items[i], to, status)) return false;
    }
    return true;
}

static bool copy_store(const lm_directory *directory, const char *to, lamina_status *status) {
    copying files = {0};
    lm_store_mark mark;
    bool ok = copy_early(directory, &files.early, to, status) &&
              lm_files_open_at_rest(directory, open_late, &files, &mark, status) &&
              lm_fault_point("backup.checkpointed") && copy_late(&files, to, status);
    close_files(&files.late);
    free(files.early.items);
    free(files.late.items);
    if (ok) lm_seal(to, LM_LOG_IN_USE);
    return ok && lm_sync_path(to, status);
}

static bool prepare_root(const char *path, bool *made, lamina_status *status) {
    struct stat facts;
    bool occupied = true;
    *made = mkdir(path, 0777) == 0;
    if (*made) return true;
    if (errno != EEXIST) return lm_fail_errno(status, "cannot create the backup '%s'", path);
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && !lm_directory_has_files(path, &occupied, status))
        return false;
    return !occupied || lm_fail(status, LAMINA_EXISTS, "'%s' exists, and is not an empty directory", path);
}

/* FORMAT comes last, so a backup that was cut short is never taken for a database. */
bool lm_backup_write(const lm_directory *directory, const char *path, lamina_status *status) {
    lm_path store;
    lm_path staging;
    bool made = false;
    unsigned format = 0; /* It only rises, so after the copying it is enough for all that the files hold. */
    if (!lm_path_join(&store, path, "store", status) || !lm_path_join(&staging, path, "staging", status) ||
        !prepare_root(path, &made, status)) {
        return false;
    }
    if (mkdir(store.text, 0777) != 0) return lm_fail_errno(status, "cannot make '%s'", store.text);
    if (copy_store(directory, store.text, status) && lm_directory_format(directory, &format, status) &&
        (mkdir(staging.text, 0777) == 0 || lm_fail_errno(status, "cannot make '%s'", staging.text)) &&
        lm_fault_point("backup.copied") && lm_directory_complete(path, format, status)) {
        return lm_fault_point("backup.completed");
    }
    lm_path format_file;
    lamina_status ignored;
    if (lm_path_join(&format_file, path, "FORMAT", &ignored)) unlink(format_file.text);
    lm_remove_tree(store.text);
    rmdir(staging.text);
    if (made) rmdir(path);
    return false;
}
