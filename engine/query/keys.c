#include "query/keys.h"

#include <math.h>

/* The lowest words are set aside. An integer among them is kept as a long value. */
#define NULL_WORD INT64_MIN
#define UNKNOWN_WORD (INT64_MIN + 1) /* A long value that the table lacks. */
#define FIRST_LONG_WORD (INT64_MIN + 2)
#define FIRST_PLAIN_WORD (FIRST_LONG_WORD + UINT32_MAX)

enum {
    SMALLEST_INDEX = 16,
    MOST_KEYS = 1 << 30,
    PLACES_PER_KEY = 16,
    SHORT_TEXT = 7,
    AHEAD = 16,
    CACHED_SLOTS = 1 << 15
};

struct lm_hash_slot {
    uint32_t hash;
    uint32_t entry; /* Its number plus one, or 0 if the slot is empty. */
};

void lm_keys_free(lm_keys *keys) {
    free(keys->words.items);
    free(keys->index.slots);
    free(keys->direct.numbers);
    free(keys->long_values.items);
    free(keys->long_index.slots);
    lm_arena_free(&keys->long_bytes);
    *keys = (lm_keys){.width = keys->width};
}

size_t lm_keys_bytes(const lm_keys *keys) {
    return keys->words.count * sizeof(int64_t) + keys->long_values.count * sizeof(lamina_value) +
           (keys->index.capacity + keys->long_index.capacity) * sizeof(struct lm_hash_slot) +
           keys->long_bytes.bytes + keys->direct.size * sizeof(uint32_t);
}

/* Keeps the index at most half full with this many entries. */
static bool make_room(lm_hash_index *index, size_t entries, lamina_status *status) {
    if (2 * entries <= index->capacity) return true;
    if (entries > MOST_KEYS) return lm_fail(status, LAMINA_LIMIT, "there are more than %d keys", MOST_KEYS);
    size_t capacity = SMALLEST_INDEX;
    while (capacity < 2 * entries) capacity *= 2;
    struct lm_hash_slot *slots = NULL;
    if (!LM_NEW(slots, capacity, status)) return false;
    for (size_t old = 0; old < index->capacity; old++) {
        if (index->slots[old].entry == 0) continue;
        size_t slot = index->slots[old].hash & (capacity - 1);
        while (slots[slot].entry != 0) slot = (slot + 1) & (capacity - 1);
        slots[slot] = index->slots[old];
    }
    free(index->slots);
    *index = (lm_hash_index){slots, capacity};
    return true;
}

/* One pass over the rows of a batch. `growing` is the same table if keys may be added, or else NULL. */
typedef struct {
    const lm_keys *keys;
    lm_keys *growing;
    lm_scratch *scratch;
} search;

static bool same_value(const lamina_value *left, const lamina_value *right) {
    if (left->size != right->size) return false;
    if (left->size == 0) return lm_scalar_compare(left, right) == 0;
    return left->type.kind == right->type.kind && memcmp(left->bytes, right->bytes, left->size) == 0;
}

static bool long_word(const search *self, const lamina_value *value, int64_t *word) {
    const lm_keys *keys = self->keys;
    lamina_status *status = self->scratch->status;
    *word = UNKNOWN_WORD;
    if (self->growing != NULL &&
        !make_room(&self->growing->long_index, keys->long_values.count + 1, status)) {
        return false;
    }
    if (keys->long_index.capacity == 0) return true;
    uint32_t hash = (uint32_t)lm_scalar_hash(value);
    struct lm_hash_slot *slot = NULL;
    for (size_t probe = hash;; probe++) {
        slot = &keys->long_index.slots[probe & (keys->long_index.capacity - 1)];
        if (slot->entry == 0) break;
        if (slot->hash == hash && same_value(value, &keys->long_values.items[slot->entry - 1])) break;
    }
    if (slot->entry == 0) {
        if (self->growing == NULL) return true;
        lamina_value kept = *value;
        if (kept.size > 0) {
            lm_bytes bytes = lm_value_bytes(value);
            if (!lm_arena_keep(&self->growing->long_bytes, &bytes, status)) return false;
            kept.bytes = bytes.data;
        }
        if (!LM_PUSH(&self->growing->long_values, kept, status)) return false;
        *slot = (struct lm_hash_slot){hash, (uint32_t)keys->long_values.count};
    }
    *word = FIRST_LONG_WORD + (slot->entry - 1);
    return true;
}

