/* The tags in memory, in two orders. */
#include "catalog/catalog.h"

typedef int (*tag_order)(const void *left, const void *right);

static int by_name(const void *left, const void *right) {
    return strcmp(((const lamina_tag_entry *)left)->name, ((const lamina_tag_entry *)right)->name);
}

static int by_version(const void *left, const void *right) {
    uint64_t left_version = ((const lamina_tag_entry *)left)->version;
    uint64_t right_version = ((const lamina_tag_entry *)right)->version;
    if (left_version == right_version) return by_name(left, right);
    return left_version < right_version ? -1 : 1;
}

/* The index of the first tag that does not sort before this one. */
static size_t seek(const lm_tags *tags, const lamina_tag_entry *tag, tag_order order) {
    size_t low = 0;
    for (size_t high = tags->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (order(&tags->items[middle], tag) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const lamina_tag_entry *lm_catalog_tag(const lm_catalog *catalog, const char *name) {
    lamina_tag_entry sought = {0};
    memcpy(sought.name, name, strnlen(name, LAMINA_MAX_NAME_BYTES));
    size_t at = seek(&catalog->tags, &sought, by_name);
    bool found = at < catalog->tags.count && strcmp(catalog->tags.items[at].name, name) == 0;
    return found ? &catalog->tags.items[at] : NULL;
}

size_t lm_catalog_seek_tag(const lm_catalog *catalog, uint64_t version) {
    return seek(&catalog->tags_by_version, &(lamina_tag_entry){.version = version}, by_version);
}

bool lm_catalog_reserve_tag(lm_catalog *catalog, lamina_status *status) {
    return LM_RESERVE(&catalog->tags, 1, status) && LM_RESERVE(&catalog->tags_by_version, 1, status);
}

static void insert(lm_tags *tags, const lamina_tag_entry *tag, tag_order order) {
    lm_assert(tags->count < tags->capacity);
    size_t at = seek(tags, tag, order);
    memmove(tags->items + at + 1, tags->items + at, (tags->count++ - at) * sizeof *tag);
    tags->items[at] = *tag;
}

void lm_catalog_add_tag(lm_catalog *catalog, const lamina_tag_entry *tag) {
    insert(&catalog->tags, tag, by_name);
    insert(&catalog->tags_by_version, tag, by_version);
}

static void take_out(lm_tags *tags, const lamina_tag_entry *tag, tag_order order) {
    size_t at = seek(tags, tag, order);
    lm_assert(at < tags->count);
    memmove(tags->items + at, tags->items + at + 1, (--tags->count - at) * sizeof *tag);
}

void lm_catalog_remove_tag(lm_catalog *catalog, lamina_tag_entry tag) {
    take_out(&catalog->tags, &tag, by_name);
    take_out(&catalog->tags_by_version, &tag, by_version);
}

bool lm_catalog_index_tags(lm_catalog *catalog, lamina_status *status) {
    lm_tags *index = &catalog->tags_by_version;
    if (catalog->tags.count == 0) return true;
    if (!LM_RESERVE(index, catalog->tags.count, status)) return false;
    index->count = catalog->tags.count;
    memcpy(index->items, catalog->tags.items, index->count * sizeof *index->items);
    qsort(index->items, index->count, sizeof *index->items, by_version);
    return true;
}
