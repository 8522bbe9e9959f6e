/* Each step holds all that the one before it did, so no cell has to be seen again:
 *
 *     a new column       boolean | bigint -> double | date -> timestamp              and then string
 *     an existing one    int -> bigint -> double | float -> double | date -> timestamp |
 *                        decimal -> a larger decimal                                 and then string
 *
 * The numbers of a new column become decimals in the end, if they are amounts or a double would round one. */
#include "formats/text/inference.h"

enum { PLACES_OF_MONEY = 2 };

static const lamina_type string_type = {.kind = LAMINA_STRING};

static int larger(int left, int right) {
    return left > right ? left : right;
}

static bool holds(const lm_inference *inference, const lm_reading *reading) {
    const lm_field *field = inference->field;
    if (field->freedom == LM_FIXED) return true; /* What it does not hold is refused later. */
    if (reading->is_code || (reading->loose && field->freedom == LM_INFERRED)) return false;
    if (reading->currency != 0 && inference->currency != 0 && reading->currency != inference->currency)
        return false;
    bool is_double = reading->value.type.kind == LAMINA_DOUBLE;
    return !reading->rounded || (is_double && (field->rounds || field->freedom == LM_INFERRED));
}

/* If `type` holds the text, it becomes the inference's. */
static bool try_type(lm_inference *inference, lamina_type type, lm_bytes text, bool *notated) {
    lm_reading reading;
    if (!lm_spelling_read(text, type, inference->notation, &reading) || !holds(inference, &reading))
        return false;
    if (type.kind == LAMINA_BIGINT) {
        double real = (double)reading.value.integer;
        inference->needs_bigint |= real >= 0x1p63 || (int64_t)real != reading.value.integer;
    }
    inference->type = type;
    inference->convincing |= !reading.weak;
    inference->needs_decimal |= reading.rounded && !inference->field->rounds;
    inference->clues |= reading.clues;
    if (inference->currency == 0) inference->currency = reading.currency;
    inference->whole_digits = larger(inference->whole_digits, reading.whole_digits);
    inference->places = larger(inference->places, reading.places);
    *notated = reading.notated;
    return true;
}

static bool try_kind(lm_inference *inference, lamina_kind kind, lm_bytes text, bool *notated) {
    const lm_field *field = inference->field;
    lamina_type type = {.kind = kind};
    if (field->freedom == LM_WIDENING && !lm_type_widens(field->type, type)) return false;
    return !(kind == LAMINA_DOUBLE && inference->needs_bigint) && try_type(inference, type, text, notated);
}

static bool try_larger_decimal(lm_inference *inference, lm_bytes text, bool *notated) {
    const lamina_type start = inference->type;
    lm_reading reading;
    if (!lm_spelling_read(text, (lamina_type){.kind = LAMINA_DOUBLE}, inference->notation, &reading))
        return false;
    const int places = larger(start.scale, reading.places);
    const int digits = larger(start.precision - start.scale, reading.whole_digits) + places;
    return digits <= LAMINA_MAX_PRECISION &&
           try_type(inference, (lamina_type){LAMINA_DECIMAL, (uint8_t)digits, (uint8_t)places}, text,
                    notated);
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
    if (inference->type.kind == LAMINA_DECIMAL) return try_larger_decimal(inference, text, notated);
    for (const lamina_kind *kind = steps[inference->type.kind]; *kind != LAMINA_NULL; kind++) {
        if (try_kind(inference, *kind, text, notated)) return true;
    }
    return false;
}

bool lm_inference_take(lm_inference *inference, lm_bytes text) {
    bool notated = true;
    lamina_type type = inference->type;
    if (lm_type_is_text(type)) return true;
    if (type.kind != LAMINA_NULL && try_type(inference, type, text, &notated)) return notated;
    if (inference->field->freedom != LM_FIXED && !try_wider_types(inference, text, &notated)) {
        inference->type = string_type;
    }
    return notated;
}

bool lm_inference_equal(const lm_inference *left, const lm_inference *right) {
    return lm_type_equal(left->type, right->type) && left->convincing == right->convincing &&
           left->needs_bigint == right->needs_bigint && left->needs_decimal == right->needs_decimal &&
           left->clues == right->clues && left->currency == right->currency &&
           left->whole_digits == right->whole_digits && left->places == right->places;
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

/* Of the two sizes in which decimals are stored, the smaller that will do. That leaves room for later files.
 */
static lamina_type decimal_type(const lm_inference *inference) {
    const int places = larger(inference->places, inference->currency != 0 ? PLACES_OF_MONEY : 0);
    const int digits = inference->whole_digits + places;
    if (digits > LAMINA_MAX_PRECISION) return string_type;
    const uint8_t precision =
        digits > LAMINA_NARROW_PRECISION ? LAMINA_MAX_PRECISION : LAMINA_NARROW_PRECISION;
    return (lamina_type){LAMINA_DECIMAL, precision, (uint8_t)places};
}

lamina_type lm_inference_result(const lm_inference *inference) {
    if (inference->field->freedom != LM_INFERRED) return inference->type;
    if (!is_convincing(inference)) return string_type;
    bool is_decimal =
        lm_type_is_number(inference->type) && (inference->needs_decimal || inference->currency != 0);
    return is_decimal ? decimal_type(inference) : inference->type;
}
