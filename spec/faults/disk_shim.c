/* A preloaded stand-in for an unreliable disk. It acts on the files below LAMINA_DISK, counts each write to
 * them and each sync as a call, and does what LAMINA_DISK_PLAN says:
 *
 *   fail:N   call N fails with EIO
 *   full:N   the disk fills up during call N, so it and all later ones fail with ENOSPC
 *   kill:N   the process dies during call N
 *   trace    each sync is described on standard output, and the file's content is saved as LAMINA_DISK.N,
 *            from which power_loss.lua works out what a disk would hold
 *
 * A write that goes wrong is half done. No sync reaches the real disk. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long calls;

static bool on_the_disk(int fd) {
    const char *root = getenv("LAMINA_DISK");
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return root != NULL && readlink(link, path, sizeof path - 1) > 0 &&
           strncmp(path, root, strlen(root)) == 0;
}

/* The N of the plan if it is of this kind, or else LONG_MAX. */
static long planned(const char *kind) {
    const char *plan = getenv("LAMINA_DISK_PLAN");
    if (plan == NULL || strncmp(plan, kind, strlen(kind)) != 0) return LONG_MAX;
    return strtol(plan + strlen(kind), NULL, 10);
}

/* Counts a call, and tells how many of its bytes are written. */
static size_t admit(size_t size, long *call) {
    *call = atomic_fetch_add(&calls, 1) + 1;
    if (*call == planned("fail:") || *call == planned("full:") || *call == planned("kill:")) return size / 2;
    return *call > planned("full:") ? 0 : size;
}

static ssize_t conclude(long call, ssize_t result) {
    if (call == planned("kill:")) raise(SIGKILL);
    if (call != planned("fail:") && call < planned("full:")) return result;
    errno = call == planned("fail:") ? EIO : ENOSPC;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
ssize_t write(int fd, const void *data, size_t size) {
    long call = 0;
    if (on_the_disk(fd)) size = admit(size, &call);
    return conclude(call, syscall(SYS_write, fd, data, size));
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) {
    long call = 0;
    if (on_the_disk(fd)) size = admit(size, &call);
    return conclude(call, syscall(SYS_pwrite64, fd, data, size, offset));
}

ssize_t sendfile(int to, int from, off_t *offset, size_t size) {
    long call = 0;
    if (on_the_disk(to)) size = admit(size, &call);
    return conclude(call, syscall(SYS_sendfile, to, from, offset, size));
}

static int list_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    static ino_t kept[4096];
    static size_t kept_count;
    (void)place;
    if (kind != FTW_D && kind != FTW_F) return 0;
    size_t at = 0;
    while (at < kept_count && kept[at] != facts->st_ino) at++;
    /* A descriptor that stays open keeps the inode's number from being used again. */
    if (at == kept_count && at < sizeof kept / sizeof *kept && open(path, O_PATH | O_CLOEXEC) >= 0)
        kept[kept_count++] = facts->st_ino;
    dprintf(STDOUT_FILENO, "%s %lu %s\n", kind == FTW_D ? "directory" : "file", facts->st_ino, path);
    return 0;
}

static void save_content(int fd, long call) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int from = open(path, O_RDONLY | O_CLOEXEC);
    snprintf(path, sizeof path, "%s.%ld", getenv("LAMINA_DISK"), call);
    int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (syscall(SYS_sendfile, to, from, NULL, INT_MAX) < 0) abort();
    close(from);
    close(to);
}

static void trace(int fd, long call) {
    enum { OPEN_DIRECTORIES = 8 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct stat facts;
    pthread_mutex_lock(&lock);
    const char *root = getenv("LAMINA_DISK");
    if (root == NULL || fstat(fd, &facts) != 0) abort();
    if (S_ISREG(facts.st_mode)) save_content(fd, call);
    nftw(root, list_entry, OPEN_DIRECTORIES, FTW_PHYS);
    dprintf(STDOUT_FILENO, "sync %lu %ld\n", facts.st_ino, call);
    pthread_mutex_unlock(&lock);
}

int fsync(int fd) {
    long call = 0;
    if (!on_the_disk(fd)) return 0;
    admit(0, &call);
    if (planned("trace") != LONG_MAX) trace(fd, call);
    return (int)conclude(call, 0);
}

int fdatasync(int fd) {
    return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((destructor)) static void report_calls(void) {
    if (calls > 0) dprintf(STDOUT_FILENO, "calls %ld\n", (long)calls);
}
