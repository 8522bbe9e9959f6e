#include "store/signals.h"

#include "base/files.h"
#include "store/process.h"

#include <errno.h>
#include <fcntl.h>

bool lm_signals_open(const char *root, bool for_claims, int *fd, lamina_status *status) {
    lm_path path;
    if (!lm_path_join(&path, root, "FORMAT", status)) return false;
    *fd = LM_UNSHARED(open(path.text, (for_claims ? O_RDWR : O_RDONLY) | O_CLOEXEC));
    return *fd >= 0 || lm_fail_errno(status, "cannot open '%s'", path.text);
}

static off_t size_of_range(lm_signal signal) {
    return (off_t)1 << (signal < LM_FOLLOWING ? LM_SIGNAL_BITS : LM_SHORT_SIGNAL_BITS);
}

static off_t start_of_range(lm_signal signal) {
    if (signal < LM_FOLLOWING) return signal * size_of_range(signal);
    return ((off_t)(LM_WRITER + 1) << LM_SIGNAL_BITS) + (signal - LM_FOLLOWING) * size_of_range(signal);
}

static struct flock byte_of(lm_signal signal, uint64_t number, short type) {
    lm_assert(number < (uint64_t)size_of_range(signal));
    return (struct flock){.l_type = type, .l_start = start_of_range(signal) + (off_t)number, .l_len = 1};
}

bool lm_signal_raise(int fd, lm_signal signal, uint64_t number, lamina_status *status) {
    struct flock lock = byte_of(signal, number, F_RDLCK);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0 || lm_fail_errno(status, "cannot lock the FORMAT file");
}

void lm_signal_lower(int fd, lm_signal signal, uint64_t number) {
    struct flock lock = byte_of(signal, number, F_UNLCK);
    fcntl(fd, F_OFD_SETLK, &lock);
}

void lm_signal_lower_up_to(int fd, lm_signal signal, uint64_t last) {
    struct flock lock = byte_of(signal, 0, F_UNLCK);
    lock.l_len = byte_of(signal, last, F_UNLCK).l_start - lock.l_start + 1;
    fcntl(fd, F_OFD_SETLK, &lock);
}

bool lm_signal_raised(int fd, lm_signal signal, uint64_t number) {
    struct flock lock = byte_of(signal, number, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

uint64_t lm_signal_least_within(int fd, lm_signal signal, uint64_t first, uint64_t until) {
    uint64_t least = UINT64_MAX;
    while (first < until) {
        struct flock lock = byte_of(signal, first, F_WRLCK);
        const off_t start = lock.l_start;
        lock.l_len = (off_t)(until - first);
        /* A lock on the whole file is some other program's. */
        if (fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK || lock.l_len == 0) break;
        if (lock.l_start < start) break;
        least = until = first + (uint64_t)(lock.l_start - start);
    }
    return least;
}

uint64_t lm_signal_least(int fd, lm_signal signal) {
    return lm_signal_least_within(fd, signal, 0, (uint64_t)size_of_range(signal));
}

bool lm_signal_claim(int fd, lm_signal signal, uint64_t number, bool *claimed, lamina_status *status) {
    struct flock lock = byte_of(signal, number, F_WRLCK);
    *claimed = fcntl(fd, F_OFD_SETLK, &lock) == 0;
    return *claimed || errno == EAGAIN || errno == EACCES ||
           lm_fail_errno(status, "cannot lock the FORMAT file");
}

typedef struct {
    off_t first;
    off_t until;
} stretch;

/* The system names one lock of a stretch, any one, so each splits its stretch in two. */
bool lm_list_leases(int fd, lm_versions *versions, lamina_status *status) {
    const off_t base = (off_t)LM_LEASE << LM_SIGNAL_BITS;
    const stretch all = {base, base + ((off_t)1 << LM_SIGNAL_BITS)};
    LM_LIST(stretch) unsearched = {0};
    bool ok = LM_PUSH(&unsearched, all, status);
    while (ok && unsearched.count > 0) {
        stretch next = unsearched.items[--unsearched.count];
        struct flock lock = {.l_type = F_WRLCK, .l_start = next.first, .l_len = next.until - next.first};
        if (next.first >= next.until) continue;
        ok = fcntl(fd, F_OFD_GETLK, &lock) == 0 || lm_fail_errno(status, "cannot list the readers");
        /* A lock on the whole file is some other program's. */
        if (!ok || lock.l_type == F_UNLCK || lock.l_start < base || lock.l_len == 0) continue;
        const stretch before = {next.first, lock.l_start};
        const stretch after = {lock.l_start + lock.l_len, next.until};
        ok = LM_PUSH(versions, (uint64_t)(lock.l_start - base) >> LM_LEASE_BITS, status) &&
             LM_PUSH(&unsearched, before, status) && LM_PUSH(&unsearched, after, status);
    }
    free(unsearched.items);
    return ok;
}
