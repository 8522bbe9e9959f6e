/* Row versions: their addresses, the columns that they were written with, and their form as bytes. */
#ifndef LM_PART_ROW_H
#define LM_PART_ROW_H

#include "base/buffer.h"
#include "base/references.h"
#include "base/value.h"

/* Versions and row ids from here up are provisional: a transaction numbers its statements and new rows
 * with them, and its commit maps them to real ones. They sort after every real one. */
#define LM_PROVISIONAL (UINT64_C(1) << 62)

static inline bool lm_is_provisional(uint64_t number) {
    return number >= LM_PROVISIONAL;
}

/* What a commit turns provisional numbers into. Zeroed, it leaves them as they are. */
typedef struct {
    uint64_t version;
    uint64_t first_row_id;
} lm_numbering;

static inline uint64_t lm_number_version(lm_numbering numbering, uint64_t version) {
    return numbering.version != 0 && lm_is_provisional(version) ? numbering.version : version;
}

static inline uint64_t lm_number_row(lm_numbering numbering, uint64_t row_id) {
    if (numbering.version == 0 || !lm_is_provisional(row_id)) return row_id;
    return numbering.first_row_id + (row_id - LM_PROVISIONAL);
}

typedef struct {
    uint64_t version;
    uint64_t row_id;
} lm_address;

static inline int lm_address_compare(lm_address left, lm_address right) {
    if (left.version != right.version) return left.version < right.version ? -1 : 1;
    return (left.row_id > right.row_id) - (left.row_id < right.row_id);
}

/* What the rows of a part are sorted by. A kill has the sort key of the row that it ends. */
typedef struct {
    lm_bytes partition;
    lm_address address;
} lm_sort_key;

static inline int lm_sort_key_compare(lm_sort_key left, lm_sort_key right) {
    int order = lm_bytes_compare(left.partition, right.partition);
    return order != 0 ? order : lm_address_compare(left.address, right.address);
}

typedef struct {
    uint32_t id;
    lamina_type type;
} lm_stored_column;

/* The columns of the schema that rows were written under. Immutable once shared. */
typedef struct {
    lm_references references;
    size_t count;
    lm_stored_column columns[];
} lm_layout;

bool lm_layout_create(size_t count, lm_layout **layout, lamina_status *status);
lm_layout *lm_layout_hold(lm_layout *layout);
void lm_layout_release(lm_layout *layout); /* Accepts NULL. */
bool lm_layout_equal(const lm_layout *left, const lm_layout *right);

/* Looks at `hint` first. False if the layout has no such column. */
bool lm_layout_has(const lm_layout *layout, uint32_t id, size_t hint, size_t *index);

void lm_put_type(lm_buffer *buffer, lamina_type type);
lamina_type lm_take_type(lm_parser *parser);
void lm_put_layout(lm_buffer *buffer, const lm_layout *layout);
bool lm_take_layout(lm_parser *parser, lm_layout **layout, lamina_status *status);

/* The value has the type or is NULL. Text that is taken is borrowed from the parser's bytes. */
void lm_put_values(lm_buffer *buffer, const lamina_value *values, size_t count);
lamina_value lm_take_value(lm_parser *parser, lamina_type type);
void lm_take_values(lm_parser *parser, const lm_layout *layout, lamina_value *values);

/* Everything is borrowed. */
typedef struct {
    lm_sort_key sort_key;
    uint64_t end; /* The version that replaced or deleted it, or 0. */
    lm_layout *layout;
    const lamina_value *values; /* One for each column of the layout. */
} lm_row;

#endif
