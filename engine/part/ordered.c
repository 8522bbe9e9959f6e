#include "part/ordered.h"

static const uint64_t TOP_BIT = UINT64_C(1) << 63;

void lm_put_key_text(lm_buffer *buffer, lm_bytes text) {
    while (text.size > 0) {
        const char *zero = memchr(text.data, 0, text.size);
        size_t size = zero == NULL ? text.size : (size_t)(zero - text.data) + 1;
        lm_put(buffer, text.data, size);
        if (zero != NULL) lm_put_byte(buffer, 1);
        text = (lm_bytes){text.data + size, text.size - size};
    }
    lm_put(buffer, "\0\0", 2);
}

bool lm_encode_key(lm_buffer *key, const lamina_value *row, const size_t *columns, size_t count,
                   lamina_status *status) {
    lm_buffer_clear(key);
    for (size_t i = 0; i < count; i++) lm_put_key_value(key, &row[columns == NULL ? i : columns[i]]);
    if (count > 0) lm_pad_key(key);
    return lm_buffer_ok(key, status);
}

bool lm_encode_partition(lm_buffer *partition, const lamina_value *row, const size_t *columns, size_t count,
                         lamina_status *status) {
    lm_buffer_clear(partition);
    for (size_t i = 0; i < count; i++) {
        const lamina_value *value = &row[columns == NULL ? i : columns[i]];
        lm_put_byte(partition, !lm_is_null(value));
        if (!lm_is_null(value)) lm_put_key_value(partition, value);
    }
    return lm_buffer_ok(partition, status);
}

bool lm_take_key_value(lm_parser *key, lamina_type type, lamina_value *value) {
    *value = (lamina_value){.type = type};
    if (lm_type_is_wide(type)) {
        lm_bytes bytes = lm_take(key, LAMINA_WIDE_BYTES);
        value->bytes = bytes.data;
        value->size = (uint32_t)bytes.size;
        return !key->failed;
    }
    if (!lm_type_is_text(type)) {
        value->integer = (int64_t)(lm_take_ordered(key) ^ TOP_BIT);
        if (lm_type_storage(type) == LM_REALS) value->real = lm_real_from_rank(value->integer);
        return !key->failed;
    }
    const char *end = key->rest.size == 0 ? NULL : memmem(key->rest.data, key->rest.size, "\0\0", 2);
    lm_bytes text = lm_take(key, end == NULL ? SIZE_MAX : (size_t)(end - key->rest.data));
    lm_take(key, 2);
    value->bytes = text.data;
    value->size = (uint32_t)text.size;
    return !key->failed && memchr(text.data, 0, text.size) == NULL;
}

bool lm_take_partition_value(lm_parser *partition, lamina_type type, lamina_value *value) {
    *value = (lamina_value){0};
    return lm_take_byte(partition) == 0 ? !partition->failed : lm_take_key_value(partition, type, value);
}
