#include "store/directory.h"

#include "base/fault.h"
#include "store/format.h"
#include "store/inspect.h"
#include "store/process.h"
#include "store/rocks.h"
#include "store/signals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_SIZE = 32, NO_FORMAT_FILE = -1, UNFINISHED = 0 };

static bool not_a_database(const char *path, const char *reason, lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "'%s' is not a Lamina database: %s", path, reason);
}

static bool read_line(int fd, char line[LINE_SIZE]) {
    ssize_t size = pread(fd, line, LINE_SIZE - 1, 0);
    line[size < 0 ? 0 : size] = '\0';
    return size >= 0;
}

static bool has_file(const char *root, const char *name) {
    lm_path path;
    lamina_status ignored;
    return lm_path_join(&path, root, name, &ignored) && access(path.text, F_OK) == 0;
}

static bool refuse_format(const char *root, lamina_status *status) {
    if (!has_file(root, "store/CURRENT"))
        return not_a_database(root, "its FORMAT file names no format of Lamina's", status);
    lm_status_set(status, LAMINA_CORRUPT, "the FORMAT file of '%s' is damaged or missing", root);
    lm_suggest_repair(status);
    return false;
}

static bool read_format_file(const char *root, long *format, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, root, "FORMAT", status)) return false;
    *format = NO_FORMAT_FILE;
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT || lm_fail_errno(status, "cannot read '%s'", path.text);
    char line[LINE_SIZE];
    bool ok = read_line(fd, line) || lm_fail_errno(status, "cannot read '%s'", path.text);
    close(fd);
    *format = UNFINISHED;
    bool half_written = strncmp(line, LM_FORMAT_PREFIX, strlen(line)) == 0;
    if (!ok || half_written) return ok;

    size_t prefix = strlen(LM_FORMAT_PREFIX);
    if (strncmp(line, LM_FORMAT_PREFIX, prefix) == 0) *format = strtol(line + prefix, NULL, 10);
    if (*format < 1) return refuse_format(root, status);
    if (*format <= LM_FORMAT) return true;
    return lm_fail(status, LAMINA_INVALID,
                   "'%s' has format %ld, which needs a newer Lamina: this one reads up to %d", root, *format,
                   LM_FORMAT);
}

/* A database that is being made has no data yet, and a backup that was cut short has had no holder. */
static bool was_complete(const char *root, long format) {
    lm_path store;
    lamina_status ignored;
    return (format == UNFINISHED || has_file(root, "HOLDER")) &&
           lm_path_join(&store, root, "store", &ignored) && lm_has_data(store.text);
}

/* The second reading is for a database that another process has completed and filled since the first. */
static bool read_format(const char *root, long *format, lamina_status *status) {
    if (!read_format_file(root, format, status)) return false;
    if (*format > UNFINISHED || !was_complete(root, *format)) return true;
    return read_format_file(root, format, status) && (*format > UNFINISHED || refuse_format(root, status));
}

bool lm_directory_has_files(const char *root, bool *found, lamina_status *status) {
    static const char *const harmless[] = {".", "..", "lost+found"};
    DIR *listing = opendir(root);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", root);
    *found = false;
    for (const struct dirent *entry; !*found && (entry = readdir(listing)) != NULL;) {
        *found = true;
        for (size_t i = 0; i < LM_LENGTH(harmless); i++) {
            if (strcmp(entry->d_name, harmless[i]) == 0) *found = false;
        }
    }
    closedir(listing);
    return true;
}

static bool open_file(const char *root, const char *name, int *fd, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, root, name, status)) return false;
    *fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return *fd >= 0 || lm_fail_errno(status, "cannot open '%s'", path.text);
}

static bool no_database(const char *path, lamina_status *status) {
    return lm_fail(status, LAMINA_NOT_FOUND, "there is no database at '%s'", path);
}

/* FORMAT is made before anything else, so a directory that has files but not that one is not ours. The
 * listing comes first, or a database that another process is making could look like a stranger's. */
static bool claim(const char *path, bool create, lamina_status *status) {
    bool has_files = false;
    long format = NO_FORMAT_FILE;
    if (!lm_directory_has_files(path, &has_files, status) || !read_format(path, &format, status))
        return false;
    if (format != NO_FORMAT_FILE) return true;
    if (has_files) return not_a_database(path, "it is a directory with other files in it", status);
    if (!create) return no_database(path, status);
    int fd = -1;
    if (!open_file(path, "FORMAT", &fd, status)) return false;
    close(fd);
    return lm_sync_path(path, status);
}

