#include "formats/text/render.h"

#include "formats/text/sheet.h"
#include "formats/text/spelling.h"

#include <math.h>

static void put_word(lm_buffer *out, const char *word) {
    lm_put(out, word, strlen(word));
}

static void put_hex(lm_buffer *out, lm_bytes bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        const char pair[] = {digits[byte >> 4], digits[byte & 0xf]};
        lm_put(out, pair, sizeof pair);
    }
}

static void put_plain(lm_buffer *out, const lamina_value *value) {
    if (lm_buffer_reserve(out, LAMINA_TEXT_SIZE))
        out->size += lamina_value_text(value, out->data + out->size);
}

static bool is_space(char character) {
    return character == ' ' || character == '\n';
}

static bool starts_like_formula(lm_bytes text) {
    lm_accept_all(&text, is_space);
    return text.size > 0 && text.data[0] != '\0' && strchr("=+-@\t\r", text.data[0]) != NULL;
}

static void put_quoted(lm_buffer *out, const char *opening, lm_bytes text) {
    put_word(out, opening);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') lm_put_byte(out, '"');
        lm_put(out, &text.data[i], 1);
    }
    lm_put_byte(out, '"');
}

/* A spreadsheet splits at its own locale's delimiter, and a load looks for one in a cell that is `exposed`.
 */
static void put_cell(lm_buffer *out, const lamina_value *value, lm_render_style style, bool exposed) {
    if (value->type.kind == LAMINA_BINARY) {
        put_word(out, "\\x");
        put_hex(out, lm_value_bytes(value));
    } else if (value->type.kind != LAMINA_STRING) {
        put_plain(out, value);
    } else if (style.spreadsheet && starts_like_formula(lm_value_bytes(value))) {
        put_quoted(out, "\"'", lm_value_bytes(value));
    } else if (lm_needs_quotes(lm_value_bytes(value), style.delimiter, exposed || style.spreadsheet)) {
        put_quoted(out, "\"", lm_value_bytes(value));
    } else {
        lm_put(out, value->bytes, value->size);
    }
}

static bool all_null(const lamina_value *row, size_t width) {
    for (size_t i = 0; i < width; i++) {
        if (!lm_is_null(&row[i])) return false;
    }
    return true;
}

static bool may_pass_for_totals(const lamina_value *cell, const lamina_value *row, size_t width) {
    if (!lm_spelling_is_totals_label(lm_value_bytes(cell))) return false;
    for (size_t i = 0; i < width; i++) {
        if (lm_type_is_number(row[i].type)) return true;
    }
    return false;
}

/* Judges by the text alone, as that is all that can be quoted. */
static bool repeats_names(const lamina_value *names, const lamina_value *row, size_t width) {
    for (size_t i = 0; i < width; i++) {
        if (row[i].type.kind == LAMINA_STRING && !lm_value_identical(&row[i], &names[i])) return false;
    }
    return true;
}

void lm_render_header(lm_buffer *out, lm_render_style style, const lamina_value *names, size_t width) {
    for (size_t i = 0; i < width; i++) {
        if (i > 0) lm_put(out, &style.delimiter, 1);
        put_cell(out, &names[i], style, true);
    }
    lm_put_byte(out, '\n');
}

void lm_render_delimited(lm_buffer *out, lm_render_style style, const lamina_value *names,
                         const lamina_value *row, size_t width) {
    if (!style.spreadsheet && all_null(row, width)) put_word(out, LM_NULL_ROW_MARK);
    const bool is_like_header = width > 1 && repeats_names(names, row, width);
    for (size_t i = 0; i < width; i++) {
        const bool is_text = row[i].type.kind == LAMINA_STRING;
        const bool is_formula = is_text && style.spreadsheet && starts_like_formula(lm_value_bytes(&row[i]));
        if (i > 0) lm_put(out, &style.delimiter, 1);
        /* Quotes tell a load that such a row is data. */
        if (is_text && !is_formula && (is_like_header || may_pass_for_totals(&row[i], row, width))) {
            put_quoted(out, "\"", lm_value_bytes(&row[i]));
        } else if (!lm_is_null(&row[i])) {
            put_cell(out, &row[i], style, width == 1);
        }
    }
    lm_put_byte(out, '\n');
}

static void put_json_text(lm_buffer *out, lm_bytes text) {
    static const char *const escapes[] = {
        ['\n'] = "\\n", ['\r'] = "\\r", ['\t'] = "\\t", ['"'] = "\\\"", ['\\'] = "\\\\"};
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < LM_LENGTH(escapes) && escapes[byte] != NULL) {
            put_word(out, escapes[byte]);
        } else if (byte < ' ') {
            put_word(out, "\\u00");
            put_hex(out, (lm_bytes){&text.data[i], 1});
        } else {
            lm_put_byte(out, byte);
        }
    }
}

/* JSON has no NaN or infinity, and its readers would round a decimal to a double. Those are strings. */
static bool is_json_literal(const lamina_value *value) {
    lamina_kind kind = value->type.kind;
    if (lm_type_storage(value->type) == LM_REALS) return isfinite(value->real);
    return kind == LAMINA_BOOLEAN || kind == LAMINA_INT || kind == LAMINA_BIGINT;
}

static void put_json_string(lm_buffer *out, const lamina_value *value) {
    lm_put_byte(out, '"');
    if (value->type.kind == LAMINA_STRING) {
        put_json_text(out, lm_value_bytes(value));
    } else if (value->type.kind == LAMINA_BINARY) {
        put_word(out, "\\\\x");
        put_hex(out, lm_value_bytes(value));
    } else {
        put_plain(out, value);
    }
    lm_put_byte(out, '"');
}

/* A line break in JSON can only be space between tokens. */
static void put_on_one_line(lm_buffer *out, lm_bytes json) {
    for (size_t i = 0; i < json.size; i++) {
        if (json.data[i] != '\n' && json.data[i] != '\r') lm_put_byte(out, (uint8_t)json.data[i]);
    }
}

void lm_render_json(lm_buffer *out, const lamina_value *names, const bool *are_json, const lamina_value *row,
                    size_t width) {
    lm_put_byte(out, '{');
    for (size_t i = 0; i < width; i++) {
        if (i > 0) lm_put_byte(out, ',');
        put_json_string(out, &names[i]);
        lm_put_byte(out, ':');
        if (lm_is_null(&row[i])) {
            put_word(out, "null");
        } else if (are_json[i]) {
            put_on_one_line(out, lm_value_bytes(&row[i]));
        } else {
            (is_json_literal(&row[i]) ? put_plain : put_json_string)(out, &row[i]);
        }
    }
    put_word(out, "}\n");
}
