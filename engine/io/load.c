/* A load reads its file up to three times, each in bounded memory:
 *
 *     SURVEYING -> WRITING -> DONE
 *         |          | \
 *         |          |  BLAMING (finds the lines of a duplicate key)
 *         |          | /
 *         +------> FAILED */
#include "io/options.h"
#include "io/plan.h"
#include "io/survey.h"
#include "txn/loading.h"

#include <inttypes.h>

enum { STEP_BYTES = 1024 * 1024 };

typedef enum { SURVEYING, WRITING, BLAMING, DONE, FAILED } phase;

struct lamina_load {
    phase phase;
    lamina_load_options options;
    lm_arena arena;
    lm_sheet sheet;
    lm_plan plan;
    lm_survey survey;
    lm_guard *guard;
    lamina_write *write;
    lamina_value *row; /* Columns that the file lacks stay absent. */
    uint64_t rows;     /* Read in this phase. */
    uint64_t first_blamed_line;
    lamina_status failure;
};

static const char *file_name(const lamina_load *load) {
    return load->sheet.scanner.source.input.name;
}

static bool begin_phase(lamina_load *load, phase next, lamina_status *status) {
    load->phase = next;
    load->rows = 0;
    return lm_sheet_start(&load->sheet, status);
}

/* Gives the transaction back, with the load in it or as it was before. */
static void end(lamina_load *load, phase last) {
    lamina_write_close(load->write);
    lm_guard_close(load->guard, last == DONE || load->phase == SURVEYING);
    load->write = NULL;
    load->guard = NULL;
    load->phase = last;
}

static bool open_load(lamina_load *load, const lamina_input *input, lamina_status *status) {
    lm_plan *plan = &load->plan;
    if (!lm_load_options_check(&load->options, status) ||
        !lm_load_options_keep(&load->options, &load->arena, status) ||
        !lm_arena_keep_text(&load->arena, &plan->table_name, status) ||
        !lm_guard_open(plan->txn, plan->table_name, &load->guard, status)) {
        return false;
    }
    if (lamina_txn_replays(plan->txn)) {
        end(load, DONE); /* The job was done, and the file need not fit what the table has become since. */
        return true;
    }
    return lm_sheet_open(&load->sheet, input, &load->options, status) && lm_plan_open(plan, status) &&
           lm_survey_open(&load->survey, &load->sheet, plan->fields, status) &&
           begin_phase(load, SURVEYING, status);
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
    lm_survey_close(&load->survey);
    lm_plan_close(&load->plan);
    lm_sheet_close(&load->sheet);
    lm_arena_free(&load->arena);
    free(load);
}

/* A failure must not undo what the caller has done to the table between the steps of the survey. */
static bool renew_guard(lamina_load *load, lamina_status *status) {
    lm_guard *renewed = NULL;
    if (!lm_guard_open(load->plan.txn, load->plan.table_name, &renewed, status)) return false;
    lm_guard_close(load->guard, true);
    load->guard = renewed;
    return true;
}

static bool begin_writing(lamina_load *load, lamina_status *status) {
    if (!lm_survey_conclude(&load->survey, status) || !renew_guard(load, status) ||
        !begin_phase(load, WRITING, status) || !lm_plan_apply(&load->plan, &load->write, status)) {
        return false;
    }
    size_t width = lamina_table_definition(lamina_write_table(load->write))->column_count;
    if (!LM_ARENA_NEW(&load->arena, load->row, width, status)) return false;
    for (size_t i = 0; i < width; i++) load->row[i] = lamina_absent();
    return true;
}

static bool survey_row(lamina_load *load, const lm_cell *cells, lamina_status *status) {
    if (cells == NULL || load->survey.open_count == 0) return begin_writing(load, status);
    lm_survey_row(&load->survey, cells);
    return true;
}

