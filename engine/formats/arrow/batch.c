#include "formats/arrow/batch.h"

#include "base/memory.h"

#include <stdio.h>

/* A dictionary lets a small block stand for more text than Arrow's 32-bit offsets reach. */
enum { BATCH_TEXT_BYTES = LAMINA_MAX_VALUE_BYTES };

enum { VALIDITY_BUFFER, VALUE_BUFFER, TEXT_BUFFER, MOST_BUFFERS };

/* ---- Schemas. A consumer may move a child out of its parent, so each child owns its own memory. -- */

typedef struct {
    char format[LAMINA_TEXT_SIZE];
    char name[LAMINA_MAX_NAME_BYTES + 1];
} field_text;

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        struct ArrowSchema *child = schema->children[i];
        if (child != NULL && child->release != NULL) child->release(child);
    }
    free(schema->children);
    free(schema->private_data);
    schema->release = NULL;
}

static bool describe_column(const lamina_column *column, struct ArrowSchema *field, lamina_status *status) {
    static const char *const formats[] = {
        [LAMINA_BOOLEAN] = "b", [LAMINA_INT] = "i",    [LAMINA_BIGINT] = "l",
        [LAMINA_FLOAT] = "f",   [LAMINA_DOUBLE] = "g", [LAMINA_STRING] = "u",
        [LAMINA_BINARY] = "z",  [LAMINA_DATE] = "tdD", [LAMINA_TIMESTAMP] = "tsu:UTC"};
    field_text *text = NULL;
    if (!LM_NEW(text, 1, status)) return false;
    lamina_type type = column->type;
    snprintf(text->format, sizeof text->format, "d:%d,%d", type.precision, type.scale);
    snprintf(text->name, sizeof text->name, "%s", column->name);
    *field = (struct ArrowSchema){.format = type.kind == LAMINA_DECIMAL ? text->format : formats[type.kind],
                                  .name = text->name,
                                  .flags = column->not_null ? 0 : ARROW_FLAG_NULLABLE,
                                  .release = release_schema,
                                  .private_data = text};
    return true;
}

bool lm_arrow_schema(const lamina_column *columns, size_t width, struct ArrowSchema *result,
                     lamina_status *status) {
    struct ArrowSchema *fields = NULL;
    *result = (struct ArrowSchema){.format = "+s", .name = "", .release = release_schema};
    bool ok = LM_NEW(result->children, width, status) && LM_NEW(fields, width, status);
    result->private_data = fields;
    for (size_t i = 0; ok && i < width; i++) {
        result->children[result->n_children++] = &fields[i];
        ok = describe_column(&columns[i], &fields[i], status);
    }
    if (!ok) release_schema(result);
    return ok;
}

/* ---- Batches ------------------------------------------------------------------------------------- */

/* Some rows of a vector, in order. */
typedef struct {
    const uint16_t *rows;
    uint32_t count;
} row_list;

typedef struct {
    void *buffers[MOST_BUFFERS];
    struct ArrowArray *children;
} array_memory;

static void release_array(struct ArrowArray *array) {
    array_memory *memory = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++) {
        struct ArrowArray *child = array->children[i];
        if (child != NULL && child->release != NULL) child->release(child);
    }
    for (size_t i = 0; i < MOST_BUFFERS; i++) free(memory->buffers[i]);
    free(memory->children);
    free(memory);
    free(array->children);
    array->release = NULL;
}

static bool start_array(struct ArrowArray *array, uint32_t length, int64_t buffer_count,
                        lamina_status *status) {
    array_memory *memory = NULL;
    if (!LM_NEW(memory, 1, status)) return false;
    *array = (struct ArrowArray){.length = length,
                                 .n_buffers = buffer_count,
                                 .buffers = (const void **)memory->buffers,
                                 .release = release_array,
                                 .private_data = memory};
    return true;
}

/* Zeroed, and owned by the array. NULL if memory ran out. */
static void *add_buffer(struct ArrowArray *array, size_t index, size_t count, size_t size,
                        lamina_status *status) {
    array_memory *memory = array->private_data;
    return memory->buffers[index] = lm_allocate(count, size, status);
}

static bool copy_validity(const lm_vector *vector, row_list selection, struct ArrowArray *array,
                          lamina_status *status) {
    if (vector->nulls == NULL) return true;
    uint64_t *bits = add_buffer(array, VALIDITY_BUFFER, lm_mask_words(selection.count), sizeof *bits, status);
    if (bits == NULL) return false;
    uint32_t nulls = 0;
    for (uint32_t i = 0; i < selection.count; i++) {
        bool is_null = lm_vector_is_null(vector, selection.rows[i]);
        bits[i / 64] |= (uint64_t)!is_null << i % 64;
        nulls += is_null;
    }
    array->null_count = nulls;
    return true;
}

/* Integers, or the bits of doubles. The vector comes by value so that no store can seem to change it. */
static void gather(lm_vector vector, row_list selection, int64_t *numbers) {
    for (uint32_t i = 0; i < selection.count; i++) numbers[i] = lm_vector_integer(&vector, selection.rows[i]);
}

