/* Functions over whole arrays of words. The bounds of the arguments give those of the result, and so show
 * beforehand that nothing overflows. Then the loops need no checks, and run also on the items of NULLs. */
#include "base/cast.h"
#include "query/function.h"

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* Runs a statement on `x` and `y` for each `row`, with a loop of its own for a constant on either side. */
#define EACH_PAIR(type, member, statement)                                                                   \
    do {                                                                                                     \
        const type *xs = pair[0].member;                                                                     \
        const type *ys = pair[1].member;                                                                     \
        type x = xs[0];                                                                                      \
        type y = ys[0];                                                                                      \
        if (lm_array_is_constant(&pair[1])) {                                                                \
            for (size_t row = 0; row < count; row++) x = xs[row], statement;                                 \
        } else if (lm_array_is_constant(&pair[0])) {                                                         \
            for (size_t row = 0; row < count; row++) y = ys[row], statement;                                 \
        } else {                                                                                             \
            for (size_t row = 0; row < count; row++) x = xs[row], y = ys[row], statement;                    \
        }                                                                                                    \
    } while (false)

static bool within(lm_interval bounds, int64_t least, int64_t most) {
    return bounds.min >= least && bounds.max <= most;
}

static bool fits_type(lm_int128 min, lm_int128 max, lamina_type type) {
    lm_integer_range range = lm_type_range(lm_type_is_wide(type) ? LM_BIGINT_TYPE : type);
    return min >= range.least && max <= range.most;
}

/* Leaves an array with no more items than rows, so that working on all its items wastes nothing. */
static bool compact(lm_scratch *scratch, lm_array *array, uint32_t count) {
    return array->size <= count || lm_array_flatten(scratch, array, count);
}

LM_VECTORISED void multiply_words(const int64_t *words, int64_t factor, uint32_t count,
                                  int64_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = words[i] * factor;
}

static bool can_scale(const lm_array *array, unsigned digits) {
    if (digits > LAMINA_NARROW_PRECISION) return false;
    int64_t most = INT64_MAX / lm_power_of_ten(digits);
    return digits == 0 || within(array->bounds, -most, most);
}

static bool scale_up(lm_scratch *scratch, lm_array *array, unsigned digits, uint32_t count) {
    int64_t factor = lm_power_of_ten(digits);
    int64_t *words = NULL;
    if (digits == 0) return true;
    if (!compact(scratch, array, count) || !LM_TAKE(scratch, words, array->size)) return false;
    multiply_words(array->words, factor, array->size, words);
    array->words = words;
    array->type.scale += digits;
    array->bounds = (lm_interval){array->bounds.min * factor, array->bounds.max * factor};
    return true;
}

/* `*aligned` is false if the two do not fit words at one scale. */
static bool align_scales(lm_scratch *scratch, lm_array *pair, uint32_t count, bool *aligned) {
    lm_array *coarser = &pair[pair[1].type.scale < pair[0].type.scale];
    unsigned digits = (unsigned)abs(pair[0].type.scale - pair[1].type.scale);
    *aligned = can_scale(coarser, digits);
    return !*aligned || scale_up(scratch, coarser, digits, count);
}

LM_VECTORISED void divide_to_reals(const lm_array *array, double divisor, lm_real *restrict out) {
    const int64_t *words = array->words;
    size_t count = array->size;
    if (within(array->bounds, INT32_MIN, INT32_MAX)) {
        for (size_t i = 0; i < count; i++) out[i] = (int32_t)words[i];
    } else {
        for (size_t i = 0; i < count; i++) out[i] = (double)words[i];
    }
    for (size_t i = 0; divisor != 1 && i < count; i++) out[i] /= divisor;
}

/* Then the units and the power of ten are both doubles, so their quotient is the nearest one. */
static bool converts_to_double(const lm_array *array) {
    return within(array->bounds, -EXACT_IN_DOUBLE, EXACT_IN_DOUBLE) &&
           array->type.scale <= LAMINA_NARROW_PRECISION;
}

static bool to_doubles(lm_scratch *scratch, lm_array *array, uint32_t count) {
    lm_real *reals = NULL;
    if (!compact(scratch, array, count) || !LM_TAKE(scratch, reals, array->size)) return false;
    divide_to_reals(array, (double)lm_power_of_ten(array->type.scale), reals);
    array->reals = reals;
    array->type = LM_DOUBLE_TYPE;
    return true;
}

