#include "base/sorter.h"

#include "base/files.h"

#include <unistd.h>

enum { MEMORY_BYTES = 32 * 1024 * 1024, TRANSFER_BYTES = 64 * 1024 };

static const char SCRATCH[] = "a scratch file in the staging directory";

/* Comes before each record's key and payload, in memory and on disk. */
typedef struct {
    uint32_t key_size;
    uint32_t payload_size;
} record_header;

struct lm_run {
    uint64_t offset; /* What is still in the file. */
    uint64_t end;
    lm_buffer window;
    size_t window_used;
    lm_record record;
    uint64_t words[2];       /* The start of its key, padded with zeros. */
    uint64_t payload_offset; /* Of a payload that has been left in the file, or 0. */
};

static size_t stored_size(const char *stored) {
    record_header header;
    memcpy(&header, stored, sizeof header);
    return sizeof header + header.key_size + header.payload_size;
}

static lm_record record_at(const char *stored) {
    record_header header;
    memcpy(&header, stored, sizeof header);
    const char *key = stored + sizeof header;
    return (lm_record){{key, header.key_size}, {key + header.key_size, header.payload_size}};
}

static bool sort_entries(lm_sorter *sorter, lamina_status *status) {
    if (!sorter->out_of_order) return true;
    const char *keys = sorter->records.data + sizeof(record_header);
    sorter->out_of_order = !lm_radix_sort(sorter->entries.items, sorter->entries.count, keys, status);
    return !sorter->out_of_order;
}

/* Sorted entries visit their records at random, so this asks for one that comes soon. */
static const char *stored_at(const lm_sorter *sorter, size_t entry) {
    enum { AHEAD = 16 };
    if (entry + AHEAD < sorter->entries.count) {
        const char *later = sorter->records.data + sorter->entries.items[entry + AHEAD].offset;
        __builtin_prefetch(later);
        __builtin_prefetch(later + sizeof(record_header) + sorter->entries.items[entry + AHEAD].size);
    }
    return sorter->records.data + sorter->entries.items[entry].offset;
}

static bool append_to_file(lm_sorter *sorter, lm_buffer *bytes, lamina_status *status) {
    bool ok = lm_buffer_ok(bytes, status) &&
              lm_write_at(sorter->fd, lm_buffer_bytes(bytes), sorter->file_size, SCRATCH, status);
    sorter->file_size += bytes->size;
    lm_buffer_clear(bytes);
    return ok;
}

static bool write_entries(lm_sorter *sorter, lamina_status *status) {
    if (!sorter->out_of_order) return append_to_file(sorter, &sorter->records, status);
    if (!sort_entries(sorter, status)) return false;
    lm_buffer pending = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < sorter->entries.count; i++) {
        const char *stored = stored_at(sorter, i);
        lm_put(&pending, stored, stored_size(stored));
        if (pending.size >= TRANSFER_BYTES) ok = append_to_file(sorter, &pending, status);
    }
    ok = ok && append_to_file(sorter, &pending, status);
    lm_buffer_free(&pending);
    return ok;
}

static bool spill(lm_sorter *sorter, lamina_status *status) {
    bool first = sorter->runs.capacity == 0;
    if (!LM_RESERVE(&sorter->runs, 1, status)) return false;
    if (first && !lm_scratch_file(sorter->directory, &sorter->fd, status)) return false;
    uint64_t start = sorter->file_size;
    if (!write_entries(sorter, status)) return false;
    sorter->runs.items[sorter->runs.count++] = (struct lm_run){.offset = start, .end = sorter->file_size};
    lm_buffer_clear(&sorter->records);
    sorter->entries.count = 0;
    return true;
}

bool lm_sorter_add(lm_sorter *sorter, lm_bytes key, lm_bytes payload, lamina_status *status) {
    size_t held = sorter->records.size + sorter->entries.count * sizeof *sorter->entries.items;
    if (held >= MEMORY_BYTES && !spill(sorter, status)) return false;

    const lm_radix_entry entry = {.offset = (uint32_t)sorter->records.size, .size = (uint32_t)key.size};
    const record_header header = {(uint32_t)key.size, (uint32_t)payload.size};
    lm_put(&sorter->records, &header, sizeof header);
    lm_put(&sorter->records, key.data, key.size);
    lm_put(&sorter->records, payload.data, payload.size);
    if (!lm_buffer_ok(&sorter->records, status)) return false;
    if (!sorter->out_of_order && sorter->entries.count > 0) {
        const char *last = stored_at(sorter, sorter->entries.count - 1);
        sorter->out_of_order = lm_keys_compare(record_at(last).key, key) > 0;
    }
    return LM_PUSH(&sorter->entries, entry, status);
}

bool lm_sorter_expect(lm_sorter *sorter, uint64_t count, lamina_status *status) {
    const size_t held = sorter->entries.count;
    if (held == 0 || count <= held) return true;
    const size_t each = sorter->records.size / held + 1;
    const size_t most = MEMORY_BYTES / (each + sizeof *sorter->entries.items) + 1;
    const size_t room = count < most ? count : most;
    const size_t more = room + room / 8; /* Later records may be longer, or shorter and so more. */
    return LM_RESERVE(&sorter->entries, more, status) &&
           (lm_buffer_reserve(&sorter->records, more * each) || lm_no_memory(status));
}

