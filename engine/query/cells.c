#include "query/cells.h"

/* Clearing a cell costs far less than any work on a row, but it is not free. */
enum { CELLS_PER_ROW = 4, FEWEST_ROWS = 8 };

/* NULL counts as one more integer, after the last. */
static uint64_t count_integers(const lm_array *array) {
    uint64_t spread = lm_interval_spread(array->bounds);
    return lm_array_has_integers(array) && spread < UINT32_MAX ? spread + 1 + (array->nulls != NULL)
                                                               : UINT32_MAX;
}

static uint64_t count_digits(const lm_array *array) {
    uint64_t items = array->codes == NULL ? UINT32_MAX : array->size;
    uint64_t integers = count_integers(array);
    return items < integers ? items : integers;
}

/* A row's cell is a number with a digit for each array. `before` has the digits so far. */
LM_VECTORISED void append_codes(const uint32_t *before, const uint32_t *restrict codes, uint32_t radix,
                                uint32_t count, uint32_t *restrict of_row) {
    for (size_t row = 0; row < count; row++) of_row[row] = before[row] * radix + codes[row];
}

LM_VECTORISED void append_integers(const uint32_t *before, const lm_array *flat, uint32_t radix,
                                   uint32_t count, uint32_t *restrict of_row) {
    const int64_t *words = flat->words;
    const uint8_t *nulls = flat->nulls;
    uint32_t least = (uint32_t)flat->bounds.min;
    for (size_t row = 0; row < count; row++)
        of_row[row] = before[row] * radix + ((uint32_t)words[row] - least);
    if (nulls == NULL) return;
    for (size_t row = 0; row < count; row++) {
        uint32_t null_cell = before[row] * radix + radix - 1;
        of_row[row] = nulls[row] != 0 ? null_cell : of_row[row];
    }
}

static bool append_digit(lm_scratch *scratch, lm_array array, uint32_t count, lm_cells *cells) {
    uint32_t radix = (uint32_t)count_digits(&array);
    const uint32_t *before = cells->of_row;
    bool by_codes = array.codes != NULL && radix == array.size;
    bool is_first = cells->count == 1;
    cells->count *= radix;
    if (radix == 1) return true;
    if (by_codes && is_first) {
        cells->of_row = array.codes;
        return true;
    }
    uint32_t *of_row = NULL;
    if (!LM_TAKE(scratch, of_row, count)) return false;
    cells->of_row = of_row;
    if (by_codes) {
        append_codes(before, array.codes, radix, count, of_row);
        return true;
    }
    if (!lm_array_flatten(scratch, &array, count)) return false;
    append_integers(before, &array, radix, count, of_row);
    return true;
}

static bool find_samples(lm_scratch *scratch, uint32_t count, lm_cells *cells) {
    uint16_t *firsts = NULL;
    uint64_t *marks = NULL;
    uint32_t *samples = NULL;
    if (!LM_TAKE(scratch, firsts, cells->count) || !LM_TAKE_ZEROED(scratch, marks, count / 64 + 1) ||
        !LM_TAKE(scratch, samples, cells->count < count ? cells->count : count)) {
        return false;
    }
    /* Backwards, the first row is the one that stays. A cell without rows marks the row after the last. */
    const uint32_t *of_row = cells->of_row;
    for (size_t cell = 0; cell < cells->count; cell++) firsts[cell] = (uint16_t)count;
#pragma GCC unroll 8
    for (size_t row = count; row-- > 0;) firsts[of_row[row]] = (uint16_t)row;
    for (size_t cell = 0; cell < cells->count; cell++) {
        if (firsts[cell] != count) marks[firsts[cell] / 64] |= UINT64_C(1) << firsts[cell] % 64;
    }
    LM_EACH_BIT(row, marks, count) {
        samples[cells->sample_count++] = (uint32_t)row;
    }
    cells->samples = samples;
    return true;
}

bool lm_cells_find(lm_scratch *scratch, const lm_array *arrays, size_t array_count, uint32_t count,
                   lm_cells *cells) {
    *cells = (lm_cells){0};
    uint64_t combinations = 1;
    for (size_t i = 0; i < array_count; i++) {
        combinations *= count_digits(&arrays[i]);
        if (combinations > (count < FEWEST_ROWS ? 1 : (uint64_t)count * CELLS_PER_ROW)) return true;
    }
    *cells = (lm_cells){.of_row = lm_zero_codes(), .count = 1, .samples = lm_zero_codes()};
    if (combinations == 1) {
        cells->sample_count = 1;
        return true;
    }
    for (size_t i = 0; i < array_count; i++) {
        if (!append_digit(scratch, arrays[i], count, cells)) return false;
    }
    return find_samples(scratch, count, cells);
}

bool lm_cells_table(lm_scratch *scratch, const lm_cells *cells, const uint32_t *of_sample, uint32_t **table) {
    if (!LM_TAKE(scratch, *table, cells->count)) return false;
    for (uint32_t i = 0; i < cells->sample_count; i++) {
        (*table)[cells->of_row[cells->samples[i]]] = of_sample == NULL ? i : of_sample[i];
    }
    return true;
}

bool lm_cells_spread(lm_scratch *scratch, const lm_cells *cells, uint32_t count, lm_array *array) {
    if (lm_array_is_constant(array)) {
        array->codes = lm_zero_codes();
        return true;
    }
    uint32_t *table = NULL;
    uint32_t *codes = NULL;
    if (!lm_cells_table(scratch, cells, array->codes, &table) || !LM_TAKE(scratch, codes, count))
        return false;
    lm_gather_codes(table, cells->of_row, count, codes);
    array->codes = codes;
    return true;
}
