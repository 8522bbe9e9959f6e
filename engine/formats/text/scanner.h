/* Splits delimited text into records and cells.
 *
 * Lines end in LF, CRLF or CR. A cell that starts with a quote runs to the closing one, and has two
 * quotes for each one in its text; anywhere else, as in `5" pipe`, a quote is an ordinary character. */
#ifndef LM_FORMATS_TEXT_SCANNER_H
#define LM_FORMATS_TEXT_SCANNER_H

#include "base/memory.h"
#include "formats/text/input.h"

#define LM_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Lasts until the next record. Its bytes may be overwritten, and eight may be read from any of them. */
typedef struct {
    char *data;
    uint32_t size;
    bool quoted;
    bool is_text;        /* A JSON string. */
    bool absent;         /* Not in its JSON object. */
    bool means_null;     /* In quotes, it is a word that the options list for NULL. */
    bool doubled_quotes; /* Only while the record is being scanned. */
} lm_cell;

static inline lm_bytes lm_cell_bytes(const lm_cell *cell) {
    return (lm_bytes){cell->data, cell->size};
}

/* Starts zeroed, with its source open. */
typedef struct {
    lm_input_reader source;
    char delimiter;
    lm_buffer buffer;
    size_t at;          /* Where the next record starts in the buffer. */
    uint64_t line;      /* Where the current record starts, counted from 1. */
    uint64_t next_line; /* And the next one. */
    lm_cell *cells;     /* With room for LAMINA_MAX_COLUMNS + 1. */
    size_t count;       /* 0 at the end; an empty line has one cell. */
} lm_scanner;

/* Goes to the start of the text, behind any byte order mark, and then past some lines. */
bool lm_scanner_start(lm_scanner *scanner, char delimiter, uint64_t skipped_lines, lamina_status *status);

bool lm_scanner_next(lm_scanner *scanner, lamina_status *status);

/* Takes the next line whole, whatever is in it. It is empty, and the count is 0, at the end. */
bool lm_scanner_next_line(lm_scanner *scanner, lm_cell *line, lamina_status *status);

/* Where the next record starts in a source that is not converted. */
static inline uint64_t lm_scanner_offset(const lm_scanner *scanner) {
    return scanner->source.offset - (scanner->buffer.size - scanner->at);
}

/* How many cells the current record has, without the blank ones at its end. An empty row has none. */
size_t lm_scanner_filled_width(const lm_scanner *scanner);

void lm_scanner_close(lm_scanner *scanner);

/* Puts the file's name and a line before the message in `status`, and is false. */
bool lm_fail_at_line(const lm_scanner *scanner, uint64_t line, lamina_status *status);

#define lm_fail_on(scanner, line, status, ...)                                                               \
    (lm_status_set(status, __VA_ARGS__), lm_fail_at_line(scanner, line, status), lm_false())

#endif