/* If one of the database's files took the number of a closed standard stream, the program would print into
 * it. What takes its place can be neither read nor written, like the closed stream. */
static void reserve_standard_streams(void) {
    int fd = 0;
    do {
        fd = open("/dev/null", O_PATH | O_CLOEXEC);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0) close(fd);
}

bool lm_directory_find(const char *path, bool create, lm_directory *directory, lamina_status *status) {
    directory->holder_fd = directory->signals_fd = -1;
    directory->store_inode = 0;
    reserve_standard_streams();
    if (!lm_process_prepare(status)) return false;
    if (path[0] == '\0') return lm_fail(status, LAMINA_INVALID, "the database's path is empty");
    if (create && mkdir(path, 0777) != 0 && errno != EEXIST) {
        bool wrong_path = errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG;
        lm_status_set_errno(status, "cannot create the database '%s'", path);
        if (wrong_path) status->code = LAMINA_INVALID;
        return false;
    }
    struct stat facts;
    if (stat(path, &facts) != 0 || realpath(path, directory->root.text) == NULL) {
        if (errno == ENOENT || errno == ENOTDIR) return no_database(path, status);
        return lm_fail_errno(status, "cannot open '%s'", path);
    }
    if (!S_ISDIR(facts.st_mode)) return not_a_database(path, "it is a file, not a directory", status);
    directory->device = facts.st_dev;
    directory->inode = facts.st_ino;
    return lm_path_join(&directory->store, directory->root.text, "store", status) &&
           lm_path_join(&directory->staging, directory->root.text, "staging", status) &&
           claim(path, create, status);
}

static bool write_holder(int fd, lamina_status *status) {
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%ld\n", (long)getpid());
    return lm_write_at(fd, lm_bytes_of(line), 0, "the HOLDER file", status);
}

static bool take_lock(lm_directory *directory, lamina_status *status) {
    const char *root = directory->root.text;
    lm_path path;
    if (!lm_path_join(&path, root, "HOLDER", status)) return false;
    directory->holder_fd = LM_UNSHARED(open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (directory->holder_fd < 0) return lm_fail_errno(status, "cannot open '%s'", path.text);
    if (flock(directory->holder_fd, LOCK_EX | LOCK_NB) == 0) {
        return write_holder(directory->holder_fd, status);
    }
    if (errno != EWOULDBLOCK) return lm_fail_errno(status, "cannot lock '%s'", root);
    char line[LINE_SIZE];
    read_line(directory->holder_fd, line);
    return lm_fail(status, LAMINA_LOCKED, "'%s' is held by process %ld", root, strtol(line, NULL, 10));
}

/* Private files belong to the holder, so any that a new holder finds were left by a crash. */
static bool prepare_staging(const char *staging, lamina_status *status) {
    if (mkdir(staging, 0777) != 0 && errno != EEXIST)
        return lm_fail_errno(status, "cannot make '%s'", staging);
    DIR *listing = opendir(staging);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", staging);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, LM_PRIVATE_PREFIX, strlen(LM_PRIVATE_PREFIX)) != 0) continue;
        lm_path path;
        if (lm_path_join(&path, staging, entry->d_name, status)) lm_remove_tree(path.text);
    }
    closedir(listing);
    return true;
}

/* A parent that may not be listed cannot be opened to sync it, but its whole file system can be synced. */
static bool sync_parent(const char *root, lamina_status *status) {
    lm_path parent;
    if (!lm_path_join(&parent, root, "..", status)) return false;
    int fd = open(parent.text, O_RDONLY | O_CLOEXEC);
    bool is_hidden = fd < 0 && errno == EACCES;
    if (is_hidden) fd = open(root, O_RDONLY | O_CLOEXEC);
    bool ok = (fd >= 0 && (is_hidden ? syncfs(fd) : fsync(fd)) == 0) ||
              lm_fail_errno(status, "cannot sync '%s'", parent.text);
    if (fd >= 0) close(fd);
    return ok;
}

bool lm_directory_complete(const char *root, unsigned format, lamina_status *status) {
    return lm_sync_path(root, status) && sync_parent(root, status) &&
           lm_format_file_write(root, format, status) && lm_sync_path(root, status);
}

static ino_t inode_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_ino : 0;
}

bool lm_directory_follow(lm_directory *directory, lamina_status *status) {
    if (!lm_directory_is_made(directory, status)) return false;
    directory->store_inode = inode_of(directory->store.text);
    return lm_signals_open(directory->root.text, false, &directory->signals_fd, status);
}

