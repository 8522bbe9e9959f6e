/* Loops that compilers vectorise by themselves. Each set of kernels compiles them for its own processor. */
#ifndef LM_COLUMN_LOOPS_H
#define LM_COLUMN_LOOPS_H

#include "column/kernels.h"

LM_SPECIALISED uint32_t lm_loop_count(const lm_mask *mask) {
    uint32_t count = 0;
    for (uint32_t word = 0; word < LM_MASK_WORDS; word++) {
        count += (uint32_t)__builtin_popcountll(mask->words[word]);
    }
    return count;
}

/* For widths up to 4, whose sums cannot overflow. */
LM_SPECIALISED uint64_t lm_loop_sum_word(unsigned width, const void *codes, uint64_t rows) {
    uint64_t sum = 0;
    if (!lm_word_is_dense(rows)) {
        for (; rows != 0; rows &= rows - 1) sum += lm_code_at(codes, width, lm_lowest_bit(rows));
        return sum;
    }
    for (uint32_t row = 0; row < 64; row++) sum += lm_code_at(codes, width, row);
    for (rows = ~rows; rows != 0; rows &= rows - 1) sum -= lm_code_at(codes, width, lm_lowest_bit(rows));
    return sum;
}

LM_SPECIALISED void lm_loop_sum_codes(unsigned width, const lm_vector *vector, const lm_mask *rows,
                                      lm_int128 *result) {
    lm_int128 sum = 0;
    if (width == 8) {
        LM_EACH_BIT(row, rows->words, vector->count) {
            sum += lm_code_at(vector->codes, width, row);
        }
    } else {
        for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {
            sum += lm_loop_sum_word(width, lm_word_codes(vector, word), rows->words[word]);
        }
    }
    *result = sum;
}

/* A macro, because the comparisons are only vectorised well in the codes' own type. */
#define LM_DEFINE_BOUND_CODES(name, code_type)                                                               \
    LM_SPECIALISED lm_code_interval name(const lm_vector *vector, const lm_mask *rows) {                     \
        code_type min = (code_type)UINT64_MAX;                                                               \
        code_type max = 0;                                                                                   \
        for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {                               \
            const code_type *codes = lm_word_codes(vector, word);                                            \
            uint64_t rest = rows->words[word];                                                               \
            if (rest == UINT64_MAX) {                                                                        \
                for (uint32_t row = 0; row < 64; row++) {                                                    \
                    min = codes[row] < min ? codes[row] : min;                                               \
                    max = codes[row] > max ? codes[row] : max;                                               \
                }                                                                                            \
                continue;                                                                                    \
            }                                                                                                \
            for (; rest != 0; rest &= rest - 1) {                                                            \
                code_type code = codes[lm_lowest_bit(rest)];                                                 \
                min = code < min ? code : min;                                                               \
                max = code > max ? code : max;                                                               \
            }                                                                                                \
        }                                                                                                    \
        return (lm_code_interval){min, max};                                                                 \
    }

LM_DEFINE_BOUND_CODES(lm_loop_bound_codes_1, uint8_t)
LM_DEFINE_BOUND_CODES(lm_loop_bound_codes_2, uint16_t)
LM_DEFINE_BOUND_CODES(lm_loop_bound_codes_4, uint32_t)
LM_DEFINE_BOUND_CODES(lm_loop_bound_codes_8, uint64_t)

LM_SPECIALISED lm_code_interval lm_loop_bound_codes(const lm_vector *vector, const lm_mask *rows) {
    switch (vector->width) {
    case 1:
        return lm_loop_bound_codes_1(vector, rows);
    case 2:
        return lm_loop_bound_codes_2(vector, rows);
    case 4:
        return lm_loop_bound_codes_4(vector, rows);
    default:
        return lm_loop_bound_codes_8(vector, rows);
    }
}

LM_SPECIALISED void lm_loop_mark_members(unsigned width, const lm_vector *vector, const uint64_t *members,
                                         lm_mask *marks) {
    for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {
        const void *codes = lm_word_codes(vector, word);
        uint64_t bits = 0;
        for (uint32_t row = 0; row < 64; row++) {
            uint64_t code = lm_code_at(codes, width, row);
            bits |= (members[code / 64] >> code % 64 & 1) << row;
        }
        marks->words[word] |= bits;
    }
}

LM_SPECIALISED void lm_loop_narrow(unsigned width, const int64_t *restrict numbers, uint32_t count,
                                   uint64_t base, void *restrict codes) {
    for (size_t row = 0; row < count; row++) {
        uint64_t code = (uint64_t)numbers[row] - base;
        if (width == 1) ((uint8_t *)codes)[row] = (uint8_t)code;
        if (width == 2) ((uint16_t *)codes)[row] = (uint16_t)code;
        if (width == 4) ((uint32_t *)codes)[row] = (uint32_t)code;
        if (width == 8) ((uint64_t *)codes)[row] = code;
    }
}

/* Unpacks the fields from `first` up to `count`. */
LM_SPECIALISED void lm_loop_unpack(const char *fields, unsigned bits, uint32_t first, uint32_t count,
                                   uint64_t base, int64_t *numbers) {
    uint64_t ones = (UINT64_C(1) << bits) - 1;
    for (size_t i = first; i < count; i++) {
        uint64_t window;
        memcpy(&window, fields + i * bits / 8, sizeof window);
        numbers[i] = (int64_t)(base + (window >> i * bits % 8 & ones));
    }
}

#endif
