/* The measures that count and add. All are exact until their result is taken. */
#include "query/exact_sum.h"
#include "query/function.h"
#include "query/measure.h"

#include <math.h>

/* ---- Adding up by cell --------------------------------------------------------------------------- */

enum { LANES = 4, MOST_CELLS_IN_LANES = 256, ROWS_PER_CELL = 2 };

/* A word can add up a batch of terms that are below this, and count them in the bits above their sum. */
#define COUNTED_TERM_LIMIT (INT64_C(1) << 37)
#define COUNT_SHIFT 50

/* Where there are few cells, the rows add up in words that their cells index, and only those go to the
 * groups. */
static bool adds_by_cell(const lm_grouped *rows) {
    const lm_cells *cells = &rows->numbers.cells;
    return cells->of_row != NULL && (cells->count == 1 || cells->count * ROWS_PER_CELL <= rows->count);
}

LM_VECTORISED uint64_t add_up(const int64_t *terms, uint32_t count) {
    uint64_t sum = 0;
    for (size_t row = 0; row < count; row++) sum += (uint64_t)terms[row];
    return sum;
}

/* Among few cells neighbours often share one, and would wait for each other's additions. So they take turns
 * among copies of the sums. Without `terms` it counts. */
LM_SPECIALISED void add_in_lanes(const uint32_t *of_row, const int64_t *terms, size_t count, size_t lane_size,
                                 uint64_t *restrict sums) {
    size_t row = 0;
    for (; row + LANES <= count; row += LANES) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++) {
            (sums + lane * lane_size)[of_row[row + lane]] += terms == NULL ? 1 : (uint64_t)terms[row + lane];
        }
    }
    for (; row < count; row++) sums[of_row[row]] += terms == NULL ? 1 : (uint64_t)terms[row];
}

static bool sum_by_cell(lm_scratch *scratch, const lm_grouped *rows, const int64_t *terms,
                        const int64_t **result) {
    const lm_cells *cells = &rows->numbers.cells;
    size_t lane_size = cells->count <= MOST_CELLS_IN_LANES ? cells->count : 0;
    uint64_t *sums = NULL;
    if (!LM_TAKE_ZEROED(scratch, sums, cells->count + (LANES - 1) * lane_size)) return false;
    *result = (const int64_t *)sums;
    if (cells->count == 1) {
        sums[0] = terms == NULL ? rows->count : add_up(terms, rows->count);
        return true;
    }
    if (terms == NULL) add_in_lanes(cells->of_row, NULL, rows->count, lane_size, sums);
    if (terms != NULL) add_in_lanes(cells->of_row, terms, rows->count, lane_size, sums);
    for (size_t lane = 1; lane < LANES; lane++) {
        for (size_t cell = 0; cell < lane_size; cell++) sums[cell] += sums[lane * lane_size + cell];
    }
    return true;
}

static bool size_cells(lm_scratch *scratch, lm_grouped *rows) {
    return rows->cell_sizes != NULL || sum_by_cell(scratch, rows, NULL, &rows->cell_sizes);
}

static inline uint32_t cell_of_sample(const lm_grouped *rows, size_t sample) {
    return rows->numbers.cells.of_row[rows->numbers.cells.samples[sample]];
}

/* ---- count --------------------------------------------------------------------------------------- */

static bool count_row(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                      lamina_status *status) {
    (void)tallies, (void)arguments, (void)status;
    ++*(int64_t *)tally;
    return true;
}

static bool uncount_row(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                        lamina_status *status) {
    (void)tallies, (void)arguments, (void)status;
    --*(int64_t *)tally;
    return true;
}

static bool merge_counts(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    (void)tallies, (void)status;
    *(int64_t *)tally += *(int64_t *)other;
    return true;
}

static bool count_result(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result) {
    (void)measure, (void)scratch;
    *result = lm_integer_scalar(LM_BIGINT_TYPE, *(int64_t *)tally);
    return true;
}

