/* One way to read a source: which columns, under which comparisons, and at what estimated cost.
 *
 * SQLite checks every comparison again, so an access may give too many rows but never too few. */
#ifndef LQ_ACCESS_H
#define LQ_ACCESS_H

#include "filter.h"
#include "source.h"

/* SQLite hands over a whole IN list only for this many of a table's constraints. */
#define LQ_MOST_TERMS 32

typedef struct lq_lookup lq_lookup;

/* Term i takes argument i of xFilter. */
typedef struct {
    int column;
    lq_comparison comparison;
    bool filters; /* The engine can apply it. Otherwise only a lookup can. */
} lq_term;

struct lq_access {
    lq_source *source;
    lq_term terms[LQ_MOST_TERMS];
    size_t term_count;
    bool has_equality;    /* A term is LQ_EQ or LQ_IS, so a lookup can serve it. */
    bool by_key;          /* The terms fix the whole primary key. */
    int *places;          /* For each column of the source, its place in a row that is read, or -1. */
    const char **scanned; /* Of an LQ_TABLE: the names of the columns in those places. */
    size_t width;
    bool scans_all; /* Those are just the table's own, in order, so the engine need not find them by name. */

    /* During a run. */
    uint64_t effort; /* What reading from the engine has cost so far, counted in rows. */
    lq_lookup *lookup;
    bool lookup_too_large;
};

/* The source's xBestIndex. The number that it reports is a place in `source->accesses`, and the text
 * describes that access for EXPLAIN. */
int lq_access_choose(lq_source *source, sqlite3_index_info *info);

void lq_access_reset(lq_access *access);
void lq_access_free(lq_access *access);

static inline bool lq_is_equality(const lq_term *term) {
    return term->comparison == LQ_EQ || term->comparison == LQ_IS;
}

#endif
