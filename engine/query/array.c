#include "query/array.h"

const uint32_t *lm_zero_codes(void) {
    static uint32_t zeros[LM_BATCH_ROWS];
    return zeros;
}

lm_array lm_array_null(lamina_type type) {
    static const lamina_value null = {0};
    lm_array array;
    lm_array_constant(type, &null, &array);
    return array;
}

bool lm_array_of_values(lm_scratch *scratch, lamina_type type, const lamina_value *values, uint32_t count,
                        lm_array *array) {
    if (count == 1) {
        lm_array_constant(type, values, array);
        return true;
    }
    *array = (lm_array){.type = type, .boxed = lm_type_is_boxed(type), .size = count, .values = values};
    uint32_t null_count = 0;
    int64_t filler = 0;
    for (uint32_t i = 0; i < count; i++) {
        null_count += lm_is_null(&values[i]);
        array->boxed |= values[i].size > 0;
        if (!lm_is_null(&values[i])) filler = values[i].integer;
    }
    if (null_count > 0) {
        uint8_t *nulls = NULL;
        if (!LM_TAKE(scratch, nulls, count)) return false;
        for (uint32_t i = 0; i < count; i++) nulls[i] = lm_is_null(&values[i]);
        array->nulls = nulls;
    }
    if (array->boxed) return true;
    int64_t *words = NULL;
    if (!LM_TAKE(scratch, words, count)) return false;
    for (uint32_t i = 0; i < count; i++) words[i] = lm_is_null(&values[i]) ? filler : values[i].integer;
    array->words = words;
    array->bounds = lm_kernels()->bound(words, count);
    return true;
}

lm_array lm_array_from(const lm_array *array, uint32_t first, uint32_t count) {
    lm_array rest = *array;
    if (rest.codes != NULL) {
        rest.codes += first;
        return rest;
    }
    rest.size = count;
    if (rest.nulls != NULL) rest.nulls += first;
    if (rest.boxed) {
        rest.values += first;
    } else {
        rest.words += first;
    }
    return rest;
}

void lm_gather_codes(const uint32_t *table, const uint32_t *indexes, uint32_t count, uint32_t *result) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) result[i] = table[indexes[i]];
}

bool lm_arrays_select(lm_scratch *scratch, lm_array *arrays, size_t count, const uint32_t *rows,
                      uint32_t row_count) {
    /* Neighbours often have the same codes, as all that came through one filter or join do. */
    const uint32_t *last_codes = NULL;
    uint32_t *composed = NULL;
    for (lm_array *array = arrays; array < arrays + count; array++) {
        if (lm_array_is_constant(array)) {
            array->codes = lm_zero_codes();
        } else if (array->codes == NULL) {
            array->codes = rows;
        } else {
            if (array->codes != last_codes) {
                if (!LM_TAKE(scratch, composed, row_count)) return false;
                lm_gather_codes(array->codes, rows, row_count, composed);
                last_codes = array->codes;
            }
            array->codes = composed;
        }
    }
    return true;
}

bool lm_batch_select(lm_scratch *scratch, const lm_batch *batch, size_t width, const uint32_t *rows,
                     uint32_t count, lm_batch *selected) {
    lm_array *columns = NULL;
    if (!LM_TAKE(scratch, columns, width)) return false;
    for (size_t i = 0; i < width; i++) columns[i] = batch->columns[i];
    *selected = (lm_batch){count, columns};
    return lm_arrays_select(scratch, columns, width, rows, count);
}

bool lm_array_nulls(lm_scratch *scratch, const lm_array *array, uint32_t count, const uint8_t **nulls) {
    const uint32_t *codes = array->codes;
    const uint8_t *of_item = *nulls = array->nulls;
    uint8_t *of_row = NULL;
    if (codes == NULL || of_item == NULL) return true;
    if (!LM_TAKE(scratch, of_row, count)) return false;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) of_row[row] = of_item[codes[row]];
    *nulls = of_row;
    return true;
}

bool lm_array_flatten(lm_scratch *scratch, lm_array *array, uint32_t count) {
    const uint32_t *codes = array->codes;
    if (codes == NULL) return true;
    if (!lm_array_nulls(scratch, array, count, &array->nulls)) return false;
    if (array->boxed) {
        lamina_value *values = NULL;
        if (!LM_TAKE(scratch, values, count)) return false;
        for (size_t row = 0; row < count; row++) values[row] = array->values[codes[row]];
        array->values = values;
    } else {
        const int64_t *from = array->words;
        int64_t *words = NULL;
        if (!LM_TAKE(scratch, words, count)) return false;
#pragma GCC unroll 4
        for (size_t row = 0; row < count; row++) words[row] = from[codes[row]];
        array->words = words;
    }
    array->codes = NULL;
    array->size = count;
    return true;
}

LM_SPECIALISED uint32_t list_true_rows(const int64_t *words, const uint8_t *nulls, const uint32_t *codes,
                                       uint32_t count, uint32_t *rows) {
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        size_t item = codes == NULL ? row : codes[row];
        rows[found] = (uint32_t)row;
        found += (words[item] != 0) & (nulls == NULL || nulls[item] == 0);
    }
    return (uint32_t)found;
}

uint32_t lm_array_true_rows(const lm_array *test, uint32_t count, uint32_t *rows) {
    if (test->codes != NULL) return list_true_rows(test->words, test->nulls, test->codes, count, rows);
    if (test->nulls != NULL) return list_true_rows(test->words, test->nulls, NULL, count, rows);
    return list_true_rows(test->words, NULL, NULL, count, rows);
}
