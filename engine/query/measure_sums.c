/* The measures that count and add. All are exact until their result is taken. */
#include "query/exact_sum.h"
#include "query/function.h"
#include "query/measure.h"

#include <math.h>

/* ---- Adding up by cell --------------------------------------------------------------------------- */

enum { ROWS_PER_CELL = 2 };

/* Where there are few cells, the rows add up in words that their cells index, and only those go to the
 * groups. The rows of NULLs are added too, and then taken back. */
static bool adds_by_cell(const lm_grouped *rows) {
    const lm_cells *cells = &rows->numbers.cells;
    return cells->of_row != NULL && (cells->count == 1 || cells->count * ROWS_PER_CELL <= rows->count);
}

LM_VECTORISED int64_t add_up(const int64_t *terms, uint32_t count) {
    int64_t sum = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) sum += terms[row];
    return sum;
}

static void add_in_lanes(const lm_cells *cells, const int64_t *terms, size_t count, int64_t *restrict sums) {
    const uint32_t *of_row = cells->of_row;
    size_t lane_size = lm_lane_size(cells);
    size_t row = 0;
    for (; row + LM_LANES <= count; row += LM_LANES) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LM_LANES; lane++)
            (sums + lane * lane_size)[of_row[row + lane]] += terms[row + lane];
    }
    for (; row < count; row++) sums[of_row[row]] += terms[row];
    for (size_t lane = 1; lane < LM_LANES; lane++) {
        for (size_t cell = 0; cell < lane_size; cell++) sums[cell] += sums[lane * lane_size + cell];
    }
}

/* Counts each cell's NULLs, and takes their words from `sums` unless that is NULL. */
static bool take_back_nulls(lm_scratch *scratch, const lm_grouped *rows, const lm_array *flat, int64_t *sums,
                            uint32_t **null_counts) {
    const uint32_t *of_row = rows->numbers.cells.of_row;
    const int64_t *words = flat->words;
    const uint8_t *nulls = flat->nulls;
    uint32_t *counts = NULL;
    if (!LM_TAKE_ZEROED(scratch, counts, rows->numbers.cells.count)) return false;
    *null_counts = counts;
    LM_EACH_FLAG(row, nulls, nulls == NULL ? 0 : rows->count) {
        counts[of_row[row]]++;
        if (sums != NULL) sums[of_row[row]] -= words[row];
    }
    return true;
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
    const lm_cells *cells = &rows->numbers.cells;
    const uint8_t *nulls = NULL;
    *added = true;
    if (input != NULL && !lm_array_nulls(scratch, input, rows->count, &nulls)) return false;
    if (cells->of_row == NULL) {
        const uint32_t *groups = rows->numbers.of_row;
        for (size_t row = 0, count = rows->count; row < count; row++)
            counts[groups[row]] += nulls == NULL || nulls[row] == 0;
        return true;
    }
    uint32_t *null_counts = NULL;
    if (nulls != NULL && !take_back_nulls(scratch, rows, &(lm_array){.nulls = nulls}, NULL, &null_counts))
        return false;
    for (size_t i = 0; i < cells->sample_count; i++) {
        counts[rows->numbers.of_sample[i]] +=
            cells->sizes[i] - (nulls == NULL ? 0 : null_counts[cell_of_sample(rows, i)]);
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

static bool add_integers_by_cell(integer_sum *sums, lm_scratch *scratch, const lm_grouped *rows,
                                 const lm_array *flat) {
    const lm_cells *cells = &rows->numbers.cells;
    int64_t *parts = NULL;
    uint32_t *null_counts = NULL;
    if (!LM_TAKE_ZEROED(scratch, parts, cells->count + (LM_LANES - 1) * lm_lane_size(cells))) return false;
    if (cells->count == 1) *parts = add_up(flat->words, rows->count);
    if (cells->count > 1) add_in_lanes(cells, flat->words, rows->count, parts);
    if (!take_back_nulls(scratch, rows, flat, parts, &null_counts)) return false;
    for (size_t i = 0; i < cells->sample_count; i++) {
        uint32_t cell = cell_of_sample(rows, i);
        add_units(&sums[rows->numbers.of_sample[i]], parts[cell], cells->sizes[i] - null_counts[cell]);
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
    bool fits_words = flat.bounds.min >= -most && flat.bounds.max <= most;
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
