/* Keeping a table's sources few as commits add to them. The engine's crew does the merges, and a writer only
 * slows down if they fall behind. */
#ifndef LM_MAINTAIN_KEEPING_UP_H
#define LM_MAINTAIN_KEEPING_UP_H

#include "database/engine.h"

/* Comes after each commit to the table, in the holder. A failure goes to the engine's statistics, as the
 * commit itself stands. `added_source` is true if the commit brought a part or began a tail. */
void lm_keep_up(lm_engine *engine, lm_table *table, bool added_source);

#endif
