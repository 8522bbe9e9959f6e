#include "query/scalar.h"

#include <math.h>

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

bool lm_scalar_of_units(lm_scratch *scratch, lamina_type type, lm_int128 units, lamina_value *value) {
    *value = lm_integer_scalar(type, (int64_t)units);
    if (units == value->integer) return true;
    char *room = NULL;
    if (!LM_TAKE(scratch, room, LAMINA_WIDE_BYTES)) return false;
    *value = lm_value_of_units(type, units, room);
    return true;
}

bool lm_scalar_own(lamina_value *owned, const lamina_value *value, lamina_status *status) {
    lamina_value copy = *value;
    if (copy.size > 0) {
        char *bytes = malloc(copy.size);
        if (bytes == NULL) return lm_no_memory(status);
        copy.bytes = memcpy(bytes, value->bytes, copy.size);
    }
    lm_scalar_disown(owned);
    *owned = copy;
    return true;
}

void lm_scalar_disown(lamina_value *owned) {
    if (owned->size > 0) free((void *)owned->bytes);
    *owned = (lamina_value){0};
}

static int compare_exact(const lamina_value *left, const lamina_value *right) {
    if (left->type.scale > right->type.scale) return -compare_exact(right, left);
    lm_int128 units = lm_scalar_units(left);
    lm_int128 scaled = units;
    if (left->type.scale < right->type.scale &&
        __builtin_mul_overflow(units, lm_wide_power_of_ten(right->type.scale - left->type.scale), &scaled)) {
        return ORDER(units, 0);
    }
    return ORDER(scaled, lm_scalar_units(right));
}

static int compare_integer_with_real(int64_t integer, double real) {
    if (isnan(real) || real >= 0x1p63) return -1;
    if (real < -0x1p63) return 1;
    int64_t whole = (int64_t)real;
    return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

/* Numbers come before strings, and those before binaries. */
static int family(lamina_type type) {
    return lm_type_is_text(type) ? type.kind : 0;
}

int lm_scalar_compare(const lamina_value *left, const lamina_value *right) {
    if (family(left->type) != family(right->type)) return ORDER(family(left->type), family(right->type));
    if (lm_type_is_text(left->type)) return lm_bytes_compare(lm_value_bytes(left), lm_value_bytes(right));
    bool left_is_real = lm_type_is_real(left->type);
    bool right_is_real = lm_type_is_real(right->type);
    if (left_is_real && right_is_real) return ORDER(lm_real_rank(left->real), lm_real_rank(right->real));
    if (left_is_real) return -compare_integer_with_real(right->integer, left->real);
    if (right_is_real) return compare_integer_with_real(left->integer, right->real);
    return compare_exact(left, right);
}

bool lm_scalar_identical(const lamina_value *left, const lamina_value *right) {
    if (!lm_type_equal(left->type, right->type) || left->size != right->size) return false;
    if (left->size > 0) return memcmp(left->bytes, right->bytes, left->size) == 0;
    return lm_is_null(left) || lm_type_is_text(left->type) || left->integer == right->integer;
}

static uint64_t hash_bytes(const char *bytes, size_t size) {
    if (size < sizeof(uint64_t)) return lm_hash_integer(lm_bytes_head((lm_bytes){bytes, size}) ^ size);
    uint64_t hash = size;
    uint64_t word = 0;
    for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        lm_uint128 product = (lm_uint128)(hash ^ word ^ 0x243f6a8885a308d3U) * 0x9e3779b97f4a7c15U;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    memcpy(&word, bytes + size - sizeof word, sizeof word);
    return lm_hash_integer(hash ^ word);
}

uint64_t lm_scalar_hash(const lamina_value *value) {
    if (value->size > 0 || lm_type_is_text(value->type)) return hash_bytes(value->bytes, value->size);
    int64_t word = value->integer;
    if (lm_type_is_real(value->type)) {
        double real = value->real;
        bool is_integer = real >= -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real;
        word = is_integer ? (int64_t)real : lm_real_rank(real);
    }
    return lm_hash_integer((uint64_t)word);
}

const char *lm_scalar_describe(const lamina_value *value, char text[LM_DESCRIPTION_SIZE]) {
    char room[LAMINA_WIDE_BYTES];
    const lamina_value exported = lm_scalar_export(value, room);
    return lm_value_describe(&exported, text);
}
