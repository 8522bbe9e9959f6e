/* A scan, or one split of it, as an Arrow stream. */
#include "base/memory.h"
#include "formats/arrow/batch.h"
#include "read/batch.h"

#include <errno.h>

typedef struct {
    lamina_scan *scan;
    lamina_txn *owned_txn;
    lm_column_batch rows; /* The scan's last batch, */
    uint32_t given;       /* of which so many have been given out. */
    lamina_status status; /* A failure stays, because going on would skip rows. */
} reader;

static void free_reader(reader *self) {
    lamina_scan_close(self->scan);
    lamina_txn_close(self->owned_txn);
    free(self);
}

static bool next_batch(reader *self, struct ArrowArray *batch, lamina_status *status) {
    if (!lm_scan_usable(self->scan, status)) return false;
    if (self->given == self->rows.count) {
        self->given = 0;
        if (!lm_scan_next_batch(self->scan, &self->rows, status)) return false;
    }
    if (self->rows.count == 0) return true;
    if (!lm_arrow_batch(&self->rows, self->given, batch, status)) return false;
    self->given += (uint32_t)batch->length;
    return true;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    reader *self = stream->private_data;
    size_t width = lamina_scan_width(self->scan);
    lamina_column *columns = NULL;
    if (!LM_NEW(columns, width, &self->status)) return ENOMEM;
    for (size_t i = 0; i < width; i++) columns[i] = lm_scan_column(self->scan, i);
    bool ok = lm_arrow_schema(columns, width, schema, &self->status);
    free(columns);
    return ok ? 0 : ENOMEM;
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
    free_reader(stream->private_data);
    stream->release = NULL;
}

lamina_code lamina_scan_arrow(lamina_table *table, const lamina_arrow_options *options,
                              struct ArrowArrayStream *stream, lamina_status *status) {
    static const lamina_arrow_options everything = {0};
    if (options == NULL) options = &everything;
    reader *self = NULL;
    *stream = (struct ArrowArrayStream){0};
    if (!LM_NEW(self, 1, status)) return status->code;
    if (!lm_scan_open_split(table, options->columns, options->column_count, options->filter, options->split,
                            options->split_count, &self->scan, status)) {
        free_reader(self);
        return status->code;
    }
    self->owned_txn = options->closes_txn ? lm_table_txn(table) : NULL;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return lm_result(true, status);
}
