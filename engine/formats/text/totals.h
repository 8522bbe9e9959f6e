/* Rows of totals, which a spreadsheet puts among the data. A label alone proves nothing, since Total is also
 * a company: the row has to hold the sum of a column too. */
#ifndef LM_FORMATS_TEXT_TOTALS_H
#define LM_FORMATS_TEXT_TOTALS_H

#include "formats/text/field.h"
#include "formats/text/sheet.h"

typedef struct {
    double value;
    double magnitude; /* The sum without signs. */
    uint64_t terms;
} lm_sum;

/* Of one field. Starts zeroed. */
typedef struct {
    lm_sum section; /* Since the last labelled row. */
    lm_sum whole;   /* Of all rows, but for subtotals of a single one. */
} lm_running_total;

/* Takes the sheet's current row, and fails if it is one of totals. There is a total for each field. */
bool lm_totals_take_row(const lm_sheet *sheet, const lm_field *fields, const lm_cell *cells,
                        lm_running_total *totals, lamina_status *status);

#endif
