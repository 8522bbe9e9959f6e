/* Sequences, chunks and builders: what goes in comes out, in little room, and damage is refused. */
#include "column/packed.h"
#include "random_columns.h"

static test_column column;

static void check_holds_column(const lm_vector *vector) {
    CHECK_EQUAL(vector->count, column.count);
    for (uint32_t row = 0; row < column.count; row++) {
        lamina_value value = lm_vector_value(vector, row);
        if (!lm_value_identical(&value, &column.values[row])) FAIL("row %u of %u differs", row, column.count);
    }
}

/* If the chunk has a vector, each value that is read alone is that vector's. If not, it may be refused. */
static void check_packed(lm_bytes chunk, lamina_type type, uint32_t count, const lm_vector *vector) {
    lm_packed *packed = NULL;
    bool ok = lm_packed_open(chunk, type, count, &packed, &status);
    for (uint32_t row = 0; ok && row < count; row += row + 70 < count ? 1 + (uint32_t)random_below(64) : 1) {
        lamina_value value;
        ok = lm_packed_value(packed, row, &value, &status);
        if (!ok || vector == NULL) continue;
        const lamina_value expected = lm_vector_value(vector, row);
        if (!lm_value_identical(&value, &expected)) FAIL("row %u of %u differs when read alone", row, count);
    }
    CHECK(ok || (vector == NULL && status.code == LAMINA_CORRUPT));
    lm_vector *again = NULL;
    if (ok) CHECK_EQUAL(lm_chunk_decode(packed->chunk, type, count, &again, &status), vector != NULL);
    free(again);
    free(packed);
}

static lm_statistics true_statistics(void) {
    lm_statistics statistics = {0};
    for (uint32_t row = 0; row < column.count; row++) {
        if (lm_is_null(&column.values[row])) {
            statistics.null_count++;
            continue;
        }
        int64_t rank = lm_value_rank(&column.values[row]);
        bool first = statistics.null_count == row;
        if (first || rank < statistics.min) statistics.min = rank;
        if (first || rank > statistics.max) statistics.max = rank;
    }
    return statistics;
}

static void check_chunk(lm_bytes chunk, lm_statistics statistics) {
    lm_statistics expected = true_statistics();
    CHECK_EQUAL(statistics.min, expected.min);
    CHECK_EQUAL(statistics.max, expected.max);
    CHECK_EQUAL(statistics.null_count, expected.null_count);
    lm_vector *vector = NULL;
    MUST(lm_chunk_decode(chunk, column.type, column.count, &vector, &status));
    check_holds_column(vector);
    check_packed(chunk, column.type, column.count, vector);
    CHECK_EQUAL(vector->nulls != NULL, expected.null_count > 0);
    if (lm_type_storage(column.type) == LM_INTEGERS) {
        CHECK_EQUAL(vector->base, expected.min);
        CHECK_EQUAL(vector->base + vector->max_code, expected.max);
    }
    free(vector);
}

/* Checks the column's round trip, and returns the size of its chunk. */
static size_t stored_size(void) {
    lm_statistics statistics;
    lm_buffer chunk = chunk_of(&column, &statistics);
    check_chunk(lm_buffer_bytes(&chunk), statistics);
    size_t size = chunk.size;
    lm_buffer_free(&chunk);
    return size;
}

