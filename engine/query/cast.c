/* The casts of queries: those of a write to a column, after the steps that a write does not take. */
#include "base/cast.h"

#include "base/ascii.h"
#include "base/date.h"
#include "base/real.h"
#include "query/function.h"

#include <math.h>

static bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static lm_bytes without_spaces(lm_bytes text) {
    lm_accept_all(&text, is_space);
    while (text.size > 0 && is_space(text.data[text.size - 1])) text.size--;
    return text;
}

static bool read_real(lm_bytes text, lamina_kind kind, double *real) {
    lm_numeral numeral;
    if (lm_numeral_parse(text, '.', &numeral)) return lm_real_from_numeral(&numeral, kind, real);
    bool negative = !lm_accept(&text, '+') && lm_accept(&text, '-');
    *real = lm_is_word(text, "nan") ? NAN : negative ? -INFINITY : INFINITY;
    return isnan(*real) || lm_is_word(text, "inf") || lm_is_word(text, "infinity");
}

static bool fail_to_fit(const lamina_value *value, lamina_type type, const char *cause,
                        lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s does not fit %s: %s", lm_value_describe(value, shown),
                   lamina_type_name(type, name), cause);
}

static bool is_strict(lamina_cast_mode mode) {
    return mode == LAMINA_ASSIGN || mode == LAMINA_EXACT_CAST;
}

/* Measures a number, or a text that spells one, in whole units. */
static bool measure_whole(const lamina_value *value, lm_fixed *fixed) {
    if (value->type.kind != LAMINA_STRING) {
        return lm_type_is_number(value->type) && lm_value_measure(value, LM_BIGINT_TYPE, fixed);
    }
    lm_numeral numeral;
    if (!lm_numeral_parse(lm_value_bytes(value), '.', &numeral)) return false;
    *fixed = lm_fixed_from_numeral(&numeral, 0);
    return true;
}

static bool to_integer(const lamina_value *value, lamina_type type, lamina_cast_mode mode,
                       lamina_value *result, lamina_status *status) {
    lm_fixed fixed;
    *result = (lamina_value){.type = type};
    if (type.kind == LAMINA_BOOLEAN && value->type.kind == LAMINA_STRING) {
        result->integer = lm_is_word(lm_value_bytes(value), "true");
        if (result->integer != 0 || lm_is_word(lm_value_bytes(value), "false")) return true;
    }
    if (!measure_whole(value, &fixed) || (fixed.inexact && is_strict(mode))) {
        return lm_fail_wrong_type(value, type, status);
    }
    if (type.kind == LAMINA_BOOLEAN && !is_strict(mode)) {
        result->integer = fixed.units != 0 || fixed.inexact;
        return true;
    }
    lm_integer_range range = lm_type_range(type);
    fixed.past_half = false;
    if (lm_fixed_round(fixed, &result->integer) && result->integer >= range.least &&
        result->integer <= range.most) {
        return true;
    }
    if (type.kind == LAMINA_BOOLEAN) return lm_fail_wrong_type(value, type, status);
    return fail_to_fit(value, type, "it is out of range", status);
}

static bool to_real(const lamina_value *value, lamina_type type, lamina_cast_mode mode, lamina_value *result,
                    lamina_status *status) {
    *result = (lamina_value){.type = type};
    if (value->type.kind == LAMINA_STRING) {
        lm_numeral numeral;
        if (read_real(lm_value_bytes(value), type.kind, &result->real)) return true;
        if (!lm_numeral_parse(lm_value_bytes(value), '.', &numeral))
            return lm_fail_wrong_type(value, type, status);
        return fail_to_fit(value, type, "it is out of range", status);
    }
    bool is_integer = value->type.kind == LAMINA_INT || value->type.kind == LAMINA_BIGINT;
    if (!is_integer || is_strict(mode)) return lm_value_cast(value, type, result, status);
    result->real = type.kind == LAMINA_FLOAT ? (double)(float)value->integer : (double)value->integer;
    return true;
}

static lamina_type type_within_any(lamina_type type) {
    if (type.kind <= LAMINA_BIGINT) return LM_BIGINT_TYPE;
    if (lm_type_is_number(type)) return LM_DOUBLE_TYPE;
    return lm_type_is_text(type) ? type : (lamina_type){.kind = LAMINA_STRING};
}

