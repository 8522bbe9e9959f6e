/* Finding the values in a file from lm_file_writer, which RocksDB's C API can only read once it is in a
 * store.
 *
 * The file is a table of format 5 without compression. Its footer ends with the place of the index, which has
 * the place of each block. A block is entries, the offsets of some of them (4 bytes each), and the count of
 * those offsets (4 bytes). An entry is the bytes that its key shares with the last, the size of the rest of
 * the key, the size of the value, that rest, and the value. In the index the size of the value is left out.
 */
#include "base/files.h"
#include "store/store.h"

#include <sys/stat.h>

enum { FOOTER_BYTES = 53 };

static const char WHAT[] = "a staged file";

static lm_extent take_extent(lm_parser *parser) {
    lm_extent extent = {.offset = lm_take_varint(parser)};
    extent.size = lm_take_varint(parser);
    return extent;
}

static bool read_entries(int fd, uint64_t file_size, lm_extent place, lm_buffer *block, lm_parser *entries,
                         lamina_status *status) {
    uint32_t offsets = 0;
    lm_reject(entries);
    if (place.size < sizeof offsets || place.size > file_size || place.offset > file_size - place.size)
        return true;
    if (!lm_buffer_reserve(block, place.size)) return lm_no_memory(status);
    if (!lm_read_at(fd, block->data, place.size, place.offset, WHAT, status)) return false;
    memcpy(&offsets, block->data + place.size - sizeof offsets, sizeof offsets);
    uint64_t trailer = ((uint64_t)offsets + 1) * sizeof offsets;
    if (trailer <= place.size) *entries = (lm_parser){.rest = {block->data, place.size - trailer}};
    return true;
}

static bool index_block(int fd, uint64_t file_size, lm_extent place, lm_buffer *block, lm_extents *values,
                        lamina_status *status) {
    lm_parser entries;
    if (!read_entries(fd, file_size, place, block, &entries, status)) return false;
    while (entries.rest.size > 0) {
        lm_take_varint(&entries);
        uint64_t key_size = lm_take_varint(&entries);
        uint64_t value_size = lm_take_varint(&entries);
        lm_take(&entries, key_size);
        if (entries.failed) break;
        const lm_extent value = {place.offset + (uint64_t)(entries.rest.data - block->data), value_size};
        lm_take(&entries, value_size);
        if (!LM_PUSH(values, value, status)) return false;
    }
    return lm_parser_done(&entries, WHAT, status);
}

bool lm_file_index(int fd, lm_extents *values, lamina_status *status) {
    struct stat facts;
    char footer[FOOTER_BYTES];
    if (fstat(fd, &facts) != 0) return lm_fail_errno(status, "cannot read %s", WHAT);
    uint64_t size = (uint64_t)facts.st_size;
    if (size < FOOTER_BYTES) return lm_fail(status, LAMINA_CORRUPT, "%s is damaged", WHAT);
    if (!lm_read_at(fd, footer, FOOTER_BYTES, size - FOOTER_BYTES, WHAT, status)) return false;
    lm_parser places = {.rest = {footer, FOOTER_BYTES}};
    lm_take_byte(&places); /* The kind of checksum, */
    take_extent(&places);  /* and the place of the table's properties. */

    lm_buffer index = {0};
    lm_buffer block = {0};
    lm_parser entries;
    bool ok = read_entries(fd, size, take_extent(&places), &index, &entries, status);
    while (ok && entries.rest.size > 0) {
        lm_take_varint(&entries);
        lm_take_sized(&entries);
        ok = index_block(fd, size, take_extent(&entries), &block, values, status);
    }
    ok = ok && lm_parser_done(&entries, WHAT, status);
    lm_buffer_free(&index);
    lm_buffer_free(&block);
    return ok;
}
