/* One column of a file: where it goes, and how its cells become values. */
#ifndef LM_FORMATS_TEXT_FIELD_H
#define LM_FORMATS_TEXT_FIELD_H

#include "formats/text/scanner.h"
#include "formats/text/spelling.h"

/* How far the file decides a field's type. */
typedef enum {
    LM_FIXED,    /* Not at all. */
    LM_WIDENING, /* It may widen the type that the column has. */
    LM_INFERRED, /* Wholly. */
} lm_freedom;

typedef struct {
    const char *name;
    const lamina_column *existing; /* The column as it was before the load, or NULL for a new one. */
    lamina_type type;              /* NULL until it has been inferred. */
    lm_freedom freedom;
    bool exact; /* A cell is refused unless its value keeps all of it. */
    lm_notation notation;
    size_t place; /* In the rows that are written. */
} lm_field;

bool lm_field_read_any(const lm_field *field, lm_cell *cell, lamina_value *value, lamina_status *status);

/* Makes a valid value of the field's type, NULL or absent, which may borrow from the cell. The message of a
 * failure leaves naming the line and the column to the caller. */
static inline bool lm_field_read(const lm_field *field, lm_cell *cell, lamina_value *value,
                                 lamina_status *status) {
    int64_t integer = 0;
    bool takes_integers = field->type.kind == LAMINA_BIGINT || field->type.kind == LAMINA_INT;
    if (!takes_integers || !lm_spelling_read_short_integer(lm_cell_bytes(cell), &integer)) {
        return lm_field_read_any(field, cell, value, status);
    }
    *value = (lamina_value){.type = field->type, .integer = integer};
    return true;
}

#endif
