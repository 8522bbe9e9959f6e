/* Binds a condition to a type, and tries it on single values and on statistics. */
#include "column/predicate_private.h"

static int compare_values(const void *left, const void *right) {
    return lm_value_compare(left, right);
}

static bool keep_value(lm_predicate *predicate, lamina_value value, lamina_status *status) {
    if (lm_type_storage(predicate->type) == LM_BYTES) {
        lm_bytes bytes = lm_value_bytes(&value);
        if (!lm_arena_keep(&predicate->arena, &bytes, status)) return false;
        value.bytes = bytes.data;
    }
    predicate->values[predicate->count++] = value;
    return true;
}

/* A literal that no value of the type equals changes no answer, and is left out. */
static bool bind_list(lm_predicate *predicate, const lamina_condition *condition, lamina_status *status) {
    predicate->test = condition->test == LAMINA_NE ? LAMINA_NE : LAMINA_ANY_OF;
    for (size_t i = 0; i < condition->value_count; i++) {
        lamina_value nearest;
        char room[LAMINA_WIDE_BYTES];
        lm_placement placement = LM_EXACTLY;
        if (lm_is_null(&condition->values[i])) {
            predicate->null_passes = predicate->test == LAMINA_ANY_OF;
        } else if (!lm_value_place(&condition->values[i], predicate->type, &nearest, room, &placement,
                                   status) ||
                   (placement == LM_EXACTLY && !keep_value(predicate, nearest, status))) {
            return false;
        }
    }
    qsort(predicate->values, predicate->count, sizeof *predicate->values, compare_values);
    size_t distinct = 0;
    for (size_t i = 0; i < predicate->count; i++) {
        if (distinct > 0 && lm_value_compare(&predicate->values[distinct - 1], &predicate->values[i]) == 0)
            continue;
        predicate->values[distinct++] = predicate->values[i];
    }
    predicate->count = distinct;
    return true;
}

static bool wants_lower(lamina_test test) {
    return test == LAMINA_LT || test == LAMINA_LE;
}

/* A comparison that all values fail, or all pass, becomes ANY_OF or NE with an empty list. */
static bool bind_comparison(lm_predicate *predicate, lamina_test test, const lamina_value *literal,
                            lamina_status *status) {
    predicate->test = LAMINA_ANY_OF;
    if (lm_is_null(literal)) return true;
    lamina_value nearest;
    char room[LAMINA_WIDE_BYTES];
    lm_placement placement = LM_EXACTLY;
    if (!lm_value_place(literal, predicate->type, &nearest, room, &placement, status)) return false;
    if (placement == LM_BELOW_ALL) {
        if (!wants_lower(test)) predicate->test = LAMINA_NE;
        return true;
    }
    if (placement == LM_ABOVE) test = wants_lower(test) ? LAMINA_LE : LAMINA_GT;
    predicate->test = test;
    return keep_value(predicate, nearest, status);
}

