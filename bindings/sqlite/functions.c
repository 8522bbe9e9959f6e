#include "functions.h"

#include "convert.h"
#include "numerals.h"

#include <math.h>
#include <string.h>

enum { DATE_SIZE = sizeof "2013-01-01" - 1, WHOLE_TIME_SIZE = sizeof "2013-01-01 10:00:00" - 1 };

/* ---- The collation ----------------------------------------------------------------------------- */

static bool has_date_form(const char *text, int size) {
    return size == DATE_SIZE && text[4] == '-' && text[7] == '-';
}

static bool has_time_form(const char *text, int size) {
    return size == WHOLE_TIME_SIZE && has_date_form(text, DATE_SIZE) && text[10] == ' ' && text[16] == ':';
}

/* Text that is no time, such as '2013-02', stays as it is, and so still sorts where a reader expects. */
static const char *spell_as_timestamp(const char *text, int *size, char space[LAMINA_TEXT_SIZE]) {
    lamina_value time = {.type.kind = LAMINA_TIMESTAMP};
    if (has_time_form(text, *size) || !lq_parse_time(text, (size_t)*size, &time.integer)) return text;
    *size = (int)lamina_value_text(&time, space);
    return space;
}

static int compare_times(void *unused, int left_size, const void *left, int right_size, const void *right) {
    (void)unused;
    char left_space[LAMINA_TEXT_SIZE];
    char right_space[LAMINA_TEXT_SIZE];
    if (!has_date_form(left, left_size) || !has_date_form(right, right_size)) {
        left = spell_as_timestamp(left, &left_size, left_space);
        right = spell_as_timestamp(right, &right_size, right_space);
    }
    int shared = left_size < right_size ? left_size : right_size;
    int order = shared > 0 ? memcmp(left, right, (size_t)shared) : 0;
    return order != 0 ? order : left_size - right_size;
}

/* ---- Casts ------------------------------------------------------------------------------------- */

static bool spells(const lamina_value *value, const char *word) {
    return value->type.kind == LAMINA_STRING && value->size == strlen(word) &&
           sqlite3_strnicmp(value->bytes, word, (int)value->size) == 0;
}

void lq_read_boolean(lamina_value *value) {
    if (value->type.kind == LAMINA_DOUBLE && (value->real == 0 || value->real == 1)) {
        *value = lamina_boolean(value->real == 1);
    } else if (value->type.kind == LAMINA_BIGINT && (value->integer == 0 || value->integer == 1)) {
        *value = lamina_boolean(value->integer == 1);
    } else if (spells(value, "true") || spells(value, "false")) {
        *value = lamina_boolean(spells(value, "true"));
    }
}

static bool cast_value(sqlite3_value *argument, lamina_type type, lamina_value *result,
                       lamina_status *status) {
    lamina_value value = lq_plain_value(argument);
    int64_t time = 0;
    if (type.kind == LAMINA_BOOLEAN) {
        if (!lq_numeric_value(argument, &value, status)) return false;
        if (value.type.kind == LAMINA_BIGINT) value = lamina_boolean(value.integer != 0);
        if (value.type.kind == LAMINA_DOUBLE) value = lamina_boolean(value.real != 0);
        lq_read_boolean(&value);
    } else if (type.kind == LAMINA_DATE && value.type.kind == LAMINA_STRING &&
               lq_parse_time(value.bytes, value.size, &time)) {
        value = lq_date_of(time);
    }
    lq_drop_noise(&value, type);
    return lamina_value_cast(&value, type, result, status) == LAMINA_OK;
}

static bool cast_arguments(sqlite3_value **arguments, lamina_value *result, lamina_status *status) {
    const char *name = (const char *)sqlite3_value_text(arguments[1]);
    lamina_type type;
    return lamina_type_parse(name != NULL ? name : "", &type, status) == LAMINA_OK &&
           cast_value(arguments[0], type, result, status);
}

static void fail_call(sqlite3_context *call, const lamina_status *status) {
    lq_context *context = sqlite3_user_data(call);
    lq_fail(&context->status, status->code, "CAST: %.1000s", status->message);
    sqlite3_result_error(call, status->message, -1);
}

static void cast(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    lamina_status status;
    lamina_value value;
    if (cast_arguments(arguments, &value, &status)) {
        lq_set_result(call, &value);
    } else {
        fail_call(call, &status);
    }
}

static void try_cast(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    lamina_status status;
    lamina_value value;
    if (cast_arguments(arguments, &value, &status)) {
        lq_set_result(call, &value);
    } else if (status.code != LAMINA_INVALID) {
        fail_call(call, &status);
    }
}

static void exact_cast(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    lamina_status status;
    lamina_value value;
    char text[LAMINA_TEXT_SIZE];
    if (!cast_arguments(arguments, &value, &status)) {
        fail_call(call, &status);
    } else if (value.type.kind == LAMINA_DECIMAL) {
        sqlite3_result_text(call, text, (int)lamina_value_text(&value, text), SQLITE_TRANSIENT);
    } else {
        lq_set_result(call, &value);
    }
}

static void default_marker(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    static const lamina_value absent = {.type.kind = LAMINA_ABSENT};
    sqlite3_result_pointer(call, (void *)&absent, LQ_POINTER_TYPE, NULL);
}

/* ---- Rounding ---------------------------------------------------------------------------------- */

enum { MOST_PLACES = 30, ROUNDED_TEXT_SIZE = 64 };

/* SQLite's round() chooses these digits too, but can read them back as another double than their literal. */
static double round_to(double real, int places) {
    if (fabs(real) > 0x1p52) return real;
    if (places <= 0) return (double)llround(real);
    char text[ROUNDED_TEXT_SIZE];
    sqlite3_snprintf(sizeof text, text, "%.*f", places < MOST_PLACES ? places : MOST_PLACES, real);
    return lq_read_real(text);
}

static void round_to_places(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL || sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        return;
    sqlite3_result_double(call,
                          round_to(sqlite3_value_double(arguments[0]), sqlite3_value_int(arguments[1])));
}

int lq_add_functions(sqlite3 *connection, lq_context *context) {
    static const struct {
        const char *name;
        int argument_count;
        int flags;
        void (*run)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {
        {"lamina_cast", 2, SQLITE_DETERMINISTIC, cast},
        {"lamina_try_cast", 2, SQLITE_DETERMINISTIC, try_cast},
        {"lamina_exact_cast", 2, SQLITE_DETERMINISTIC, exact_cast},
        {"lamina_default", 0, 0, default_marker},
        {"round", 2, SQLITE_DETERMINISTIC, round_to_places},
    };
    int code = sqlite3_create_collation(connection, LQ_TIME_COLLATION, SQLITE_UTF8, NULL, compare_times);
    for (size_t i = 0; code == SQLITE_OK && i < sizeof functions / sizeof *functions; i++) {
        code =
            sqlite3_create_function(connection, functions[i].name, functions[i].argument_count,
                                    SQLITE_UTF8 | functions[i].flags, context, functions[i].run, NULL, NULL);
    }
    return code;
}
