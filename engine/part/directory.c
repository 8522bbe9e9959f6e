#include "part/directory.h"

enum { PIECES_SHIFT = 14 };

_Static_assert(LM_BLOCK_ROWS < 1 << PIECES_SHIFT, "the rows leave room for the pieces");

static void put_rows(lm_listing *listing, uint32_t rows, lm_paging paging) {
    listing->has_pages |= paging.has_pages;
    lm_put_varint(&listing->entries, rows | (paging.has_pages ? (uint64_t)paging.pieces + 1 : 0)
                                                << PIECES_SHIFT);
}

static void put_address(lm_buffer *buffer, lm_address address) {
    lm_put_varint(buffer, address.version);
    lm_put_varint(buffer, address.row_id);
}

void lm_listing_add_block(lm_listing *listing, const lm_block *block, size_t column_count) {
    lm_buffer *entries = &listing->entries;
    lm_put_sized(entries, block->partition);
    put_rows(listing, block->rows, block->paging);
    lm_put_varint(entries, block->layout);
    put_address(entries, block->first);
    put_address(entries, block->last);
    lm_put_varint(entries, block->min_end);
    lm_put_varint(entries, block->max_end);
    for (size_t i = 0; i < column_count; i++) {
        const lm_statistics *statistics = &block->statistics[i];
        lm_put_varint(entries, statistics->null_count);
        lm_put_signed(entries, statistics->min);
        lm_put_varint(entries, (uint64_t)statistics->max - (uint64_t)statistics->min);
    }
    listing->count++;
}

void lm_listing_add_index_block(lm_listing *listing, const lm_index_block *block) {
    lm_put_sized(&listing->entries, block->first_key);
    lm_put_sized(&listing->entries, block->last_key);
    put_rows(listing, block->rows, block->paging);
    lm_put_byte(&listing->entries, block->has_filter);
    listing->count++;
}

void lm_put_listing(lm_buffer *directory, const lm_listing *listing) {
    if (listing->entries.failed) directory->failed = true;
    lm_put_varint(directory, listing->count);
    lm_put(directory, listing->entries.data, listing->entries.size);
}

static uint32_t take_rows(lm_part *part, lm_parser *parser, lm_paging *paging) {
    uint64_t number = lm_take_varint(parser);
    uint32_t rows = number % (1 << PIECES_SHIFT);
    uint64_t above = number >> PIECES_SHIFT;
    if (rows == 0 || rows > LM_BLOCK_ROWS || above > UINT32_MAX) parser->failed = true;
    *paging = (lm_paging){above > 0, above > 0 ? (uint32_t)(above - 1) : 0};
    part->has_pages |= paging->has_pages;
    return rows;
}

static lm_address take_address(lm_parser *parser, lm_numbering numbering) {
    lm_address address = {.version = lm_number_version(numbering, lm_take_varint(parser))};
    address.row_id = lm_number_row(numbering, lm_take_varint(parser));
    return address;
}

static bool take_statistics(lm_part *part, lm_parser *parser, lm_block *block, lamina_status *status) {
    size_t count = lm_block_layout(part, block)->count;
    if (!LM_ARENA_NEW(&part->arena, block->statistics, count, status)) return false;
    for (size_t i = 0; i < count; i++) {
        lm_statistics *statistics = &block->statistics[i];
        uint64_t null_count = lm_take_varint(parser);
        if (null_count > block->rows) parser->failed = true;
        statistics->null_count = (uint32_t)null_count;
        statistics->min = lm_take_signed(parser);
        statistics->max = (int64_t)((uint64_t)statistics->min + lm_take_varint(parser));
    }
    return true;
}

static void note_version(lm_part *part, uint64_t version) {
    if (version == 0) return;
    if (part->first_version == 0 || version < part->first_version) part->first_version = version;
    if (version > part->last_version) part->last_version = version;
}

static bool take_blocks(lm_part *part, lm_parser *parser, lm_blocks *list, uint64_t *next_chunk,
                        lamina_status *status) {
    lm_numbering numbering = part->descriptor.numbering;
    list->count = lm_take_count(parser);
    if (!LM_ARENA_NEW(&part->arena, list->blocks, list->count, status)) return false;
    for (size_t i = 0; i < list->count && !parser->failed; i++) {
        lm_block *block = &list->blocks[i];
        block->partition = lm_take_sized(parser);
        block->rows = take_rows(part, parser, &block->paging);
        *next_chunk += block->paging.pieces;
        block->layout = (uint32_t)lm_take_varint(parser);
        block->first_chunk = *next_chunk;
        block->first = take_address(parser, numbering);
        block->last = take_address(parser, numbering);
        block->min_end = lm_number_version(numbering, lm_take_varint(parser));
        block->max_end = lm_number_version(numbering, lm_take_varint(parser));
        if (!lm_arena_keep(&part->arena, &block->partition, status)) return false;
        list->rows += block->rows;
        *next_chunk += LM_FIRST_COLUMN_CHUNK;
        note_version(part, block->min_end);
        note_version(part, block->max_end);
        if (list == &part->kills) continue;

        if (block->layout >= part->descriptor.layout_count) parser->failed = true;
        if (parser->failed) break;
        if (!take_statistics(part, parser, block, status)) return false;
        *next_chunk += lm_block_layout(part, block)->count;
        if (i == 0 || block->first.row_id < part->first_row_id) part->first_row_id = block->first.row_id;
        note_version(part, block->first.version);
        note_version(part, block->last.version);
    }
    return true;
}

static bool take_index(lm_part *part, lm_parser *parser, uint64_t *next_chunk, lamina_status *status) {
    part->index_count = lm_take_count(parser);
    if (!LM_ARENA_NEW(&part->arena, part->index, part->index_count, status)) return false;
    for (size_t i = 0; i < part->index_count && !parser->failed; i++) {
        lm_index_block *block = &part->index[i];
        block->first_key = lm_take_sized(parser);
        block->last_key = lm_take_sized(parser);
        block->rows = take_rows(part, parser, &block->paging);
        *next_chunk += block->paging.pieces;
        block->has_filter = lm_take_byte(parser) != 0;
        if (block->first_key.size < sizeof(uint64_t) || block->last_key.size < sizeof(uint64_t))
            parser->failed = true;
        block->first_chunk = *next_chunk;
        *next_chunk += LM_FILTER_CHUNK + block->has_filter;
        if (!lm_arena_keep(&part->arena, &block->first_key, status) ||
            !lm_arena_keep(&part->arena, &block->last_key, status)) {
            return false;
        }
    }
    return true;
}

bool lm_part_parse_directory(lm_part *part, lm_bytes directory, lamina_status *status) {
    lm_parser parser = {.rest = directory};
    uint64_t next_chunk = 0;
    if (!take_blocks(part, &parser, &part->rows, &next_chunk, status) ||
        !take_blocks(part, &parser, &part->kills, &next_chunk, status) ||
        !take_index(part, &parser, &next_chunk, status)) {
        return false;
    }
    if (next_chunk != part->descriptor.chunks.count - 1) parser.failed = true;
    return lm_parser_done(&parser, "its directory", status);
}
