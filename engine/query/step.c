#include "query/step.h"

#include <time.h>

static uint64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

lm_stopwatch lm_stopwatch_start(const lm_worker *worker) {
    return (lm_stopwatch){worker->query->options.timed ? nanoseconds_now() : 0, worker->timed};
}

void lm_stopwatch_stop(lm_stopwatch stopwatch, lm_worker *worker, lm_plan_step *step) {
    if (stopwatch.started == 0) return;
    uint64_t own = nanoseconds_now() - stopwatch.started - (worker->timed - stopwatch.timed);
    worker->timed += own;
    if (step != NULL) step->nanoseconds += own;
}

bool lm_step_prepare(lm_plan_step *step) {
    lm_worker *worker = &step->query->main;
    lm_stopwatch stopwatch = lm_stopwatch_start(worker);
    step->morsels = 1;
    step->work = 0;
    step->has_ending = false;
    lm_scratch_reset(&lm_main_stream(step)->scratch);
    bool ok = step->methods->prepare(step);
    lm_stopwatch_stop(stopwatch, worker, step);
    return ok;
}

bool lm_step_prepare_input(lm_plan_step *step) {
    lm_plan_step *input = step->inputs[0];
    if (!lm_step_prepare(input)) return false;
    step->morsels = input->morsels;
    step->work = step->serial ? 0 : input->work;
    step->has_ending = input->has_ending;
    return true;
}

bool lm_stream_rewind_input(lm_stream *stream, lm_span_of_morsels span) {
    return lm_stream_rewind(lm_stream_input(stream, 0), span);
}

bool lm_step_begin(lm_plan_step *step) {
    return lm_step_prepare(step) && lm_stream_rewind(lm_main_stream(step), LM_EVERY_MORSEL);
}

struct lm_split {
    lm_batch whole;
    uint32_t given;
    uint32_t part_rows;
    lm_scratch mark;
};

bool lm_stream_take_back(lm_stream *stream, const lm_batch *batch) {
    enum { PARTS = 8 };
    if (!stream->worker->overfull) return false;
    stream->worker->overfull = false;
    if (stream->split == NULL) {
        if (!LM_TAKE(&stream->scratch, stream->split, 1)) return false;
        *stream->split = (struct lm_split){*batch, batch->count, .mark = stream->scratch};
    }
    stream->split->given -= batch->count;
    stream->split->part_rows = (batch->count + PARTS - 1) / PARTS;
    return true;
}

static bool next_part(lm_stream *stream, lm_batch *batch) {
    struct lm_split *split = stream->split;
    uint32_t rest = split->whole.count - split->given;
    lm_scratch_return_to(&stream->scratch, &split->mark);
    if (!LM_TAKE(&stream->scratch, batch->columns, stream->step->plan->width)) return false;
    batch->count = rest < split->part_rows ? rest : split->part_rows;
    for (size_t i = 0; i < stream->step->plan->width; i++) {
        batch->columns[i] = lm_array_from(&split->whole.columns[i], split->given, batch->count);
    }
    split->given += batch->count;
    return true;
}

bool lm_stream_next(lm_stream *stream, lm_batch *batch) {
    lm_plan_step *step = stream->step;
    *batch = (lm_batch){0};
    if (!lm_not_interrupted(step->query, stream->scratch.status)) return false;
    if (stream->split != NULL && stream->split->given < stream->split->whole.count)
        return next_part(stream, batch);
    stream->split = NULL;
    lm_scratch_reset(&stream->scratch);
    if (!step->query->options.timed) return step->methods->next(stream, batch);
    lm_stopwatch stopwatch = lm_stopwatch_start(stream->worker);
    bool ok = step->methods->next(stream, batch);
    lm_stopwatch_stop(stopwatch, stream->worker, step);
    step->rows += batch->count;
    return ok;
}

void lm_stream_release(lm_stream *stream) {
    if (stream->step->methods->release_stream != NULL) stream->step->methods->release_stream(stream);
    lm_scratch_shrink(&stream->scratch);
}

void lm_step_offer_spool(lm_plan_step *step, const lm_spool *spool) {
    step->morsels = lm_spool_pieces(spool);
    step->work = lm_spool_rows(spool);
    step->has_ending = false;
}

void lm_spool_stream_rewind(lm_stream *stream, const lm_spool *spool, lm_span_of_morsels span) {
    lm_spool_stream *self = (lm_spool_stream *)stream;
    size_t pieces = lm_spool_pieces(spool);
    self->spool = spool;
    self->piece = span.first;
    self->end = span.end < pieces ? span.end : pieces;
}

bool lm_spool_stream_next(lm_stream *stream, lm_batch *batch) {
    lm_spool_stream *self = (lm_spool_stream *)stream;
    return self->piece >= self->end || lm_spool_read(self->spool, &stream->scratch, self->piece++, batch);
}
