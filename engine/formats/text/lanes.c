#include "formats/text/lanes.h"

#include "base/files.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    SMALLEST_LANE_BYTES = 2 * 1024 * 1024, /* Each lane makes a part, and small parts cost readers. */
    LINE_SEARCH_BYTES = 16 * 1024,
};

static bool move_to_line(const lamina_input *input, uint64_t *cut, bool *at_lines, lamina_status *status) {
    char text[LINE_SEARCH_BYTES];
    if (!lm_read_at(input->fd, text, sizeof text, input->start + *cut, input->name, status)) return false;
    const char *line_end = memchr(text, '\n', sizeof text);
    if (line_end != NULL) *cut += (uint64_t)(line_end + 1 - text);
    *at_lines &= line_end != NULL;
    return true;
}

bool lm_cuts_guess(const lm_sheet *sheet, unsigned workers, lm_cuts *cuts, bool *at_lines,
                   lamina_status *status) {
    const lm_input_reader *source = &sheet->scanner.source;
    *cuts = (lm_cuts){0};
    *at_lines = true;
    if (source->encoding != NULL) return true; /* A converter cannot start in the middle. */
    uint64_t start = lm_scanner_offset(&sheet->scanner);
    uint64_t size = source->input.size - start;
    uint64_t lanes = workers < LM_MAX_LANES ? workers : LM_MAX_LANES;
    if (lanes > size / SMALLEST_LANE_BYTES) lanes = size / SMALLEST_LANE_BYTES;
    for (uint64_t lane = 1; lane < lanes; lane++) {
        uint64_t *cut = &cuts->at[cuts->count++];
        *cut = start + size / lanes * lane;
        if (!move_to_line(&source->input, cut, at_lines, status)) return false;
    }
    return true;
}

bool lm_lanes_open(lm_lanes *lanes, const lm_sheet *sheet, const lm_cuts *cuts, lamina_status *status) {
    const size_t last = cuts == NULL ? 0 : cuts->count;
    lm_lanes_close(lanes);
    if (!LM_NEW(lanes->items, last + 1, status)) return false;
    lanes->count = last + 1;
    for (size_t i = 0; i <= last; i++) {
        uint64_t from = i == 0 ? 0 : cuts->at[i - 1];
        uint64_t to = i == last ? sheet->scanner.source.input.size : cuts->at[i];
        if (!lm_sheet_open_stretch(&lanes->items[i].sheet, sheet, from, to, status)) return false;
    }
    return true;
}

void lm_lanes_close(lm_lanes *lanes) {
    for (size_t i = 0; i < lanes->count; i++) {
        lm_lane *lane = &lanes->items[i];
        lamina_write_close(lane->branch);
        lm_survey_close(&lane->survey);
        lm_sheet_close(&lane->sheet);
        lm_text_batch_close(&lane->batch);
    }
    free(lanes->items);
    *lanes = (lm_lanes){0};
}

typedef struct {
    lm_lane *lane;
    lm_lane_task *task;
    void *context;
    atomic_bool *stop; /* Set by the first to have done its share, so that nobody waits for the slowest. */
    pthread_t thread;
    bool has_thread;
    bool ok;
} worker;

static bool read_share(const worker *self) {
    lm_lane *lane = self->lane;
    const lm_input_reader *source = &lane->sheet.scanner.source;
    const uint64_t limit = source->offset + LM_STEP_BYTES;
    while (!lane->ended && !atomic_load_explicit(self->stop, memory_order_relaxed)) {
        lm_cell *cells = NULL;
        if (!lm_sheet_next(&lane->sheet, &cells, &lane->status)) return false;
        lane->ended = cells == NULL;
        if (lane->ended) break;
        lane->rows++;
        if (!self->task(self->context, lane, cells)) return false;
        if (source->offset >= limit) atomic_store(self->stop, true);
    }
    return true;
}

static void *read_rows(void *argument) {
    worker *self = argument;
    self->ok = read_share(self);
    return NULL;
}

static void *run_once(void *argument) {
    worker *self = argument;
    self->ok = self->task(self->context, self->lane, NULL);
    return NULL;
}

/* The caller's thread takes the first lane, and any that could not get a thread. */
static bool run(lm_lanes *lanes, void *(*routine)(void *), worker model, lamina_status *status) {
    worker workers[LM_MAX_LANES];
    const size_t count = lanes->count;
    for (size_t i = 0; i < count; i++) {
        workers[i] = model;
        workers[i].lane = &lanes->items[i];
        workers[i].has_thread = i > 0 && pthread_create(&workers[i].thread, NULL, routine, &workers[i]) == 0;
    }
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        if (workers[i].has_thread) {
            pthread_join(workers[i].thread, NULL);
        } else {
            routine(&workers[i]);
        }
        if (ok && !workers[i].ok) *status = lanes->items[i].status;
        ok &= workers[i].ok;
    }
    return ok;
}

bool lm_lanes_read(lm_lanes *lanes, lm_lane_task *task, void *context, lamina_status *status) {
    /* Alone in its cache line, since every lane reads it at every row. */
    struct {
        _Alignas(64) atomic_bool stop;
    } shared = {false};
    return run(lanes, read_rows, (worker){.task = task, .context = context, .stop = &shared.stop}, status);
}

bool lm_lanes_each(lm_lanes *lanes, lm_lane_task *task, void *context, lamina_status *status) {
    return run(lanes, run_once, (worker){.task = task, .context = context}, status);
}

lamina_progress lm_lanes_progress(const lm_lanes *lanes) {
    lamina_progress progress = {.done = true};
    for (size_t i = 0; i < lanes->count; i++) {
        const lm_lane *lane = &lanes->items[i];
        progress.done &= lane->ended;
        progress.rows += lane->rows;
        if (lane->rows > 0 || lane->ended) progress.bytes += lane->sheet.scanner.source.offset;
    }
    return progress;
}
