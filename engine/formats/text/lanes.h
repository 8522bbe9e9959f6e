/* Reading stretches of one file side by side, each on a thread of its own.
 *
 * Only the start of a file is known to be the start of a record, since a line end may be inside quotes.
 * But a lane that starts at a record and ends inside quotes fails, as the quote is never closed. So if no
 * lane fails, every cut was between two records. Lanes after the first do not know their line numbers. */
#ifndef LM_FORMATS_TEXT_LANES_H
#define LM_FORMATS_TEXT_LANES_H

#include "formats/text/batch.h"
#include "formats/text/survey.h"

enum { LM_MAX_LANES = 16 };

/* The offsets at which the lanes after the first start. */
typedef struct {
    uint64_t at[LM_MAX_LANES - 1];
    size_t count;
} lm_cuts;

/* Shares out the rows of a sheet, which has just been opened, among up to `workers`. `*at_lines` is false
 * if some cut could not be moved to the start of a line. */
bool lm_cuts_guess(const lm_sheet *sheet, unsigned workers, lm_cuts *cuts, bool *at_lines,
                   lamina_status *status);

/* A lane owns the survey, branch and batch that it is given. */
typedef struct {
    lm_sheet sheet;
    lm_survey survey;
    lamina_write *branch;
    lm_text_batch batch;
    uint64_t rows;
    bool ended;
    bool has_totals_label;
    bool repeats_key; /* Its last row failed as a duplicate. */
    lamina_status status;
} lm_lane;

/* Starts zeroed. */
typedef struct {
    lm_lane *items;
    size_t count;
} lm_lanes;

/* Closes the lanes that are open. Without `cuts` there is one lane. The sheet is borrowed. */
bool lm_lanes_open(lm_lanes *lanes, const lm_sheet *sheet, const lm_cuts *cuts, lamina_status *status);
void lm_lanes_close(lm_lanes *lanes);

/* A task that fails says why in its lane's status. */
typedef bool lm_lane_task(void *context, lm_lane *lane, lm_cell *cells);

/* Gives some more rows of each lane to the task. No thread is left running. */
bool lm_lanes_read(lm_lanes *lanes, lm_lane_task *task, void *context, lamina_status *status);

/* Runs the task once in each lane, without cells. */
bool lm_lanes_each(lm_lanes *lanes, lm_lane_task *task, void *context, lamina_status *status);

/* Adds up the lanes; it is `done` if all have ended. */
lamina_progress lm_lanes_progress(const lm_lanes *lanes);

#endif
