#include "convert.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Two decimals of this many digits never become the same double. */
#define SAFE_DIGITS 15

const lamina_value lq_not_a_number = {.type.kind = LAMINA_DOUBLE, .real = NAN};

const char *lq_declared_type(lamina_type type) {
    if (lq_is_time(type)) return "TEXT COLLATE " LQ_TIME_COLLATION;
    if (lq_is_bytes(type)) return type.kind == LAMINA_STRING ? "TEXT" : "BLOB";
    if (type.kind == LAMINA_NULL) return "";
    return lq_is_real(type) || type.scale > 0 ? "REAL" : "INTEGER";
}

int64_t lq_power_of_ten(int exponent) {
    int64_t power = 1;
    for (int i = 0; i < exponent; i++) power *= 10;
    return power;
}

bool lq_type_is_lossy(lamina_type type) {
    return lq_is_real(type) || (type.scale > 0 && type.precision > SAFE_DIGITS);
}

bool lq_value_is_lost(const lamina_value *value) {
    if (lq_is_real(value->type)) return isnan(value->real);
    return value->type.scale > 0 && llabs(value->integer) >= lq_power_of_ten(SAFE_DIGITS);
}

double lq_decimal_real(const lamina_value *decimal) {
    int64_t unit = lq_power_of_ten(decimal->type.scale);
    if (!lq_value_is_lost(decimal)) return (double)decimal->integer / (double)unit;
    lamina_status status;
    lamina_value nearest = {0};
    lamina_value_cast(decimal, (lamina_type){.kind = LAMINA_DOUBLE}, &nearest, &status);
    return nearest.real;
}

bool lq_real_decimal(double real, lamina_type type, lamina_value *decimal) {
    double units = round(real * (double)lq_power_of_ten(type.scale));
    int digits = type.precision < SAFE_DIGITS ? type.precision : SAFE_DIGITS;
    if (!(fabs(units) < (double)lq_power_of_ten(digits))) return false;
    const lamina_value nearest = {.type = type, .integer = (int64_t)units};
    if (lq_decimal_real(&nearest) != real) return false;
    *decimal = nearest;
    return true;
}

void lq_drop_noise(lamina_value *value, lamina_type type) {
    if (value->type.kind != LAMINA_DOUBLE || type.kind != LAMINA_DECIMAL) return;
    double units = fabs(value->real) * (double)lq_power_of_ten(type.scale);
    bool has_digit_to_spare = units < (double)lq_power_of_ten(SAFE_DIGITS - 1);
    bool is_near_half = fabs(units - floor(units) - 0.5) < 0.1; /* Elsewhere the noise decides nothing. */
    if (!has_digit_to_spare || !is_near_half) return;
    char text[LAMINA_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*g", SAFE_DIGITS, value->real);
    value->real = strtod(text, NULL);
}

bool lq_parse_time(const char *text, size_t size, int64_t *time) {
    lamina_status status;
    lamina_value value = lamina_string(text, size);
    lamina_value parsed;
    if (lamina_value_cast(&value, (lamina_type){.kind = LAMINA_TIMESTAMP}, &parsed, &status) != LAMINA_OK) {
        return false;
    }
    *time = parsed.integer;
    return true;
}

lamina_value lq_date_of(int64_t time) {
    int64_t days = time / LQ_MICROSECONDS_PER_DAY - (time % LQ_MICROSECONDS_PER_DAY < 0);
    return (lamina_value){.type.kind = LAMINA_DATE, .integer = days};
}

void lq_set_result(sqlite3_context *result, const lamina_value *value) {
    char text[LAMINA_TEXT_SIZE];
    switch (value->type.kind) {
    case LAMINA_NULL:
        sqlite3_result_null(result);
        break;
    case LAMINA_FLOAT:
    case LAMINA_DOUBLE:
        if (isnan(value->real)) {
            sqlite3_result_pointer(result, (void *)&lq_not_a_number, LQ_POINTER_TYPE, NULL);
        } else {
            sqlite3_result_double(result, value->real);
        }
        break;
    case LAMINA_STRING: /* SQLite takes a null pointer for NULL. */
        sqlite3_result_text(result, value->size > 0 ? value->bytes : "", (int)value->size, SQLITE_TRANSIENT);
        break;
    case LAMINA_BINARY:
        sqlite3_result_blob(result, value->size > 0 ? value->bytes : "", (int)value->size, SQLITE_TRANSIENT);
        break;
    case LAMINA_DATE:
    case LAMINA_TIMESTAMP:
        sqlite3_result_text(result, text, (int)lamina_value_text(value, text), SQLITE_TRANSIENT);
        break;
    default:
        if (value->type.scale > 0) {
            sqlite3_result_double(result, lq_decimal_real(value));
        } else {
            sqlite3_result_int64(result, value->integer);
        }
    }
}

lamina_value lq_plain_value(sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) return (lamina_value){0};
    if (type == SQLITE_INTEGER) return lamina_bigint(sqlite3_value_int64(value));
    if (type == SQLITE_FLOAT) return lamina_double(sqlite3_value_double(value));
    /* Asking for a blob gives text too, without a copy to terminate it. */
    const char *bytes = sqlite3_value_blob(value);
    return (lamina_value){.type.kind = type == SQLITE_TEXT ? LAMINA_STRING : LAMINA_BINARY,
                          .size = bytes != NULL ? (uint32_t)sqlite3_value_bytes(value) : 0,
                          .bytes = bytes != NULL ? bytes : ""};
}

bool lq_numeric_value(sqlite3_value *value, lamina_value *result, lamina_status *status) {
    *result = lq_plain_value(value);
    if (result->type.kind != LAMINA_STRING) return true;
    /* The conversion is in place, and the statement may use the original again. */
    sqlite3_value *copy = sqlite3_value_dup(value);
    if (copy == NULL) return lq_no_memory(status);
    if (sqlite3_value_numeric_type(copy) != SQLITE_TEXT) *result = lq_plain_value(copy);
    sqlite3_value_free(copy);
    return true;
}
