/* The first pass over a file, which settles each field's type and notation from all of its cells. */
#ifndef LM_FORMATS_TEXT_SURVEY_H
#define LM_FORMATS_TEXT_SURVEY_H

#include "formats/text/field.h"
#include "formats/text/sheet.h"

/* Starts zeroed. */
typedef struct {
    const lm_sheet *sheet;
    lm_field *fields;
    struct lm_evidence *evidence;         /* One for each field. */
    LM_LIST(struct lm_witness) witnesses; /* The few cells that have changed the evidence. */
    uint64_t rows;
    lm_arena arena;
} lm_survey;

/* Borrows the sheet, and its `fields`. */
bool lm_survey_open(lm_survey *survey, const lm_sheet *sheet, lm_field *fields, lamina_status *status);
void lm_survey_close(lm_survey *survey);

/* Takes the sheet's current row. */
bool lm_survey_row(lm_survey *survey, const lm_cell *cells, lamina_status *status);

/* Has the effect of taking the rows that `later` has taken, except for the line in a message. */
bool lm_survey_absorb(lm_survey *survey, const lm_survey *later, lamina_status *status);

/* Sets each field's type and notation. Fails, and sets none, if the meaning of a cell is left open. */
bool lm_survey_conclude(lm_survey *survey, lamina_status *status);

#endif
