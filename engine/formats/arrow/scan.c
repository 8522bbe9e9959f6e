/* A scan, or one split of it, as an Arrow stream. */
#include "base/memory.h"
#include "formats/arrow/stream.h"
#include "lamina_private.h"
#include "read/batch.h"

typedef struct {
    lm_arrow_reader base;
    lamina_scan *scan;
    lamina_txn *owned_txn;
} reader;

static void close_reader(lm_arrow_reader *base) {
    reader *self = (reader *)base;
    lamina_scan_close(self->scan);
    lamina_txn_close(self->owned_txn);
    free(self);
}

static bool refill(lm_arrow_reader *base, lamina_status *status) {
    lamina_scan *scan = ((reader *)base)->scan;
    if (!lm_scan_usable(scan, status)) return false;
    if (base->given < base->rows.count) return true;
    base->given = 0;
    return lm_scan_next_batch(scan, &base->rows, status);
}

static bool describe(lm_arrow_reader *base, struct ArrowSchema *schema, lamina_status *status) {
    lamina_scan *scan = ((reader *)base)->scan;
    size_t width = lamina_scan_width(scan);
    lamina_column *columns = NULL;
    if (!LM_NEW(columns, width, status)) return false;
    for (size_t i = 0; i < width; i++) columns[i] = lm_scan_column(scan, i);
    bool ok = lm_arrow_schema(columns, width, schema, status);
    free(columns);
    return ok;
}

lamina_code lamina_scan_arrow(lamina_table *table, const lamina_arrow_options *options,
                              struct ArrowArrayStream *stream, lamina_status *status) {
    static const lamina_arrow_options everything = {0};
    if (options == NULL) options = &everything;
    reader *self = NULL;
    *stream = (struct ArrowArrayStream){0};
    if (!LM_NEW(self, 1, status)) return status->code;
    self->base = (lm_arrow_reader){.describe = describe, .refill = refill, .close = close_reader};
    if (!lm_scan_open_split(table, options->columns, options->column_count, options->filter, options->split,
                            options->split_count, &self->scan, status)) {
        close_reader(&self->base);
        return status->code;
    }
    self->owned_txn = options->closes_txn ? lamina_table_txn(table) : NULL;
    *stream = lm_arrow_stream(&self->base);
    return lm_result(true, status);
}
