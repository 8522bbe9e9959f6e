/* Writing a column at a time. A batch has a column for each of the table's, in the order of its definition.
 * Its values are NULL or as lm_value_convert() gives them for their column, and are not verified again.
 *
 * Each call has the effect, and the errors, of giving the rows one by one to lamina_write_row(),
 * lamina_write_update_at() or lamina_write_delete_at(). `*taken` counts the rows before the one that
 * failed. */
#ifndef LM_WRITE_BATCH_H
#define LM_WRITE_BATCH_H

#include "column/batch.h"

bool lm_write_batch(lamina_write *write, const lm_column_batch *batch, uint32_t *taken,
                    lamina_status *status);

/* Row i is for the address (versions[i], row_ids[i]). Absent columns stay as they are, and are not even read
 * as values if the addresses come in the order of a scan. A NULL `changes` deletes the `count` rows. */
bool lm_write_edit_batch(lamina_write *write, const uint64_t *versions, const uint64_t *row_ids,
                         uint32_t count, const lm_column_batch *changes, uint32_t *taken,
                         lamina_status *status);

/* For a source of batches: the first fails as they would if the write has ended. The second ends the write
 * unless `ok`, which it returns, so that the rows before a failure of the source cannot be finished. */
bool lm_write_usable(const lamina_write *write, lamina_status *status);
bool lm_write_goes_on(lamina_write *write, bool ok);

#endif
