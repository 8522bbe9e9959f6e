#include "column/cells.h"

#include "column/kernels.h"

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

static void assign_by_codes(lm_cells *cells, const lm_vector *const *columns, size_t column_count,
                            uint32_t count, const lm_mask *rows) {
    memset(cells->of_row, 0, count * sizeof *cells->of_row);
    uint32_t weight = 1;
    for (size_t i = 0; i < column_count; i++) {
        add_digit(cells, columns[i], (uint16_t)weight);
        weight *= code_count(columns[i]);
    }
    memset(cells->sizes, 0, cells->count * sizeof *cells->sizes);
    LM_EACH_BIT(row, rows->words, count) {
        uint16_t cell = cells->of_row[row];
        if (cells->sizes[cell]++ > 0) continue;
        cells->used[cells->used_count] = cell;
        cells->samples[cells->used_count++] = (uint16_t)row;
    }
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
    cells->used_count = 0;
    if (cells->count == 0) {
        assign_by_rows(cells, count, rows);
    } else if (cells->count > 1) {
        assign_by_codes(cells, columns, column_count, count, rows);
    } else {
        cells->sizes[0] = chosen;
        cells->used[0] = 0;
        cells->samples[0] = (uint16_t)lm_mask_next(rows, 0);
        cells->used_count = 1;
    }
}
