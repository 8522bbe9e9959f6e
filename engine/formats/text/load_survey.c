/* The pass that settles the types and proves the cuts between lanes, and the one that finds totals. */
#include "formats/text/load.h"
#include "formats/text/units.h"

enum { MOST_WORKERS_UNASKED = 4 }; /* Each one costs memory, and leaves a part. */

static unsigned worker_count(const lamina_load *load) {
    unsigned threads = lm_txn_threads(load->plan.txn);
    if (load->options.workers != 0) return load->options.workers;
    return threads < MOST_WORKERS_UNASKED ? threads : MOST_WORKERS_UNASKED;
}

static bool open_lanes(lamina_load *load, const lm_cuts *cuts, lamina_status *status) {
    bool ok = lm_lanes_open(&load->lanes, &load->sheet, cuts, status);
    for (size_t i = 0; ok && i < load->lanes.count; i++) {
        lm_lane *lane = &load->lanes.items[i];
        ok = lm_survey_open(&lane->survey, &lane->sheet, load->plan.fields, status);
    }
    return ok;
}

bool lm_load_begin_survey(lamina_load *load, lamina_status *status) {
    bool at_lines = false;
    load->phase = LM_LOAD_SURVEYING;
    return lm_plan_open(&load->plan, status) && lm_units_settle(&load->sheet, load->plan.fields, status) &&
           lm_sheet_start(&load->sheet, status) &&
           lm_cuts_guess(&load->sheet, worker_count(load), &load->cuts, &at_lines, status) &&
           open_lanes(load, at_lines ? &load->cuts : NULL, status);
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
    load->phase = LM_LOAD_SUMMING;
    return LM_ARENA_NEW(&load->arena, load->totals, load->sheet.width, status) &&
           lm_lanes_open(&load->lanes, &load->sheet, NULL, status);
}

bool lm_load_step_survey(lamina_load *load, lamina_status *status) {
    bool ok = lm_lanes_read(&load->lanes, survey_row, load, status);
    if (ok && !lm_lanes_progress(&load->lanes).done) return true;
    if (ok && conclude(load, status))
        return may_have_totals(load) ? begin_summing(load, status) : lm_load_begin_writing(load, status);
    return load->lanes.count > 1 && open_lanes(load, NULL, status);
}

static bool sum_row(void *context, lm_lane *lane, lm_cell *cells) {
    lamina_load *load = context;
    return lm_totals_take_row(&lane->sheet, load->plan.fields, cells, load->totals, &lane->status);
}

bool lm_load_step_summing(lamina_load *load, lamina_status *status) {
    if (!lm_lanes_read(&load->lanes, sum_row, load, status)) return false;
    return !load->lanes.items->ended || lm_load_begin_writing(load, status);
}
