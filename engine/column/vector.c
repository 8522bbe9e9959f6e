#include "column/vector.h"

#include "column/kernels.h"

#include <stdlib.h>

static uint8_t code_width(uint64_t max_code) {
    if (max_code == 0) return 0;
    if (max_code <= UINT8_MAX) return 1;
    if (max_code <= UINT16_MAX) return 2;
    return max_code <= UINT32_MAX ? 4 : 8;
}

static void store_codes(const lm_loose_column *column, uint64_t base, unsigned width, char *restrict codes) {
    if (column->shorts == NULL) {
        lm_kernels()->narrow(column->numbers, column->count, base, width, codes);
    } else if (width == sizeof(uint16_t)) {
        memcpy(codes, column->shorts->codes, (size_t)column->count * width);
    } else {
        for (size_t row = 0, count = column->count; row < count; row++)
            codes[row] = (char)column->shorts->codes[row];
    }
}

/* The allocation holds the struct, the codes, the nulls, the offsets and the text, in that order. */
static bool create_within(const lm_loose_column *column, lm_interval bounds, lm_vector **result,
                          lamina_status *status) {
    uint8_t width = code_width(lm_interval_spread(bounds));
    size_t words = lm_mask_words(column->count);
    size_t codes_size = words * 64 * width;
    size_t nulls_size = column->nulls == NULL ? 0 : words * sizeof(uint64_t);
    size_t offsets_size = column->entry_count == 0 ? 0 : (column->entry_count + 1) * sizeof(uint32_t);
    size_t footprint = sizeof(lm_vector) + codes_size + nulls_size + offsets_size + column->text.size;
    lm_vector *vector = *result = malloc(footprint);
    if (vector == NULL) return lm_no_memory(status);

    char *codes = (char *)(vector + 1);
    *vector = (lm_vector){.type = column->type,
                          .width = width,
                          .count = column->count,
                          .base = (uint64_t)bounds.min,
                          .max_code = lm_interval_spread(bounds),
                          .codes = codes,
                          .footprint = footprint};
    if (width > 0) {
        size_t used = (size_t)column->count * width;
        store_codes(column, vector->base, width, codes);
        memset(codes + used, 0, codes_size - used);
    }
    if (column->nulls != NULL) vector->nulls = memcpy(codes + codes_size, column->nulls, nulls_size);
    if (column->entry_count == 0) return true;

    uint32_t *offsets = (uint32_t *)(codes + codes_size + nulls_size);
    offsets[0] = 0;
    for (uint32_t i = 0; i < column->entry_count; i++) {
        offsets[i + 1] = offsets[i] + (uint32_t)column->entry_sizes[i];
    }
    char *text = (char *)offsets + offsets_size;
    if (column->text.size > 0) memcpy(text, column->text.data, column->text.size);
    vector->offsets = offsets;
    vector->bytes = text;
    return true;
}

static lm_interval bounds_of(const lm_loose_column *column) {
    const lm_short_numbers *shorts = column->shorts;
    if (shorts == NULL) return lm_kernels()->bound(column->numbers, column->count);
    const lm_vector codes = {.width = sizeof(uint16_t), .count = column->count, .codes = shorts->codes};
    lm_mask every_row;
    lm_mask_fill(&every_row, column->count);
    return (lm_interval){shorts->base,
                         shorts->base + (int64_t)lm_kernels()->bound_codes(&codes, &every_row).max};
}

lm_bytes lm_blank_entry(lamina_type type) {
    static const char wide_zero[LAMINA_WIDE_BYTES] = {'\x80'};
    return (lm_bytes){wide_zero, lm_type_is_wide(type) ? sizeof wide_zero : 0};
}

bool lm_vector_create(const lm_loose_column *column, lm_vector **vector, lamina_status *status) {
    return create_within(column, bounds_of(column), vector, status);
}

bool lm_vector_constant(lamina_type type, const lamina_value *value, uint32_t count, lm_vector **vector,
                        lamina_status *status) {
    lm_loose_column column = {.type = type, .count = count};
    lm_mask every_row;
    int64_t number = 0;
    int64_t size = 0;
    if (lm_is_null(value)) {
        lm_mask_fill(&every_row, count);
        column.nulls = every_row.words;
        column.text = lm_blank_entry(type);
    } else if (lm_type_storage(type) == LM_BYTES) {
        column.text = lm_value_bytes(value);
    } else {
        number = value->integer;
    }
    if (lm_type_storage(type) == LM_BYTES) {
        size = (int64_t)column.text.size;
        column.entry_count = 1;
        column.entry_sizes = &size;
    }
    return create_within(&column, (lm_interval){number, number}, vector, status);
}
