#include "base/files.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

bool lm_path_join(lm_path *path, const char *directory, const char *name, lamina_status *status) {
    int size = snprintf(path->text, sizeof path->text, "%s/%s", directory, name);
    if (size >= 0 && (size_t)size < sizeof path->text) return true;
    return lm_fail(status, LAMINA_LIMIT, "the path '%.200s...' is too long", directory);
}

const char *lm_temporary_directory(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen == NULL || chosen[0] == '\0' ? P_tmpdir : chosen;
}

bool lm_scratch_file(const char *directory, int *fd, lamina_status *status) {
    lm_path path;
    *fd = -1;
    if (!lm_path_join(&path, directory, LM_PRIVATE_PREFIX "XXXXXX", status)) return false;
    *fd = mkostemp(path.text, O_CLOEXEC);
    if (*fd < 0) return lm_fail_errno(status, "cannot make a scratch file in '%s'", directory);
    unlink(path.text);
    return true;
}

bool lm_write_at(int fd, lm_bytes bytes, uint64_t offset, const char *what, lamina_status *status) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes.data + done, bytes.size - done, offset + done));
        if (written < 0) return lm_fail_errno(status, "cannot write %s", what);
        done += (size_t)written;
    }
    return true;
}

bool lm_read_at(int fd, char *data, size_t size, uint64_t offset, const char *what, lamina_status *status) {
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, data + done, size - done, offset + done));
        if (got < 0) return lm_fail_errno(status, "cannot read %s", what);
        if (got == 0) return lm_fail(status, LAMINA_IO, "cannot read %s: it ends too early", what);
        done += (size_t)got;
    }
    return true;
}

bool lm_read_file(const char *path, lm_buffer *content, lamina_status *status) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) return lm_fail(status, LAMINA_NOT_FOUND, "'%s' is missing", path);
    struct stat facts;
    bool ok = (fd >= 0 && fstat(fd, &facts) == 0) || lm_fail_errno(status, "cannot read '%s'", path);
    size_t size = ok ? (size_t)facts.st_size : 0;
    if (size > 0) {
        ok = (lm_buffer_reserve(content, size) || lm_no_memory(status)) &&
             lm_read_at(fd, content->data + content->size, size, 0, path, status);
    }
    if (ok) content->size += size;
    if (fd >= 0) close(fd);
    return ok;
}

bool lm_write_file(const char *path, lm_bytes content, lamina_status *status) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) return lm_fail_errno(status, "cannot write '%s'", path);
    bool ok = lm_write_at(fd, content, 0, path, status);
    close(fd);
    return ok;
}

bool lm_sync_path(const char *path, lamina_status *status) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = (fd >= 0 && fsync(fd) == 0) || lm_fail_errno(status, "cannot sync '%s'", path);
    if (fd >= 0) close(fd);
    return ok;
}

uint64_t lm_directory_bytes(const char *path) {
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (walk == NULL) return 0;
    uint64_t bytes = 0;
    for (const FTSENT *entry = fts_read(walk); entry != NULL; entry = fts_read(walk)) {
        if (entry->fts_info == FTS_F) bytes += (uint64_t)entry->fts_statp->st_size;
    }
    fts_close(walk);
    return bytes;
}

bool lm_copy_file(const char *from, const char *to, lamina_status *status) {
    enum { STEP_BYTES = 1 << 30 };
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ssize_t sent = copy < 0 ? -1 : 1;
    while (sent > 0) sent = sendfile(copy, source, NULL, STEP_BYTES);
    bool ok = (sent == 0 && fsync(copy) == 0) || lm_fail_errno(status, "cannot copy '%s' to '%s'", from, to);
    if (source >= 0) close(source);
    if (copy >= 0) close(copy);
    return ok;
}

enum { LANES = 4, CHECKSUM_WORDS = 16 * 1024 };

/* Each step is one-to-one, so a change within one word always changes the checksum. There are several lanes,
 * which the processor runs side by side. */
static bool checksum_content(int fd, uint64_t size, const char *path, uint64_t *checksum,
                             lamina_status *status) {
    uint64_t lanes[LANES] = {0};
    uint64_t *words = NULL;
    bool ok = LM_NEW(words, CHECKSUM_WORDS, status);
    for (uint64_t offset = 0; ok && offset < size; offset += CHECKSUM_WORDS * sizeof *words) {
        size_t bytes =
            size - offset < CHECKSUM_WORDS * sizeof *words ? size - offset : CHECKSUM_WORDS * sizeof *words;
        memset((char *)words + bytes, 0, CHECKSUM_WORDS * sizeof *words - bytes);
        ok = lm_read_at(fd, (char *)words, bytes, offset, path, status);
        for (size_t i = 0; i < CHECKSUM_WORDS; i += LANES) {
            for (size_t lane = 0; lane < LANES; lane++) {
                uint64_t mixed = (lanes[lane] ^ words[i + lane]) * 0x9e3779b97f4a7c15U + 1;
                lanes[lane] = mixed ^ mixed >> 29;
            }
        }
    }
    free(words);
    *checksum = lm_hash_bytes((lm_bytes){(const char *)lanes, sizeof lanes}) ^ size;
    return ok;
}

bool lm_file_checksum(const char *path, uint64_t *checksum, lamina_status *status) {
    struct stat facts;
    if (lstat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return lm_fail(status, LAMINA_CORRUPT, "'%s' is missing, or is not a plain file", path);
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0) return lm_fail_errno(status, "cannot read '%s'", path);
    bool ok = checksum_content(fd, (uint64_t)facts.st_size, path, checksum, status);
    close(fd);
    return ok;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    remove(path);
    return 0;
}

void lm_remove_tree(const char *path) {
    enum { OPEN_DIRECTORIES = 4 };
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

int64_t lm_changed_at(const char *path) {
    struct stat facts;
    return stat(path, &facts) != 0 ? 0
                                   : (int64_t)facts.st_mtim.tv_sec * 1000000 + facts.st_mtim.tv_nsec / 1000;
}
