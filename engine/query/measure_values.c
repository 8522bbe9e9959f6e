/* The measures that keep values: one that they pick, or all of them. */
#include "base/buffer.h"
#include "base/cast.h"
#include "query/big.h"
#include "query/measure.h"

#include <math.h>

enum { ALLOCATION_OVERHEAD = 16 };

static bool keep(lm_tallies *tallies, lamina_value *kept, const lamina_value *value, lamina_status *status) {
    if (kept->size == 0 && value->size == 0) {
        *kept = *value;
        return true;
    }
    tallies->heap_bytes += (size_t)value->size - kept->size + (kept->size == 0 ? ALLOCATION_OVERHEAD : 0);
    return lm_scalar_own(kept, value, status);
}

/* ---- min and max --------------------------------------------------------------------------------- */

/* -0.0 goes below 0.0, so that the result does not depend on which came first. */
static bool add_extreme(lm_tallies *tallies, void *tally, const lamina_value *value, lamina_status *status) {
    lamina_value *best = tally;
    if (lm_is_null(best)) return keep(tallies, best, value, status);
    int order = lm_scalar_compare(value, best);
    if (order == 0 && lm_type_is_real(tallies->measure->input))
        order = (best->integer < 0) - (value->integer < 0);
    return order == 0 || (order < 0) != (tallies->measure->variant == LM_LEAST) ||
           keep(tallies, best, value, status);
}

static bool merge_extremes(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    return lm_is_null(other) || add_extreme(tallies, tally, other, status);
}

static bool kept_value(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result) {
    (void)measure, (void)scratch;
    *result = *(lamina_value *)tally;
    return true;
}

static void release_value(void *tally) {
    lm_scalar_disown(tally);
}

/* Most rows are seen to be no better than their group's value by one comparison of words. */
static bool add_extremes(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *input,
                         bool *added) {
    *added = !input->boxed;
    if (input->boxed) return true;
    if (!lm_array_flatten(scratch, input, rows->count) ||
        !lm_numbers_spread(scratch, &rows->numbers, rows->count)) {
        return false;
    }
    const lm_array flat = *input;
    const uint32_t *groups = rows->numbers.of_row;
    bool is_real = lm_type_is_real(flat.type);
    int64_t flip = tallies->measure->variant == LM_LEAST ? 0 : -1;
    double sign = tallies->measure->variant == LM_LEAST ? 1 : -1;
    for (size_t row = 0, count = rows->count; row < count; row++) {
        lamina_value *best = (lamina_value *)tallies->items + groups[row];
        if (!lm_is_null(best) && best->size == 0 &&
            (is_real ? flat.reals[row] * sign > best->real * sign
                     : (flat.words[row] ^ flip) >= (best->integer ^ flip))) {
            continue;
        }
        const lamina_value value = lm_item_value(&flat, row);
        if (!lm_is_null(&value) && !add_extreme(tallies, best, &value, scratch->status)) return false;
    }
    return true;
}

const lm_measure_methods lm_extreme_methods = {sizeof(lamina_value), .add = add_extreme,
                                               merge_extremes,       kept_value,
                                               release_value,        .add_batch = add_extremes};

/* ---- first, only, at_min and at_max -------------------------------------------------------------- */

typedef struct {
    lamina_value arguments[2];
    bool has_row;
} picked_row;

static bool pick(lm_tallies *tallies, picked_row *row, const lamina_value *arguments, lamina_status *status) {
    row->has_row = true;
    return keep(tallies, &row->arguments[0], &arguments[0], status) &&
           keep(tallies, &row->arguments[1], &arguments[1], status);
}

static bool add_first(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                      lamina_status *status) {
    return ((picked_row *)tally)->has_row || pick(tallies, tally, arguments, status);
}

static bool add_only(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status) {
    picked_row *row = tally;
    const char *label = tallies->measure->plan->label;
    if (!row->has_row) return pick(tallies, row, arguments, status);
    bool has_null = lm_is_null(arguments) || lm_is_null(row->arguments);
    if (has_null ? arguments->type.kind == row->arguments->type.kind
                 : lm_scalar_compare(arguments, row->arguments) == 0) {
        return true;
    }
    return lm_fail(status, LAMINA_INVALID, "%s", label != NULL ? label : "a group has more than one value");
}

static bool add_at_extreme(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                           lamina_status *status) {
    picked_row *row = tally;
    if (row->has_row && lm_is_null(&arguments[1])) return true;
    bool is_better =
        lm_is_null(&row->arguments[1]) ||
        (int64_t)lm_scalar_compare(&arguments[1], &row->arguments[1]) * tallies->measure->variant > 0;
    return !is_better || pick(tallies, row, arguments, status);
}

static bool merge_picked(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    const picked_row *row = other;
    return !row->has_row || tallies->measure->methods->add(tallies, tally, row->arguments, status);
}

