/* Sorts the rows of a batch into cells whose rows agree in some arrays, without hashing or comparing.
 *
 * Where the arrays have few items, or few integers within their bounds, each combination of those is a cell.
 * A function, or a look-up in a hash table, then runs once for each cell instead of for each row. */
#ifndef LM_QUERY_CELLS_H
#define LM_QUERY_CELLS_H

#include "query/array.h"

typedef struct {
    const uint32_t *of_row; /* NULL if there would be too many cells. */
    uint32_t count;
    const uint32_t *samples; /* The first row of each cell that has any, in order. */
    uint32_t sample_count;
    const uint32_t *sizes; /* How many rows the cell of each sample has. */
} lm_cells;

/* Among few cells neighbours often share one, and would wait for each other's stores. So rows take turns
 * among this many copies of what is kept for the cells, which lie lm_lane_size() apart. */
enum { LM_LANES = 4 };

static inline size_t lm_lane_size(const lm_cells *cells) {
    return cells->count <= 256 ? cells->count : 0;
}

bool lm_cells_find(lm_scratch *scratch, const lm_array *arrays, size_t array_count, uint32_t count,
                   lm_cells *cells);

/* Turns a number for each sample into one for each cell. Those of cells without rows are not set. */
bool lm_cells_table(lm_scratch *scratch, const lm_cells *cells, const uint32_t *of_sample, uint32_t **table);

/* Turns an array with a row for each sample into one with all `count` rows. */
bool lm_cells_spread(lm_scratch *scratch, const lm_cells *cells, uint32_t count, lm_array *array);

#endif
