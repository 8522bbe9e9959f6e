/* The options of a load. */
#ifndef LM_FORMATS_TEXT_OPTIONS_H
#define LM_FORMATS_TEXT_OPTIONS_H

#include "base/memory.h"

/* Refuses what is wrong whatever the file and the table are. */
bool lm_load_options_check(const lamina_load_options *options, lamina_status *status);

/* Replaces all that the options borrow by copies in the arena. */
bool lm_load_options_keep(lamina_load_options *options, lm_arena *arena, lamina_status *status);

/* True if some option applies only to delimited text. */
bool lm_load_options_need_cells(const lamina_load_options *options);

#endif
