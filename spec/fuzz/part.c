/* Column chunks, the directories of parts, and the notes of staged ones. The first byte of an input says what
 * the rest is. */
#include "base/memory.h"
#include "column/builder.h"
#include "column/packed.h"
#include "database/segment.h"
#include "part/directory.h"
#include "target.h"

#include <fcntl.h>
#include <unistd.h>

enum { CHUNK, DIRECTORY, NOTE, PAGED, KINDS_OF_INPUT };

static const lamina_type TYPES[] = {{LAMINA_BOOLEAN, 0, 0},  {LAMINA_INT, 0, 0},    {LAMINA_BIGINT, 0, 0},
                                    {LAMINA_FLOAT, 0, 0},    {LAMINA_DOUBLE, 0, 0}, {LAMINA_DECIMAL, 9, 2},
                                    {LAMINA_STRING, 0, 0},   {LAMINA_BINARY, 0, 0}, {LAMINA_DATE, 0, 0},
                                    {LAMINA_TIMESTAMP, 0, 0}};

static const size_t LAYOUT_WIDTHS[] = {1, 3};

static lamina_status status;

/* ---- Chunks: a type, a number of rows, and the chunk -------------------------------------------- */

static void encode(lamina_type type, const lamina_value *values, uint32_t count, lm_buffer *chunk) {
    lm_builder *builder = NULL;
    lm_statistics statistics;
    REQUIRE(lm_builder_create(type, &builder, &status) && lm_builder_add(builder, values, count, 1, &status));
    REQUIRE(lm_builder_chunk(builder, chunk, NULL, &statistics, &status));
    lm_builder_free(builder);
}

/* Whatever decodes holds values of its type, and the encoder stores the same again. */
static void check_vector(const lm_vector *vector) {
    static lamina_value values[LM_BLOCK_ROWS];
    for (uint32_t row = 0; row < vector->count; row++) {
        lamina_value cast;
        values[row] = lm_vector_value(vector, row);
        REQUIRE(lm_vector_code(vector, row) <= vector->max_code);
        if (lm_type_storage(vector->type) == LM_INTEGERS)
            REQUIRE(lm_value_cast(&values[row], vector->type, &cast, &status));
    }
    lm_buffer chunk = {0};
    lm_vector *again = NULL;
    encode(vector->type, values, vector->count, &chunk);
    REQUIRE(lm_chunk_decode(lm_buffer_bytes(&chunk), vector->type, vector->count, &again, &status));
    for (uint32_t row = 0; row < vector->count; row++) {
        lamina_value value = lm_vector_value(again, row);
        REQUIRE(lm_value_identical(&value, &values[row]));
    }
    free(again);
    lm_buffer_free(&chunk);
}

/* Any row can be tried alone, and agrees with the whole chunk if that decodes. */
static void check_packed(lm_bytes chunk, lamina_type type, uint32_t count, const lm_vector *whole) {
    lm_packed *packed = NULL;
    bool opens = lm_packed_open(chunk, type, count, &packed, &status);
    REQUIRE(opens || (whole == NULL && status.code == LAMINA_CORRUPT));
    for (uint32_t row = 0; opens && row < count; row += 1 + row / 64) {
        lamina_value value;
        bool reads = lm_packed_value(packed, row, &value, &status);
        REQUIRE(reads || (whole == NULL && status.code == LAMINA_CORRUPT));
        if (whole == NULL) continue;
        const lamina_value expected = lm_vector_value(whole, row);
        REQUIRE(lm_value_identical(&value, &expected));
    }
    free(packed);
}

static void run_chunk(lm_parser *input) {
    lamina_type type = TYPES[lm_take_byte(input) % LM_LENGTH(TYPES)];
    uint32_t count = (uint32_t)lm_take_varint(input);
    lm_vector *vector = NULL;
    if (lm_chunk_decode(input->rest, type, count, &vector, &status)) {
        REQUIRE(vector->count == count);
        check_vector(vector);
    } else {
        REQUIRE(status.code == LAMINA_CORRUPT && vector == NULL);
    }
    check_packed(input->rest, type, count, vector);
    free(vector);
}

/* Each shape suits another encoding. */
enum { CONSTANT, COUNTING, RUNS, FEW, MULTIPLES, SCATTERED, REPEATING, FLAT_AT_FIRST, WITH_NULLS, SHAPES };

