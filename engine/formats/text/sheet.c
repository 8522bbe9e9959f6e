#include "formats/text/sheet.h"

#include "formats/text/json.h"
#include "formats/text/spelling.h"

bool lm_needs_quotes(lm_bytes text, char delimiter, bool any_delimiter) {
    if (lm_spelling_is_missing(text) || lm_trim(text).size < text.size) return true;
    if (lm_accept_text(&text, LM_BYTE_ORDER_MARK)) return true;
    if (any_delimiter && text.data[text.size - 1] == '{') return true; /* A quote next would make it JSON. */
    for (size_t i = 0; i < text.size; i++) {
        char character = text.data[i];
        if (character == delimiter || character == '"' || character == '\n' || character == '\r') return true;
        if (any_delimiter && strchr(LM_USUAL_DELIMITERS, character) != NULL) return true;
    }
    return false;
}

/* Moves to the next record that is not empty. `*filled_width` is 0 at the end. */
static bool next_record(lm_scanner *scanner, size_t *filled_width, lamina_status *status) {
    do {
        if (!lm_scanner_next(scanner, status)) return false;
        *filled_width = lm_scanner_filled_width(scanner);
    } while (*filled_width == 0 && scanner->count > 0);
    return true;
}

static bool check_name(lm_bytes name, size_t index, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    if (!lm_utf8_valid(name) || memchr(name.data, '\0', name.size) != NULL)
        return lm_fail_not_utf8(name, status);
    if (name.size > LAMINA_MAX_NAME_BYTES) {
        return lm_fail(status, LAMINA_LIMIT, "the column name %s is over the limit of %d bytes",
                       lm_text_describe(name, shown), LAMINA_MAX_NAME_BYTES);
    }
    return name.size > 0 ||
           lm_fail(status, LAMINA_INVALID,
                   "column %zu has no name; give names in the option columns, or if this line is not the "
                   "header, set the option skip",
                   index + 1);
}

static bool keep_name(lm_sheet *sheet, size_t index, lm_bytes name, lamina_status *status) {
    char *copy = NULL;
    if (!check_name(name, index, status) || !LM_ARENA_NEW(&sheet->arena, copy, name.size + 1, status))
        return false;
    sheet->names[index] = memcpy(copy, name.data, name.size);
    return true;
}

/* ---- JSON Lines: its fields are the names of all lines, in the order of their first use ---------- */

enum { SLOTS = 2 * LAMINA_MAX_COLUMNS };

/* Finds the slot that holds the name's field, counted from 1, or else the free slot where it belongs. */
static uint16_t *find_slot(const lm_sheet *sheet, lm_bytes name) {
    uint64_t hash = 0;
    name = lm_trim(name);
    for (size_t i = 0; i < name.size; i++) hash = hash * 131 + (uint8_t)lm_lower(name.data[i]);
    for (hash = lm_hash_integer(hash);; hash++) {
        uint16_t *slot = &sheet->field_slots[hash % SLOTS];
        if (*slot == 0 || lm_equal_ignoring_case(name, lm_trim(lm_bytes_of(sheet->names[*slot - 1]))))
            return slot;
    }
}

static bool add_field(lm_sheet *sheet, lm_bytes name, uint16_t *slot, lamina_status *status) {
    if (sheet->width == LAMINA_MAX_COLUMNS) {
        return lm_fail(status, LAMINA_LIMIT, "the names are over the limit of %d columns",
                       LAMINA_MAX_COLUMNS);
    }
    if (name.size == 0) return lm_fail(status, LAMINA_INVALID, "a member has an empty name");
    if (!keep_name(sheet, sheet->width, name, status)) return false;
    sheet->name_lines[sheet->width] = sheet->scanner.line;
    *slot = (uint16_t)++sheet->width;
    return true;
}

/* Spaces around a name belong to it only if every line has them. */
static bool respell_field(lm_sheet *sheet, lm_bytes name, uint16_t *slot, lamina_status *status) {
    const lm_bytes known = lm_bytes_of(sheet->names[*slot - 1]);
    const lm_bytes trimmed = lm_trim(known);
    return trimmed.size == known.size || lm_equal_ignoring_case(name, known) ||
           keep_name(sheet, *slot - 1U, trimmed, status);
}