static bool read_row(lamina_load *load, lm_cell *cells, lamina_status *status) {
    const lm_field *fields = load->plan.fields;
    const size_t width = load->sheet.width;
    for (size_t i = 0; i < width; i++) {
        if (lm_field_read(&fields[i], &cells[i], &load->row[fields[i].place], status)) continue;
        char name[LM_DESCRIPTION_SIZE];
        return lm_fail_in(status, "%s, line %" PRIu64 ", column %s", file_name(load),
                          load->sheet.scanner.line, lm_text_describe(lm_bytes_of(fields[i].name), name));
    }
    return true;
}

static bool begin_blaming(lamina_load *load, lamina_status *status) {
    load->failure = *status;
    return begin_phase(load, BLAMING, status);
}

static bool finish_writing(lamina_load *load, lamina_status *status) {
    if (load->rows == 0 && !load->options.allow_empty && lm_plan_replaces_rows(&load->plan)) {
        return lm_fail(status, LAMINA_INVALID,
                       "%s is empty (it has no rows), so it replaces nothing; set the option allow_empty to "
                       "remove the table's rows",
                       file_name(load));
    }
    lamina_code code = lamina_write_finish(load->write, status);
    if (code == LAMINA_CONSTRAINT) return begin_blaming(load, status);
    if (code == LAMINA_OK) end(load, DONE);
    return code == LAMINA_OK;
}

static bool write_row(lamina_load *load, lm_cell *cells, lamina_status *status) {
    if (cells == NULL) return finish_writing(load, status);
    if (!read_row(load, cells, status)) return false;
    if (lm_write_typed_row(load->write, load->row, status)) return true;
    if (status->code == LAMINA_CONSTRAINT && lm_write_repeats_key(load->write, load->row)) {
        return begin_blaming(load, status);
    }
    return lm_fail_at_line(&load->sheet.scanner, load->sheet.scanner.line, status);
}

/* A key that only one line has was in the table already. */
static bool fail_with_blame(const lamina_load *load, uint64_t second_line, lamina_status *status) {
    *status = load->failure;
    if (load->first_blamed_line == 0) return lm_fail_in(status, "%s", file_name(load));
    if (second_line == 0) return lm_fail_at_line(&load->sheet.scanner, load->first_blamed_line, status);
    return lm_fail_in(status, "%s, line %" PRIu64 " and line %" PRIu64, file_name(load),
                      load->first_blamed_line, second_line);
}

static bool blame_row(lamina_load *load, lm_cell *cells, lamina_status *status) {
    if (cells == NULL || !read_row(load, cells, status)) return fail_with_blame(load, 0, status);
    if (!lm_write_repeats_key(load->write, load->row)) return true;
    if (load->first_blamed_line != 0) return fail_with_blame(load, load->sheet.scanner.line, status);
    load->first_blamed_line = load->sheet.scanner.line;
    return true;
}

static bool take_row(lamina_load *load, lamina_status *status) {
    lm_cell *cells = NULL;
    if (!lm_sheet_next(&load->sheet, &cells, status)) {
        return load->phase == BLAMING && fail_with_blame(load, 0, status);
    }
    if (cells != NULL) load->rows++;
    if (load->phase == SURVEYING) return survey_row(load, cells, status);
    return load->phase == WRITING ? write_row(load, cells, status) : blame_row(load, cells, status);
}

static bool step(lamina_load *load, lamina_status *status) {
    const lm_source *source = &load->sheet.scanner.source;
    const uint64_t limit = source->offset + STEP_BYTES;
    const phase current = load->phase;
    while (current != DONE && load->phase == current && source->offset < limit) {
        if (!take_row(load, status)) return false;
    }
    return true;
}

lamina_code lamina_load_step(lamina_load *load, lamina_progress *progress, lamina_status *status) {
    if (load->phase != FAILED && !step(load, status)) {
        load->failure = *status;
        end(load, FAILED);
    }
    const lm_source *source = &load->sheet.scanner.source;
    *progress = (lamina_progress){.done = load->phase == DONE,
                                  .inferring = load->phase == SURVEYING,
                                  .rows = load->rows,
                                  .bytes = load->rows == 0 && load->phase != DONE ? 0 : source->offset,
                                  .total_bytes = source->input.size};
    if (load->phase == FAILED) *status = load->failure;
    return lm_result(load->phase != FAILED, status);
}
