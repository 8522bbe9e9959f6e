#include "formats/text/field.h"

#include "formats/text/sheet.h"

/* Turns \x and pairs of hexadecimal digits into their bytes. Any other cell stands for its own bytes. */
static void decode_binary(lm_cell *cell) {
    lm_bytes rest = lm_cell_bytes(cell);
    if (!lm_accept(&rest, '\\') || !lm_accept(&rest, 'x')) return;
    lm_bytes digits = lm_accept_all(&rest, lm_is_hex_digit);
    if (rest.size > 0 || digits.size % 2 != 0) return;
    cell->size = (uint32_t)(digits.size / 2);
    for (size_t i = 0; i < cell->size; i++) {
        cell->data[i] = (char)(lm_hex_digit(digits.data[2 * i]) * 16 + lm_hex_digit(digits.data[2 * i + 1]));
    }
}

static bool read_bytes(lamina_type type, lm_cell *cell, lamina_value *value, lamina_status *status) {
    if (type.kind == LAMINA_BINARY) {
        decode_binary(cell);
    } else if (!lm_utf8_valid(lm_cell_bytes(cell))) {
        return lm_fail_not_utf8(lm_cell_bytes(cell), status);
    }
    *value = (lamina_value){.type = type, .size = cell->size, .bytes = cell->data};
    return cell->size <= LAMINA_MAX_VALUE_BYTES || lm_value_cast(value, type, value, status);
}

static bool has_digit(lm_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (lm_is_digit(text.data[i])) return true;
    }
    return false;
}

/* What would make sense of a cell which the field cannot read. */
static const char *remedy(const lm_field *field, lm_bytes text) {
    lm_notation other = lm_notation_lenient(field->notation);
    other.decimal_mark = other.decimal_mark == '.' ? ',' : '.';
    other.day_first = !other.day_first;
    lamina_value value;
    lm_remarks remarks = {0};
    bool is_time = field->type.kind == LAMINA_DATE || field->type.kind == LAMINA_TIMESTAMP;
    if (!lm_spelling_read(text, field->type, other, &value, &remarks)) {
        if (is_time && has_digit(text)) {
            return field->type.kind == LAMINA_DATE
                       ? "expected a day of the calendar with a year of four digits, as in '2013-01-31'"
                       : "expected a time with a year of four digits, as in '2013-01-31 10:00:00'";
        }
        return field->existing != NULL && field->freedom == LM_FIXED
                   ? "if it stands for a missing value, list it in the option null; evolve widens a column"
                   : "if it stands for a missing value, list it in the option null";
    }
    if (is_time) {
        return other.day_first ? "it has the day first, which needs the option date_order set to 'dmy'"
                               : "it has the month first, which needs the option date_order set to 'mdy'";
    }
    return other.decimal_mark == ',' ? "a decimal comma needs the option decimal set to ','"
                                     : "a decimal point needs the option decimal set to '.'";
}

static bool fail_to_read(const lm_field *field, lm_bytes text, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char type[LAMINA_TEXT_SIZE];
    lamina_value value;
    lm_remarks remarks = {0};
    lm_text_describe(text, shown);
    if (!lm_spelling_read(text, field->type, lm_notation_lenient(field->notation), &value, &remarks)) {
        return lm_fail(status, LAMINA_INVALID, "%s does not fit the type %s; %s", shown,
                       lamina_type_name(field->type, type), remedy(field, text));
    }
    return lm_fail(
        status, LAMINA_INVALID, "%s is ambiguous: %s%s", shown,
        lm_type_is_number(field->type)
            ? "if it is a negative number, set the option accounting"
            : "if it ends in a year of two digits, set the option first_year (1950 means 1950 to 2049)",
        field->freedom == LM_FIXED ? "" : "; if it is text, say so in the option types");
}

static bool fail_inexact(const lm_field *field, lm_bytes text, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char type[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID,
                   "%s would not stay as it is written in the type %s; give the column's type in the option "
                   "types, which may be string for a new table",
                   lm_text_describe(text, shown), lamina_type_name(field->type, type));
}

bool lm_field_read_any(const lm_field *field, lm_cell *cell, lamina_value *value, lamina_status *status) {
    if (cell->size > 0 || cell->quoted) {
        if (lm_type_storage(field->type) == LM_BYTES) return read_bytes(field->type, cell, value, status);
        lm_bytes text = lm_trim(lm_cell_bytes(cell));
        lm_remarks remarks = {0};
        if (lm_spelling_read(text, field->type, field->notation, value, &remarks)) {
            return !(remarks.lossy && field->exact) || fail_inexact(field, text, status);
        }
        if (!lm_utf8_valid(text)) return lm_fail_not_utf8(text, status);
        if (!lm_spelling_is_missing(text)) return fail_to_read(field, text, status);
    }
    *value = (lamina_value){.type.kind = cell->absent ? LAMINA_ABSENT : LAMINA_NULL};
    return true;
}
