/* The AVX2 twins of the portable kernels in kernels.c. Each gives the same answers as its twin. */
#include "column/kernels.h"

#ifdef __x86_64__

#include "column/loops.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

AVX2 static uint32_t count_rows(const lm_mask *mask) {
    return lm_loop_count(mask);
}

/* The register's worth of bytes with this index. */
AVX2 LM_SPECIALISED __m256i load(const void *data, size_t index) {
    return _mm256_loadu_si256((const __m256i *)data + index);
}

AVX2 LM_SPECIALISED __m256i repeat(unsigned width, uint64_t code) {
    if (width == 1) return _mm256_set1_epi8((char)code);
    if (width == 2) return _mm256_set1_epi16((short)code);
    return width == 4 ? _mm256_set1_epi32((int)code) : _mm256_set1_epi64x((long long)code);
}

/* A bit for each of 32 codes, set if `code - start` is above `limit` as a signed number. */
AVX2 LM_SPECIALISED uint32_t above(unsigned width, const void *codes, __m256i start, __m256i limit) {
    if (width == 1) {
        __m256i flags = _mm256_cmpgt_epi8(_mm256_sub_epi8(load(codes, 0), start), limit);
        return (uint32_t)_mm256_movemask_epi8(flags);
    }
    if (width == 2) {
        __m256i first = _mm256_cmpgt_epi16(_mm256_sub_epi16(load(codes, 0), start), limit);
        __m256i second = _mm256_cmpgt_epi16(_mm256_sub_epi16(load(codes, 1), start), limit);
        /* Packing interleaves the halves of the two registers. */
        __m256i flags = _mm256_permute4x64_epi64(_mm256_packs_epi16(first, second), _MM_SHUFFLE(3, 1, 2, 0));
        return (uint32_t)_mm256_movemask_epi8(flags);
    }
    uint32_t bits = 0;
    for (unsigned i = 0; i < width; i++) {
        if (width == 4) {
            __m256i flags = _mm256_cmpgt_epi32(_mm256_sub_epi32(load(codes, i), start), limit);
            bits |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(flags)) << 8 * i;
        } else {
            __m256i flags = _mm256_cmpgt_epi64(_mm256_sub_epi64(load(codes, i), start), limit);
            bits |= (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(flags)) << 4 * i;
        }
    }
    return bits;
}

AVX2 LM_SPECIALISED void mark_interval_of(unsigned width, const lm_vector *vector, lm_code_interval wanted,
                                          lm_mask *marks) {
    /* AVX2 only compares signed numbers. Flipping the top bit of both sides gives the unsigned order. */
    uint64_t top = UINT64_C(1) << (8 * width - 1);
    __m256i start = repeat(width, wanted.min ^ top);
    __m256i limit = repeat(width, (wanted.max - wanted.min) ^ top);
    for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {
        const char *codes = lm_word_codes(vector, word);
        uint64_t low = above(width, codes, start, limit);
        uint64_t high = above(width, codes + (size_t)32 * width, start, limit);
        marks->words[word] |= ~(low | high << 32);
    }
}

AVX2 static void mark_interval(const lm_vector *vector, lm_code_interval wanted, lm_mask *marks) {
    LM_FOR_WIDTH(vector->width, mark_interval_of, vector, wanted, marks);
}

/* Looks up 32 one-byte codes in a set of 256 bits, each half of which fills a register twice. */
AVX2 LM_SPECIALISED uint32_t byte_members(__m256i codes, __m256i lower, __m256i upper) {
    const __m256i single_bits = _mm256_set1_epi64x((long long)UINT64_C(0x8040201008040201));
    __m256i places = _mm256_and_si256(_mm256_srli_epi16(codes, 3), _mm256_set1_epi8(15));
    __m256i bytes =
        _mm256_blendv_epi8(_mm256_shuffle_epi8(lower, places), _mm256_shuffle_epi8(upper, places), codes);
    __m256i bits = _mm256_shuffle_epi8(single_bits, _mm256_and_si256(codes, _mm256_set1_epi8(7)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(bytes, bits), bits));
}

AVX2 static void mark_members(const lm_vector *vector, const uint64_t *members, lm_mask *marks) {
    if (vector->width != 1) {
        /* A larger set fits no register, and gathers are no quicker than plain loads. */
        lm_loop_mark_members(sizeof(uint16_t), vector, members, marks);
        return;
    }
    __m256i lower = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)members));
    __m256i upper = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)members + 1));
    for (uint32_t word = 0; word < lm_mask_words(vector->count); word++) {
        const void *codes = lm_word_codes(vector, word);
        uint64_t low = byte_members(load(codes, 0), lower, upper);
        uint64_t high = byte_members(load(codes, 1), lower, upper);
        marks->words[word] |= low | high << 32;
    }
}

