/* Where an export goes. A regular file is written under another name and renamed when it is complete, so a
 * failed export leaves the old file whole. Devices, pipes and Lua's files are written directly. */
#include "core.h"
#include "fields.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int fd;
    char target[PATH_MAX];
    char draft[PATH_MAX]; /* Empty unless a file by this name is ours to rename or remove. */
} output;

static void release_output(void *object) {
    output *out = object;
    if (out->fd >= 0) close(out->fd);
    if (out->draft[0] != '\0') unlink(out->draft);
    free(out);
}

static _Noreturn void raise_errno(lua_State *L, const char *path) {
    lamina_code code = errno == ENOENT ? LAMINA_NOT_FOUND : errno == EISDIR ? LAMINA_INVALID : LAMINA_IO;
    lb_raise(L, code, "cannot write %s: %s", path, strerror(errno));
}

/* Such a path may lead to a regular file, which the shell has opened and we must not replace. */
static bool names_a_descriptor(const char *path) {
    return fnmatch("/dev/std*", path, 0) == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
           fnmatch("/proc/*/fd/*", path, 0) == 0;
}

/* These two return false with errno set. */
static bool create_draft(output *out) {
    const char *slash = strrchr(out->target, '/');
    int directory_size = slash == NULL ? 0 : (int)(slash - out->target) + 1;
    char draft[PATH_MAX];
    for (unsigned attempt = 0; out->fd < 0; attempt++) {
        int size = snprintf(draft, sizeof draft, "%.*s.lamina-export-%ld-%u", directory_size, out->target,
                            (long)getpid(), attempt);
        errno = ENAMETOOLONG;
        if (size >= PATH_MAX) return false;
        out->fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (out->fd < 0 && errno != EEXIST) return false;
    }
    memcpy(out->draft, draft, sizeof draft);
    return true;
}

static bool open_path(output *out, const char *path) {
    struct stat old;
    if (stat(path, &old) != 0) {
        return errno == ENOENT && snprintf(out->target, PATH_MAX, "%s", path) < PATH_MAX && create_draft(out);
    }
    if (!S_ISREG(old.st_mode) || names_a_descriptor(path)) {
        out->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        return out->fd >= 0;
    }
    return access(path, W_OK) == 0 && realpath(path, out->target) != NULL && create_draft(out) &&
           fchmod(out->fd, old.st_mode & ACCESSPERMS) == 0;
}

static int open_output(lua_State *L) {
    lua_settop(L, 1);
    lb_handle *handle = lb_new(L, LB_OUTPUT, 0, release_output);
    output *out = calloc(1, sizeof *out);
    if (out == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    out->fd = -1;
    handle->object = out;

    if (lua_type(L, 1) == LUA_TSTRING) {
        const char *path = lb_to_text(L, 1, "the path");
        if (!open_path(out, path)) raise_errno(L, path);
    } else {
        FILE *file = lb_to_file(L, 1);
        if (fflush(file) == 0) out->fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
        if (out->fd < 0) raise_errno(L, "the file");
    }
    return 1;
}

int lb_output_fd(lua_State *L, int index) {
    const output *out = lb_check(L, index, LB_OUTPUT);
    return out->fd;
}

static int output_finish(lua_State *L) {
    output *out = lb_check(L, 1, LB_OUTPUT);
    if (out->draft[0] == '\0') return 0;
    if (fsync(out->fd) != 0 || rename(out->draft, out->target) != 0) raise_errno(L, out->target);
    out->draft[0] = '\0';
    return 0;
}

void lb_define_output(lua_State *L) {
    static const luaL_Reg methods[] = {{"finish", output_finish}, {NULL, NULL}};
    lb_define(L, LB_OUTPUT, "output", methods);
    lua_pushcfunction(L, open_output);
    lua_setfield(L, -2, "output");
}
