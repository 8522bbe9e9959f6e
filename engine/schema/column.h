/* A column, with the chain of types that it has had. Stored values keep the type that they were written
 * in, and read as if they had been converted at each later step. */
#ifndef LM_SCHEMA_COLUMN_H
#define LM_SCHEMA_COLUMN_H

#include "base/memory.h"
#include "base/value.h"

typedef struct {
    lamina_column declared;
    lamina_value filler; /* The value of rows that were stored without it: its default when it was added. */
    const lamina_type *earlier_types;
    size_t earlier_count;
    size_t key_position; /* From 1; 0 if it is not in the key. */
    bool partitions;
    bool recasts; /* Only for an erasure: it reads any type, as by lm_value_recast() or else as NULL. */
} lm_column;

/* True if a row that lacks the column would be NULL where none may be. */
static inline bool lm_column_needs_a_value(const lm_column *column) {
    return column->declared.not_null && lm_is_null(&column->filler);
}

/* True if the column can have this value as it is. */
static inline bool lm_column_holds(const lm_column *column, const lamina_value *value) {
    return lm_is_null(value) ? !column->declared.not_null : lm_type_equal(value->type, column->declared.type);
}

/* False if it is automatic, JSON or now by default, and has a type that cannot be. */
bool lm_column_suits_its_type(const lamina_column *column);

bool lm_column_same_types(const lm_column *left, const lm_column *right);

/* Of one column in two schemas. A change of type alone leaves the default the same. */
bool lm_column_same_default(const lm_column *left, const lm_column *right);

/* What `default_now` gives at a time, in whole seconds. A string is put in `text`. */
lamina_value lm_column_now(const lm_column *column, int64_t time, char text[LAMINA_TEXT_SIZE]);

/* Equal for equal chains. */
uint64_t lm_column_chain_hash(const lm_column *column);

/* False only for a type that a restore has taken back. Values of it are dead, and read as stored. */
bool lm_column_reads(const lm_column *column, lamina_type stored);

/* A new string or wide decimal is put in `text`. */
void lm_column_convert(const lm_column *column, lamina_value *value, char text[LAMINA_TEXT_SIZE]);

/* True if converting keeps each value's rank, and so a chunk's statistics. */
bool lm_column_keeps_ranks(const lm_column *column, lamina_type stored);

/* Adds a step that lm_type_widens() allows. What is new goes in the arena. */
bool lm_column_widen(lm_column *column, lamina_type type, lm_arena *arena, lamina_status *status);

/* Replaces all that the column borrows by copies in the arena. */
bool lm_column_keep(lm_column *column, lm_arena *arena, lamina_status *status);

#endif
