#include "convert.h"

#include <math.h>

static const char NOT_A_NUMBER[] = "NaN";

static bool is_real(lamina_type type) {
    return type.kind == LAMINA_FLOAT || type.kind == LAMINA_DOUBLE;
}

static bool is_blob(lamina_type type) {
    return type.kind == LAMINA_BINARY || type.precision > LAMINA_NARROW_PRECISION;
}

/* SQLite takes a null pointer for NULL. */
static const char *bytes_of(const lamina_value *value) {
    return value->size > 0 ? value->bytes : "";
}

void lq_set_result(sqlite3_context *result, const lamina_value *value) {
    if (value->type.kind == LAMINA_NULL) {
        sqlite3_result_null(result);
    } else if (value->type.kind == LAMINA_STRING) {
        sqlite3_result_text(result, bytes_of(value), (int)value->size, SQLITE_TRANSIENT);
    } else if (is_blob(value->type)) {
        sqlite3_result_blob(result, bytes_of(value), (int)value->size, SQLITE_TRANSIENT);
    } else if (!is_real(value->type)) {
        sqlite3_result_int64(result, value->integer);
    } else if (isnan(value->real)) {
        sqlite3_result_text(result, NOT_A_NUMBER, -1, SQLITE_STATIC);
    } else {
        sqlite3_result_double(result, value->real);
    }
}

int lq_bind(sqlite3_stmt *statement, int number, const lamina_value *value) {
    if (value->type.kind == LAMINA_NULL) return sqlite3_bind_null(statement, number);
    if (value->type.kind == LAMINA_STRING)
        return sqlite3_bind_text(statement, number, bytes_of(value), (int)value->size, SQLITE_TRANSIENT);
    if (is_blob(value->type))
        return sqlite3_bind_blob(statement, number, bytes_of(value), (int)value->size, SQLITE_TRANSIENT);
    if (!is_real(value->type)) return sqlite3_bind_int64(statement, number, value->integer);
    if (isnan(value->real)) return sqlite3_bind_text(statement, number, NOT_A_NUMBER, -1, SQLITE_STATIC);
    return sqlite3_bind_double(statement, number, value->real);
}

static bool read_bytes(sqlite3_value *held, lamina_type type, lamina_value *value, lamina_status *status) {
    /* Asking for a blob gives text too, without a copy to terminate it. */
    const char *bytes = sqlite3_value_blob(held);
    int size = sqlite3_value_bytes(held);
    if (bytes == NULL && size > 0) return lq_no_memory(status);
    *value = (lamina_value){type, .size = (uint32_t)size, .bytes = bytes == NULL ? "" : bytes};
    if (type.kind != LAMINA_STRING) return true;

    /* SQLite's text need not be UTF-8, which the cast from bytes verifies. */
    const lamina_value raw = {.type.kind = LAMINA_BINARY, .size = value->size, .bytes = value->bytes};
    char unused[LAMINA_TEXT_SIZE];
    return lamina_query_cast(&raw, type, LAMINA_CAST, value, unused, status) == LAMINA_OK;
}

bool lq_read(sqlite3_value *held, lamina_type type, lamina_value *value, lamina_status *status) {
    static const uint8_t OWN_KINDS[] = {[SQLITE_INTEGER] = LAMINA_BIGINT,
                                        [SQLITE_FLOAT] = LAMINA_DOUBLE,
                                        [SQLITE_TEXT] = LAMINA_STRING,
                                        [SQLITE_BLOB] = LAMINA_BINARY};
    int storage = sqlite3_value_type(held);
    *value = (lamina_value){0};
    if (storage == SQLITE_NULL) return true;
    if (type.kind == LAMINA_ANY) type.kind = OWN_KINDS[storage];
    if (type.kind == LAMINA_STRING || is_blob(type)) return read_bytes(held, type, value, status);
    value->type = type;
    if (is_real(type)) {
        value->real = storage == SQLITE_TEXT ? NAN : sqlite3_value_double(held);
    } else {
        value->integer = sqlite3_value_int64(held);
    }
    return true;
}
