#include "catalog/numbers.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool map_page(const char *directory, size_t index, _Atomic int64_t **mapped, lamina_status *status) {
    const size_t page_bytes = (size_t)getpagesize();
    const off_t offset = (off_t)(index * page_bytes);
    lm_path path;
    if (!lm_path_join(&path, directory, "NUMBERS", status)) return false;
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    /* The space is reserved first, or a full disk would be a signal at the first store. */
    int problem = fd < 0 ? errno : posix_fallocate(fd, offset, (off_t)page_bytes);
    void *page = problem == 0 ? mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset) : NULL;
    if (page == MAP_FAILED) problem = errno;
    if (fd >= 0) close(fd);
    if (problem != 0) return lm_fail(status, LAMINA_IO, "cannot use '%s': %s", path.text, strerror(problem));
    *mapped = page;
    return true;
}

/* Needs the catalog's lock. New tables have the highest ids. */
static _Atomic int64_t *find_page(const lm_catalog *catalog, size_t index) {
    for (size_t i = catalog->number_pages.count; i-- > 0;) {
        if (catalog->number_pages.items[i].index == index) return catalog->number_pages.items[i].numbers;
    }
    return NULL;
}

/* Two threads may both map a page, which does no harm. */
bool lm_numbers_map(lm_catalog *catalog, const char *directory, lm_table *table, lamina_status *status) {
    if (atomic_load(&table->last_number) != NULL) return true;
    const size_t per_page = (size_t)getpagesize() / sizeof(int64_t);
    lm_number_page page = {.index = table->id / per_page};
    lm_catalog_lock(catalog);
    page.numbers = find_page(catalog, page.index);
    lm_catalog_unlock(catalog);
    if (page.numbers == NULL) {
        if (!map_page(directory, page.index, &page.numbers, status)) return false;
        lm_catalog_lock(catalog);
        bool ok = LM_PUSH(&catalog->number_pages, page, status);
        lm_catalog_unlock(catalog);
        if (!ok) munmap((void *)page.numbers, (size_t)getpagesize());
        if (!ok) return false;
    }
    atomic_store(&table->last_number, page.numbers + table->id % per_page);
    return true;
}

void lm_numbers_unmap(lm_catalog *catalog) {
    for (size_t i = 0; i < catalog->number_pages.count; i++)
        munmap((void *)catalog->number_pages.items[i].numbers, (size_t)getpagesize());
    free(catalog->number_pages.items);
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
