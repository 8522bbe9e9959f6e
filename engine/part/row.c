#include "part/row.h"

#include "base/memory.h"

bool lm_layout_create(size_t count, lm_layout **layout, lamina_status *status) {
    *layout = lm_allocate(1, sizeof **layout + count * sizeof(lm_stored_column), status);
    if (*layout == NULL) return false;
    atomic_init(&(*layout)->references, 1);
    (*layout)->count = count;
    return true;
}

lm_layout *lm_layout_hold(lm_layout *layout) {
    lm_reference(&layout->references);
    return layout;
}

void lm_layout_release(lm_layout *layout) {
    if (layout != NULL && lm_unreference(&layout->references)) free(layout);
}

bool lm_layout_equal(const lm_layout *left, const lm_layout *right) {
    if (left == right) return true;
    if (left->count != right->count) return false;
    for (size_t i = 0; i < left->count; i++) {
        if (left->columns[i].id != right->columns[i].id) return false;
        if (!lm_type_equal(left->columns[i].type, right->columns[i].type)) return false;
    }
    return true;
}

bool lm_layout_has(const lm_layout *layout, uint32_t id, size_t hint, size_t *index) {
    for (size_t tried = 0; tried < layout->count; tried++, hint++) {
        if (hint >= layout->count) hint = 0;
        if (layout->columns[hint].id == id) {
            *index = hint;
            return true;
        }
    }
    return false;
}

/* kind, and for a decimal its precision and scale: one byte each. */
void lm_put_type(lm_buffer *buffer, lamina_type type) {
    lm_put_byte(buffer, type.kind);
    if (type.kind != LAMINA_DECIMAL) return;
    if (lm_type_is_wide(type)) lm_buffer_need_format(buffer, 2);
    lm_put_byte(buffer, type.precision);
    lm_put_byte(buffer, type.scale);
}

lamina_type lm_take_type(lm_parser *parser) {
    lamina_type type = {.kind = lm_take_byte(parser)};
    if (type.kind == LAMINA_DECIMAL) {
        type.precision = lm_take_byte(parser);
        type.scale = lm_take_byte(parser);
    }
    if (!lm_type_valid(type)) parser->failed = true;
    return type;
}

/* count, then each column's id and type. */
void lm_put_layout(lm_buffer *buffer, const lm_layout *layout) {
    lm_put_varint(buffer, layout->count);
    for (size_t i = 0; i < layout->count; i++) {
        lm_put_varint(buffer, layout->columns[i].id);
        lm_put_type(buffer, layout->columns[i].type);
    }
}

bool lm_take_layout(lm_parser *parser, lm_layout **layout, lamina_status *status) {
    if (!lm_layout_create(lm_take_count(parser), layout, status)) return false;
    for (size_t i = 0; i < (*layout)->count; i++) {
        (*layout)->columns[i].id = (uint32_t)lm_take_varint(parser);
        (*layout)->columns[i].type = lm_take_type(parser);
    }
    return true;
}

/* 0 for NULL; or 1 and then a signed varint, the eight bytes of a double, or sized bytes. */
static inline void put_value(lm_buffer *buffer, const lamina_value *value) {
    lm_put_byte(buffer, !lm_is_null(value));
    if (lm_is_null(value)) return;
    switch (lm_type_storage(value->type)) {
    case LM_INTEGERS:
        lm_put_signed(buffer, value->integer);
        break;
    case LM_REALS:
        lm_put_ordered(buffer, (uint64_t)value->integer);
        break;
    case LM_BYTES:
        lm_put_sized(buffer, lm_value_bytes(value));
        break;
    }
}

void lm_put_values(lm_buffer *buffer, const lamina_value *values, size_t count) {
    for (size_t i = 0; i < count; i++) put_value(buffer, &values[i]);
}

static inline void take_value(lm_parser *parser, lamina_type type, lamina_value *value) {
    *value = (lamina_value){0};
    if (lm_take_byte(parser) == 0) return;
    value->type = type;
    if (lm_type_storage(type) == LM_INTEGERS) {
        value->integer = lm_take_signed(parser);
    } else if (lm_type_storage(type) == LM_REALS) {
        value->integer = (int64_t)lm_bytes_head(lm_take(parser, sizeof value->integer));
    } else {
        lm_bytes bytes = lm_take_sized(parser);
        value->size = (uint32_t)bytes.size;
        value->bytes = bytes.data;
        if (lm_type_is_wide(type) && bytes.size != LAMINA_WIDE_BYTES) {
            lm_reject(parser);
            *value = (lamina_value){0};
        }
    }
}

lamina_value lm_take_value(lm_parser *parser, lamina_type type) {
    lamina_value value;
    take_value(parser, type, &value);
    return value;
}

void lm_take_values(lm_parser *parser, const lm_layout *layout, lamina_value *values) {
    lm_parser local = *parser; /* The compiler can keep a copy in registers. */
    for (size_t i = 0; i < layout->count; i++) take_value(&local, layout->columns[i].type, &values[i]);
    *parser = local;
}
