/* A predicate answers alike for a value, a vector and statistics, and as its condition says. */
#include "column/predicate.h"
#include "random_columns.h"

static test_column column;

static lm_predicate *predicate_of(lamina_type type, lamina_test test, const lamina_value *values,
                                  size_t count) {
    const lamina_condition condition = {.column = "c", .test = test, .values = values, .value_count = count};
    lm_predicate *predicate = NULL;
    MUST(lm_predicate_create(type, &condition, &predicate, &status));
    return predicate;
}

static bool holds(lamina_test test, const lamina_value *value, const lamina_value *literals, size_t count) {
    if (test == LAMINA_EQ || test == LAMINA_ANY_OF) {
        for (size_t i = 0; i < count; i++) {
            if (lm_value_compare(value, &literals[i]) == 0) return true;
        }
        return false;
    }
    if (lm_is_null(value)) return false;
    if (lm_is_null(literals)) return test == LAMINA_NE;
    int order = lm_value_compare(value, literals);
    const bool answers[] = {[LAMINA_NE] = order != 0,
                            [LAMINA_LT] = (order < 0),
                            [LAMINA_LE] = order <= 0,
                            [LAMINA_GT] = (order > 0),
                            [LAMINA_GE] = order >= 0};
    return answers[test];
}

/* Mostly a value of the column or one beside it, since mistakes are made at the edges. */
static lamina_value random_literal(char text[MAX_TEXT]) {
    lamina_value literal = column.values[random_below(column.count)];
    if (random_below(2) == 0) return literal;
    if (column.type.kind == LAMINA_STRING) return text_of(random_field((unsigned)random_below(20)), text);
    if (!lm_is_null(&literal) && random_below(2) == 0) {
        literal.integer = (int64_t)((uint64_t)literal.integer + (uint64_t)random_between(-1, 1));
        return literal;
    }
    if (column.type.kind == LAMINA_DOUBLE) return lamina_double(special_real(random_bits()));
    const int64_t edges[] = {INT64_MIN, 0, INT64_MAX};
    return lamina_bigint(edges[random_below(LM_LENGTH(edges))]);
}

static lm_verdict check_random_condition(const lm_vector *vector, const lm_statistics *statistics) {
    lamina_value literals[30];
    char texts[LM_LENGTH(literals)][MAX_TEXT];
    lamina_test test = random_below(4) == 0 ? LAMINA_ANY_OF : (lamina_test)random_below(LAMINA_ANY_OF);
    size_t count = test == LAMINA_ANY_OF ? random_below(LM_LENGTH(literals) + 1) : 1;
    for (size_t i = 0; i < count; i++) literals[i] = random_literal(texts[i]);
    lm_predicate *predicate = predicate_of(column.type, test, literals, count);

    lm_verdict verdict = lm_predicate_judge(predicate, statistics, column.count);
    lm_mask rows;
    random_mask(&rows, column.count);
    lm_mask expected = rows;
    for (uint32_t row = 0; row < column.count; row++) {
        bool passes = holds(test, &column.values[row], literals, count);
        CHECK_EQUAL(lm_predicate_passes(predicate, &column.values[row]), passes);
        CHECK(verdict != (passes ? LM_NO_ROW : LM_EVERY_ROW));
        if (!passes) lm_mask_remove(&expected, row);
    }
    lm_predicate_filter(predicate, vector, &rows);
    CHECK(memcmp(&rows, &expected, sizeof rows) == 0);
    lm_predicate_free(predicate);
    return verdict;
}

TEST(values_vectors_and_statistics_agree_with_a_plain_loop) {
    unsigned verdicts[LM_EVERY_ROW + 1] = {0};
    for (int round = 0; round < 500; round++) {
        random_column(&column, random_type(), random_count());
        lm_statistics statistics;
        lm_buffer chunk = chunk_of(&column, &statistics);
        lm_vector *vector = vector_of(column.type, column.values, column.count);
        for (int condition = 0; condition < 10; condition++)
            verdicts[check_random_condition(vector, &statistics)]++;
        free(vector);
        lm_buffer_free(&chunk);
    }
    CHECK(verdicts[LM_NO_ROW] > 0 && verdicts[LM_SOME_ROWS] > 0 && verdicts[LM_EVERY_ROW] > 0);
}

