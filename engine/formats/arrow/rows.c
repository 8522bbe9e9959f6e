/* Rows that come one at a time, as an Arrow stream. */
#include "base/memory.h"
#include "column/builder.h"
#include "formats/arrow/stream.h"
#include "lamina_private.h"

/* A batch ends early once its rows are this large. */
enum { GATHERED_BYTES = 16 * 1024 * 1024 };

typedef struct {
    lm_arrow_reader base;
    lamina_row_source source;
    lm_builder **builders;
    lm_vector **vectors;
    lm_column_values *columns;
    bool ended;
    uint16_t selection[LM_BLOCK_ROWS];
} reader;

static void free_reader(reader *self) {
    for (size_t i = 0; i < self->base.rows.width; i++) {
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
    self->base.rows.count = self->base.given = 0;
    while (!self->ended && self->base.rows.count < LM_BLOCK_ROWS && bytes < GATHERED_BYTES) {
        const lamina_value *row = NULL;
        if (source->next(source->context, &row, status) != LAMINA_OK) return false;
        self->ended = row == NULL;
        if (self->ended) break;
        for (size_t i = 0; i < source->width; i++) {
            if (!lm_builder_add(self->builders[i], &row[i], 1, 1, status)) return false;
            bytes += sizeof(int64_t) + (lm_type_is_text(row[i].type) ? row[i].size : 0);
        }
        self->base.rows.count++;
    }
    for (size_t i = 0; self->base.rows.count > 0 && i < source->width; i++) {
        free(self->vectors[i]);
        self->vectors[i] = NULL;
        if (!lm_builder_vector(self->builders[i], &self->vectors[i], status)) return false;
        self->columns[i] = (lm_column_values){.vector = self->vectors[i], .selection = self->selection};
    }
    return true;
}

static bool refill(lm_arrow_reader *base, lamina_status *status) {
    return base->given < base->rows.count || gather_rows((reader *)base, status);
}

static bool describe(lm_arrow_reader *base, struct ArrowSchema *schema, lamina_status *status) {
    const lamina_row_source *source = &((reader *)base)->source;
    return lm_arrow_schema(source->columns, source->width, schema, status);
}

static void close_reader(lm_arrow_reader *base) {
    reader *self = (reader *)base;
    self->source.close(self->source.context);
    free_reader(self);
}

static bool prepare(reader *self, lamina_status *status) {
    size_t width = self->source.width;
    if (!LM_NEW(self->builders, width, status) || !LM_NEW(self->vectors, width, status) ||
        !LM_NEW(self->columns, width, status)) {
        return false;
    }
    self->base.rows = (lm_column_batch){.columns = self->columns, .width = width};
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
    self->base = (lm_arrow_reader){.describe = describe, .refill = refill, .close = close_reader};
    self->source = *source;
    if (!prepare(self, status)) {
        free_reader(self);
        return status->code;
    }
    *stream = lm_arrow_stream(&self->base);
    return lm_result(true, status);
}
