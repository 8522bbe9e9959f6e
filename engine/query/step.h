/* A step is a compiled node of a plan, and a stream is one thread's way through its rows.
 *
 * Rows are pulled, a batch at a time. Preparing a step does the work that has to be finished before its first
 * row: a sort sorts, and a join builds its table. What is left is a pipeline, from a source through steps
 * that pass batches on. The source has morsels, and each thread takes a span of them through streams of its
 * own. */
#ifndef LM_QUERY_STEP_H
#define LM_QUERY_STEP_H

#include "query/spool.h"

typedef struct {
    size_t first;
    size_t end;
    bool closes; /* All the other morsels have been read, so rows that come last come now. */
} lm_span_of_morsels;

#define LM_EVERY_MORSEL ((lm_span_of_morsels){0, SIZE_MAX, true})

/* Its steps start with an lm_plan_step, and its streams with an lm_stream. Both are zeroed at first. */
typedef struct {
    size_t step_size;
    size_t stream_size;
    bool passes_on; /* Its rows are made from those of its first input, a batch at a time. */

    /* The inputs have been compiled. */
    bool (*compile)(lm_plan_step *step);
    bool (*prepare)(lm_plan_step *step);
    bool (*rewind)(lm_stream *stream, lm_span_of_morsels span);

    /* The batch has no rows at the end. It lasts until the next call, and the caller may change its arrays.
     */
    bool (*next)(lm_stream *stream, lm_batch *batch);

    /* These free what a run holds. Both may be NULL. */
    void (*release_stream)(lm_stream *stream);
    void (*release)(lm_plan_step *step);
} lm_operator;

struct lm_plan_step {
    const lm_operator *methods;
    const lamina_plan *plan;
    lamina_query *query;
    size_t number;
    lm_plan_step **inputs;
    size_t input_count;
    struct lm_node_link *nodes;  /* Its own expressions. */
    lm_parameter_set parameters; /* All that it reads, also through its inputs. */
    bool serial;                 /* Its own expressions can only run on the main worker. */
    bool is_volatile;            /* It or an input may give other rows each time. */

    /* Set when it is prepared. */
    size_t morsels;
    uint64_t work;   /* About how many rows its source has. */
    bool has_ending; /* Some rows come after those of all the morsels. */

    atomic_uint_fast64_t rows;
    atomic_uint_fast64_t nanoseconds;
    atomic_uint_fast64_t spilled_bytes;
};

struct lm_stream {
    lm_plan_step *step;
    lm_worker *worker;
    lm_scratch scratch;     /* It is reset for each batch. Whoever takes the batch may use it too. */
    struct lm_split *split; /* A batch that is being given again in parts, or NULL. */
};

extern const lm_operator lm_scan_operator, lm_values_operator, lm_filter_operator, lm_project_operator,
    lm_join_operator, lm_aggregate_operator, lm_sort_operator, lm_limit_operator, lm_concat_operator,
    lm_share_operator, lm_host_operator, lm_window_operator;

bool lm_step_compile(lamina_query *query, const lamina_plan *plan, lm_plan_step **step);

/* Compile expressions of a step. */
bool lm_step_add_node(lm_plan_step *step, const lamina_expr *expr, lm_node **node);
bool lm_step_add_nodes(lm_plan_step *step, const lamina_expr *const *exprs, size_t count, lm_node ***nodes);

/* Zeroed items that last as long as the query. */
#define LM_COMPILED_NEW(query, pointer, count)                                                               \
    LM_ARENA_NEW(&(query)->arena, pointer, count, lm_query_status(query))

static inline bool lm_plan_is_sound(const lm_plan_step *step, bool sound) {
    return sound || lm_fail(lm_query_status(step->query), LAMINA_INVALID, "a node of the plan is malformed");
}

static inline lm_stream *lm_main_stream(const lm_plan_step *step) {
    return step->query->main.streams[step->number];
}

static inline lm_stream *lm_stream_input(const lm_stream *stream, size_t index) {
    return stream->worker->streams[stream->step->inputs[index]->number];
}

bool lm_step_prepare(lm_plan_step *step);

/* For a step that passes batches on. */
bool lm_step_prepare_input(lm_plan_step *step);
bool lm_stream_rewind_input(lm_stream *stream, lm_span_of_morsels span);

static inline bool lm_stream_rewind(lm_stream *stream, lm_span_of_morsels span) {
    stream->split = NULL;
    return stream->step->methods->rewind(stream, span);
}

bool lm_stream_next(lm_stream *stream, lm_batch *batch);
void lm_stream_release(lm_stream *stream);

/* For a taker that has failed on the last batch, and left it as it was. If that is only because the values
 * that it worked out were too large to hold for so many rows, this is true, and the stream gives them again
 * in parts. */
bool lm_stream_take_back(lm_stream *stream, const lm_batch *batch);

/* Prepares the step, and rewinds its main stream to all its rows. */
bool lm_step_begin(lm_plan_step *step);

/* Charges the time between the two to a step, but for what other steps are charged meanwhile. */
typedef struct {
    uint64_t started;
    uint64_t timed;
} lm_stopwatch;

lm_stopwatch lm_stopwatch_start(const lm_worker *worker);
void lm_stopwatch_stop(lm_stopwatch stopwatch, lm_worker *worker, lm_plan_step *step);

/* ---- Steps whose rows are all worked out when they are prepared ---------------------------------- */

typedef struct {
    lm_stream stream;
    const lm_spool *spool;
    size_t piece;
    size_t end;
} lm_spool_stream;

void lm_step_offer_spool(lm_plan_step *step, const lm_spool *spool);
void lm_spool_stream_rewind(lm_stream *stream, const lm_spool *spool, lm_span_of_morsels span);
bool lm_spool_stream_next(lm_stream *stream, lm_batch *batch);

/* ---- What one operator tells another ------------------------------------------------------------- */

/* A sort need only give its first rows. */
void lm_sort_expect(lm_plan_step *step, uint64_t rows);

/* About as many rows of a scan that has an order will be read, or with `is_exact` no more. */
void lm_scan_expect(lm_plan_step *step, uint64_t rows, bool is_exact);

/* The rows of a sort or a rank that has been prepared. */
const lm_spool *lm_sort_output(const lm_plan_step *step);

/* Conditions that a scan adds to its own whenever it is prepared. Their owner may change them in between. */
typedef struct lm_narrowing {
    size_t column; /* Among the scan's. */
    lamina_condition conditions[2];
    size_t count;
    struct lm_narrowing *next;
} lm_narrowing;

void lm_scan_add_narrowing(lm_plan_step *step, lm_narrowing *narrowing);

/* While the query runs. The second is true if the scan's column is its table's key, or leads an index. */
uint64_t lm_scan_table_rows(const lm_plan_step *step);
bool lm_scan_has_key(const lm_plan_step *step, size_t column);

#endif
