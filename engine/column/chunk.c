/* A chunk is a byte of flags and a body. If it is COMPRESSED, a varint with the body's size and one LZ4
 * block stand in the body's place. The reader knows the type and the number of rows. The body is:
 *
 *   sequence   with HAS_NULLS: the words of the mask of NULL rows
 *   varint     for text: how many entries its dictionary has
 *   sequence   for text: the size of each entry
 *   bytes      for text: the entries, end to end
 *   sequence   for each row its integer, the bits of its real, or its entry
 *
 * A wide decimal counts as text. See sequence.h. Text that never repeats is in effect plain: its entries
 * count up, which takes no room. */
#include "column/chunk.h"

#include "column/sequence.h"

#include <lz4.h>
#include <stdlib.h>

enum { SMALLEST_COMPRESSED_BODY = 64, MAX_LZ4_RATIO = 255 };

void lm_put_nulls(lm_buffer *chunk, const lm_loose_column *column) {
    if (column->nulls == NULL) return;
    int64_t words[LM_MASK_WORDS];
    memcpy(words, column->nulls, lm_mask_words(column->count) * sizeof *words);
    lm_put_sequence(chunk, words, lm_mask_words(column->count));
}

static void put_body(lm_buffer *chunk, lm_loose_column *column) {
    lm_put_nulls(chunk, column);
    if (column->entry_count > 0) {
        lm_put_varint(chunk, column->entry_count);
        lm_put_sequence(chunk, column->entry_sizes, column->entry_count);
        lm_put(chunk, column->text.data, column->text.size);
    }
    lm_put_sequence(chunk, column->numbers, column->count);
}

/* Compresses the body that follows the flags at `start`, if that saves an eighth of it. */
static void compress_body(lm_buffer *chunk, size_t start) {
    size_t body = start + 1;
    size_t size = chunk->size - body;
    size_t worthwhile = size - size / 8;
    if (size < SMALLEST_COMPRESSED_BODY || !lm_buffer_reserve(chunk, worthwhile)) return;
    char *spare = chunk->data + chunk->size;
    int compressed = LZ4_compress_default(chunk->data + body, spare, (int)size, (int)worthwhile);
    if (compressed <= 0) return;
    chunk->data[start] |= LM_CHUNK_COMPRESSED;
    chunk->size = body;
    lm_put_varint(chunk, size); /* It fits where the body was, so `spare` does not move. */
    memcpy(chunk->data + chunk->size, spare, (size_t)compressed);
    chunk->size += (size_t)compressed;
}

bool lm_chunk_encode(lm_loose_column *column, lm_buffer *chunk, lamina_status *status) {
    size_t start = chunk->size;
    lm_put_byte(chunk, column->nulls != NULL ? LM_CHUNK_HAS_NULLS : 0);
    put_body(chunk, column);
    if (!chunk->failed) compress_body(chunk, start);
    return lm_buffer_ok(chunk, status);
}

bool lm_may_expand(lm_bytes block, uint64_t size) {
    return size > 0 && size <= LZ4_MAX_INPUT_SIZE && block.size <= LZ4_MAX_INPUT_SIZE &&
           size <= block.size * MAX_LZ4_RATIO;
}

/* Points the parser at the expanded body, which is put in `*body` for the caller to free. */
static bool expand_body(lm_parser *parser, char **body, lamina_status *status) {
    uint64_t size = lm_take_varint(parser);
    lm_bytes block = parser->rest;
    if (!lm_may_expand(block, size)) return lm_chunk_damaged(status);
    *body = malloc(size);
    if (*body == NULL) return lm_no_memory(status);
    parser->rest = (lm_bytes){*body, size};
    return LZ4_decompress_safe(block.data, *body, (int)block.size, (int)size) == (int)size ||
           lm_chunk_damaged(status);
}

bool lm_take_nulls(lm_parser *parser, uint32_t count, lm_mask *nulls) {
    uint32_t words = lm_mask_words(count);
    return lm_take_sequence(parser, (int64_t *)nulls->words, words) &&
           (count % 64 == 0 || nulls->words[words - 1] >> count % 64 == 0);
}