/* Without `cells` the line's new names become fields. With them, its values go to their fields. */
static bool read_object(lm_sheet *sheet, const lm_cell *line, lm_cell *cells, lamina_status *status) {
    lm_json json;
    if (!lm_json_open(&json, line, status)) return false;
    for (;;) {
        lm_cell name;
        lm_cell value;
        bool found = false;
        char shown[LM_DESCRIPTION_SIZE];
        if (!lm_json_next(&json, &name, &value, &found, status)) return false;
        if (!found) return true;
        const lm_bytes spelling = lm_cell_bytes(&name);
        uint16_t *slot = find_slot(sheet, spelling);
        if (cells == NULL) {
            if (!(*slot == 0 ? add_field : respell_field)(sheet, spelling, slot, status)) return false;
        } else if (*slot == 0) {
            return lm_fail(status, LAMINA_INVALID, "the file changed while it was being loaded");
        } else if (!cells[*slot - 1].absent) {
            return lm_fail(status, LAMINA_INVALID, "duplicate name %s", lm_text_describe(spelling, shown));
        } else {
            cells[*slot - 1] = value;
        }
    }
}

/* Moves to the next line that is not blank. It is empty at the end. */
static bool next_line(lm_scanner *scanner, lm_cell *line, lamina_status *status) {
    do {
        if (!lm_scanner_next_line(scanner, line, status)) return false;
    } while (scanner->count > 0 && lm_trim(lm_cell_bytes(line)).size == 0);
    return true;
}

static bool open_json(lm_sheet *sheet, lamina_status *status) {
    sheet->dialect.skipped_lines = sheet->options->skip_lines;
    sheet->header_line = sheet->options->skip_lines + 1;
    sheet->quotes_all = true;
    return LM_ARENA_NEW(&sheet->arena, sheet->names, LAMINA_MAX_COLUMNS, status) &&
           LM_ARENA_NEW(&sheet->arena, sheet->name_lines, LAMINA_MAX_COLUMNS, status) &&
           LM_ARENA_NEW(&sheet->arena, sheet->field_slots, SLOTS, status) && lm_sheet_start(sheet, status);
}

bool lm_sheet_gather_names(lm_sheet *sheet, bool *ended, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    const uint64_t limit = scanner->source.offset + LM_STEP_BYTES;
    while (scanner->source.offset < limit) {
        lm_cell line;
        if (!next_line(scanner, &line, status)) return false;
        *ended = line.size == 0;
        if (*ended) break;
        if (!read_object(sheet, &line, NULL, status)) return lm_fail_at_line(scanner, scanner->line, status);
    }
    return true;
}

static bool next_json(lm_sheet *sheet, lm_cell **cells, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    lm_cell line;
    if (!next_line(scanner, &line, status)) return false;
    if (line.size == 0) return true;
    *cells = scanner->cells;
    for (size_t i = 0; i < sheet->width; i++)
        scanner->cells[i] = (lm_cell){.data = line.data, .absent = true};
    return read_object(sheet, &line, *cells, status) || lm_fail_at_line(scanner, scanner->line, status);
}

/* ---- Delimited text ----------------------------------------------------------------------------- */

static bool check_unique(lm_bytes name, lm_set *seen, lamina_status *status) {
    if (!lm_names_have(seen, name)) return lm_names_add(seen, name, status);
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID,
                   "duplicate column name %s; give each column its own name in the option columns",
                   lm_text_describe(name, shown));
}

static lm_bytes name_of_field(const lm_sheet *sheet, size_t index) {
    if (sheet->options->columns != NULL) return lm_bytes_of(sheet->options->columns[index]);
    const lm_cell *cell = &sheet->scanner.cells[index];
    lm_bytes name =
        cell->quoted && !sheet->quotes_freely ? lm_cell_bytes(cell) : lm_trim(lm_cell_bytes(cell));
    /* pandas and R write their row labels first, without a name. */
    return name.size == 0 && index == 0 ? lm_bytes_of("column1") : name;
}

static bool keep_names(lm_sheet *sheet, lamina_status *status) {
    lm_set seen = {0};
    bool ok = LM_ARENA_NEW(&sheet->arena, sheet->names, sheet->width, status);
    for (size_t i = 0; ok && i < sheet->width; i++) {
        lm_bytes name = name_of_field(sheet, i);
        ok = keep_name(sheet, i, name, status) && check_unique(name, &seen, status);
    }
    lm_set_free(&seen);
    return ok || lm_fail_at_line(&sheet->scanner, sheet->header_line, status);
}

