/* A key is read as if zeros followed it, eight bytes at a time. Keys that still tie go by their sizes. */
#include "base/radix.h"

#include "base/bytes.h"
#include "base/memory.h"

enum { FEW_ENTRIES = 24, DIGIT_BITS = 10, DIGIT_FIELDS = 3, WORD = sizeof(uint64_t) };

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
    enum { AHEAD = 16 };
    bool any = false;
    for (size_t i = 0; i < part.count; i++) {
        if (i + AHEAD < part.count)
            __builtin_prefetch(self->keys + part.entries[i + AHEAD].offset + part.depth);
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

/* The highest bits in which some words differ, taken from a few fields, since the bytes of text share some
 * of theirs. A word's digit is these bits, moved together. */
typedef struct {
    unsigned shifts[DIGIT_FIELDS];
    uint32_t masks[DIGIT_FIELDS];
    uint32_t buckets;
} digit;

static digit choose_digit(uint64_t differing, unsigned bits) {
    digit chosen = {.buckets = 1};
    unsigned tops[DIGIT_FIELDS];
    unsigned widths[DIGIT_FIELDS];
    unsigned count = 0;
    for (; count < DIGIT_FIELDS && differing != 0 && bits > 0; count++) {
        tops[count] = 63 - (unsigned)__builtin_clzll(differing);
        for (widths[count] = 0; bits > 0 && widths[count] <= tops[count]; widths[count]++, bits--) {
            const uint64_t bit = UINT64_C(1) << (tops[count] - widths[count]);
            if ((differing & bit) == 0 && count + 1 < DIGIT_FIELDS) break;
            differing &= ~bit;
        }
    }
    for (unsigned below = 0; count-- > 0; below += widths[count]) {
        chosen.shifts[count] = tops[count] + 1 - widths[count] - below;
        chosen.masks[count] = ((1U << widths[count]) - 1) << below;
        chosen.buckets <<= widths[count];
    }
    return chosen;
}

static inline uint32_t digit_of(const digit *by, uint64_t word) {
    uint32_t value = 0;
    for (unsigned i = 0; i < DIGIT_FIELDS; i++) value |= (uint32_t)(word >> by->shifts[i]) & by->masks[i];
    return value;
}

/* Few entries get few buckets, as each has to be visited. */
static void deal(const sorting *self, group part, uint64_t differing) {
    const unsigned bits = 64 - (unsigned)__builtin_clzll(part.count);
    const digit by = choose_digit(differing, bits < DIGIT_BITS ? bits : DIGIT_BITS);
    uint32_t ends[1 << DIGIT_BITS];
    memset(ends, 0, by.buckets * sizeof *ends);
    for (size_t i = 0; i < part.count; i++) ends[digit_of(&by, part.entries[i].word)]++;
    for (uint32_t bucket = 0, start = 0; bucket < by.buckets; bucket++) {
        uint32_t count = ends[bucket];
        ends[bucket] = start;
        start += count;
    }
    for (size_t i = 0; i < part.count; i++)
        self->spare[ends[digit_of(&by, part.entries[i].word)]++] = part.entries[i];
    memcpy(part.entries, self->spare, part.count * sizeof *part.entries);
    for (uint32_t bucket = 0, start = 0; bucket < by.buckets; start = ends[bucket++]) {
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