LM_VECTORISED void unite_nulls(const uint8_t *left, const uint8_t *right, uint32_t count,
                               uint8_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = left[i] | right[i];
}

/* Makes room for the result of a pair, whose NULLs it has. Beside a constant it keeps the codes of the other.
 */
static bool start_result(const lm_call *call, lm_array *pair, uint32_t count, lm_array *result) {
    lm_scratch *scratch = call->scratch;
    const lm_array *varying = &pair[lm_array_is_constant(&pair[0])];
    bool has_constant = lm_array_is_constant(&pair[0]) || lm_array_is_constant(&pair[1]);
    if (has_constant
            ? !compact(scratch, (lm_array *)varying, count)
            : !lm_array_flatten(scratch, &pair[0], count) || !lm_array_flatten(scratch, &pair[1], count)) {
        return false;
    }
    *result = (lm_array){
        .type = call->type, .size = varying->size, .codes = varying->codes, .nulls = varying->nulls};
    if (!has_constant && pair[0].nulls == NULL) result->nulls = pair[1].nulls;
    if (!has_constant && pair[0].nulls != NULL && pair[1].nulls != NULL) {
        uint8_t *nulls = NULL;
        if (!LM_TAKE(scratch, nulls, count)) return false;
        unite_nulls(pair[0].nulls, pair[1].nulls, count, nulls);
        result->nulls = nulls;
    }
    return LM_TAKE(scratch, result->words, result->size);
}

/* ---- Comparisons --------------------------------------------------------------------------------- */

/* One order alone decides each comparison: it is true either for that one, or for both the others. */
static int deciding_order(int orders, int64_t *inverted) {
    *inverted = (orders & (orders - 1)) != 0;
    return *inverted ? orders ^ (LM_LESS | LM_EQUAL | LM_GREATER) : orders;
}

LM_VECTORISED void compare_integers(const lm_array *pair, int orders, uint32_t count, int64_t *restrict out) {
    int64_t inverted = 0;
    int order = deciding_order(orders, &inverted);
    if (order == LM_LESS) EACH_PAIR(int64_t, words, out[row] = (x < y) ^ inverted);
    if (order == LM_EQUAL) EACH_PAIR(int64_t, words, out[row] = (x == y) ^ inverted);
    if (order == LM_GREATER) EACH_PAIR(int64_t, words, out[row] = (x > y) ^ inverted);
}

static inline int64_t real_is_less(double x, double y) {
    return !(x >= y) & !__builtin_isnan(x);
}

static inline int64_t reals_are_equal(double x, double y) {
    return (x == y) | (__builtin_isnan(x) && __builtin_isnan(y));
}

LM_VECTORISED void compare_reals(const lm_array *pair, int orders, uint32_t count, int64_t *restrict out) {
    int64_t inverted = 0;
    int order = deciding_order(orders, &inverted);
    if (order == LM_LESS) EACH_PAIR(lm_real, reals, out[row] = real_is_less(x, y) ^ inverted);
    if (order == LM_EQUAL) EACH_PAIR(lm_real, reals, out[row] = reals_are_equal(x, y) ^ inverted);
    if (order == LM_GREATER) EACH_PAIR(lm_real, reals, out[row] = real_is_less(y, x) ^ inverted);
}

bool lm_compare_kernel(const lm_call *call, lm_array *pair, uint32_t count, lm_array *result) {
    if (pair[0].boxed || pair[1].boxed) return true;
    bool has_real = lm_type_is_real(pair[0].type) || lm_type_is_real(pair[1].type);
    bool aligned = true;
    for (size_t i = 0; has_real && i < 2; i++) {
        if (lm_type_is_real(pair[i].type)) continue;
        if (!converts_to_double(&pair[i])) return true;
        if (!to_doubles(call->scratch, &pair[i], count)) return false;
    }
    if (!has_real && !align_scales(call->scratch, pair, count, &aligned)) return false;
    if (!aligned) return true;
    if (!start_result(call, pair, count, result)) return false;
    (has_real ? compare_reals : compare_integers)(pair, call->variant, result->size,
                                                  (int64_t *)result->words);
    result->bounds = (lm_interval){0, 1};
    return true;
}

LM_VECTORISED void invert(const int64_t *words, uint32_t count, int64_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = words[i] == 0;
}

