/* A load reads its file several times, each in bounded memory:
 *
 *     NAMING -> SURVEYING -> SUMMING -> WRITING -> DONE     NAMING finds the columns of JSON Lines
 *                                          |                SUMMING runs only if some row says Total
 *                                       BLAMING             BLAMING finds the lines of a duplicate key
 *
 * Any phase can end in FAILED. A phase that fails in several lanes starts again in one, so an error is the
 * same however many workers there are.
 *
 * Each `begin` enters its phase, and each `step` does a little of it and begins the next at its end. */
#include "formats/text/lanes.h"
#include "formats/text/options.h"
#include "formats/text/plan.h"
#include "formats/text/totals.h"
#include "formats/text/units.h"
#include "write/batch.h"
#include "write/loading.h"

#include <inttypes.h>

typedef enum { NAMING, SURVEYING, SUMMING, WRITING, BLAMING, DONE, FAILED } load_phase;

struct lamina_load {
    load_phase phase;
    lamina_load_options options;
    lm_arena arena;
    lm_zone *zone;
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

static const char *file_name(const lamina_load *load) {
    return load->sheet.scanner.source.input.name;
}

static bool begin_writing(lamina_load *load, lamina_status *status);

/* ---- Surveying, which settles the types and proves the cuts between lanes, and summing ------------ */

enum { MOST_WORKERS_UNASKED = 4 }; /* Each one costs memory, and leaves a part. */

static unsigned worker_count(const lamina_load *load) {
    unsigned threads = lm_txn_threads(load->plan.txn);
    if (load->options.workers != 0) return load->options.workers;
    return threads < MOST_WORKERS_UNASKED ? threads : MOST_WORKERS_UNASKED;
}

static bool open_survey_lanes(lamina_load *load, const lm_cuts *cuts, lamina_status *status) {
    bool ok = lm_lanes_open(&load->lanes, &load->sheet, cuts, status);
    for (size_t i = 0; ok && i < load->lanes.count; i++) {
        lm_lane *lane = &load->lanes.items[i];
        ok = lm_survey_open(&lane->survey, &lane->sheet, load->plan.fields, status);
    }
    return ok;
}

static bool begin_survey(lamina_load *load, lamina_status *status) {
    bool at_lines = false;
    load->phase = SURVEYING;
    return lm_plan_open(&load->plan, status) && lm_units_settle(&load->sheet, load->plan.fields, status) &&
           lm_sheet_start(&load->sheet, status) &&
           lm_cuts_guess(&load->sheet, worker_count(load), &load->cuts, &at_lines, status) &&
           open_survey_lanes(load, at_lines ? &load->cuts : NULL, status);
}

static void pass_cuts(lamina_load *load, uint64_t record_end) {
    while (load->cuts_passed < load->cuts.count && load->cuts.at[load->cuts_passed] <= record_end) {
        load->cuts.at[load->cuts_passed++] = record_end;
    }
}

static bool survey_row(void *context, lm_lane *lane, lm_cell *cells) {
    lamina_load *load = context;
    if (load->lanes.count == 1) pass_cuts(load, lm_scanner_offset(&lane->sheet.scanner));
    lane->has_totals_label |= lm_sheet_has_totals_label(&lane->sheet, cells);
    return lm_survey_row(&lane->survey, cells, &lane->status);
}

static bool conclude(lamina_load *load, lamina_status *status) {
    lm_survey *first = &load->lanes.items[0].survey;
    if (load->lanes.count == 1) load->cuts.count = load->cuts_passed;
    for (size_t i = 1; i < load->lanes.count; i++) {
        if (!lm_survey_absorb(first, &load->lanes.items[i].survey, status)) return false;
    }
    return lm_survey_conclude(first, status);
}

static bool may_have_totals(const lamina_load *load) {
    for (size_t i = 0; i < load->lanes.count; i++) {
        if (load->lanes.items[i].has_totals_label) return load->options.totals == LAMINA_ROW_REFUSE;
    }
    return false;
}

static bool begin_summing(lamina_load *load, lamina_status *status) {
    load->phase = SUMMING;
    return LM_ARENA_NEW(&load->arena, load->totals, load->sheet.width, status) &&
           lm_lanes_open(&load->lanes, &load->sheet, NULL, status);
}

static bool step_survey(lamina_load *load, lamina_status *status) {
    bool ok = lm_lanes_read(&load->lanes, survey_row, load, status);
    if (ok && !lm_lanes_progress(&load->lanes).done) return true;
    if (ok && conclude(load, status))
        return may_have_totals(load) ? begin_summing(load, status) : begin_writing(load, status);
    return load->lanes.count > 1 && open_survey_lanes(load, NULL, status);
}

static bool sum_row(void *context, lm_lane *lane, lm_cell *cells) {
    lamina_load *load = context;
    return lm_totals_take_row(&lane->sheet, load->plan.fields, cells, load->totals, &lane->status);
}

static bool step_summing(lamina_load *load, lamina_status *status) {
    if (!lm_lanes_read(&load->lanes, sum_row, load, status)) return false;
    return !load->lanes.items->ended || begin_writing(load, status);
}

/* ---- Writing, and blaming ------------------------------------------------------------------------- */

static bool open_batch(const lamina_load *load, lm_lane *lane, lamina_status *status) {
    size_t width = lamina_table_definition(lamina_write_table(load->write))->column_count;
    return lm_text_batch_open(&lane->batch, width, status);
}

static bool open_one_lane(lamina_load *load, lamina_status *status) {
    return lm_lanes_open(&load->lanes, &load->sheet, NULL, status) &&
           open_batch(load, load->lanes.items, status);
}

static bool open_write_lanes(lamina_load *load, lamina_status *status) {
    lamina_write_mode mode = load->options.write.mode;
    if (load->cuts.count == 0 || mode == LAMINA_UPSERT || mode == LAMINA_SYNC)
        return open_one_lane(load, status);
    if (!lm_lanes_open(&load->lanes, &load->sheet, &load->cuts, status)) return false;
    for (size_t i = 0; i < load->lanes.count; i++) {
        lm_lane *lane = &load->lanes.items[i];
        if (!lm_branch_open(load->write, &lane->branch, status) || !open_batch(load, lane, status))
            return false;
        if (lane->branch == NULL) return open_one_lane(load, status);
    }
    return true;
}

/* A failure must not undo what the caller has done to the table between the steps of the survey. */
static bool renew_savepoint(lamina_load *load, lamina_status *status) {
    lm_savepoint *renewed = NULL;
    if (!lm_savepoint_open(load->plan.txn, load->plan.table_name, &renewed, status)) return false;
    lm_savepoint_close(load->savepoint, true);
    load->savepoint = renewed;
    return true;
}

static bool begin_writing(lamina_load *load, lamina_status *status) {
    if (!renew_savepoint(load, status)) return false;
    load->phase = WRITING;
    return lm_plan_apply(&load->plan, &load->write, status) && open_write_lanes(load, status);
}

/* Into the batch, after its last row. */
static bool read_row(const lamina_load *load, lm_lane *lane, lm_cell *cells) {
    const lm_field *fields = load->plan.fields;
    const size_t width = lane->sheet.width;
    lamina_value *row = lm_text_batch_row(&lane->batch, lane->batch.count);
    for (size_t i = 0; i < width; i++) {
        const size_t place = fields[i].place;
        if (lm_field_read(&fields[i], &cells[i], &row[place], lane->batch.rooms[place], &lane->status))
            continue;
        char name[LM_DESCRIPTION_SIZE];
        return lm_fail_in(&lane->status, "%s, line %" PRIu64 ", column %s", file_name(load),
                          lane->sheet.scanner.line, lm_text_describe(lm_bytes_of(fields[i].name), name));
    }
    return true;
}

/* Leaves the lane's status alone unless it fails. */
static bool write_batch(const lamina_load *load, lm_lane *lane) {
    lamina_write *write = lane->branch != NULL ? lane->branch : load->write;
    const lm_column_batch rows = lm_text_batch_take(&lane->batch);
    uint32_t taken = 0;
    lamina_status status;
    if (rows.count == 0 || lm_write_batch(write, &rows, &taken, &status)) return true;
    lm_assert(taken < rows.count);
    lane->status = status;
    lane->repeats_key = status.code == LAMINA_CONSTRAINT &&
                        lm_write_repeats_key(write, lm_text_batch_row(&lane->batch, taken));
    return !lane->repeats_key &&
           lm_fail_at_line(&lane->sheet.scanner, lane->batch.lines[taken], &lane->status);
}

static bool write_row(void *context, lm_lane *lane, lm_cell *cells) {
    const lamina_load *load = context;
    lm_text_batch *batch = &lane->batch;
    if (!read_row(load, lane, cells)) {
        write_batch(load, lane); /* A fault in an earlier row comes first. */
        return false;
    }
    if (load->options.format == LAMINA_JSONL && !lm_text_batch_fits_next(batch)) {
        const lamina_value *row = lm_text_batch_row(batch, batch->count);
        if (!write_batch(load, lane)) return false;
        memcpy(batch->values, row, batch->width * sizeof *row);
    }
    return lm_text_batch_add_next(batch, lane->sheet.scanner.line) || write_batch(load, lane);
}

static bool end_lane(void *context, lm_lane *lane, lm_cell *cells) {
    (void)cells;
    return write_batch(context, lane) &&
           (lane->branch == NULL || lm_branch_seal(lane->branch, &lane->status));
}

static bool begin_blaming(lamina_load *load, lamina_status *status) {
    load->failure = *status;
    load->phase = BLAMING;
    return open_one_lane(load, status);
}

static bool finish(lamina_load *load, lamina_status *status) {
    bool empty = lm_lanes_progress(&load->lanes).rows == 0;
    if (empty && !load->options.allow_empty && lm_plan_replaces_rows(&load->plan)) {
        return lm_fail(status, LAMINA_INVALID,
                       "%s is empty (it has no rows), so it replaces nothing; set the option allow_empty to "
                       "remove the table's rows",
                       file_name(load));
    }
    for (size_t i = 0; i < load->lanes.count; i++) {
        lamina_write *branch = load->lanes.items[i].branch;
        if (branch != NULL && !lm_branch_join(load->write, branch, status)) return false;
    }
    lamina_code code = lamina_write_finish(load->write, status);
    if (code == LAMINA_CONSTRAINT) return begin_blaming(load, status);
    if (code == LAMINA_OK) load->phase = DONE;
    return code == LAMINA_OK;
}

static bool step_writing(lamina_load *load, lamina_status *status) {
    bool ok = lm_lanes_read(&load->lanes, write_row, load, status);
    if (ok && !lm_lanes_progress(&load->lanes).done) return true;
    if (ok && lm_lanes_each(&load->lanes, end_lane, load, status)) return finish(load, status);
    /* A lane has failed. Only one that reads from the start knows its lines, and finds the first fault. */
    if (load->lanes.count > 1) return open_one_lane(load, status);
    return load->lanes.items->repeats_key && begin_blaming(load, status);
}

/* Stops the lane at the second line. */
static bool blame_row(void *context, lm_lane *lane, lm_cell *cells) {
    lamina_load *load = context;
    if (!read_row(load, lane, cells)) return false;
    if (!lm_write_repeats_key(load->write, lane->batch.values)) return true;
    bool is_first = load->blamed_lines[0] == 0;
    load->blamed_lines[is_first ? 0 : 1] = lane->sheet.scanner.line;
    return is_first;
}

static bool step_blaming(lamina_load *load, lamina_status *status) {
    if (lm_lanes_read(&load->lanes, blame_row, load, status) && !load->lanes.items->ended) return true;
    const uint64_t *lines = load->blamed_lines;
    *status = load->failure;
    if (lines[0] == 0) return lm_fail_in(status, "%s", file_name(load));
    /* A key that only one line has was in the table already. */
    if (lines[1] == 0) return lm_fail_at_line(&load->sheet.scanner, lines[0], status);
    return lm_fail_in(status, "%s, line %" PRIu64 " and line %" PRIu64, file_name(load), lines[0], lines[1]);
}

/* ---- The life of a load --------------------------------------------------------------------------- */

/* Gives the transaction back, with the load in it or as it was before. */
static void end(lamina_load *load, load_phase last) {
    bool untouched = load->phase < WRITING;
    lm_lanes_close(&load->lanes);
    lamina_write_close(load->write);
    lm_savepoint_close(load->savepoint, last == DONE || untouched);
    load->write = NULL;
    load->savepoint = NULL;
    load->phase = last;
}

static bool open_load(lamina_load *load, const lamina_input *input, lamina_status *status) {
    lm_plan *plan = &load->plan;
    if (!lm_load_options_check(&load->options, status) ||
        !lm_load_options_keep(&load->options, &load->arena, status) ||
        !lm_arena_keep_text(&load->arena, &plan->table_name, status) ||
        !lm_savepoint_open(plan->txn, plan->table_name, &load->savepoint, status)) {
        return false;
    }
    if (lamina_txn_replays(plan->txn)) {
        /* The job was done, and the file need not fit what the table has become since. */
        end(load, DONE);
        return true;
    }
    if (load->options.timezone != NULL && !lm_zone_open(load->options.timezone, &load->zone, status))
        return false;
    plan->zone = load->zone;
    lm_set names = {0};
    bool ok = lm_plan_find_table(plan, &names, status) &&
              lm_sheet_open(&load->sheet, input, &load->options, &names, status);
    lm_set_free(&names);
    return ok && (load->options.format == LAMINA_JSONL || begin_survey(load, status));
}

lamina_code lamina_load_open(lamina_txn *txn, const char *table, lamina_input *input,
                             const lamina_load_options *options, lamina_load **load, lamina_status *status) {
    lamina_load *made = NULL;
    *load = NULL;
    if (!LM_NEW(made, 1, status)) return status->code;
    if (options != NULL) made->options = *options;
    made->plan = (lm_plan){.txn = txn, .table_name = table, .options = &made->options, .sheet = &made->sheet};
    if (!open_load(made, input, status)) {
        lamina_load_close(made);
        return status->code;
    }
    *load = made;
    return lm_result(true, status);
}

void lamina_load_close(lamina_load *load) {
    if (load == NULL) return;
    end(load, FAILED);
    lm_plan_close(&load->plan);
    lm_sheet_close(&load->sheet);
    lm_zone_close(load->zone);
    lm_arena_free(&load->arena);
    free(load);
}

static bool step_naming(lamina_load *load, lamina_status *status) {
    bool ended = false;
    if (!lm_sheet_gather_names(&load->sheet, &ended, status)) return false;
    load->progress.bytes = load->sheet.scanner.source.offset;
    return !ended || begin_survey(load, status);
}

static bool step(lamina_load *load, lamina_status *status) {
    switch (load->phase) {
    case NAMING:
        return step_naming(load, status);
    case SURVEYING:
        return step_survey(load, status);
    case SUMMING:
        return step_summing(load, status);
    case WRITING:
        return step_writing(load, status);
    case BLAMING:
        return step_blaming(load, status);
    default:
        *status = load->failure;
        return load->phase == DONE;
    }
}

lamina_code lamina_load_step(lamina_load *load, lamina_progress *progress, lamina_status *status) {
    bool ok = step(load, status);
    if (load->lanes.count > 0) load->progress = lm_lanes_progress(&load->lanes);
    if (!ok) load->failure = *status;
    if (!ok || load->phase == DONE) end(load, ok ? DONE : FAILED);
    *progress = load->progress;
    progress->done = load->phase == DONE;
    progress->inferring = load->phase < WRITING;
    progress->total_bytes = load->sheet.scanner.source.input.size;
    return lm_result(ok, status);
}
