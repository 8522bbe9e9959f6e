#include "column/packed.h"

#include <stdlib.h>

static void *keep(char **next, const void *data, size_t size) {
    void *kept = memcpy(*next, data, size);
    *next += size;
    return kept;
}

/* The allocation holds the struct, the nulls, the offsets and the chunk, in that order. `numbers` is the end
 * of the body, and the column's text lies in it too. */
static bool create(const lm_loose_column *column, lm_bytes body, lm_bytes numbers, lm_packed **result,
                   lamina_status *status) {
    size_t nulls_size = column->nulls == NULL ? 0 : lm_mask_words(column->count) * sizeof *column->nulls;
    size_t offsets_size = column->entry_count == 0 ? 0 : (column->entry_count + 1) * sizeof(uint32_t);
    size_t footprint = sizeof(lm_packed) + nulls_size + offsets_size + 1 + body.size;
    lm_packed *packed = malloc(footprint);
    if (packed == NULL) return lm_no_memory(status);
    *packed = (lm_packed){.type = column->type,
                          .count = column->count,
                          .entry_count = column->entry_count,
                          .footprint = footprint};
    char *next = (char *)(packed + 1);
    if (column->nulls != NULL) packed->nulls = keep(&next, column->nulls, nulls_size);
    uint32_t *offsets = (uint32_t *)next;
    next += offsets_size;
    const char flags = column->nulls != NULL ? LM_CHUNK_HAS_NULLS : 0;
    packed->chunk = (lm_bytes){keep(&next, &flags, 1), 1 + body.size};
    keep(&next, body.data, body.size);
    lm_parser parser = {.rest = {next - numbers.size, numbers.size}};
    if (column->entry_count > 0) {
        offsets[0] = 0;
        for (uint32_t i = 0; i < column->entry_count; i++)
            offsets[i + 1] = offsets[i] + (uint32_t)column->entry_sizes[i];
        packed->offsets = offsets;
        packed->text = parser.rest.data - column->text.size;
    }
    if (lm_mark_sequence(&parser, column->count, &packed->numbers) && parser.rest.size == 0) {
        *result = packed;
        return true;
    }
    free(packed);
    return lm_chunk_damaged(status);
}

bool lm_packed_open(lm_bytes chunk, lamina_type type, uint32_t count, lm_packed **packed,
                    lamina_status *status) {
    lm_chunk_start start;
    *packed = NULL;
    bool ok = lm_chunk_begin(chunk, type, count, &start, status) &&
              create(&start.column, start.body, start.parser.rest, packed, status);
    free(start.expanded);
    return ok;
}

bool lm_packed_value(const lm_packed *packed, uint32_t row, lamina_value *value, lamina_status *status) {
    lm_assert(row < packed->count);
    *value = (lamina_value){0};
    if (packed->nulls != NULL && (packed->nulls[row / 64] >> row % 64 & 1) != 0) return true;
    uint64_t number = 0;
    if (!lm_sequence_at(&packed->numbers, row, &number)) return lm_chunk_damaged(status);
    if (lm_type_storage(packed->type) != LM_BYTES) {
        *value = (lamina_value){.type = packed->type, .integer = (int64_t)number};
        return lm_type_storage(packed->type) != LM_INTEGERS || lm_number_fits(packed->type, number) ||
               lm_chunk_damaged(status);
    }
    if (number >= packed->entry_count) return lm_chunk_damaged(status);
    const uint32_t start = packed->offsets[number];
    *value = (lamina_value){packed->type, packed->offsets[number + 1] - start, .bytes = packed->text + start};
    return !lm_type_is_wide(packed->type) || lm_entry_is_decimal(packed->type, lm_value_bytes(value)) ||
           lm_chunk_damaged(status);
}