static uint64_t number_at(int shape, uint64_t row) {
    switch (shape) {
    case CONSTANT:
        return 1;
    case COUNTING:
        return row;
    case RUNS:
        return lm_hash_integer(row / 30);
    case FEW:
        return lm_hash_integer(lm_hash_integer(row) % 3);
    case MULTIPLES:
        return lm_hash_integer(row) % 50 * 3600;
    case FLAT_AT_FIRST:
        return row < 64 ? 1 : lm_hash_integer(row) % 1000;
    case REPEATING:
        return lm_hash_integer(row % 16);
    default:
        return lm_hash_integer(row);
    }
}

static lamina_value value_at(lamina_type type, int shape, uint64_t row) {
    static const char TEXT[] = "Each value is a stretch of this text, text, text, text, text, text, text.";
    uint64_t number = number_at(shape, row);
    if (shape == WITH_NULLS && row % 3 == 0) return (lamina_value){0};
    if (lm_type_storage(type) == LM_BYTES)
        return (lamina_value){.type = type, .size = number % 31, .bytes = TEXT + number % 37};
    bool takes_any = type.kind == LAMINA_BIGINT || type.kind == LAMINA_DOUBLE;
    uint64_t bound = type.kind == LAMINA_BOOLEAN ? 2 : 1000000;
    return (lamina_value){.type = type, .integer = (int64_t)(takes_any ? number : number % bound)};
}

static void seed_chunk(size_t type_index, int shape) {
    enum { ROWS = 130 };
    lamina_value values[ROWS];
    for (uint64_t row = 0; row < ROWS; row++) values[row] = value_at(TYPES[type_index], shape, row);
    lm_buffer seed = {0};
    lm_put_byte(&seed, CHUNK);
    lm_put_byte(&seed, (uint8_t)type_index);
    lm_put_varint(&seed, ROWS);
    encode(TYPES[type_index], values, ROWS, &seed);
    fuzz_seed(lm_buffer_bytes(&seed));
    lm_buffer_free(&seed);
}

/* ---- Paged chunks: a type, a number of rows, the chunk (sized), and what stands for each piece --- */

static const lamina_type PAGED_TYPES[] = {{LAMINA_BINARY, 0, 0}, {LAMINA_DECIMAL, 30, 2}};

static bool give_piece(void *input, uint32_t index, lm_bytes *piece, lamina_status *failure) {
    (void)index, (void)failure;
    *piece = ((lm_parser *)input)->rest;
    return true;
}

/* Any page can be tried, and agrees with the whole chunk if that decodes. */
static void check_pages(const lm_paged *paged, lm_bytes piece, const lm_vector *whole) {
    for (uint32_t number = 0; number < paged->page_count; number++) {
        lm_expanded_page *page = NULL;
        bool in_piece = paged->pages[number].piece < paged->piece_count;
        bool expands = lm_page_expand(paged, number, in_piece ? piece : paged->remainder, &page, &status);
        REQUIRE(expands || (whole == NULL && status.code == LAMINA_CORRUPT));
        uint32_t first = number * paged->page_entries;
        for (uint32_t i = 0; expands && i < paged->page_entries && first + i < paged->entry_count; i++) {
            lm_bytes text;
            if (lm_paged_leader(paged, first + i, &text)) REQUIRE(text.size < paged->primer.size);
            bool reads = lm_page_entry(paged, page, first + i, &text, &status);
            REQUIRE(whole == NULL || (reads && lm_bytes_equal(text, lm_vector_entry(whole, first + i))));
        }
        free(page);
    }
}

static void run_paged(lm_parser *input) {
    lamina_type type = PAGED_TYPES[lm_take_byte(input) % LM_LENGTH(PAGED_TYPES)];
    uint32_t count = (uint32_t)lm_take_varint(input);
    lm_paged *paged = NULL;
    lm_vector *whole = NULL;
    if (lm_paged_open(lm_take_sized(input), type, count, &paged, &status) &&
        lm_paged_decode(paged, give_piece, input, &whole, &status)) {
        check_vector(whole);
    } else {
        REQUIRE(status.code == LAMINA_CORRUPT && whole == NULL);
    }
    if (paged != NULL) check_pages(paged, input->rest, whole);
    free(whole);
    free(paged);
}

