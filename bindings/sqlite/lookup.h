/* The rows of an access, hashed by the columns that it tests for equality. SQLite builds no automatic index
 * on a virtual table, so without this a join on other columns than the key would scan one table for each
 * row of the other.
 *
 * Values that SQLite could call equal hash alike. Others may too; SQLite compares the rows it is given. */
#ifndef LQ_LOOKUP_H
#define LQ_LOOKUP_H

#include "reader.h"

typedef struct lq_entry lq_entry;

/* Zeroed matches are none. */
typedef struct {
    const lq_access *access;
    uint64_t hash;
    const lq_entry *next; /* In memory. */
    sqlite3_stmt *search; /* On disk. */
    lq_entry *copy;       /* Of the last row from there. */
    size_t copy_capacity;
} lq_matches;

/* Reads the whole source. What is too large for memory goes to disk, unless the key index can serve the
 * access; then `*lookup` stays NULL. */
bool lq_lookup_build(const lq_access *access, lq_lookup **lookup, lamina_status *status);
void lq_lookup_free(lq_lookup *lookup);

/* True if lq_lookup_find() can serve these arguments of xFilter. */
bool lq_lookup_serves(const lq_access *access, sqlite3_value **arguments);
bool lq_lookup_find(const lq_access *access, sqlite3_value **arguments, lq_matches *matches,
                    lamina_status *status);

/* Gives the rows in the order of a scan. Each lasts until the next call. */
bool lq_matches_next(lq_matches *matches, lq_row *row, lamina_status *status);
void lq_matches_close(lq_matches *matches);

#endif