static void convert(lamina_kind kind, const int64_t *numbers, uint32_t count, void *values) {
    if (kind == LAMINA_BOOLEAN) {
        for (uint32_t i = 0; i < count; i++) ((uint8_t *)values)[i / 8] |= (numbers[i] & 1) << i % 8;
    } else if (kind == LAMINA_DECIMAL) {
        for (uint32_t i = 0; i < count; i++) ((lm_int128 *)values)[i] = numbers[i];
    } else if (kind == LAMINA_FLOAT) {
        for (uint32_t i = 0; i < count; i++)
            ((float *)values)[i] = (float)(lamina_value){.integer = numbers[i]}.real;
    } else {
        for (uint32_t i = 0; i < count; i++) ((int32_t *)values)[i] = (int32_t)numbers[i];
    }
}

static bool copy_numbers(const lm_vector *vector, row_list selection, struct ArrowArray *array,
                         lamina_status *status) {
    static const uint8_t sizes[] = {
        [LAMINA_BOOLEAN] = 1, [LAMINA_INT] = 4,      [LAMINA_BIGINT] = 8, [LAMINA_FLOAT] = 4,
        [LAMINA_DOUBLE] = 8,  [LAMINA_DECIMAL] = 16, [LAMINA_DATE] = 4,   [LAMINA_TIMESTAMP] = 8};
    lamina_kind kind = vector->type.kind;
    uint32_t count = kind == LAMINA_BOOLEAN ? (selection.count + 7) / 8 : selection.count;
    void *values = add_buffer(array, VALUE_BUFFER, count, sizes[kind], status);
    if (values == NULL) return false;
    if (lm_type_is_wide(vector->type)) {
        for (uint32_t i = 0; i < count; i++) {
            lm_bytes entry = lm_vector_entry(vector, lm_vector_code(vector, selection.rows[i]));
            ((lm_int128 *)values)[i] = lm_wide_read(entry.data);
        }
        return true;
    }
    if (sizes[kind] == sizeof(int64_t)) {
        gather(*vector, selection, values);
        return true;
    }
    int64_t numbers[LM_BLOCK_ROWS];
    gather(*vector, selection, numbers);
    convert(kind, numbers, selection.count, values);
    return true;
}

static inline lm_bytes text_at(const lm_vector *vector, uint32_t row) {
    lm_bytes text = lm_vector_entry(vector, lm_vector_code(vector, row));
    if (lm_vector_is_null(vector, row)) text.size = 0;
    return text;
}

static bool copy_text(const lm_vector *vector, row_list selection, struct ArrowArray *array,
                      lamina_status *status) {
    uint32_t *offsets = add_buffer(array, VALUE_BUFFER, selection.count + 1, sizeof *offsets, status);
    if (offsets == NULL) return false;
    for (uint32_t i = 0; i < selection.count; i++) {
        offsets[i + 1] = offsets[i] + (uint32_t)text_at(vector, selection.rows[i]).size;
    }
    char *bytes = add_buffer(array, TEXT_BUFFER, offsets[selection.count], 1, status);
    if (bytes == NULL) return false;
    for (uint32_t i = 0; i < selection.count; i++) {
        lm_bytes text = text_at(vector, selection.rows[i]);
        memcpy(bytes + offsets[i], text.data, text.size);
    }
    return true;
}

static bool copy_column(const lm_vector *vector, row_list selection, struct ArrowArray *array,
                        lamina_status *status) {
    bool is_text = lm_type_is_text(vector->type);
    return start_array(array, selection.count, (is_text ? TEXT_BUFFER : VALUE_BUFFER) + 1, status) &&
           copy_validity(vector, selection, array, status) &&
           (is_text ? copy_text : copy_numbers)(vector, selection, array, status);
}

static uint32_t rows_that_fit(const lm_vector *vector, row_list selection) {
    if (!lm_type_is_text(vector->type)) return selection.count;
    size_t size = 0;
    for (uint32_t i = 0; i < selection.count; i++) {
        size += text_at(vector, selection.rows[i]).size;
        if (size > BATCH_TEXT_BYTES && i > 0) return i;
    }
    return selection.count;
}

bool lm_arrow_batch(const lm_column_batch *rows, uint32_t first, struct ArrowArray *batch,
                    lamina_status *status) {
    lm_assert(first < rows->count);
    const lm_column_values *columns = rows->columns;
    const size_t width = rows->width;
    uint32_t count = rows->count - first;
    batch->release = NULL;
    for (size_t i = 0; i < width; i++)
        count = rows_that_fit(columns[i].vector, (row_list){columns[i].selection + first, count});
    if (!start_array(batch, count, VALIDITY_BUFFER + 1, status)) return false;
    array_memory *memory = batch->private_data;
    bool ok = LM_NEW(batch->children, width, status) && LM_NEW(memory->children, width, status);
    for (size_t i = 0; ok && i < width; i++) {
        batch->children[batch->n_children++] = &memory->children[i];
        ok = copy_column(columns[i].vector, (row_list){columns[i].selection + first, count},
                         &memory->children[i], status);
    }
    if (!ok) release_array(batch);
    return ok;
}
