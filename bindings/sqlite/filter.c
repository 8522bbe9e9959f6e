#include "filter.h"

#include "convert.h"
#include "functions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_EXACT_INTEGER (INT64_C(1) << DBL_MANT_DIG)

const char *const lq_comparison_names[LQ_COMPARISON_COUNT + 1] = {
    "=", "<>", "<", "<=", ">", ">=", "IN", "IS", "IS NULL", "IS NOT NULL", NULL};

/* ---- Operands: each of these is true if it has made `value` one that the engine compares alike ---- */

static bool fit_fraction(lamina_type type, lamina_value *value) {
    if (value->type.kind == LAMINA_BIGINT) {
        if (value->integer > LARGEST_EXACT_INTEGER || value->integer < -LARGEST_EXACT_INTEGER) return false;
        *value = lamina_double((double)value->integer);
    }
    if (type.kind == LAMINA_DECIMAL) return lq_real_decimal(value->real, type, value);
    /* The engine would round the operand to a float, and SQLite does not. */
    return type.kind == LAMINA_DOUBLE || (fabs(value->real) <= FLT_MAX && (float)value->real == value->real);
}

static bool fit_number(lamina_type type, lamina_value *value) {
    if (lq_is_bytes(value->type)) return false;
    if (type.kind == LAMINA_BOOLEAN) {
        lq_read_boolean(value);
        return value->type.kind == LAMINA_BOOLEAN;
    }
    if (lq_is_real(type) || type.scale > 0) return fit_fraction(type, value);
    /* The engine reads a double as its shortest digits, which past 2^53 are not its value. */
    return value->type.kind == LAMINA_BIGINT || fabs(value->real) < (double)LARGEST_EXACT_INTEGER;
}

static bool fit_time(lamina_type type, lamina_value *value) {
    int64_t time = 0;
    if (value->type.kind != LAMINA_STRING || !lq_parse_time(value->bytes, value->size, &time)) return false;
    if (type.kind == LAMINA_DATE) {
        *value = lq_date_of(time);
        return time % LQ_MICROSECONDS_PER_DAY == 0;
    }
    *value = (lamina_value){.type = type, .integer = time};
    return true;
}

/* A number beside text is compared as text or as a number, by an affinity that a table is not told. */
static bool fit_bytes(lamina_type type, const lamina_value *value) {
    lamina_status status;
    lamina_value checked;
    return value->type.kind == type.kind && lamina_value_cast(value, type, &checked, &status) == LAMINA_OK;
}

/* ---- Conditions -------------------------------------------------------------------------------- */

static bool add_value(lq_filter *filter, lamina_value value, lamina_status *status) {
    if (!lq_reserve(&filter->values, &filter->value_capacity, filter->value_count + 1, sizeof value)) {
        return lq_no_memory(status);
    }
    if (lq_is_bytes(value.type)) {
        char *copy = malloc((size_t)value.size + 1);
        if (copy == NULL) return lq_no_memory(status);
        value.bytes = memcpy(copy, value.bytes, value.size);
    }
    filter->values[filter->value_count++] = value;
    return true;
}

static void drop_values(lq_filter *filter, size_t kept) {
    while (filter->value_count > kept) {
        const lamina_value *value = &filter->values[--filter->value_count];
        if (lq_is_bytes(value->type)) free((void *)value->bytes);
    }
}

/* Makes a condition of the values that were added since the last. */
static bool add_condition(lq_filter *filter, lamina_test test, lamina_status *status) {
    if (!lq_reserve(&filter->conditions, &filter->condition_capacity, filter->condition_count + 1,
                    sizeof *filter->conditions)) {
        return lq_no_memory(status);
    }
    filter->conditions[filter->condition_count++] = (lamina_condition){
        .column = filter->column, .test = test, .value_count = filter->value_count - filter->first_value};
    filter->first_value = filter->value_count;
    return true;
}

static bool require_null(lq_filter *filter, lamina_status *status) {
    if (!add_value(filter, (lamina_value){0}, status)) return false;
    if (!lq_is_real(filter->type)) return add_condition(filter, LAMINA_EQ, status);
    return add_value(filter, lamina_double(NAN), status) && add_condition(filter, LAMINA_ANY_OF, status);
}

static bool require_not_null(lq_filter *filter, lamina_status *status) {
    if (lq_is_real(filter->type)) { /* To the engine, NaN is above infinity. */
        return add_value(filter, lamina_double(INFINITY), status) && add_condition(filter, LAMINA_LE, status);
    }
    return add_value(filter, (lamina_value){0}, status) && add_condition(filter, LAMINA_NE, status);
}

void lq_filter_begin(lq_filter *filter, const char *column, lamina_type type, lq_comparison comparison) {
    filter->column = column;
    filter->type = type;
    filter->comparison = comparison;
    filter->first_value = filter->value_count;
    filter->foreign = false;
}

bool lq_filter_operand(lq_filter *filter, sqlite3_value *operand, lamina_status *status) {
    lamina_value value = lq_plain_value(operand);
    if (value.type.kind == LAMINA_NULL) return true;
    bool fits = false;
    if (lq_is_bytes(filter->type)) {
        fits = fit_bytes(filter->type, &value);
    } else if (lq_is_time(filter->type)) {
        fits = fit_time(filter->type, &value);
    } else {
        if (!lq_numeric_value(operand, &value, status)) return false;
        fits = fit_number(filter->type, &value);
    }
    filter->foreign |= !fits;
    return !fits || add_value(filter, value, status);
}

bool lq_filter_end(lq_filter *filter, lamina_status *status) {
    static const lamina_test tests[] = {
        [LQ_EQ] = LAMINA_EQ, [LQ_NE] = LAMINA_NE, [LQ_LT] = LAMINA_LT,     [LQ_LE] = LAMINA_LE,
        [LQ_GT] = LAMINA_GT, [LQ_GE] = LAMINA_GE, [LQ_IN] = LAMINA_ANY_OF, [LQ_IS] = LAMINA_EQ};
    if (filter->foreign) {
        filter->inexact = true;
        drop_values(filter, filter->first_value);
        return true;
    }
    bool only_nulls = filter->value_count == filter->first_value;
    if (filter->comparison == LQ_IS_NOT_NULL) return require_not_null(filter, status);
    if (filter->comparison == LQ_IS_NULL || (filter->comparison == LQ_IS && only_nulls)) {
        return require_null(filter, status);
    }
    if (only_nulls) {
        filter->impossible = true;
        return add_condition(filter, LAMINA_ANY_OF, status);
    }
    lamina_test test = tests[filter->comparison];
    bool passes_nan =
        lq_is_real(filter->type) && (test == LAMINA_NE || test == LAMINA_GT || test == LAMINA_GE);
    return add_condition(filter, test, status) && (!passes_nan || require_not_null(filter, status));
}

lamina_filter lq_filter_conditions(lq_filter *filter) {
    size_t first = 0;
    for (size_t i = 0; i < filter->condition_count; i++) {
        lamina_condition *condition = &filter->conditions[i];
        condition->values = condition->value_count > 0 ? &filter->values[first] : NULL;
        first += condition->value_count;
    }
    return (lamina_filter){filter->conditions, filter->condition_count};
}

void lq_filter_reset(lq_filter *filter) {
    drop_values(filter, 0);
    filter->condition_count = 0;
    filter->inexact = filter->impossible = false;
}

void lq_filter_free(lq_filter *filter) {
    drop_values(filter, 0);
    free(filter->values);
    free(filter->conditions);
    *filter = (lq_filter){0};
}
