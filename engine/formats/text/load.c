/* The life of a load. Its passes over the file are in load_survey.c and load_write.c. */
#include "formats/text/load.h"

#include "formats/text/options.h"

/* Gives the transaction back, with the load in it or as it was before. */
static void end(lamina_load *load, lm_load_phase last) {
    bool untouched = load->phase < LM_LOAD_WRITING;
    lm_lanes_close(&load->lanes);
    lamina_write_close(load->write);
    lm_savepoint_close(load->savepoint, last == LM_LOAD_DONE || untouched);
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
        end(load,
            LM_LOAD_DONE); /* The job was done, and the file need not fit what the table has become since. */
        return true;
    }
    lm_set names = {0};
    bool ok = lm_plan_find_table(plan, &names, status) &&
              lm_sheet_open(&load->sheet, input, &load->options, &names, status);
    lm_set_free(&names);
    return ok && (load->options.format == LAMINA_JSONL || lm_load_begin_survey(load, status));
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
    end(load, LM_LOAD_FAILED);
    lm_plan_close(&load->plan);
    lm_sheet_close(&load->sheet);
    lm_arena_free(&load->arena);
    free(load);
}

static bool step_naming(lamina_load *load, lamina_status *status) {
    bool ended = false;
    if (!lm_sheet_gather_names(&load->sheet, &ended, status)) return false;
    load->progress.bytes = load->sheet.scanner.source.offset;
    return !ended || lm_load_begin_survey(load, status);
}

static bool step(lamina_load *load, lamina_status *status) {
    switch (load->phase) {
    case LM_LOAD_NAMING:
        return step_naming(load, status);
    case LM_LOAD_SURVEYING:
        return lm_load_step_survey(load, status);
    case LM_LOAD_SUMMING:
        return lm_load_step_summing(load, status);
    case LM_LOAD_WRITING:
        return lm_load_step_writing(load, status);
    case LM_LOAD_BLAMING:
        return lm_load_step_blaming(load, status);
    default:
        *status = load->failure;
        return load->phase == LM_LOAD_DONE;
    }
}

lamina_code lamina_load_step(lamina_load *load, lamina_progress *progress, lamina_status *status) {
    bool ok = step(load, status);
    if (load->lanes.count > 0) load->progress = lm_lanes_progress(&load->lanes);
    if (!ok) load->failure = *status;
    if (!ok || load->phase == LM_LOAD_DONE) end(load, ok ? LM_LOAD_DONE : LM_LOAD_FAILED);
    *progress = load->progress;
    progress->done = load->phase == LM_LOAD_DONE;
    progress->inferring = load->phase < LM_LOAD_WRITING;
    progress->total_bytes = load->sheet.scanner.source.input.size;
    return lm_result(ok, status);
}
