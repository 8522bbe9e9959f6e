#include "query/drain.h"

#include "base/assert.h"
#include "query/node.h"

#include <pthread.h>
#include <signal.h>

/* Starting a thread costs about as much as the least work on this many rows. */
enum { ROWS_PER_THREAD = 4 * LM_BLOCK_ROWS, STACK_BYTES = 16 * 1024 * 1024 };

typedef struct {
    lm_plan_step *input;
    const lm_sink *sink;
    lm_span_of_morsels span;
    unsigned share_count;
    atomic_uint next_share;
    atomic_uint failed_share; /* The first that has, or the count. Those after it give up. */
} job;

typedef struct {
    job *job;
    lm_worker worker;
    pthread_t thread;
    bool started;
    unsigned failed_share;
} helper;

static bool settle_step(const lm_plan_step *step) {
    for (const struct lm_node_link *link = step->nodes; link != NULL; link = link->next) {
        if (!lm_node_settle(link->node, lm_main_stream(step))) return false;
    }
    return true;
}

/* Helpers can only read constants. If one fails, a single thread finds out whether any row needs it. */
static bool settle_pipeline(const lm_plan_step *consumer, const lm_plan_step *input) {
    if (consumer != NULL && !settle_step(consumer)) return false;
    for (; input->methods->passes_on; input = input->inputs[0]) {
        if (!settle_step(input)) return false;
    }
    return true;
}

bool lm_drain_prepare(lm_plan_step *consumer, lm_plan_step *input, unsigned *share_count) {
    *share_count = 1;
    if (!lm_step_prepare(input)) return false;
    uint64_t useful = input->work / ROWS_PER_THREAD;
    if (useful > input->morsels) useful = input->morsels;
    if (useful < 2 || (consumer != NULL && consumer->serial)) return true;
    unsigned threads = lm_query_threads(input->query);
    if (threads > 1 && settle_pipeline(consumer, input))
        *share_count = useful < threads ? (unsigned)useful : threads;
    return true;
}

static bool run_span(job *self, lm_worker *worker, unsigned share, lm_span_of_morsels span) {
    const lm_sink *sink = self->sink;
    lm_stream *stream = worker->streams[self->input->number];
    if (!lm_stream_rewind(stream, span)) return false;
    while (atomic_load_explicit(&self->failed_share, memory_order_relaxed) > share) {
        lm_batch batch;
        if (!lm_stream_next(stream, &batch)) return false;
        if (batch.count == 0) break;
        lm_stopwatch stopwatch = lm_stopwatch_start(worker);
        bool ok = sink->take((char *)sink->shares + share * sink->share_size, stream, &batch);
        lm_stopwatch_stop(stopwatch, worker, sink->step);
        if (!ok && !lm_stream_take_back(stream, &batch)) return false;
    }
    return true;
}

/* Returns the share that failed, or the count. A thread that is slow to start leaves its share to another. */
static unsigned run_shares(job *self, lm_worker *worker) {
    size_t first = self->span.first;
    size_t morsels = (self->span.end < self->input->morsels ? self->span.end : self->input->morsels) - first;
    for (unsigned share = self->next_share++; share < self->share_count; share = self->next_share++) {
        const lm_span_of_morsels span = {first + morsels * share / self->share_count,
                                         first + morsels * (share + 1) / self->share_count, false};
        if (run_span(self, worker, share, span)) continue;
        unsigned earliest = self->failed_share;
        while (share < earliest && !atomic_compare_exchange_weak(&self->failed_share, &earliest, share))
            continue;
        return share;
    }
    return self->share_count;
}

static void *help(void *context) {
    helper *self = context;
    self->failed_share = run_shares(self->job, &self->worker);
    return NULL;
}

static bool equip(lm_worker *worker, lm_plan_step *input) {
    lamina_query *query = worker->query = input->query;
    lamina_status *status = &worker->status;
    if (!LM_NEW(worker->streams, query->steps.count, status) ||
        !LM_NEW(worker->slots, query->slotted.count, status)) {
        return false;
    }
    for (lm_plan_step *step = input;; step = step->inputs[0]) {
        lm_stream *stream = worker->streams[step->number] =
            lm_allocate(1, step->methods->stream_size, status);
        if (stream == NULL) return false;
        *stream = (lm_stream){step, worker, .scratch.status = status};
        if (!step->methods->passes_on) return true;
    }
}

