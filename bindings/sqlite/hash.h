#ifndef LQ_HASH_H
#define LQ_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Spreads every bit of `bits` over the result. */
static inline uint64_t lq_hash_bits(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 32;
}

static inline uint64_t lq_hash_real(double real) {
    uint64_t bits = 0;
    if (real != 0) memcpy(&bits, &real, sizeof bits); /* -0.0 equals 0.0. */
    return lq_hash_bits(bits);
}

/* Ignores ASCII case. */
static inline uint64_t lq_hash_bytes(const char *bytes, size_t size) {
    const uint64_t case_bits = 0x2020202020202020U;
    uint64_t hash = size;
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = lq_hash_bits(hash ^ (word | case_bits));
    }
    word = 0;
    for (size_t i = 0; i < size; i++) word = word << 8 | (uint8_t)bytes[i];
    return lq_hash_bits(hash + (word | case_bits));
}

#endif
