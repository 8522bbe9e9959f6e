/* The aggregator against sorting the rows and measuring each group with a plain loop. */
#include "query/aggregator.h"
#include "random_columns.h"

enum { MAX_GROUP_COLUMNS = 3, BLOCKS = 3 };

/* For each block the group columns, and then those that the measures read. */
enum { INTEGERS = MAX_GROUP_COLUMNS, QUARTERS, ANYTHING, COLUMNS };
static test_column blocks[BLOCKS][COLUMNS];

typedef struct {
    uint32_t block;
    uint32_t row;
} place;

static const lamina_value *value_at(place at, size_t column) {
    return &blocks[at.block][column].values[at.row];
}

static int compare_sort_keys(const void *left, const void *right, void *group_count) {
    int order = 0;
    for (size_t i = 0; order == 0 && i < *(size_t *)group_count; i++) {
        order = lm_value_compare(value_at(*(const place *)left, i), value_at(*(const place *)right, i));
    }
    return order;
}

static lamina_value measure_plainly(const lm_measure *measure, size_t column, const place *places,
                                    size_t size) {
    if (measure->type.kind == LAMINA_NULL) return lamina_bigint((int64_t)size);
    int64_t count = 0;
    int64_t integers = 0;
    double reals = 0;
    lamina_value best = {0};
    for (size_t i = 0; i < size; i++) {
        const lamina_value *value = value_at(places[i], column);
        if (lm_is_null(value)) continue;
        if (column == INTEGERS) integers += value->integer;
        if (column == QUARTERS) reals += value->real;
        int order = lm_value_compare(value, &best);
        if (count++ == 0 || (measure->function == LAMINA_MIN ? order < 0 : order > 0)) best = *value;
    }
    if (measure->function == LAMINA_COUNT) return lamina_bigint(count);
    if (count == 0 || measure->function == LAMINA_MIN || measure->function == LAMINA_MAX) return best;
    if (measure->function == LAMINA_AVG) return lamina_double(((double)integers + reals) / (double)count);
    return column == INTEGERS ? lamina_bigint(integers) : lamina_double(reals);
}

static void check_same(const lamina_value *actual, const lamina_value *expected) {
    char left[LM_DESCRIPTION_SIZE];
    char right[LM_DESCRIPTION_SIZE];
    if (lm_type_equal(actual->type, expected->type) && lm_value_compare(actual, expected) == 0) return;
    FAIL("got %s, expected %s", lm_value_describe(actual, left), lm_value_describe(expected, right));
}

/* The sums stay small enough to be exact in any order. */
static void fill_block(test_column *columns, const lamina_type *types) {
    uint32_t count = random_count();
    for (size_t i = 0; i < COLUMNS; i++) random_column(&columns[i], types[i], count);
    for (uint32_t row = 0; row < count; row++) {
        columns[INTEGERS].values[row].integer %= INT64_C(1) << 36;
        columns[QUARTERS].values[row].real = (double)(columns[QUARTERS].values[row].integer % 99991) / 4;
    }
}

static void add_block(lm_aggregator *aggregator, const lm_grouping *grouping, const size_t *sources,
                      const test_column *columns, const lm_mask *rows) {
    lm_vector *vectors[COLUMNS];
    const lm_vector *inputs[32];
    for (size_t i = 0; i < COLUMNS; i++)
        inputs[i] = vectors[i] = vector_of(columns[i].type, columns[i].values, columns[i].count);
    for (size_t i = 0; i < grouping->measure_count; i++) {
        inputs[grouping->group_count + i] = grouping->measures[i].column == NULL ? NULL : vectors[sources[i]];
    }
    MUST(lm_aggregator_add(aggregator, inputs, columns[0].count, rows, &status));
    for (size_t i = 0; i < COLUMNS; i++) free(vectors[i]);
}

static void check_result(const lm_grouping *grouping, const size_t *sources, place *places,
                         size_t place_count, const lamina_value *result, size_t row_count) {
    size_t group_count = grouping->group_count;
    qsort_r(places, place_count, sizeof *places, compare_sort_keys, &group_count);
    if (group_count == 0) CHECK_EQUAL(row_count, 1);
    size_t start = 0;
    for (size_t row = 0; row < row_count; row++) {
        size_t end = start;
        while (end < place_count && compare_sort_keys(&places[start], &places[end], &group_count) == 0) end++;
        CHECK(end > start || group_count == 0);
        for (size_t i = 0; i < group_count; i++) check_same(result++, value_at(places[start], i));
        for (size_t i = 0; i < grouping->measure_count; i++) {
            lamina_value expected =
                measure_plainly(&grouping->measures[i], sources[i], places + start, end - start);
            check_same(result++, &expected);
        }
        start = end;
    }
    CHECK_EQUAL(start, place_count);
}

