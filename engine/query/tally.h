/* What is known of one measure over some rows: those of a cell, or those of a group so far. */
#ifndef LM_QUERY_TALLY_H
#define LM_QUERY_TALLY_H

#include "column/kernels.h"
#include "query/aggregator.h"
#include "query/cells.h"

#include <math.h>

/* A sum with the rounding errors of its additions, which makes it all but independent of their order. */
typedef struct {
    double sum;
    double error;
} lm_real_sum;

/* Aligned as a word, which makes a tally a quarter smaller. */
typedef lm_int128 lm_integer_sum __attribute__((aligned(8)));

/* A sum of wide decimals may pass 128 bits on its way to a result that fits. It takes two tallies: one for
 * the low 64 bits of the values, and one for their high halves. */
static inline bool lm_measure_has_halves(const lm_measure *measure) {
    return lm_type_is_wide(measure->type) &&
           (measure->function == LAMINA_SUM || measure->function == LAMINA_AVG);
}

/* Starts zeroed. A cell's tally borrows its text from the vector; a group's owns it. */
typedef struct {
    uint64_t count; /* Of the values that are not NULL. */
    union {
        lm_integer_sum integer_sum; /* It cannot overflow before `count` does. */
        lm_real_sum real_sum;
        int64_t best_number; /* See lm_tally_order(). */
        lm_bytes best_text;
    };
} lm_tally;

/* Which member of the union a measure uses. */
typedef enum {
    LM_COUNTING,
    LM_SUMMING_INTEGERS,
    LM_SUMMING_REALS,
    LM_PICKING_NUMBER,
    LM_PICKING_TEXT
} lm_tally_kind;

lm_tally_kind lm_tally_kind_of(const lm_measure *measure);

/* Between the bits of a real and a number that sorts as it does, in either direction. */
static inline int64_t lm_flip_negative(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

/* Maps a value's number so that the least is the best, for MAX as for MIN. -0.0 goes below 0.0, so the result
 * never depends on which came first. */
static inline int64_t lm_tally_order(const lm_measure *measure, int64_t number) {
    if (lm_type_storage(measure->type) == LM_REALS) {
        lamina_value value = {.integer = number};
        if (isnan(value.real)) value.real = NAN; /* One with its sign bit set would sort first. */
        number = lm_flip_negative(value.integer);
    }
    return measure->function == LAMINA_MAX ? ~number : number;
}

/* Whether MIN or MAX takes `text` instead of `best`. */
static inline bool lm_tally_prefers(const lm_measure *measure, lm_bytes text, lm_bytes best) {
    int order = lm_bytes_compare(text, best);
    return measure->function == LAMINA_MIN ? order < 0 : order > 0;
}

/* Knuth's two-sum, which finds the error of an addition exactly. */
static inline void lm_real_sum_add(lm_real_sum *total, double real) {
    double sum = total->sum + real;
    double taken = sum - total->sum;
    total->error += (total->sum - (sum - taken)) + (real - taken);
    total->sum = sum;
}

/* Sets the tally of each used cell. `input` is NULL for a count of rows. */
void lm_tally_cells(const lm_measure *measure, bool high_halves, const lm_vector *input, const lm_mask *rows,
                    const lm_cells *cells, lm_tally *tallies);

/* For each of `count` tallies, adds `parts[picks[i]]` (or `parts[i]` without `picks`) to `totals[groups[i]]`.
 */
bool lm_tallies_merge(const lm_measure *measure, lm_tally *totals, const uint32_t *groups,
                      const lm_tally *parts, const uint16_t *picks, size_t count, lamina_status *status);

/* Frees the text of groups' tallies, not the array. */
void lm_tallies_release(const lm_measure *measure, lm_tally *totals, size_t count);

/* `high` is NULL unless the measure has halves. Text is borrowed from the tally, and a wide sum is put in
 * `room`. Fails with LAMINA_LIMIT for a sum that its type cannot hold. */
bool lm_tally_value(const lm_measure *measure, const lm_tally *tally, const lm_tally *high,
                    lamina_value *value, char room[LAMINA_WIDE_BYTES], lamina_status *status);

#endif
