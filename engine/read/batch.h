/* Reading a table a column at a time. */
#ifndef LM_READ_BATCH_H
#define LM_READ_BATCH_H

#include "column/batch.h"

/* As lamina_scan_open(), for one of `split_count` shares of the rows: equal ranges of the row ids that the
 * table shows. Errors: INVALID. */
bool lm_scan_open_split(lamina_table *table, const char *const *columns, size_t column_count,
                        const lamina_filter *filter, uint32_t split, uint32_t split_count, lamina_scan **scan,
                        lamina_status *status);

/* The name, type and nullability of one of the scan's columns. */
lamina_column lm_scan_column(const lamina_scan *scan, size_t index);

/* Fails as lm_scan_next_batch() would if the scan's transaction has ended. */
bool lm_scan_usable(const lamina_scan *scan, lamina_status *status);

/* Gives the next rows, which last until the next call; none at the end. The columns are vectors, and share
 * one selection. Not for a scan that lamina_scan_next() reads. */
bool lm_scan_next_batch(lamina_scan *scan, lm_column_batch *batch, lamina_status *status);

#endif