/* Each value is `noise` bytes that do not compress, and zeros. With much noise there is a piece, and with
 * many rows there are leaders. */
static void seed_paged(size_t rows, size_t noise, bool with_nulls) {
    enum { MAX_ROWS = 900, TEXT_BYTES = 27000 };
    static char text[TEXT_BYTES];
    lamina_value values[MAX_ROWS];
    const size_t size = TEXT_BYTES / rows;
    memset(text, 0, sizeof text);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < noise; i++) text[row * size + i] = (char)lm_hash_integer(row * size + i);
        values[row] = (lamina_value){PAGED_TYPES[0], (uint32_t)size, .bytes = text + row * size};
        if (with_nulls && row % 9 == 0) values[row] = (lamina_value){0};
    }
    lm_builder *builder = NULL;
    lm_statistics statistics;
    lm_buffer chunk = {0};
    lm_pieces pieces = {0};
    REQUIRE(lm_builder_create(PAGED_TYPES[0], &builder, &status) &&
            lm_builder_add(builder, values, rows, 1, &status));
    REQUIRE(lm_builder_chunk(builder, &chunk, &pieces, &statistics, &status));
    REQUIRE(lm_chunk_is_paged(lm_buffer_bytes(&chunk)) && pieces.ends.count <= 1);
    lm_buffer seed = {0};
    lm_put_byte(&seed, PAGED);
    lm_put_byte(&seed, 0);
    lm_put_varint(&seed, rows);
    lm_put_sized(&seed, lm_buffer_bytes(&chunk));
    if (pieces.ends.count > 0) lm_put(&seed, pieces.bytes.data, pieces.ends.items[0]);
    fuzz_seed(lm_buffer_bytes(&seed));
    lm_buffer_free(&seed);
    lm_pieces_free(&pieces);
    lm_buffer_free(&chunk);
    lm_builder_free(builder);
}

/* ---- Directories: the part's version, its number of chunks, and the directory ------------------- */

/* Each block names a layout that exists, and takes the chunks that follow those of the one before. */
static void check_part(const lm_part *part) {
    uint64_t next_chunk = 0;
    for (size_t i = 0; i < part->rows.count + part->kills.count; i++) {
        bool is_rows = i < part->rows.count;
        const lm_block *block = is_rows ? &part->rows.blocks[i] : &part->kills.blocks[i - part->rows.count];
        next_chunk += block->paging.pieces;
        REQUIRE(block->rows > 0 && block->rows <= LM_BLOCK_ROWS && block->first_chunk == next_chunk);
        REQUIRE(!is_rows || block->layout < LM_LENGTH(LAYOUT_WIDTHS));
        size_t width = is_rows ? LAYOUT_WIDTHS[block->layout] : 0;
        for (size_t column = 0; column < width; column++)
            REQUIRE(block->statistics[column].null_count <= block->rows);
        next_chunk += LM_FIRST_COLUMN_CHUNK + width;
    }
    for (const lm_index_block *block = part->index; block < part->index + part->index_count; block++) {
        next_chunk += block->paging.pieces;
        REQUIRE(block->rows > 0 && block->rows <= LM_BLOCK_ROWS && block->first_chunk == next_chunk);
        next_chunk += LM_FILTER_CHUNK + block->has_filter;
    }
    REQUIRE(next_chunk + 1 == part->descriptor.chunks.count);
}

static void run_directory(lm_parser *input) {
    lm_layout *layouts[LM_LENGTH(LAYOUT_WIDTHS)];
    for (size_t i = 0; i < LM_LENGTH(layouts); i++)
        REQUIRE(lm_layout_create(LAYOUT_WIDTHS[i], &layouts[i], &status));
    lm_part part = {.descriptor = {.layouts = layouts, .layout_count = LM_LENGTH(layouts)}};
    part.descriptor.numbering.version = lm_take_byte(input);
    part.descriptor.chunks.count = lm_take_byte(input);
    if (lm_part_parse_directory(&part, input->rest, &status)) {
        check_part(&part);
    } else {
        REQUIRE(status.code == LAMINA_CORRUPT);
    }
    lm_arena_free(&part.arena);
    for (size_t i = 0; i < LM_LENGTH(layouts); i++) lm_layout_release(layouts[i]);
}