static void release_picked(void *tally) {
    for (size_t i = 0; i < 2; i++) lm_scalar_disown(&((picked_row *)tally)->arguments[i]);
}

#define PICKING(add)                                                                                         \
    { sizeof(picked_row), true, add, merge_picked, kept_value, .release = release_picked }

const lm_measure_methods lm_first_methods = PICKING(add_first);
const lm_measure_methods lm_only_methods = PICKING(add_only);
const lm_measure_methods lm_at_extreme_methods = PICKING(add_at_extreme);

/* ---- group_concat -------------------------------------------------------------------------------- */

/* The first value has its separator too, in case other rows turn out to come before it. */
typedef struct {
    lm_buffer text;
    uint32_t first_separator;
    bool has_row;
} joined_text;

static bool append(lm_tallies *tallies, joined_text *joined, lm_bytes separator, lm_bytes text,
                   lamina_status *status) {
    size_t capacity = joined->text.capacity;
    if (!joined->has_row) joined->first_separator = (uint32_t)separator.size;
    joined->has_row = true;
    if (joined->text.size + separator.size + text.size - joined->first_separator > LM_LONGEST_RESULT) {
        return lm_fail_too_big(status);
    }
    lm_put(&joined->text, separator.data, separator.size);
    lm_put(&joined->text, text.data, text.size);
    tallies->heap_bytes += joined->text.capacity - capacity;
    return lm_buffer_ok(&joined->text, status);
}

static bool add_text(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status) {
    return append(tallies, tally, lm_value_bytes(&arguments[1]), lm_value_bytes(&arguments[0]), status);
}

static lm_bytes joined_values(const joined_text *joined) {
    if (joined->text.size == 0) return (lm_bytes){"", 0};
    return (lm_bytes){joined->text.data + joined->first_separator,
                      joined->text.size - joined->first_separator};
}

static bool merge_texts(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    const joined_text *later = other;
    return !later->has_row || append(tallies, tally, (lm_bytes){later->text.data, later->first_separator},
                                     joined_values(later), status);
}

static bool text_result(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result) {
    (void)scratch;
    lm_bytes text = joined_values(tally);
    if (((joined_text *)tally)->has_row) *result = lm_text_scalar(measure->plan->type, text.data, text.size);
    return true;
}

static void release_text(void *tally) {
    lm_buffer_free(&((joined_text *)tally)->text);
}

const lm_measure_methods lm_concat_methods = {sizeof(joined_text), .add = add_text, merge_texts, text_result,
                                              .release = release_text};

/* ---- percentile ---------------------------------------------------------------------------------- */

enum { FEW_UNSORTED = 8, SHARE_PLACES = 18 };

/* Each value is a decimal's units or a double's rank. */
typedef struct {
    LM_LIST(lm_int128) values;
    size_t sorted; /* So many from the first are in order. */
    bool was_asked;
    double share;
} sample;

static lm_int128 sample_value(const lamina_value *value) {
    return lm_type_is_real(value->type) ? lm_real_rank(value->real) : lm_scalar_units(value);
}

static bool take_share(const lm_tallies *tallies, sample *self, double share, lamina_status *status) {
    if (share >= 0 && share <= 1 && (self->values.count == 0 || share == self->share)) {
        self->share = share;
        return true;
    }
    lm_status_set(status, LAMINA_INVALID,
                  "the share must be from 0 to 1, and the same in all rows of a group");
    return lm_fail_in_measure(tallies->measure, status);
}

static bool add_to_sample(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                          lamina_status *status) {
    sample *self = tally;
    tallies->heap_bytes += (self->values.count == 0 ? 4 : 1) * sizeof(lm_int128);
    return take_share(tallies, self, lm_is_null(&arguments[1]) ? NAN : arguments[1].real, status) &&
           LM_PUSH(&self->values, sample_value(arguments), status);
}

static bool merge_samples(lm_tallies *tallies, void *tally, void *other, lamina_status *status) {
    sample *self = tally;
    const sample *later = other;
    if (later->values.count == 0) return true;
    if (!take_share(tallies, self, later->share, status) ||
        !LM_RESERVE(&self->values, later->values.count, status)) {
        return false;
    }
    memcpy(self->values.items + self->values.count, later->values.items,
           later->values.count * sizeof(lm_int128));
    self->values.count += later->values.count;
    return true;
}

static int compare_units(const void *left, const void *right) {
    return (*(const lm_int128 *)left > *(const lm_int128 *)right) -
           (*(const lm_int128 *)left < *(const lm_int128 *)right);
}

