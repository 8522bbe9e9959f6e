/* The names of types, and which of them a column may change between. */
#include "base/ascii.h"
#include "base/decimal.h"
#include "base/memory.h"
#include "base/value.h"

#include <stdio.h>

enum {
    INT_DIGITS = 10,
    BIGINT_DIGITS = 19,
    DEFAULT_PRECISION = 10, /* Of a plain "decimal", as in Hive and Spark. */
};

/* A kind's own spelling comes before its others. */
static const struct {
    const char *name;
    lamina_kind kind;
    int most_arguments; /* Only a decimal's have an effect. */
} spellings[] = {
    {"boolean", LAMINA_BOOLEAN, 0},
    {"bool", LAMINA_BOOLEAN, 0},
    {"int", LAMINA_INT, 0},
    {"tinyint", LAMINA_INT, 0},
    {"smallint", LAMINA_INT, 0},
    {"bigint", LAMINA_BIGINT, 0},
    {"integer", LAMINA_BIGINT, 0},
    {"long", LAMINA_BIGINT, 0},
    {"float", LAMINA_FLOAT, 0},
    {"double", LAMINA_DOUBLE, 0},
    {"double precision", LAMINA_DOUBLE, 0},
    {"real", LAMINA_DOUBLE, 0},
    {"decimal", LAMINA_DECIMAL, 2},
    {"numeric", LAMINA_DECIMAL, 2},
    {"string", LAMINA_STRING, 0},
    {"text", LAMINA_STRING, 0},
    {"varchar", LAMINA_STRING, 1},
    {"char", LAMINA_STRING, 1},
    {"character", LAMINA_STRING, 1},
    {"character varying", LAMINA_STRING, 1},
    {"binary", LAMINA_BINARY, 0},
    {"blob", LAMINA_BINARY, 0},
    {"varbinary", LAMINA_BINARY, 1},
    {"date", LAMINA_DATE, 0},
    {"timestamp", LAMINA_TIMESTAMP, 0},
    {"datetime", LAMINA_TIMESTAMP, 0},
};

static bool is_space(char character) {
    return lm_is_blank(character) || character == '\n' || character == '\r';
}

static bool accept_after_spaces(lm_bytes *text, char character) {
    lm_accept_all(text, is_space);
    return lm_accept(text, character);
}

static bool accept_words(lm_bytes *text, lm_bytes words) {
    do {
        lm_accept_all(text, is_space);
        lm_bytes word = lm_accept_all(text, lm_is_letter);
        if (!lm_equal_ignoring_case(word, lm_accept_all(&words, lm_is_letter))) return false;
    } while (lm_accept(&words, ' '));
    return true;
}

/* Reads all of `text`: nothing, or up to `most` numbers in parentheses. */
static bool parse_arguments(lm_bytes text, int most, int *arguments) {
    if (accept_after_spaces(&text, '(')) {
        int count = 0;
        do {
            lm_accept_all(&text, is_space);
            if (count == most || !lm_accept_number(&text, 1, 9, &arguments[count++])) return false;
        } while (accept_after_spaces(&text, ','));
        if (!lm_accept(&text, ')')) return false;
    }
    lm_accept_all(&text, is_space);
    return text.size == 0;
}

