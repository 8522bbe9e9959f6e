#include "column/kernels.h"

#include "column/loops.h"

static uint32_t count_rows(const lm_mask *mask) {
    return lm_loop_count(mask);
}

/* Turns 64 bytes that are 0 or 1 into as many bits. */
static uint64_t gather_flags(const uint8_t flags[64]) {
    uint64_t bits = 0;
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t eight;
        memcpy(&eight, flags + at, sizeof eight);
        bits |= (eight * UINT64_C(0x0102040810204080)) >> 56 << at;
    }
    return bits;
}

LM_SPECIALISED void mark_interval_of(unsigned width, const lm_vector *vector, lm_code_interval wanted,
                                     lm_mask *marks) {
    for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {
        const void *codes = lm_word_codes(vector, word);
        uint8_t flags[64];
        for (uint32_t row = 0; row < 64; row++) {
            flags[row] = lm_code_at(codes, width, row) - wanted.min <= wanted.max - wanted.min;
        }
        marks->words[word] |= gather_flags(flags);
    }
}

static void mark_interval(const lm_vector *vector, lm_code_interval wanted, lm_mask *marks) {
    LM_FOR_WIDTH(vector->width, mark_interval_of, vector, wanted, marks);
}

static void mark_members(const lm_vector *vector, const uint64_t *members, lm_mask *marks) {
    LM_FOR_WIDTH(vector->width, lm_loop_mark_members, vector, members, marks);
}

static lm_int128 sum_codes(const lm_vector *vector, const lm_mask *rows) {
    lm_int128 sum = 0;
    LM_FOR_WIDTH(vector->width, lm_loop_sum_codes, vector, rows, &sum);
    return sum;
}

static lm_code_interval bound_codes(const lm_vector *vector, const lm_mask *rows) {
    return lm_loop_bound_codes(vector, rows);
}

static lm_interval bound(const int64_t *numbers, uint32_t count) {
    lm_interval bounds = {numbers[0], numbers[0]};
    for (uint32_t i = 1; i < count; i++) bounds = lm_interval_with(bounds, numbers[i]);
    return bounds;
}

static void narrow(const int64_t *numbers, uint32_t count, uint64_t base, unsigned width, void *codes) {
    LM_FOR_WIDTH(width, lm_loop_narrow, numbers, count, base, codes);
}

static void unpack(const char *fields, unsigned bits, uint32_t count, uint64_t base, int64_t *numbers) {
    lm_loop_unpack(fields, bits, 0, count, base, numbers);
}

static void unpack_short(const char *fields, unsigned bits, uint16_t base, uint16_t *codes) {
    int64_t numbers[64];
    lm_loop_unpack(fields, bits, 0, 64, base, numbers);
    lm_loop_narrow(sizeof *codes, numbers, 64, 0, codes);
}

const lm_kernel_set *lm_portable_kernels(void) {
    static const lm_kernel_set kernels = {
        .name = "portable",
        .count = count_rows,
        .mark_interval = mark_interval,
        .mark_members = mark_members,
        .sum_codes = sum_codes,
        .bound_codes = bound_codes,
        .bound = bound,
        .narrow = narrow,
        .unpack = unpack,
        .unpack_short = unpack_short,
    };
    return &kernels;
}

const lm_kernel_set *lm_kernels(void) {
    const lm_kernel_set *avx2 = lm_avx2_kernels();
    return avx2 != NULL ? avx2 : lm_portable_kernels();
}

const char *lm_kernels_name(void) {
    return lm_kernels()->name;
}

uint32_t lm_mask_count(const lm_mask *mask) {
    return lm_kernels()->count(mask);
}
