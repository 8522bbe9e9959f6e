/* An index: an order of a table's rows. The primary key is one too, without a name.
 *
 * A row's key in an index is the ordered form (part/ordered.h) of the index's columns. One that is not in the
 * primary key has a byte before it, 00 for NULL and 01 for a value. Unless the index is unique, the rest of
 * the primary key follows, so that rows with equal values come in that order. */
#ifndef LM_SCHEMA_INDEX_H
#define LM_SCHEMA_INDEX_H

#include "part/ordered.h"
#include "part/row.h"
#include "schema/column.h"

/* As it is declared and stored. */
typedef struct {
    const char *name;
    const uint32_t *column_ids;
    size_t count;
    bool unique;
} lm_index_draft;

typedef struct {
    lm_index_draft declared;
    size_t *columns; /* The places of all that its keys are made of. */
    size_t width;
    lm_bytes signature; /* Where two are equal, any entry of a tail has the same key in both. */
} lm_index;

static inline bool lm_index_is_primary(const lm_index *index) {
    return index->declared.name == NULL;
}

/* Ignores their names. */
bool lm_indexes_agree(const lm_index_draft *left, const lm_index_draft *right);

/* Appends one value of a key. */
static inline void lm_put_index_value(lm_buffer *key, const lm_column *column, const lamina_value *value) {
    if (column->key_position == 0) lm_put_byte(key, !lm_is_null(value));
    if (!lm_is_null(value)) lm_put_key_value(key, value);
}

/* Appends all that decides the keys of rows with these layouts. It has no ids of columns, so that it stays
 * the same when a commit renumbers them. `columns` are the schema's. */
void lm_put_index_signature(lm_buffer *signature, const lm_index *index, const lm_column *columns,
                            lm_layout *const *layouts, size_t layout_count);

/* Fills in `signature`. */
bool lm_index_sign(lm_index *index, const lm_column *columns, lm_arena *arena, lamina_status *status);

#endif
