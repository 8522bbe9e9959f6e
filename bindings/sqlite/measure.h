/* Holds a statement against the limits on its size and structure, in one pass that allocates nothing.
 *
 * The dialect's parser and SQLite's both build a tree of the whole statement before they count anything,
 * which for 16 MiB of text takes gigabytes. This comes first. It knows too little grammar to be exact, so it
 * counts low where in doubt, and leaves what is just past a limit for SQLite to refuse. */
#ifndef LQ_MEASURE_H
#define LQ_MEASURE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t size; /* Up to its semicolon. */
    bool has_parameters;
    const char *excess; /* A constant message that names a limit which it is past, or NULL. */
    size_t excess_offset;
    bool is_syntax_error; /* The excess is one that no valid statement can have. */
} lq_measurement;

/* Measures the first statement in `text`, which ends with a NUL and need not be valid. */
lq_measurement lq_measure_statement(const char *text);

#endif
