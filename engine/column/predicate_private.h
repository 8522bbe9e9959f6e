/* A predicate's normal form, which predicate.c makes and filter.c runs. */
#ifndef LM_COLUMN_PREDICATE_PRIVATE_H
#define LM_COLUMN_PREDICATE_PRIVATE_H

#include "base/memory.h"
#include "column/predicate.h"

/* The values have the column's type, and are distinct, in order and not NULL. The test is one of:
 *   ANY_OF          a value passes if it is among them
 *   NE              a value passes unless it is among them
 *   LT, LE, GT, GE  there is exactly one */
struct lm_predicate {
    lamina_type type;
    lamina_test test;
    bool null_passes;
    lamina_value *values;
    int64_t *ranks; /* Of each value. */
    size_t count;
    /* A long list of numbers sets a bit for each rank's hash, which spares most other numbers a search. */
    uint64_t *sieve;
    unsigned sieve_shift;
    lm_arena arena;
};

/* Up to this many listed values, a pass over the codes for each beats looking every code up. */
enum { LM_MOST_PASSES = 8 };

static inline uint64_t lm_predicate_sieve_bit(const lm_predicate *predicate, int64_t rank) {
    return (uint64_t)rank * UINT64_C(0x9e3779b97f4a7c15) >> predicate->sieve_shift;
}

static inline bool lm_predicate_has_list(const lm_predicate *predicate) {
    return predicate->test == LAMINA_ANY_OF || predicate->test == LAMINA_NE;
}

/* The index of the first value whose rank is not below `rank`, or the count. */
static inline size_t lm_predicate_seek(const lm_predicate *predicate, int64_t rank) {
    size_t low = 0;
    size_t high = predicate->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (predicate->ranks[middle] < rank) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

#endif