/* Takes the width and the quoting from the current record, which is the header or else the first row. */
static bool measure(lm_sheet *sheet, size_t filled_width, lamina_status *status) {
    const lm_scanner *scanner = &sheet->scanner;
    const lamina_load_options *options = sheet->options;
    sheet->header_line = scanner->line;
    sheet->quotes_all = true;
    for (const lm_cell *cell = scanner->cells; cell < scanner->cells + filled_width; cell++) {
        sheet->quotes_all &= cell->quoted;
        sheet->quotes_freely |=
            cell->quoted && !lm_needs_quotes(lm_cell_bytes(cell), scanner->delimiter, true);
    }
    sheet->padded_width = scanner->count;
    sheet->width = options->no_header ? scanner->count : filled_width;
    if (options->columns == NULL) {
        while (!options->no_header && sheet->width > 1 && name_of_field(sheet, sheet->width - 1).size == 0) {
            sheet->width--;
        }
        return true;
    }
    sheet->width = options->column_count;
    if (options->no_header || scanner->count == 0) {
        sheet->padded_width = sheet->width;
    } else if (sheet->width < filled_width || sheet->width > scanner->count) {
        return lm_fail_on(scanner, scanner->line, status, LAMINA_INVALID,
                          "the header has %zu columns, but the option columns names %zu", filled_width,
                          sheet->width);
    }
    return true;
}

/* A row could be the same as a header of one cell, of numbers, or of names that an export has to quote. */
static bool keep_header(lm_sheet *sheet, size_t width, lamina_status *status) {
    const lm_scanner *scanner = &sheet->scanner;
    lm_cell *cells = NULL;
    bool is_distinct = false;
    if (!LM_ARENA_NEW(&sheet->arena, cells, width, status)) return false;
    for (size_t i = 0; i < width; i++) {
        lm_bytes text = lm_trim(lm_cell_bytes(&scanner->cells[i]));
        bool needs_quotes = scanner->cells[i].quoted &&
                            lm_needs_quotes(lm_cell_bytes(&scanner->cells[i]), scanner->delimiter, true);
        is_distinct |= text.size > 0 && !needs_quotes && !lm_spelling_is_value(text);
        if (!lm_arena_keep(&sheet->arena, &text, status)) return false;
        cells[i] = (lm_cell){
            .data = (char *)text.data, .size = (uint32_t)text.size, .quoted = scanner->cells[i].quoted};
    }
    sheet->header = cells;
    sheet->header_width = is_distinct && width > 1 ? width : 0;
    return true;
}

bool lm_sheet_open(lm_sheet *sheet, const lamina_input *input, lamina_load_options *options,
                   const lm_set *names, lamina_status *status) {
    size_t filled_width = 0;
    sheet->options = options;
    if (!lm_input_reader_open(&sheet->scanner.source, input, options->encoding, status) ||
        !lm_dialect_detect_json(&sheet->scanner, options, status)) {
        return false;
    }
    if (options->format == LAMINA_JSONL) return open_json(sheet, status);
    if (!lm_dialect_find(&sheet->scanner, options, names, &sheet->dialect, status) ||
        !lm_sheet_start(sheet, status) || !next_record(&sheet->scanner, &filled_width, status) ||
        !measure(sheet, filled_width, status)) {
        return false;
    }
    if (options->no_header) return options->columns == NULL || keep_names(sheet, status);
    sheet->dialect.skipped_lines = sheet->scanner.next_line - 1;
    return keep_names(sheet, status) && keep_header(sheet, filled_width, status);
}

bool lm_sheet_open_stretch(lm_sheet *sheet, const lm_sheet *whole, uint64_t from, uint64_t to,
                           lamina_status *status) {
    lamina_input stretch = whole->scanner.source.input;
    stretch.start += from;
    stretch.size = to - from;
    stretch.mid_file = from > 0;
    *sheet = *whole;
    sheet->scanner = (lm_scanner){0};
    sheet->arena = (lm_arena){0};
    return lm_input_reader_open(&sheet->scanner.source, &stretch, whole->options->encoding, status) &&
           lm_sheet_start(sheet, status);
}

void lm_sheet_close(lm_sheet *sheet) {
    lm_scanner_close(&sheet->scanner);
    lm_arena_free(&sheet->arena);
}

bool lm_sheet_start(lm_sheet *sheet, lamina_status *status) {
    return lm_scanner_start(&sheet->scanner, sheet->dialect.delimiter, sheet->dialect.skipped_lines, status);
}

/* For a record that does not have exactly the sheet's width. */
static bool fit_record(lm_sheet *sheet, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    size_t needed = scanner->count;
    while (needed > sheet->width && lm_trim(lm_cell_bytes(&scanner->cells[needed - 1])).size == 0) needed--;
    if (needed == sheet->width && scanner->count <= sheet->padded_width) return true;
    if (sheet->options->fit_ragged) {
        for (size_t i = scanner->count; i < sheet->width; i++) {
            scanner->cells[i] = (lm_cell){.data = scanner->cells[0].data};
        }
        return true;
    }
    return lm_fail_on(scanner, scanner->line, status, LAMINA_INVALID,
                      "the row has %zu field%s, but should have %zu; set the option ragged to 'fit' "
                      "to pad or cut such rows%s",
                      scanner->count, scanner->count == 1 ? "" : "s", sheet->width,
                      sheet->width == 1 || scanner->line <= sheet->dialect.skipped_lines + LM_MOST_TITLE_LINES
                          ? ", or set delimiter, or skip if a title is above the header"
                          : "");
}

