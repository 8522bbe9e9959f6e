/* Every set of kernels that the processor can run gives what a plain loop gives, and so the same. */
#include "column/kernels.h"
#include "random_columns.h"

static test_column column;

static void with_each_set(void (*check)(const lm_kernel_set *, const lm_vector *, const lm_mask *)) {
    unsigned widths = 0;
    for (int round = 0; round < 500; round++) {
        random_column(&column, BIGINT, random_count());
        lm_vector *vector = vector_of(BIGINT, column.values, column.count);
        lm_mask rows;
        random_mask(&rows, column.count);
        lm_mask_add(&rows, (uint32_t)random_below(column.count));
        widths |= vector->width;
        if (vector->width > 0) check(lm_portable_kernels(), vector, &rows);
        if (vector->width > 0 && lm_avx2_kernels() != NULL) check(lm_avx2_kernels(), vector, &rows);
        free(vector);
    }
    CHECK_EQUAL(widths, 1 | 2 | 4 | 8);
}

static uint64_t random_code(const lm_vector *vector) {
    if (random_below(4) == 0) return random_below(2) == 0 ? 0 : vector->max_code;
    return lm_vector_code(vector, (uint32_t)random_below(vector->count));
}

static void check_interval(const lm_kernel_set *kernels, const lm_vector *vector, const lm_mask *marked) {
    lm_code_interval wanted = {random_code(vector), random_code(vector)};
    if (wanted.min > wanted.max) wanted = (lm_code_interval){wanted.max, wanted.min};
    lm_mask marks = *marked;
    kernels->mark_interval(vector, wanted, &marks);
    for (uint32_t row = 0; row < vector->count; row++) {
        uint64_t code = lm_vector_code(vector, row);
        CHECK_EQUAL(lm_mask_has(&marks, row),
                    lm_mask_has(marked, row) || (code >= wanted.min && code <= wanted.max));
    }
}

TEST(marking_an_interval) {
    with_each_set(check_interval);
}

static void check_members(const lm_kernel_set *kernels, const lm_vector *vector, const lm_mask *marked) {
    if (vector->width > 2) return;
    uint64_t members[(UINT16_MAX + 1) / 64];
    for (size_t i = 0; i < LM_LENGTH(members); i++) members[i] = random_bits();
    lm_mask marks = *marked;
    kernels->mark_members(vector, members, &marks);
    for (uint32_t row = 0; row < vector->count; row++) {
        uint64_t code = lm_vector_code(vector, row);
        CHECK_EQUAL(lm_mask_has(&marks, row),
                    lm_mask_has(marked, row) || (members[code / 64] >> code % 64 & 1));
    }
}

TEST(marking_members) {
    with_each_set(check_members);
}

static void check_measures(const lm_kernel_set *kernels, const lm_vector *vector, const lm_mask *rows) {
    uint32_t count = 0;
    lm_int128 sum = 0;
    lm_code_interval bounds = {UINT64_MAX, 0};
    LM_EACH_ROW(row, rows) {
        uint64_t code = lm_vector_code(vector, row);
        count++;
        sum += code;
        if (code < bounds.min) bounds.min = code;
        if (code > bounds.max) bounds.max = code;
    }
    CHECK_EQUAL(kernels->count(rows), count);
    CHECK(kernels->sum_codes(vector, rows) == sum);
    CHECK_EQUAL(kernels->bound_codes(vector, rows).min, bounds.min);
    CHECK_EQUAL(kernels->bound_codes(vector, rows).max, bounds.max);
}

TEST(counting_summing_and_bounding_codes) {
    with_each_set(check_measures);
}

static void check_narrowing(const lm_kernel_set *kernels, const lm_vector *vector, const lm_mask *rows) {
    static int64_t numbers[LM_BLOCK_ROWS];
    static uint64_t codes[LM_BLOCK_ROWS];
    uint32_t count = 0;
    lm_interval bounds = {INT64_MAX, INT64_MIN};
    LM_EACH_ROW(row, rows) {
        int64_t number = numbers[count++] = lm_vector_integer(vector, row);
        if (number < bounds.min) bounds.min = number;
        if (number > bounds.max) bounds.max = number;
    }
    CHECK_EQUAL(kernels->bound(numbers, count).min, bounds.min);
    CHECK_EQUAL(kernels->bound(numbers, count).max, bounds.max);
    kernels->narrow(numbers, count, vector->base, vector->width, codes);
    for (uint32_t i = 0; i < count; i++)
        CHECK_EQUAL(vector->base + lm_code_at(codes, vector->width, i), numbers[i]);
}

TEST(bounding_and_narrowing_numbers) {
    with_each_set(check_narrowing);
}

static void check_unpacking(const lm_kernel_set *kernels, unsigned bits, uint32_t count) {
    uint8_t fields[64 * 8];
    for (size_t i = 0; i < sizeof fields; i++) fields[i] = (uint8_t)random_bits();
    uint64_t base = random_bits();
    int64_t numbers[64 + 1] = {0};
    kernels->unpack((const char *)fields, bits, count, base, numbers);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t field = 0;
        for (unsigned bit = 0; bit < bits; bit++) {
            unsigned at = i * bits + bit;
            field |= (uint64_t)(fields[at / 8] >> at % 8 & 1) << bit;
        }
        CHECK_EQUAL(numbers[i], base + field);
    }
    CHECK_EQUAL(numbers[count], 0);
}

static void check_short_unpacking(const lm_kernel_set *kernels, unsigned bits) {
    char fields[64 * 2 + 16];
    for (size_t i = 0; i < sizeof fields; i++) fields[i] = (char)random_bits();
    uint16_t base = (uint16_t)(random_bits() % (65537 - (1U << bits)));
    int64_t expected[64];
    uint16_t codes[64];
    lm_portable_kernels()->unpack(fields, bits, 64, base, expected);
    kernels->unpack_short(fields, bits, base, codes);
    for (size_t i = 0; i < 64; i++) CHECK_EQUAL(codes[i], expected[i]);
}

TEST(unpacking_short_fields_of_every_size) {
    for (unsigned bits = 0; bits <= 16; bits++) {
        check_short_unpacking(lm_portable_kernels(), bits);
        if (lm_avx2_kernels() != NULL) check_short_unpacking(lm_avx2_kernels(), bits);
    }
}

TEST(unpacking_fields_of_every_size) {
    for (unsigned bits = 1; bits <= 56; bits++) {
        for (uint32_t count = 1; count <= 64; count++) {
            check_unpacking(lm_portable_kernels(), bits, count);
            if (lm_avx2_kernels() != NULL) check_unpacking(lm_avx2_kernels(), bits, count);
        }
    }
}
