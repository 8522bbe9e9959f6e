#include "query/rows.h"

enum { MOST_ROWS = 1 << 30 };

void lm_rows_free(lm_rows *rows) {
    for (size_t i = 0; rows->columns != NULL && i < rows->width; i++) {
        free((void *)rows->columns[i].words);
        free((void *)rows->columns[i].nulls);
    }
    free(rows->columns);
    lm_arena_free(&rows->text);
    *rows = (lm_rows){.types = rows->types, .width = rows->width};
}

static size_t item_size(const lm_array *column) {
    return column->boxed ? sizeof(lamina_value) : sizeof(int64_t);
}

static bool grow_column(lm_array *column, size_t capacity, lamina_status *status) {
    void *items = realloc((void *)column->words, capacity * item_size(column));
    if (items == NULL) return lm_no_memory(status);
    column->words = items;
    if (column->nulls == NULL) return true;
    void *nulls = realloc((void *)column->nulls, capacity);
    if (nulls == NULL) return lm_no_memory(status);
    column->nulls = nulls;
    return true;
}

static bool make_room(lm_rows *rows, uint32_t extra, lamina_status *status) {
    size_t needed = (size_t)rows->count + extra;
    if (needed > MOST_ROWS) return lm_fail(status, LAMINA_LIMIT, "more than %d rows are held", MOST_ROWS);
    if (rows->columns == NULL) {
        if (!LM_NEW(rows->columns, rows->width, status)) return false;
        for (size_t i = 0; i < rows->width; i++) {
            rows->columns[i] = (lm_array){.type = rows->types[i], .boxed = lm_type_is_boxed(rows->types[i])};
        }
    }
    if (needed <= rows->capacity) return true;
    size_t capacity = needed < 2 * (size_t)rows->capacity ? 2 * (size_t)rows->capacity : needed + 1;
    for (size_t i = 0; i < rows->width; i++) {
        if (!grow_column(&rows->columns[i], capacity, status)) return false;
    }
    rows->capacity = (uint32_t)capacity;
    return true;
}

/* For the first wide decimal that needs more than a word. */
static bool box_column(const lm_rows *rows, lm_array *column, lamina_status *status) {
    lamina_value *values = NULL;
    if (!LM_NEW(values, rows->capacity, status)) return false;
    for (uint32_t row = 0; row < rows->count; row++) values[row] = lm_item_value(column, row);
    free((void *)column->words);
    column->values = values;
    column->boxed = true;
    return true;
}

static bool append_nulls(const lm_rows *rows, lm_array *column, const lm_array *from, uint32_t count,
                         lamina_status *status) {
    if (from->nulls == NULL && column->nulls == NULL) return true;
    if (column->nulls == NULL && !LM_NEW(column->nulls, rows->capacity, status)) return false;
    uint8_t *nulls = (uint8_t *)column->nulls + rows->count;
    const lm_array source = *from;
    if (source.nulls == NULL) {
        memset(nulls, 0, count);
    } else if (source.codes == NULL) {
        memcpy(nulls, source.nulls, count);
    } else {
        for (size_t row = 0; row < count; row++) nulls[row] = source.nulls[source.codes[row]];
    }
    return true;
}

/* Goes on borrowing the bytes of values. */
static bool append_items(lm_rows *rows, lm_array *column, const lm_array *from, uint32_t count,
                         lamina_status *status) {
    if (from->boxed && !column->boxed && !box_column(rows, column, status)) return false;
    if (!append_nulls(rows, column, from, count, status)) return false;
    const lm_array source = *from;
    column->size = rows->count + count;
    rows->bytes += count * (item_size(column) + 1);
    if (column->boxed) {
        lamina_value *values = (lamina_value *)column->values + rows->count;
        for (size_t row = 0; row < count; row++) values[row] = lm_array_value(&source, row);
        return true;
    }
    int64_t *words = (int64_t *)column->words + rows->count;
    if (source.codes == NULL) {
        memcpy(words, source.words, count * sizeof *words);
    } else {
        for (size_t row = 0; row < count; row++) words[row] = source.words[source.codes[row]];
    }
    if (rows->count == 0) column->bounds = source.bounds;
    column->bounds = lm_interval_with(lm_interval_with(column->bounds, source.bounds.min), source.bounds.max);
    return true;
}

