/* The pass that writes the rows, and the one that finds the lines of a duplicate key. */
#include "formats/text/load.h"

#include <inttypes.h>

enum { VALUES_PER_CACHE_LINE = 4 };

/* Columns that the file lacks stay absent. The spare values keep two threads' rows apart in the cache. */
static bool make_row(const lamina_load *load, lm_lane *lane, lamina_status *status) {
    size_t width = lamina_table_definition(lamina_write_table(load->write))->column_count;
    if (!LM_NEW(lane->row, width + VALUES_PER_CACHE_LINE, status)) return false;
    for (size_t i = 0; i < width; i++) lane->row[i] = lamina_absent();
    return true;
}

static bool open_one_lane(lamina_load *load, lamina_status *status) {
    return lm_lanes_open(&load->lanes, &load->sheet, NULL, status) &&
           make_row(load, load->lanes.items, status);
}

static bool open_lanes(lamina_load *load, lamina_status *status) {
    lamina_write_mode mode = load->options.write.mode;
    if (load->cuts.count == 0 || mode == LAMINA_UPSERT || mode == LAMINA_SYNC)
        return open_one_lane(load, status);
    if (!lm_lanes_open(&load->lanes, &load->sheet, &load->cuts, status)) return false;
    for (size_t i = 0; i < load->lanes.count; i++) {
        lm_lane *lane = &load->lanes.items[i];
        if (!lm_branch_open(load->write, &lane->branch, status) || !make_row(load, lane, status))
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

bool lm_load_begin_writing(lamina_load *load, lamina_status *status) {
    if (!renew_savepoint(load, status)) return false;
    load->phase = LM_LOAD_WRITING;
    return lm_plan_apply(&load->plan, &load->write, status) && open_lanes(load, status);
}

static bool read_row(const lamina_load *load, lm_lane *lane, lm_cell *cells) {
    const lm_field *fields = load->plan.fields;
    const size_t width = lane->sheet.width;
    lamina_value *row = lane->row;
    for (size_t i = 0; i < width; i++) {
        if (lm_field_read(&fields[i], &cells[i], &row[fields[i].place], &lane->status)) continue;
        char name[LM_DESCRIPTION_SIZE];
        return lm_fail_in(&lane->status, "%s, line %" PRIu64 ", column %s", lm_load_file_name(load),
                          lane->sheet.scanner.line, lm_text_describe(lm_bytes_of(fields[i].name), name));
    }
    return true;
}

static bool write_row(void *context, lm_lane *lane, lm_cell *cells) {
    const lamina_load *load = context;
    lamina_write *write = lane->branch != NULL ? lane->branch : load->write;
    if (!read_row(load, lane, cells)) return false;
    if (lm_write_typed_row(write, lane->row, &lane->status)) return true;
    lane->repeats_key = lane->status.code == LAMINA_CONSTRAINT && lm_write_repeats_key(write, lane->row);
    return !lane->repeats_key &&
           lm_fail_at_line(&lane->sheet.scanner, lane->sheet.scanner.line, &lane->status);
}

static bool seal_branch(void *context, lm_lane *lane, lm_cell *cells) {
    (void)context, (void)cells;
    return lane->branch == NULL || lm_branch_seal(lane->branch, &lane->status);
}

static bool begin_blaming(lamina_load *load, lamina_status *status) {
    load->failure = *status;
    load->phase = LM_LOAD_BLAMING;
    return open_one_lane(load, status);
}

static bool finish(lamina_load *load, lamina_status *status) {
    bool empty = lm_lanes_progress(&load->lanes).rows == 0;
    if (empty && !load->options.allow_empty && lm_plan_replaces_rows(&load->plan)) {
        return lm_fail(status, LAMINA_INVALID,
                       "%s is empty (it has no rows), so it replaces nothing; set the option allow_empty to "
                       "remove the table's rows",
                       lm_load_file_name(load));
    }
    for (size_t i = 0; i < load->lanes.count; i++) {
        lamina_write *branch = load->lanes.items[i].branch;
        if (branch != NULL && !lm_branch_join(load->write, branch, status)) return false;
    }
    lamina_code code = lamina_write_finish(load->write, status);
    if (code == LAMINA_CONSTRAINT) return begin_blaming(load, status);
    if (code == LAMINA_OK) load->phase = LM_LOAD_DONE;
    return code == LAMINA_OK;
}

bool lm_load_step_writing(lamina_load *load, lamina_status *status) {
    bool ok = lm_lanes_read(&load->lanes, write_row, load, status);
    if (ok && !lm_lanes_progress(&load->lanes).done) return true;
    if (ok && lm_lanes_each(&load->lanes, seal_branch, NULL, status)) return finish(load, status);
    /* A lane has failed. Only one that reads from the start knows its lines, and finds the first fault. */
    if (load->lanes.count > 1) return open_one_lane(load, status);
    return load->lanes.items->repeats_key && begin_blaming(load, status);
}

/* Stops the lane at the second line. */
static bool blame_row(void *context, lm_lane *lane, lm_cell *cells) {
    lamina_load *load = context;
    if (!read_row(load, lane, cells)) return false;
    if (!lm_write_repeats_key(load->write, lane->row)) return true;
    bool is_first = load->blamed_lines[0] == 0;
    load->blamed_lines[is_first ? 0 : 1] = lane->sheet.scanner.line;
    return is_first;
}

bool lm_load_step_blaming(lamina_load *load, lamina_status *status) {
    if (lm_lanes_read(&load->lanes, blame_row, load, status) && !load->lanes.items->ended) return true;
    const uint64_t *lines = load->blamed_lines;
    *status = load->failure;
    if (lines[0] == 0) return lm_fail_in(status, "%s", lm_load_file_name(load));
    /* A key that only one line has was in the table already. */
    if (lines[1] == 0) return lm_fail_at_line(&load->sheet.scanner, lines[0], status);
    return lm_fail_in(status, "%s, line %" PRIu64 " and line %" PRIu64, lm_load_file_name(load), lines[0],
                      lines[1]);
}
