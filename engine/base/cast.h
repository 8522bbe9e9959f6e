/* What casting a value and placing a literal have in common. */
#ifndef LM_BASE_CAST_H
#define LM_BASE_CAST_H

#include "base/decimal.h"
#include "base/value.h"

typedef struct {
    int64_t least;
    int64_t most;
} lm_integer_range;

/* The values of a type that is stored as integers. */
lm_integer_range lm_type_range(lamina_type type);

/* Measures a value in the units that `type`, which is stored as integers or is a wide decimal, counts in. NaN
 * and the infinities come out too large for any type. False if the value is of a sort that the type never
 * takes. */
bool lm_value_measure(const lamina_value *value, lamina_type type, lm_fixed *fixed);

/* Fails with LAMINA_INVALID and a message that says what `type` takes. */
bool lm_fail_wrong_type(const lamina_value *value, lamina_type type, lamina_status *status);

#endif