static bool is_listed_null(const lm_sheet *sheet, const lm_cell *cell) {
    const lm_bytes text = lm_trim(lm_cell_bytes(cell));
    for (size_t i = 0; i < sheet->options->null_count && !cell->absent; i++) {
        if (lm_bytes_equal(text, lm_bytes_of(sheet->options->nulls[i]))) return true;
    }
    return false;
}

/* In quotes such a word may still be text, except in JSON, which quotes all its text. */
static void mark_listed_nulls(const lm_sheet *sheet, lm_cell *cells) {
    if (sheet->options->null_count == 0) return;
    for (lm_cell *cell = cells; cell < cells + sheet->width; cell++) {
        if (!is_listed_null(sheet, cell)) continue;
        cell->means_null = true;
        if (!cell->quoted || cell->is_text) *cell = (lm_cell){.data = cell->data};
    }
}

bool lm_sheet_has_totals_label(const lm_sheet *sheet, const lm_cell *cells) {
    if (sheet->options->format == LAMINA_JSONL) return false;
    for (size_t i = 0; i < sheet->width && i < sheet->scanner.count; i++) {
        lm_bytes text = lm_trim(lm_cell_bytes(&cells[i]));
        if (text.size > 0 && !is_listed_null(sheet, &cells[i]))
            return (!cells[i].quoted || sheet->quotes_all) && lm_spelling_is_totals_label(text);
    }
    return false;
}

/* Files that were joined each bring their header, and may bring a byte order mark, which hides a quote. */
static bool repeats_header(const lm_sheet *sheet, size_t filled_width) {
    if (filled_width != sheet->header_width) return false;
    for (size_t i = 0; i < filled_width; i++) {
        const lm_cell *cell = &sheet->scanner.cells[i];
        lm_bytes text = lm_cell_bytes(cell);
        if (i == 0 && lm_accept_text(&text, LM_BYTE_ORDER_MARK) && text.size > 1 && lm_accept(&text, '"'))
            text.size--;
        if (cell->quoted && !sheet->header[i].quoted) return false;
        if (!lm_bytes_equal(lm_trim(text), lm_cell_bytes(&sheet->header[i]))) return false;
    }
    return true;
}

static bool is_left_out(const lm_sheet *sheet, size_t filled_width) {
    return repeats_header(sheet, filled_width) || (sheet->options->totals == LAMINA_ROW_SKIP &&
                                                   lm_sheet_has_totals_label(sheet, sheet->scanner.cells));
}

static void drop_spacing(lm_scanner *scanner, unsigned spacing) {
    for (size_t i = 0; i < scanner->count; i++) {
        lm_cell *cell = &scanner->cells[i];
        if (cell->quoted) continue;
        for (; i > 0 && cell->size > 0 && cell->data[0] == ' '; cell->size--) cell->data++;
        while ((spacing & LM_SPACE_BEFORE) != 0 && cell->size > 0 && cell->data[cell->size - 1] == ' ')
            cell->size--;
    }
}

static bool next_delimited(lm_sheet *sheet, lm_cell **cells, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    size_t filled_width = 0;
    do {
        if (!next_record(scanner, &filled_width, status)) return false;
        if (filled_width == 0) return true;
    } while (is_left_out(sheet, filled_width));
    if (sheet->dialect.spacing != 0) drop_spacing(scanner, sheet->dialect.spacing);
    if (scanner->count != sheet->width && !fit_record(sheet, status)) return false;
    lm_cell *first = scanner->cells;
    if (filled_width == 1 && !first->quoted &&
        lm_bytes_equal(lm_cell_bytes(first), lm_bytes_of(LM_NULL_ROW_MARK))) {
        first->size = 0;
    }
    *cells = first;
    return true;
}

bool lm_sheet_next(lm_sheet *sheet, lm_cell **cells, lamina_status *status) {
    bool is_json = sheet->options->format == LAMINA_JSONL;
    *cells = NULL;
    if (!(is_json ? next_json : next_delimited)(sheet, cells, status)) return false;
    if (*cells != NULL) mark_listed_nulls(sheet, *cells);
    return true;
}
