/* Writes a scan to a descriptor, one buffer of lines a step. */
#include "base/memory.h"
#include "formats/text/render.h"
#include "formats/text/stream.h"

enum { STEP_BYTES = 256 * 1024 };

struct lamina_export {
    lamina_scan *scan;
    lamina_format format;
    lm_render_style style;
    int fd;
    lamina_value *names;
    bool *are_json;
    lm_buffer lines;
    lamina_progress progress;
    lamina_status failure; /* Once rows have been lost, no later step may succeed. */
};

static void render(lamina_export *exporter, const lamina_value *row) {
    size_t width = lamina_scan_width(exporter->scan);
    if (exporter->format == LAMINA_JSONL) {
        lm_render_json(&exporter->lines, exporter->names, exporter->are_json, row, width);
    } else {
        lm_render_delimited(&exporter->lines, exporter->style, exporter->names, row, width);
    }
}

static bool open_export(lamina_export *exporter, lamina_table *table, const lamina_export_options *options,
                        lamina_status *status) {
    exporter->format = options->format;
    exporter->style = (lm_render_style){options->format == LAMINA_TSV ? '\t' : ',', options->spreadsheet};
    if ((unsigned)options->format > LAMINA_JSONL) {
        return lm_fail(status, LAMINA_INVALID, "the format of an export is csv, tsv or jsonl");
    }
    if (options->spreadsheet && options->format == LAMINA_JSONL) {
        return lm_fail(status, LAMINA_INVALID, "the option spreadsheet needs the format csv or tsv");
    }
    if (lamina_scan_open(table, options->columns, options->column_count, options->filter, &exporter->scan,
                         status) != LAMINA_OK) {
        return false;
    }
    size_t width = lamina_scan_width(exporter->scan);
    if (width == 0) return lm_fail(status, LAMINA_INVALID, "an export needs at least one column");
    if (!LM_NEW(exporter->names, width, status) || !LM_NEW(exporter->are_json, width, status)) return false;
    for (size_t i = 0; i < width; i++) {
        const char *name = lamina_scan_column_name(exporter->scan, i);
        exporter->names[i] = lamina_string(name, strlen(name));
        size_t place = 0;
        lamina_status hidden;
        exporter->are_json[i] = lamina_table_column(table, name, &place, &hidden) == LAMINA_OK &&
                                lamina_table_definition(table)->columns[place].json;
    }
    if (exporter->format != LAMINA_JSONL)
        lm_render_header(&exporter->lines, exporter->style, exporter->names, width);
    return lm_buffer_ok(&exporter->lines, status);
}

lamina_code lamina_export_open(lamina_table *table, int fd, const lamina_export_options *options,
                               lamina_export **exporter, lamina_status *status) {
    static const lamina_export_options defaults;
    if (!LM_NEW(*exporter, 1, status)) return status->code;
    (*exporter)->fd = fd;
    if (open_export(*exporter, table, options != NULL ? options : &defaults, status)) {
        return lm_result(true, status);
    }
    lamina_export_close(*exporter);
    *exporter = NULL;
    return status->code;
}

static bool step(lamina_export *exporter, lamina_status *status) {
    lm_buffer *lines = &exporter->lines;
    bool ended = false;
    while (lines->size < STEP_BYTES && !lines->failed) {
        const lamina_value *row = NULL;
        if (lamina_scan_next(exporter->scan, &row, status) != LAMINA_OK) return false;
        ended = row == NULL;
        if (ended) break;
        render(exporter, row);
        exporter->progress.rows++;
    }
    if (!lm_buffer_ok(lines, status) ||
        !lm_stream_write(exporter->fd, lm_buffer_bytes(lines), "the export", status)) {
        return false;
    }
    exporter->progress.bytes += lines->size;
    exporter->progress.done = ended;
    lm_buffer_clear(lines);
    return true;
}

lamina_code lamina_export_step(lamina_export *exporter, lamina_progress *progress, lamina_status *status) {
    lamina_status *failure = &exporter->failure;
    bool ok = failure->code == LAMINA_OK && (exporter->progress.done || step(exporter, failure));
    *progress = exporter->progress;
    if (!ok) *status = *failure;
    return lm_result(ok, status);
}

void lamina_export_close(lamina_export *exporter) {
    if (exporter == NULL) return;
    lamina_scan_close(exporter->scan);
    lm_buffer_free(&exporter->lines);
    free(exporter->names);
    free(exporter->are_json);
    free(exporter);
}
