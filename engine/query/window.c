/* The operator for measures over frames. It follows the ranked rows with several readers that only move
 * forward: one for each end of a frame, and two that look ahead. So a partition need not fit in memory. */
#include "query/measure.h"
#include "query/step.h"

enum { ROW_NUMBER, RANK, RANKS = 3 };

typedef enum { AGGREGATE, FIRST_VALUE, LAST_VALUE, PERCENT_RANK, CUME_DIST, NTILE } function_kind;

typedef struct {
    lm_scratch scratch;
    size_t next_piece;
    int64_t first; /* The position of the batch's first row. */
    lm_batch batch;
} reader;

/* Positions count the rows of all partitions from 0, and an end is the position after the last. */
typedef struct {
    int64_t first;
    int64_t end;
} stretch;

/* Finds where the stretches end whose first rows a column of ranks tells. */
typedef struct {
    reader reader;
    stretch current;
} lookout;

typedef struct {
    const lamina_measure_plan *plan;
    function_kind kind;
    lm_measure measure;
    lm_tallies tallies;
    stretch tallied;
    reader ends[2];
    lookout partitions;
    lookout peers;
} window_function;

typedef struct {
    lm_plan_step step;
    window_function *functions;
    const lm_spool *ranked;
    reader rows;
} window;

static bool compile(lm_plan_step *step) {
    static const char *const NAMES[] = {
        [FIRST_VALUE] = "first_value", "last_value", "percent_rank", "cume_dist", "ntile"};
    window *self = (window *)step;
    const lamina_plan *plan = step->plan;
    const lamina_plan *input = plan->inputs[0];
    bool sound = input->kind == LAMINA_PLAN_RANK && input->row_count == 0 &&
                 plan->width == input->width + plan->measure_count;
    if (!LM_COMPILED_NEW(step->query, self->functions, plan->measure_count)) return false;
    for (size_t i = 0; i < plan->measure_count; i++) {
        window_function *function = &self->functions[i];
        const lamina_measure_plan *asked = function->plan = &plan->measures[i];
        for (function_kind kind = FIRST_VALUE; kind <= NTILE; kind++) {
            if (strcmp(asked->function, NAMES[kind]) == 0) function->kind = kind;
        }
        for (size_t j = 0; j < asked->argument_count; j++)
            sound &= asked->arguments[j]->kind == LAMINA_EXPR_COLUMN;
        sound &= asked->filter == NULL || asked->filter->kind == LAMINA_EXPR_COLUMN;
        sound &= asked->argument_count > 0 || function->kind == AGGREGATE || function->kind == PERCENT_RANK ||
                 function->kind == CUME_DIST;
        if (function->kind != AGGREGATE) continue;
        if (!lm_measure_bind(asked, &function->measure, lm_query_status(step->query))) return false;
        function->tallies.measure = &function->measure;
        sound &= function->measure.methods->remove != NULL || asked->frame[0].kind == LAMINA_BOUND_PARTITION;
    }
    return lm_plan_is_sound(step, sound);
}

static void restart(reader *self, lamina_status *status) {
    lm_scratch_free(&self->scratch);
    *self = (reader){.scratch.status = status};
}

static void release(lm_plan_step *step) {
    window *self = (window *)step;
    lamina_status *status = lm_query_status(step->query);
    self->rows = (reader){0};
    for (window_function *function = self->functions; function < self->functions + step->plan->measure_count;
         function++) {
        if (function->kind == AGGREGATE) lm_tallies_free(&function->tallies);
        restart(&function->ends[0], status);
        restart(&function->ends[1], status);
        restart(&function->partitions.reader, status);
        restart(&function->peers.reader, status);
        function->tallied = function->partitions.current = function->peers.current = (stretch){0};
    }
}

static bool prepare(lm_plan_step *step) {
    if (!lm_step_prepare(step->inputs[0])) return false;
    ((window *)step)->ranked = lm_sort_output(step->inputs[0]);
    return true;
}

