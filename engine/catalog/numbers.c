#include "catalog/numbers.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool lm_numbers_map(const char *directory, lamina_table_id table, _Atomic int64_t **last,
                    lamina_status *status) {
    const size_t page_bytes = (size_t)getpagesize();
    const size_t per_page = page_bytes / sizeof **last;
    const off_t offset = (off_t)(table / per_page * page_bytes);
    lm_path path;
    if (!lm_path_join(&path, directory, "NUMBERS", status)) return false;
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    /* The space is reserved first, or a full disk would be a signal at the first store. */
    int problem = fd < 0 ? errno : posix_fallocate(fd, offset, (off_t)page_bytes);
    void *page = problem == 0 ? mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset) : NULL;
    if (page == MAP_FAILED) problem = errno;
    if (fd >= 0) close(fd);
    if (problem != 0) return lm_fail(status, LAMINA_IO, "cannot use '%s': %s", path.text, strerror(problem));
    *last = (_Atomic int64_t *)page + table % per_page;
    return true;
}

void lm_numbers_unmap(_Atomic int64_t *last) {
    const size_t page_bytes = (size_t)getpagesize();
    if (last != NULL) munmap((char *)last - (uintptr_t)last % page_bytes, page_bytes);
}

bool lm_numbers_take(_Atomic int64_t *last, int64_t floor, int64_t most, int64_t *number) {
    int64_t seen = atomic_load(last);
    do {
        *number = seen > floor ? seen : floor;
        if (*number >= most) return false;
        ++*number;
    } while (!atomic_compare_exchange_weak(last, &seen, *number));
    return true;
}