static bool count_batch(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *input,
                        bool *added) {
    int64_t *counts = (int64_t *)tallies->items;
    int64_t *present = NULL;
    *added = true;
    if (input != NULL && input->nulls != NULL) {
        const lm_array values = *input;
        if (!LM_TAKE(scratch, present, rows->count)) return false;
        for (size_t row = 0, count = rows->count; row < count; row++)
            present[row] = !lm_array_is_null(&values, row);
    }
    if (!adds_by_cell(rows)) {
        if (!lm_numbers_spread(scratch, &rows->numbers, rows->count)) return false;
        const uint32_t *groups = rows->numbers.of_row;
        for (size_t row = 0, count = rows->count; row < count; row++) {
            counts[groups[row]] += present == NULL ? 1 : present[row];
        }
        return true;
    }
    const int64_t *sums = NULL;
    if (present == NULL ? !size_cells(scratch, rows) : !sum_by_cell(scratch, rows, present, &sums))
        return false;
    if (present == NULL) sums = rows->cell_sizes;
    for (size_t i = 0; i < rows->numbers.cells.sample_count; i++) {
        counts[rows->numbers.of_sample[i]] += sums[cell_of_sample(rows, i)];
    }
    return true;
}

const lm_measure_methods lm_count_methods = {sizeof(int64_t), .add = count_row,      merge_counts,
                                             count_result,    .remove = uncount_row, count_batch};

/* ---- Sums of integers and decimals --------------------------------------------------------------- */

/* The sum is `units` plus `wraps` times 2^128. */
typedef struct {
    lm_packed_int128 units;
    int64_t wraps;
    int64_t count;
} integer_sum;

static inline void add_units(integer_sum *sum, lm_int128 units, int64_t count) {
    lm_int128 total = 0;
    if (__builtin_add_overflow(sum->units, units, &total)) sum->wraps += units < 0 ? -1 : 1;
    sum->units = total;
    sum->count += count;
}

static bool add_integer(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                        lamina_status *status) {
    (void)tallies, (void)status;
    add_units(tally, lm_scalar_units(arguments), 1);
    return true;
}

static bool remove_integer(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                           lamina_status *status) {
    (void)tallies, (void)status;
    add_units(tally, -lm_scalar_units(arguments), -1);
    return true;
}

static bool merge_integers(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    (void)tallies, (void)status;
    const integer_sum *added = other;
    add_units(tally, added->units, added->count);
    ((integer_sum *)tally)->wraps += added->wraps;
    return true;
}

static bool exact_total(const lm_measure *measure, const integer_sum *sum, lamina_type type,
                        lm_scratch *scratch, lamina_value *result) {
    lm_int128 units = sum->units;
    bool is_plain = measure->variant == LM_TOTAL && sum->wraps == 0 && type.scale == measure->input.scale;
    if (is_plain &&
        (type.kind == LAMINA_BIGINT ? units == (int64_t)units
                                    : type.kind == LAMINA_DECIMAL && lm_wide_fits(units, type.precision))) {
        return lm_scalar_of_units(scratch, type, units, result);
    }
    lm_big big = lm_big_of(sum->wraps, measure->input.scale);
    for (size_t half = 0; sum->wraps != 0 && half < 2; half++) lm_big_multiply(&big, (lm_int128)1 << 64, 0);
    lm_big_add(&big, lm_big_of(units, measure->input.scale));
    if (measure->variant == LM_MEAN) lm_big_divide(&big, sum->count, 0, type.scale);
    if (lm_big_units(big, type, &units)) return lm_scalar_of_units(scratch, type, units, result);
    char name[LAMINA_TEXT_SIZE];
    lm_status_set(scratch->status, LAMINA_LIMIT, "the %s overflows %s",
                  measure->variant == LM_MEAN ? "average" : "sum", lamina_type_name(type, name));
    return lm_fail_in_measure(measure, scratch->status);
}

static bool integer_result(const lm_measure *measure, void *tally, lm_scratch *scratch,
                           lamina_value *result) {
    const integer_sum *sum = tally;
    if (sum->count == 0) return true;
    if (measure->plan->type.kind != LAMINA_DOUBLE)
        return exact_total(measure, sum, measure->plan->type, scratch, result);
    double total = sum->units == (int64_t)sum->units ? (double)(int64_t)sum->units : (double)sum->units;
    double divisor = measure->variant == LM_MEAN ? (double)sum->count : 1;
    if (measure->input.scale > 0) divisor *= (double)lm_wide_power_of_ten(measure->input.scale);
    *result = lamina_double((total + (double)sum->wraps * 0x1p128) / divisor);
    return true;
}

