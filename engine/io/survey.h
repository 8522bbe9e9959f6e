/* The first pass over a file, which settles each field's type and notation from all of its cells. */
#ifndef LM_IO_SURVEY_H
#define LM_IO_SURVEY_H

#include "io/field.h"
#include "io/sheet.h"

/* Starts zeroed. */
typedef struct {
    const lm_sheet *sheet;
    lm_field *fields;
    struct lm_tally *tallies; /* One for each field. */
    size_t open_count;        /* Of fields about which more cells could still say something. */
} lm_survey;

/* Borrows the sheet, and its `fields`. */
bool lm_survey_open(lm_survey *survey, const lm_sheet *sheet, lm_field *fields, lamina_status *status);
void lm_survey_close(lm_survey *survey);

/* Takes the sheet's current row. */
void lm_survey_row(lm_survey *survey, const lm_cell *cells);

/* Sets each field's type and notation. Fails if the file leaves the meaning of a cell open. */
bool lm_survey_conclude(const lm_survey *survey, lamina_status *status);

#endif