/* How many of the sorted values are not above one. */
static size_t count_up_to(const sample *self, lm_int128 value) {
    size_t low = 0;
    for (size_t high = self->sorted; low < high;) {
        size_t middle = (low + high) / 2;
        if (self->values.items[middle] <= value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* A window asks after each row, and then only that one has to find its place. */
static void sort_sample(sample *self) {
    lm_int128 *values = self->values.items;
    if (self->values.count - self->sorted > FEW_UNSORTED) {
        qsort(values, self->values.count, sizeof *values, compare_units);
        self->sorted = self->values.count;
    }
    for (; self->sorted < self->values.count; self->sorted++) {
        lm_int128 value = values[self->sorted];
        size_t place = count_up_to(self, value);
        memmove(values + place + 1, values + place, (self->sorted - place) * sizeof *values);
        values[place] = value;
    }
}

/* Puts the value of one rank in its place, with none above it before, and none below it after. */
static void select_rank(lm_int128 *values, size_t count, size_t rank) {
    for (uint64_t chance = count; count > 1;) {
        chance = lm_hash_integer(chance);
        lm_int128 pivot = values[chance % count];
        size_t ends[2] = {0, 0}; /* Of the values below the pivot, and of those up to it. */
        for (size_t pass = 0, end = 0; pass < 2 && end <= rank; ends[pass++] = end) {
            for (size_t i = end; i < count; i++) {
                lm_int128 value = values[i];
                values[i] = values[end];
                values[end] = value;
                end += value < pivot + (lm_int128)pass;
            }
        }
        if (rank >= ends[0] && rank < ends[1]) return;
        size_t skipped = rank < ends[0] ? 0 : ends[1];
        count = rank < ends[0] ? ends[0] : count - skipped;
        values += skipped;
        rank -= skipped;
    }
}

/* Puts `count` ranks from `first` on in their places. Only a window asks twice, and then sorting pays. */
static void find_ranks(sample *self, size_t first, size_t count) {
    if (self->was_asked || self->sorted > 0) {
        sort_sample(self);
        return;
    }
    self->was_asked = true;
    select_rank(self->values.items, self->values.count, first);
    if (count > 1) select_rank(self->values.items + first + 1, self->values.count - first - 1, 0);
}

static bool remove_from_sample(lm_tallies *tallies, void *tally, const lamina_value *arguments,
                               lamina_status *status) {
    (void)tallies;
    sample *self = tally;
    sort_sample(self);
    size_t after = count_up_to(self, sample_value(arguments));
    if (after == 0) return lm_fail(status, LAMINA_INVALID, "the row to take back was not added");
    memmove(self->values.items + after - 1, self->values.items + after,
            (self->sorted - after) * sizeof(lm_int128));
    self->values.count = --self->sorted;
    return true;
}

/* The share counts by its shortest digits, so 0.1 of eleven values is exactly the second. */
static bool percentile_result(const lm_measure *measure, void *tally, lm_scratch *scratch,
                              lamina_value *result) {
    sample *self = tally;
    if (self->values.count == 0) return true;
    const lamina_value share = lamina_double(self->share);
    int64_t whole = lm_power_of_ten(SHARE_PLACES);
    lm_fixed fixed = {0};
    lm_value_measure(&share, (lamina_type){LAMINA_DECIMAL, LAMINA_MAX_PRECISION, SHARE_PLACES}, &fixed);
    lm_int128 position = (lm_int128)fixed.units * (self->values.count - 1);
    int64_t fraction = (int64_t)(position % whole);
    find_ranks(self, (size_t)(position / whole), 1 + (fraction > 0));
    const lm_int128 *below = &self->values.items[position / whole];
    const lm_int128 *above = below + (fraction > 0);
    if (lm_type_is_real(measure->input)) {
        double low = lm_real_from_rank((int64_t)*below);
        double high = lm_real_from_rank((int64_t)*above);
        double weight = (double)fraction / (double)whole;
        *result = lamina_double(*below == *above       ? low
                                : isfinite(high - low) ? low + (high - low) * weight
                                                       : low * (1 - weight) + high * weight);
        return true;
    }
    lm_big mean = lm_big_of(*below, measure->input.scale);
    lm_big upper = lm_big_of(*above, measure->input.scale);
    lm_big_multiply(&mean, whole - fraction, SHARE_PLACES);
    lm_big_multiply(&upper, fraction, SHARE_PLACES);
    lm_big_add(&mean, upper);
    lm_int128 units = 0;
    if (lm_big_units(mean, measure->plan->type, &units))
        return lm_scalar_of_units(scratch, measure->plan->type, units, result);
    char name[LAMINA_TEXT_SIZE];
    lm_status_set(scratch->status, LAMINA_LIMIT, "the percentile overflows %s",
                  lamina_type_name(measure->plan->type, name));
    return lm_fail_in_measure(measure, scratch->status);
}

static void release_sample(void *tally) {
    free(((sample *)tally)->values.items);
}

const lm_measure_methods lm_percentile_methods = {sizeof(sample), .add = add_to_sample,
                                                  merge_samples,  percentile_result,
                                                  release_sample, .remove = remove_from_sample};