static bool rewind_window(lm_stream *stream, lm_span_of_morsels span) {
    (void)span;
    release(stream->step);
    return true;
}

static bool turn_piece(const window *self, reader *from, lm_scratch *scratch) {
    from->first += from->batch.count;
    return lm_spool_read(self->ranked, scratch, from->next_piece++, &from->batch);
}

/* There is a row at the position, and the reader is not past it. */
static inline bool seek(const window *self, reader *from, int64_t position, uint32_t *row) {
    while (position >= from->first + from->batch.count) {
        lm_scratch_reset(&from->scratch);
        if (!turn_piece(self, from, &from->scratch)) return false;
    }
    *row = (uint32_t)(position - from->first);
    return true;
}

/* Moves on to the stretch that starts where the last one ended. A partition starts with the row number 1, and
 * peers start with a rank that is their row number. */
static bool look_ahead(const window *self, lookout *ahead, bool of_peers) {
    int64_t count = (int64_t)lm_spool_rows(self->ranked);
    stretch *found = &ahead->current;
    found->first = found->end++;
    for (; found->end < count; found->end++) {
        uint32_t row = 0;
        if (!seek(self, &ahead->reader, found->end, &row)) return false;
        const lm_array *ranks = ahead->reader.batch.columns + self->ranked->rows.width - RANKS;
        if (ranks[ROW_NUMBER].words[row] == (of_peers ? ranks[RANK].words[row] : 1)) break;
    }
    return true;
}

static stretch frame_of(const window_function *function, int64_t position) {
    const stretch partition = function->partitions.current;
    int64_t ends[2];
    for (int end = 0; end < 2; end++) {
        const lamina_frame_bound *bound = &function->plan->frame[end];
        const stretch *whole = bound->kind == LAMINA_BOUND_PEERS ? &function->peers.current : &partition;
        lm_int128 wanted = bound->kind == LAMINA_BOUND_ROW ? (lm_int128)position + bound->offset + end
                           : end == 0                      ? whole->first
                                                           : whole->end;
        ends[end] = wanted < partition.first ? partition.first
                    : wanted > partition.end ? partition.end
                                             : (int64_t)wanted;
    }
    return (stretch){ends[0], ends[1] > ends[0] ? ends[1] : ends[0]};
}

static bool tally_row(const window *self, window_function *function, int64_t position, bool adds) {
    const lamina_measure_plan *plan = function->plan;
    const lm_measure_methods *methods = function->measure.methods;
    reader *from = &function->ends[adds];
    lamina_value values[2] = {0};
    uint32_t row = 0;
    if (!seek(self, from, position, &row)) return false;
    const lm_array *columns = from->batch.columns;
    if (plan->filter != NULL && lm_array_value(&columns[plan->filter->index], row).integer == 0) return true;
    for (size_t i = 0; i < plan->argument_count; i++)
        values[i] = lm_array_value(&columns[plan->arguments[i]->index], row);
    return lm_measure_passes_over(&function->measure, values) ||
           (adds ? methods->add : methods->remove)(&function->tallies, function->tallies.items, values,
                                                   from->scratch.status);
}

static bool tally_frame(const window *self, window_function *function, stretch frame, lamina_status *status) {
    stretch *tallied = &function->tallied;
    if (function->tallies.count == 0 || frame.first >= tallied->end) {
        if (!lm_tallies_clear_one(&function->tallies, status)) return false;
        *tallied = (stretch){frame.first, frame.first};
    }
    for (; tallied->first < frame.first; tallied->first++) {
        if (!tally_row(self, function, tallied->first, false)) return false;
    }
    for (; tallied->end < frame.end; tallied->end++) {
        if (!tally_row(self, function, tallied->end, true)) return false;
    }
    return true;
}

