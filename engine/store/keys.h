/* The keys of everything in RocksDB: one byte for the kind of record, then big-endian numbers or a name.
 * Each value is laid out beside the code that writes it. */
#ifndef LM_STORE_KEYS_H
#define LM_STORE_KEYS_H

#include "base/memory.h"

/* These letters are stored. */
typedef enum {
    LM_KEY_CALLER = 'A',     /* caller */
    LM_KEY_CHUNK = 'C',      /* part, ordinal */
    LM_KEY_DESCRIPTOR = 'D', /* table, generation, part */
    LM_KEY_EXPIRED = 'E',    /* table, first version */
    LM_KEY_FORMAT = 'F',     /* nothing */
    LM_KEY_GENERATION = 'G', /* table, first version */
    LM_KEY_HISTORY = 'H',    /* table, version */
    LM_KEY_ANNEX = 'I',      /* part, annex */
    LM_KEY_JOB = 'J',        /* name */
    LM_KEY_JOB_TABLES = 'K', /* name */
    LM_KEY_ERASED = 'L',     /* table, version */
    LM_KEY_AMENDMENTS = 'M', /* table */
    LM_KEY_TAG = 'N',        /* name */
    LM_KEY_PENDING = 'P',    /* part */
    LM_KEY_PURGE = 'Z',      /* version, table */
    LM_KEY_PUBLISHED = 'R',  /* segment */
    LM_KEY_SCHEMA = 'S',     /* table, version */
    LM_KEY_TAIL = 'T',       /* table, generation, version, row id */
    LM_KEY_REVERTED = 'U',   /* version, table */
    LM_KEY_COMMIT = 'V',     /* version */
    LM_KEY_GRAVE = 'X',      /* version of the drop, table */
    LM_KEY_PAST_NAME = 'Y'   /* hash of the name, first version, table */
} lm_key_kind;

typedef struct {
    size_t size;
    char data[1 + LAMINA_MAX_NAME_BYTES];
} lm_key;

/* LM_KEY(kind, numbers...). With fewer numbers than its kind has, a key is the prefix of a range. */
#define LM_KEY(...) lm_key_make((const uint64_t[]){__VA_ARGS__}, LM_LENGTH(((const uint64_t[]){__VA_ARGS__})))

static inline lm_key lm_key_make(const uint64_t *fields, size_t count) {
    lm_key key;
    key.data[0] = (char)fields[0];
    key.size = 1;
    for (size_t i = 1; i < count; i++) {
        uint64_t swapped = __builtin_bswap64(fields[i]);
        memcpy(key.data + key.size, &swapped, sizeof swapped);
        key.size += sizeof swapped;
    }
    return key;
}

/* The name is at most LAMINA_MAX_NAME_BYTES long. */
static inline lm_key lm_key_named(lm_key_kind kind, const char *name) {
    lm_key key = LM_KEY(kind);
    size_t size = strnlen(name, LAMINA_MAX_NAME_BYTES);
    memcpy(key.data + key.size, name, size);
    key.size += size;
    return key;
}

static inline lm_key lm_key_of(lm_bytes stored) {
    lm_key key;
    key.size = stored.size < sizeof key.data ? stored.size : sizeof key.data;
    memcpy(key.data, stored.data, key.size);
    return key;
}

/* The smallest key above all that have the prefix. The first byte is a letter, so there is one. */
static inline lm_key lm_key_after(lm_key prefix) {
    while ((uint8_t)prefix.data[prefix.size - 1] == UINT8_MAX) prefix.size--;
    prefix.data[prefix.size - 1] = (char)((uint8_t)prefix.data[prefix.size - 1] + 1);
    return prefix;
}

/* The number at `index` of a stored key, or 0 if the key is too short. */
static inline uint64_t lm_key_number(lm_bytes key, size_t index) {
    size_t offset = 1 + index * sizeof(uint64_t);
    return key.size <= offset ? 0 : lm_bytes_head((lm_bytes){key.data + offset, key.size - offset});
}

static inline lm_bytes lm_key_name(lm_bytes key) {
    return (lm_bytes){key.data + 1, key.size - 1};
}

#endif
