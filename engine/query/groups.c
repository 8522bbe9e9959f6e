#include "query/groups.h"

#include "column/kernels.h"

enum { SMALLEST_CAPACITY = 64, MAX_GROUPS = 1 << 30 };

struct lm_group_slot {
    uint32_t hash;
    uint32_t number; /* The group plus one, or 0 if the slot is empty. */
};

void lm_groups_start(lm_groups *groups, const lamina_type *types, size_t column_count) {
    *groups = (lm_groups){.types = types,
                          .column_count = column_count,
                          .key_words = column_count + (column_count + 63) / 64,
                          .count = column_count == 0};
}

void lm_groups_free(lm_groups *groups) {
    free(groups->keys.items);
    lm_dictionary_free(&groups->texts);
    free(groups->slots);
    free(groups->sought.items);
    *groups = (lm_groups){0};
}

/* Keeps the table at most half full, even if `extra` new groups come. */
static bool make_room(lm_groups *groups, size_t extra, lamina_status *status) {
    if (groups->count + extra > MAX_GROUPS) {
        return lm_fail(status, LAMINA_LIMIT, "there are more than %d groups", MAX_GROUPS);
    }
    if (!LM_RESERVE(&groups->keys, extra * groups->key_words, status)) return false;
    size_t capacity = groups->capacity == 0 ? SMALLEST_CAPACITY : groups->capacity;
    while (capacity < 2 * (groups->count + extra)) capacity *= 2;
    if (capacity == groups->capacity) return true;

    struct lm_group_slot *slots = NULL;
    if (!LM_NEW(slots, capacity, status)) return false;
    for (size_t old = 0; old < groups->capacity; old++) {
        if (groups->slots[old].number == 0) continue;
        size_t slot = groups->slots[old].hash & (capacity - 1);
        while (slots[slot].number != 0) slot = (slot + 1) & (capacity - 1);
        slots[slot] = groups->slots[old];
    }
    free(groups->slots);
    groups->slots = slots;
    groups->capacity = capacity;
    return true;
}

static uint32_t hash_key(const int64_t *key, size_t words) {
    uint64_t hash = 0;
    for (size_t i = 0; i < words; i++) hash = lm_hash_integer(hash ^ (uint64_t)key[i]);
    return (uint32_t)hash;
}

static bool keys_equal(const int64_t *left, const int64_t *right, size_t words) {
    for (size_t i = 0; i < words; i++) {
        if (left[i] != right[i]) return false;
    }
    return true;
}

static uint32_t find_key(lm_groups *groups, const int64_t *key, uint32_t hash) {
    for (size_t probe = hash;; probe++) {
        struct lm_group_slot *slot = &groups->slots[probe & (groups->capacity - 1)];
        if (slot->number == 0) {
            memcpy(groups->keys.items + groups->keys.count, key, groups->key_words * sizeof *key);
            groups->keys.count += groups->key_words;
            *slot = (struct lm_group_slot){.hash = hash, .number = (uint32_t)++groups->count};
            return slot->number - 1;
        }
        if (slot->hash == hash &&
            keys_equal(key, lm_group_key(groups, slot->number - 1), groups->key_words)) {
            return slot->number - 1;
        }
    }
}

LM_SPECIALISED void prefetch_slot(const lm_groups *groups, uint32_t hash) {
    __builtin_prefetch(&groups->slots[hash & (groups->capacity - 1)]);
}

LM_SPECIALISED void prefetch_key(const lm_groups *groups, uint32_t hash) {
    uint32_t number = groups->slots[hash & (groups->capacity - 1)].number;
    __builtin_prefetch(lm_group_key(groups, number - (number > 0)));
}

/* The hashes come first, so that a table too large for the cache is fetched ahead of the search. */
static bool find_sought(lm_groups *groups, uint32_t count, uint32_t *found, lamina_status *status) {
    if (!make_room(groups, count, status)) return false;
    size_t words = groups->key_words;
    uint32_t *hashes = found;
    for (size_t i = 0; i < count; i++) hashes[i] = hash_key(groups->sought.items + i * words, words);
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * LM_PREFETCH_DISTANCE < count) prefetch_slot(groups, hashes[i + 2 * LM_PREFETCH_DISTANCE]);
        if (i + LM_PREFETCH_DISTANCE < count) prefetch_key(groups, hashes[i + LM_PREFETCH_DISTANCE]);
        found[i] = find_key(groups, groups->sought.items + i * words, hashes[i]);
    }
    return true;
}

