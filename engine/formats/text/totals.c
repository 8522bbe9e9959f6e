#include "formats/text/totals.h"

#include <math.h>

/* A spreadsheet adds up the numbers that it holds, and saves the rounded ones that it shows. */
static const double TOLERANCE = 0.005;

/* What adding doubles leaves of terms that cancel out, as a share of their magnitude. */
static const double NOISE = 1e-12;

static bool read_number(const lm_field *field, const lm_cell *cell, double *number) {
    lm_reading reading;
    if (!lm_type_is_number(field->type) ||
        !lm_spelling_read(lm_trim(lm_cell_bytes(cell)), (lamina_type){.kind = LAMINA_DOUBLE}, field->notation,
                          &reading)) {
        return false;
    }
    *number = reading.value.real;
    return isfinite(*number);
}

static void add(lm_sum *sum, double number) {
    sum->value += number;
    sum->magnitude += fabs(number);
    sum->terms++;
}

static bool equals(lm_sum sum, double number) {
    return fabs(sum.value - number) < TOLERANCE * fabs(number) + NOISE * sum.magnitude;
}

static bool adds_up(lm_sum sum, double number) {
    return sum.terms > 1 && equals(sum, number);
}

/* False if the number is a total. */
static bool take_number(lm_running_total *total, double number, bool is_labelled) {
    if (is_labelled && (adds_up(total->section, number) || adds_up(total->whole, number))) return false;
    if (!is_labelled || !equals(total->section, number)) add(&total->whole, number);
    add(&total->section, number);
    return true;
}

bool lm_totals_take_row(const lm_sheet *sheet, const lm_field *fields, const lm_cell *cells,
                        lm_running_total *totals, lamina_status *status) {
    bool is_labelled = lm_sheet_has_totals_label(sheet, cells);
    for (size_t i = 0; i < sheet->width; i++) {
        double number = 0;
        if (read_number(&fields[i], &cells[i], &number) && !take_number(&totals[i], number, is_labelled)) {
            char name[LM_DESCRIPTION_SIZE];
            return lm_fail_on(&sheet->scanner, sheet->scanner.line, status, LAMINA_INVALID,
                              "this looks like a row of totals, since it adds up the column %s; set the "
                              "option totals to 'keep', or to 'skip' to drop all rows with such a label",
                              lm_text_describe(lm_bytes_of(fields[i].name), name));
        }
        if (is_labelled) totals[i].section = (lm_sum){0};
    }
    return true;
}
