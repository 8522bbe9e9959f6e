/* Sorts the groups of a result, by radix: each column in turn, from the last to the first. */
#include "query/groups.h"

typedef struct {
    uint64_t key;
    uint32_t number; /* Of a group or a text. */
} item;

/* Both arrays have room for all the groups, and for all the texts. */
typedef struct {
    item *items;
    item *spare;
} sort_space;

/* Keeps the order of equal keys, and skips the bytes in which no keys differ. */
static void sort_items(sort_space *space, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= space->items[i].key ^ space->items[0].key;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(differing >> shift) == 0) continue;
        item *from = space->items;
        item *to = space->spare;
        uint32_t places[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++) places[(uint8_t)(from[i].key >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++) places[byte] += places[byte - 1];
        for (size_t i = 0; i < count; i++) to[places[(uint8_t)(from[i].key >> shift)]++] = from[i];
        *space = (sort_space){.items = to, .spare = from};
    }
}

static int compare_texts(const void *left, const void *right, void *texts) {
    return lm_bytes_compare(lm_dictionary_at(texts, ((const item *)left)->number),
                            lm_dictionary_at(texts, ((const item *)right)->number));
}

/* How many bytes all the texts start with. */
static size_t shared_prefix(const lm_dictionary *texts) {
    lm_bytes prefix = lm_dictionary_at(texts, 0);
    for (size_t i = 1; i < texts->entries.count && prefix.size > 0; i++) {
        lm_bytes text = lm_dictionary_at(texts, i);
        size_t shared = 0;
        while (shared < prefix.size && shared < text.size && text.data[shared] == prefix.data[shared])
            shared++;
        prefix.size = shared;
    }
    return prefix.size;
}

/* Gives each text its place among them. Eight bytes settle most of it; only ties are compared whole. */
static void rank_texts(const lm_dictionary *texts, sort_space *space, uint32_t *ranks) {
    size_t count = texts->entries.count;
    if (count == 0) return;
    size_t skipped = shared_prefix(texts);
    for (uint32_t i = 0; i < count; i++) {
        lm_bytes text = lm_dictionary_at(texts, i);
        space->items[i] = (item){lm_bytes_head((lm_bytes){text.data + skipped, text.size - skipped}), i};
    }
    sort_items(space, count);
    item *items = space->items;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && items[end].key == items[start].key) end++;
        if (end - start > 1) qsort_r(items + start, end - start, sizeof *items, compare_texts, (void *)texts);
    }
    for (uint32_t i = 0; i < count; i++) ranks[items[i].number] = i;
}

static void sort_by_column(const lm_groups *groups, size_t column, const uint32_t *text_ranks,
                           sort_space *space, uint32_t *order) {
    bool is_text = lm_type_storage(groups->types[column]) == LM_BYTES;
    size_t nulls = 0;
    size_t values = 0;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < groups->count; i++) {
        if (i + LM_PREFETCH_DISTANCE < groups->count)
            __builtin_prefetch(lm_group_key(groups, order[i + LM_PREFETCH_DISTANCE]));
        uint32_t group = order[i];
        if (lm_group_is_null(groups, group, column)) {
            order[nulls++] = group;
            continue;
        }
        int64_t word = lm_group_key(groups, group)[column];
        if (is_text) word = text_ranks[word];
        if (word < least) least = word;
        space->items[values++] = (item){(uint64_t)word, group};
    }
    for (size_t i = 0; i < values; i++) space->items[i].key -= (uint64_t)least;
    sort_items(space, values);
    for (size_t i = 0; i < values; i++) order[nulls + i] = space->items[i].number;
}

bool lm_groups_order(const lm_groups *groups, uint32_t *order, lamina_status *status) {
    size_t text_count = groups->texts.entries.count;
    size_t room = groups->count > text_count ? groups->count : text_count;
    item *items = NULL;
    uint32_t *text_ranks = NULL;
    bool ok = LM_NEW(items, 2 * room, status) && LM_NEW(text_ranks, text_count, status);
    if (ok) {
        sort_space space = {.items = items, .spare = items + room};
        rank_texts(&groups->texts, &space, text_ranks);
        for (uint32_t group = 0; group < groups->count; group++) order[group] = group;
        for (size_t column = groups->column_count; column-- > 0;) {
            sort_by_column(groups, column, text_ranks, &space, order);
        }
    }
    free(items);
    free(text_ranks);
    return ok;
}
