#include "formats/arrow/stream.h"

#include <errno.h>

static bool next_batch(lm_arrow_reader *self, struct ArrowArray *batch, lamina_status *status) {
    if (!self->refill(self, status)) return false;
    if (self->rows.count == 0) return true;
    if (!lm_arrow_batch(&self->rows, self->given, batch, status)) return false;
    self->given += (uint32_t)batch->length;
    return true;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    lm_arrow_reader *self = stream->private_data;
    return self->describe(self, schema, &self->status) ? 0 : ENOMEM;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    lm_arrow_reader *self = stream->private_data;
    *batch = (struct ArrowArray){0};
    if (self->status.code == LAMINA_OK && next_batch(self, batch, &self->status)) return 0;
    return self->status.code == LAMINA_LIMIT ? ENOMEM : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const lm_arrow_reader *self = stream->private_data;
    return self->status.code == LAMINA_OK ? NULL : self->status.message;
}

static void release(struct ArrowArrayStream *stream) {
    lm_arrow_reader *self = stream->private_data;
    self->close(self);
    stream->release = NULL;
}

struct ArrowArrayStream lm_arrow_stream(lm_arrow_reader *reader) {
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, reader};
}