TEST(every_encoding_gives_its_numbers_back) {
    static int64_t numbers[LM_BLOCK_ROWS];
    static int64_t copy[LM_BLOCK_ROWS];
    unsigned uses[LM_ENCODING_SCALED + 1] = {0};
    for (int round = 0; round < 2000; round++) {
        uint32_t count = random_count();
        random_numbers(numbers, count);
        memcpy(copy, numbers, count * sizeof *copy);
        lm_buffer buffer = {0};
        lm_put_sequence(&buffer, copy, count);
        uses[(uint8_t)buffer.data[0]]++;
        lm_parser parser = {.rest = lm_buffer_bytes(&buffer)};
        memset(copy, 0x55, count * sizeof *copy);
        CHECK(lm_take_sequence(&parser, copy, count));
        CHECK_EQUAL(parser.rest.size, 0);
        CHECK(memcmp(copy, numbers, count * sizeof *copy) == 0);
        lm_marked_sequence marked;
        parser = (lm_parser){.rest = lm_buffer_bytes(&buffer)};
        CHECK(lm_mark_sequence(&parser, count, &marked) && parser.rest.size == 0);
        for (uint32_t i = 0; i < count; i += round % 20 == 0 ? 1 : 1 + (uint32_t)random_below(64)) {
            uint64_t number = 0;
            CHECK(lm_sequence_at(&marked, i, &number));
            CHECK_EQUAL(number, numbers[i]);
        }
        lm_buffer_free(&buffer);
    }
    for (size_t encoding = 0; encoding < LM_LENGTH(uses); encoding++) CHECK(uses[encoding] > 0);
}

TEST(a_chunk_keeps_values_and_exact_statistics) {
    for (int round = 0; round < 1000; round++) {
        random_column(&column, random_type(), random_count());
        stored_size();
    }
}

TEST(a_builder_is_filled_in_pieces_and_used_again) {
    for (int round = 0; round < 20; round++) {
        lamina_type type = random_type();
        lm_builder *builder = NULL;
        lm_buffer chunks = {0};
        MUST(lm_builder_create(type, &builder, &status));
        for (int block = 0; block < 10; block++) {
            random_column(&column, type, random_count());
            for (uint32_t row = 0; row < column.count;) {
                uint32_t piece = (uint32_t)random_between(0, column.count - row);
                MUST(lm_builder_add(builder, &column.values[row], piece, 1, &status));
                row += piece;
            }
            if (random_below(2) == 0) {
                size_t start = chunks.size;
                lm_statistics statistics;
                MUST(lm_builder_chunk(builder, &chunks, NULL, &statistics, &status));
                check_chunk((lm_bytes){chunks.data + start, chunks.size - start}, statistics);
            } else {
                lm_vector *vector = NULL;
                MUST(lm_builder_vector(builder, &vector, &status));
                check_holds_column(vector);
                free(vector);
            }
        }
        lm_buffer_free(&chunks);
        lm_builder_free(builder);
    }
}

TEST(a_builder_takes_one_column_out_of_rows) {
    const lamina_value rows[] = {lamina_bigint(1), lamina_string("a", 1), lamina_bigint(2),
                                 lamina_string("b", 1)};
    lm_builder *builder = NULL;
    lm_vector *vector = NULL;
    MUST(lm_builder_create(STRING, &builder, &status));
    MUST(lm_builder_add(builder, &rows[1], 2, 2, &status));
    MUST(lm_builder_vector(builder, &vector, &status));
    column.count = 2;
    column.values[0] = rows[1];
    column.values[1] = rows[3];
    check_holds_column(vector);
    free(vector);
    lm_builder_free(builder);
}

TEST(a_builder_refuses_more_than_a_block) {
    random_column(&column, BIGINT, LM_BLOCK_ROWS);
    lm_builder *builder = builder_of(BIGINT, column.values, column.count);
    CHECK(!lm_builder_add(builder, column.values, 1, 1, &status));
    CHECK_EQUAL(status.code, LAMINA_LIMIT);
    lm_builder_free(builder);
}

TEST(a_constant_vector_repeats_any_value) {
    for (int round = 0; round < 100; round++) {
        random_column(&column, random_type(), random_count());
        for (uint32_t row = 1; row < column.count; row++) column.values[row] = column.values[0];
        lm_vector *vector = NULL;
        MUST(lm_vector_constant(column.type, &column.values[0], column.count, &vector, &status));
        CHECK_EQUAL(vector->width, 0);
        check_holds_column(vector);
        free(vector);
    }
}

