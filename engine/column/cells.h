/* The rows of one block, sorted into cells whose rows all belong to one group.
 *
 * Where the group columns have few codes between them, each combination of codes is a cell. Rows are then
 * measured in small arrays that their codes index, and only a cell, not each row, is looked up among the
 * groups. Otherwise each row is a cell of its own. */
#ifndef LM_COLUMN_CELLS_H
#define LM_COLUMN_CELLS_H

#include "column/vector.h"

typedef struct {
    uint32_t count;
    uint16_t of_row[LM_BLOCK_ROWS]; /* For the chosen rows. Not set if there is only one cell. */
    uint32_t sizes[LM_BLOCK_ROWS];  /* How many rows each cell has, perhaps none. */

    /* The cells that have rows, each with one of those rows and, once it is looked up, its group. */
    uint32_t used_count;
    uint16_t used[LM_BLOCK_ROWS];
    uint16_t samples[LM_BLOCK_ROWS];
    uint32_t groups[LM_BLOCK_ROWS];
} lm_cells;

/* Sorts `rows`, which is not empty, of a block of `count` rows by the columns. */
void lm_cells_assign(lm_cells *cells, const lm_vector *const *columns, size_t column_count, uint32_t count,
                     const lm_mask *rows);

#endif