/* In a table too large for the cache, hashing twice costs less than waiting for the slot. */
static inline void expect_value(const lm_keys *keys, const lamina_value *value) {
    size_t capacity = keys->long_index.capacity;
    if (capacity <= CACHED_SLOTS || value->size <= SHORT_TEXT) return;
    __builtin_prefetch(&keys->long_index.slots[(uint32_t)lm_scalar_hash(value) & (capacity - 1)]);
}

/* Loads that may overlap cover the bytes without a loop. */
static inline int64_t short_text_word(const char *bytes, uint32_t size) {
    uint64_t word = (uint64_t)size << 56;
    if (size >= 4) {
        uint32_t first;
        uint32_t last;
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
        word |= first | (uint64_t)last << 8 * (size - sizeof last);
    } else if (size > 0) {
        const uint8_t *data = (const uint8_t *)bytes;
        word |=
            data[0] | (uint64_t)data[size / 2] << 8 * (size / 2) | (uint64_t)data[size - 1] << 8 * (size - 1);
    }
    return (int64_t)word;
}

static inline bool word_of(const search *self, lamina_type type, const lamina_value *value, int64_t *word) {
    if (lm_is_null(value)) {
        *word = NULL_WORD;
    } else if (lm_type_is_text(type) && value->size <= SHORT_TEXT) {
        *word = short_text_word(value->bytes, value->size);
    } else if (lm_type_is_real(type)) {
        *word = lm_real_rank(value->real);
    } else if (lm_type_is_boxed(type) || value->size > 0 || value->integer < FIRST_PLAIN_WORD) {
        return long_word(self, value, word);
    } else {
        *word = value->integer;
    }
    return true;
}

/* Fills in one column of the keys that are sought, whose words lie `stride` apart. */
static bool fill_column(const search *self, const lm_array *column, uint32_t count, size_t stride,
                        int64_t *words) {
    if (lm_array_has_integers(column) && column->bounds.min >= FIRST_PLAIN_WORD) {
        const lm_array from = *column;
        if (from.codes == NULL && from.nulls == NULL) {
            for (size_t row = 0; row < count; row++) words[row * stride] = from.words[row];
            return true;
        }
        for (size_t row = 0; row < count; row++) {
            size_t item = lm_array_item(&from, row);
            words[row * stride] = from.nulls != NULL && from.nulls[item] != 0 ? NULL_WORD : from.words[item];
        }
        return true;
    }
    if (column->codes == NULL || column->size > count / 2) {
        for (size_t row = 0; row < count; row++) {
            if (column->boxed && row + AHEAD < count)
                expect_value(self->keys, &column->values[lm_array_item(column, row + AHEAD)]);
            const lamina_value value = lm_array_value(column, row);
            if (!word_of(self, column->type, &value, &words[row * stride])) return false;
        }
        return true;
    }
    /* An item is turned into its word when the first row has it. Until then, 0 stands in. */
    int64_t *known = NULL;
    if (!LM_TAKE_ZEROED(self->scratch, known, column->size)) return false;
    for (size_t row = 0; row < count; row++) {
        uint32_t item = column->codes[row];
        if (known[item] == 0) {
            const lamina_value value = lm_item_value(column, item);
            if (!word_of(self, column->type, &value, &known[item])) return false;
        }
        words[row * stride] = known[item];
    }
    return true;
}

