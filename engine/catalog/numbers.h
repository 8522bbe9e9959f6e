/* The last number that any writer has taken for a table's automatic column. All processes share it through
 * the file NUMBERS, which has 8 bytes for each table id. That only keeps concurrent writers apart: each
 * commit records the highest number that the table has held, so the file is never synced, and may be lost. */
#ifndef LM_CATALOG_NUMBERS_H
#define LM_CATALOG_NUMBERS_H

#include "base/status.h"

#include <stdatomic.h>

bool lm_numbers_map(const char *directory, lamina_table_id table, _Atomic int64_t **last,
                    lamina_status *status);
void lm_numbers_unmap(_Atomic int64_t *last); /* Accepts NULL. */

/* Takes a number above `floor` and above all that have been taken. False if that would be above `most`. */
bool lm_numbers_take(_Atomic int64_t *last, int64_t floor, int64_t most, int64_t *number);

#endif
