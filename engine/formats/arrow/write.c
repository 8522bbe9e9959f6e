/* An Arrow stream into a write. */
#include "write/write.h"
#include "formats/arrow/field.h"
#include "write/loading.h"

#include <inttypes.h>

typedef struct {
    lm_arrow_field field;
    size_t column;
    lm_arrow_target target;
    char room[LAMINA_WIDE_BYTES];
} source;

typedef struct {
    lamina_write *write;
    const lm_schema *schema;
    source *sources; /* For each field of the stream. */
    size_t source_count;
    lamina_value *row;
    uint64_t rows_taken;
    lm_arena arena;
} importer;

static bool fail_in_column(const importer *self, const source *from, lamina_status *status) {
    return lm_fail_in(status, "column '%s' of table '%s'", lm_schema_name_at(self->schema, from->column),
                      self->schema->definition.name);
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
    if (!lm_schema_find(self->schema, name, &from->column, status)) return false;
    if (!lm_is_absent(&self->row[from->column]))
        return lm_fail(status, LAMINA_INVALID, "the Arrow data has column '%s' twice", name);
    self->row[from->column] = (lamina_value){0};
    from->target = (lm_arrow_target){lm_schema_type_at(self->schema, from->column), &self->row[from->column],
                                     from->room};
    return lm_arrow_field_parse(&from->field, field, &self->arena, status) ||
           fail_in_column(self, from, status);
}

static bool match_fields(importer *self, const struct ArrowSchema *fields, lamina_status *status) {
    if (strcmp(fields->format, "+s") != 0 || fields->n_children <= 0)
        return lm_fail(status, LAMINA_INVALID, "the Arrow data has no named columns");
    self->source_count = (size_t)fields->n_children;
    if (!LM_ARENA_NEW(&self->arena, self->sources, self->source_count, status) ||
        !LM_ARENA_NEW(&self->arena, self->row, self->schema->width, status)) {
        return false;
    }
    for (size_t i = 0; i < self->schema->width; i++) self->row[i] = lamina_absent();
    for (size_t i = 0; i < self->source_count; i++) {
        if (!match_field(self, fields->children[i], &self->sources[i], status)) return false;
    }
    return true;
}

static bool take_row(importer *self, const struct ArrowArray *batch, int64_t at, lamina_status *status) {
    if (batch->n_buffers > 0 && lm_arrow_is_null(batch, at))
        return lm_fail(status, LAMINA_INVALID, "the whole row is null");
    for (size_t i = 0; i < self->source_count; i++) {
        const source *from = &self->sources[i];
        if (!lm_arrow_field_read(&from->field, at, &from->target, status))
            return fail_in_column(self, from, status);
    }
    return lm_write_typed_row(self->write, self->row, status);
}

static bool take_batch(importer *self, const struct ArrowArray *batch, lamina_status *status) {
    if (batch->n_children != (int64_t)self->source_count || batch->offset < 0 || batch->length < 0)
        return lm_arrow_malformed("a batch does not have the shape of the schema", status);
    int64_t end = batch->offset + batch->length;
    for (size_t i = 0; i < self->source_count; i++) {
        if (!lm_arrow_field_bind(&self->sources[i].field, batch->children[i], end, status))
            return fail_in_column(self, &self->sources[i], status);
    }
    for (int64_t at = batch->offset; at < end; at++, self->rows_taken++) {
        if (!take_row(self, batch, at, status))
            return lm_fail_in(status, "the Arrow row at index %" PRIu64, self->rows_taken);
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

lamina_code lamina_write_arrow(lamina_write *write, struct ArrowArrayStream *stream, lamina_status *status) {
    importer self = {.write = write, .schema = write->table->snapshot.schema};
    bool ok = lm_write_usable(write, status) && take_stream(&self, stream, status);
    lm_arena_free(&self.arena);
    return lm_result(lm_write_goes_on(write, ok), status);
}
