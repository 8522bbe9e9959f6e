#include "query/cells.h"

#include "column/kernels.h"

enum { LANES = 8, MOST_CELLS_IN_LANES = 128 };

/* NULL counts as one more code, after the last. */
static uint32_t code_count(const lm_vector *column) {
    return (uint32_t)column->max_code + 1 + (column->nulls != NULL);
}

/* How many combinations of codes the columns have, or 0 if that is more than `most`. */
static uint32_t count_combinations(const lm_vector *const *columns, size_t column_count, uint32_t most) {
    uint32_t combinations = 1;
    for (size_t i = 0; i < column_count; i++) {
        if (columns[i]->max_code >= most) return 0;
        combinations *= code_count(columns[i]);
        if (combinations > most) return 0;
    }
    return combinations;
}

LM_SPECIALISED void add_codes(unsigned width, const void *restrict codes, size_t count, uint16_t weight,
                              uint16_t *restrict of_row) {
    for (size_t row = 0; row < count; row++)
        of_row[row] += (uint16_t)(lm_code_at(codes, width, row) * weight);
}

/* A row's cell is a number with a digit for each column. */
static void add_digit(lm_cells *cells, const lm_vector *column, uint16_t weight) {
    if (column->width > 0)
        LM_FOR_WIDTH(column->width, add_codes, column->codes, column->count, weight, cells->of_row);
    if (column->nulls == NULL) return;
    LM_EACH_BIT(row, column->nulls, column->count) {
        cells->of_row[row] += (uint16_t)((column->max_code + 1 - lm_vector_code(column, row)) * weight);
    }
}

/* What a row adds to its cell: its code, or without codes 1. */
LM_SPECIALISED uint64_t term(unsigned width, const void *codes, size_t row) {
    return width == 0 ? 1 : lm_code_at(codes, width, row);
}

/* Adds LANES rows, each to its own copy of the sums. All is loaded before anything is stored, so that no
 * load waits to learn where a store goes. */
LM_SPECIALISED void add_lanes(unsigned width, const lm_cells *cells, const void *codes, size_t row,
                              size_t lane_size, uint64_t *sums, uint16_t *samples) {
    size_t targets[LANES];
    uint64_t terms[LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        targets[lane] = cells->of_row[row + lane];
        terms[lane] = term(width, codes, row + lane);
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        sums[lane * lane_size + targets[lane]] += terms[lane];
        if (width == 0) samples[targets[lane]] = (uint16_t)(row + lane);
    }
}

/* With a width of 0 it counts the rows, and notes one for each cell in `samples`. */
LM_SPECIALISED void sum_by_cell(unsigned width, const lm_cells *cells, const void *codes, uint32_t count,
                                const lm_mask *rows, uint64_t *sums, uint16_t *samples) {
    /* Among few cells neighbours often share one, and would wait for each other's additions. */
    size_t lane_size = cells->count <= MOST_CELLS_IN_LANES ? cells->count : 0;
    memset(sums, 0, (cells->count + (LANES - 1) * lane_size) * sizeof *sums);
    for (size_t first = 0; first < count; first += 64) {
        uint64_t chosen = rows->words[first / 64];
        if (count - first >= 64 && lm_word_is_dense(chosen)) {
            for (size_t row = first; row < first + 64; row += LANES)
                add_lanes(width, cells, codes, row, lane_size, sums, samples);
            for (uint64_t rest = ~chosen; rest != 0; rest &= rest - 1) {
                size_t row = first + lm_lowest_bit(rest);
                sums[cells->of_row[row]] -= term(width, codes, row);
            }
            continue;
        }
        for (; chosen != 0; chosen &= chosen - 1) {
            size_t row = first + lm_lowest_bit(chosen);
            size_t cell = cells->of_row[row];
            sums[cell] += term(width, codes, row);
            if (width == 0) samples[cell] = (uint16_t)row;
        }
    }
    for (size_t lane = 1; lane < LANES; lane++) {
        for (size_t cell = 0; cell < lane_size; cell++) sums[cell] += sums[lane * lane_size + cell];
    }
}

void lm_cells_sum(const lm_cells *cells, const lm_vector *input, const lm_mask *rows,
                  uint64_t sums[LM_BLOCK_ROWS]) {
    LM_FOR_WIDTH(input->width, sum_by_cell, cells, input->codes, input->count, rows, sums, NULL);
}

static void assign_by_codes(lm_cells *cells, const lm_vector *const *columns, size_t column_count,
                            uint32_t count, const lm_mask *rows) {
    memset(cells->of_row, 0, count * sizeof *cells->of_row);
    uint32_t weight = 1;
    for (size_t i = 0; i < column_count; i++) {
        add_digit(cells, columns[i], (uint16_t)weight);
        weight *= code_count(columns[i]);
    }
    sum_by_cell(0, cells, NULL, count, rows, cells->sizes, cells->samples);
    uint32_t used = 0;
    for (uint32_t cell = 0; cell < cells->count; cell++) {
        if (cells->sizes[cell] == 0) continue;
        cells->used[used] = (uint16_t)cell;
        cells->samples[used++] = cells->samples[cell];
    }
    cells->used_count = used;
}

static void assign_by_rows(lm_cells *cells, uint32_t count, const lm_mask *rows) {
    uint16_t cell = 0;
    LM_EACH_BIT(row, rows->words, count) {
        cells->of_row[row] = cell;
        cells->sizes[cell] = 1;
        cells->used[cell] = cell;
        cells->samples[cell++] = (uint16_t)row;
    }
    cells->count = cells->used_count = cell;
}

void lm_cells_assign(lm_cells *cells, const lm_vector *const *columns, size_t column_count, uint32_t count,
                     const lm_mask *rows) {
    /* Clearing a cell costs far less than looking a row up, but it is not free. */
    uint32_t chosen = lm_mask_count(rows);
    uint32_t most = chosen < LM_BLOCK_ROWS / 8 ? 8 * chosen : LM_BLOCK_ROWS;
    cells->count = count_combinations(columns, column_count, most);
    cells->by_codes = cells->count > 1;
    if (cells->count == 0) {
        assign_by_rows(cells, count, rows);
    } else if (cells->by_codes) {
        assign_by_codes(cells, columns, column_count, count, rows);
    } else {
        cells->sizes[0] = chosen;
        cells->used[0] = 0;
        cells->samples[0] = (uint16_t)lm_mask_next(rows, 0);
        cells->used_count = 1;
    }
}
