#include "store/journal.h"

#include "base/clock.h"
#include "base/files.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_BYTES = 4096, RING_BYTES = 4 * 1024 * 1024, READER_PLACES = 500 };

/* The holder asks this often whether anybody follows. */
enum { CENSUS_MICROSECONDS = 4000 };

typedef struct {
    _Atomic uint64_t published; /* Its lower half is also a futex. */
    _Atomic uint64_t alarms;
    _Atomic uint64_t start;
    _Atomic uint64_t readers[READER_PLACES]; /* Each a version plus 1, or 0. */
} header;

_Static_assert(sizeof(header) <= HEADER_BYTES, "the header fits its page");

/* Only the header is mapped. The ring is read and written by system calls, which report a full disk. */
struct lm_journal {
    int fd;
    header *shared;  /* Once set, the address stays. */
    uint64_t signal; /* The number under which a holder keeps this file. */

    /* The rest is the holder's. */
    int signals_fd;
    _Atomic uint64_t head;
    atomic_bool followed;
    int64_t counted_at;
    bool ring_is_used;
    lm_buffer entry;
};

/* It differs between machines, which share no memory, between releases, and for a file that was replaced. */
static uint64_t signal_for(ino_t inode) {
    char boot[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool known = fd >= 0 && read(fd, boot, sizeof boot - 1) > 0;
    if (fd >= 0) close(fd);
    uint64_t machine = known ? lm_hash_bytes(lm_bytes_of(boot)) : (uint64_t)lm_clock_now();
    return lm_hash_integer(machine ^ lm_hash_bytes(lm_bytes_of(LM_PROTOCOL)) ^ inode) >>
           (64 - LM_SHORT_SIGNAL_BITS);
}

static int open_file(const char *root, int flags) {
    lm_path path;
    lamina_status ignored;
    if (!lm_path_join(&path, root, "JOURNAL", &ignored)) return -1;
    return open(path.text, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
}

/* Takes over the descriptor. */
static bool map(lm_journal *journal, int fd, int protection) {
    struct stat facts;
    void *page = MAP_FAILED;
    if (fstat(fd, &facts) == 0 && facts.st_size >= HEADER_BYTES) {
        int flags = journal->shared == NULL ? MAP_SHARED : MAP_SHARED | MAP_FIXED;
        page = mmap(journal->shared, HEADER_BYTES, protection, flags, fd, 0);
    }
    if (page == MAP_FAILED) {
        close(fd);
        return false;
    }
    if (journal->fd >= 0) close(journal->fd);
    if (journal->shared == NULL) journal->shared = page;
    journal->fd = fd;
    journal->signal = signal_for(facts.st_ino);
    return true;
}

bool lm_journal_create(lm_journal **journal, lamina_status *status) {
    if (!LM_NEW(*journal, 1, status)) return false;
    (*journal)->fd = (*journal)->signals_fd = -1;
    return true;
}

void lm_journal_close(lm_journal *journal) {
    if (journal == NULL) return;
    if (journal->signals_fd >= 0) {
        lm_signal_lower(journal->signals_fd, LM_JOURNAL, journal->signal);
        lm_journal_break(journal);
    }
    if (journal->shared != NULL) munmap(journal->shared, HEADER_BYTES);
    if (journal->fd >= 0) close(journal->fd);
    lm_buffer_free(&journal->entry);
    free(journal);
}

/* ---- The holder -------------------------------------------------------------------------------------- */

/* Each holder uses the same file, which followers have mapped. Its positions start far from the last one's.
 */
lm_journal *lm_journal_start(const char *root, int signals_fd) {
    static const char BLANK[HEADER_BYTES];
    lm_journal *journal = NULL;
    lamina_status ignored;
    if (!lm_journal_create(&journal, &ignored)) return NULL;
    int fd = open_file(root, O_RDWR | O_CREAT);
    if (fd >= 0) lm_write_at(fd, (lm_bytes){BLANK, sizeof BLANK}, 0, "the journal", &ignored);
    if (fd < 0 || !map(journal, fd, PROT_READ | PROT_WRITE)) {
        lm_journal_close(journal);
        return NULL;
    }
    journal->signals_fd = signals_fd;
    journal->ring_is_used = true;
    atomic_store(&journal->head, lm_hash_integer((uint64_t)lm_clock_now()) >> 2);
    lm_journal_break(journal);
    lm_signal_raise(signals_fd, LM_JOURNAL, journal->signal, &ignored);
    return journal;
}

uint64_t lm_journal_head(const lm_journal *journal) {
    return journal == NULL ? 0 : atomic_load(&journal->head);
}

void lm_journal_publish(lm_journal *journal, uint64_t position) {
    if (journal == NULL) return;
    _Atomic uint64_t *published = &journal->shared->published;
    uint64_t known = atomic_load(published);
    while (known < position && !atomic_compare_exchange_weak(published, &known, position)) continue;
    if (known < position && atomic_load(&journal->followed))
        syscall(SYS_futex, published, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

/* A gap is published at once, since a follower syncs what it finds in the store's files itself. Nobody can
 * read the ring any more, so it is emptied: it keeps no copy of what the store has deleted. */
void lm_journal_break(lm_journal *journal) {
    if (journal == NULL) return;
    uint64_t next = atomic_load(&journal->head) + 1;
    if (journal->ring_is_used) next += RING_BYTES - next % RING_BYTES;
    atomic_store(&journal->shared->start, next);
    if (journal->ring_is_used && ftruncate(journal->fd, HEADER_BYTES) == 0) journal->ring_is_used = false;
    atomic_store(&journal->head, next);
    lm_journal_publish(journal, next);
}

static bool is_followed(lm_journal *journal) {
    int64_t now = lm_clock_coarse();
    if (now - journal->counted_at >= CENSUS_MICROSECONDS) {
        journal->counted_at = now;
        atomic_store(&journal->followed, lm_signal_raised(journal->signals_fd, LM_FOLLOWING, 0));
    }
    return atomic_load(&journal->followed);
}

/* How many of `size` bytes from a position on lie before the end of the ring. */
static size_t before_the_end(uint64_t position, size_t size) {
    size_t room = RING_BYTES - position % RING_BYTES;
    return size < room ? size : room;
}

static bool write_ring(lm_journal *journal, uint64_t position, lm_bytes bytes) {
    lamina_status ignored;
    size_t first = before_the_end(position, bytes.size);
    uint64_t end = position + bytes.size;
    /* A follower that is reading what this overwrites finds out from `start`. */
    if (end - atomic_load(&journal->shared->start) > RING_BYTES)
        atomic_store(&journal->shared->start, end - RING_BYTES);
    journal->ring_is_used = true;
    return lm_write_at(journal->fd, (lm_bytes){bytes.data, first}, HEADER_BYTES + position % RING_BYTES, "",
                       &ignored) &&
           lm_write_at(journal->fd, (lm_bytes){bytes.data + first, bytes.size - first}, HEADER_BYTES, "",
                       &ignored);
}

void lm_journal_append(lm_journal *journal, lm_bytes batch) {
    if (journal == NULL) return;
    if (batch.size <= RING_BYTES / 2 && is_followed(journal)) {
        uint64_t head = atomic_load(&journal->head);
        lm_buffer_clear(&journal->entry);
        lm_put_sized(&journal->entry, batch);
        if (!journal->entry.failed && write_ring(journal, head, lm_buffer_bytes(&journal->entry))) {
            atomic_store(&journal->head, head + journal->entry.size);
            return;
        }
    }
    lm_journal_break(journal);
}

unsigned lm_journal_add_reader(lm_journal *journal, uint64_t version) {
    for (unsigned i = 0; journal != NULL && i < READER_PLACES; i++) {
        uint64_t vacant = 0;
        if (atomic_compare_exchange_strong(&journal->shared->readers[i], &vacant, version + 1)) return i + 1;
    }
    return 0;
}

void lm_journal_remove_reader(lm_journal *journal, unsigned place) {
    if (place != 0) atomic_store(&journal->shared->readers[place - 1], 0);
}

/* ---- A follower -------------------------------------------------------------------------------------- */

bool lm_journal_is_kept(lm_journal *journal, const char *root, int signals_fd) {
    uint64_t raised = lm_signal_least(signals_fd, LM_JOURNAL);
    if (raised == UINT64_MAX) return false;
    if (journal->shared != NULL && raised == journal->signal) return true;
    int fd = open_file(root, O_RDONLY);
    return fd >= 0 && map(journal, fd, PROT_READ) && raised == journal->signal;
}

lm_journal_mark lm_journal_published(const lm_journal *journal) {
    return (lm_journal_mark){atomic_load(&journal->shared->published), atomic_load(&journal->shared->alarms)};
}

bool lm_journal_read(const lm_journal *journal, uint64_t from, uint64_t until, lm_buffer *batches) {
    lamina_status ignored;
    lm_buffer_clear(batches);
    if (until <= from || until - from > RING_BYTES || from < atomic_load(&journal->shared->start))
        return false;
    size_t size = until - from;
    size_t first = before_the_end(from, size);
    if (!lm_buffer_reserve(batches, size) ||
        !lm_read_at(journal->fd, batches->data, first, HEADER_BYTES + from % RING_BYTES, "", &ignored) ||
        !lm_read_at(journal->fd, batches->data + first, size - first, HEADER_BYTES, "", &ignored)) {
        return false;
    }
    batches->size = size;
    /* Meanwhile the holder may have overwritten them, or another may have started the journal again. */
    uint64_t start = atomic_load(&journal->shared->start);
    return start != 0 && from - start <= RING_BYTES;
}

void lm_journal_wait(const lm_journal *journal, uint64_t position, int64_t microseconds) {
    const struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    syscall(SYS_futex, &journal->shared->published, FUTEX_WAIT, (uint32_t)position, &time, NULL, 0);
}

bool lm_journal_list_readers(const lm_journal *journal, lm_versions *versions, lamina_status *status) {
    for (size_t i = 0; i < READER_PLACES; i++) {
        uint64_t reader = atomic_load(&journal->shared->readers[i]);
        if (reader != 0 && !LM_PUSH(versions, reader - 1, status)) return false;
    }
    return true;
}

void lm_journal_raise_alarm(const char *root) {
    const int64_t now = lm_clock_now();
    lamina_status ignored;
    int fd = open_file(root, O_WRONLY);
    if (fd < 0) return;
    lm_write_at(fd, (lm_bytes){(const char *)&now, sizeof now}, offsetof(header, alarms), "", &ignored);
    close(fd);
}