static bool cast(lamina_value value, lamina_type type, lamina_cast_mode mode, lamina_value *result,
                 char *room, lamina_status *status) {
    if (type.kind == LAMINA_ANY) type = type_within_any(value.type);
    if (lm_type_is_text(type)) {
        if (!lm_type_is_text(value.type)) value = lamina_string(room, lamina_value_text(&value, room));
        if (type.kind == LAMINA_STRING && !lm_utf8_valid(lm_value_bytes(&value))) {
            return fail_to_fit(&value, type, "it is not UTF-8 (the type binary holds any bytes)", status);
        }
        *result = lm_text_scalar(type, value.bytes, value.size);
        return true;
    }
    if (value.type.kind == LAMINA_BINARY && lm_utf8_valid(lm_value_bytes(&value)))
        value.type.kind = LAMINA_STRING;
    if (value.type.kind == LAMINA_STRING) {
        lm_bytes text = without_spaces(lm_value_bytes(&value));
        if (text.size > 0) value = lamina_string(text.data, text.size);
    }
    if (value.type.kind == LAMINA_BOOLEAN && (lm_type_is_number(type) || type.kind == LAMINA_BOOLEAN)) {
        value.type = LM_BIGINT_TYPE;
    }
    if (type.kind <= LAMINA_BIGINT) return to_integer(&value, type, mode, result, status);
    if (lm_type_is_real(type)) return to_real(&value, type, mode, result, status);
    lm_datetime moment = {.time = value.integer};
    if (type.kind == LAMINA_DATE && !is_strict(mode) &&
        (value.type.kind == LAMINA_TIMESTAMP ||
         (value.type.kind == LAMINA_STRING && lm_datetime_parse(lm_value_bytes(&value), &moment)))) {
        value = lm_integer_scalar(type, lm_day_of(moment.time));
    }
    lm_fixed fixed;
    if (type.kind == LAMINA_DECIMAL && mode == LAMINA_EXACT_CAST && lm_value_measure(&value, type, &fixed) &&
        fixed.inexact) {
        return fail_to_fit(&value, type, "its last digits would be lost", status);
    }
    return lm_value_convert(&value, type, result, room, status);
}

static bool cast_or_null(const lamina_value *value, lamina_type type, lamina_cast_mode mode,
                         lamina_value *result, char *room, lamina_status *status) {
    if (!lm_is_null(value) && cast(*value, type, mode, result, room, status)) return true;
    bool gives_null = lm_is_null(value) || mode == LAMINA_TRY_CAST;
    if (gives_null) *result = (lamina_value){0};
    return gives_null;
}

lamina_code lamina_query_cast(const lamina_value *value, lamina_type type, lamina_cast_mode mode,
                              lamina_value *result, char room[LAMINA_TEXT_SIZE], lamina_status *status) {
    bool ok = (type.kind == LAMINA_ANY || lm_type_valid(type) ||
               lm_fail(status, LAMINA_INVALID, "no value can have the type to cast to")) &&
              (lm_is_null(value) || lm_value_check_shape(value, status));
    return lm_result(ok && cast_or_null(value, type, mode, result, room, status), status);
}

static bool cast_scalar(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    if (lm_type_equal(arguments->type, call->type)) {
        *result = *arguments;
        return true;
    }
    char wide[LAMINA_WIDE_BYTES];
    char room[LAMINA_TEXT_SIZE];
    const lamina_value value = lm_scalar_export(arguments, wide);
    lamina_value converted;
    if (!cast_or_null(&value, call->type, call->node->expr->mode, &converted, room, call->status))
        return false;
    *result = lm_scalar_import(&converted);
    return result->size == 0 || result->bytes != room || lm_scalar_keep(call->scratch, result);
}

const lm_function lm_cast_function = {"a cast", 1, 1, .scalar = cast_scalar, .kernel = lm_cast_kernel};

bool lm_number_of(const lamina_value *value, lamina_value *number, lamina_status *status) {
    if (!lm_type_is_text(value->type)) {
        *number = *value;
        return true;
    }
    lm_bytes text = without_spaces(lm_value_bytes(value));
    lm_bytes digits = text;
    lm_numeral numeral;
    if (!lm_accept(&digits, '-')) lm_accept(&digits, '+');
    lm_accept_all(&digits, lm_is_digit);
    lamina_value spelt = {.type = LM_BIGINT_TYPE};
    if (digits.size > 0 || !lm_numeral_parse(text, '.', &numeral) ||
        !lm_fixed_round(lm_fixed_from_numeral(&numeral, 0), &spelt.integer)) {
        char shown[LM_DESCRIPTION_SIZE];
        spelt.type = LM_DOUBLE_TYPE;
        if (!read_real(text, LAMINA_DOUBLE, &spelt.real)) {
            return lm_fail(status, LAMINA_INVALID, "the text %s is not a number",
                           lm_value_describe(value, shown));
        }
    }
    *number = spelt;
    return true;
}
