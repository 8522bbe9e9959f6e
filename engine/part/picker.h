/* Reads single values of one chunk. Where the cache has the chunk encoded, it decodes only those, until they
 * are so many that the whole vector costs less. */
#ifndef LM_PART_PICKER_H
#define LM_PART_PICKER_H

#include "column/paged.h"
#include "part/part.h"

/* It borrows the part. Starts zeroed. */
typedef struct {
    const lm_vector *vector; /* NULL as long as it reads the encoded chunk. */
    lm_cached *decoded;
    lm_cached *encoded;
    lm_part *part;
    lm_expanded_page *pages; /* The latest first. */
    uint32_t reads;          /* Of pages, or of the values of a packed chunk. */
} lm_picker;

static inline bool lm_picker_is_open(const lm_picker *picker) {
    return picker->decoded != NULL || picker->encoded != NULL;
}

bool lm_picker_open(lm_picker *picker, lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows,
                    lamina_status *status);

/* Takes over a vector from the cache, or NULL, which leaves the picker as it is. */
static inline void lm_picker_adopt(lm_picker *picker, lm_cached *decoded) {
    if (decoded == NULL) return;
    picker->decoded = decoded;
    picker->vector = lm_cached_vector(decoded);
}

void lm_picker_close_encoded(lm_picker *picker);

/* Also of a closed one. */
static inline void lm_picker_close(lm_picker *picker) {
    lm_cache_release(picker->decoded);
    picker->decoded = NULL;
    picker->vector = NULL;
    if (picker->encoded != NULL) lm_picker_close_encoded(picker);
}

/* Gives up the text that it has read, so that it keeps few pages and does not turn to the vector for them. */
void lm_picker_forget(lm_picker *picker);

/* For a binary search: a row from `low` up to `high`, near the middle, that is quick to read. */
static inline uint32_t lm_picker_middle(const lm_picker *picker, uint32_t low, uint32_t high) {
    uint32_t middle = (low + high) / 2;
    const lm_paged *paged = picker->encoded == NULL ? NULL : lm_cached_pages(picker->encoded);
    if (paged == NULL || paged->leaders == NULL) return middle;
    uint32_t leader = middle - middle % paged->page_entries;
    if (leader < low) leader += paged->page_entries;
    return leader < high ? leader : middle;
}

/* Sets `vector`. */
bool lm_picker_decode(lm_picker *picker, lamina_status *status);

bool lm_picker_read(lm_picker *picker, uint32_t row, lamina_value *value, lamina_status *status);

/* Text lasts until the picker forgets it, or is closed. */
static inline bool lm_picker_value(lm_picker *picker, uint32_t row, lamina_value *value,
                                   lamina_status *status) {
    if (picker->vector == NULL) return lm_picker_read(picker, row, value, status);
    *value = lm_vector_value(picker->vector, row);
    return true;
}

#endif