LM_VECTORISED void count_terms(const lm_array *flat, uint32_t count, int64_t *restrict terms) {
    const int64_t *words = flat->words;
    const uint8_t *nulls = flat->nulls;
    uint64_t offset = (UINT64_C(1) << COUNT_SHIFT) - (uint64_t)flat->bounds.min;
    for (size_t row = 0; row < count; row++) {
        terms[row] = (int64_t)(((uint64_t)words[row] + offset) & ((uint64_t)nulls[row] - 1));
    }
}

static bool add_integers_by_cell(integer_sum *sums, lm_scratch *scratch, lm_grouped *rows,
                                 const lm_array *flat) {
    const int64_t *parts = NULL;
    int64_t *terms = NULL;
    if (flat->nulls != NULL) {
        if (!LM_TAKE(scratch, terms, rows->count)) return false;
        count_terms(flat, rows->count, terms);
    } else if (!size_cells(scratch, rows)) {
        return false;
    }
    if (!sum_by_cell(scratch, rows, terms != NULL ? terms : flat->words, &parts)) return false;
    for (size_t i = 0; i < rows->numbers.cells.sample_count; i++) {
        uint32_t cell = cell_of_sample(rows, i);
        int64_t count =
            terms == NULL ? rows->cell_sizes[cell] : (int64_t)((uint64_t)parts[cell] >> COUNT_SHIFT);
        lm_int128 units = parts[cell];
        if (terms != NULL)
            units = (parts[cell] & ((INT64_C(1) << COUNT_SHIFT) - 1)) + (lm_int128)flat->bounds.min * count;
        add_units(&sums[rows->numbers.of_sample[i]], units, count);
    }
    return true;
}

static bool add_integers(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *input,
                         bool *added) {
    integer_sum *sums = (integer_sum *)tallies->items;
    *added = !input->boxed;
    if (input->boxed) return true;
    if (!lm_array_flatten(scratch, input, rows->count)) return false;
    const lm_array flat = *input;
    int64_t most = INT64_MAX / LM_BATCH_ROWS;
    bool fits_words = flat.nulls != NULL ? lm_interval_spread(flat.bounds) < COUNTED_TERM_LIMIT
                                         : flat.bounds.min >= -most && flat.bounds.max <= most;
    if (fits_words && adds_by_cell(rows)) return add_integers_by_cell(sums, scratch, rows, &flat);
    if (!lm_numbers_spread(scratch, &rows->numbers, rows->count)) return false;
    const uint32_t *groups = rows->numbers.of_row;
    for (size_t row = 0, count = rows->count; row < count; row++) {
        if (flat.nulls == NULL || flat.nulls[row] == 0) add_units(&sums[groups[row]], flat.words[row], 1);
    }
    return true;
}

const lm_measure_methods lm_integer_sum_methods = {sizeof(integer_sum),      .add = add_integer,
                                                   merge_integers,           integer_result,
                                                   .remove = remove_integer, add_integers};

/* ---- Sums of doubles ----------------------------------------------------------------------------- */

typedef struct {
    lm_exact_sum sum;
    int64_t count;
} real_sum;

/* `times` is 1, or -1 to take the number back. */
static bool count_real(real_sum *tally, const lamina_value *number, int times, lamina_status *status) {
    tally->count += times;
    if (!lm_type_is_real(number->type)) {
        return lm_exact_sum_add(&tally->sum, (lm_binary){(lm_int128)number->integer * times, 0}, status);
    }
    if (!isfinite(number->real)) return lm_exact_sum_add_special(&tally->sum, number->real, times, status);
    return lm_exact_sum_add_real(&tally->sum, number->real * times, status);
}

static bool add_real(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status) {
    (void)tallies;
    return count_real(tally, arguments, 1, status);
}

static bool remove_real(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                        lamina_status *status) {
    (void)tallies;
    return count_real(tally, arguments, -1, status);
}

static bool merge_reals(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    (void)tallies;
    real_sum *sum = tally;
    const real_sum *added = other;
    sum->count += added->count;
    return lm_exact_sum_merge(&sum->sum, &added->sum, status);
}

static bool real_result(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result) {
    (void)scratch;
    const real_sum *sum = tally;
    double divisor = measure->variant == LM_MEAN ? (double)sum->count : 1;
    if (sum->count > 0) *result = lamina_double(lm_exact_sum_value(&sum->sum, divisor));
    return true;
}

static void release_reals(void *tally) {
    lm_exact_sum_free(&((real_sum *)tally)->sum);
}