/* Fills in one column of the sought keys, which start zeroed. */
static bool seek_column(lm_groups *groups, size_t column, const lm_vector *vector, const lm_cells *cells,
                        lamina_status *status) {
    lm_storage storage = lm_type_storage(vector->type);
    uint32_t texts[LM_BLOCK_ROWS]; /* The number of each entry, once it is known. */
    if (storage == LM_BYTES) memset(texts, 0xff, (vector->max_code + 1) * sizeof *texts);
    for (size_t i = 0; i < cells->used_count; i++) {
        int64_t *key = groups->sought.items + i * groups->key_words;
        uint64_t code = lm_vector_code(vector, cells->samples[i]);
        if (lm_vector_is_null(vector, cells->samples[i])) {
            key[groups->column_count + column / 64] |= (int64_t)(UINT64_C(1) << column % 64);
        } else if (storage == LM_INTEGERS) {
            key[column] = (int64_t)(vector->base + code);
        } else if (storage == LM_REALS) {
            key[column] = lm_real_rank(lm_vector_decode(vector, code).real);
        } else if (texts[code] != UINT32_MAX ||
                   lm_dictionary_intern(&groups->texts, lm_vector_entry(vector, code), &texts[code],
                                        status)) {
            key[column] = texts[code];
        } else {
            return false;
        }
    }
    return true;
}

bool lm_groups_find(lm_groups *groups, const lm_vector *const *columns, lm_cells *cells,
                    lamina_status *status) {
    if (groups->column_count == 0) {
        cells->groups[0] = 0;
        return true;
    }
    size_t words = cells->used_count * groups->key_words;
    if (!LM_RESERVE(&groups->sought, words, status)) return false;
    memset(groups->sought.items, 0, words * sizeof *groups->sought.items);
    for (size_t column = 0; column < groups->column_count; column++) {
        if (!seek_column(groups, column, columns[column], cells, status)) return false;
    }
    return find_sought(groups, cells->used_count, cells->groups, status);
}

bool lm_groups_adopt(lm_groups *groups, const lm_groups *other, size_t first, uint32_t count, uint32_t *found,
                     lamina_status *status) {
    if (groups->column_count == 0) {
        found[0] = 0;
        return true;
    }
    size_t words = count * groups->key_words;
    if (!LM_RESERVE(&groups->sought, words, status)) return false;
    memcpy(groups->sought.items, lm_group_key(other, first), words * sizeof *groups->sought.items);
    for (size_t column = 0; column < groups->column_count; column++) {
        if (lm_type_storage(groups->types[column]) != LM_BYTES) continue;
        for (size_t i = 0; i < count; i++) {
            if (lm_group_is_null(other, first + i, column)) continue;
            int64_t *word = &groups->sought.items[i * groups->key_words + column];
            uint32_t text = 0;
            if (!lm_dictionary_intern(&groups->texts, lm_dictionary_at(&other->texts, (size_t)*word), &text,
                                      status)) {
                return false;
            }
            *word = text;
        }
    }
    return find_sought(groups, count, found, status);
}

void lm_group_value(const lm_groups *groups, size_t group, size_t column, lamina_value *value) {
    *value = (lamina_value){0};
    if (lm_group_is_null(groups, group, column)) return;
    int64_t word = lm_group_key(groups, group)[column];
    lm_storage storage = lm_type_storage(groups->types[column]);
    value->type = groups->types[column];
    if (storage == LM_INTEGERS) value->integer = word;
    if (storage == LM_REALS) value->real = lm_real_from_rank(word);
    if (storage == LM_BYTES) {
        lm_bytes text = lm_dictionary_at(&groups->texts, (size_t)word);
        value->size = (uint32_t)text.size;
        value->bytes = text.data;
    }
}
