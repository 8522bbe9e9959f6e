#include "formats/text/batch.h"

/* Together they stay in the processor's cache. */
enum { MOST_VALUES = 24 * 1024, MOST_TEXT_BYTES = 256 * 1024, MOST_ROWS = 2048 };

bool lm_text_batch_open(lm_text_batch *batch, size_t width, lamina_status *status) {
    lm_arena *arena = &batch->arena;
    batch->width = width;
    batch->capacity = MOST_VALUES / width < MOST_ROWS ? (uint32_t)(MOST_VALUES / width) : MOST_ROWS;
    if (!LM_ARENA_NEW(arena, batch->values, batch->capacity * width, status)) return false;
    for (size_t i = 0; i < batch->capacity * width; i++) batch->values[i] = lamina_absent();
    return LM_ARENA_NEW(arena, batch->lines, batch->capacity, status) &&
           LM_ARENA_NEW(arena, batch->text, MOST_TEXT_BYTES, status) &&
           LM_ARENA_NEW(arena, batch->rooms, width, status) &&
           LM_ARENA_NEW(arena, batch->columns, width, status);
}

void lm_text_batch_close(lm_text_batch *batch) {
    lm_arena_free(&batch->arena);
}

bool lm_text_batch_fits_next(const lm_text_batch *batch) {
    const lamina_value *next = lm_text_batch_row(batch, batch->count);
    for (size_t i = 0; i < batch->width; i++) {
        if (lm_is_absent(&next[i]) != lm_is_absent(&batch->values[i])) return false;
    }
    return true;
}

bool lm_text_batch_add_next(lm_text_batch *batch, uint64_t line) {
    lm_assert(batch->count < batch->capacity);
    lamina_value *row = lm_text_batch_row(batch, batch->count);
    batch->lines[batch->count++] = line;
    for (lamina_value *value = row, *end = row + batch->width; value < end; value++) {
        if (lm_type_storage(value->type) != LM_BYTES) continue;
        if (value->size > MOST_TEXT_BYTES - batch->text_size) return false;
        value->bytes = memcpy(batch->text + batch->text_size, value->bytes, value->size);
        batch->text_size += value->size;
    }
    return batch->count < batch->capacity;
}

lm_column_batch lm_text_batch_take(lm_text_batch *batch) {
    const lm_column_batch taken = {.columns = batch->columns, .width = batch->width, .count = batch->count};
    for (size_t i = 0; i < batch->width; i++) {
        const lamina_value *first = &batch->values[i];
        batch->columns[i] =
            (lm_column_values){.values = lm_is_absent(first) ? NULL : first, .stride = batch->width};
    }
    batch->count = 0;
    batch->text_size = 0;
    return taken;
}
