#include "formats/text/field.h"

#include "base/cast.h"
#include "base/json.h"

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

/* Turns a JSON string back into its text. That fits where it stood, since no escape here is needless. */
static void quote_again(lm_cell *cell) {
    static const char escaped[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    size_t size = cell->size;
    for (size_t i = 0; i < cell->size; i++) {
        if (lm_json_is_ordinary(cell->data[i])) continue;
        size += memchr(escaped, cell->data[i], sizeof escaped - 1) != NULL ? 1 : sizeof "u00XX" - 1;
    }
    char *at = cell->data + size;
    *at = '"';
    for (size_t i = cell->size; i-- > 0;) {
        char byte = cell->data[i];
        const char *known = memchr(escaped, byte, sizeof escaped - 1);
        char escape[] = {'\\', 'u', '0', '0', (char)('0' + (byte >> 4 & 1)), "0123456789abcdef"[byte & 15]};
        if (known != NULL) escape[1] = letters[known - escaped];
        if (lm_json_is_ordinary(byte)) {
            *--at = byte;
        } else {
            at -= known != NULL ? 2 : sizeof escape;
            memcpy(at, escape, known != NULL ? 2 : sizeof escape);
        }
    }
    *cell = (lm_cell){.data = cell->data - 1, .size = (uint32_t)size + 2};
    cell->data[0] = '"';
}

static bool read_json(const lm_field *field, lm_cell *cell, lamina_value *value, lamina_status *status) {
    if (cell->is_text) quote_again(cell);
    return read_bytes(field->type, cell, value, status) && lm_json_verify(lm_value_bytes(value), status);
}

/* What would make sense of a cell which the field cannot read. */
static const char *remedy(const lm_field *field, lm_bytes text) {
    lm_notation other = lm_notation_lenient(field->notation);
    other.decimal_mark = other.decimal_mark == '.' ? ',' : '.';
    other.day_first = !other.day_first;
    lm_reading reading;
    bool is_time = field->type.kind == LAMINA_DATE || field->type.kind == LAMINA_TIMESTAMP;
    if (lm_spelling_read(text, field->type, other, &reading)) {
        if (is_time) {
            return other.day_first ? "it has the day first, which needs the option date_order set to 'dmy'"
                                   : "it has the month first, which needs the option date_order set to 'mdy'";
        }
        return other.decimal_mark == ',' ? "a decimal comma needs the option decimal set to ','"
                                         : "a decimal point needs the option decimal set to '.'";
    }
    if (is_time && !lm_spelling_is_word(text)) {
        return field->type.kind == LAMINA_DATE
                   ? "expected a day of the calendar with a year of four digits, as in '2013-01-31'"
                   : "expected a time with a year of four digits, as in '2013-01-31 10:00:00'";
    }
    if (field->existing == NULL || field->freedom != LM_FIXED) {
        return "if it stands for a missing value, list it in the option null; if the column is text, say so "
               "in "
               "the option types";
    }
    return "if it stands for a missing value, list it in the option null; the options evolve and types widen "
           "a "
           "column";
}

static bool fail_to_read(const lm_field *field, lm_bytes text, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char type[LAMINA_TEXT_SIZE];
    lm_reading reading;
    if (!lm_utf8_valid(text)) return lm_fail_not_utf8(text, status);
    lm_text_describe(text, shown);
    if (!lm_spelling_read(text, field->type, lm_notation_lenient(field->notation), &reading)) {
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

static bool fail_to_keep(const lm_field *field, lm_bytes text, const char *way_out, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char type[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s would not stay as it is written in the type %s; %s",
                   lm_text_describe(text, shown), lamina_type_name(field->type, type), way_out);
}

/* What the column would lose of a cell that it can read, and how to settle that. NULL if nothing. */
static const char *find_loss(const lm_field *field, const lm_reading *reading) {
    if (reading->rounded && !field->rounds) {
        return "to keep its digits, widen the column with the option evolve or types; to round it, set the "
               "option exact to false";
    }
    if (reading->is_code && field->refuses_codes) {
        return "if it is a number, give the column's type in the option types; if it is text, set the option "
               "evolve, or give the type string to a new table";
    }
    if (reading->currency != 0 && reading->currency != field->currency) {
        return "the column has another currency sign further up; give it the type string in the option types";
    }
    if ((reading->clues & (LM_UNIX_SECONDS | LM_SECONDS_LIKE_HOUR)) != 0 && !field->counts_seconds) {
        return "write it as in '2013-01-31 10:00:00'; if it is in Unix seconds, set the option exact to "
               "false";
    }
    return NULL;
}

static bool move_to_utc(const lm_field *field, lm_bytes text, int64_t *time, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    const lm_showing showing = lm_zone_to_utc(field->zone, *time, time);
    const lm_integer_range range = lm_type_range(field->type);
    if (*time < range.least || *time > range.most) {
        return lm_fail(status, LAMINA_INVALID, "%s is outside the years 0000 to 9999 in UTC",
                       lm_text_describe(text, shown));
    }
    return showing == LM_SHOWN_ONCE || field->rounds ||
           lm_fail(status, LAMINA_INVALID,
                   "%s %s in the option timezone, whose clocks change then; write it with an offset, or set "
                   "the option exact to false to take the offset from before the change",
                   lm_text_describe(text, shown),
                   showing == LM_SHOWN_TWICE ? "is ambiguous" : "does not exist");
}

bool lm_field_convert(const lm_field *field, lm_bytes text, lamina_value *value, char room[LAMINA_WIDE_BYTES],
                      lamina_status *status) {
    lm_reading reading;
    if (!lm_spelling_read(text, field->type, field->notation, &reading))
        return fail_to_read(field, text, status);
    const char *loss = find_loss(field, &reading);
    if (loss != NULL) return fail_to_keep(field, text, loss, status);
    *value = reading.value;
    if (lm_type_is_wide(field->type)) value->bytes = memcpy(room, reading.room, LAMINA_WIDE_BYTES);
    return !reading.local || field->zone == NULL || move_to_utc(field, text, &value->integer, status);
}

bool lm_field_read_any(const lm_field *field, lm_cell *cell, lamina_value *value,
                       char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    if (field->json && (cell->size > 0 || cell->is_text)) return read_json(field, cell, value, status);
    if (!field->json && (cell->size > 0 || cell->quoted)) {
        if (lm_type_is_text(field->type)) return read_bytes(field->type, cell, value, status);
        if (!lm_cell_is_missing(cell))
            return lm_field_convert(field, lm_trim(lm_cell_bytes(cell)), value, room, status);
    }
    *value = (lamina_value){.type.kind = cell->absent ? LAMINA_ABSENT : LAMINA_NULL};
    return true;
}
