#include "formats/text/json.h"

#include "base/ascii.h"

static bool expected(const lm_json *json, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "not JSON Lines: expected %s at byte %zu of the line", what,
                   (size_t)(json->rest.data - json->start) + 1);
}

static bool accept_token(lm_json *json, char token) {
    lm_accept_all(&json->rest, lm_is_blank);
    return lm_accept(&json->rest, token);
}

static bool accept_code_unit(lm_bytes *text, uint32_t *unit) {
    if (text->size < 4) return false;
    lm_bytes digits = lm_accept_bytes(text, 4);
    *unit = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!lm_is_hex_digit(digits.data[i])) return false;
        *unit = *unit * 16 + lm_hex_digit(digits.data[i]);
    }
    return true;
}

/* What follows a backslash. Half of a surrogate pair is no character. */
static bool accept_escape(lm_bytes *text, uint32_t *point) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i] != '\0'; i++) {
        *point = (uint32_t)meanings[i];
        if (lm_accept(text, letters[i])) return true;
    }
    if (!lm_accept(text, 'u') || !accept_code_unit(text, point)) return false;
    if (*point < 0xd800 || *point > 0xdfff) return true;
    uint32_t low = 0;
    if (*point > 0xdbff || !lm_accept(text, '\\') || !lm_accept(text, 'u') || !accept_code_unit(text, &low)) {
        return false;
    }
    *point = 0x10000 + ((*point & 0x3ff) << 10) + (low & 0x3ff);
    return low >= 0xdc00 && low <= 0xdfff;
}

static void append_character(lm_cell *cell, uint32_t point) {
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    cell->data[cell->size++] = (char)(first_bits[following] | point >> 6 * following);
    while (following-- > 0) cell->data[cell->size++] = (char)(0x80 | (point >> 6 * following & 0x3f));
}

static bool is_ordinary(char character) {
    return (uint8_t)character >= ' ' && character != '"' && character != '\\';
}

/* After the opening quote. Without a `cell` the string is only checked, and stays as it is. */
static bool read_string(lm_json *json, lm_cell *cell, lamina_status *status) {
    if (cell != NULL) *cell = (lm_cell){.data = (char *)json->rest.data, .quoted = true, .is_text = true};
    for (;;) {
        lm_bytes run = lm_accept_all(&json->rest, is_ordinary);
        if (cell != NULL && cell->size > 0) memmove(cell->data + cell->size, run.data, run.size);
        if (cell != NULL) cell->size += (uint32_t)run.size;
        if (lm_accept(&json->rest, '"')) return true;
        if (!lm_accept(&json->rest, '\\')) return expected(json, "a closing quote", status);
        uint32_t point = 0;
        if (!accept_escape(&json->rest, &point))
            return expected(json, "the escape of a whole character", status);
        if (cell != NULL) append_character(cell, point);
    }
}

static bool accept_digits(lm_bytes *text) {
    return lm_accept_all(text, lm_is_digit).size > 0;
}

static bool accept_number(lm_bytes *text) {
    if (!lm_accept(text, '0') && !accept_digits(text)) return false;
    if (lm_accept(text, '.') && !accept_digits(text)) return false;
    if (!lm_accept(text, 'e') && !lm_accept(text, 'E')) return true;
    if (!lm_accept(text, '+')) lm_accept(text, '-');
    return accept_digits(text);
}

/* NaN and Infinity are not JSON, but Python writes them. */
static bool accept_literal(lm_bytes *text) {
    static const char *const words[] = {"Infinity", "NaN", "true", "false", "null"};
    bool negative = lm_accept(text, '-');
    lm_bytes word = lm_accept_all(text, lm_is_letter);
    if (word.size == 0) return accept_number(text);
    for (size_t i = 0; i < (negative ? 1 : LM_LENGTH(words)); i++) {
        if (lm_bytes_equal(word, lm_bytes_of(words[i]))) return true;
    }
    return false;
}

static bool read_name(lm_json *json, lm_cell *name, lamina_status *status) {
    if (!accept_token(json, '"')) return expected(json, "a name in quotes", status);
    return read_string(json, name, status) && (accept_token(json, ':') || expected(json, "':'", status));
}

static bool skip_value(lm_json *json, int depth, lamina_status *status);

/* After the opening bracket of an array or an object. */
static bool skip_items(lm_json *json, char closing, int depth, lamina_status *status) {
    if (depth > LM_MAX_JSON_DEPTH) {
        return lm_fail(status, LAMINA_LIMIT, "a value is nested past the limit of %d levels",
                       LM_MAX_JSON_DEPTH);
    }
    if (accept_token(json, closing)) return true;
    do {
        if ((closing == '}' && !read_name(json, NULL, status)) || !skip_value(json, depth, status))
            return false;
    } while (accept_token(json, ','));
    return accept_token(json, closing) ||
           expected(json, closing == '}' ? "',' or '}'" : "',' or ']'", status);
}

static bool skip_value(lm_json *json, int depth, lamina_status *status) {
    if (accept_token(json, '"')) return read_string(json, NULL, status);
    if (lm_accept(&json->rest, '{')) return skip_items(json, '}', depth + 1, status);
    if (lm_accept(&json->rest, '[')) return skip_items(json, ']', depth + 1, status);
    lm_bytes rest = json->rest;
    if (!accept_literal(&rest)) return expected(json, "a value", status);
    json->rest = rest;
    return true;
}

static bool read_value(lm_json *json, lm_cell *value, lamina_status *status) {
    if (accept_token(json, '"')) return read_string(json, value, status);
    *value = (lm_cell){.data = (char *)json->rest.data};
    if (!skip_value(json, 0, status)) return false;
    if (value->data[0] != 'n') value->size = (uint32_t)(json->rest.data - value->data);
    return true;
}

bool lm_json_open(lm_json *json, const lm_cell *line, lamina_status *status) {
    *json = (lm_json){.start = line->data, .rest = lm_cell_bytes(line)};
    if (accept_token(json, '[')) {
        return lm_fail(status, LAMINA_INVALID,
                       "not JSON Lines: the line starts an array; write one object on each line, "
                       "as `jq -c '.[]'` does");
    }
    return accept_token(json, '{') || expected(json, "an object", status);
}

bool lm_json_next(lm_json *json, lm_cell *name, lm_cell *value, bool *found, lamina_status *status) {
    *found = !accept_token(json, '}');
    if (!*found) return lm_trim(json->rest).size == 0 || expected(json, "nothing more", status);
    if (json->has_members && !lm_accept(&json->rest, ',')) return expected(json, "',' or '}'", status);
    json->has_members = true;
    return read_name(json, name, status) && read_value(json, value, status);
}
