/* Types and values: how they are held, compared and converted. */
#ifndef LM_BASE_VALUE_H
#define LM_BASE_VALUE_H

#include "base/bytes.h"
#include "base/decimal.h"
#include "base/status.h"

/* Which member of a value's union a type uses. */
typedef enum { LM_INTEGERS, LM_REALS, LM_BYTES } lm_storage;

/* True for a decimal that is held as bytes. No other kind has a precision. */
static inline bool lm_type_is_wide(lamina_type type) {
    return type.precision > LAMINA_NARROW_PRECISION;
}

/* True for the types whose bytes are their content. */
static inline bool lm_type_is_text(lamina_type type) {
    return type.kind == LAMINA_STRING || type.kind == LAMINA_BINARY;
}

static inline lm_storage lm_type_storage(lamina_type type) {
    if (lm_type_is_text(type) || lm_type_is_wide(type)) return LM_BYTES;
    return type.kind == LAMINA_FLOAT || type.kind == LAMINA_DOUBLE ? LM_REALS : LM_INTEGERS;
}

static inline bool lm_type_is_number(lamina_type type) {
    return type.kind >= LAMINA_INT && type.kind <= LAMINA_DECIMAL;
}

static inline bool lm_type_equal(lamina_type left, lamina_type right) {
    return left.kind == right.kind && left.precision == right.precision && left.scale == right.scale;
}

static inline bool lm_is_null(const lamina_value *value) {
    return value->type.kind == LAMINA_NULL;
}

static inline bool lm_is_absent(const lamina_value *value) {
    return value->type.kind == LAMINA_ABSENT;
}

static inline lm_bytes lm_value_bytes(const lamina_value *value) {
    return (lm_bytes){value->bytes, value->size};
}

/* The integer of a value that is stored as one, or of a wide decimal. */
static inline lm_int128 lm_value_units(const lamina_value *value) {
    return lm_type_is_wide(value->type) ? lm_wide_read(value->bytes) : value->integer;
}

/* The reverse, for units that the type holds. A wide decimal is put in `room`. */
static inline lamina_value lm_value_of_units(lamina_type type, lm_int128 units,
                                             char room[LAMINA_WIDE_BYTES]) {
    if (!lm_type_is_wide(type)) return (lamina_value){.type = type, .integer = (int64_t)units};
    lm_wide_write(units, room);
    return (lamina_value){.type = type, .size = LAMINA_WIDE_BYTES, .bytes = room};
}

/* True for a type that a column can have. */
bool lm_type_valid(lamina_type type);

/* True if a column may change from one type to the other, which keeps every value. */
bool lm_type_widens(lamina_type from, lamina_type to);

/* Fails with LAMINA_INVALID and a message that lists what `from` may change to. */
bool lm_type_check_widens(lamina_type from, lamina_type to, lamina_status *status);

bool lm_utf8_valid(lm_bytes bytes);

/* Fails with LAMINA_INVALID if a value that a caller made, and that is not NULL, cannot even be read. */
bool lm_value_check_shape(const lamina_value *value, lamina_status *status);

/* As lamina_value_convert() and lamina_value_cast(), which also verify a value that claims to have the type
 * already: its range, its size and its UTF-8. `result` may be `value`. */
bool lm_value_convert(const lamina_value *value, lamina_type type, lamina_value *result,
                      char room[LAMINA_WIDE_BYTES], lamina_status *status);
bool lm_value_cast(const lamina_value *value, lamina_type type, lamina_value *result, lamina_status *status);

/* Converts in place along one step that lm_type_widens() allows. A new string or wide decimal is put in
 * `text`. */
void lm_value_widen(lamina_value *value, lamina_type type, char text[LAMINA_TEXT_SIZE]);

/* Where a literal, which is not NULL, lies among the values of a type. */
typedef enum {
    LM_EXACTLY,   /* It equals `*nearest`. */
    LM_ABOVE,     /* It is above `*nearest`, and below any larger value of the type. */
    LM_BELOW_ALL, /* It is below every value of the type. */
} lm_placement;

/* For comparing without rounding: 1.5 is ABOVE the int 1, and 1e30 is ABOVE the largest. The exception
 * is a literal for a float or double column, which first rounds as it would if it were written there.
 * A wide decimal is put in `room`. Fails with LAMINA_INVALID if the two cannot be compared. */
bool lm_value_place(const lamina_value *literal, lamina_type type, lamina_value *nearest,
                    char room[LAMINA_WIDE_BYTES], lm_placement *placement, lamina_status *status);

/* Makes a value, which is not NULL, the one of `type` that a condition would take it for; text may also spell
 * a number. False if there is none. A wide decimal is put in `room`. */
bool lm_value_recast(lamina_value *value, lamina_type type, char room[LAMINA_WIDE_BYTES]);

/* Orders two values of one type: NULL first, NaN last, -0.0 equal to 0.0, text by its bytes. */
int lm_value_compare(const lamina_value *left, const lamina_value *right);

/* True if a reader could not tell the two apart: the same type and the same bits. */
bool lm_value_identical(const lamina_value *left, const lamina_value *right);

/* A number that sorts as doubles do under lm_value_compare(), and back. */
int64_t lm_real_rank(double real);
double lm_real_from_rank(int64_t rank);

#define LM_DESCRIPTION_SIZE 96

/* Any value for a message: text is quoted, escaped to one line of UTF-8, and cut short. Returns `text`. */
const char *lm_value_describe(const lamina_value *value, char text[LM_DESCRIPTION_SIZE]);
const char *lm_text_describe(lm_bytes bytes, char text[LM_DESCRIPTION_SIZE]);

#endif
