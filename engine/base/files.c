#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool lm_path_join(lm_path *path, const char *directory, const char *name, lamina_status *status) {
    int size = snprintf(path->text, sizeof path->text, "%s/%s", directory, name);
    if (size >= 0 && (size_t)size < sizeof path->text) return true;
    return lm_fail(status, LAMINA_LIMIT, "the path '%.200s...' is too long", directory);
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
