/* The C library does the hard cases. The text that it is given has no decimal point, and the point in
 * what it writes is skipped, so its locale does not matter. */
#include "base/real.h"

#include "base/ascii.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DECIDING_DIGITS = 780, /* Beyond these, it only matters whether any digit is not 0. */
    DIGITS_IN_64_BITS = 19,
    FIRST_PLAIN_POWER = -4,
    LAST_PLAIN_POWER = 15, /* Numbers outside these powers of ten are written with an exponent. */
};

/* digits times 10^exponent */
typedef struct {
    int64_t digits;
    int exponent;
} scientific;

static double read_real(const char *text, lamina_kind kind) {
    return kind == LAMINA_FLOAT ? strtof(text, NULL) : strtod(text, NULL);
}

/* When the digits and the power of ten are both exact as doubles, one division rounds correctly. More digits
 * are divided as integers, to many more bits than a double has, of which the last stands for the remainder.
 */
static bool read_short(const lm_numeral *numeral, double *magnitude) {
    const size_t length = lm_numeral_length(numeral);
    if (length > DIGITS_IN_64_BITS || numeral->fraction.size > LAMINA_NARROW_PRECISION ||
        numeral->exponent != 0)
        return false;
    uint64_t digits = 0;
    for (size_t i = 0; i < length; i++) digits = digits * 10 + lm_numeral_digit(numeral, i);
    const uint64_t power = (uint64_t)lm_power_of_ten((unsigned)numeral->fraction.size);
    if (digits >> DBL_MANT_DIG == 0) {
        *magnitude = (double)digits / (double)power;
        return true;
    }
    const int shift = __builtin_clzll(digits) + 63 - __builtin_clzll(power);
    const lm_uint128 scaled = (lm_uint128)digits << shift;
    const uint64_t quotient = (uint64_t)(scaled / power / 2);
    *magnitude = ldexp((double)(quotient | ((lm_uint128)quotient * power * 2 != scaled)), 1 - shift);
    return true;
}

static bool read_long(const lm_numeral *numeral, lamina_kind kind, double *magnitude) {
    char text[DECIDING_DIGITS + LAMINA_TEXT_SIZE];
    size_t size = 0;
    int64_t exponent = (int64_t)numeral->exponent - (int64_t)numeral->fraction.size;
    for (size_t i = 0; i < lm_numeral_length(numeral); i++) {
        char digit = (char)('0' + lm_numeral_digit(numeral, i));
        if (size == DECIDING_DIGITS) {
            if (digit != '0') text[size - 1] = '1';
            exponent++;
        } else if (size > 0 || digit != '0') {
            text[size++] = digit;
        }
    }
    *magnitude = 0;
    if (size == 0) return true;
    text[size++] = 'e';
    lm_decimal_text(exponent, 0, text + size);
    *magnitude = read_real(text, kind);
    return *magnitude != 0 && !isinf(*magnitude);
}

bool lm_real_from_numeral(const lm_numeral *numeral, lamina_kind kind, double *real) {
    bool ok = (kind == LAMINA_DOUBLE && read_short(numeral, real)) || read_long(numeral, kind, real);
    if (numeral->negative) *real = -*real;
    return ok;
}

/* Most doubles in tables were once short decimals, and those are found without the C library. */
static bool find_short(double magnitude, scientific *number) {
    for (unsigned places = 0; places <= DBL_DIG; places++) {
        double power = (double)lm_power_of_ten(places);
        if (magnitude * power >= (double)lm_power_of_ten(DBL_DIG)) return false;
        *number = (scientific){(int64_t)(magnitude * power + 0.5), -(int)places};
        if ((double)number->digits / power == magnitude) return true;
    }
    return false;
}