LM_SPECIALISED uint32_t hash_key(size_t width, const int64_t *key) {
    uint64_t hash = 0x243f6a8885a308d3U;
    for (size_t i = 0; i < width; i++) {
        lm_uint128 product = (lm_uint128)(hash ^ (uint64_t)key[i]) * 0x9e3779b97f4a7c15U;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return (uint32_t)((hash * 0xbf58476d1ce4e5b9U) >> 32);
}

LM_SPECIALISED bool same_key(size_t width, const int64_t *left, const int64_t *right) {
    for (size_t i = 0; i < width; i++) {
        if (left[i] != right[i]) return false;
    }
    return true;
}

/* The hashes come first, so that a table too large for the cache is fetched ahead of the search. */
LM_SPECIALISED void look_up(size_t width, const search *self, const int64_t *sought, uint32_t count,
                            uint32_t *numbers) {
    struct lm_hash_slot *slots = self->keys->index.slots;
    int64_t *words = self->keys->words.items;
    size_t mask = self->keys->index.capacity - 1;
    uint32_t key_count = self->keys->count;
    bool grows = self->growing != NULL;
    size_t prefetched = mask >= CACHED_SLOTS ? count : 0;
    for (size_t i = 0; i < count; i++) numbers[i] = hash_key(width, sought + i * width);
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * AHEAD < prefetched) {
            __builtin_prefetch(&slots[numbers[i + 2 * AHEAD] & mask]);
            uint32_t entry = slots[numbers[i + AHEAD] & mask].entry;
            __builtin_prefetch(words + (entry - (entry > 0)) * width);
        }
        const int64_t *key = sought + i * width;
        uint32_t hash = numbers[i];
        struct lm_hash_slot *slot = &slots[hash & mask];
        for (size_t probe = (size_t)hash + 1; slot->entry != 0; slot = &slots[probe++ & mask]) {
            if (slot->hash == hash && same_key(width, key, words + (slot->entry - 1) * width)) break;
        }
        if (grows && slot->entry == 0) {
            for (size_t word = 0; word < width; word++) words[key_count * width + word] = key[word];
            *slot = (struct lm_hash_slot){hash, ++key_count};
        }
        numbers[i] = slot->entry - 1;
    }
    if (!grows) return;
    self->growing->count = key_count;
    self->growing->words.count = key_count * width;
}

/* ---- Integers that lie close together ------------------------------------------------------------ */

static lm_interval direct_bounds(const lm_keys *keys, const lm_array *column) {
    if (keys->direct.numbers == NULL) return column->bounds;
    return lm_interval_with(lm_interval_with(keys->direct.bounds, column->bounds.min), column->bounds.max);
}

static bool stays_direct(const lm_keys *keys, const lm_array *columns, uint32_t count) {
    return keys->width == 1 && keys->index.capacity == 0 && lm_array_has_integers(columns) &&
           columns->bounds.min >= FIRST_PLAIN_WORD && keys->count < MOST_KEYS / PLACES_PER_KEY &&
           lm_interval_spread(direct_bounds(keys, columns)) <
               ((uint64_t)keys->count + count) * PLACES_PER_KEY;
}

/* A word that is outside has the place after that of NULL, which stays empty. */
static inline size_t direct_place(uint64_t first, size_t size, int64_t word) {
    uint64_t place = (uint64_t)word - first;
    return word == NULL_WORD ? size : place < size ? place : size + 1;
}

