/* A record is scanned only within the buffer. One that reaches the buffer's end is scanned again from its
 * start after a refill, which adds at least half as much again, so the time stays linear.
 *
 * Behind the buffer's text lies a window of line feeds, so a search for the end of a cell needs no bound. */
#include "formats/text/scanner.h"

#include "base/ascii.h"
#include "formats/text/stops.h"

#include <inttypes.h>

enum { READ_BYTES = 128 * 1024 };

typedef enum { SCANNED, NEEDS_MORE, FAILED } outcome;

/* The progress through one record. */
typedef struct {
    char *at;
    char *end;
    lm_stops stops; /* From `at` on. */
    uint64_t line;
    uint64_t open_quote_line; /* Of a quote that the buffer does not close, or 0. */
    bool doubled_quotes;
} cursor;

bool lm_fail_at_line(const lm_scanner *scanner, uint64_t line, lamina_status *status) {
    return lm_fail_in(status, "%s, line %" PRIu64, scanner->source.input.name, line);
}

/* Drops what has been scanned, and reads on. */
static bool refill(lm_scanner *scanner, lamina_status *status) {
    lm_buffer *buffer = &scanner->buffer;
    if (buffer->size - scanner->at > LM_MAX_RECORD_BYTES) {
        return lm_fail_on(scanner, scanner->next_line, status, LAMINA_LIMIT,
                          "the row is over the limit of %d MiB", LAMINA_MAX_ROW_BYTES >> 20);
    }
    buffer->size -= scanner->at;
    if (buffer->size > 0) memmove(buffer->data, buffer->data + scanner->at, buffer->size);
    scanner->at = 0;
    size_t wanted = buffer->size / 2 > READ_BYTES ? buffer->size / 2 : READ_BYTES;
    if (wanted > LM_MAX_RECORD_BYTES + READ_BYTES - buffer->size)
        wanted = LM_MAX_RECORD_BYTES + READ_BYTES - buffer->size;
    if (!lm_buffer_reserve(buffer, wanted + LM_WINDOW_BYTES)) return lm_no_memory(status);
    bool ok = lm_input_reader_read(&scanner->source, buffer, wanted, status) ||
              lm_fail_at_line(scanner, scanner->next_line, status);
    memset(buffer->data + buffer->size, '\n', LM_WINDOW_BYTES);
    return ok;
}

/* Of the line end at `at`. */
static size_t line_end_size(const char *at, const char *end) {
    if (at == end) return 0;
    return at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
}

/* True if only more of the file can tell whether, and how, a line ends at `at`. */
static bool needs_more(const lm_scanner *scanner, const char *at, const char *end) {
    return (at == end || (at + 1 == end && *at == '\r')) && !lm_input_reader_ended(&scanner->source);
}

static bool ended(const lm_scanner *scanner) {
    return scanner->at == scanner->buffer.size && lm_input_reader_ended(&scanner->source);
}

bool lm_scanner_next_line(lm_scanner *scanner, lm_cell *line, lamina_status *status) {
    scanner->line = scanner->next_line;
    scanner->count = 0;
    *line = (lm_cell){0};
    while (!ended(scanner)) {
        char *start = scanner->buffer.data + scanner->at;
        const char *end = scanner->buffer.data + scanner->buffer.size;
        lm_stops stops = lm_stops_from(start, '\n');
        const char *stop = lm_stops_next(&stops, '\n');
        if (!needs_more(scanner, stop, end)) {
            *line = (lm_cell){.data = start, .size = (uint32_t)(stop - start)};
            scanner->at += line->size + line_end_size(stop, end);
            scanner->count = 1;
            scanner->next_line++;
            break;
        }
        if (!refill(scanner, status)) return false;
    }
    return true;
}

static bool starts_with(const lm_scanner *scanner, const char *mark) {
    lm_bytes text = lm_buffer_bytes(&scanner->buffer);
    return lm_accept_text(&text, mark);
}

