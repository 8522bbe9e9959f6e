#include "formats/text/sheet.h"

#include "formats/text/spelling.h"

bool lm_fail_not_utf8(lm_bytes text, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    bool has_zero = memchr(text.data, '\0', text.size) != NULL;
    return lm_fail(status, LAMINA_INVALID,
                   "%s is not UTF-8; name the file's own encoding in the option encoding, as in '%s'",
                   lm_text_describe(text, shown), has_zero ? "utf-16le" : "windows-1252");
}

/* Moves to the next record that is not empty. `*filled_width` is 0 at the end. */
static bool next_record(lm_scanner *scanner, size_t *filled_width, lamina_status *status) {
    do {
        if (!lm_scanner_next(scanner, status)) return false;
        *filled_width = lm_filled_width(scanner);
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

static bool check_unique(lm_bytes name, lm_set *seen, lamina_status *status) {
    if (!lm_names_have(seen, name)) return lm_names_add(seen, name, status);
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID,
                   "duplicate column name %s; give each column its own name in the option columns",
                   lm_text_describe(name, shown));
}

static lm_bytes name_of_field(const lm_sheet *sheet, size_t index) {
    if (sheet->options->columns != NULL) return lm_bytes_of(sheet->options->columns[index]);
    lm_bytes name = lm_trim(lm_cell_bytes(&sheet->scanner.cells[index]));
    /* pandas and R write their row labels first, without a name. */
    return name.size == 0 && index == 0 ? lm_bytes_of("column1") : name;
}

bool lm_sheet_keep_name(lm_sheet *sheet, size_t index, lm_bytes name, lamina_status *status) {
    char *copy = NULL;
    if (!check_name(name, index, status) || !LM_ARENA_NEW(&sheet->arena, copy, name.size + 1, status))
        return false;
    sheet->names[index] = memcpy(copy, name.data, name.size);
    return true;
}

static bool keep_names(lm_sheet *sheet, lamina_status *status) {
    lm_set seen = {0};
    bool ok = LM_ARENA_NEW(&sheet->arena, sheet->names, sheet->width, status);
    for (size_t i = 0; ok && i < sheet->width; i++) {
        lm_bytes name = name_of_field(sheet, i);
        ok = lm_sheet_keep_name(sheet, i, name, status) && check_unique(lm_trim(name), &seen, status);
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
    for (size_t i = 0; i < filled_width; i++) sheet->quotes_all &= scanner->cells[i].quoted;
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

bool lm_sheet_open(lm_sheet *sheet, const lamina_input *input, lamina_load_options *options,
                   const lm_set *names, lamina_status *status) {
    size_t filled_width = 0;
    sheet->options = options;
    if (!lm_input_reader_open(&sheet->scanner.source, input, options->encoding, status) ||
        !lm_dialect_detect_json(&sheet->scanner, options, status)) {
        return false;
    }
    if (options->format == LAMINA_JSONL) return lm_sheet_open_json(sheet, status);
    if (!lm_dialect_find(&sheet->scanner, options, names, &sheet->dialect, status) ||
        !lm_sheet_start(sheet, status) || !next_record(&sheet->scanner, &filled_width, status) ||
        !measure(sheet, filled_width, status)) {
        return false;
    }
    if (!options->no_header) sheet->dialect.skipped_lines = sheet->scanner.next_line - 1;
    return (options->no_header && options->columns == NULL) || keep_names(sheet, status);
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
    if (cell->absent || (cell->quoted && !cell->is_text)) return false; /* JSON quotes all its text. */
    const lm_bytes text = lm_trim(lm_cell_bytes(cell));
    for (size_t i = 0; i < sheet->options->null_count; i++) {
        if (lm_bytes_equal(text, lm_bytes_of(sheet->options->nulls[i]))) return true;
    }
    return false;
}

static void empty_listed_nulls(const lm_sheet *sheet, lm_cell *cells) {
    if (sheet->options->null_count == 0) return;
    for (lm_cell *cell = cells; cell < cells + sheet->width; cell++) {
        if (is_listed_null(sheet, cell)) *cell = (lm_cell){.data = cell->data};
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

static bool next_delimited(lm_sheet *sheet, lm_cell **cells, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    size_t filled_width = 0;
    do {
        if (!next_record(scanner, &filled_width, status)) return false;
        if (filled_width == 0) return true;
    } while (sheet->options->totals == LAMINA_ROW_SKIP && lm_sheet_has_totals_label(sheet, scanner->cells));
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
    if (!(is_json ? lm_sheet_next_json : next_delimited)(sheet, cells, status)) return false;
    if (*cells != NULL) empty_listed_nulls(sheet, *cells);
    return true;
}