static void dismiss(lm_worker *worker) {
    for (size_t i = 0; worker->streams != NULL && i < worker->query->steps.count; i++) {
        if (worker->streams[i] == NULL) continue;
        lm_stream_release(worker->streams[i]);
        lm_scratch_free(&worker->streams[i]->scratch);
        free(worker->streams[i]);
    }
    if (worker->slots != NULL) lm_worker_release_slots(worker);
    free(worker->streams);
    free(worker->slots);
}

/* Signals are left to the program's own threads. */
static void start(helper *self) {
    pthread_attr_t attributes;
    sigset_t signals;
    if (!equip(&self->worker, self->job->input) || pthread_attr_init(&attributes) != 0) return;
    sigfillset(&signals);
    pthread_attr_setsigmask_np(&attributes, &signals);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    self->started = pthread_create(&self->thread, &attributes, help, self) == 0;
    pthread_attr_destroy(&attributes);
}

static bool run_threads(job *self) {
    lamina_query *query = self->input->query;
    helper *helpers = NULL;
    if (!LM_NEW(helpers, self->share_count - 1, lm_query_status(query))) return false;
    lm_assert(!query->threaded);
    query->threaded = true;
    for (unsigned i = 0; i < self->share_count - 1; i++) {
        helpers[i].job = self;
        start(&helpers[i]);
    }
    run_shares(self, &query->main);
    lm_stopwatch waiting = lm_stopwatch_start(&query->main);
    for (unsigned i = 0; i < self->share_count - 1; i++) {
        if (helpers[i].started) pthread_join(helpers[i].thread, NULL);
    }
    lm_stopwatch_stop(waiting, &query->main, NULL);
    query->threaded = false;
    bool ok = self->failed_share == self->share_count;
    for (unsigned i = 0; i < self->share_count - 1; i++) {
        if (!ok && helpers[i].started && helpers[i].failed_share == self->failed_share) {
            query->main.status = helpers[i].worker.status;
        }
        dismiss(&helpers[i].worker);
    }
    free(helpers);
    return ok;
}

bool lm_drain_span(lm_plan_step *input, lm_span_of_morsels span, unsigned share_count, const lm_sink *sink) {
    job self = {input, sink, span, share_count, 0, share_count};
    lm_worker *main = &input->query->main;
    if (share_count == 1) return run_span(&self, main, 0, span);
    if (!run_threads(&self)) return false;
    return !span.closes || !input->has_ending ||
           run_span(&self, main, share_count - 1, (lm_span_of_morsels){0, 0, true});
}

bool lm_drain(lm_plan_step *input, unsigned share_count, const lm_sink *sink) {
    return lm_drain_span(input, LM_EVERY_MORSEL, share_count, sink);
}

static bool add_to_spool(void *spool, lm_stream *from, lm_batch *batch) {
    return lm_spool_add(spool, &from->scratch, batch);
}

bool lm_collect_span(lm_plan_step *consumer, lm_plan_step *input, lm_span_of_morsels span,
                     unsigned share_count, lm_spool *spool) {
    lm_sink sink = {consumer, spool, sizeof *spool, add_to_spool};
    if (share_count <= 1) return lm_drain_span(input, span, 1, &sink);
    lm_spool *spools = NULL;
    if (!LM_NEW(spools, share_count, lm_query_status(input->query))) return false;
    for (unsigned i = 0; i < share_count; i++) spools[i] = *spool;
    sink.shares = spools;
    bool ok = lm_drain_span(input, span, share_count, &sink);
    for (unsigned i = 0; i < share_count; i++) {
        ok = ok && lm_spool_absorb(spool, &lm_main_stream(input)->scratch, &spools[i]);
        lm_spool_free(&spools[i]);
    }
    free(spools);
    return ok;
}

bool lm_collect(lm_plan_step *consumer, lm_plan_step *input, lm_spool *spool) {
    unsigned share_count = 1;
    return lm_drain_prepare(NULL, input, &share_count) &&
           lm_collect_span(consumer, input, LM_EVERY_MORSEL, share_count, spool);
}
