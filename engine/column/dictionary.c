#include "column/dictionary.h"

/* Few strings collide in a table this sparse, and each collision is a mispredicted branch. */
enum { SLOTS_PER_ENTRY = 4, SMALLEST_CAPACITY = 256, MAX_ENTRIES = 1 << 30 };

/* Every column of a writer has a dictionary, so none holds on to the room that one long value took. */
enum { MOST_KEPT_TEXT_BYTES = 1024 * 1024 };

void lm_dictionary_free(lm_dictionary *dictionary) {
    free(dictionary->entries.items);
    lm_buffer_free(&dictionary->text);
    free(dictionary->slots);
    *dictionary = (lm_dictionary){0};
}

void lm_dictionary_clear(lm_dictionary *dictionary) {
    if (dictionary->entries.count > 0) {
        memset(dictionary->slots, 0, dictionary->capacity * sizeof *dictionary->slots);
    }
    dictionary->entries.count = 0;
    if (dictionary->text.capacity > MOST_KEPT_TEXT_BYTES) lm_buffer_free(&dictionary->text);
    lm_buffer_clear(&dictionary->text);
}

static void place(lm_dictionary *dictionary, size_t number) {
    size_t last = dictionary->capacity - 1;
    size_t slot = dictionary->entries.items[number].hash & last;
    while (dictionary->slots[slot] != 0) slot = (slot + 1) & last;
    dictionary->slots[slot] = (uint32_t)number + 1;
}

static bool make_room(lm_dictionary *dictionary, lamina_status *status) {
    if (dictionary->entries.count * SLOTS_PER_ENTRY < dictionary->capacity) return true;
    if (dictionary->entries.count >= MAX_ENTRIES) {
        return lm_fail(status, LAMINA_LIMIT, "there are more than %d distinct values", MAX_ENTRIES);
    }
    size_t capacity = dictionary->capacity == 0 ? SMALLEST_CAPACITY : dictionary->capacity * 2;
    uint32_t *slots = NULL;
    if (!LM_NEW(slots, capacity, status)) return false;
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->capacity = capacity;
    for (size_t number = 0; number < dictionary->entries.count; number++) place(dictionary, number);
    return true;
}

bool lm_dictionary_list(lm_dictionary *dictionary, lm_bytes bytes, uint32_t *number, lamina_status *status) {
    const lm_dictionary_entry entry = {.offset = dictionary->text.size, .size = (uint32_t)bytes.size};
    lm_put(&dictionary->text, bytes.data, bytes.size);
    *number = (uint32_t)dictionary->entries.count;
    return lm_buffer_ok(&dictionary->text, status) && LM_PUSH(&dictionary->entries, entry, status);
}

bool lm_dictionary_append(lm_dictionary *dictionary, lm_bytes bytes, uint32_t *number,
                          lamina_status *status) {
    uint64_t digest = lm_dictionary_digest(bytes);
    const lm_dictionary_entry entry = {.digest = digest,
                                       .offset = dictionary->text.size,
                                       .size = (uint32_t)bytes.size,
                                       .hash = lm_dictionary_hash(digest)};
    if (!make_room(dictionary, status) || !LM_RESERVE(&dictionary->entries, 1, status)) return false;
    lm_put(&dictionary->text, bytes.data, bytes.size);
    if (!lm_buffer_ok(&dictionary->text, status)) return false;
    *number = (uint32_t)dictionary->entries.count++;
    dictionary->entries.items[*number] = entry;
    place(dictionary, *number);
    return true;
}
