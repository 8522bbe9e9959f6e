/* Paged chunks: a page gives what the whole chunk and an ordinary one give, and damage is refused. */
#include "column/paged.h"
#include "random_columns.h"

static test_column column;
static char source_text[1 << 18];

typedef struct {
    lm_buffer chunk;
    lm_pieces pieces;
} stored;

static void free_stored(stored *self) {
    lm_buffer_free(&self->chunk);
    lm_pieces_free(&self->pieces);
}

/* Stretches of a text that is more or less compressible, some of them empty, repeated, NULL or very long. */
static void random_text_column(void) {
    const uint64_t alphabets[] = {1, 3, 16, 256};
    const uint64_t longest[] = {12, 40, 40, 300, 3000};
    uint64_t alphabet = alphabets[random_below(LM_LENGTH(alphabets))];
    uint64_t most = longest[random_below(LM_LENGTH(longest))];
    for (size_t i = 0; i < sizeof source_text; i++) source_text[i] = (char)random_below(alphabet);
    lm_mask nulls = {0};
    column.type = (lamina_type){.kind = LAMINA_BINARY};
    column.count = random_count() % (uint32_t)(sizeof source_text * 2 / most) + 1;
    if (column.count > LM_BLOCK_ROWS) column.count = LM_BLOCK_ROWS;
    if (random_below(3) == 0) random_mask(&nulls, column.count);
    uint64_t repeats = random_below(2) * random_below(100);
    for (uint32_t row = 0; row < column.count; row++) {
        uint32_t size = (uint32_t)random_below(random_below(column.count) == 0 ? 100000 : most);
        const char *start = source_text + random_below(sizeof source_text - size);
        column.values[row] = (lamina_value){column.type, size, .bytes = start};
        if (row > 0 && random_below(100) < repeats) column.values[row] = column.values[random_below(row)];
        if (lm_mask_has(&nulls, row)) column.values[row] = (lamina_value){0};
    }
}

static stored store_column(void) {
    stored made = {0};
    lm_statistics statistics;
    lm_builder *builder = builder_of(column.type, column.values, column.count);
    MUST(lm_builder_chunk(builder, &made.chunk, &made.pieces, &statistics, &status));
    lm_builder_free(builder);
    return made;
}

static stored random_paged_chunk(void) {
    for (;;) {
        random_text_column();
        stored made = store_column();
        if (lm_chunk_is_paged(lm_buffer_bytes(&made.chunk))) return made;
        CHECK_EQUAL(made.pieces.ends.count, 0);
        free_stored(&made);
    }
}

static bool give_piece(void *pieces, uint32_t index, lm_bytes *piece, lamina_status *failure) {
    if (index >= ((lm_pieces *)pieces)->ends.count) return lm_chunk_damaged(failure);
    *piece = lm_piece_at(pieces, index);
    return true;
}

static bool expand_page(stored *self, const lm_paged *paged, uint32_t number, lm_expanded_page **page) {
    lm_bytes piece = paged->remainder;
    uint32_t index = paged->pages[number].piece;
    return (index == paged->piece_count || give_piece(&self->pieces, index, &piece, &status)) &&
           lm_page_expand(paged, number, piece, page, &status);
}

static void check_pages_hold(stored *self, const lm_paged *paged, const lm_vector *vector) {
    lm_expanded_page *page = NULL;
    for (uint32_t row = 0; row < paged->count; row++) {
        const lamina_value value = lm_vector_value(vector, row);
        CHECK_EQUAL(lm_paged_is_null(paged, row), lm_is_null(&value));
        uint32_t entry = lm_paged_entry(paged, row);
        if (page == NULL || page->number != entry / paged->page_entries) {
            free(page);
            MUST(expand_page(self, paged, entry / paged->page_entries, &page));
        }
        lm_bytes text;
        MUST(lm_page_entry(paged, page, entry, &text, &status));
        CHECK(lm_is_null(&value) || lm_bytes_equal(text, lm_value_bytes(&value)));
    }
    free(page);
}

TEST(pages_give_what_an_ordinary_chunk_gives) {
    unsigned with_pieces[2] = {0};
    unsigned with_leaders[2] = {0};
    unsigned with_entries[2] = {0};
    for (int round = 0; round < 80; round++) {
        stored made = random_paged_chunk();
        lm_statistics statistics;
        lm_buffer ordinary = chunk_of(&column, &statistics);
        lm_vector *expected = NULL;
        lm_vector *whole = NULL;
        lm_paged *paged = NULL;
        MUST(lm_chunk_decode(lm_buffer_bytes(&ordinary), column.type, column.count, &expected, &status));
        lm_paged_set_distance(&made.chunk, 70000);
        MUST(lm_paged_open(lm_buffer_bytes(&made.chunk), column.type, column.count, &paged, &status));
        CHECK_EQUAL(paged->distance, 70000);
        CHECK_EQUAL(paged->piece_count, made.pieces.ends.count);
        MUST(lm_paged_decode(paged, give_piece, &made.pieces, &whole, &status));
        for (uint32_t row = 0; row < column.count; row++) {
            const lamina_value value = lm_vector_value(whole, row);
            CHECK(lm_value_identical(&value, &column.values[row]));
        }
        check_pages_hold(&made, paged, expected);
        for (uint32_t entry = 0; entry < paged->entry_count; entry++) {
            lm_bytes text;
            CHECK(!lm_paged_leader(paged, entry, &text) ||
                  lm_bytes_equal(text, lm_vector_entry(whole, entry)));
        }
        with_leaders[paged->leaders != NULL]++;
        with_pieces[paged->piece_count > 0]++;
        with_entries[paged->entries != NULL]++;
        free(expected);
        free(whole);
        free(paged);
        lm_buffer_free(&ordinary);
        free_stored(&made);
    }
    CHECK(with_leaders[false] > 0 && with_leaders[true] > 0);
    CHECK(with_pieces[false] > 0 && with_pieces[true] > 0 && with_entries[false] > 0 &&
          with_entries[true] > 0);
}

