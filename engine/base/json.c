#include "base/json.h"

#include "base/ascii.h"
#include "base/value.h"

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

bool lm_json_accept_escape(lm_bytes *text, uint32_t *point) {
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

static bool accept_digits(lm_bytes *text) {
    return lm_accept_all(text, lm_is_digit).size > 0;
}

bool lm_json_accept_number(lm_bytes *text) {
    if (!lm_accept(text, '0') && !accept_digits(text)) return false;
    if (lm_accept(text, '.') && !accept_digits(text)) return false;
    if (!lm_accept(text, 'e') && !lm_accept(text, 'E')) return true;
    if (!lm_accept(text, '+')) lm_accept(text, '-');
    return accept_digits(text);
}

typedef struct {
    lm_bytes rest;
    const char *expected; /* After a failure; NULL if the value is too deep. */
} verifier;

static bool accept_token(verifier *self, char token) {
    lm_accept_all(&self->rest, lm_json_is_space);
    return lm_accept(&self->rest, token);
}

static bool expect(verifier *self, bool found, const char *what) {
    if (!found) self->expected = what;
    return found;
}

/* After the opening quote. */
static bool pass_string(verifier *self) {
    for (uint32_t point = 0;;) {
        lm_accept_all(&self->rest, lm_json_is_ordinary);
        if (lm_accept(&self->rest, '"')) return true;
        if (!expect(self, lm_accept(&self->rest, '\\'), "a closing quote")) return false;
        if (!expect(self, lm_json_accept_escape(&self->rest, &point), "the escape of a whole character"))
            return false;
    }
}

static bool pass_literal(verifier *self) {
    static const char *const words[] = {"true", "false", "null"};
    lm_bytes rest = self->rest;
    bool negative = lm_accept(&rest, '-');
    lm_bytes word = lm_accept_all(&rest, lm_is_letter);
    bool found = word.size == 0 && lm_json_accept_number(&rest);
    for (size_t i = 0; !negative && i < sizeof words / sizeof *words; i++)
        found = found || lm_bytes_equal(word, lm_bytes_of(words[i]));
    if (found) self->rest = rest;
    return expect(self, found, "a value");
}

static bool pass_name(verifier *self) {
    return expect(self, accept_token(self, '"'), "a name in quotes") && pass_string(self) &&
           expect(self, accept_token(self, ':'), "':'");
}

static bool pass_value(verifier *self, int depth) {
    if (accept_token(self, '"')) return pass_string(self);
    bool is_object = lm_accept(&self->rest, '{');
    if (!is_object && !lm_accept(&self->rest, '[')) return pass_literal(self);
    if (depth == LAMINA_MAX_JSON_DEPTH) return false;
    char closing = is_object ? '}' : ']';
    if (accept_token(self, closing)) return true;
    do {
        if (is_object && !pass_name(self)) return false;
        if (!pass_value(self, depth + 1)) return false;
    } while (accept_token(self, ','));
    return expect(self, accept_token(self, closing), is_object ? "',' or '}'" : "',' or ']'");
}

bool lm_json_verify(lm_bytes text, lamina_status *status) {
    verifier self = {.rest = text};
    if (pass_value(&self, 0)) {
        lm_accept_all(&self.rest, lm_json_is_space);
        if (expect(&self, self.rest.size == 0, "nothing more")) return true;
    }
    if (self.expected == NULL) {
        return lm_fail(status, LAMINA_LIMIT, "a value is nested past the limit of %d levels",
                       LAMINA_MAX_JSON_DEPTH);
    }
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s is not JSON: expected %s at byte %zu",
                   lm_text_describe(text, shown), self.expected, text.size - self.rest.size + 1);
}
