/* Reading the chunk that column/paged.h lays out, trusting none of its lengths and indexes. */
#include "column/paged.h"
#include "column/sequence.h"

#include <lz4.h>

/* What a chunk has that takes room of its own once it is parsed. */
typedef struct {
    lm_mask nulls;
    uint16_t entries[LM_BLOCK_ROWS];
    lm_page pages[LM_BLOCK_ROWS];
    uint16_t leaders[LM_BLOCK_ROWS];
    int64_t numbers[LM_BLOCK_ROWS];
} workspace;

static bool take_rows(lm_parser *parser, lm_paged *paged, workspace *room) {
    uint8_t flags = lm_take_byte(parser);
    lm_bytes distance = lm_take(parser, sizeof paged->distance);
    if (parser->failed || (flags & ~(LM_CHUNK_HAS_NULLS | LM_CHUNK_HAS_LEADERS)) != LM_CHUNK_PAGED)
        return false;
    if ((flags & LM_CHUNK_HAS_LEADERS) != 0) paged->leaders = room->leaders;
    memcpy(&paged->distance, distance.data, distance.size);
    if ((flags & LM_CHUNK_HAS_NULLS) != 0) {
        if (!lm_take_nulls(parser, paged->count, &room->nulls)) return false;
        paged->nulls = room->nulls.words;
    }
    uint64_t entry_count = lm_take_varint(parser);
    if (entry_count == 0 || entry_count > paged->count) return false;
    paged->entry_count = (uint32_t)entry_count;
    if (entry_count == paged->count) return true;
    if (!lm_take_sequence(parser, room->numbers, paged->count)) return false;
    for (uint32_t row = 0; row < paged->count; row++) {
        if ((uint64_t)room->numbers[row] >= entry_count) return false;
        room->entries[row] = (uint16_t)room->numbers[row];
    }
    paged->entries = room->entries;
    return true;
}

static lm_bytes take_entry(const lm_paged *paged, lm_parser *parser) {
    const lm_bytes entry = lm_take_sized(parser);
    if (lm_type_is_wide(paged->type) && !lm_entry_is_decimal(paged->type, entry)) lm_reject(parser);
    return entry;
}

static bool find_leaders(const lm_paged *paged, uint16_t *leaders) {
    lm_parser parser = {.rest = paged->primer};
    for (uint32_t i = 0; i < paged->page_count; i++) {
        leaders[i] = (uint16_t)(paged->primer.size - parser.rest.size);
        take_entry(paged, &parser);
    }
    return !parser.failed && parser.rest.size == 0;
}

static bool take_pages(lm_parser *parser, lm_paged *paged, workspace *room) {
    uint64_t page_entries = lm_take_varint(parser);
    if (page_entries == 0 || page_entries > LM_BLOCK_ROWS) return false;
    paged->page_entries = (uint32_t)page_entries;
    paged->page_count = (paged->entry_count + paged->page_entries - 1) / paged->page_entries;
    paged->primer = lm_take_sized(parser);
    if (paged->primer.size > UINT16_MAX) return false;
    if (paged->leaders != NULL && !find_leaders(paged, room->leaders)) return false;
    if (!lm_take_sequence(parser, room->numbers, paged->page_count)) return false;
    uint64_t offset = 0;
    for (uint32_t i = 0; i < paged->page_count; i++) {
        uint64_t size = (uint64_t)room->numbers[i];
        if (size > LZ4_MAX_INPUT_SIZE) return false;
        room->pages[i] = (lm_page){(uint16_t)paged->piece_count, (uint16_t)offset, (uint32_t)size};
        offset += size;
        if (offset < LM_PIECE_BYTES) continue;
        paged->piece_count++;
        offset = 0;
    }
    paged->pages = room->pages;
    paged->remainder = parser->rest;
    return paged->remainder.size == offset;
}

static void *keep(char **next, const void *data, size_t size) {
    if (data == NULL) return NULL;
    void *kept = memcpy(*next, data, size);
    *next += size;
    return kept;
}

/* The arrays come in the order of their alignments. */
static bool copy_paged(lm_paged parsed, lm_paged **paged, lamina_status *status) {
    size_t nulls_size = parsed.nulls == NULL ? 0 : lm_mask_words(parsed.count) * sizeof *parsed.nulls;
    size_t pages_size = parsed.page_count * sizeof *parsed.pages;
    size_t entries_size = parsed.entries == NULL ? 0 : parsed.count * sizeof *parsed.entries;
    size_t leaders_size = parsed.leaders == NULL ? 0 : parsed.page_count * sizeof *parsed.leaders;
    parsed.footprint = sizeof parsed + leaders_size + nulls_size + pages_size + entries_size +
                       parsed.primer.size + parsed.remainder.size;
    *paged = malloc(parsed.footprint);
    if (*paged == NULL) return lm_no_memory(status);
    char *next = (char *)(*paged + 1);
    parsed.nulls = keep(&next, parsed.nulls, nulls_size);
    parsed.pages = keep(&next, parsed.pages, pages_size);
    parsed.entries = keep(&next, parsed.entries, entries_size);
    parsed.leaders = keep(&next, parsed.leaders, leaders_size);
    parsed.primer.data = keep(&next, parsed.primer.data, parsed.primer.size);
    parsed.remainder.data = keep(&next, parsed.remainder.data, parsed.remainder.size);
    **paged = parsed;
    return true;
}

bool lm_paged_open(lm_bytes chunk, lamina_type type, uint32_t count, lm_paged **paged,
                   lamina_status *status) {
    workspace room;
    lm_parser parser = {.rest = chunk};
    lm_paged parsed = {.is_paged = true, .type = type, .count = count};
    *paged = NULL;
    bool sound = count <= LM_BLOCK_ROWS && lm_type_storage(type) == LM_BYTES &&
                 take_rows(&parser, &parsed, &room) && take_pages(&parser, &parsed, &room);
    return sound ? copy_paged(parsed, paged, status) : lm_chunk_damaged(status);
}

