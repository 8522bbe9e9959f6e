#include "schema/column.h"

#include "base/date.h"

enum { MICROSECONDS_PER_SECOND = 1000000 };

static lamina_type type_at(const lm_column *column, size_t step) {
    return step < column->earlier_count ? column->earlier_types[step] : column->declared.type;
}

bool lm_column_suits_its_type(const lamina_column *column) {
    lamina_kind kind = column->type.kind;
    bool takes_times =
        kind == LAMINA_DATE || kind == LAMINA_TIMESTAMP || (kind == LAMINA_STRING && !column->json);
    return (!column->automatic || kind == LAMINA_INT || kind == LAMINA_BIGINT) &&
           (!column->json || kind == LAMINA_STRING) && (!column->default_now || takes_times);
}

bool lm_column_same_types(const lm_column *left, const lm_column *right) {
    if (left->earlier_count != right->earlier_count) return false;
    for (size_t step = 0; step <= left->earlier_count; step++) {
        if (!lm_type_equal(type_at(left, step), type_at(right, step))) return false;
    }
    return true;
}

static bool inherits_default(const lm_column *earlier, const lm_column *later) {
    char text[LAMINA_TEXT_SIZE];
    lamina_value value = earlier->declared.default_value;
    lm_column_convert(later, &value, text);
    return lm_value_identical(&value, &later->declared.default_value);
}

bool lm_column_same_default(const lm_column *left, const lm_column *right) {
    return left->declared.default_now == right->declared.default_now &&
           (inherits_default(left, right) || inherits_default(right, left));
}

lamina_value lm_column_now(const lm_column *column, int64_t time, char text[LAMINA_TEXT_SIZE]) {
    lamina_type type = column->declared.type;
    if (type.kind == LAMINA_DATE)
        return (lamina_value){.type = type, .integer = time / LM_MICROSECONDS_PER_DAY};
    lamina_value value = {.type.kind = LAMINA_TIMESTAMP, .integer = time - time % MICROSECONDS_PER_SECOND};
    lm_value_widen(&value, type, text);
    return value;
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
    return lm_type_equal(stored, column->declared.type) || lm_type_widens(stored, column->declared.type) ||
           column->recasts;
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
    if (column->recasts && !lm_type_equal(value->type, column->declared.type) &&
        !lm_value_recast(value, column->declared.type, text))
        *value = (lamina_value){0};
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
    char(*texts)[LAMINA_TEXT_SIZE] = NULL;
    if (!LM_ARENA_NEW(arena, texts, 2, status) ||
        !keep_types(column, column->earlier_count + 1, arena, status)) {
        return false;
    }
    column->declared.type = type;
    lm_column_convert(column, &column->declared.default_value, texts[0]);
    lm_column_convert(column, &column->filler, texts[1]);
    return true;
}

static bool keep_value(lamina_value *value, lm_arena *arena, lamina_status *status) {
    if (lm_is_null(value) || lm_type_storage(value->type) != LM_BYTES) return true;
    lm_bytes text = lm_value_bytes(value);
    if (!lm_arena_keep(arena, &text, status)) return false;
    value->bytes = text.data;
    return true;
}

bool lm_column_keep(lm_column *column, lm_arena *arena, lamina_status *status) {
    if (!keep_value(&column->declared.default_value, arena, status)) return false;
    if (!keep_value(&column->filler, arena, status)) return false;
    return keep_types(column, column->earlier_count, arena, status) &&
           lm_arena_keep_text(arena, &column->declared.name, status) &&
           lm_arena_keep_text(arena, &column->declared.comment, status);
}
