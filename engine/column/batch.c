#include "column/batch.h"

bool lm_column_has_null(const lm_column_values *column, uint32_t count) {
    if (column->vector != NULL && column->vector->nulls == NULL) return false;
    for (uint32_t row = 0; row < count; row++) {
        lamina_value value = lm_column_value(column, row);
        if (lm_is_null(&value)) return true;
    }
    return false;
}

void lm_column_add_sizes(const lm_column_values *column, uint32_t first, uint32_t count, uint64_t *sizes) {
    if (column->values != NULL && column->selection == NULL) {
        const size_t stride = column->stride;
        const lamina_value *values = column->values + first * stride;
        for (size_t i = 0; i < count; i++)
            sizes[i] += lm_is_null(&values[i * stride]) ? 0 : values[i * stride].size;
        return;
    }
    const lm_column_values from = *column; /* The compiler knows that no store changes a copy. */
    for (uint32_t i = 0; i < count; i++) {
        lamina_value value = lm_column_value(&from, first + i);
        sizes[i] += lm_is_null(&value) ? 0 : value.size;
    }
}