/* It doubles towards where the integers have gone. */
static bool cover_directly(lm_keys *keys, lm_interval bounds, lamina_status *status) {
    size_t needed = lm_interval_spread(bounds) + 1;
    bool went_down = keys->direct.numbers != NULL && bounds.min < keys->direct.bounds.min;
    uint64_t offset = (uint64_t)bounds.min - keys->direct.first;
    if (offset >= keys->direct.size || offset + needed > keys->direct.size) {
        size_t size = keys->direct.numbers == NULL ? needed : 2 * needed;
        bool went_up = bounds.max > keys->direct.bounds.max;
        uint64_t first = (uint64_t)bounds.min - (!went_down ? 0 : went_up ? needed / 2 : needed);
        uint32_t *numbers = NULL;
        if (!LM_NEW(numbers, size + 2, status)) return false;
        for (uint32_t key = 0; key < keys->count; key++)
            numbers[direct_place(first, size, keys->words.items[key])] = key + 1;
        free(keys->direct.numbers);
        keys->direct.numbers = numbers;
        keys->direct.first = first;
        keys->direct.size = size;
    }
    keys->direct.bounds = bounds;
    return true;
}

static void look_up_directly(const search *self, const int64_t *sought, uint32_t count, uint32_t *numbers) {
    uint32_t *known = self->keys->direct.numbers;
    uint64_t first = self->keys->direct.first;
    size_t size = self->keys->direct.size;
    for (size_t i = 0; self->growing == NULL && i < count; i++)
        numbers[i] = known[direct_place(first, size, sought[i])] - 1;
    if (self->growing == NULL) return;
    int64_t *words = self->keys->words.items;
    uint32_t key_count = self->keys->count;
    for (size_t i = 0; i < count; i++) {
        uint32_t *number = &known[direct_place(first, size, sought[i])];
        uint32_t is_new = *number == 0;
        words[key_count] = sought[i];
        key_count += is_new;
        *number |= key_count & -is_new;
        numbers[i] = *number - 1;
    }
    self->growing->words.count = self->growing->count = key_count;
}

/* Hashes the keys so far by adding them again. Their old places take the numbers, which nobody needs. */
static void stop_being_direct(const search *self) {
    lm_keys *keys = self->growing;
    uint32_t count = keys->count;
    uint32_t *numbers = keys->direct.numbers;
    keys->count = 0;
    look_up(1, self, keys->words.items, count, numbers);
    free(numbers);
    memset(&keys->direct, 0, sizeof keys->direct);
}

/* ---- Batches ------------------------------------------------------------------------------------- */

static bool make_room_for_rows(const search *self, const lm_array *columns, uint32_t count) {
    lm_keys *keys = self->growing;
    lamina_status *status = self->scratch->status;
    if (!LM_RESERVE(&keys->words, count * keys->width, status)) return false;
    if (stays_direct(keys, columns, count)) return cover_directly(keys, direct_bounds(keys, columns), status);
    if (!make_room(&keys->index, (size_t)keys->count + count, status)) return false;
    if (keys->direct.numbers != NULL) stop_being_direct(self);
    return true;
}

static bool number_rows(const search *self, const lm_array *columns, uint32_t count, const uint32_t **found) {
    size_t width = self->keys->width;
    uint32_t *numbers = NULL;
    int64_t *sought = NULL;
    if (!LM_TAKE(self->scratch, numbers, count) || !LM_TAKE(self->scratch, sought, count * width) ||
        (self->growing != NULL && !make_room_for_rows(self, columns, count))) {
        return false;
    }
    *found = numbers;
    for (size_t i = 0; i < width; i++) {
        if (!fill_column(self, &columns[i], count, width, sought + i)) return false;
    }
    if (self->keys->direct.numbers != NULL) {
        look_up_directly(self, sought, count, numbers);
    } else if (self->keys->index.capacity == 0) {
        memset(numbers, 0xff, count * sizeof *numbers);
    } else if (width == 1) {
        look_up(1, self, sought, count, numbers);
    } else if (width == 2) {
        look_up(2, self, sought, count, numbers);
    } else {
        look_up(width, self, sought, count, numbers);
    }
    return true;
}

