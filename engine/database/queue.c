/* A place in the queue is a signal, so that every process sees it and it ends with its owner. Its number is
 * the table's id and then the ticket, each cut to its last bits: tables that share those share a line. */
#include "base/clock.h"
#include "database/engine.h"
#include "lamina_private.h"
#include "store/signals.h"

enum { TICKET_BITS = 48, TABLE_BITS = LM_SIGNAL_BITS - TICKET_BITS };

struct lamina_queue {
    int fd; /* A forked child has closed it. */
    unsigned forks;
    int64_t empty_until;    /* It was seen empty, and is taken to be until this time, */
    uint64_t joins_by_then; /* or until `joins` has moved on from this. */
};

static atomic_uint_fast64_t joins; /* To any queue, in this process. */

static uint64_t last_bits(uint64_t number, unsigned count) {
    return number & ((UINT64_C(1) << count) - 1);
}

static uint64_t number_of(lamina_table_id table, uint64_t ticket) {
    return last_bits(table, TABLE_BITS) << TICKET_BITS | last_bits(ticket, TICKET_BITS);
}

lamina_code lamina_queue_open(lamina_db *db, lamina_queue **queue, lamina_status *status) {
    *queue = NULL;
    if (!lm_engine_usable(db->engine, status) || !LM_NEW(*queue, 1, status)) return status->code;
    (*queue)->forks = lm_process_forks();
    if (lm_signals_open(db->engine->directory.root.text, false, &(*queue)->fd, status))
        return lm_result(true, status);
    free(*queue);
    *queue = NULL;
    return status->code;
}

void lamina_queue_close(lamina_queue *queue) {
    if (queue == NULL || queue->forks != lm_process_forks()) return;
    lm_close_unshared(&queue->fd);
    free(queue);
}

void lamina_queue_join(lamina_queue *queue, lamina_table_id table, uint64_t ticket) {
    lamina_status ignored; /* Without its place a transaction only loses its precedence. */
    lm_signal_raise(queue->fd, LM_RETRYING, number_of(table, ticket), &ignored);
    atomic_fetch_add(&joins, 1);
}

void lamina_queue_leave(lamina_queue *queue, lamina_table_id table, uint64_t ticket) {
    lm_signal_lower(queue->fd, LM_RETRYING, number_of(table, ticket));
}

/* Every commit asks. A place that is noticed a moment late costs its owner at most one more attempt. */
bool lamina_queue_is_empty(lamina_queue *queue) {
    enum { TRUSTED_MICROSECONDS = 1000 };
    const int64_t now = lm_clock_steady();
    const uint64_t joined = atomic_load(&joins);
    if (now < queue->empty_until && joined == queue->joins_by_then) return true;
    if (lm_signal_least(queue->fd, LM_RETRYING) != UINT64_MAX) return false;
    queue->empty_until = now + TRUSTED_MICROSECONDS;
    queue->joins_by_then = joined;
    return true;
}

uint64_t lamina_queue_first(const lamina_queue *queue, lamina_table_id table, uint64_t after,
                            uint64_t before) {
    uint64_t until = number_of(table, before);
    uint64_t least = lm_signal_least_within(queue->fd, LM_RETRYING, number_of(table, after) + 1, until);
    return least == UINT64_MAX ? 0 : before - (until - least);
}
