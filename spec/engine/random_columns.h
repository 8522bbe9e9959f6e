/* Random columns for the tests of engine/column, in the shapes that lead to each encoding and code width. */
#ifndef LAMINA_SPEC_RANDOM_COLUMNS_H
#define LAMINA_SPEC_RANDOM_COLUMNS_H

#include "base/memory.h"
#include "column/builder.h"
#include "harness.h"

#include <float.h>
#include <math.h>

#define BIGINT ((lamina_type){.kind = LAMINA_BIGINT})
#define DOUBLE ((lamina_type){.kind = LAMINA_DOUBLE})
#define STRING ((lamina_type){.kind = LAMINA_STRING})

static lamina_status status;

#define MUST(call) ((call) ? (void)0 : FAIL("%s failed: %s", #call, status.message))

enum { MAX_TEXT = 24 };

typedef struct {
    lamina_type type;
    uint32_t count;
    lamina_value values[LM_BLOCK_ROWS];
    char texts[LM_BLOCK_ROWS][MAX_TEXT];
} test_column;

static inline lamina_type random_type(void) {
    const lamina_type types[] = {BIGINT, BIGINT, DOUBLE, STRING};
    return types[random_below(LM_LENGTH(types))];
}

static inline uint32_t random_count(void) {
    const uint32_t edges[] = {1, 2, 63, 64, 65, 256, 257, LM_BLOCK_ROWS - 1, LM_BLOCK_ROWS};
    if (random_below(3) == 0) return edges[random_below(LM_LENGTH(edges))];
    return (uint32_t)random_between(1, random_below(2) == 0 ? 200 : LM_BLOCK_ROWS);
}

static inline uint64_t random_field(unsigned bits) {
    return bits == 0 ? 0 : random_bits() >> (64 - bits);
}

/* Empty, full, sparse, dense or in stretches. */
static inline void random_mask(lm_mask *mask, uint32_t count) {
    const unsigned percentages[] = {0, 2, 50, 95, 100, 100};
    unsigned percentage = percentages[random_below(LM_LENGTH(percentages))];
    uint64_t stretch = random_below(3) == 0 ? 100 : 1;
    bool chosen = false;
    *mask = (lm_mask){0};
    for (uint32_t row = 0; row < count; row++) {
        if (row % stretch == 0) chosen = random_below(100) < percentage;
        if (chosen) lm_mask_add(mask, row);
    }
}

static inline void random_numbers(int64_t *numbers, uint32_t count) {
    const uint64_t origins[] = {0, (uint64_t)-3, (uint64_t)INT64_MIN, (uint64_t)INT64_MAX - 2, random_bits()};
    const unsigned sizes[] = {0, 1, 3, 8, 9, 16, 17, 32, 33, 64, (unsigned)random_below(65)};
    uint64_t origin = origins[random_below(LM_LENGTH(origins))];
    unsigned bits = sizes[random_below(LM_LENGTH(sizes))];
    uint64_t step = random_below(4) == 0 ? random_field((unsigned)random_between(1, 40)) : 1;
    enum { UNIFORM, CLIMBING, IN_RUNS, REPEATING, WITH_OUTLIERS, SHAPES } shape = random_below(SHAPES);
    uint64_t distinct = 1 + random_field((unsigned)random_below(12));
    uint64_t number = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (shape == CLIMBING) {
            number += random_field(bits / 4);
        } else if (shape == WITH_OUTLIERS) {
            number = random_field(random_below(200) == 0 ? bits : 2);
        } else if (shape != IN_RUNS || random_below(30) == 0) {
            number = random_field(bits);
        }
        bool repeats = shape == REPEATING && i >= distinct;
        numbers[i] = repeats ? numbers[random_below(distinct)] : (int64_t)(origin + number * step);
    }
}

static inline double special_real(uint64_t pick) {
    const double reals[] = {0.0,     -0.0,     NAN,          -NAN,          INFINITY, -INFINITY,
                            DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, -DBL_TRUE_MIN, 1,        -1};
    return reals[pick % LM_LENGTH(reals)];
}

/* Texts that are empty, hold zero bytes, or agree in their first eight. */
static inline lamina_value text_of(uint64_t number, char text[MAX_TEXT]) {
    size_t size = number % 3 == 2 ? 9 : 0;
    memset(text, 'p', size);
    for (number /= 3; number > 0 && size < MAX_TEXT; number /= 4) text[size++] = "\0abc"[number % 4];
    return lamina_string(text, size);
}

static inline void random_column(test_column *column, lamina_type type, uint32_t count) {
    static int64_t numbers[LM_BLOCK_ROWS];
    random_numbers(numbers, count);
    lm_mask nulls = {0};
    if (random_below(2) == 0) random_mask(&nulls, count);
    enum { ANY_BITS, QUARTERS, SPECIAL, KINDS } reals = random_below(KINDS);
    column->type = type;
    column->count = count;
    for (uint32_t row = 0; row < count; row++) {
        lamina_value value = {.type = type, .integer = numbers[row]};
        if (type.kind == LAMINA_STRING) value = text_of((uint64_t)numbers[row], column->texts[row]);
        if (type.kind == LAMINA_DOUBLE && reals == QUARTERS) value.real = (double)(numbers[row] % 4000) / 4;
        if (type.kind == LAMINA_DOUBLE && reals == SPECIAL) value.real = special_real((uint64_t)numbers[row]);
        column->values[row] = lm_mask_has(&nulls, row) ? (lamina_value){0} : value;
    }
}

static inline lm_builder *builder_of(lamina_type type, const lamina_value *values, uint32_t count) {
    lm_builder *builder = NULL;
    MUST(lm_builder_create(type, &builder, &status));
    MUST(lm_builder_add(builder, values, count, 1, &status));
    return builder;
}

static inline lm_vector *vector_of(lamina_type type, const lamina_value *values, uint32_t count) {
    lm_builder *builder = builder_of(type, values, count);
    lm_vector *vector = NULL;
    MUST(lm_builder_vector(builder, &vector, &status));
    lm_builder_free(builder);
    return vector;
}

static inline lm_buffer chunk_of(const test_column *column, lm_statistics *statistics) {
    lm_builder *builder = builder_of(column->type, column->values, column->count);
    lm_buffer chunk = {0};
    MUST(lm_builder_chunk(builder, &chunk, NULL, statistics, &status));
    lm_builder_free(builder);
    return chunk;
}

#endif