/* What people load by mistake, and would otherwise hear only that it is not UTF-8. */
static bool check_signature(const lm_scanner *scanner, lamina_status *status) {
    static const struct {
        const char *mark;
        const char *problem;
    } signatures[] = {
        {"\xff\xfe", "UTF-16, not UTF-8; set the option encoding to 'utf-16'"},
        {"\xfe\xff", "UTF-16, not UTF-8; set the option encoding to 'utf-16'"},
        {"\x1f\x8b", "compressed by gzip; unpack it, or give it a name that ends in .gz"},
        {"\3757zXZ", "compressed by xz; unpack it, or give it a name that ends in .xz"},
        {"\x28\xb5\x2f\xfd", "compressed by zstd; unpack it, or give it a name that ends in .zst"},
        {"PK\3\4", "a workbook or a zip archive, not text; save it as CSV, or unpack it"},
        {"\xd0\xcf\x11\xe0", "a workbook, not text; save it as CSV"},
        {"PAR1\x15", "Parquet, not text; set the option format to 'parquet'"},
    };
    for (size_t i = 0; i < LM_LENGTH(signatures); i++) {
        if (!starts_with(scanner, signatures[i].mark)) continue;
        return lm_fail_on(scanner, 1, status, LAMINA_INVALID, "the file is %s", signatures[i].problem);
    }
    return true;
}

bool lm_scanner_start(lm_scanner *scanner, char delimiter, uint64_t skipped_lines, lamina_status *status) {
    if (scanner->cells == NULL && !LM_NEW(scanner->cells, LAMINA_MAX_COLUMNS + 1, status)) return false;
    lm_input_reader_rewind(&scanner->source);
    lm_buffer_clear(&scanner->buffer);
    scanner->delimiter = delimiter;
    scanner->at = 0;
    scanner->count = 0;
    scanner->next_line = 1;
    if (!refill(scanner, status)) return false;
    if (scanner->source.input.mid_file) return true;
    if (!check_signature(scanner, status)) return false;
    if (starts_with(scanner, LM_BYTE_ORDER_MARK)) scanner->at = strlen(LM_BYTE_ORDER_MARK);
    while (scanner->next_line <= skipped_lines && !ended(scanner)) {
        lm_cell skipped;
        if (!lm_scanner_next_line(scanner, &skipped, status)) return false;
    }
    return true;
}

static char *skip_spaces(char *at, char delimiter) {
    while (*at == ' ' && delimiter != ' ') at++;
    return at;
}

static inline void scan_unquoted(cursor *position, char delimiter, lm_cell *cell) {
    char *stop = lm_stops_next(&position->stops, delimiter);
    *cell = (lm_cell){.data = position->at, .size = (uint32_t)(stop - position->at)};
    position->at = stop;
}

/* Returns the closing quote, or the end of the buffer. */
static char *find_closing_quote(char *at, const char *end, uint64_t *line, bool *doubled_quotes) {
    lm_stops stops = lm_stops_from(at, '"');
    while ((at = lm_stops_next(&stops, '"')) < end) {
        if (*at != '"') {
            *line += *at == '\r' || at[-1] != '\r';
        } else if (at[1] == '"') {
            lm_stops_next(&stops, '"');
            *doubled_quotes = true;
        } else {
            break;
        }
    }
    return at;
}

/* For a cell that starts with a quote or a space. Spaces around a quoted cell are not part of it. */
static outcome scan_quoted(const lm_scanner *scanner, cursor *position, lm_cell *cell,
                           lamina_status *status) {
    char *opening = skip_spaces(position->at, scanner->delimiter);
    if (*opening != '"') {
        scan_unquoted(position, scanner->delimiter, cell);
        return SCANNED;
    }
    uint64_t line = position->line;
    *cell = (lm_cell){.data = opening + 1, .quoted = true};
    char *closing = find_closing_quote(cell->data, position->end, &line, &cell->doubled_quotes);
    cell->size = (uint32_t)(closing - cell->data);
    if (closing == position->end) {
        position->open_quote_line = position->line;
        if (!lm_input_reader_ended(&scanner->source)) return NEEDS_MORE;
        lm_status_set(status, LAMINA_INVALID, "a quote opens a cell and is never closed");
        return FAILED;
    }
    char *after = skip_spaces(closing + 1, scanner->delimiter);
    if (*after == scanner->delimiter || *after == '\n' || *after == '\r') {
        position->at = after;
        lm_stops_skip(&position->stops, after, scanner->delimiter);
        lm_stops_next(&position->stops, scanner->delimiter);
        position->line = line;
        position->doubled_quotes |= cell->doubled_quotes;
        return SCANNED;
    }
    /* Many writers of TSV quote nothing, so there `"Hi" she said` is plain text. */
    if (line == position->line && (scanner->delimiter == '\t' || opening != position->at)) {
        scan_unquoted(position, scanner->delimiter, cell);
        return SCANNED;
    }
    lm_status_set(status, LAMINA_INVALID,
                  "a quote opens a cell, and text follows the next quote on line %" PRIu64
                  "; close the first quote, or double the quotes inside the cell",
                  line);
    return FAILED;
}

