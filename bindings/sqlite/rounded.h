/* Decimals of more than 15 digits that went into SQLite as doubles, by their double. This gives them their
 * digits back when they come out of a subquery or a compound, where no twin column (source.h) follows. */
#ifndef LQ_ROUNDED_H
#define LQ_ROUNDED_H

#include "lamina.h"

typedef struct {
    lamina_value decimal; /* NULL in an empty slot. */
    bool ambiguous;       /* Another decimal became the same double. */
} lq_rounding;

typedef struct {
    lq_rounding *slots;
    size_t capacity; /* 0 or a power of two. */
    size_t count;
} lq_rounded;

/* False if out of memory. */
bool lq_rounded_add(lq_rounded *rounded, const lamina_value *decimal);

/* Or NULL. */
const lq_rounding *lq_rounded_find(const lq_rounded *rounded, double real);

void lq_rounded_clear(lq_rounded *rounded);

#endif
