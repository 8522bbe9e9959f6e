/* What is known of a chunk without reading it. */
#ifndef LM_COLUMN_STATISTICS_H
#define LM_COLUMN_STATISTICS_H

#include "base/value.h"

typedef struct {
    int64_t min; /* Ranks of the smallest and largest value; both 0 if every row is NULL. */
    int64_t max;
    uint32_t null_count;
} lm_statistics;

/* A number that never sorts against the values: an integer itself, a real's rank, the first eight bytes of
 * text, or the rank of the double nearest to a wide decimal's units. Only what is stored as bytes can have
 * one rank for different values. */
static inline int64_t lm_value_rank(const lamina_value *value) {
    switch (lm_type_storage(value->type)) {
    case LM_INTEGERS:
        return value->integer;
    case LM_REALS:
        return lm_real_rank(value->real);
    default:
        if (lm_type_is_wide(value->type)) return lm_real_rank((double)lm_wide_read(value->bytes));
        return (int64_t)(lm_bytes_head(lm_value_bytes(value)) ^ (UINT64_C(1) << 63));
    }
}

#endif