TEST(pages_take_little_more_room_than_one_block_of_lz4) {
    column.type = STRING;
    column.count = LM_BLOCK_ROWS;
    for (uint32_t row = 0; row < column.count; row++) {
        int size =
            snprintf(column.texts[row], MAX_TEXT, "%u@example.org", (unsigned)random_below(1000000000));
        column.values[row] = lamina_string(column.texts[row], (size_t)size);
    }
    lm_statistics statistics;
    lm_buffer ordinary = chunk_of(&column, &statistics);
    stored made = store_column();
    CHECK(made.pieces.ends.count > 1);
    CHECK(made.chunk.size + made.pieces.ends.items[made.pieces.ends.count - 1] < ordinary.size * 5 / 4);
    lm_buffer_free(&ordinary);
    free_stored(&made);
}

/* If the whole chunk decodes, its pages agree with it. If not, each of them can still be tried. */
static bool reads_soundly(stored *self, lm_bytes chunk, lamina_type type, uint32_t count) {
    lm_paged *paged = NULL;
    lm_vector *whole = NULL;
    bool decoded = lm_paged_open(chunk, type, count, &paged, &status) &&
                   lm_paged_decode(paged, give_piece, &self->pieces, &whole, &status);
    if (decoded) check_pages_hold(self, paged, whole);
    if (!decoded) CHECK(status.code == LAMINA_CORRUPT && whole == NULL);
    for (uint32_t number = 0; !decoded && paged != NULL && number < paged->page_count; number++) {
        lm_expanded_page *page = NULL;
        lm_bytes text;
        uint32_t entry = number * paged->page_entries + (uint32_t)random_below(paged->page_entries);
        CHECK(
            (expand_page(self, paged, number, &page) && lm_page_entry(paged, page, entry, &text, &status)) ||
            status.code == LAMINA_CORRUPT);
        free(page);
    }
    free(whole);
    free(paged);
    return decoded;
}

TEST(a_paged_chunk_that_is_cut_lengthened_or_mistyped_is_corrupt) {
    for (int round = 0; round < 20; round++) {
        stored made = random_paged_chunk();
        const lm_bytes chunk = lm_buffer_bytes(&made.chunk);
        lm_vector *vector = NULL;
        CHECK(!lm_chunk_decode(chunk, column.type, column.count, &vector, &status));
        CHECK(!reads_soundly(&made, chunk, BIGINT, column.count));
        CHECK(!reads_soundly(&made, chunk, (lamina_type){LAMINA_DECIMAL, 30, 2}, column.count));
        CHECK(!reads_soundly(&made, (lm_bytes){chunk.data, random_below(chunk.size)}, column.type,
                             column.count));
        lm_put_byte(&made.chunk, 0);
        CHECK(!reads_soundly(&made, lm_buffer_bytes(&made.chunk), column.type, column.count));
        free_stored(&made);
    }
}

TEST(changed_bytes_give_sound_pages_or_corrupt) {
    unsigned outcomes[2] = {0};
    for (int round = 0; round < 20; round++) {
        stored made = random_paged_chunk();
        for (int change = 0; change < 15; change++) {
            lm_buffer *bytes = change % 3 == 0 ? &made.pieces.bytes : &made.chunk;
            /* The lengths and counts are mostly near the start. */
            size_t at = random_below(change % 2 == 0 ? 16 : bytes->size);
            char before = bytes->data[at];
            bytes->data[at] = (char)random_field(change % 4 == 0 ? 3 : 8);
            outcomes[reads_soundly(&made, lm_buffer_bytes(&made.chunk), column.type, column.count)]++;
            bytes->data[at] = before;
        }
        free_stored(&made);
    }
    CHECK(outcomes[false] > 0 && outcomes[true] > 0);
}

/* The bytes are written out from the documented layout, so that a change of the format cannot pass. */
TEST(stored_pages_keep_their_meaning) {
    static const char chunk[] = "\x04\0\0\0\0"           /* The flags and the distance. */
                                "\x02\x02\0\x01\x06"     /* Two entries, which the rows have as 0, 1, 1, 0. */
                                "\x01\x04wxyz"           /* One in a page, and the primer. */
                                "\x02\x0a\x04\x90"       /* Pages of 5 and 14 bytes: */
                                "\x03\x30\x02no"         /* only literals; */
                                "\x0d\x10\x0c\x05\0\x80" /* a literal, the primer, and eight more. */
                                "12345678";
    stored none = {0};
    lm_paged *paged = NULL;
    const lamina_value values[] = {lamina_string("no", 2), lamina_string("wxyz12345678", 12),
                                   lamina_string("wxyz12345678", 12), lamina_string("no", 2)};
    lm_vector *expected = vector_of(STRING, values, LM_LENGTH(values));
    MUST(lm_paged_open((lm_bytes){chunk, sizeof chunk - 1}, STRING, LM_LENGTH(values), &paged, &status));
    check_pages_hold(&none, paged, expected);
    free(expected);
    free(paged);
}