static bool take_entries(lm_parser *parser, lm_loose_column *column) {
    uint64_t count = lm_take_varint(parser);
    if (count == 0 || count > column->count) return false;
    column->entry_count = (uint32_t)count;
    if (!lm_take_sequence(parser, column->entry_sizes, column->entry_count)) return false;
    uint64_t total = 0;
    for (uint32_t i = 0; i < column->entry_count; i++) {
        if ((uint64_t)column->entry_sizes[i] > UINT32_MAX) return false;
        total += (uint64_t)column->entry_sizes[i];
    }
    column->text = lm_take(parser, total);
    return total <= UINT32_MAX;
}

static bool take_numbers(lm_parser *parser, lm_loose_column *column, lm_short_numbers *room) {
    if (!lm_take_short_sequence(parser, room, column->count))
        return lm_take_sequence(parser, column->numbers, column->count);
    column->shorts = room;
    return true;
}

bool lm_number_fits(lamina_type type, uint64_t integer) {
    lamina_value value = {.type = type, .integer = (int64_t)integer};
    lamina_status ignored;
    return lm_value_cast(&value, type, &value, &ignored);
}

bool lm_entry_is_decimal(lamina_type type, lm_bytes entry) {
    if (entry.size != LAMINA_WIDE_BYTES) return false;
    lm_int128 limit = lm_wide_power_of_ten(type.precision);
    lm_int128 units = lm_wide_read(entry.data);
    return units > -limit && units < limit;
}

static bool entries_are_decimals(const lm_vector *vector) {
    for (uint64_t code = 0; code <= vector->max_code; code++) {
        if (!lm_entry_is_decimal(vector->type, lm_vector_entry(vector, code))) return false;
    }
    return true;
}

/* Whether every code stands for an entry, or for a value that the type has. */
static bool codes_are_sound(const lm_vector *vector, uint32_t entry_count) {
    switch (lm_type_storage(vector->type)) {
    case LM_BYTES:
        return vector->base == 0 && vector->max_code == entry_count - 1 &&
               (!lm_type_is_wide(vector->type) || entries_are_decimals(vector));
    case LM_INTEGERS:
        return lm_number_fits(vector->type, vector->base) &&
               lm_number_fits(vector->type, vector->base + vector->max_code);
    default:
        return true;
    }
}

bool lm_chunk_begin(lm_bytes chunk, lamina_type type, uint32_t count, lm_chunk_start *start,
                    lamina_status *status) {
    lm_parser *parser = &start->parser;
    *parser = (lm_parser){.rest = chunk};
    start->expanded = NULL;
    start->column = (lm_loose_column){.type = type, .count = count, .entry_sizes = start->entry_sizes};
    uint8_t flags = lm_take_byte(parser);
    if (count == 0 || count > LM_BLOCK_ROWS || (flags & ~(LM_CHUNK_COMPRESSED | LM_CHUNK_HAS_NULLS)) != 0)
        return lm_chunk_damaged(status);
    if ((flags & LM_CHUNK_COMPRESSED) != 0 && !expand_body(parser, &start->expanded, status)) return false;
    start->body = parser->rest;
    if ((flags & LM_CHUNK_HAS_NULLS) != 0) {
        if (!lm_take_nulls(parser, count, &start->nulls)) return lm_chunk_damaged(status);
        start->column.nulls = start->nulls.words;
    }
    if (lm_type_storage(type) == LM_BYTES && !take_entries(parser, &start->column)) lm_reject(parser);
    return !parser->failed || lm_chunk_damaged(status);
}

static bool take_vector(lm_parser *parser, lm_loose_column column, lm_vector **vector,
                        lamina_status *status) {
    int64_t numbers[LM_BLOCK_ROWS];
    lm_short_numbers shorts;
    column.numbers = numbers;
    if (!take_numbers(parser, &column, &shorts) || parser->rest.size > 0) return lm_chunk_damaged(status);
    if (!lm_vector_create(&column, vector, status)) return false;
    if (codes_are_sound(*vector, column.entry_count)) return true;
    free(*vector);
    *vector = NULL;
    return lm_chunk_damaged(status);
}

bool lm_chunk_decode(lm_bytes chunk, lamina_type type, uint32_t count, lm_vector **vector,
                     lamina_status *status) {
    lm_chunk_start start;
    *vector = NULL;
    bool ok = lm_chunk_begin(chunk, type, count, &start, status) &&
              take_vector(&start.parser, start.column, vector, status);
    free(start.expanded);
    return ok;
}
