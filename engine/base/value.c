/* Making and comparing values. */
#include "base/value.h"

#include <math.h>

#define INFINITY_RANK INT64_C(0x7ff0000000000000)

lamina_value lamina_absent(void) {
    return (lamina_value){.type.kind = LAMINA_ABSENT};
}

lamina_value lamina_boolean(bool truth) {
    return (lamina_value){.type.kind = LAMINA_BOOLEAN, .integer = truth};
}

lamina_value lamina_bigint(int64_t integer) {
    return (lamina_value){.type.kind = LAMINA_BIGINT, .integer = integer};
}

lamina_value lamina_double(double real) {
    return (lamina_value){.type.kind = LAMINA_DOUBLE, .real = real};
}

lamina_value lamina_string(const char *bytes, size_t size) {
    /* A size that the field cannot hold must stay too large, and not wrap to one that is accepted. */
    uint32_t held = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size;
    return (lamina_value){.type.kind = LAMINA_STRING, .size = held, .bytes = bytes};
}

int64_t lm_real_rank(double real) {
    if (isnan(real)) return INFINITY_RANK + 1;
    int64_t bits = lamina_double(real).integer;
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

double lm_real_from_rank(int64_t rank) {
    if (rank > INFINITY_RANK) return NAN;
    if (rank < -INFINITY_RANK) return -INFINITY;
    return lamina_bigint(rank < 0 ? -rank | INT64_MIN : rank).real;
}

static int compare_integers(int64_t left, int64_t right) {
    return (left > right) - (left < right);
}

int lm_value_compare(const lamina_value *left, const lamina_value *right) {
    if (lm_is_null(left) || lm_is_null(right)) return lm_is_null(right) - lm_is_null(left);
    switch (lm_type_storage(left->type)) {
    case LM_BYTES:
        return lm_bytes_compare(lm_value_bytes(left), lm_value_bytes(right));
    case LM_REALS:
        return compare_integers(lm_real_rank(left->real), lm_real_rank(right->real));
    default:
        return compare_integers(left->integer, right->integer);
    }
}

bool lm_value_identical(const lamina_value *left, const lamina_value *right) {
    if (lm_is_null(left) || lm_is_absent(left)) return left->type.kind == right->type.kind;
    if (!lm_type_equal(left->type, right->type)) return false;
    if (lm_type_storage(left->type) != LM_BYTES) return left->integer == right->integer;
    return lm_bytes_equal(lm_value_bytes(left), lm_value_bytes(right));
}