#define CHECK_BITS_PER_ROW(column_type, value, bits)                                                         \
    do {                                                                                                     \
        column.type = (column_type);                                                                         \
        column.count = LM_BLOCK_ROWS;                                                                        \
        for (int64_t row = 0; row < LM_BLOCK_ROWS; row++) column.values[row] = (value);                      \
        CHECK((double)stored_size() * 8 / LM_BLOCK_ROWS <= (bits));                                          \
    } while (0)

TEST(regular_data_takes_little_room) {
    const int64_t second = 1000000;
    CHECK_BITS_PER_ROW(BIGINT, (lamina_value){0}, 0.01);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(2013), 0.01);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(1000000 + row), 0.05);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(row / 900), 0.05);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(random_between(-500, 500)), 10.5);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(row == 77 ? INT64_MAX : random_between(0, 15)), 5);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint(random_between(1700000000, 1700065535) * second), 16.5);
    CHECK_BITS_PER_ROW(BIGINT, lamina_bigint((int64_t)random_bits()), 64.01);
    CHECK_BITS_PER_ROW(DOUBLE, lamina_double((double)random_below(60) / 10), 7);
    CHECK_BITS_PER_ROW(DOUBLE, lamina_double((float)random_between(1, 1000000000)), 28);
    CHECK_BITS_PER_ROW(STRING, lamina_string(&"EWRJFKLGA"[3 * random_below(3)], 3), 2.5);
}

TEST(long_text_is_compressed) {
    static char text[1 << 20];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)('a' + i % 7);
    column.type = STRING;
    column.count = 3;
    for (uint32_t row = 0; row < column.count; row++)
        column.values[row] = lamina_string(text + row, sizeof text - row);
    CHECK(stored_size() < sizeof text / 50);
}

/* Decodes from an allocation of the exact size, so that a sanitizer sees any read past the end. */
static bool decodes_soundly(lm_bytes bytes, lamina_type type, uint32_t count) {
    char *exact = NULL;
    MUST(LM_NEW(exact, bytes.size, &status));
    memcpy(exact, bytes.data, bytes.size);
    lm_vector *vector = NULL;
    bool decoded = lm_chunk_decode((lm_bytes){exact, bytes.size}, type, count, &vector, &status);
    if (!decoded) CHECK_EQUAL(status.code, LAMINA_CORRUPT);
    check_packed((lm_bytes){exact, bytes.size}, type, count, vector);
    free(exact);
    if (!decoded) {
        CHECK(vector == NULL);
        return false;
    }
    for (uint32_t row = 0; row < count; row++) {
        CHECK(lm_vector_code(vector, row) <= vector->max_code);
        lamina_value value = lm_vector_decode(vector, lm_vector_code(vector, row));
        if (type.kind != LAMINA_STRING) continue;
        CHECK(value.bytes >= vector->bytes && value.bytes + value.size <= (char *)vector + vector->footprint);
    }
    if (vector->nulls != NULL && count % 64 != 0) CHECK_EQUAL(vector->nulls[count / 64] >> count % 64, 0);
    free(vector);
    return true;
}

TEST(a_chunk_that_is_cut_or_lengthened_is_corrupt) {
    for (int round = 0; round < 200; round++) {
        random_column(&column, random_type(), random_count());
        lm_statistics statistics;
        lm_buffer chunk = chunk_of(&column, &statistics);
        CHECK(!decodes_soundly((lm_bytes){chunk.data, chunk.size - 1}, column.type, column.count));
        CHECK(!decodes_soundly((lm_bytes){chunk.data, random_below(chunk.size)}, column.type, column.count));
        lm_put_byte(&chunk, 0);
        CHECK(!decodes_soundly(lm_buffer_bytes(&chunk), column.type, column.count));
        lm_buffer_free(&chunk);
    }
}