static void check_random_grouping(void) {
    static place places[BLOCKS * LM_BLOCK_ROWS];
    const lamina_type types[COLUMNS] = {random_type(), random_type(), random_type(),
                                        BIGINT,        DOUBLE,        random_type()};
    const lm_measure measures[] = {
        {.function = LAMINA_COUNT},         {LAMINA_SUM, BIGINT, "i"},
        {LAMINA_AVG, BIGINT, "i"},          {LAMINA_SUM, DOUBLE, "q"},
        {LAMINA_AVG, DOUBLE, "q"},          {LAMINA_COUNT, types[ANYTHING], "a"},
        {LAMINA_MIN, types[ANYTHING], "a"}, {LAMINA_MAX, types[ANYTHING], "a"},
    };
    const size_t sources[] = {0, INTEGERS, INTEGERS, QUARTERS, QUARTERS, ANYTHING, ANYTHING, ANYTHING};
    const lm_grouping grouping = {types, random_below(MAX_GROUP_COLUMNS + 1), measures, LM_LENGTH(measures)};
    lm_aggregator *halves[2];
    MUST(lm_aggregator_create(&grouping, &halves[0], &status));
    MUST(lm_aggregator_create(&grouping, &halves[1], &status));

    size_t place_count = 0;
    for (uint32_t block = 0; block < BLOCKS; block++) {
        /* A copy of the block before meets the same groups again. */
        if (block > 0 && random_below(3) == 0) {
            for (size_t i = 0; i < COLUMNS; i++) {
                const test_column *source = &blocks[block - 1][i];
                blocks[block][i].type = source->type;
                blocks[block][i].count = source->count;
                memcpy(blocks[block][i].values, source->values, source->count * sizeof *source->values);
            }
        } else {
            fill_block(blocks[block], types);
        }
        lm_mask rows;
        random_mask(&rows, blocks[block][0].count);
        add_block(halves[random_below(2)], &grouping, sources, blocks[block], &rows);
        LM_EACH_ROW(row, &rows) {
            places[place_count++] = (place){block, row};
        }
    }
    lamina_value *result = NULL;
    size_t row_count = 0;
    MUST(lm_aggregator_absorb(halves[0], halves[1], &status));
    lm_aggregator_free(halves[1]);
    MUST(lm_aggregator_finish(halves[0], &result, &row_count, &status));
    lm_aggregator_free(halves[0]);
    check_result(&grouping, sources, places, place_count, result, row_count);
    free(result);
}

TEST(random_groupings_agree_with_a_plain_loop) {
    for (int round = 0; round < 250; round++) check_random_grouping();
}

/* Measures numbers without groups. False if that fails. */
static bool measure(lamina_function function, const lamina_value *values, uint32_t count,
                    lamina_value *value) {
    const lm_measure only = {function, values[0].type, "price"};
    const lm_grouping grouping = {.measures = &only, .measure_count = 1};
    lm_vector *vector = vector_of(values[0].type, values, count);
    lm_mask rows;
    lm_mask_fill(&rows, count);
    lm_aggregator *aggregator = NULL;
    lamina_value *result = NULL;
    size_t row_count = 0;
    bool ok = lm_aggregator_create(&grouping, &aggregator, &status) &&
              lm_aggregator_add(aggregator, (const lm_vector *[]){vector}, count, &rows, &status) &&
              lm_aggregator_finish(aggregator, &result, &row_count, &status);
    *value = ok ? *result : (lamina_value){0};
    free(result);
    lm_aggregator_free(aggregator);
    free(vector);
    return ok;
}

TEST(an_integer_sum_is_exact_and_only_its_end_must_fit) {
    const lamina_value values[] = {lamina_bigint(INT64_MAX), lamina_bigint(INT64_MAX),
                                   lamina_bigint(INT64_MIN)};
    lamina_value value;
    MUST(measure(LAMINA_SUM, values, 3, &value));
    CHECK_EQUAL(value.integer, INT64_MAX - 1);
    MUST(measure(LAMINA_AVG, values, 2, &value));
    CHECK(value.real == 0x1p63);
    CHECK(!measure(LAMINA_SUM, values, 2, &value));
    CHECK_EQUAL(status.code, LAMINA_LIMIT);
    CHECK_TEXT(status.message, "the sum of column 'price' overflows bigint");
}

TEST(a_decimal_sum_keeps_its_scale_and_is_narrow_if_it_can_be) {
    const lamina_type small = {LAMINA_DECIMAL, 3, 2};
    const lamina_value prices[] = {{small, .integer = 999}, {small, .integer = 351}};
    lamina_value value;
    MUST(measure(LAMINA_SUM, prices, 2, &value));
    check_same(&value, &(lamina_value){{LAMINA_DECIMAL, 18, 2}, .integer = 1350});
    MUST(measure(LAMINA_AVG, prices, 2, &value));
    CHECK(value.real == 6.75);

    const lamina_type large = {LAMINA_DECIMAL, 18, 2};
    const lamina_value debts[] = {{large, .integer = -999999999999999999}, {large, .integer = -1}};
    MUST(measure(LAMINA_SUM, debts, 1, &value));
    CHECK_EQUAL(value.type.precision, 18);
    MUST(measure(LAMINA_SUM, debts, 2, &value));
    CHECK_EQUAL(value.type.precision, 28);
}

