/* Borrowed byte strings. */
#ifndef LM_BASE_BYTES_H
#define LM_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the stored formats are little-endian");

typedef struct {
    const char *data; /* May be NULL when empty. */
    size_t size;
} lm_bytes;

static inline lm_bytes lm_bytes_of(const char *text) {
    return (lm_bytes){text, strlen(text)};
}

static inline int lm_bytes_compare(lm_bytes left, lm_bytes right) {
    size_t shared = left.size < right.size ? left.size : right.size;
    int order = shared == 0 ? 0 : memcmp(left.data, right.data, shared);
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static inline bool lm_bytes_equal(lm_bytes left, lm_bytes right) {
    return left.size == right.size && (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

/* The first eight bytes, padded with zeros, as a number that sorts as they do. */
static inline uint64_t lm_bytes_head(lm_bytes bytes) {
    uint64_t head = 0;
    if (bytes.size >= sizeof head) {
        memcpy(&head, bytes.data, sizeof head);
        return __builtin_bswap64(head);
    }
    if (bytes.size >= sizeof(uint32_t)) { /* Two loads that overlap cover it. */
        uint32_t first;
        uint32_t last;
        memcpy(&first, bytes.data, sizeof first);
        memcpy(&last, bytes.data + bytes.size - sizeof last, sizeof last);
        return __builtin_bswap64(first | (uint64_t)last << 8 * (bytes.size - sizeof last));
    }
    for (size_t i = 0; i < bytes.size; i++) head |= (uint64_t)(uint8_t)bytes.data[i] << (56 - 8 * i);
    return head;
}

/* As lm_bytes_compare(), and without a call where the first eight bytes decide, as they do for most keys. */
static inline int lm_keys_compare(lm_bytes left, lm_bytes right) {
    if (left.size >= sizeof(uint64_t) && right.size >= sizeof(uint64_t)) {
        const uint64_t left_head = lm_bytes_head(left);
        const uint64_t right_head = lm_bytes_head(right);
        if (left_head != right_head) return left_head < right_head ? -1 : 1;
    }
    return lm_bytes_compare(left, right);
}

/* Stored Bloom filters depend on both hashes, so they belong to the format. */
static inline uint64_t lm_hash_integer(uint64_t integer) {
    __extension__ unsigned __int128 product =
        (unsigned __int128)(integer ^ 0x243f6a8885a308d3U) * 0x9e3779b97f4a7c15U;
    uint64_t folded = ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0x9e3779b97f4a7c15U;
    return folded ^ (folded >> 32);
}

static inline uint64_t lm_hash_bytes(lm_bytes bytes) {
    uint64_t hash = bytes.size;
    for (size_t at = 0; at < bytes.size; at += sizeof hash) {
        hash = lm_hash_integer(hash ^ lm_bytes_head((lm_bytes){bytes.data + at, bytes.size - at}));
    }
    return hash;
}

#endif