static void seed_directory(uint32_t layout) {
    lm_statistics statistics[] = {{-5, 900, 0}, {0, 0, 70}, {INT64_MIN, INT64_MAX, 1}};
    const lm_block block = {.partition = lm_bytes_of("north"),
                            .rows = 70,
                            .layout = layout,
                            .first = {2, 1},
                            .last = {LM_PROVISIONAL, LM_PROVISIONAL + 9},
                            .statistics = statistics};
    const lm_index_block run = {
        lm_bytes_of("first key"), lm_bytes_of("last key"), 70, true, 0, {true, layout}};
    lm_listing listings[3] = {0};
    lm_listing_add_block(&listings[0], &block, LAYOUT_WIDTHS[layout]);
    lm_listing_add_block(&listings[1], &block, 0);
    lm_listing_add_index_block(&listings[2], &run);

    lm_buffer seed = {0};
    lm_put_byte(&seed, DIRECTORY);
    lm_put_byte(&seed, 3);
    lm_put_byte(&seed,
                (uint8_t)(2 * LM_FIRST_COLUMN_CHUNK + LAYOUT_WIDTHS[layout] + LM_FILTER_CHUNK + layout + 2));
    for (size_t i = 0; i < LM_LENGTH(listings); i++) {
        lm_put_listing(&seed, &listings[i]);
        lm_buffer_free(&listings[i].entries);
    }
    fuzz_seed(lm_buffer_bytes(&seed));
    lm_buffer_free(&seed);
}

/* ---- Notes ------------------------------------------------------------------------------------- */

static const lm_segment_name SEGMENT = {.table = 1, .id = 2};
static const lm_segment_paths SEGMENT_PATHS = {{"note"}, {"part"}};

static int note_file;
static lm_buffer genuine_note;

/* Any bytes can be read, and only those that were written pass for a finished segment's. */
static void run_note(lm_parser *input) {
    lm_segment segment = {0};
    bool found = false;
    REQUIRE(lm_write_at(note_file, input->rest, 0, "the note", &status));
    REQUIRE(ftruncate(note_file, (off_t)input->rest.size) == 0);
    REQUIRE(lm_segment_read(&SEGMENT_PATHS, SEGMENT, &segment, &found, &status) && found);
    REQUIRE(segment.finished == lm_bytes_equal(input->rest, lm_buffer_bytes(&genuine_note)));
    lm_layout_release(segment.layout);
}

static void seed_note(void) {
    lm_segment segment = {.job = "job", .finished = true, .version = 3, .chunks.count = 9, .checksum = 7};
    REQUIRE(lm_layout_create(LM_LENGTH(TYPES), &segment.layout, &status));
    for (uint32_t i = 0; i < LM_LENGTH(TYPES); i++)
        segment.layout->columns[i] = (lm_stored_column){i, TYPES[i]};
    note_file = open(SEGMENT_PATHS.note.text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    REQUIRE(lm_segment_write(note_file, SEGMENT, &segment, &status));
    lm_layout_release(segment.layout);

    char seed[256] = {NOTE};
    ssize_t size = pread(note_file, seed + 1, sizeof seed - 1, 0);
    REQUIRE(size > 0);
    lm_put(&genuine_note, seed + 1, (size_t)size);
    fuzz_seed((lm_bytes){seed, (size_t)size + 1});
}

void fuzz_start(void) {
    seed_note();
    seed_paged(900, 2, false);
    seed_paged(90, 4, true);
    seed_paged(90, 200, false);
    for (size_t type_index = 0; type_index < LM_LENGTH(TYPES); type_index++) {
        for (int shape = 0; shape < SHAPES; shape++) seed_chunk(type_index, shape);
    }
    for (uint32_t layout = 0; layout < LM_LENGTH(LAYOUT_WIDTHS); layout++) seed_directory(layout);
}

void fuzz_run(lm_bytes input) {
    static void (*const runs[])(lm_parser *) = {
        [CHUNK] = run_chunk, [DIRECTORY] = run_directory, [NOTE] = run_note, [PAGED] = run_paged};
    lm_parser parser = {.rest = input};
    runs[lm_take_byte(&parser) % KINDS_OF_INPUT](&parser);
}