/* Copies the bytes of the values that were just appended, and those of an item only once. */
static bool keep_bytes(lm_rows *rows, lm_scratch *scratch, const lm_array *from, lamina_value *values,
                       uint32_t count) {
    uint32_t *firsts = NULL; /* For each item, the first row that has it, plus one. */
    bool repeats = from->codes != NULL && from->size <= 2 * (size_t)count;
    if (repeats && !LM_TAKE_ZEROED(scratch, firsts, from->size)) return false;
    size_t size = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (repeats && firsts[from->codes[row]] != 0) continue;
        if (repeats) firsts[from->codes[row]] = row + 1;
        size += values[row].size;
    }
    char *text = NULL;
    if (size == 0) return true;
    if (!LM_ARENA_NEW(&rows->text, text, size, scratch->status)) return false;
    rows->bytes += size;
    for (uint32_t row = 0; row < count; row++) {
        if (values[row].size == 0) continue;
        uint32_t first = repeats ? firsts[from->codes[row]] - 1 : row;
        if (first < row) {
            values[row].bytes = values[first].bytes;
            continue;
        }
        values[row].bytes = memcpy(text, values[row].bytes, values[row].size);
        text += values[row].size;
    }
    return true;
}

bool lm_rows_add(lm_rows *rows, lm_scratch *scratch, const lm_batch *batch) {
    if (!make_room(rows, batch->count, scratch->status)) return false;
    for (size_t i = 0; i < rows->width; i++) {
        lm_array *column = &rows->columns[i];
        const lm_array *from = &batch->columns[i];
        if (!append_items(rows, column, from, batch->count, scratch->status)) return false;
        if (from->boxed &&
            !keep_bytes(rows, scratch, from, (lamina_value *)column->values + rows->count, batch->count)) {
            return false;
        }
    }
    rows->count += batch->count;
    return true;
}

bool lm_rows_add_nulls(lm_rows *rows, lm_scratch *scratch) {
    lm_batch batch = {.count = 1};
    if (!LM_TAKE(scratch, batch.columns, rows->width)) return false;
    for (size_t i = 0; i < rows->width; i++) {
        lm_array *null = &batch.columns[i];
        *null = lm_array_null(rows->types[i]);
        if (null->boxed || rows->count == 0) continue;
        int64_t *filler = NULL; /* It leaves the bounds as they are. */
        if (!LM_TAKE(scratch, filler, 1)) return false;
        *filler = rows->columns[i].bounds.min;
        null->words = filler;
        null->bounds = (lm_interval){*filler, *filler};
    }
    return lm_rows_add(rows, scratch, &batch);
}

bool lm_rows_absorb(lm_rows *rows, lm_rows *other, lamina_status *status) {
    if (rows->count == 0) {
        const lm_rows empty = *rows;
        *rows = *other;
        *other = empty;
    } else if (other->count > 0) {
        size_t bytes = rows->bytes + other->bytes;
        if (!make_room(rows, other->count, status)) return false;
        for (size_t i = 0; i < rows->width; i++) {
            if (!append_items(rows, &rows->columns[i], &other->columns[i], other->count, status))
                return false;
        }
        lm_arena_absorb(&rows->text, &other->text);
        rows->count += other->count;
        rows->bytes = bytes;
    }
    lm_rows_free(other);
    return true;
}

bool lm_rows_read(const lm_rows *rows, lm_scratch *scratch, const uint32_t *order, uint32_t first,
                  uint32_t count, lm_batch *batch) {
    if (order != NULL) {
        const lm_batch all = {rows->count, rows->columns};
        return lm_batch_select(scratch, &all, rows->width, order + first, count, batch);
    }
    batch->count = count;
    if (!LM_TAKE(scratch, batch->columns, rows->width)) return false;
    for (size_t i = 0; i < rows->width; i++)
        batch->columns[i] = lm_array_from(&rows->columns[i], first, count);
    return true;
}