static double of_reals(lamina_function function, double first, double second, double third) {
    const lamina_value values[] = {lamina_double(first), lamina_double(second), lamina_double(third)};
    lamina_value value;
    MUST(measure(function, values, 3, &value));
    return value.real;
}

TEST(reals_follow_their_order_and_lose_no_small_terms) {
    CHECK(of_reals(LAMINA_SUM, 1e100, 1, -1e100) == 1);
    CHECK(of_reals(LAMINA_SUM, 1, INFINITY, 2) == INFINITY);
    CHECK(isnan(of_reals(LAMINA_SUM, INFINITY, -INFINITY, 2)));
    CHECK(isnan(of_reals(LAMINA_AVG, 1, NAN, 2)));
    CHECK(isnan(of_reals(LAMINA_MAX, INFINITY, -NAN, 2)));
    CHECK(of_reals(LAMINA_MIN, -NAN, 3, NAN) == 3);
    CHECK(signbit(of_reals(LAMINA_MIN, 0.0, -0.0, 0.0)));
    CHECK(!signbit(of_reals(LAMINA_MAX, -0.0, 0.0, -0.0)));
}

TEST(only_numbers_are_summed) {
    const lamina_value values[] = {
        lamina_string("a", 1), lamina_boolean(true), {.type = {.kind = LAMINA_DATE}}};
    for (size_t i = 0; i < LM_LENGTH(values); i++) {
        lamina_value value;
        CHECK(!measure(i % 2 == 0 ? LAMINA_SUM : LAMINA_AVG, &values[i], 1, &value));
        CHECK_EQUAL(status.code, LAMINA_INVALID);
        CHECK_CONTAINS(status.message, "column 'price'");
    }
}

TEST(null_and_zero_differ_in_each_of_many_group_columns) {
    enum { WIDTH = 130 };
    lamina_type types[WIDTH];
    lm_vector *vectors[WIDTH];
    for (size_t column = 0; column < WIDTH; column++) {
        lamina_value values[WIDTH];
        for (size_t row = 0; row < WIDTH; row++)
            values[row] = row == column ? (lamina_value){0} : lamina_bigint(0);
        types[column] = BIGINT;
        vectors[column] = vector_of(BIGINT, values, WIDTH);
    }
    const lm_grouping grouping = {.groups = types, .group_count = WIDTH};
    lm_aggregator *aggregator = NULL;
    lamina_value *result = NULL;
    size_t row_count = 0;
    lm_mask rows;
    lm_mask_fill(&rows, WIDTH);
    MUST(lm_aggregator_create(&grouping, &aggregator, &status));
    MUST(lm_aggregator_add(aggregator, (const lm_vector *const *)vectors, WIDTH, &rows, &status));
    MUST(lm_aggregator_finish(aggregator, &result, &row_count, &status));
    CHECK_EQUAL(row_count, WIDTH);
    for (size_t i = 0; i < WIDTH * WIDTH; i++) CHECK_EQUAL(lm_is_null(&result[i]), i / WIDTH == i % WIDTH);
    free(result);
    lm_aggregator_free(aggregator);
    for (size_t column = 0; column < WIDTH; column++) free(vectors[column]);
}

TEST(a_million_groups_come_out_in_order) {
    enum { GROUPS = 1 << 20, SCRAMBLER = 40503 };
    const lamina_type type = BIGINT;
    const lm_grouping grouping = {&type, 1, &(lm_measure){.function = LAMINA_COUNT}, 1};
    lm_aggregator *halves[2];
    MUST(lm_aggregator_create(&grouping, &halves[0], &status));
    MUST(lm_aggregator_create(&grouping, &halves[1], &status));
    lamina_value *values = blocks[0][0].values;
    lm_mask rows;
    lm_mask_fill(&rows, LM_BLOCK_ROWS);
    for (int64_t first = 0; first < GROUPS; first += LM_BLOCK_ROWS) {
        for (int64_t row = 0; row < LM_BLOCK_ROWS; row++)
            values[row] = lamina_bigint((first + row) * SCRAMBLER % GROUPS);
        lm_vector *vector = vector_of(type, values, LM_BLOCK_ROWS);
        MUST(lm_aggregator_add(halves[random_below(2)], (const lm_vector *[]){vector, NULL}, LM_BLOCK_ROWS,
                               &rows, &status));
        free(vector);
    }
    lamina_value *result = NULL;
    size_t row_count = 0;
    MUST(lm_aggregator_absorb(halves[0], halves[1], &status));
    MUST(lm_aggregator_finish(halves[0], &result, &row_count, &status));
    CHECK_EQUAL(row_count, GROUPS);
    for (int64_t row = 0; row < GROUPS; row++)
        CHECK(result[2 * row].integer == row && result[2 * row + 1].integer == 1);
    free(result);
    lm_aggregator_free(halves[0]);
    lm_aggregator_free(halves[1]);
}
