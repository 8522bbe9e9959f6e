#include "column/vector.h"

#include "column/kernels.h"

#include <stdlib.h>

static uint8_t code_width(uint64_t max_code) {
    if (max_code == 0) return 0;
    if (max_code <= UINT8_MAX) return 1;
    if (max_code <= UINT16_MAX) return 2;
    return max_code <= UINT32_MAX ? 4 : 8;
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
        lm_kernels()->narrow(column->numbers, column->count, vector->base, width, codes);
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

bool lm_vector_create(const lm_loose_column *column, lm_vector **vector, lamina_status *status) {
    return create_within(column, lm_kernels()->bound(column->numbers, column->count), vector, status);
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
    } else if (lm_type_storage(type) == LM_BYTES) {
        column.text = lm_value_bytes(value);
        size = value->size;
    } else {
        number = value->integer;
    }
    if (lm_type_storage(type) == LM_BYTES) {
        column.entry_count = 1;
        column.entry_sizes = &size;
    }
    return create_within(&column, (lm_interval){number, number}, vector, status);
}