static bool make_decimal(int precision, int scale, lamina_type *type, lamina_status *status) {
    if (precision < 1 || precision > LAMINA_MAX_PRECISION || scale > precision) {
        return lm_fail(status, LAMINA_INVALID,
                       "there is no type decimal(%d,%d): the precision is 1 to %d, and the scale at most the "
                       "precision",
                       precision, scale, LAMINA_MAX_PRECISION);
    }
    *type = (lamina_type){LAMINA_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    return true;
}

static bool parse_type(const char *text, lamina_type *type, lamina_status *status) {
    for (size_t i = 0; i < LM_LENGTH(spellings); i++) {
        lm_bytes rest = lm_bytes_of(text);
        int arguments[2] = {DEFAULT_PRECISION, 0};
        if (!accept_words(&rest, lm_bytes_of(spellings[i].name))) continue;
        if (!parse_arguments(rest, spellings[i].most_arguments, arguments)) continue;
        if (spellings[i].kind == LAMINA_DECIMAL)
            return make_decimal(arguments[0], arguments[1], type, status);
        *type = (lamina_type){.kind = spellings[i].kind};
        return true;
    }
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail(
        status, LAMINA_INVALID,
        "unknown type %s: the types are boolean, int, bigint, float, double, decimal(p,s), string, "
        "binary, date and timestamp, and for a new column json",
        lm_text_describe(lm_bytes_of(text), shown));
}

lamina_code lamina_type_parse(const char *text, lamina_type *type, lamina_status *status) {
    return lm_result(parse_type(text, type, status), status);
}

static const char *kind_name(uint8_t kind) {
    for (size_t i = 0; i < LM_LENGTH(spellings); i++) {
        if (spellings[i].kind == kind) return spellings[i].name;
    }
    return kind == LAMINA_NULL ? "null" : "unknown";
}

const char *lamina_type_name(lamina_type type, char text[LAMINA_TEXT_SIZE]) {
    if (type.kind == LAMINA_DECIMAL) {
        snprintf(text, LAMINA_TEXT_SIZE, "decimal(%u,%u)", type.precision, type.scale);
    } else {
        snprintf(text, LAMINA_TEXT_SIZE, "%s", kind_name(type.kind));
    }
    return text;
}

bool lm_type_valid(lamina_type type) {
    if (type.kind == LAMINA_DECIMAL) {
        return type.precision >= 1 && type.precision <= LAMINA_MAX_PRECISION && type.scale <= type.precision;
    }
    return type.kind >= LAMINA_BOOLEAN && type.kind <= LAMINA_TIMESTAMP && type.precision == 0 &&
           type.scale == 0;
}

static bool holds_digits(lamina_type type, int before_point, int after_point) {
    return type.kind == LAMINA_DECIMAL && type.precision - type.scale >= before_point &&
           type.scale >= after_point;
}

bool lm_type_widens(lamina_type from, lamina_type to) {
    if (!lm_type_valid(from) || !lm_type_valid(to)) return false;
    if (lm_type_equal(from, to)) return true;
    if (to.kind == LAMINA_STRING) return from.kind != LAMINA_BINARY;
    switch (from.kind) {
    case LAMINA_INT:
        return to.kind == LAMINA_BIGINT || to.kind == LAMINA_DOUBLE || holds_digits(to, INT_DIGITS, 0);
    case LAMINA_BIGINT:
        return holds_digits(to, BIGINT_DIGITS, 0);
    case LAMINA_FLOAT:
        return to.kind == LAMINA_DOUBLE;
    case LAMINA_DECIMAL:
        return holds_digits(to, from.precision - from.scale, from.scale);
    case LAMINA_DATE:
        return to.kind == LAMINA_TIMESTAMP;
    default:
        return false;
    }
}

static const char *allowed_changes(uint8_t kind) {
    switch (kind) {
    case LAMINA_INT:
        return "bigint, double, a decimal with 10 or more digits before the point, or string";
    case LAMINA_BIGINT:
        return "a decimal with 19 or more digits before the point, or string";
    case LAMINA_FLOAT:
        return "double or string";
    case LAMINA_DECIMAL:
        return "a decimal with no fewer digits on either side of the point, or string";
    case LAMINA_DATE:
        return "timestamp or string";
    case LAMINA_STRING:
        return "no other type (other types widen to string)";
    case LAMINA_BINARY:
        return "no other type (anything but binary widens to string)";
    default:
        return "string only";
    }
}

bool lm_type_check_widens(lamina_type from, lamina_type to, lamina_status *status) {
    if (lm_type_widens(from, to)) return true;
    char from_name[LAMINA_TEXT_SIZE];
    char to_name[LAMINA_TEXT_SIZE];
    lamina_type_name(from, from_name);
    return lm_fail(status, LAMINA_INVALID,
                   "cannot change %s to %s, which would not keep every value: %s is allowed to change to %s",
                   from_name, lamina_type_name(to, to_name), from_name, allowed_changes(from.kind));
}
