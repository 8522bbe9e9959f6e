/* One block of a part, or one tail, read under a schema. Columns are found by id, decoded when they are
 * first asked for, and converted to their present types. */
#ifndef LM_TABLE_SLICE_H
#define LM_TABLE_SLICE_H

#include "part/picker.h"
#include "schema/schema.h"
#include "table/lookup.h"

typedef struct {
    const lm_vector *vector; /* That of one of the next two, or NULL. */
    lm_picker picker;
    lm_vector *built;
    char text[LAMINA_TEXT_SIZE];
} lm_slot;

/* It borrows the schema, and its source until it moves on. Starts zeroed, but for `env` and `schema`. */
typedef struct {
    const lm_env *env;
    const lm_schema *schema;
    lm_source source;
    const lm_block *block; /* NULL in a tail. */
    uint32_t count;
    bool has_every_column;
    lm_addresses addresses;
    lm_slot *slots; /* For each readable column. */
    size_t decoded; /* For lm_part_next_vector(). */
    uint64_t timed_version;
    int64_t time;
} lm_slice;

bool lm_slice_move(lm_slice *slice, lm_source source, uint32_t block, lamina_status *status);
void lm_slice_leave(lm_slice *slice); /* Lets go of the source. */
void lm_slice_free(lm_slice *slice);

static inline bool lm_slice_seek(lm_slice *slice, const lm_view *view, const lm_lookup *lookup,
                                 lamina_status *status) {
    return lm_slice_move(slice, view->sources[lookup->source], lookup->position.block, status);
}

/* Makes `addresses` ready in a block. */
bool lm_slice_load_addresses(lm_slice *slice, lamina_status *status);
bool lm_slice_sort_key(lm_slice *slice, uint32_t row, lm_sort_key *sort_key, lamina_status *status);
const lm_layout *lm_slice_layout(const lm_slice *slice, uint32_t row);

bool lm_slice_decode(lm_slice *slice, size_t column, uint32_t row, lamina_value *value,
                     lamina_status *status);

/* Text lasts until the slice moves, or reads the column again. */
static inline bool lm_slice_value(lm_slice *slice, size_t column, uint32_t row, lamina_value *value,
                                  lamina_status *status) {
    const lm_vector *vector = slice->slots[column].vector;
    if (vector == NULL) return lm_slice_decode(slice, column, row, value, status);
    *value = lm_vector_value(vector, row);
    return true;
}

/* Decodes one of the schema's columns in a block. If it has rows of a type that it cannot read, the vector
 * has that type. */
bool lm_slice_load(lm_slice *slice, size_t column, const lm_vector **vector, lamina_status *status);

/* For one of the schema's columns in a block: true if reading that many values one by one costs far less than
 * their vector would. */
bool lm_slice_picks(lm_slice *slice, size_t column, uint32_t count, bool *picks, lamina_status *status);

/* Speeds up reading most columns of the row. */
bool lm_slice_expect_row(lm_slice *slice, uint32_t row, lamina_status *status);

/* A value for each of the schema's columns. */
bool lm_slice_row(lm_slice *slice, uint32_t row, lamina_value *values, lamina_status *status);

/* Replaces the buffer's content. `values` is scratch space for a row. */
bool lm_slice_key(lm_slice *slice, uint32_t row, lamina_value *values, lm_buffer *key, lamina_status *status);

/* The vector lasts until the slice moves. Only its `rows`, which must be visible ones, are meaningful.
 * They may be NULL for one of the schema's columns in a block. */
bool lm_slice_vector(lm_slice *slice, size_t column, const lm_mask *rows, const lm_vector **vector,
                     lamina_status *status);

#endif