bool lm_not_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result) {
    int64_t *words = NULL;
    if (!compact(call->scratch, arguments, count) || !LM_TAKE(call->scratch, words, arguments->size))
        return false;
    invert(arguments->words, arguments->size, words);
    *result = *arguments;
    result->words = words;
    result->bounds = (lm_interval){0, 1};
    return true;
}

LM_VECTORISED void widen_flags(const uint8_t *flags, uint32_t count, int64_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = flags[i];
}

bool lm_is_null_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result) {
    static const lamina_value no = {.type.kind = LAMINA_BOOLEAN};
    int64_t *words = NULL;
    if (arguments->nulls == NULL) {
        lm_array_constant(call->type, &no, result);
        return true;
    }
    if (!compact(call->scratch, arguments, count) || !LM_TAKE(call->scratch, words, arguments->size))
        return false;
    widen_flags(arguments->nulls, arguments->size, words);
    *result =
        (lm_array){call->type, .size = arguments->size, arguments->codes, .words = words, .bounds = {0, 1}};
    return true;
}

/* ---- Arithmetic ---------------------------------------------------------------------------------- */

static bool are_small(const lm_array *pair) {
    return within(pair[0].bounds, -INT32_MAX, INT32_MAX) && within(pair[1].bounds, -INT32_MAX, INT32_MAX);
}

/* Processors divide many doubles at once, but not integers. For 32 bits the whole part is the same. */
static inline int32_t small_quotient(int64_t x, int64_t y) {
    return (int32_t)((double)(int32_t)x / (double)(int32_t)y);
}

/* No divisor is 0. */
LM_VECTORISED void compute_integers(const lm_array *pair, int operation, uint32_t count,
                                    int64_t *restrict out) {
    bool small = are_small(pair);
    if (operation == '+') EACH_PAIR(int64_t, words, out[row] = x + y);
    if (operation == '-') EACH_PAIR(int64_t, words, out[row] = x - y);
    if (operation == '*' && small) EACH_PAIR(int64_t, words, out[row] = (int64_t)(int32_t)x * (int32_t)y);
    if (operation == '*' && !small) EACH_PAIR(int64_t, words, out[row] = x * y);
    if (operation == '/' && small) EACH_PAIR(int64_t, words, out[row] = small_quotient(x, y));
    if (operation == '/' && !small) EACH_PAIR(int64_t, words, out[row] = x / y);
    if (operation == '%' && small)
        EACH_PAIR(int64_t, words, out[row] = (int32_t)x - small_quotient(x, y) * (int32_t)y);
    if (operation == '%' && !small) EACH_PAIR(int64_t, words, out[row] = x % y);
}

LM_VECTORISED void compute_reals(const lm_array *pair, int operation, uint32_t count, lm_real *restrict out) {
    if (operation == '+') EACH_PAIR(lm_real, reals, out[row] = x + y);
    if (operation == '-') EACH_PAIR(lm_real, reals, out[row] = x - y);
    if (operation == '*') EACH_PAIR(lm_real, reals, out[row] = x * y);
    if (operation == '/') EACH_PAIR(lm_real, reals, out[row] = x / y);
}

/* Turns the divisors that are 0 into NULLs whose items are 1. */
static bool avoid_zeros(lm_scratch *scratch, lm_array *divisors, uint32_t count) {
    bool is_real = lm_type_is_real(divisors->type);
    if (!is_real && (divisors->bounds.min > 0 || divisors->bounds.max < 0)) return true;
    int64_t *words = NULL;
    uint8_t *nulls = NULL;
    if (!compact(scratch, divisors, count) || !LM_TAKE(scratch, words, divisors->size) ||
        !LM_TAKE(scratch, nulls, divisors->size)) {
        return false;
    }
    int64_t one = is_real ? lamina_double(1).integer : 1;
    int64_t significant = is_real ? INT64_MAX : -1;
    for (size_t i = 0; i < divisors->size; i++) {
        bool is_zero = (divisors->words[i] & significant) == 0;
        words[i] = is_zero ? one : divisors->words[i];
        nulls[i] = is_zero | (divisors->nulls != NULL && divisors->nulls[i] != 0);
    }
    divisors->words = words;
    divisors->nulls = nulls;
    divisors->bounds = lm_interval_with(divisors->bounds, 1);
    return true;
}

typedef struct {
    lm_int128 min;
    lm_int128 max;
} wide_interval;

