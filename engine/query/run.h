/* What all the steps of a query share while it runs: its parameters, its memory budget and its workers. */
#ifndef LM_QUERY_RUN_H
#define LM_QUERY_RUN_H

#include "query/array.h"

typedef struct lm_plan_step lm_plan_step;
typedef struct lm_stream lm_stream;
typedef struct lm_node lm_node;

/* What one thread has of its own. Only the query's main worker, which is the caller's thread, prepares steps,
 * runs subplans and sets parameters. Helpers last for one pipeline. */
typedef struct {
    lamina_query *query;
    lm_stream **streams;        /* For each step. */
    struct lm_node_slot *slots; /* For each node that needs one. */
    uint64_t frames;            /* How many it has begun. */
    uint64_t timed;             /* The nanoseconds that steps have been charged. */
    bool overfull;              /* The last failure only asks for fewer rows: see lm_stream_take_back(). */
    lamina_status status;
} lm_worker;

/* A set of parameters. Each of the last 63, which are the ones that change, has a bit to itself. */
typedef uint64_t lm_parameter_set;

/* A parameter, or a constant that was worked out. Starts zeroed. A host may set a parameter while a batch
 * that was made from it is still in use, so a batch needs a copy of any value that is not lasting. */
typedef struct {
    lamina_value value;
    bool lasting; /* Its bytes stay until the run stops. Otherwise it owns them. */
} lm_kept;

/* Finds what has been compiled of an expression or a shared plan. */
typedef struct {
    struct lm_compiled {
        const void *source;
        void *result;
    } * slots;
    size_t capacity;
    size_t count;
} lm_compiled_map;

struct lamina_query {
    lm_arena arena; /* Has all that was compiled. */
    void *context;
    lm_compiled_map compiled;
    LM_LIST(lm_plan_step *) steps;
    LM_LIST(lm_node *) slotted; /* The node of each slot. */
    size_t varying_nodes;       /* Those that need an array for each batch. */
    unsigned depth;             /* Of the compiler's recursion. */
    uint32_t batch_rows;        /* Fewer in a wide plan, to bound the memory of a batch. */
    lamina_cursor *cursors;     /* For each root. */
    size_t root_count;

    bool running;
    unsigned forks; /* When the run started: see store/process.h. */
    lamina_run_options options;
    lm_worker main;
    bool threaded;    /* Helpers are at work, so nothing that they share may change. */
    lm_node *holders; /* The first of the nodes that hold something until the run stops. */

    lm_arena lasting_bytes;
    lm_kept *parameters;
    size_t parameter_count;
    uint64_t clock; /* It moves on when a parameter changes, and is never 0. */
    uint64_t changed_at[64];
    lm_parameter_set changed; /* Since the run started. */

    size_t budget;
    atomic_size_t held;
    atomic_int spill_fd; /* -1 until something spills. */
    atomic_uint_fast64_t spill_size;
};

static inline lamina_status *lm_query_status(lamina_query *query) {
    return &query->main.status;
}

/* Turns the outcome of the main worker's work into that of a public function. */
lamina_code lm_query_result(lamina_query *query, bool ok, lamina_status *status);

/* Fails unless the query has been started, and its tables can still be read. */
bool lm_query_usable(lamina_query *query);

unsigned lm_query_threads(const lamina_query *query);

static inline bool lm_not_interrupted(const lamina_query *query, lamina_status *status) {
    const atomic_bool *interrupted = query->options.interrupted;
    return interrupted == NULL || !atomic_load_explicit(interrupted, memory_order_relaxed) ||
           lm_fail(status, LAMINA_CLOSED, "the statement was interrupted");
}

/* NULL if there is none. */
void *lm_compiled_find(const lamina_query *query, const void *source);
bool lm_compiled_add(lamina_query *query, const void *source, void *result);

/* Bounds the depth of trees, and so of the stack. Each call that succeeds is followed by a decrement of
 * `depth`. */
bool lm_query_descend(lamina_query *query);

static inline lm_parameter_set lm_parameter_bit(const lamina_query *query, size_t index) {
    size_t from_end = query->parameter_count - 1 - index;
    return UINT64_C(1) << (from_end < 63 ? from_end : 63);
}

bool lm_keep(lamina_query *query, lm_kept *kept, const lamina_value *value, bool lasting);
void lm_forget(lm_kept *kept);

bool lm_set_parameter(lamina_query *query, size_t index, const lamina_value *value);

/* True if something was worked out when the clock showed `known_at`, and the parameters that it read have not
 * changed since. The clock is read after the work, so the parameters that the work sets itself do not count.
 */
static inline bool lm_still_known(const lamina_query *query, uint64_t known_at, lm_parameter_set read) {
    if (known_at == 0) return false;
    if (known_at == query->clock || query->threaded) return true;
    for (; read != 0; read &= read - 1) {
        if (query->changed_at[lm_lowest_bit(read)] > known_at) return false;
    }
    return true;
}

/* Notes that a holder, which had `*held` bytes, now has `bytes`. False if it should spill. */
bool lm_within_budget(lamina_query *query, size_t *held, size_t bytes);

#endif
