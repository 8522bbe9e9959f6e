#include "schema/index.h"

bool lm_indexes_agree(const lm_index_draft *left, const lm_index_draft *right) {
    return left->unique == right->unique && left->count == right->count &&
           memcmp(left->column_ids, right->column_ids, left->count * sizeof *left->column_ids) == 0;
}

/* Whether it is in the key (1 byte), count of earlier types, those, its type. */
static void put_types(lm_buffer *signature, const lm_column *column) {
    lm_put_byte(signature, column->key_position > 0);
    lm_put_varint(signature, column->earlier_count);
    for (size_t i = 0; i < column->earlier_count; i++) lm_put_type(signature, column->earlier_types[i]);
    lm_put_type(signature, column->declared.type);
}

/* What the column has in a row that was stored without it. */
static void put_filling(lm_buffer *signature, const lm_column *column) {
    lm_put_values(signature, &column->filler, 1);
}

/* For each column its types, and for each layout its place from 1, or 0 and its filling. */
void lm_put_index_signature(lm_buffer *signature, const lm_index *index, const lm_column *columns,
                            lm_layout *const *layouts, size_t layout_count) {
    for (size_t i = 0; i < index->width; i++) {
        const lm_column *column = &columns[index->columns[i]];
        put_types(signature, column);
        for (size_t layout = 0, place = 0; layout < layout_count; layout++) {
            bool stored = lm_layout_has(layouts[layout], column->declared.id, index->columns[i], &place);
            lm_put_varint(signature, stored ? place + 1 : 0);
            if (!stored) put_filling(signature, column);
        }
    }
}

bool lm_index_sign(lm_index *index, const lm_column *columns, lm_arena *arena, lamina_status *status) {
    lm_buffer signature = {0};
    for (size_t i = 0; i < index->width; i++) {
        const lm_column *column = &columns[index->columns[i]];
        lm_put_varint(&signature, column->declared.id);
        put_types(&signature, column);
        put_filling(&signature, column);
    }
    index->signature = lm_buffer_bytes(&signature);
    bool ok = lm_buffer_ok(&signature, status) && lm_arena_keep(arena, &index->signature, status);
    lm_buffer_free(&signature);
    return ok;
}
