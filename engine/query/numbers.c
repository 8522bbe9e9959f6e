/* Arithmetic and rounding. */
#include "base/real.h"
#include "query/function.h"

#include <math.h>

enum { NEGATE = '-', ABS = '+', MOST_EXACT_PLACES = 40, MOST_REAL_PLACES = 400 };

static double real_of(const lamina_value *number) {
    return lm_type_is_real(number->type) ? number->real : (double)number->integer;
}

static lm_big big_of(const lamina_value *number) {
    return lm_big_of(lm_scalar_units(number), number->type.scale);
}

/* In LAMINA_ANY, a result is a double if one of the numbers is. */
static lamina_type result_type(const lm_call *call, const lamina_value *numbers, size_t count) {
    if (call->type.kind != LAMINA_ANY) return call->type;
    return lm_type_is_real(numbers[0].type) || lm_type_is_real(numbers[count - 1].type) ? LM_DOUBLE_TYPE
                                                                                        : LM_BIGINT_TYPE;
}

static lamina_value real_result(lamina_type type, double real) {
    return (lamina_value){.type = type, .real = type.kind == LAMINA_FLOAT ? (double)(float)real : real};
}

static bool exact_result(const lm_call *call, lamina_type type, lm_big big, const lamina_value *numbers,
                         lamina_value *result) {
    lm_int128 units = 0;
    if (lm_big_units(big, type, &units)) return lm_scalar_of_units(call->scratch, type, units, result);
    const lm_function *function = call->node->function;
    char first[LM_DESCRIPTION_SIZE];
    char second[LM_DESCRIPTION_SIZE];
    char name[LAMINA_TEXT_SIZE];
    lm_scalar_describe(&numbers[0], first);
    if (function->name[1] != '\0') {
        return lm_fail(call->status, LAMINA_INVALID, "overflow: %s(%s) is out of range for %s",
                       function->name, first, lamina_type_name(type, name));
    }
    return lm_fail(call->status, LAMINA_INVALID, "overflow: %s %s %s is out of range for %s", first,
                   function->name, lm_scalar_describe(&numbers[1], second), lamina_type_name(type, name));
}

static double compute_real(int operation, double x, double y) {
    switch (operation) {
    case '+':
        return x + y;
    case '-':
        return x - y;
    case '*':
        return x * y;
    case '/':
        return x / y;
    default:
        return fmod(x, y);
    }
}

/* False if it may overflow. */
static bool compute_bigint(int operation, int64_t x, int64_t y, int64_t *result) {
    if (operation == '+') return !__builtin_add_overflow(x, y, result);
    if (operation == '-') return !__builtin_sub_overflow(x, y, result);
    if (operation == '*') return !__builtin_mul_overflow(x, y, result);
    if (y == -1) return false;
    *result = operation == '/' ? x / y : x % y;
    return true;
}

static bool arithmetic(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lamina_value pair[2] = {arguments[0], arguments[1]};
    int operation = call->variant;
    if (call->type.kind == LAMINA_ANY && (!lm_number_of(&pair[0], &pair[0], call->status) ||
                                          !lm_number_of(&pair[1], &pair[1], call->status))) {
        return false;
    }
    lamina_type type = result_type(call, pair, 2);
    bool divides = operation == '/' || operation == '%';
    if (lm_type_is_real(type)) {
        double y = real_of(&pair[1]);
        if (!divides || y != 0) *result = real_result(type, compute_real(operation, real_of(&pair[0]), y));
        return true;
    }
    lm_int128 units = lm_scalar_units(&pair[1]);
    unsigned scale = pair[1].type.scale;
    if (divides && units == 0) return true;
    if (type.kind == LAMINA_BIGINT &&
        compute_bigint(operation, pair[0].integer, pair[1].integer, &result->integer)) {
        result->type = type;
        return true;
    }
    lm_big big = big_of(&pair[0]);
    if (operation == '+' || operation == '-')
        lm_big_add(&big, lm_big_of(operation == '+' ? units : -units, scale));
    if (operation == '*') lm_big_multiply(&big, units, scale);
    if (operation == '%') lm_big_remainder(&big, units, scale);
    if (operation == '/') lm_big_divide(&big, units, scale, type.scale);
    if (type.kind != LAMINA_DECIMAL) lm_big_round(&big, 0, LM_TOWARDS_ZERO);
    return exact_result(call, type, big, pair, result);
}

static bool change_sign(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lamina_value number;
    if (!lm_number_of(arguments, &number, call->status)) return false;
    lamina_type type = result_type(call, &number, 1);
    if (lm_type_is_real(type)) {
        *result = real_result(type, call->variant == ABS ? fabs(number.real) : -number.real);
        return true;
    }
    lm_big big = big_of(&number);
    big.negative = call->variant == NEGATE && !big.negative;
    return exact_result(call, type, big, &number, result);
}

