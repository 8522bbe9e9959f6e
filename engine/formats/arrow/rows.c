/* Rows that come one at a time, as an Arrow stream. */
#include "base/memory.h"
#include "column/builder.h"
#include "formats/arrow/batch.h"
#include "lamina_private.h"

#include <errno.h>

/* A batch ends early once its rows are this large. */
enum { GATHERED_BYTES = 16 * 1024 * 1024 };

typedef struct {
    lamina_row_source source;
    lm_builder **builders;
    lm_vector **vectors;
    lm_column_values *columns;
    lm_column_batch rows; /* The rows gathered last, */
    uint32_t given;       /* of which so many have been given out. */
    bool ended;
    lamina_status status; /* A failure stays, because going on would skip rows. */
    uint16_t selection[LM_BLOCK_ROWS];
} reader;

static void free_reader(reader *self) {
    for (size_t i = 0; i < self->rows.width; i++) {
        lm_builder_free(self->builders[i]);
        free(self->vectors[i]);
    }
    free(self->builders);
    free(self->vectors);
    free(self->columns);
    free(self);
}

static bool gather_rows(reader *self, lamina_status *status) {
    const lamina_row_source *source = &self->source;
    size_t bytes = 0;
    self->rows.count = self->given = 0;
    while (!self->ended && self->rows.count < LM_BLOCK_ROWS && bytes < GATHERED_BYTES) {
        const lamina_value *row = NULL;
        if (source->next(source->context, &row, status) != LAMINA_OK) return false;
        self->ended = row == NULL;
        if (self->ended) break;
        for (size_t i = 0; i < source->width; i++) {
            if (!lm_builder_add(self->builders[i], &row[i], 1, 1, status)) return false;
            bytes += sizeof(int64_t) + (lm_type_is_text(row[i].type) ? row[i].size : 0);
        }
        self->rows.count++;
    }
    for (size_t i = 0; self->rows.count > 0 && i < source->width; i++) {
        free(self->vectors[i]);
        self->vectors[i] = NULL;
        if (!lm_builder_vector(self->builders[i], &self->vectors[i], status)) return false;
        self->columns[i] = (lm_column_values){.vector = self->vectors[i], .selection = self->selection};
    }
    return true;
}

static bool next_batch(reader *self, struct ArrowArray *batch, lamina_status *status) {
    if (self->given == self->rows.count && !gather_rows(self, status)) return false;
    if (self->rows.count == 0) return true;
    if (!lm_arrow_batch(&self->rows, self->given, batch, status)) return false;
    self->given += (uint32_t)batch->length;
    return true;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    reader *self = stream->private_data;
    return lm_arrow_schema(self->source.columns, self->source.width, schema, &self->status) ? 0 : ENOMEM;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    reader *self = stream->private_data;
    *batch = (struct ArrowArray){0};
    if (self->status.code == LAMINA_OK && next_batch(self, batch, &self->status)) return 0;
    return self->status.code == LAMINA_LIMIT ? ENOMEM : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const reader *self = stream->private_data;
    return self->status.code == LAMINA_OK ? NULL : self->status.message;
}

static void release(struct ArrowArrayStream *stream) {
    reader *self = stream->private_data;
    self->source.close(self->source.context);
    free_reader(self);
    stream->release = NULL;
}

static bool prepare(reader *self, lamina_status *status) {
    size_t width = self->source.width;
    if (!LM_NEW(self->builders, width, status) || !LM_NEW(self->vectors, width, status) ||
        !LM_NEW(self->columns, width, status)) {
        return false;
    }
    self->rows = (lm_column_batch){.columns = self->columns, .width = width};
    for (uint32_t row = 0; row < LM_BLOCK_ROWS; row++) self->selection[row] = (uint16_t)row;
    for (size_t i = 0; i < width; i++) {
        if (!lm_builder_create(self->source.columns[i].type, &self->builders[i], status)) return false;
    }
    return true;
}

lamina_code lamina_rows_arrow(const lamina_row_source *source, struct ArrowArrayStream *stream,
                              lamina_status *status) {
    reader *self = NULL;
    *stream = (struct ArrowArrayStream){0};
    if (!LM_NEW(self, 1, status)) return status->code;
    self->source = *source;
    if (!prepare(self, status)) {
        free_reader(self);
        return status->code;
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return lm_result(true, status);
}
