#include "part/picker.h"

enum {
    /* A search comes back to the pages that it has just met. */
    PAGES_LOOKED_THROUGH = 3,
    /* A reader that wants more than these few, and an eighth of the chunk, is likely to want the rest. */
    FEW_PAGES = 16,
    SHARE_OF_PAGES = 8,
    /* Once readers have expanded a chunk this many times over, its vector is worth spare room in the cache.
     */
    TIMES_EXPANDED = 2
};

bool lm_picker_open(lm_picker *picker, lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows,
                    lamina_status *status) {
    lm_assert(!lm_picker_is_open(picker));
    lm_cached *found = NULL;
    if (!lm_part_chunk(part, ordinal, type, rows, &found, status)) return false;
    picker->part = part;
    if (lm_cached_variant(found) == LM_PAGED) {
        picker->paged = found;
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

void lm_picker_close(lm_picker *picker) {
    lm_cache_release(picker->decoded);
    lm_cache_release(picker->paged);
    free_pages(picker->pages);
    *picker = (lm_picker){0};
}

void lm_picker_forget(lm_picker *picker) {
    if (picker->page_count <= PAGES_LOOKED_THROUGH) return;
    free_pages(picker->pages->next);
    picker->pages->next = NULL;
    picker->page_count = 1;
}

bool lm_picker_decode(lm_picker *picker, lamina_status *status) {
    if (picker->vector != NULL) return true;
    lm_cached *decoded = NULL;
    if (!lm_part_decode_pages(picker->part, picker->paged, &decoded, status)) return false;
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

static bool wants_vector(const lm_picker *picker) {
    const lm_paged *paged = picker->paged->data;
    if (picker->page_count >= FEW_PAGES + paged->page_count / SHARE_OF_PAGES) return true;
    uint32_t period = FEW_PAGES + TIMES_EXPANDED * paged->page_count;
    return lm_cached_count_use(picker->paged) % period == 0 && lm_cache_is_roomy(picker->part->env->cache);
}

static bool add_page(lm_picker *picker, uint32_t number, lamina_status *status) {
    lm_expanded_page *page = NULL;
    if (!lm_part_expand_page(picker->part, picker->paged, number, &page, status)) return false;
    page->next = picker->pages;
    picker->pages = page;
    picker->page_count++;
    return true;
}

static bool give_text(const lm_paged *paged, lm_bytes text, lamina_value *value) {
    *value = (lamina_value){paged->type, (uint32_t)text.size, .bytes = text.data};
    return true;
}

bool lm_picker_read_page(lm_picker *picker, uint32_t row, lamina_value *value, lamina_status *status) {
    const lm_paged *paged = picker->paged->data;
    lm_assert(row < paged->count);
    *value = (lamina_value){0};
    if (lm_paged_is_null(paged, row)) return true;
    uint32_t entry = lm_paged_entry(paged, row);
    lm_bytes text;
    if (lm_paged_leader(paged, entry, &text)) return give_text(paged, text, value);
    lm_expanded_page *page = recent_page(picker, entry / paged->page_entries);
    if (page == NULL && wants_vector(picker)) {
        if (!lm_picker_decode(picker, status)) return false;
        *value = lm_vector_value(picker->vector, row);
        return true;
    }
    if (page == NULL) {
        if (!add_page(picker, entry / paged->page_entries, status)) return false;
        page = picker->pages;
    }
    if (!lm_page_entry(paged, page, entry, &text, status))
        return lm_part_blame(picker->part, picker->paged->key.item, status);
    return give_text(paged, text, value);
}