static inline outcome scan_cells(lm_scanner *scanner, cursor *position, lamina_status *status) {
    const char delimiter = scanner->delimiter;
    lm_cell *const spare = &scanner->cells[LAMINA_MAX_COLUMNS];
    lm_cell *cell = scanner->cells;
    for (;; position->at++) {
        outcome result = SCANNED;
        if (*position->at == '"' || *position->at == ' ') {
            cursor moved = *position; /* Its copy keeps the cursor itself in registers. */
            result = scan_quoted(scanner, &moved, cell, status);
            *position = moved;
        } else {
            scan_unquoted(position, delimiter, cell);
        }
        if (cell->size > LM_MAX_CELL_BYTES) {
            lm_status_set(status, LAMINA_LIMIT, "a cell is over the limit of %d MiB for a value%s",
                          LAMINA_MAX_VALUE_BYTES >> 20,
                          position->open_quote_line != 0 ? "; perhaps its quote is never closed" : "");
            return FAILED;
        }
        if (result != SCANNED) return result;
        /* A spreadsheet may pad its rows with any number of empty cells. */
        if (cell < spare) {
            cell++;
        } else if (cell->size > 0) {
            lm_status_set(status, LAMINA_LIMIT, "the row is over the limit of %d columns",
                          LAMINA_MAX_COLUMNS);
            return FAILED;
        }
        if (*position->at != delimiter) break;
    }
    scanner->count = (size_t)(cell - scanner->cells);
    return needs_more(scanner, position->at, position->end) ? NEEDS_MORE : SCANNED;
}

static void undouble_quotes(lm_cell *cell) {
    uint32_t size = 0;
    for (uint32_t i = 0; i < cell->size; i++) {
        cell->data[size++] = cell->data[i];
        if (cell->data[size - 1] == '"') i++;
    }
    cell->size = size;
}

static void finish_record(lm_scanner *scanner, cursor position) {
    for (size_t i = 0; position.doubled_quotes && i < scanner->count; i++) {
        if (scanner->cells[i].doubled_quotes) undouble_quotes(&scanner->cells[i]);
    }
    scanner->at = (size_t)(position.at - scanner->buffer.data) + line_end_size(position.at, position.end);
    scanner->next_line = position.line + 1;
}

bool lm_scanner_next(lm_scanner *scanner, lamina_status *status) {
    scanner->line = scanner->next_line;
    while (!ended(scanner)) {
        const lm_buffer *buffer = &scanner->buffer;
        cursor position = {
            .at = buffer->data + scanner->at, .end = buffer->data + buffer->size, .line = scanner->line};
        position.stops = lm_stops_from(position.at, scanner->delimiter);
        outcome result = scan_cells(scanner, &position, status);
        if (result == FAILED) return lm_fail_at_line(scanner, position.line, status);
        if (result == SCANNED) {
            finish_record(scanner, position);
            return true;
        }
        if (!refill(scanner, status)) return false;
    }
    scanner->count = 0;
    return true;
}

size_t lm_scanner_filled_width(const lm_scanner *scanner) {
    size_t width = scanner->count;
    for (; width > 0; width--) {
        const lm_cell *cell = &scanner->cells[width - 1];
        if (cell->quoted || lm_trim(lm_cell_bytes(cell)).size > 0) break;
    }
    return width;
}

void lm_scanner_close(lm_scanner *scanner) {
    lm_input_reader_close(&scanner->source);
    lm_buffer_free(&scanner->buffer);
    free(scanner->cells);
}
