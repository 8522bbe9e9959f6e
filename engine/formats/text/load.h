/* A load reads its file several times, each in bounded memory:
 *
 *     NAMING -> SURVEYING -> SUMMING -> WRITING -> DONE     NAMING finds the columns of JSON Lines
 *                                          |                SUMMING runs only if some row says Total
 *                                       BLAMING             BLAMING finds the lines of a duplicate key
 *
 * Any phase can end in FAILED. A phase that fails in several lanes starts again in one, so an error is the
 * same however many workers there are. */
#ifndef LM_FORMATS_TEXT_LOAD_H
#define LM_FORMATS_TEXT_LOAD_H

#include "formats/text/lanes.h"
#include "formats/text/plan.h"
#include "formats/text/totals.h"
#include "write/loading.h"

typedef enum {
    LM_LOAD_NAMING,
    LM_LOAD_SURVEYING,
    LM_LOAD_SUMMING,
    LM_LOAD_WRITING,
    LM_LOAD_BLAMING,
    LM_LOAD_DONE,
    LM_LOAD_FAILED
} lm_load_phase;

struct lamina_load {
    lm_load_phase phase;
    lamina_load_options options;
    lm_arena arena;
    lm_sheet sheet;
    lm_plan plan;
    lm_cuts cuts;
    size_t cuts_passed; /* By a survey in one lane, which moves them to the ends of records. */
    lm_lanes lanes;
    lm_running_total *totals;
    lm_savepoint *savepoint;
    lamina_write *write;
    uint64_t blamed_lines[2];
    lamina_progress progress;
    lamina_status failure;
};

static inline const char *lm_load_file_name(const lamina_load *load) {
    return load->sheet.scanner.source.input.name;
}

/* Each `begin` enters its phase, and each `step` does a little of it and begins the next at its end. */
bool lm_load_begin_survey(lamina_load *load, lamina_status *status);
bool lm_load_step_survey(lamina_load *load, lamina_status *status);
bool lm_load_step_summing(lamina_load *load, lamina_status *status);
bool lm_load_begin_writing(lamina_load *load, lamina_status *status);
bool lm_load_step_writing(lamina_load *load, lamina_status *status);
bool lm_load_step_blaming(lamina_load *load, lamina_status *status);

#endif
