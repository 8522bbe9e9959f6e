#include "part/stash.h"

#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_MEMORY_BYTES = 256 * 1024 };

static const char WHAT[] = "a part in the staging directory";

bool lm_stash_create(lm_stash **stash, lamina_status *status) {
    if (!LM_NEW(*stash, 1, status)) return false;
    (*stash)->fd = -1;
    return true;
}

bool lm_stash_open_segment(const char *path, uint64_t count, lm_stash **stash, lamina_status *status) {
    if (!lm_stash_create(stash, status)) return false;
    lm_stash *made = *stash;
    made->is_segment = true;
    made->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if ((made->fd >= 0 || lm_fail_errno(status, "cannot read '%s'", path)) &&
        lm_file_index(made->fd, &made->chunks, status) &&
        (made->chunks.count == count ||
         lm_fail(status, LAMINA_CORRUPT, "the staged file '%s' is damaged", path))) {
        return true;
    }
    lm_stash_free(made);
    *stash = NULL;
    return false;
}

void lm_stash_free(lm_stash *stash) {
    if (stash == NULL) return;
    if (stash->fd >= 0) close(stash->fd);
    lm_buffer_free(&stash->bytes);
    free(stash->chunks.items);
    free(stash);
}

static bool move_to_file(lm_stash *stash, const char *directory, lamina_status *status) {
    bool ok = lm_scratch_file(directory, &stash->fd, status) &&
              lm_write_at(stash->fd, lm_buffer_bytes(&stash->bytes), 0, WHAT, status);
    lm_buffer_free(&stash->bytes);
    return ok;
}

bool lm_stash_add(lm_stash *stash, const char *directory, lm_bytes chunk, lamina_status *status) {
    const lm_extent *last = stash->chunks.count == 0 ? NULL : &stash->chunks.items[stash->chunks.count - 1];
    const lm_extent place = {last == NULL ? 0 : last->offset + last->size, chunk.size};
    if (!LM_PUSH(&stash->chunks, place, status)) return false;
    if (stash->fd < 0 && place.offset + place.size <= MAX_MEMORY_BYTES) {
        lm_put(&stash->bytes, chunk.data, chunk.size);
        return lm_buffer_ok(&stash->bytes, status);
    }
    return (stash->fd >= 0 || move_to_file(stash, directory, status)) &&
           lm_write_at(stash->fd, chunk, place.offset, WHAT, status);
}

bool lm_stash_read(const lm_stash *stash, uint64_t ordinal, lm_buffer *chunk, lamina_status *status) {
    lm_assert(ordinal < stash->chunks.count);
    const lm_extent place = stash->chunks.items[ordinal];
    lm_buffer_clear(chunk);
    if (place.size == 0) return true;
    if (!lm_buffer_reserve(chunk, place.size)) return lm_no_memory(status);
    chunk->size = place.size;
    if (stash->fd >= 0) return lm_read_at(stash->fd, chunk->data, place.size, place.offset, WHAT, status);
    memcpy(chunk->data, stash->bytes.data + place.offset, place.size);
    return true;
}
