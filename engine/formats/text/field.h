/* One column of a file: where it goes, and how its cells become values. */
#ifndef LM_FORMATS_TEXT_FIELD_H
#define LM_FORMATS_TEXT_FIELD_H

#include "base/zone.h"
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
    bool json;           /* As in lamina_column. */
    bool is_declared;    /* A user has chosen its type. */
    bool rounds;         /* It may drop digits of a cell, or choose between two moments. */
    bool refuses_codes;  /* Such as 007, since the type may only be a guess from an earlier file. */
    const lm_zone *zone; /* Of times without an offset; NULL for UTC. */
    lm_notation notation;
    uint16_t currency;   /* The one sign that its numbers may have. */
    bool counts_seconds; /* Its numbers are Unix seconds. */
    size_t place;        /* In the rows that are written. */
} lm_field;

/* True for a cell that stands for NULL wherever text cannot be meant. */
static inline bool lm_cell_is_missing(const lm_cell *cell) {
    return cell->means_null || lm_spelling_is_missing(lm_trim(lm_cell_bytes(cell)));
}

/* Reads text as a value of the field's type, which is not text. Refuses to change it unasked. */
bool lm_field_convert(const lm_field *field, lm_bytes text, lamina_value *value, char room[LAMINA_WIDE_BYTES],
                      lamina_status *status);

bool lm_field_read_any(const lm_field *field, lm_cell *cell, lamina_value *value,
                       char room[LAMINA_WIDE_BYTES], lamina_status *status);

/* Makes a valid value of the field's type, NULL or absent, which may borrow from the cell or the room. The
 * message of a failure leaves naming the line and the column to the caller. */
static inline bool lm_field_read(const lm_field *field, lm_cell *cell, lamina_value *value,
                                 char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    int64_t integer = 0;
    bool takes_integers = field->type.kind == LAMINA_BIGINT || field->type.kind == LAMINA_INT;
    if (!takes_integers || !lm_spelling_read_short_integer(lm_cell_bytes(cell), &integer)) {
        return lm_field_read_any(field, cell, value, room, status);
    }
    *value = (lamina_value){.type = field->type, .integer = integer};
    return true;
}

#endif
