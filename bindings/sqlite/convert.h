/* Values between the engine's ten types and SQLite's four.
 *
 *   boolean, int, bigint, decimal(p,0)   INTEGER
 *   float, double, other decimals        REAL; NaN is NULL
 *   string                               TEXT
 *   date, timestamp                      TEXT, under the collation LQ_TIME_COLLATION
 *   binary                               BLOB */
#ifndef LQ_CONVERT_H
#define LQ_CONVERT_H

#include "context.h"

#define LQ_TIME_COLLATION "lamina_time"
#define LQ_MICROSECONDS_PER_DAY INT64_C(86400000000)

/* The type of a pointer value, NULL to SQL, that carries a lamina_value which SQLite has no form for. */
#define LQ_POINTER_TYPE "lamina_value"

/* Such a pointer to this is NaN. It lasts until SQLite computes with it, sorts it or stores it. */
extern const lamina_value lq_not_a_number;

static inline bool lq_is_real(lamina_type type) {
    return type.kind == LAMINA_FLOAT || type.kind == LAMINA_DOUBLE;
}

static inline bool lq_is_time(lamina_type type) {
    return type.kind == LAMINA_DATE || type.kind == LAMINA_TIMESTAMP;
}

static inline bool lq_is_bytes(lamina_type type) {
    return type.kind == LAMINA_STRING || type.kind == LAMINA_BINARY;
}

/* The type and collation of a column of this type, for CREATE TABLE. */
const char *lq_declared_type(lamina_type type);

/* True if SQLite's form loses some values of the type, and if it loses this one. */
bool lq_type_is_lossy(lamina_type type);
bool lq_value_is_lost(const lamina_value *value);

int64_t lq_power_of_ten(int exponent);
double lq_decimal_real(const lamina_value *decimal);

/* Finds the one decimal of `type` that becomes `real`, if it has at most 15 digits. */
bool lq_real_decimal(double real, lamina_type type, lamina_value *decimal);

/* Drops the noise past a double's 15th digit before it is rounded to a decimal of `type`: SQLite computes
 * 0.35 * 1.5 as just under 0.525. Any other value stays as it is. */
void lq_drop_noise(lamina_value *value, lamina_type type);

/* Reads a date or a time in any spelling that a timestamp column accepts. */
bool lq_parse_time(const char *text, size_t size, int64_t *time);

/* The date on which a time falls. */
lamina_value lq_date_of(int64_t time);

void lq_set_result(sqlite3_context *result, const lamina_value *value);

/* A value as SQLite holds it: NULL, bigint, double, string or binary. It borrows the bytes. */
lamina_value lq_plain_value(sqlite3_value *value);

/* The number that a column of numbers takes `value` for, or else its plain value. */
bool lq_numeric_value(sqlite3_value *value, lamina_value *result, lamina_status *status);

#endif
