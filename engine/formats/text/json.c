#include "formats/text/json.h"

#include "base/ascii.h"
#include "base/json.h"

static bool expected(const lm_json *json, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "not JSON Lines: expected %s at byte %zu of the line", what,
                   (size_t)(json->rest.data - json->start) + 1);
}

static bool accept_token(lm_json *json, char token) {
    lm_accept_all(&json->rest, lm_is_blank);
    return lm_accept(&json->rest, token);
}

static void append_character(lm_cell *cell, uint32_t point) {
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    cell->data[cell->size++] = (char)(first_bits[following] | point >> 6 * following);
    while (following-- > 0) cell->data[cell->size++] = (char)(0x80 | (point >> 6 * following & 0x3f));
}

/* After the opening quote. Without a `cell` the string is only checked, and stays as it is. */
static bool read_string(lm_json *json, lm_cell *cell, lamina_status *status) {
    if (cell != NULL) *cell = (lm_cell){.data = (char *)json->rest.data, .quoted = true, .is_text = true};
    for (;;) {
        lm_bytes run = lm_accept_all(&json->rest, lm_json_is_ordinary);
        if (cell != NULL && cell->size > 0) memmove(cell->data + cell->size, run.data, run.size);
        if (cell != NULL) cell->size += (uint32_t)run.size;
        if (lm_accept(&json->rest, '"')) return true;
        if (!lm_accept(&json->rest, '\\')) return expected(json, "a closing quote", status);
        uint32_t point = 0;
        if (!lm_json_accept_escape(&json->rest, &point))
            return expected(json, "the escape of a whole character", status);
        if (cell != NULL) append_character(cell, point);
    }
}

/* NaN and Infinity are not JSON, but Python writes them. */
static bool accept_literal(lm_bytes *text) {
    static const char *const words[] = {"Infinity", "NaN", "true", "false", "null"};
    bool negative = lm_accept(text, '-');
    lm_bytes word = lm_accept_all(text, lm_is_letter);
    if (word.size == 0) return lm_json_accept_number(text);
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
    if (depth > LAMINA_MAX_JSON_DEPTH) {
        return lm_fail(status, LAMINA_LIMIT, "a value is nested past the limit of %d levels",
                       LAMINA_MAX_JSON_DEPTH);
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
