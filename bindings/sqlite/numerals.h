/* SQLite rounds a number twice as it reads it, so one in a few thousand ends a bit away from the double that
 * Lua or a load makes of the same text. 973.4514049 is one. */
#ifndef LQ_NUMERALS_H
#define LQ_NUMERALS_H

#include <stdbool.h>

typedef struct {
    const char *start;
    const char *end;
    char spelling[64]; /* Of the same number, in a way that SQLite reads correctly. */
} lq_respelling;

/* Finds the first number in `sql`, which ends with a NUL, that SQLite might round the wrong way. */
bool lq_find_risky_number(const char *sql, lq_respelling *found);

/* The double nearest to the number that `text` starts with. */
double lq_read_real(const char *text);

#endif
