/* A node is a compiled expression. It is worked out for all the rows of a frame at once. */
#ifndef LM_QUERY_NODE_H
#define LM_QUERY_NODE_H

#include "query/keys.h"
#include "query/step.h"

typedef struct lm_function lm_function;

/* The candidates of an IN, hashed. */
typedef struct {
    lm_keys keys;
    LM_LIST(uint32_t) incomplete; /* The keys that have a NULL. */
    bool all_constant;            /* Candidates that read a column are not among them. */
    lm_parameter_set parameters;
    uint64_t known_at;
} lm_members;

/* What a subplan has given for the arguments that it has run with. */
typedef struct {
    lm_keys arguments;
    LM_LIST(lamina_value) values; /* One for each of those. */
    lm_arena bytes;
    size_t byte_count;
    uint64_t known_at;
} lm_answers;

void lm_answers_free(lm_answers *answers); /* Leaves it empty, and ready to be used again. */

struct lm_node {
    const lamina_expr *expr;
    lm_node **arguments;
    size_t argument_count;
    const lm_function *function;
    lm_plan_step *plan;
    lm_parameter_set parameters;
    bool constant; /* It reads no column, and calls nothing volatile. */
    bool serial;   /* It runs a subplan or a volatile function for each row. */
    bool is_volatile;
    bool cheap;    /* It cannot fail, and costs less than picking out the rows that need it. */
    bool shared;   /* It is used more than once. */
    bool holds;    /* It is among the query's `holders`. */
    uint32_t slot; /* Its place among each worker's slots, plus one; or 0. */

    lm_kept kept; /* Of a constant. */
    uint64_t known_at;
    uint64_t settled_at;
    lm_members *members;
    lm_answers *answers;
    lm_node *next_holder;
};

struct lm_node_link {
    lm_node *node;
    struct lm_node_link *next;
};

/* What a worker keeps for a node: its array in the frame that first needed it, and its function's state. */
struct lm_node_slot {
    uint64_t frame;
    lm_array array;
    void *state;
};

/* Some of the rows of a batch. What a CASE, an AND or a filter of a measure runs on only some of its rows, it
 * runs in a narrower frame. */
typedef struct lm_frame {
    lm_worker *worker;
    lm_scratch *scratch;
    const lm_array *columns;
    uint32_t count;
    uint64_t number;
    bool may_split; /* Whoever made it can start again with fewer rows. */
    const struct lm_frame *parent;
    const uint32_t *in_parent; /* Both list its rows, and are NULL if it has the whole batch. */
    const uint32_t *in_batch;
} lm_frame;

static inline lm_frame lm_frame_of(lm_stream *stream, const lm_batch *batch) {
    return (lm_frame){.worker = stream->worker,
                      .scratch = &stream->scratch,
                      .columns = batch->columns,
                      .count = batch->count,
                      .number = ++stream->worker->frames};
}

static inline lm_frame lm_splitting_frame_of(lm_stream *stream, const lm_batch *batch) {
    lm_frame frame = lm_frame_of(stream, batch);
    frame.may_split = true;
    return frame;
}

/* `rows` are in order, and there is at least one. The frame borrows them. */
bool lm_frame_narrow(const lm_frame *frame, const uint32_t *rows, uint32_t count, lm_frame *narrower);

bool lm_node_compile(lamina_query *query, const lamina_expr *expr, lm_node **node);
void lm_node_hold(lamina_query *query, lm_node *node);
void lm_release_holders(lamina_query *query);
void lm_worker_release_slots(lm_worker *worker);

/* The array lasts as long as the frame's scratch and columns. */
bool lm_evaluate(const lm_frame *frame, lm_node *node, lm_array *result);
bool lm_evaluate_all(const lm_frame *frame, lm_node *const *nodes, size_t count, lm_array **results);

/* For a node that reads no column. */
bool lm_evaluate_one(lm_stream *stream, lm_node *node, lamina_value *result);

/* Lists the rows for which a test is true. */
bool lm_evaluate_test(const lm_frame *frame, lm_node *node, uint32_t **rows, uint32_t *count);

/* Works out now all that is constant in a node, so that helpers can run it. */
bool lm_node_settle(lm_node *node, lm_stream *stream);

/* Puts the node's label before a failure of its own. It is false. */
bool lm_fail_in_node(const lm_node *node, lamina_status *status);

#endif