bool lm_directory_is_same(const lm_directory *directory, lamina_status *status) {
    return directory->store_inode == 0 || directory->store_inode == inode_of(directory->store.text) ||
           lm_fail(status, LAMINA_CLOSED, "'%s' has been removed, replaced or repaired: open it again",
                   directory->root.text);
}

/* The lock is ended outright, since a child that is being started may still have a copy of the descriptor. */
void lm_directory_let_go(lm_directory *directory) {
    if (directory->holder_fd >= 0) flock(directory->holder_fd, LOCK_UN);
    lm_close_unshared(&directory->holder_fd);
}

bool lm_directory_hold(lm_directory *directory, lm_store **store, lamina_status *status) {
    const char *root = directory->root.text;
    bool followed = directory->signals_fd >= 0;
    long format = UNFINISHED;
    *store = NULL;
    bool ok = lm_directory_is_same(directory, status) && take_lock(directory, status) &&
              lm_directory_is_same(directory, status) && read_format(root, &format, status) &&
              prepare_staging(directory->staging.text, status) &&
              (followed || lm_signals_open(root, false, &directory->signals_fd, status));
    const lm_rocks_plan plan = {.path = directory->store.text,
                                .root = root,
                                .create = format == UNFINISHED,
                                .signals_fd = directory->signals_fd};
    ok = ok && lm_fault_point("open.locked") && lm_rocks_open(&plan, store, status) &&
         lm_fault_point("open.recovered") && (!plan.create || lm_directory_complete(root, 1, status));
    if (ok) return true;
    lm_store_close(*store);
    *store = NULL;
    (followed ? lm_directory_let_go : lm_directory_release)(directory);
    return false;
}

bool lm_directory_seize(const char *path, lm_directory *directory, bool *format_mended,
                        lamina_status *status) {
    bool found = lm_directory_find(path, false, directory, status);
    *format_mended = !found && status->code == LAMINA_CORRUPT;
    bool ok = (*format_mended || (found && lm_directory_is_made(directory, status))) &&
              take_lock(directory, status) && prepare_staging(directory->staging.text, status) &&
              (!*format_mended || lm_directory_complete(directory->root.text, LM_FORMAT, status));
    if (!ok) lm_directory_release(directory);
    return ok;
}

#define DAMAGED_PREFIX "damaged-"

/* The new store first gets the name that the old one is to keep, and then the two change places. */
bool lm_directory_replace_store(const lm_directory *directory, const char *donor, lm_path *kept,
                                lamina_status *status) {
    lm_path store;
    if (!lm_path_join(&store, donor, "store", status) || !lm_sync_path(store.text, status) ||
        !lm_path_join(kept, directory->root.text, DAMAGED_PREFIX "XXXXXX", status)) {
        return false;
    }
    if (mkdtemp(kept->text) == NULL) return lm_fail_errno(status, "cannot make '%s'", kept->text);
    if (rename(store.text, kept->text) != 0 ||
        renameat2(AT_FDCWD, kept->text, AT_FDCWD, directory->store.text, RENAME_EXCHANGE) != 0) {
        lm_status_set_errno(status, "cannot replace '%s'", directory->store.text);
        lm_remove_tree(kept->text);
        return false;
    }
    return lm_fault_point("repair.replaced") && lm_sync_path(directory->root.text, status);
}

bool lm_directory_list_damaged(const lm_directory *directory, lm_buffer *lines, lamina_status *status) {
    DIR *listing = opendir(directory->root.text);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", directory->root.text);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, DAMAGED_PREFIX, strlen(DAMAGED_PREFIX)) == 0)
            lm_put_format(lines, "%s/%s\n", directory->root.text, entry->d_name);
    }
    closedir(listing);
    return lm_buffer_ok(lines, status);
}

void lm_directory_release(lm_directory *directory) {
    lm_directory_let_go(directory);
    lm_close_unshared(&directory->signals_fd);
}

bool lm_directory_format(const lm_directory *directory, unsigned *format, lamina_status *status) {
    long found = UNFINISHED;
    if (!read_format(directory->root.text, &found, status)) return false;
    *format = (unsigned)found;
    return found > UNFINISHED || no_database(directory->root.text, status);
}

bool lm_directory_is_made(const lm_directory *directory, lamina_status *status) {
    unsigned format = 0;
    return lm_directory_format(directory, &format, status);
}
