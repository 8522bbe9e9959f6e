/* Records by hash, in a temporary database of SQLite's: a nameless file, of which little is in memory. */
#ifndef LQ_SPILL_H
#define LQ_SPILL_H

#include "context.h"

/* A zeroed spill is closed. */
typedef struct {
    sqlite3 *connection;
    sqlite3_stmt *insert;
    sqlite3_stmt *spare_search;
} lq_spill;

/* Open it, add all records, and finish it before the first search. Close it even after a failure. */
bool lq_spill_open(lq_spill *spill, lamina_status *status);
bool lq_spill_add(lq_spill *spill, uint64_t hash, const void *record, size_t size, lamina_status *status);
bool lq_spill_finish(lq_spill *spill, lamina_status *status);
void lq_spill_close(lq_spill *spill);

/* Several searches may go on at once. Each gives its records in the order in which they were added, then
 * NULL, and has to be ended before the spill is closed. A record lasts until the next call. */
bool lq_spill_search(lq_spill *spill, uint64_t hash, sqlite3_stmt **search, lamina_status *status);
bool lq_spill_next(lq_spill *spill, sqlite3_stmt *search, const void **record, size_t *size,
                   lamina_status *status);
void lq_spill_end_search(lq_spill *spill, sqlite3_stmt *search);

#endif