/* Bit i is set if the i-th of INT64_MIN, 1, 2, INT64_MAX and NULL passes. */
static uint64_t passing(lamina_test test, double literal) {
    const lamina_value values[] = {
        lamina_bigint(INT64_MIN), lamina_bigint(1), lamina_bigint(2), lamina_bigint(INT64_MAX), {.size = 0}};
    const lamina_value real = lamina_double(literal);
    lm_vector *vector = vector_of(BIGINT, values, LM_LENGTH(values));
    lm_predicate *predicate = predicate_of(BIGINT, test, &real, 1);
    lm_mask rows;
    lm_mask_fill(&rows, LM_LENGTH(values));
    lm_predicate_filter(predicate, vector, &rows);
    lm_predicate_free(predicate);
    free(vector);
    return rows.words[0];
}

TEST(a_literal_of_another_type_is_not_rounded) {
    CHECK_EQUAL(passing(LAMINA_EQ, 2.0), 0x4);
    CHECK_EQUAL(passing(LAMINA_EQ, 1.5), 0x0);
    CHECK_EQUAL(passing(LAMINA_NE, 1.5), 0xf);
    CHECK_EQUAL(passing(LAMINA_LT, 1.5), 0x3);
    CHECK_EQUAL(passing(LAMINA_LE, 1.5), 0x3);
    CHECK_EQUAL(passing(LAMINA_GT, 1.5), 0xc);
    CHECK_EQUAL(passing(LAMINA_GE, 1.5), 0xc);
    CHECK_EQUAL(passing(LAMINA_LT, 1e30), 0xf);
    CHECK_EQUAL(passing(LAMINA_GE, 1e30), 0x0);
    CHECK_EQUAL(passing(LAMINA_LE, -1e30), 0x0);
    CHECK_EQUAL(passing(LAMINA_GT, -1e30), 0xf);
    CHECK_EQUAL(passing(LAMINA_LT, NAN), 0xf);
}

static lm_verdict verdict_on_10_to_20(lamina_test test, int64_t literal, uint32_t null_count) {
    const lamina_value value = lamina_bigint(literal);
    lm_predicate *predicate = predicate_of(BIGINT, test, &value, 1);
    lm_verdict verdict = lm_predicate_judge(predicate, &(lm_statistics){10, 20, null_count}, 100);
    lm_predicate_free(predicate);
    return verdict;
}

TEST(statistics_settle_all_that_they_can) {
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_LT, 10, 5), LM_NO_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_GT, 20, 0), LM_NO_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_EQ, 21, 0), LM_NO_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_NE, 15, 100), LM_NO_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_GE, 10, 0), LM_EVERY_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_NE, 9, 0), LM_EVERY_ROW);
    CHECK_EQUAL(verdict_on_10_to_20(LAMINA_GE, 10, 1), LM_SOME_ROWS);
}

TEST(a_list_is_sorted_distinct_and_its_own_copy) {
    char text[] = "ba";
    const lamina_value literals[] = {
        lamina_string(text, 1), {.size = 0}, lamina_string(text + 1, 1), lamina_string(text, 1)};
    lm_predicate *predicate = predicate_of(STRING, LAMINA_ANY_OF, literals, LM_LENGTH(literals));
    memset(text, 'x', 2);
    const lamina_value *values = NULL;
    size_t count = 0;
    CHECK(lm_predicate_listed(predicate, &values, &count));
    CHECK_EQUAL(count, 2);
    CHECK(values[0].bytes[0] == 'a' && values[1].bytes[0] == 'b');
    lm_predicate_free(predicate);

    predicate = predicate_of(STRING, LAMINA_NE, literals, 1);
    CHECK(!lm_predicate_listed(predicate, &values, &count));
    lm_predicate_free(predicate);
}

TEST(a_malformed_condition_is_invalid) {
    const lamina_value literals[] = {lamina_bigint(1), lamina_string("one", 3)};
    const lamina_condition conditions[] = {
        {"c", LAMINA_EQ, literals, 0},
        {"c", LAMINA_LT, literals, 2},
        {"c", LAMINA_ANY_OF, literals, 2},
        {"c", (lamina_test)99, literals, 1},
    };
    for (size_t i = 0; i < LM_LENGTH(conditions); i++) {
        lm_predicate *predicate = NULL;
        CHECK(!lm_predicate_create(BIGINT, &conditions[i], &predicate, &status));
        CHECK_EQUAL(status.code, LAMINA_INVALID);
        CHECK(predicate == NULL);
    }
}