/* ---- Pages ------------------------------------------------------------------------------------------- */

typedef struct {
    lm_bytes block;
    size_t size; /* Once it is expanded. */
    uint32_t entry_count;
} packed_page;

static bool find_page(const lm_paged *paged, uint32_t number, lm_bytes piece, packed_page *page) {
    lm_assert(number < paged->page_count);
    lm_parser parser = {.rest = piece};
    lm_take(&parser, paged->pages[number].offset);
    parser = (lm_parser){.rest = lm_take(&parser, paged->pages[number].size)};
    uint32_t left = paged->entry_count - number * paged->page_entries;
    page->entry_count = left < paged->page_entries ? left : paged->page_entries;
    page->size = lm_take_varint(&parser);
    page->block = parser.rest;
    return lm_may_expand(page->block, page->size);
}

static bool expand(const lm_paged *paged, const packed_page *page, char *text) {
    return LZ4_decompress_safe_usingDict(page->block.data, text, (int)page->block.size, (int)page->size,
                                         paged->primer.data, (int)paged->primer.size) == (int)page->size;
}

bool lm_page_expand(const lm_paged *paged, uint32_t number, lm_bytes piece, lm_expanded_page **page,
                    lamina_status *status) {
    /* Most pages get the same size, which malloc keeps at hand for each thread. */
    enum { USUAL_BYTES = 1024 };
    packed_page packed;
    *page = NULL;
    if (!find_page(paged, number, piece, &packed)) return lm_chunk_damaged(status);
    size_t size = sizeof **page + packed.size;
    lm_expanded_page *made = malloc(size < USUAL_BYTES ? USUAL_BYTES : size);
    if (made == NULL) return lm_no_memory(status);
    *made = (lm_expanded_page){.number = number, .size = (uint32_t)packed.size};
    if (!expand(paged, &packed, made->bytes)) {
        free(made);
        return lm_chunk_damaged(status);
    }
    *page = made;
    return true;
}

bool lm_page_entry(const lm_paged *paged, lm_expanded_page *page, uint32_t entry, lm_bytes *text,
                   lamina_status *status) {
    uint32_t wanted = entry - page->number * paged->page_entries;
    lm_assert(wanted < paged->page_entries);
    if (wanted < page->passed) page->passed = page->offset = 0;
    lm_parser parser = {.rest = {page->bytes + page->offset, page->size - page->offset}};
    for (; page->passed < wanted; page->passed++) lm_take_sized(&parser);
    page->offset = page->size - (uint32_t)parser.rest.size;
    *text = take_entry(paged, &parser);
    return !parser.failed || lm_chunk_damaged(status);
}

/* ---- The whole chunk --------------------------------------------------------------------------------- */

/* Each entry moves down over the sizes before it. */
static bool append_page(const lm_paged *paged, uint32_t number, lm_bytes piece, lm_buffer *text,
                        int64_t *sizes, lamina_status *status) {
    packed_page page;
    if (!find_page(paged, number, piece, &page) || text->size + page.size > UINT32_MAX)
        return lm_chunk_damaged(status);
    if (!lm_buffer_reserve(text, page.size)) return lm_no_memory(status);
    char *end = text->data + text->size;
    if (!expand(paged, &page, end)) return lm_chunk_damaged(status);
    lm_parser parser = {.rest = {end, page.size}};
    for (uint32_t i = 0; i < page.entry_count; i++) {
        const lm_bytes entry = take_entry(paged, &parser);
        memmove(end, entry.data, entry.size);
        end += entry.size;
        sizes[i] = (int64_t)entry.size;
    }
    text->size = (size_t)(end - text->data);
    return (!parser.failed && parser.rest.size == 0) || lm_chunk_damaged(status);
}

static bool append_pages(const lm_paged *paged, lm_piece_source source, void *context, lm_buffer *text,
                         int64_t *sizes, lamina_status *status) {
    lm_bytes piece = {0};
    for (uint32_t number = 0; number < paged->page_count; number++) {
        uint32_t index = paged->pages[number].piece;
        if (index == paged->piece_count) {
            piece = paged->remainder;
        } else if (number == 0 || index != paged->pages[number - 1].piece) {
            if (!source(context, index, &piece, status)) return false;
        }
        if (!append_page(paged, number, piece, text, sizes + (size_t)number * paged->page_entries, status))
            return false;
    }
    return true;
}

bool lm_paged_decode(const lm_paged *paged, lm_piece_source source, void *context, lm_vector **vector,
                     lamina_status *status) {
    int64_t entry_sizes[LM_BLOCK_ROWS];
    lm_short_numbers entries;
    lm_buffer text = {0};
    entries.base = 0;
    for (uint32_t row = 0; row < paged->count; row++)
        entries.codes[row] = (uint16_t)lm_paged_entry(paged, row);
    *vector = NULL;
    bool ok = append_pages(paged, source, context, &text, entry_sizes, status);
    const lm_loose_column column = {.type = paged->type,
                                    .count = paged->count,
                                    .shorts = &entries,
                                    .nulls = paged->nulls,
                                    .entry_count = paged->entry_count,
                                    .entry_sizes = entry_sizes,
                                    .text = lm_buffer_bytes(&text)};
    ok = ok && lm_vector_create(&column, vector, status);
    lm_buffer_free(&text);
    if (!ok || (*vector)->max_code == paged->entry_count - 1) return ok;
    free(*vector);
    *vector = NULL;
    return lm_chunk_damaged(status);
}
