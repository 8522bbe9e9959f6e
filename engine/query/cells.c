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

/* A cell's note has the count of its rows in its high half. The low half has the distance of its first row
 * from the end, as the rows are taken backwards. */
static inline void note_row(uint32_t *note, size_t distance) {
    *note = (*note | UINT16_MAX) + 1 + (uint32_t)distance;
}

static void note_rows(const lm_cells *cells, uint32_t count, uint32_t *restrict notes) {
    const uint32_t *end = cells->of_row + count;
    size_t lane_size = lm_lane_size(cells);
    size_t distance = 1;
    for (; distance + LM_LANES <= count; distance += LM_LANES) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LM_LANES; lane++) {
            note_row(notes + lane * lane_size + *(end - distance - lane), distance + lane);
        }
    }
    for (; distance <= count; distance++) note_row(notes + *(end - distance), distance);
    for (size_t lane = 1; lane < LM_LANES; lane++) {
        for (size_t cell = 0; cell < lane_size; cell++) {
            uint32_t other = notes[lane * lane_size + cell];
            uint16_t nearer =
                (uint16_t)other < (uint16_t)notes[cell] ? (uint16_t)other : (uint16_t)notes[cell];
            notes[cell] += other - nearer;
        }
    }
}

static bool find_samples(lm_scratch *scratch, uint32_t count, lm_cells *cells) {
    uint32_t most = cells->count < count ? cells->count : count;
    uint32_t *notes = NULL;
    uint8_t *is_first = NULL;
    uint32_t *samples = NULL;
    uint32_t *sizes = NULL;
    if (!LM_TAKE_ZEROED(scratch, notes, cells->count + (LM_LANES - 1) * lm_lane_size(cells)) ||
        !LM_TAKE_ZEROED(scratch, is_first, count + sizeof(uint64_t)) || !LM_TAKE(scratch, samples, most) ||
        !LM_TAKE(scratch, sizes, most)) {
        return false;
    }
    note_rows(cells, count, notes);
    for (size_t cell = 0, end = cells->count; cell < end; cell++) is_first[count - (uint16_t)notes[cell]] = 1;
    is_first[count] = 0;
    const uint32_t *of_row = cells->of_row;
    size_t found = 0;
    LM_EACH_FLAG(row, is_first, count) {
        sizes[found] = notes[of_row[row]] >> 16;
        samples[found++] = (uint32_t)row;
    }
    *cells = (lm_cells){of_row, cells->count, samples, (uint32_t)found, sizes};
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
        uint32_t *size = NULL;
        if (!LM_TAKE(scratch, size, 1)) return false;
        *size = count;
        cells->sample_count = 1;
        cells->sizes = size;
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
