/* Each step holds all that the one before it did, so no cell has to be seen again:
 *
 *     a new column       boolean | bigint -> double | date -> timestamp              and then string
 *     an existing one    int -> bigint -> double | float -> double | date -> timestamp |
 *                        decimal -> a larger decimal                                 and then string */
#include "formats/text/inference.h"

#include "base/decimal.h"
#include "base/real.h"

static const lamina_type string_type = {.kind = LAMINA_STRING};

/* A float holds what it holds exactly, and what it prints as: 0.1, but not 0.123456789. */
static bool float_holds(lm_bytes text, lm_notation notation, double single) {
    lamina_value written;
    lamina_value printed;
    lm_remarks remarks = {0};
    char shortest[LAMINA_TEXT_SIZE];
    lm_bytes print = {shortest, lm_real_text(single, LAMINA_FLOAT, shortest)};
    const lamina_type type = {.kind = LAMINA_DOUBLE};
    return lm_spelling_read(text, type, notation, &written, &remarks) &&
           lm_spelling_read(print, type, (lm_notation){.decimal_mark = '.'}, &printed, &remarks) &&
           (written.real == single || lm_value_compare(&written, &printed) == 0);
}

/* If `type` holds the text, it becomes the inference's. */
static bool try_type(lm_inference *inference, lamina_type type, lm_bytes text, bool *notated) {
    lamina_value value;
    lm_remarks remarks = {0};
    if (!lm_spelling_read(text, type, inference->notation, &value, &remarks) || remarks.lossy) return false;
    if (remarks.loose && inference->field->freedom == LM_INFERRED) return false;
    if (type.kind == LAMINA_FLOAT && !float_holds(text, inference->notation, value.real)) return false;
    if (type.kind == LAMINA_BIGINT) {
        double real = (double)value.integer;
        inference->needs_bigint |= real >= 0x1p63 || (int64_t)real != value.integer;
    }
    inference->type = type;
    inference->convincing |= !remarks.weak;
    inference->clues |= remarks.clues;
    *notated = remarks.notated;
    return true;
}

static bool try_kind(lm_inference *inference, lamina_kind kind, lm_bytes text, bool *notated) {
    const lm_field *field = inference->field;
    lamina_type type = {.kind = kind};
    if (field->freedom == LM_WIDENING && !lm_type_widens(field->type, type)) return false;
    return !(kind == LAMINA_DOUBLE && inference->needs_bigint) && try_type(inference, type, text, notated);
}

static bool try_larger_decimals(lm_inference *inference, lm_bytes text, bool *notated) {
    const lamina_type start = inference->type;
    for (int digits = 1; start.precision + digits <= LM_MAX_PRECISION; digits++) {
        for (int places = 0; places <= digits; places++) {
            lamina_type larger = {LAMINA_DECIMAL, (uint8_t)(start.precision + digits),
                                  (uint8_t)(start.scale + places)};
            if (try_type(inference, larger, text, notated)) return true;
        }
    }
    return false;
}

static bool try_wider_types(lm_inference *inference, lm_bytes text, bool *notated) {
    static const lamina_kind steps[][6] = {
        [LAMINA_NULL] = {LAMINA_BOOLEAN, LAMINA_BIGINT, LAMINA_DOUBLE, LAMINA_DATE, LAMINA_TIMESTAMP},
        [LAMINA_INT] = {LAMINA_BIGINT, LAMINA_DOUBLE},
        [LAMINA_BIGINT] = {LAMINA_DOUBLE},
        [LAMINA_FLOAT] = {LAMINA_DOUBLE},
        [LAMINA_DATE] = {LAMINA_TIMESTAMP},
        [LAMINA_TIMESTAMP] = {LAMINA_NULL},
    };
    if (inference->type.kind == LAMINA_DECIMAL) return try_larger_decimals(inference, text, notated);
    for (const lamina_kind *kind = steps[inference->type.kind]; *kind != LAMINA_NULL; kind++) {
        if (try_kind(inference, *kind, text, notated)) return true;
    }
    return false;
}

bool lm_inference_take(lm_inference *inference, lm_bytes text) {
    bool notated = true;
    lamina_type type = inference->type;
    if (lm_type_storage(type) == LM_BYTES) return true;
    if (type.kind != LAMINA_NULL && try_type(inference, type, text, &notated)) return notated;
    if (inference->field->freedom != LM_FIXED && !try_wider_types(inference, text, &notated)) {
        inference->type = string_type;
    }
    return notated;
}

void lm_inference_take_text(lm_inference *inference) {
    if (inference->field->freedom == LM_INFERRED) inference->type = string_type;
}

static bool is_convincing(const lm_inference *inference) {
    static const unsigned pairs[] = {LM_T | LM_F, LM_Y | LM_N, LM_ON | LM_OFF};
    if (inference->type.kind != LAMINA_BOOLEAN)
        return inference->convincing && inference->clues != LM_SPACED_LIKE_LIST;
    /* A column of F alone, or of N and T, is not about truth. */
    for (size_t i = 0; i < LM_LENGTH(pairs); i++) {
        if ((inference->clues & ~pairs[i]) == 0) return inference->convincing || inference->clues == pairs[i];
    }
    return false;
}

lamina_type lm_inference_result(const lm_inference *inference) {
    return inference->field->freedom == LM_INFERRED && !is_convincing(inference) ? string_type
                                                                                 : inference->type;
}
