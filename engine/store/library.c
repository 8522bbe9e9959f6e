/* A second copy of RocksDB, for a forked child.
 *
 * RocksDB keeps its thread pools, its timer and its list of locked files in statics, and cannot be told to
 * make them again. In a child they describe threads that do not exist, so its first flush would never end.
 * The loader gives a file that it has loaded no second set of statics, so it is given a copy of the file. */
#include "store/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define AS_LINKED(name) .name = rocksdb_##name,
lm_rocks_functions lm_rocks = {LM_ROCKS_FUNCTIONS(AS_LINKED)};

/* Makes the copy use its own symbols, where it would otherwise find the original's first. The entry that
 * says so takes the place of the library's name, which the copy must not answer to. */
static void bind_to_itself(char *image) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)image;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(image + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type != PT_DYNAMIC) continue;
        for (ElfW(Dyn) *entry = (ElfW(Dyn) *)(image + segments[i].p_offset); entry->d_tag != DT_NULL;
             entry++) {
            if (entry->d_tag == DT_SONAME) *entry = (ElfW(Dyn)){.d_tag = DT_SYMBOLIC};
        }
    }
}

static bool write_copy(int fd, lamina_status *status) {
    Dl_info original;
    lm_buffer image = {0};
    if (dladdr((void *)rocksdb_close, &original) == 0)
        return lm_fail(status, LAMINA_IO, "its file is unknown");
    bool ok = lm_read_file(original.dli_fname, &image, status);
    if (ok) bind_to_itself(image.data);
    ok = ok && lm_write_at(fd, lm_buffer_bytes(&image), 0, "its copy", status);
    lm_buffer_free(&image);
    return ok;
}

/* Some builds, Debian's among them, register flags with gflags as they are loaded, and gflags ends a process
 * that registers one twice. */
static void forget_flags(void) {
    Dl_info original;
    if (dladdr((void *)lm_rocks.close, &original) == 0) return;
    void *library = dlopen(original.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library == NULL) return;
    void (*shut_down)(void) = dlsym(library, "_ZN6google24ShutDownCommandLineFlagsEv");
    if (shut_down == NULL) shut_down = dlsym(library, "_ZN6gflags24ShutDownCommandLineFlagsEv");
    if (shut_down != NULL) shut_down();
    dlclose(library);
}

static bool load_copy(int fd, lamina_status *status) {
    char path[64];
    forget_flags();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) return lm_fail(status, LAMINA_IO, "%s", dlerror());
#define FROM_THE_COPY(name) .name = dlsym(library, "rocksdb_" #name),
    lm_rocks = (lm_rocks_functions){LM_ROCKS_FUNCTIONS(FROM_THE_COPY)};
    return true;
}

/* The descriptor stays open, so that a grandchild's copy gets another path than this one. */
bool lm_rocks_load_afresh(lamina_status *status) {
    int fd = memfd_create("rocksdb", MFD_CLOEXEC);
    if (fd < 0) return lm_fail_errno(status, "cannot load RocksDB again in a forked child");
    if (write_copy(fd, status) && load_copy(fd, status)) return true;
    close(fd);
    return lm_fail_in(status, "cannot load RocksDB again in a forked child");
}
