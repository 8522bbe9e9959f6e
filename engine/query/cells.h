/* The rows of one block, sorted into cells whose rows all belong to one group.
 *
 * Where the group columns have few codes between them, each combination of codes is a cell. Rows are then
 * measured in small arrays that their codes index, and only a cell, not each row, is looked up among the
 * groups. Otherwise each row is a cell of its own. */
#ifndef LM_QUERY_CELLS_H
#define LM_QUERY_CELLS_H

#include "column/vector.h"

/* How many items ahead a loop asks for memory that it will reach at random. */
#define LM_PREFETCH_DISTANCE 16

typedef struct {
    uint32_t count;
    bool by_codes; /* Several cells, made from codes. */

    /* Set for all rows with `by_codes`, not at all if there is one cell, and else for the chosen rows. */
    uint16_t of_row[LM_BLOCK_ROWS];
    uint64_t sizes[LM_BLOCK_ROWS]; /* How many rows each cell has, perhaps none. */

    /* The cells that have rows, each with a row that has its values and, once it is looked up, its group. */
    uint32_t used_count;
    uint16_t used[LM_BLOCK_ROWS];
    uint16_t samples[LM_BLOCK_ROWS];
    uint32_t groups[LM_BLOCK_ROWS];
} lm_cells;

/* Sorts `rows`, which is not empty, of a block of `count` rows by the columns. */
void lm_cells_assign(lm_cells *cells, const lm_vector *const *columns, size_t column_count, uint32_t count,
                     const lm_mask *rows);

/* For cells made by codes: sets each one's sum of the codes of its `rows`. The width is 1, 2 or 4. */
void lm_cells_sum(const lm_cells *cells, const lm_vector *input, const lm_mask *rows,
                  uint64_t sums[LM_BLOCK_ROWS]);

#endif
