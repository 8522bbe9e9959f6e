#include "sink.h"

#include "convert.h"
#include "functions.h"
#include "numerals.h"

#include <stdlib.h>

typedef struct {
    lq_query *query;
    lamina_write *write;
    lq_action action;
    const size_t *places;
    const lamina_definition *definition;
    lamina_value *row;
    char (*texts)[LAMINA_TEXT_SIZE]; /* One for each column of the table. */
} sink;

static void spell(sqlite3_value *original, lamina_value *value, char text[LAMINA_TEXT_SIZE]) {
    if (value->type.kind == LAMINA_BINARY) {
        value->type.kind = LAMINA_STRING; /* The engine checks that it is UTF-8. */
    } else if (value->type.kind == LAMINA_DOUBLE && !lq_value_is_lost(value)) {
        const char *digits = (const char *)sqlite3_value_text(original);
        if (digits != NULL) *value = lamina_string(digits, (size_t)sqlite3_value_bytes(original));
    } else if (value->type.kind != LAMINA_STRING) {
        *value = lamina_string(text, lamina_value_text(value, text));
    }
}

static bool read_number(sqlite3_value *original, lamina_value *value, lamina_status *status) {
    if (!lq_numeric_value(original, value, status)) return false;
    if (value->type.kind != LAMINA_DOUBLE) return true;
    const char *text = (const char *)sqlite3_value_text(original);
    if (text == NULL) return lq_no_memory(status);
    value->real = lq_read_real(text);
    return true;
}

/* As with SQLite's affinities, '5' goes into a column of numbers and 5 into one of text. What does not
 * convert is left for the engine to refuse. */
static bool adapt(sqlite3_value *original, lamina_type type, lamina_value *value, char text[LAMINA_TEXT_SIZE],
                  lamina_status *status) {
    if (type.kind == LAMINA_STRING) {
        spell(original, value, text);
    } else if (type.kind == LAMINA_BINARY) {
        if (value->type.kind == LAMINA_STRING) value->type = type;
    } else if (!lq_is_time(type)) {
        bool keeps_digits = type.kind == LAMINA_DECIMAL;
        if (value->type.kind == LAMINA_STRING && !keeps_digits && !read_number(original, value, status)) {
            return false;
        }
        if (value->type.kind == LAMINA_BOOLEAN) *value = lamina_bigint(value->integer);
        if (type.kind == LAMINA_BOOLEAN) lq_read_boolean(value);
        lq_drop_noise(value, type);
    }
    return true;
}

/* SQLite makes a double of an integer that overflows, and one just below the range rounds to its end. */
static bool check_range(const lamina_column *column, const lamina_value *value, lamina_status *status) {
    bool has_overflowed =
        column->type.kind == LAMINA_BIGINT && value->type.kind == LAMINA_DOUBLE && value->real == -0x1p63;
    return !has_overflowed ||
           lq_fail(status, LAMINA_INVALID, "column '%s': %.16g does not fit bigint: it is out of range",
                   column->name, value->real);
}

static bool fill_row(sink *self, const lamina_value *values, lamina_status *status) {
    size_t first = lq_address_width(self->action);
    for (size_t i = first; i < self->query->width; i++) {
        size_t place = self->places[i - first];
        const lamina_column *column = &self->definition->columns[place];
        sqlite3_value *original = sqlite3_column_value(self->query->statement, (int)i);
        lamina_value *value = &self->row[place];
        const lamina_value *carried = sqlite3_value_pointer(original, LQ_POINTER_TYPE);
        *value = carried != NULL ? *carried : values[i];
        if (value->type.kind == LAMINA_ABSENT) {
            *value = column->default_value;
        } else if (value->type.kind != LAMINA_NULL) {
            if (!adapt(original, column->type, value, self->texts[place], status)) return false;
            if (!check_range(column, value, status)) return false;
        }
    }
    return true;
}

static lamina_code write_row(const sink *self, const lamina_value *values, lamina_status *status) {
    if (self->action == LQ_INSERT) return lamina_write_row(self->write, self->row, status);
    uint64_t row_id = (uint64_t)values[0].integer;
    uint64_t version = (uint64_t)values[1].integer;
    if (self->action == LQ_DELETE) return lamina_write_delete_at(self->write, version, row_id, status);
    return lamina_write_update_at(self->write, version, row_id, self->row, status);
}

static bool pour_rows(sink *self, uint64_t *poured, lamina_status *status) {
    for (size_t i = 0; i < self->definition->column_count; i++) self->row[i] = lamina_absent();
    for (;;) {
        lamina_value *values = NULL;
        if (!lq_query_step(self->query, &values, status)) return false;
        if (values == NULL) return true;
        unsigned long long number = ++*poured;
        if (fill_row(self, values, status) && write_row(self, values, status) == LAMINA_OK) continue;
        const lamina_status cause = *status;
        bool is_about_row = cause.code == LAMINA_INVALID || cause.code == LAMINA_CONSTRAINT;
        if (is_about_row && self->action == LQ_INSERT && number > 1) {
            lq_fail(status, cause.code, "row %llu: %.990s", number, cause.message);
        }
        return false;
    }
}

bool lq_pour(lq_query *query, lamina_write *write, lq_action action, const size_t *places, uint64_t *poured,
             lamina_status *status) {
    const lamina_definition *definition = lamina_table_definition(lamina_write_table(write));
    sink self = {.query = query,
                 .write = write,
                 .action = action,
                 .places = places,
                 .definition = definition,
                 .row = calloc(definition->column_count, sizeof *self.row),
                 .texts = calloc(definition->column_count, sizeof *self.texts)};
    bool ok =
        self.row != NULL && self.texts != NULL ? pour_rows(&self, poured, status) : lq_no_memory(status);
    free(self.row);
    free(self.texts);
    return ok;
}

static int breadth(lamina_kind kind) {
    static const int breadths[] = {
        [LAMINA_BOOLEAN] = 1, [LAMINA_BIGINT] = 2, [LAMINA_DECIMAL] = 3, [LAMINA_FLOAT] = 4,
        [LAMINA_DOUBLE] = 5,  [LAMINA_STRING] = 6, [LAMINA_BINARY] = 7};
    return breadths[kind];
}

bool lq_survey(lq_query *query, lamina_kind *kinds, lamina_status *status) {
    for (size_t i = 0; i < query->width; i++) kinds[i] = LAMINA_NULL;
    while (true) {
        lamina_value *values = NULL;
        if (!lq_query_step(query, &values, status)) return false;
        if (values == NULL) return true;
        for (size_t i = 0; i < query->width; i++) {
            if (breadth(values[i].type.kind) > breadth(kinds[i])) kinds[i] = values[i].type.kind;
        }
    }
}
