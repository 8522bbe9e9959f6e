/* Numbers distinct byte strings from 0, in the order in which they first come. */
#ifndef LM_COLUMN_DICTIONARY_H
#define LM_COLUMN_DICTIONARY_H

#include "base/buffer.h"
#include "base/memory.h"

typedef struct {
    uint64_t digest; /* With the size, it tells strings of up to 8 bytes apart. */
    size_t offset;
    uint32_t size;
    uint32_t hash;
} lm_dictionary_entry;

/* Starts zeroed. */
typedef struct {
    LM_LIST(lm_dictionary_entry) entries;
    lm_buffer text;  /* The entries, end to end. */
    uint32_t *slots; /* Open addressing: an entry's number plus one, or 0. */
    size_t capacity;
} lm_dictionary;

void lm_dictionary_free(lm_dictionary *dictionary);
void lm_dictionary_clear(lm_dictionary *dictionary); /* Keeps a modest amount of memory. */

/* Gives the string the next number without hashing it. It is never found, so it may be there twice. */
bool lm_dictionary_list(lm_dictionary *dictionary, lm_bytes bytes, uint32_t *number, lamina_status *status);

/* Adds a string that lm_dictionary_intern() has not found. */
bool lm_dictionary_append(lm_dictionary *dictionary, lm_bytes bytes, uint32_t *number, lamina_status *status);

static inline lm_bytes lm_dictionary_at(const lm_dictionary *dictionary, size_t number) {
    const lm_dictionary_entry *entry = &dictionary->entries.items[number];
    return (lm_bytes){entry->size == 0 ? "" : dictionary->text.data + entry->offset, entry->size};
}

/* A short string is covered by loads that may overlap, which needs no loop; a long one is hashed. */
static inline uint64_t lm_dictionary_digest(lm_bytes bytes) {
    if (bytes.size > 8) return lm_hash_bytes(bytes);
    if (bytes.size >= 4) {
        uint32_t first;
        uint32_t last;
        memcpy(&first, bytes.data, sizeof first);
        memcpy(&last, bytes.data + bytes.size - sizeof last, sizeof last);
        return (uint64_t)last << 32 | first;
    }
    if (bytes.size == 0) return 0;
    const uint8_t *data = (const uint8_t *)bytes.data;
    return (uint64_t)data[0] | (uint64_t)data[bytes.size / 2] << 8 | (uint64_t)data[bytes.size - 1] << 16;
}

static inline uint32_t lm_dictionary_hash(uint64_t digest) {
    return (uint32_t)lm_hash_integer(digest);
}

/* Finds the string's number, and copies the string in if it is new. */
static inline bool lm_dictionary_intern(lm_dictionary *dictionary, lm_bytes bytes, uint32_t *number,
                                        lamina_status *status) {
    uint64_t digest = lm_dictionary_digest(bytes);
    for (size_t probe = lm_dictionary_hash(digest); dictionary->capacity > 0; probe++) {
        uint32_t slot = dictionary->slots[probe & (dictionary->capacity - 1)];
        if (slot == 0) break;
        const lm_dictionary_entry *entry = &dictionary->entries.items[slot - 1];
        if (entry->digest == digest && entry->size == bytes.size &&
            (bytes.size <= 8 || memcmp(dictionary->text.data + entry->offset, bytes.data, bytes.size) == 0)) {
            *number = slot - 1;
            return true;
        }
    }
    return lm_dictionary_append(dictionary, bytes, number, status);
}

#endif
