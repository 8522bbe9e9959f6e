/* The last number that any writer has taken for a table's automatic column. All processes share it through
 * the file NUMBERS, which has 8 bytes for each table id. That only keeps concurrent writers apart: each
 * commit records the highest number that the table has held, so the file is never synced, and may be lost. */
#ifndef LM_CATALOG_NUMBERS_H
#define LM_CATALOG_NUMBERS_H

#include "catalog/catalog.h"

#include <stdatomic.h>

/* Sets the table's `last_number`. Tables share the pages of the file, since a process can map only so many.
 */
bool lm_numbers_map(lm_catalog *catalog, const char *directory, lm_table *table, lamina_status *status);
void lm_numbers_unmap(lm_catalog *catalog);

/* Takes a number above `floor` and above all that have been taken. False if that would be above `most`. */
bool lm_numbers_take(_Atomic int64_t *last, int64_t floor, int64_t most, int64_t *number);

#endif