static bool add_reals(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *input,
                      bool *added) {
    real_sum *sums = (real_sum *)tallies->items;
    *added = true;
    if (!lm_array_flatten(scratch, input, rows->count) ||
        !lm_numbers_spread(scratch, &rows->numbers, rows->count)) {
        return false;
    }
    const lm_array flat = *input;
    const uint32_t *groups = rows->numbers.of_row;
    for (size_t row = 0, count = rows->count; row < count; row++) {
        real_sum *sum = &sums[groups[row]];
        if (flat.nulls != NULL && flat.nulls[row] != 0) continue;
        sum->count++;
        if (!lm_exact_sum_add_real(&sum->sum, flat.reals[row], scratch->status)) return false;
    }
    return true;
}

const lm_measure_methods lm_real_sum_methods = {sizeof(real_sum), .add = add_real, merge_reals, real_result,
                                                release_reals,    remove_real,     add_reals};

/* ---- Sums of values of any type, which are bigints if all their terms are ------------------------ */

typedef struct {
    real_sum all;
    integer_sum integers;
} any_sum;

static bool count_any(const lm_tallies *tallies, any_sum *sum, const lamina_value *value, int times,
                      lamina_status *status) {
    lamina_value number;
    if (!lm_number_of(value, &number, status)) return lm_fail_in_measure(tallies->measure, status);
    if (!lm_type_is_real(number.type)) add_units(&sum->integers, (lm_int128)number.integer * times, times);
    return count_real(&sum->all, &number, times, status);
}

static bool add_any(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status) {
    return count_any(tallies, tally, arguments, 1, status);
}

static bool remove_any(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                       lamina_status *status) {
    return count_any(tallies, tally, arguments, -1, status);
}

static bool merge_any(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    return merge_integers(tallies, &((any_sum *)tally)->integers, &((any_sum *)other)->integers, status) &&
           merge_reals(tallies, tally, other, status);
}

static bool any_result(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result) {
    const any_sum *sum = tally;
    if (measure->plan->type.kind == LAMINA_DOUBLE || sum->all.count == 0 ||
        sum->integers.count < sum->all.count) {
        return real_result(measure, tally, scratch, result);
    }
    return exact_total(measure, &sum->integers, LM_BIGINT_TYPE, scratch, result);
}

const lm_measure_methods lm_any_sum_methods = {sizeof(any_sum), .add = add_any, merge_any,
                                               any_result,      release_reals,  .remove = remove_any};

/* ---- Variances ----------------------------------------------------------------------------------- */

typedef struct {
    real_sum values;
    lm_exact_sum squares;
} moments;

static bool count_moments(moments *tally, const lamina_value *number, int times, lamina_status *status) {
    bool is_real = lm_type_is_real(number->type);
    if (!count_real(&tally->values, number, times, status)) return false;
    if (is_real && !isfinite(number->real)) return true;
    lm_binary root = is_real ? lm_binary_of(number->real) : (lm_binary){number->integer, 0};
    if (root.units == 0) return true;
    int zeros = __builtin_ctzll((uint64_t)root.units);
    root = (lm_binary){root.units >> zeros, root.exponent + zeros};
    return lm_exact_sum_add(&tally->squares, (lm_binary){root.units * root.units * times, 2 * root.exponent},
                            status);
}

static bool add_moments(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                        lamina_status *status) {
    (void)tallies;
    return count_moments(tally, arguments, 1, status);
}

static bool remove_moments(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                           lamina_status *status) {
    (void)tallies;
    return count_moments(tally, arguments, -1, status);
}

static bool merge_moments(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    return merge_reals(tallies, tally, other, status) &&
           lm_exact_sum_merge(&((moments *)tally)->squares, &((moments *)other)->squares, status);
}

static bool variance_result(const lm_measure *measure, void *tally, lm_scratch *scratch,
                            lamina_value *result) {
    (void)scratch;
    const moments *self = tally;
    bool of_sample = (measure->variant & LM_OF_SAMPLE) != 0;
    if (self->values.count <= of_sample) return true;
    *result = lamina_double(lm_exact_variance(&self->values.sum, &self->squares, self->values.count,
                                              of_sample, (measure->variant & LM_ROOT) != 0));
    return true;
}

static void release_moments(void *tally) {
    release_reals(tally);
    lm_exact_sum_free(&((moments *)tally)->squares);
}

const lm_measure_methods lm_variance_methods = {sizeof(moments), .add = add_moments,
                                                merge_moments,   variance_result,
                                                release_moments, .remove = remove_moments};
