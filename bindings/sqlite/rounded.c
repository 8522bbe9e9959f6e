#include "rounded.h"

#include "convert.h"
#include "hash.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64

static bool is_empty(const lq_rounding *slot) {
    return slot->decimal.type.kind == LAMINA_NULL;
}

static lq_rounding *slot_for(const lq_rounded *rounded, double real) {
    for (size_t i = lq_hash_real(real);; i++) {
        lq_rounding *slot = &rounded->slots[i & (rounded->capacity - 1)];
        if (is_empty(slot) || lq_decimal_real(&slot->decimal) == real) return slot;
    }
}

static bool grow(lq_rounded *rounded) {
    lq_rounded larger = *rounded;
    larger.capacity = rounded->capacity == 0 ? FIRST_CAPACITY : rounded->capacity * 2;
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (larger.slots == NULL) return false;
    for (size_t i = 0; i < rounded->capacity; i++) {
        const lq_rounding *slot = &rounded->slots[i];
        if (!is_empty(slot)) *slot_for(&larger, lq_decimal_real(&slot->decimal)) = *slot;
    }
    free(rounded->slots);
    *rounded = larger;
    return true;
}

static bool same_number(const lamina_value *left, const lamina_value *right) {
    int64_t scaled = 0;
    const lamina_value *fine = left->type.scale > right->type.scale ? left : right;
    const lamina_value *coarse = fine == left ? right : left;
    int64_t factor = lq_power_of_ten(fine->type.scale - coarse->type.scale);
    return !__builtin_mul_overflow(coarse->integer, factor, &scaled) && scaled == fine->integer;
}

bool lq_rounded_add(lq_rounded *rounded, const lamina_value *decimal) {
    if (rounded->count * 2 >= rounded->capacity && !grow(rounded)) return false;
    lq_rounding *slot = slot_for(rounded, lq_decimal_real(decimal));
    if (is_empty(slot)) {
        slot->decimal = *decimal;
        rounded->count++;
    } else if (!same_number(&slot->decimal, decimal)) {
        slot->ambiguous = true;
    }
    return true;
}

const lq_rounding *lq_rounded_find(const lq_rounded *rounded, double real) {
    if (rounded->count == 0) return NULL;
    const lq_rounding *slot = slot_for(rounded, real);
    return is_empty(slot) ? NULL : slot;
}

void lq_rounded_clear(lq_rounded *rounded) {
    free(rounded->slots);
    *rounded = (lq_rounded){0};
}
