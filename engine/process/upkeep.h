/* Tags and maintenance, which only the holder can do. This file's source has their public entries. */
#ifndef LM_PROCESS_UPKEEP_H
#define LM_PROCESS_UPKEEP_H

#include "database/engine.h"
#include "process/line.h"

/* Takes a call from the line and carries it out. `*received` is false if the call is damaged. */
bool lm_upkeep_serve(lamina_db *db, lm_line *line, bool *received, lm_buffer *result, lamina_status *status);

#endif
