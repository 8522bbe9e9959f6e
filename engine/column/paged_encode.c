/* Writing the chunk that column/paged.h lays out. */
#include "column/paged.h"
#include "column/sequence.h"

#include <lz4.h>

enum {
    /* A page of this size expands in about the time that it takes to find. */
    PAGE_BYTES = 512,
    /* The primer is not compressed, and LZ4's table has no room to remember a longer one. */
    TEXT_BYTES_PER_PRIMER_BYTE = 32,
    MAX_PRIMER_BYTES = 16 * 1024,
    MIN_TEXT_BYTES_PER_LEADER_BYTE = 16,
    /* Text that repeats is read again and again, so that more of it is worth keeping decoded. */
    LEAST_DISTINCT_TEXT_BYTES = 16 * 1024,
    LEAST_REPEATING_TEXT_BYTES = 64 * 1024
};

void lm_pieces_free(lm_pieces *pieces) {
    lm_buffer_free(&pieces->bytes);
    free(pieces->ends.items);
    *pieces = (lm_pieces){0};
}

bool lm_worth_paging(const lm_loose_column *column) {
    bool repeats = column->entry_count <= column->count / 2;
    return column->text.size >= (repeats ? LEAST_REPEATING_TEXT_BYTES : LEAST_DISTINCT_TEXT_BYTES);
}

typedef struct {
    const lm_loose_column *column;
    uint32_t next_entry;
    const char *next_text;
} entry_cursor;

static lm_bytes take_entry(entry_cursor *cursor) {
    const lm_bytes entry = {cursor->next_text, (size_t)cursor->column->entry_sizes[cursor->next_entry++]};
    cursor->next_text += entry.size;
    return entry;
}

/* False, and the primer is left empty, if they would take too much room. */
static bool try_leaders(const lm_loose_column *column, uint32_t page_entries, lm_buffer *primer) {
    size_t most = column->text.size / MIN_TEXT_BYTES_PER_LEADER_BYTE;
    if (most > MAX_PRIMER_BYTES) most = MAX_PRIMER_BYTES;
    for (entry_cursor cursor = {column, 0, column->text.data}; cursor.next_entry < column->entry_count;) {
        bool leads = cursor.next_entry % page_entries == 0;
        const lm_bytes entry = take_entry(&cursor);
        if (leads && primer->size + entry.size > most) {
            primer->size = 0;
            return false;
        }
        if (leads) lm_put_sized(primer, entry);
    }
    return true;
}

/* It is how the first pages start, which then take next to no room themselves. */
static void make_primer(const lm_loose_column *column, lm_buffer *primer) {
    size_t wanted = column->text.size / TEXT_BYTES_PER_PRIMER_BYTE;
    if (wanted > MAX_PRIMER_BYTES) wanted = MAX_PRIMER_BYTES;
    entry_cursor cursor = {column, 0, column->text.data};
    while (primer->size < wanted && !primer->failed) {
        const lm_bytes entry = take_entry(&cursor);
        size_t room = wanted - primer->size;
        lm_put_varint(primer, entry.size);
        lm_put(primer, entry.data, entry.size < room ? entry.size : room);
    }
}

static bool put_page(const LZ4_stream_t *primed, const lm_buffer *page, lm_buffer *pages,
                     lamina_status *status) {
    if (!lm_buffer_ok(page, status)) return false;
    lm_assert(page->size <= LZ4_MAX_INPUT_SIZE);
    int bound = LZ4_compressBound((int)page->size);
    lm_put_varint(pages, page->size);
    if (!lm_buffer_reserve(pages, (size_t)bound)) return lm_no_memory(status);
    LZ4_stream_t stream = *primed; /* A copy is far quicker than loading the primer again. */
    int size =
        LZ4_compress_fast_continue(&stream, page->data, pages->data + pages->size, (int)page->size, bound, 1);
    lm_assert(size > 0);
    pages->size += (size_t)size;
    return true;
}

/* Leaves the pages that fill no piece after the last one. */
static bool put_pages(const lm_loose_column *column, uint32_t page_entries, lm_bytes primer,
                      lm_pieces *pieces, int64_t *sizes, lamina_status *status) {
    LZ4_stream_t primed;
    LZ4_initStream(&primed, sizeof primed);
    LZ4_loadDict(&primed, primer.data, (int)primer.size);
    lm_buffer *pages = &pieces->bytes;
    lm_buffer page = {0};
    entry_cursor cursor = {column, 0, column->text.data};
    bool ok = true;
    for (size_t piece_start = 0; ok && cursor.next_entry < column->entry_count; sizes++) {
        lm_buffer_clear(&page);
        for (uint32_t i = 0; i < page_entries && cursor.next_entry < column->entry_count; i++)
            lm_put_sized(&page, take_entry(&cursor));
        size_t start = pages->size;
        ok = put_page(&primed, &page, pages, status);
        *sizes = (int64_t)(pages->size - start);
        if (!ok || pages->size - piece_start < LM_PIECE_BYTES) continue;
        piece_start = pages->size;
        ok = LM_PUSH(&pieces->ends, piece_start, status);
    }
    lm_buffer_free(&page);
    return ok;
}

static void put_rows(lm_loose_column *column, bool has_leaders, lm_buffer *chunk) {
    const uint32_t distance = 0;
    lm_put_byte(chunk, LM_CHUNK_PAGED | (column->nulls != NULL ? LM_CHUNK_HAS_NULLS : 0) |
                           (has_leaders ? LM_CHUNK_HAS_LEADERS : 0));
    lm_put(chunk, &distance, sizeof distance);
    lm_put_nulls(chunk, column);
    lm_put_varint(chunk, column->entry_count);
    if (column->entry_count < column->count) {
        lm_put_sequence(chunk, column->numbers, column->count);
        return;
    }
    /* Entries are numbered as they first come. */
    for (uint32_t row = 0; row < column->count; row++) lm_assert(column->numbers[row] == row);
}

bool lm_paged_encode(lm_loose_column *column, lm_buffer *chunk, lm_pieces *pieces, lamina_status *status) {
    lm_assert(column->entry_count > 0 && pieces->bytes.size == 0 && pieces->ends.count == 0);
    size_t mean_size = column->text.size / column->entry_count + 1;
    uint32_t page_entries = mean_size < PAGE_BYTES ? (uint32_t)(PAGE_BYTES / mean_size) : 1;
    lm_buffer primer = {0};
    bool has_leaders = try_leaders(column, page_entries, &primer);
    if (!has_leaders) make_primer(column, &primer);
    put_rows(column, has_leaders, chunk);
    int64_t *sizes = column->numbers;
    bool ok = lm_buffer_ok(&primer, status) &&
              put_pages(column, page_entries, lm_buffer_bytes(&primer), pieces, sizes, status);
    if (ok) {
        size_t dealt = pieces->ends.count == 0 ? 0 : pieces->ends.items[pieces->ends.count - 1];
        lm_put_varint(chunk, page_entries);
        lm_put_sized(chunk, lm_buffer_bytes(&primer));
        lm_put_sequence(chunk, sizes, (column->entry_count + page_entries - 1) / page_entries);
        lm_put(chunk, pieces->bytes.data + dealt, pieces->bytes.size - dealt);
    }
    lm_buffer_free(&primer);
    return ok && lm_buffer_ok(chunk, status);
}

void lm_paged_set_distance(lm_buffer *chunk, uint32_t distance) {
    lm_assert(lm_chunk_is_paged(lm_buffer_bytes(chunk)) && chunk->size > sizeof distance);
    memcpy(chunk->data + 1, &distance, sizeof distance);
}
