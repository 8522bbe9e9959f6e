#include "schema/column.h"

static lamina_type type_at(const lm_column *column, size_t step) {
    return step < column->earlier_count ? column->earlier_types[step] : column->declared.type;
}

bool lm_column_same_types(const lm_column *left, const lm_column *right) {
    if (left->earlier_count != right->earlier_count) return false;
    for (size_t step = 0; step <= left->earlier_count; step++) {
        if (!lm_type_equal(type_at(left, step), type_at(right, step))) return false;
    }
    return true;
}

uint64_t lm_column_chain_hash(const lm_column *column) {
    uint64_t hash = 0;
    for (size_t step = 0; step <= column->earlier_count; step++) {
        lamina_type type = type_at(column, step);
        hash = lm_hash_integer(hash ^ (uint64_t)(type.kind | type.precision << 8 | type.scale << 16));
    }
    return hash;
}

bool lm_column_reads(const lm_column *column, lamina_type stored) {
    return lm_type_equal(stored, column->declared.type) || lm_type_widens(stored, column->declared.type);
}

/* Types only widen along a chain, so a value passes over the steps before its own type. So does one that
 * a concurrent writer stored in a type that never joined the chain. */
void lm_column_convert(const lm_column *column, lamina_value *value, char text[LAMINA_TEXT_SIZE]) {
    if (lm_is_null(value) || lm_type_equal(value->type, column->declared.type)) return;
    for (size_t step = 0; step <= column->earlier_count; step++) {
        lamina_type type = type_at(column, step);
        if (lm_type_equal(value->type, type) || !lm_type_widens(value->type, type)) continue;
        lm_value_widen(value, type, text);
    }
}

bool lm_column_keeps_ranks(const lm_column *column, lamina_type stored) {
    lamina_type type = column->declared.type;
    if (lm_type_is_wide(stored) != lm_type_is_wide(type)) return false;
    if (stored.kind == type.kind) return stored.scale == type.scale;
    return (stored.kind == LAMINA_INT && type.kind == LAMINA_BIGINT) ||
           (stored.kind == LAMINA_FLOAT && type.kind == LAMINA_DOUBLE);
}

static bool keep_types(lm_column *column, size_t room, lm_arena *arena, lamina_status *status) {
    lamina_type *types = NULL;
    if (!LM_ARENA_NEW(arena, types, room, status)) return false;
    for (size_t step = 0; step < room; step++) types[step] = type_at(column, step);
    column->earlier_types = types;
    column->earlier_count = room;
    return true;
}

bool lm_column_widen(lm_column *column, lamina_type type, lm_arena *arena, lamina_status *status) {
    char *text = NULL;
    if (!LM_ARENA_NEW(arena, text, LAMINA_TEXT_SIZE, status) ||
        !keep_types(column, column->earlier_count + 1, arena, status)) {
        return false;
    }
    column->declared.type = type;
    lm_column_convert(column, &column->declared.default_value, text);
    return true;
}

bool lm_column_keep(lm_column *column, lm_arena *arena, lamina_status *status) {
    lamina_value *value = &column->declared.default_value;
    if (!lm_is_null(value) && lm_type_storage(value->type) == LM_BYTES) {
        lm_bytes text = lm_value_bytes(value);
        if (!lm_arena_keep(arena, &text, status)) return false;
        value->bytes = text.data;
    }
    return keep_types(column, column->earlier_count, arena, status) &&
           lm_arena_keep_text(arena, &column->declared.name, status) &&
           lm_arena_keep_text(arena, &column->declared.comment, status);
}
