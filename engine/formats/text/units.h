/* A row of units under the header, which would turn every column of numbers into text. */
#ifndef LM_FORMATS_TEXT_UNITS_H
#define LM_FORMATS_TEXT_UNITS_H

#include "formats/text/field.h"
#include "formats/text/sheet.h"

/* Refuses such a row, or makes the sheet start below it, as the option `units` says. Moves the sheet. */
bool lm_units_settle(lm_sheet *sheet, const lm_field *fields, lamina_status *status);

#endif