/* Makes the run's window hold at least `size` unread bytes. */
static bool fill_window(const lm_sorter *sorter, struct lm_run *run, size_t size, lamina_status *status) {
    size_t unread = run->window.size - run->window_used;
    if (unread >= size) return true;
    if (unread > 0) memmove(run->window.data, run->window.data + run->window_used, unread);
    run->window.size = unread;
    run->window_used = 0;

    size_t wanted = size - unread < TRANSFER_BYTES ? TRANSFER_BYTES : size - unread;
    if (wanted > run->end - run->offset) wanted = run->end - run->offset;
    if (unread + wanted < size) return lm_fail(status, LAMINA_IO, "%s is damaged", SCRATCH);
    if (!lm_buffer_reserve(&run->window, wanted)) return lm_no_memory(status);
    if (!lm_read_at(sorter->fd, run->window.data + unread, wanted, run->offset, SCRATCH, status))
        return false;
    run->window.size += wanted;
    run->offset += wanted;
    return true;
}

/* A long payload waits in the file for its turn, or every run would hold one in memory at once. */
static bool read_record(const lm_sorter *sorter, struct lm_run *run, lamina_status *status) {
    record_header header;
    if (!fill_window(sorter, run, sizeof header, status)) return false;
    memcpy(&header, run->window.data + run->window_used, sizeof header);
    bool waits = header.payload_size > TRANSFER_BYTES;
    size_t size = sizeof header + header.key_size + (waits ? 0 : header.payload_size);
    if (!fill_window(sorter, run, size, status)) return false;
    run->record = record_at(run->window.data + run->window_used);
    const lm_bytes key = run->record.key;
    const size_t word = sizeof *run->words;
    run->words[0] = lm_bytes_head(key);
    run->words[1] = key.size > word ? lm_bytes_head((lm_bytes){key.data + word, key.size - word}) : 0;
    run->window_used += size;
    run->payload_offset = 0;
    if (!waits) return true;
    run->payload_offset = run->offset - (run->window.size - run->window_used);
    run->offset = run->payload_offset + header.payload_size;
    run->window.size = run->window_used;
    return true;
}

static bool take_record(lm_sorter *sorter, const struct lm_run *run, lm_record *record,
                        lamina_status *status) {
    *record = run->record;
    if (run->payload_offset == 0) return true;
    if (!lm_buffer_reserve(&sorter->records, record->payload.size)) return lm_no_memory(status);
    record->payload.data = sorter->records.data;
    return lm_read_at(sorter->fd, sorter->records.data, record->payload.size, run->payload_offset, SCRATCH,
                      status);
}

/* The keys at the heads of the runs are close, so they often agree in their first word. */
static bool comes_before(const struct lm_run *left, const struct lm_run *right) {
    if (left->words[0] != right->words[0]) return left->words[0] < right->words[0];
    if (left->words[1] != right->words[1]) return left->words[1] < right->words[1];
    int order = lm_bytes_compare(left->record.key, right->record.key);
    return order != 0 ? order < 0 : left->end < right->end;
}

static void sift_down(lm_sorter *sorter, size_t at) {
    struct lm_run *heap = sorter->runs.items;
    for (size_t child = 2 * at + 1; child < sorter->runs.count; child = 2 * at + 1) {
        if (child + 1 < sorter->runs.count && comes_before(&heap[child + 1], &heap[child])) child++;
        if (!comes_before(&heap[child], &heap[at])) return;
        struct lm_run lower = heap[at];
        heap[at] = heap[child];
        heap[child] = lower;
        at = child;
    }
}

static void free_entries(lm_sorter *sorter) {
    lm_buffer_free(&sorter->records);
    free(sorter->entries.items);
    memset(&sorter->entries, 0, sizeof sorter->entries);
}

bool lm_sorter_sort(lm_sorter *sorter, lamina_status *status) {
    if (sorter->runs.count == 0) return sort_entries(sorter, status);
    if (sorter->entries.count > 0 && !spill(sorter, status)) return false;
    free_entries(sorter);
    for (size_t i = 0; i < sorter->runs.count; i++) {
        if (!read_record(sorter, &sorter->runs.items[i], status)) return false;
    }
    for (size_t i = sorter->runs.count; i-- > 0;) sift_down(sorter, i);
    return true;
}

static bool advance_top_run(lm_sorter *sorter, lamina_status *status) {
    struct lm_run *top = &sorter->runs.items[0];
    if (top->offset == top->end && top->window_used == top->window.size) {
        lm_buffer_free(&top->window);
        *top = sorter->runs.items[--sorter->runs.count];
    } else if (!read_record(sorter, top, status)) {
        return false;
    }
    sift_down(sorter, 0);
    return true;
}

bool lm_sorter_next(lm_sorter *sorter, lm_record *record, bool *found, lamina_status *status) {
    if (sorter->next_entry < sorter->entries.count) {
        *record = record_at(stored_at(sorter, sorter->next_entry++));
        *found = true;
        return true;
    }
    if (sorter->top_was_read && !advance_top_run(sorter, status)) return false;
    *found = sorter->runs.count > 0;
    sorter->top_was_read = *found;
    return !*found || take_record(sorter, &sorter->runs.items[0], record, status);
}

void lm_sorter_free(lm_sorter *sorter) {
    free_entries(sorter);
    for (size_t i = 0; i < sorter->runs.count; i++) lm_buffer_free(&sorter->runs.items[i].window);
    if (sorter->runs.capacity > 0 && sorter->fd >= 0) close(sorter->fd);
    free(sorter->runs.items);
    *sorter = (lm_sorter){.directory = sorter->directory};
}