/* Whoever sees 2.675 expects 2.68, though the double lies just below it. */
static double round_real(double real, lamina_kind kind, int places) {
    /* Unless it is close to a half, neither the error of scaling nor the choice of digits can matter. */
    if (kind == LAMINA_DOUBLE && places >= 0 && places <= LAMINA_NARROW_PRECISION) {
        double factor = (double)lm_power_of_ten((unsigned)places);
        double scaled = fabs(real) * factor;
        double nearest = scaled >= 1 && scaled < 1e12 ? (double)(int64_t)(scaled + 0.5) : NAN;
        if (fabs(scaled - nearest) < 0.499) return copysign(nearest / factor, real);
    }
    char text[LAMINA_TEXT_SIZE];
    lm_numeral numeral;
    if (!lm_numeral_parse((lm_bytes){text, lm_real_text(real, kind, text)}, '.', &numeral)) return real;
    numeral.exponent += places;
    lm_fixed fixed = lm_fixed_from_numeral(&numeral, 0);
    if (!fixed.inexact) return real;
    size_t size = lm_wide_text((lm_int128)fixed.units + fixed.past_half, 0, text);
    numeral = (lm_numeral){.whole = {text, size}, .exponent = -places};
    double rounded = 0;
    if (!lm_real_from_numeral(&numeral, kind, &rounded)) rounded = INFINITY;
    return fixed.negative && rounded != 0 ? -rounded : rounded;
}

static bool round_number(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lm_rounding rounding = call->variant;
    lamina_value number;
    if (!lm_number_of(arguments, &number, call->status)) return false;
    lamina_type type = result_type(call, &number, 1);
    int64_t most = lm_type_is_real(type) ? MOST_REAL_PLACES : MOST_EXACT_PLACES;
    int64_t places = call->argument_count > 1 ? arguments[1].integer : 0;
    places = places > most ? most : places < -most ? -most : places;
    if (lm_type_is_real(type)) {
        double real = real_of(&number);
        *result = real_result(type, rounding == LM_HALF_AWAY   ? round_real(real, type.kind, (int)places)
                                    : rounding == LM_DOWNWARDS ? floor(real)
                                    : rounding == LM_UPWARDS   ? ceil(real)
                                                               : trunc(real));
        return true;
    }
    lm_big big = big_of(&number);
    lm_big_round(&big, (int)places, rounding);
    return exact_result(call, type, big, &number, result);
}

static bool sign(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    const lamina_value zero = {.type = LM_BIGINT_TYPE};
    lamina_value number;
    if (!lm_number_of(arguments, &number, call->status)) return false;
    *result = lm_integer_scalar(call->type, lm_scalar_compare(&number, &zero));
    return true;
}

static bool to_number(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    return lm_number_of(arguments, result, call->status);
}

static int64_t shift_left(int64_t bits, lm_int128 distance) {
    if (distance >= 0) return distance >= 64 ? 0 : (int64_t)((uint64_t)bits << distance);
    return bits >> (distance <= -64 ? 63 : -distance);
}

static bool bitwise(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    int64_t x = arguments[0].integer;
    int64_t y = arguments[call->argument_count - 1].integer;
    int operation = call->variant;
    *result = lm_integer_scalar(call->type, operation == '&'   ? x & y
                                            : operation == '|' ? x | y
                                            : operation == '~'
                                                ? ~x
                                                : shift_left(x, operation == '<' ? y : -(lm_int128)y));
    return true;
}

const lm_function lm_number_functions[] = {
    {"+", 2, 2, arithmetic, lm_arithmetic_kernel, .variant = '+'},
    {"-", 2, 2, arithmetic, lm_arithmetic_kernel, .variant = '-'},
    {"*", 2, 2, arithmetic, lm_arithmetic_kernel, .variant = '*'},
    {"/", 2, 2, arithmetic, lm_arithmetic_kernel, .variant = '/'},
    {"%", 2, 2, arithmetic, lm_arithmetic_kernel, .variant = '%'},
    {"negate", 1, 1, change_sign, lm_sign_kernel, .variant = NEGATE},
    {"abs", 1, 1, change_sign, lm_sign_kernel, .variant = ABS},
    {"round", 1, 2, round_number, lm_round_kernel, .variant = LM_HALF_AWAY},
    {"floor", 1, 1, round_number, .variant = LM_DOWNWARDS},
    {"ceil", 1, 1, round_number, .variant = LM_UPWARDS},
    {"trunc", 1, 1, round_number, .variant = LM_TOWARDS_ZERO},
    {"sign", 1, 1, .scalar = sign},
    {"number", 1, 1, .scalar = to_number},
    {"&", 2, 2, bitwise, .variant = '&'},
    {"|", 2, 2, bitwise, .variant = '|'},
    {"~", 1, 1, bitwise, .variant = '~'},
    {"<<", 2, 2, bitwise, .variant = '<'},
    {">>", 2, 2, bitwise, .variant = '>'},
    {0},
};
