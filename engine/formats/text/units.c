/* The first row is taken for units if it has words above numbers, and no number or other text of its own. */
#include "formats/text/units.h"

/* What the sampled rows hold in one field. */
typedef struct {
    bool has_unit;  /* Its first cell is not blank, */
    bool has_words; /* and is more than a dash or something in brackets, which could head text too. */
    size_t numbers; /* The rest count the cells below. */
    size_t texts;
    size_t blanks;
} column_sample;

static bool is_number_or_time(const lm_cell *cell) {
    static const lamina_kind kinds[] = {LAMINA_DOUBLE, LAMINA_TIMESTAMP};
    const lm_notation any = lm_notation_lenient((lm_notation){0});
    for (size_t i = 0; i < LM_LENGTH(kinds); i++) {
        lm_reading reading;
        if (lm_spelling_may_be(lm_trim(lm_cell_bytes(cell)), kinds[i], any, &reading)) return true;
    }
    return false;
}

static bool has_number_or_time(const lm_cell *cells, size_t width) {
    for (size_t i = 0; i < width; i++) {
        if (is_number_or_time(&cells[i])) return true;
    }
    return false;
}

static column_sample sample_first_cell(const lm_cell *cell) {
    lm_bytes text = lm_trim(lm_cell_bytes(cell));
    if (lm_cell_is_missing(cell)) return (column_sample){0};
    bool is_mark = lm_is_word(text, "-") || text.data[0] == '(' || text.data[0] == '[';
    return (column_sample){.has_unit = true, .has_words = !is_mark};
}

static void sample_later_cell(column_sample *column, const lm_field *field, const lm_cell *cell) {
    if (lm_cell_is_missing(cell)) {
        column->blanks++;
    } else if (!lm_type_is_text(field->type) && is_number_or_time(cell)) {
        column->numbers++;
    } else {
        column->texts++;
    }
}

static bool take_sample(lm_sheet *sheet, const lm_field *fields, lm_cell *cells, column_sample *columns,
                        lamina_status *status) {
    for (size_t i = 0; i < sheet->width; i++) columns[i] = sample_first_cell(&cells[i]);
    for (size_t row = 1; row < LM_SAMPLE_RECORDS && cells != NULL; row++) {
        if (!lm_sheet_next(sheet, &cells, status)) return false;
        for (size_t i = 0; cells != NULL && i < sheet->width; i++)
            sample_later_cell(&columns[i], &fields[i], &cells[i]);
    }
    return true;
}

/* One odd cell is only that. It takes a second column in which the first row is unlike the rest. */
static bool shows_units(const column_sample *columns, size_t width) {
    size_t units = 0;
    size_t gaps = 0;
    for (const column_sample *column = columns; column < columns + width; column++) {
        if (column->has_words && column->texts > 0) return false;
        if (column->has_unit && column->texts == 0) {
            units += column->numbers > 1;
        } else {
            gaps += column->blanks == 0;
        }
    }
    return units > 0 && units + gaps > 1;
}

static bool refuse_units(lm_sheet *sheet, const lm_field *fields, lm_cell *first_row, lamina_status *status) {
    const uint64_t line = sheet->scanner.line;
    column_sample *columns = NULL;
    bool ok = LM_NEW(columns, sheet->width, status) && take_sample(sheet, fields, first_row, columns, status);
    if (ok && shows_units(columns, sheet->width)) {
        ok =
            lm_fail_on(&sheet->scanner, line, status, LAMINA_INVALID,
                       "this looks like a row of units, since it has only text above columns of numbers; "
                       "set the option units to 'skip' or 'keep', or list words for a missing value in null");
    }
    free(columns);
    return ok;
}

bool lm_units_settle(lm_sheet *sheet, const lm_field *fields, lamina_status *status) {
    const lamina_load_options *options = sheet->options;
    bool skips = options->units == LAMINA_ROW_SKIP;
    bool looks =
        options->units == LAMINA_ROW_REFUSE && options->format != LAMINA_JSONL && !options->no_header;
    if (!skips && !looks) return true;
    lm_cell *first_row = NULL;
    if (!lm_sheet_start(sheet, status) || !lm_sheet_next(sheet, &first_row, status)) return false;
    if (first_row == NULL) return true;
    bool is_data = has_number_or_time(first_row, sheet->width);
    if (looks) return is_data || refuse_units(sheet, fields, first_row, status);
    sheet->dialect.skipped_lines = sheet->scanner.next_line - 1;
    return !is_data || lm_fail_on(&sheet->scanner, sheet->scanner.line, status, LAMINA_INVALID,
                                  "the option units would skip this row, but it holds a number or a date");
}