static wide_interval bound_result(int operation, lm_interval x, lm_interval y) {
    if (operation == '+') return (wide_interval){(lm_int128)x.min + y.min, (lm_int128)x.max + y.max};
    if (operation == '-') return (wide_interval){(lm_int128)x.min - y.max, (lm_int128)x.max - y.min};
    if (operation == '*') {
        const lm_int128 corners[] = {(lm_int128)x.min * y.min, (lm_int128)x.min * y.max,
                                     (lm_int128)x.max * y.min, (lm_int128)x.max * y.max};
        wide_interval bounds = {corners[0], corners[0]};
        for (size_t i = 1; i < LM_LENGTH(corners); i++) {
            if (corners[i] < bounds.min) bounds.min = corners[i];
            if (corners[i] > bounds.max) bounds.max = corners[i];
        }
        return bounds;
    }
    if (operation == '/' && y.min == y.max && y.min > 0) return (wide_interval){x.min / y.min, x.max / y.min};
    lm_int128 largest = -(lm_int128)x.min > x.max ? -(lm_int128)x.min : x.max;
    lm_int128 divisor = -(lm_int128)y.min > y.max ? -(lm_int128)y.min : y.max;
    if (operation == '%' && divisor <= largest && x.min > INT64_MIN) largest = divisor;
    return (wide_interval){x.min >= 0 && (operation == '%' || y.min >= 0) ? 0 : -largest, largest};
}

/* Gives up, after all, if the type cannot hold what the bounds allow. */
static bool combine_integers(const lm_call *call, int operation, lm_array *pair, uint32_t count,
                             lm_array *result) {
    wide_interval bounds = bound_result(operation, pair[0].bounds, pair[1].bounds);
    if (!fits_type(bounds.min, bounds.max, call->type)) return true;
    if (!start_result(call, pair, count, result)) return false;
    compute_integers(pair, operation, result->size, (int64_t *)result->words);
    result->bounds = (lm_interval){(int64_t)bounds.min, (int64_t)bounds.max};
    return true;
}

static inline int64_t rounded_quotient(int64_t x, int64_t y) {
    uint64_t rest = (uint64_t)llabs(x % y);
    return x / y + (2 * rest < (uint64_t)llabs(y) ? 0 : (x < 0) == (y < 0) ? 1 : -1);
}

/* No divisor is 0. The bounds cannot tell whether the quotients fit, so it gives up afterwards if they do
 * not. */
static bool divide_decimals(const lm_call *call, lm_array *pair, uint32_t count, lm_array *result) {
    int digits = call->type.scale + pair[1].type.scale - pair[0].type.scale;
    if (digits < 0 || !can_scale(&pair[0], (unsigned)digits) || pair[0].bounds.min == INT64_MIN ||
        pair[1].bounds.min == INT64_MIN) {
        return true;
    }
    if (!scale_up(call->scratch, &pair[0], (unsigned)digits, count) ||
        !start_result(call, pair, count, result))
        return false;
    int64_t *out = (int64_t *)result->words;
    count = result->size;
    EACH_PAIR(int64_t, words, out[row] = rounded_quotient(x, y));
    result->bounds = lm_kernels()->bound(out, count);
    if (!fits_type(result->bounds.min, result->bounds.max, call->type)) result->size = 0;
    return true;
}

bool lm_arithmetic_kernel(const lm_call *call, lm_array *pair, uint32_t count, lm_array *result) {
    int operation = call->variant;
    bool is_real = call->type.kind == LAMINA_DOUBLE;
    bool divides = operation == '/' || operation == '%';
    if (pair[0].boxed || pair[1].boxed || lm_type_is_real(pair[0].type) != is_real ||
        lm_type_is_real(pair[1].type) != is_real ||
        (is_real ? operation == '%' : !lm_type_is_exact(call->type))) {
        return true;
    }
    if (divides && lm_array_is_constant(&pair[1])) {
        if (is_real ? pair[1].reals[0] == 0 : pair[1].words[0] == 0) return true;
    } else if (divides && !avoid_zeros(call->scratch, &pair[1], count)) {
        return false;
    }
    if (is_real) {
        if (!start_result(call, pair, count, result)) return false;
        compute_reals(pair, operation, result->size, (lm_real *)result->reals);
        return true;
    }
    if (operation == '/' && call->type.kind == LAMINA_DECIMAL)
        return divide_decimals(call, pair, count, result);
    bool aligned = true;
    if (operation != '*' && !align_scales(call->scratch, pair, count, &aligned)) return false;
    unsigned scale = pair[0].type.scale + (operation == '*' ? pair[1].type.scale : 0);
    return !aligned || scale != call->type.scale || combine_integers(call, operation, pair, count, result);
}

