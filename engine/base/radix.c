/* A key is read as if zeros followed it, eight bytes at a time. Keys that still tie go by their sizes. */
#include "base/radix.h"

#include "base/bytes.h"
#include "base/memory.h"

enum { FEW_ENTRIES = 24, BUCKETS = 256, WORD = sizeof(uint64_t) };

/* Keys that need more rounds are left to comparisons, which bounds both the stack and the time. */
enum { MOST_ROUNDS = 32 };

/* Entries whose keys agree before `depth`. Once they are loaded, their words start there. */
typedef struct {
    lm_radix_entry *entries;
    size_t count;
    size_t depth;
    unsigned round;
} group;

typedef struct {
    const char *keys;
    lm_radix_entry *spare;
} sorting;

static lm_bytes key_of(const char *keys, const lm_radix_entry *entry) {
    return (lm_bytes){keys + entry->offset, entry->size};
}

static int compare_entries(const void *left_entry, const void *right_entry, void *keys) {
    const lm_radix_entry *left = left_entry;
    const lm_radix_entry *right = right_entry;
    if (left->word != right->word) return left->word < right->word ? -1 : 1;
    int order = lm_bytes_compare(key_of(keys, left), key_of(keys, right));
    return order != 0 ? order : (left->offset > right->offset) - (left->offset < right->offset);
}

static void insert_each(const sorting *self, group part) {
    for (size_t i = 1; i < part.count; i++) {
        const lm_radix_entry moving = part.entries[i];
        size_t at = i;
        for (; at > 0 && compare_entries(&part.entries[at - 1], &moving, (void *)self->keys) > 0; at--)
            part.entries[at] = part.entries[at - 1];
        part.entries[at] = moving;
    }
}

/* False if no key has a byte at that depth. */
static bool load_words(const sorting *self, group part) {
    bool any = false;
    for (size_t i = 0; i < part.count; i++) {
        lm_bytes key = key_of(self->keys, &part.entries[i]);
        bool reaches = key.size > part.depth;
        part.entries[i].word =
            reaches ? lm_bytes_head((lm_bytes){key.data + part.depth, key.size - part.depth}) : 0;
        any |= reaches;
    }
    return any;
}

/* The bits in which the words differ. `*ascend` is true if each is above the one before. */
static uint64_t survey(group part, bool *ascend) {
    uint64_t differing = 0;
    *ascend = true;
    for (size_t i = 1; i < part.count; i++) {
        differing |= part.entries[i].word ^ part.entries[0].word;
        *ascend &= part.entries[i - 1].word < part.entries[i].word;
    }
    return differing;
}

static bool have_one_size(group part) {
    for (size_t i = 1; i < part.count; i++) {
        if (part.entries[i].size != part.entries[0].size) return false;
    }
    return true;
}

static void sort_group(const sorting *self, group part);

/* Deals the entries out by the eight bits from the highest that differs. */
static void deal(const sorting *self, group part, uint64_t differing) {
    const unsigned leading = (unsigned)__builtin_clzll(differing);
    const unsigned shift = leading < 56 ? 56 - leading : 0;
    uint32_t ends[BUCKETS] = {0};
    for (size_t i = 0; i < part.count; i++) ends[(uint8_t)(part.entries[i].word >> shift)]++;
    for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; bucket++) {
        uint32_t count = ends[bucket];
        ends[bucket] = start;
        start += count;
    }
    for (size_t i = 0; i < part.count; i++)
        self->spare[ends[(uint8_t)(part.entries[i].word >> shift)]++] = part.entries[i];
    memcpy(part.entries, self->spare, part.count * sizeof *part.entries);
    for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; start = ends[bucket++]) {
        if (ends[bucket] - start > 1)
            sort_group(self, (group){part.entries + start, ends[bucket] - start, part.depth, part.round + 1});
    }
}

static void sort_group(const sorting *self, group part) {
    if (part.count <= FEW_ENTRIES) {
        insert_each(self, part);
        return;
    }
    for (; part.round < MOST_ROUNDS; part.round++) {
        bool ascend = false;
        uint64_t differing = survey(part, &ascend);
        if (ascend) return;
        size_t shared = differing == 0 ? WORD : (size_t)__builtin_clzll(differing) / 8;
        /* In the first round the keys are read in their order, so starting past what all share is cheap. */
        if (differing != 0 && (part.round > 0 || shared == 0)) {
            deal(self, part, differing);
            return;
        }
        part.depth += shared;
        if (load_words(self, part)) continue;
        if (have_one_size(part)) return;
        break;
    }
    qsort_r(part.entries, part.count, sizeof *part.entries, compare_entries, (void *)self->keys);
}

bool lm_radix_sort(lm_radix_entry *entries, size_t count, const char *keys, lamina_status *status) {
    sorting self = {keys, count > FEW_ENTRIES ? malloc(count * sizeof *entries) : NULL};
    if (count > FEW_ENTRIES && self.spare == NULL) return lm_no_memory(status);
    const group all = {.entries = entries, .count = count};
    load_words(&self, all);
    sort_group(&self, all);
    free(self.spare);
    return true;
}