AVX2 static lm_int128 sum_codes(const lm_vector *vector, const lm_mask *rows) {
    lm_int128 sum = 0;
    LM_FOR_WIDTH(vector->width, lm_loop_sum_codes, vector, rows, &sum);
    return sum;
}

AVX2 static lm_code_interval bound_codes(const lm_vector *vector, const lm_mask *rows) {
    return lm_loop_bound_codes(vector, rows);
}

AVX2 LM_SPECIALISED __m256i lesser(__m256i left, __m256i right) {
    return _mm256_blendv_epi8(left, right, _mm256_cmpgt_epi64(left, right));
}

AVX2 LM_SPECIALISED __m256i greater(__m256i left, __m256i right) {
    return _mm256_blendv_epi8(right, left, _mm256_cmpgt_epi64(left, right));
}

AVX2 static lm_interval bound(const int64_t *numbers, uint32_t count) {
    __m256i min = _mm256_set1_epi64x(numbers[0]);
    __m256i max = min;
    uint32_t at = 0;
    for (; at + 8 <= count; at += 8) {
        __m256i first = load(numbers + at, 0);
        __m256i second = load(numbers + at, 1);
        min = lesser(min, lesser(first, second));
        max = greater(max, greater(first, second));
    }
    int64_t lanes[8];
    _mm256_storeu_si256((__m256i *)lanes, min);
    _mm256_storeu_si256((__m256i *)lanes + 1, max);
    lm_interval bounds = {numbers[0], numbers[0]};
    for (unsigned lane = 0; lane < 8; lane++) bounds = lm_interval_with(bounds, lanes[lane]);
    for (; at < count; at++) bounds = lm_interval_with(bounds, numbers[at]);
    return bounds;
}

AVX2 static void narrow(const int64_t *numbers, uint32_t count, uint64_t base, unsigned width, void *codes) {
    LM_FOR_WIDTH(width, lm_loop_narrow, numbers, count, base, codes);
}

AVX2 static void unpack(const char *fields, unsigned bits, uint32_t count, uint64_t base, int64_t *numbers) {
    uint32_t at = 0;
    /* Four fields start at bit 0 or 4 of a byte, so up to this size one load of 64 bits holds them all. */
    if (bits <= 16) {
        const long long size = bits;
        const __m256i shifts = _mm256_setr_epi64x(0, size, 2 * size, 3 * size);
        const __m256i ones = _mm256_set1_epi64x((1LL << bits) - 1);
        const __m256i bases = _mm256_set1_epi64x((long long)base);
        for (; at + 4 <= count; at += 4) {
            uint64_t window;
            memcpy(&window, fields + at * bits / 8, sizeof window);
            __m256i four =
                _mm256_srlv_epi64(_mm256_set1_epi64x((long long)(window >> at * bits % 8)), shifts);
            four = _mm256_add_epi64(_mm256_and_si256(four, ones), bases);
            _mm256_storeu_si256((__m256i *)(numbers + at), four);
        }
    }
    lm_loop_unpack(fields, bits, at, count, base, numbers);
}

/* Eight fields take `bits` bytes. Each lane picks the four bytes in which its field starts, and shifts. */
AVX2 static void unpack_short(const char *fields, unsigned bits, uint16_t base, uint16_t *codes) {
    const __m256i starts = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), repeat(4, bits));
    const __m256i first_bytes = _mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), repeat(1, 1));
    const __m256i picks = _mm256_add_epi32(first_bytes, repeat(4, 0x03020100));
    const __m256i shifts = _mm256_and_si256(starts, repeat(4, 7));
    const __m256i ones = repeat(4, (1U << bits) - 1);
    for (size_t sixteen = 0; sixteen < 4; sixteen++) {
        __m256i eights[2];
        for (size_t i = 0; i < 2; i++, fields += bits) {
            __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)fields));
            eights[i] = _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, picks), shifts), ones);
        }
        __m256i packed = _mm256_packus_epi32(eights[0], eights[1]);
        packed = _mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu_si256((__m256i *)codes + sixteen, _mm256_add_epi16(packed, repeat(2, base)));
    }
}

const lm_kernel_set *lm_avx2_kernels(void) {
    static const lm_kernel_set kernels = {
        .name = "avx2",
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
    bool supported = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                     __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    return supported ? &kernels : NULL;
}

#else

const lm_kernel_set *lm_avx2_kernels(void) {
    return NULL;
}

#endif