static scientific round_to_digits(double magnitude, int count) {
    char text[2 * LAMINA_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
    const char *exponent = strrchr(text, 'e');
    scientific number = {0, (int)strtol(exponent + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < exponent; at++) {
        if (lm_is_digit(*at)) number.digits = number.digits * 10 + (*at - '0');
    }
    return number;
}

static bool reads_back(scientific number, double magnitude, lamina_kind kind) {
    char text[2 * LAMINA_TEXT_SIZE];
    size_t size = lm_decimal_text(number.digits, 0, text);
    text[size++] = 'e';
    lm_decimal_text(number.exponent, 0, text + size);
    return read_real(text, kind) == magnitude;
}

/* The digits may end in zeros. */
static scientific shortest(double magnitude, lamina_kind kind) {
    scientific number;
    bool single = kind == LAMINA_FLOAT;
    if (!single && find_short(magnitude, &number)) return number;
    int count = single ? FLT_DIG : DBL_DIG;
    if (magnitude < (single ? FLT_MIN : DBL_MIN)) count = 1; /* Subnormals have less precision. */
    do {
        number = round_to_digits(magnitude, count++);
    } while (count <= DBL_DECIMAL_DIG && !reads_back(number, magnitude, kind));
    return number;
}

lm_significand lm_numeral_significand(const lm_numeral *numeral) {
    size_t first = 0;
    size_t end = lm_numeral_length(numeral);
    while (end > 0 && lm_numeral_digit(numeral, end - 1) == 0) end--;
    if (end == 0) return (lm_significand){0};
    while (lm_numeral_digit(numeral, first) == 0) first++;
    return (lm_significand){first, end - first,
                            (int64_t)numeral->whole.size - (int64_t)end + numeral->exponent};
}

/* Settles nearly all that programs print without printing it again: true if the double, a whole number over a
 * power of two, is within half a unit of the last digit. */
static bool is_surely_nearest(double magnitude, scientific number) {
    if (number.exponent >= 0 || number.exponent < -LAMINA_NARROW_PRECISION) return false;
    int exponent = 0;
    const uint64_t whole = (uint64_t)(frexp(magnitude, &exponent) * 0x1p53);
    const int shift = DBL_MANT_DIG - exponent;
    if (shift <= 0) return false;
    const lm_int128 error =
        (lm_int128)whole * lm_power_of_ten((unsigned)-number.exponent) - ((lm_int128)number.digits << shift);
    return (error < 0 ? -error : error) < (lm_int128)1 << (shift - 1);
}

static bool prints_as(double magnitude, const lm_numeral *numeral, lm_significand digits) {
    char text[DECIDING_DIGITS + LAMINA_TEXT_SIZE];
    if (digits.count > DECIDING_DIGITS) return false;
    snprintf(text, sizeof text, "%.*e", (int)digits.count - 1, magnitude);
    size_t index = digits.first;
    for (const char *at = text; *at != 'e'; at++) {
        if (lm_is_digit(*at) && (unsigned)(*at - '0') != lm_numeral_digit(numeral, index++)) return false;
    }
    return true;
}

bool lm_real_keeps_digits(double real, lamina_kind kind, const lm_numeral *numeral) {
    const double magnitude = fabs(real);
    const bool single = kind == LAMINA_FLOAT;
    const size_t safe_digits = magnitude < (single ? FLT_MIN : DBL_MIN) ? 0 : single ? FLT_DIG : DBL_DIG;
    if (lm_numeral_length(numeral) <= safe_digits) return true;
    const lm_significand digits = lm_numeral_significand(numeral);
    if (digits.count <= safe_digits) return true;
    if (digits.count > DBL_DECIMAL_DIG) return prints_as(magnitude, numeral, digits);
    scientific written = {0, (int)digits.exponent};
    for (size_t i = 0; i < digits.count; i++)
        written.digits = written.digits * 10 + lm_numeral_digit(numeral, digits.first + i);
    return is_surely_nearest(magnitude, written) || prints_as(magnitude, numeral, digits);
}

static size_t write_with_exponent(lm_bytes digits, int power, char *text) {
    size_t size = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (i == 1) text[size++] = '.';
        text[size++] = digits.data[i];
    }
    return size + (size_t)snprintf(text + size, sizeof "e-2147483648", "e%+03d", power);
}

/* `power` is that of the first digit. */
static size_t write_plain(lm_bytes digits, int power, char *text) {
    int last_power = power - (int)digits.size + 1;
    size_t size = 0;
    for (int place = power > 0 ? power : 0; place >= last_power || place >= -1; place--) {
        if (place == -1) text[size++] = '.';
        text[size++] = (char)(place <= power && place >= last_power ? digits.data[power - place] : '0');
    }
    text[size] = '\0';
    return size;
}

size_t lm_real_text(double real, lamina_kind kind, char text[LAMINA_TEXT_SIZE]) {
    if (isnan(real)) return (size_t)snprintf(text, LAMINA_TEXT_SIZE, "NaN");
    if (isinf(real)) return (size_t)snprintf(text, LAMINA_TEXT_SIZE, "%sInfinity", real < 0 ? "-" : "");
    size_t size = 0;
    if (signbit(real)) text[size++] = '-';
    scientific number = shortest(signbit(real) ? -real : real, kind);
    char space[LAMINA_TEXT_SIZE];
    lm_bytes digits = {space, lm_decimal_text(number.digits, 0, space)};
    int power = number.exponent + (int)digits.size - 1;
    while (digits.size > 1 && space[digits.size - 1] == '0') digits.size--;
    bool plain = power >= FIRST_PLAIN_POWER && power <= LAST_PLAIN_POWER;
    return size + (plain ? write_plain : write_with_exponent)(digits, power, text + size);
}
