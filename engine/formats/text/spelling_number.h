/* Numbers as files have them: with either decimal mark, separated thousands and a currency sign. */
#ifndef LM_FORMATS_TEXT_SPELLING_NUMBER_H
#define LM_FORMATS_TEXT_SPELLING_NUMBER_H

#include "formats/text/reading.h"

/* `*reading` starts zeroed, but for the type of its value. */
bool lm_spelling_read_number(lm_bytes text, lm_notation notation, lm_reading *reading);

/* Reads NaN or an infinity. */
bool lm_spelling_read_nonfinite(lm_bytes text, double *real);

#endif