static bool number_batch(const search *self, const lm_array *columns, uint32_t count, lm_numbers *numbers) {
    size_t width = self->keys->width;
    const lm_cells *cells = &numbers->cells;
    *numbers = (lm_numbers){0};
    /* A direct look-up is no dearer than a cell, so cells only pay if they are few enough to add up by. */
    bool skips_cells = self->keys->direct.numbers != NULL && lm_array_has_integers(columns) &&
                       lm_interval_spread(columns->bounds) > count / 2 && columns->size > count / 2;
    if (!skips_cells && !lm_cells_find(self->scratch, columns, width, count, &numbers->cells)) return false;
    if (cells->of_row == NULL) return number_rows(self, columns, count, &numbers->of_row);
    const lm_batch all = {count, (lm_array *)columns};
    lm_batch samples;
    return lm_batch_select(self->scratch, &all, width, cells->samples, cells->sample_count, &samples) &&
           number_rows(self, samples.columns, samples.count, &numbers->of_sample);
}

bool lm_keys_add(lm_keys *keys, lm_scratch *scratch, const lm_array *columns, uint32_t count,
                 lm_numbers *numbers) {
    return number_batch(&(search){keys, keys, scratch}, columns, count, numbers);
}

bool lm_keys_find(const lm_keys *keys, lm_scratch *scratch, const lm_array *columns, uint32_t count,
                  lm_numbers *numbers) {
    return number_batch(&(search){keys, NULL, scratch}, columns, count, numbers);
}

bool lm_numbers_spread(lm_scratch *scratch, lm_numbers *numbers, uint32_t count) {
    if (numbers->of_row != NULL) return true;
    uint32_t *table = NULL;
    uint32_t *of_row = NULL;
    if (!lm_cells_table(scratch, &numbers->cells, numbers->of_sample, &table) ||
        !LM_TAKE(scratch, of_row, count)) {
        return false;
    }
    lm_gather_codes(table, numbers->cells.of_row, count, of_row);
    numbers->of_row = of_row;
    return true;
}

lamina_value lm_keys_value(const lm_keys *keys, uint32_t number, size_t column, lamina_type type) {
    const int64_t *word = &keys->words.items[number * keys->width + column];
    if (*word == NULL_WORD) return (lamina_value){0};
    if (*word < FIRST_PLAIN_WORD) return keys->long_values.items[*word - FIRST_LONG_WORD];
    if (lm_type_is_text(type)) return lm_text_scalar(type, (const char *)word, (uint64_t)*word >> 56);
    if (lm_type_is_real(type)) return (lamina_value){.type = type, .real = lm_real_from_rank(*word)};
    return lm_integer_scalar(type, *word);
}

/* Declines, and leaves the array without items, unless all the words are integers themselves. */
static bool read_integers(const lm_keys *keys, lm_scratch *scratch, const int64_t *first, uint32_t count,
                          lm_array *column) {
    int64_t *words = NULL;
    if (!LM_TAKE(scratch, words, count)) return false;
    for (size_t i = 0, width = keys->width; i < count; i++) words[i] = first[i * width];
    column->words = words;
    column->bounds = lm_kernels()->bound(words, count);
    column->size = column->bounds.min >= FIRST_PLAIN_WORD ? count : 0;
    return true;
}

bool lm_keys_read(const lm_keys *keys, lm_scratch *scratch, const lamina_type *types, uint32_t first,
                  uint32_t count, lm_array *columns) {
    for (size_t column = 0; column < keys->width; column++) {
        columns[column] = (lm_array){.type = types[column]};
        if (!lm_type_is_boxed(types[column]) && !lm_type_is_real(types[column]) &&
            !read_integers(keys, scratch, keys->words.items + first * keys->width + column, count,
                           &columns[column])) {
            return false;
        }
        if (columns[column].size > 0) continue;
        lamina_value *values = NULL;
        if (!LM_TAKE(scratch, values, count)) return false;
        for (uint32_t i = 0; i < count; i++)
            values[i] = lm_keys_value(keys, first + i, column, types[column]);
        if (!lm_array_of_values(scratch, types[column], values, count, &columns[column])) return false;
    }
    return true;
}