TEST(changed_bytes_give_a_sound_vector_or_corrupt) {
    unsigned outcomes[2] = {0};
    for (int round = 0; round < 300; round++) {
        random_column(&column, random_type(), random_count());
        lm_statistics statistics;
        lm_buffer chunk = chunk_of(&column, &statistics);
        outcomes[decodes_soundly(lm_buffer_bytes(&chunk), random_type(), random_count())]++;
        for (int change = 0; change < 20; change++) {
            /* The lengths and counts are mostly near the start. */
            size_t at = random_below(change % 2 == 0 && chunk.size > 12 ? 12 : chunk.size);
            char before = chunk.data[at];
            chunk.data[at] = (char)random_field(change % 4 == 0 ? 3 : 8);
            outcomes[decodes_soundly(lm_buffer_bytes(&chunk), column.type, column.count)]++;
            chunk.data[at] = before;
        }
        lm_buffer_free(&chunk);
    }
    CHECK(outcomes[false] > 0 && outcomes[true] > 0);
}

TEST(a_number_that_its_type_lacks_is_corrupt) {
    column.type = BIGINT;
    column.count = 2;
    column.values[0] = lamina_bigint(0);
    column.values[1] = lamina_bigint(INT32_MAX);
    lm_statistics statistics;
    lm_buffer chunk = chunk_of(&column, &statistics);
    CHECK(decodes_soundly(lm_buffer_bytes(&chunk), (lamina_type){.kind = LAMINA_INT}, 2));
    CHECK(!decodes_soundly(lm_buffer_bytes(&chunk), (lamina_type){.kind = LAMINA_BOOLEAN}, 2));
    CHECK(!decodes_soundly(lm_buffer_bytes(&chunk), (lamina_type){.kind = LAMINA_DATE}, 2));
    CHECK(!decodes_soundly(lm_buffer_bytes(&chunk), (lamina_type){LAMINA_DECIMAL, 5, 2}, 2));
    lm_buffer_free(&chunk);
}

/* The bytes are written out from the documented layout, so that a change of the format cannot pass. */
TEST(stored_bytes_keep_their_meaning) {
    static const struct {
        uint8_t bytes[16];
        size_t size;
        int64_t numbers[4];
    } cases[] = {
        {{0, 0, 5}, 3, {-3, -3, -3, -3}},
        {{0, 2, 20, 2, 0xe4}, 5, {10, 11, 12, 13}},
        {{0, 3, 2, 4, 1, 0x04}, 6, {1, 3, 5, 8}},
        {{0, 4, 2, 14, 2, 0x08, 2, 2, 0x02}, 9, {7, 7, 7, 9}},
        {{0, 5, 2, 0, 8, 200, 0, 0, 1, 0x06}, 10, {200, 0, 0, 200}},
        {{0, 6, 2, 60, 2, 0, 2, 0xe4}, 8, {1, 61, 121, 181}},
        {{1, 2, 0x20, 0, 8}, 5, {4, 4, 4, 4}},
    };
    column.count = 4;
    lm_vector *vector = NULL;
    for (size_t i = 0; i < LM_LENGTH(cases); i++) {
        for (uint32_t row = 0; row < 4; row++) column.values[row] = lamina_bigint(cases[i].numbers[row]);
        MUST(lm_chunk_decode((lm_bytes){(const char *)cases[i].bytes, cases[i].size}, BIGINT, 4, &vector,
                             &status));
        check_holds_column(vector);
        free(vector);
    }
    static const char text[] = {2, 0, 8, 2, 0, 4, 'A', 'A', 'U', 'A', 2, 0, 1, 0x06};
    column.values[0] = column.values[3] = lamina_string("AA", 2);
    column.values[1] = lamina_string("UA", 2);
    column.values[2] = (lamina_value){0};
    MUST(lm_chunk_decode((lm_bytes){text, sizeof text}, STRING, 4, &vector, &status));
    check_holds_column(vector);
    free(vector);
}