/* With a word for each value, at most one bit in 64 is set. */
static bool fill_sieve(lm_predicate *predicate, lamina_status *status) {
    if (predicate->count <= LM_MOST_PASSES || lm_type_storage(predicate->type) == LM_BYTES) return true;
    unsigned word_bits = 64 - (unsigned)__builtin_clzll(predicate->count);
    predicate->sieve_shift = 64 - 6 - word_bits;
    if (!LM_ARENA_NEW(&predicate->arena, predicate->sieve, (size_t)1 << word_bits, status)) return false;
    for (size_t i = 0; i < predicate->count; i++) {
        uint64_t bit = lm_predicate_sieve_bit(predicate, predicate->ranks[i]);
        predicate->sieve[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return true;
}

static bool bind_condition(lm_predicate *predicate, const lamina_condition *condition,
                           lamina_status *status) {
    lamina_test test = condition->test;
    if ((unsigned)test > LAMINA_ANY_OF)
        return lm_fail(status, LAMINA_INVALID, "there is no test %d", (int)test);
    if (test != LAMINA_ANY_OF && condition->value_count != 1) {
        return lm_fail(status, LAMINA_INVALID, "a comparison takes one value, not %zu",
                       condition->value_count);
    }
    bool has_list = test == LAMINA_EQ || test == LAMINA_NE || test == LAMINA_ANY_OF;
    bool ok = LM_ARENA_NEW(&predicate->arena, predicate->values, condition->value_count, status) &&
              LM_ARENA_NEW(&predicate->arena, predicate->ranks, condition->value_count, status) &&
              (has_list ? bind_list(predicate, condition, status)
                        : bind_comparison(predicate, test, condition->values, status));
    for (size_t i = 0; ok && i < predicate->count; i++)
        predicate->ranks[i] = lm_value_rank(&predicate->values[i]);
    return ok && fill_sieve(predicate, status);
}

bool lm_predicate_create(lamina_type type, const lamina_condition *condition, lm_predicate **predicate,
                         lamina_status *status) {
    if (!LM_NEW(*predicate, 1, status)) return false;
    (*predicate)->type = type;
    if (bind_condition(*predicate, condition, status)) return true;
    lm_predicate_free(*predicate);
    *predicate = NULL;
    return false;
}

void lm_predicate_free(lm_predicate *predicate) {
    if (predicate == NULL) return;
    lm_arena_free(&predicate->arena);
    free(predicate);
}

bool lm_predicate_listed(const lm_predicate *predicate, const lamina_value **values, size_t *count) {
    if (predicate->test != LAMINA_ANY_OF) return false;
    *values = predicate->values;
    *count = predicate->count;
    return true;
}

bool lm_predicate_compares(const lm_predicate *predicate, lamina_test *test, const lamina_value **value) {
    *test = predicate->test;
    *value = predicate->values;
    return !lm_predicate_has_list(predicate);
}

/* `order` is negative, zero or positive as a value is below, at or above the comparison's own. */
static bool order_passes(lamina_test test, int order) {
    if (order == 0) return test == LAMINA_LE || test == LAMINA_GE;
    return (order < 0) == wants_lower(test);
}

bool lm_predicate_passes(const lm_predicate *predicate, const lamina_value *value) {
    if (lm_is_null(value)) return predicate->null_passes;
    if (!lm_predicate_has_list(predicate)) {
        return order_passes(predicate->test, lm_value_compare(value, predicate->values));
    }
    bool listed = bsearch(value, predicate->values, predicate->count, sizeof *value, compare_values) != NULL;
    return listed == (predicate->test == LAMINA_ANY_OF);
}

static lm_verdict uniform(bool passes) {
    return passes ? LM_EVERY_ROW : LM_NO_ROW;
}

/* The verdict on the rows that are not NULL. Equal ranks say nothing about the order of two texts. */
static lm_verdict judge_values(const lm_predicate *predicate, const lm_statistics *statistics) {
    bool exact = lm_type_storage(predicate->type) != LM_BYTES;
    if (lm_predicate_has_list(predicate)) {
        size_t first = lm_predicate_seek(predicate, statistics->min);
        if (first == predicate->count || predicate->ranks[first] > statistics->max) {
            return uniform(predicate->test == LAMINA_NE);
        }
        return exact && statistics->min == statistics->max ? uniform(predicate->test != LAMINA_NE)
                                                           : LM_SOME_ROWS;
    }
    int64_t rank = predicate->ranks[0];
    if (!exact && (statistics->min == rank || statistics->max == rank)) return LM_SOME_ROWS;
    bool min_passes = order_passes(predicate->test, (statistics->min > rank) - (statistics->min < rank));
    bool max_passes = order_passes(predicate->test, (statistics->max > rank) - (statistics->max < rank));
    return min_passes == max_passes ? uniform(min_passes) : LM_SOME_ROWS;
}

lm_verdict lm_predicate_judge(const lm_predicate *predicate, const lm_statistics *statistics,
                              uint32_t count) {
    lm_verdict on_nulls = uniform(predicate->null_passes);
    if (statistics->null_count == count) return on_nulls;
    lm_verdict on_values = judge_values(predicate, statistics);
    return statistics->null_count == 0 || on_values == on_nulls ? on_values : LM_SOME_ROWS;
}
