/* An Arrow stream into a write. */
#include "formats/arrow/column.h"
#include "lamina_private.h"
#include "write/batch.h"

#include <inttypes.h>

/* Wide streams make shorter batches, which bounds their memory. */
enum { MOST_BATCH_VALUES = 1024 * 1024 };

typedef struct {
    lm_arrow_column reader;
    size_t column; /* In the table. */
} source;

typedef struct {
    lamina_write *write;
    const lamina_definition *table;
    source *sources; /* For each field of the stream. */
    size_t source_count;
    lm_column_values *columns; /* For each column of the table. */
    bool exact;
    uint64_t rows_taken;
    lm_arena arena;
} importer;

static bool fail_in_column(const importer *self, const source *from, lamina_status *status) {
    return lm_fail_in(status, "column '%s' of table '%s'", self->table->columns[from->column].name,
                      self->table->name);
}

static bool stream_went_well(struct ArrowArrayStream *stream, int error, lamina_status *status) {
    if (error == 0) return true;
    const char *message = stream->get_last_error(stream);
    return lm_fail(status, LAMINA_IO, "the Arrow stream failed: %s",
                   message != NULL ? message : strerror(error));
}

static bool match_field(importer *self, const struct ArrowSchema *field, source *from,
                        lamina_status *status) {
    const char *name = field->name == NULL ? "" : field->name;
    if (lamina_table_column(lamina_write_table(self->write), name, &from->column, status) != LAMINA_OK)
        return false;
    if (!lm_column_is_absent(&self->columns[from->column]))
        return lm_fail(status, LAMINA_INVALID, "the Arrow data has column '%s' twice", name);
    self->columns[from->column].vector = &from->reader.vector;
    from->reader.type = self->table->columns[from->column].type;
    from->reader.exact = self->exact;
    return lm_arrow_field_parse(&from->reader.field, field, &self->arena, status) ||
           fail_in_column(self, from, status);
}

static bool match_fields(importer *self, const struct ArrowSchema *fields, lamina_status *status) {
    if (strcmp(fields->format, "+s") != 0 || fields->n_children <= 0)
        return lm_fail(status, LAMINA_INVALID, "the Arrow data has no named columns");
    if (!LM_ARENA_NEW(&self->arena, self->sources, (size_t)fields->n_children, status)) return false;
    if (!LM_ARENA_NEW(&self->arena, self->columns, self->table->column_count, status)) return false;
    self->source_count = (size_t)fields->n_children;
    for (size_t i = 0; i < self->source_count; i++) {
        if (!match_field(self, fields->children[i], &self->sources[i], status)) return false;
    }
    return true;
}

/* If a row cannot be read, `*count` becomes the number of those before the first such row, which are read. */
static bool read_rows(importer *self, const struct ArrowArray *batch, int64_t first, uint32_t *count,
                      lamina_status *status) {
    bool ok = true;
    for (uint32_t row = 0; batch->n_buffers > 0 && batch->null_count != 0 && row < *count; row++) {
        if (!lm_arrow_is_null(batch, first + row)) continue;
        ok = lm_fail(status, LAMINA_INVALID, "the whole row is null");
        *count = row;
    }
    for (size_t i = 0; *count > 0 && i < self->source_count; i++) {
        source *from = &self->sources[i];
        if (!lm_arrow_column_read(&from->reader, first, count, &self->columns[from->column], status))
            ok = fail_in_column(self, from, status);
    }
    return ok;
}

/* The rows before one that cannot be read are written too, so that the error is always of the first bad row.
 */
static bool take_rows(importer *self, const struct ArrowArray *batch, int64_t first, uint32_t count,
                      lamina_status *status) {
    lamina_status unreadable;
    bool readable = read_rows(self, batch, first, &count, &unreadable);
    const lm_column_batch rows = {self->columns, self->table->column_count, count};
    uint32_t taken = 0;
    bool written = lm_write_batch(self->write, &rows, &taken, status);
    self->rows_taken += taken;
    if (written && readable) return true;
    if (written) *status = unreadable;
    return lm_fail_in(status, "the Arrow row at index %" PRIu64, self->rows_taken);
}

static bool take_batch(importer *self, const struct ArrowArray *batch, lamina_status *status) {
    if (batch->n_children != (int64_t)self->source_count || batch->offset < 0 || batch->length < 0)
        return lm_arrow_malformed("a batch does not have the shape of the schema", status);
    int64_t end = batch->offset + batch->length;
    for (size_t i = 0; i < self->source_count; i++) {
        if (!lm_arrow_field_bind(&self->sources[i].reader.field, batch->children[i], end, status))
            return fail_in_column(self, &self->sources[i], status);
    }
    lm_assert(self->source_count > 0);
    int64_t step = MOST_BATCH_VALUES / (int64_t)self->source_count;
    if (step > LM_BLOCK_ROWS) step = LM_BLOCK_ROWS;
    for (int64_t at = batch->offset; at < end; at += step) {
        if (!take_rows(self, batch, at, (uint32_t)(end - at < step ? end - at : step), status)) return false;
    }
    return true;
}

static bool take_stream(importer *self, struct ArrowArrayStream *stream, lamina_status *status) {
    if (stream->release == NULL) return lm_fail(status, LAMINA_INVALID, "the Arrow stream has been released");
    struct ArrowSchema fields = {0};
    if (!stream_went_well(stream, stream->get_schema(stream, &fields), status)) return false;
    bool ok = match_fields(self, &fields, status);
    fields.release(&fields);
    while (ok) {
        struct ArrowArray batch = {0};
        if (!stream_went_well(stream, stream->get_next(stream, &batch), status)) return false;
        if (batch.release == NULL) break;
        ok = take_batch(self, &batch, status);
        batch.release(&batch);
    }
    return ok;
}

lamina_code lamina_load_arrow(lamina_write *write, struct ArrowArrayStream *stream, bool exact,
                              lamina_status *status) {
    importer self = {
        .write = write, .exact = exact, .table = lamina_table_definition(lamina_write_table(write))};
    bool ok = lm_write_usable(write, status) && take_stream(&self, stream, status);
    for (size_t i = 0; i < self.source_count; i++) lm_arrow_column_free(&self.sources[i].reader);
    lm_arena_free(&self.arena);
    return lm_result(lm_write_goes_on(write, ok), status);
}

lamina_code lamina_write_arrow(lamina_write *write, struct ArrowArrayStream *stream, lamina_status *status) {
    return lamina_load_arrow(write, stream, false, status);
}