bool lm_time_sum_kernel(const lm_call *call, lm_array *pair, uint32_t count, lm_array *result) {
    return combine_integers(call, call->variant, pair, count, result);
}

bool lm_sign_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result) {
    bool negates = call->variant == '-';
    lm_int128 min = arguments->bounds.min;
    lm_int128 max = arguments->bounds.max;
    const wide_interval bounds =
        negates ? (wide_interval){-max, -min} : (wide_interval){0, max > -min ? max : -min};
    int64_t *words = NULL;
    if (!lm_array_has_integers(arguments) || !lm_type_is_exact(call->type) ||
        call->type.scale != arguments->type.scale || !fits_type(bounds.min, bounds.max, call->type)) {
        return true;
    }
    if (!compact(call->scratch, arguments, count) || !LM_TAKE(call->scratch, words, arguments->size))
        return false;
    *result = *arguments;
    for (size_t i = 0, size = result->size; i < size; i++)
        words[i] = negates ? -result->words[i] : llabs(result->words[i]);
    result->type = call->type;
    result->words = words;
    result->bounds = (lm_interval){(int64_t)bounds.min, (int64_t)bounds.max};
    return true;
}

/* Rounds decimals in words to `places`, which are fewer than they have, and no more than the result has. */
static bool drop_places(const lm_call *call, lm_array *array, uint32_t count, unsigned places,
                        lm_array *result) {
    if (array->type.scale - places > LAMINA_NARROW_PRECISION ||
        call->type.scale - places > LAMINA_NARROW_PRECISION)
        return true;
    int64_t divisor = lm_power_of_ten(array->type.scale - places);
    int64_t factor = lm_power_of_ten(call->type.scale - places);
    const wide_interval bounds = {(lm_int128)rounded_quotient(array->bounds.min, divisor) * factor,
                                  (lm_int128)rounded_quotient(array->bounds.max, divisor) * factor};
    int64_t *words = NULL;
    if (!fits_type(bounds.min, bounds.max, call->type)) return true;
    if (!compact(call->scratch, array, count) || !LM_TAKE(call->scratch, words, array->size)) return false;
    *result = *array;
    for (size_t i = 0, size = result->size; i < size; i++)
        words[i] = rounded_quotient(result->words[i], divisor) * factor;
    result->type = call->type;
    result->words = words;
    result->bounds = (lm_interval){(int64_t)bounds.min, (int64_t)bounds.max};
    return true;
}

bool lm_round_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result) {
    if (arguments->boxed || arguments->type.kind != LAMINA_DECIMAL || call->type.kind != LAMINA_DECIMAL ||
        (call->argument_count > 1 && !lm_array_is_constant(&arguments[1]))) {
        return true;
    }
    int64_t places = call->argument_count > 1 ? arguments[1].words[0] : 0;
    return places < 0 || places >= arguments->type.scale || places > call->type.scale ||
           drop_places(call, arguments, count, (unsigned)places, result);
}

bool lm_cast_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result) {
    lamina_type from = arguments->type;
    lamina_type to = call->type;
    if (lm_type_equal(from, to) || (from.kind == LAMINA_FLOAT && to.kind == LAMINA_DOUBLE)) {
        *result = *arguments;
    } else if (arguments->boxed || !lm_type_is_exact(from)) {
        return true;
    } else if (to.kind == LAMINA_DECIMAL && to.scale < from.scale) {
        return call->node->expr->mode == LAMINA_EXACT_CAST ||
               drop_places(call, arguments, count, to.scale, result);
    } else if (to.kind == LAMINA_DOUBLE && converts_to_double(arguments)) {
        *result = *arguments;
        if (!to_doubles(call->scratch, result, count)) return false;
    } else if (lm_type_is_exact(to) && to.scale >= from.scale &&
               can_scale(arguments, to.scale - from.scale)) {
        lm_int128 factor = lm_power_of_ten(to.scale - from.scale);
        if (!fits_type(arguments->bounds.min * factor, arguments->bounds.max * factor, to)) return true;
        *result = *arguments;
        if (!scale_up(call->scratch, result, to.scale - from.scale, count)) return false;
    }
    result->type = to;
    return true;
}
