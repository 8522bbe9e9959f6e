/* Dates as files have them: 2021-03-04, 2021/3/4, 04/03/2021, 4.3.2021, 4 Mar 2021, 04-Mar-2021 and
 * March 4, 2021. A weekday may come first, and a time of day follow. */
#ifndef LM_FORMATS_TEXT_SPELLING_TIME_H
#define LM_FORMATS_TEXT_SPELLING_TIME_H

#include "formats/text/reading.h"

/* `*reading` starts zeroed, but for the type of its value. */
bool lm_spelling_read_time(lm_bytes text, lm_notation notation, lm_reading *reading);

#endif
