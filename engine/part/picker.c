#include "part/picker.h"

#include "column/packed.h"

enum {
    /* A search comes back to the pages that it has just met. */
    PAGES_LOOKED_THROUGH = 3,
    /* Decoding a chunk costs about as much as reading all its pages, or this many values of a packed one. */
    VALUES_PER_DECODING = 128,
    /* A reader that wants more than these few, and an eighth of that, is likely to want the rest. */
    FEW_READS = 16,
    SHARE_OF_DECODING = 8,
    /* Once all readers together have spent that cost so many times, the vector is worth its room. */
    TIMES_IN_A_ROOMY_CACHE = 2,
    TIMES_IN_A_FULL_CACHE = 16
};

bool lm_picker_open(lm_picker *picker, lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows,
                    lamina_status *status) {
    lm_assert(!lm_picker_is_open(picker));
    lm_cached *found = NULL;
    if (!lm_part_chunk(part, ordinal, type, rows, &found, status)) return false;
    picker->part = part;
    if (lm_cached_variant(found) == LM_ENCODED) {
        picker->encoded = found;
    } else {
        lm_picker_adopt(picker, found);
    }
    return true;
}

static void free_pages(lm_expanded_page *page) {
    for (lm_expanded_page *next = NULL; page != NULL; page = next) {
        next = page->next;
        free(page);
    }
}

void lm_picker_close_encoded(lm_picker *picker) {
    lm_cache_release(picker->encoded);
    free_pages(picker->pages);
    *picker = (lm_picker){0};
}

void lm_picker_forget(lm_picker *picker) {
    if (picker->pages == NULL || picker->reads <= PAGES_LOOKED_THROUGH) return;
    free_pages(picker->pages->next);
    picker->pages->next = NULL;
    picker->reads = 1;
}

bool lm_picker_decode(lm_picker *picker, lamina_status *status) {
    if (picker->vector != NULL) return true;
    lm_cached *decoded = NULL;
    if (!lm_part_decode(picker->part, picker->encoded, &decoded, status)) return false;
    lm_picker_adopt(picker, decoded);
    return true;
}

static lm_expanded_page *recent_page(const lm_picker *picker, uint32_t number) {
    lm_expanded_page *page = picker->pages;
    for (unsigned i = 0; page != NULL && i < PAGES_LOOKED_THROUGH; i++, page = page->next) {
        if (page->number == number) return page;
    }
    return NULL;
}

/* Counts a read that is about to be made. */
static bool wants_vector(lm_picker *picker, uint32_t reads_per_decoding) {
    if (picker->reads++ >= FEW_READS + reads_per_decoding / SHARE_OF_DECODING) return true;
    uint32_t period = FEW_READS + TIMES_IN_A_ROOMY_CACHE * reads_per_decoding;
    uint32_t uses = lm_cached_count_use(picker->encoded);
    if (uses % period != 0) return false;
    return uses / period >= TIMES_IN_A_FULL_CACHE / TIMES_IN_A_ROOMY_CACHE ||
           lm_cache_is_roomy(picker->part->env->cache);
}

static bool read_vector(lm_picker *picker, uint32_t row, lamina_value *value, lamina_status *status) {
    if (!lm_picker_decode(picker, status)) return false;
    *value = lm_vector_value(picker->vector, row);
    return true;
}

static bool add_page(lm_picker *picker, uint32_t number, lamina_status *status) {
    lm_expanded_page *page = NULL;
    if (!lm_part_expand_page(picker->part, picker->encoded, number, &page, status)) return false;
    page->next = picker->pages;
    picker->pages = page;
    return true;
}

static bool give_text(const lm_paged *paged, lm_bytes text, lamina_value *value) {
    *value = (lamina_value){paged->type, (uint32_t)text.size, .bytes = text.data};
    return true;
}

static bool read_page(lm_picker *picker, const lm_paged *paged, uint32_t row, lamina_value *value,
                      lamina_status *status) {
    lm_assert(row < paged->count);
    *value = (lamina_value){0};
    if (lm_paged_is_null(paged, row)) return true;
    uint32_t entry = lm_paged_entry(paged, row);
    lm_bytes text;
    if (lm_paged_leader(paged, entry, &text)) return give_text(paged, text, value);
    lm_expanded_page *page = recent_page(picker, entry / paged->page_entries);
    if (page == NULL) {
        if (wants_vector(picker, paged->page_count)) return read_vector(picker, row, value, status);
        if (!add_page(picker, entry / paged->page_entries, status)) return false;
        page = picker->pages;
    }
    if (!lm_page_entry(paged, page, entry, &text, status))
        return lm_part_blame(picker->part, picker->encoded->key.item, status);
    return give_text(paged, text, value);
}

bool lm_picker_read(lm_picker *picker, uint32_t row, lamina_value *value, lamina_status *status) {
    const lm_paged *paged = lm_cached_pages(picker->encoded);
    if (paged != NULL) return read_page(picker, paged, row, value, status);
    if (wants_vector(picker, VALUES_PER_DECODING)) return read_vector(picker, row, value, status);
    return lm_packed_value(picker->encoded->data, row, value, status) ||
           lm_part_blame(picker->part, picker->encoded->key.item, status);
}