/* The first `size % buckets` buckets have one row more. */
static bool bucket_of(int64_t index, int64_t size, const lamina_value *buckets, lamina_value *result,
                      lamina_status *status) {
    if (buckets->integer <= 0)
        return lm_fail(status, LAMINA_INVALID, "argument of ntile must be a positive integer");
    int64_t small = size / buckets->integer;
    int64_t in_large = size % buckets->integer * (small + 1);
    int64_t bucket =
        index < in_large ? index / (small + 1) : size % buckets->integer + (index - in_large) / small;
    *result = lm_integer_scalar(LM_BIGINT_TYPE, bucket + 1);
    return true;
}

static lamina_value argument(const window_function *function, size_t index, const reader *from,
                             uint32_t row) {
    if (index >= function->plan->argument_count) return (lamina_value){0};
    return lm_array_value(&from->batch.columns[function->plan->arguments[index]->index], row);
}

/* `values` has those of the batch's earlier rows. */
static bool compute(const window *self, window_function *function, lm_scratch *scratch, uint32_t row,
                    lamina_value *values) {
    int64_t position = self->rows.first + row;
    if ((position == function->partitions.current.end && !look_ahead(self, &function->partitions, false)) ||
        (position == function->peers.current.end && !look_ahead(self, &function->peers, true))) {
        return false;
    }
    const stretch partition = function->partitions.current;
    const stretch peers = function->peers.current;
    const stretch frame = frame_of(function, position);
    int64_t size = partition.end - partition.first;
    lamina_value *result = &values[row];
    uint32_t found = 0;
    switch (function->kind) {
    case PERCENT_RANK:
        *result = lamina_double(size == 1 ? 0 : (double)(peers.first - partition.first) / (double)(size - 1));
        return true;
    case CUME_DIST:
        *result = lamina_double((double)(peers.end - partition.first) / (double)size);
        return true;
    case NTILE:
        *result = argument(function, 0, &self->rows, row);
        return bucket_of(position - partition.first, size, result, result, scratch->status);
    case AGGREGATE:
        if (row > 0 && frame.first == function->tallied.first && frame.end == function->tallied.end) {
            *result = values[row - 1];
            return true;
        }
        *result = (lamina_value){0};
        if (!tally_frame(self, function, frame, scratch->status) ||
            !function->measure.methods->result(&function->measure, function->tallies.items, scratch,
                                               result)) {
            return false;
        }
        break;
    default:
        *result = argument(function, 1, &self->rows, row);
        if (frame.first == frame.end) return true;
        if (!seek(self, function->ends, function->kind == FIRST_VALUE ? frame.first : frame.end - 1, &found))
            return false;
        *result = argument(function, 0, function->ends, found);
        if (self->ranked->extents.count == 0) return true;
    }
    /* Its bytes will not stay where they are. A long value that many rows get is copied once. */
    if (row == 0 || !lm_scalar_identical(result, &values[row - 1])) return lm_scalar_keep(scratch, result);
    *result = values[row - 1];
    return true;
}

static bool next(lm_stream *stream, lm_batch *batch) {
    window *self = (window *)stream->step;
    const lamina_plan *plan = self->step.plan;
    lm_scratch *scratch = &stream->scratch;
    size_t width = self->ranked->rows.width;
    if (self->rows.next_piece == lm_spool_pieces(self->ranked)) return true;
    if (!turn_piece(self, &self->rows, scratch) || !LM_TAKE(scratch, batch->columns, plan->width))
        return false;
    uint32_t count = self->rows.batch.count;
    memcpy(batch->columns, self->rows.batch.columns, width * sizeof *batch->columns);
    for (size_t i = 0; i < plan->measure_count; i++) {
        lamina_value *values = NULL;
        if (!LM_TAKE(scratch, values, count)) return false;
        for (uint32_t row = 0; row < count; row++) {
            if (!compute(self, &self->functions[i], scratch, row, values)) return false;
        }
        if (!lm_array_of_values(scratch, plan->types[width + i], values, count, &batch->columns[width + i]))
            return false;
    }
    batch->count = count;
    return true;
}

const lm_operator lm_window_operator = {
    sizeof(window), sizeof(lm_stream), .compile = compile, prepare, rewind_window, next, .release = release};
