#include "database/crew.h"

#include "base/thread.h"

/* Other processes can keep making work for a holder that is closing. */
enum { MAX_TURNS_AFTER_DISMISSAL = 256 };

void lm_crew_init(lm_crew *crew, struct lm_engine *engine) {
    crew->engine = engine;
    lm_mutex_init(&crew->lock);
    pthread_cond_init(&crew->called, NULL);
    pthread_cond_init(&crew->progressed, NULL);
    crew->last_turn = UINT64_MAX;
}

static bool is_dismissed(const lm_crew *crew) {
    return crew->last_turn != UINT64_MAX;
}

void lm_crew_dismiss(lm_crew *crew) {
    lm_lock(&crew->lock);
    crew->last_turn = crew->turns + MAX_TURNS_AFTER_DISMISSAL;
    pthread_cond_broadcast(&crew->called);
    lm_unlock(&crew->lock);
    for (size_t i = 0; i < crew->count; i++) pthread_join(crew->members[i].thread, NULL);
    lm_lock(&crew->lock);
    crew->last_turn = 0;
    crew->due.count = 0;
    pthread_cond_broadcast(&crew->progressed);
    lm_unlock(&crew->lock);
}

void lm_crew_free(lm_crew *crew) {
    free(crew->due.items);
    pthread_cond_destroy(&crew->called);
    pthread_cond_destroy(&crew->progressed);
    lm_mutex_destroy(&crew->lock);
}

static bool is_due(const lm_crew *crew, lamina_table_id table) {
    for (size_t i = 0; i < crew->due.count; i++) {
        if (crew->due.items[i] == table) return true;
    }
    return false;
}

/* Those that work on the table; for 0, the idle ones. */
static size_t count_members(const lm_crew *crew, lamina_table_id table) {
    size_t count = 0;
    for (size_t i = 0; i < crew->count; i++) count += crew->members[i].table == table;
    return count;
}

/* Ends the member's turn, and waits for its next table. False if it is to end instead. */
static bool next_turn(lm_crew *crew, lm_crew_member *member) {
    lm_lock(&crew->lock);
    member->table = 0;
    pthread_cond_broadcast(&crew->progressed);
    while (crew->due.count == 0 && !is_dismissed(crew)) lm_wait(&crew->called, &crew->lock);
    bool has_turn = crew->due.count > 0 && crew->turns < crew->last_turn;
    if (has_turn) {
        crew->turns++;
        member->table = crew->due.items[0];
        memmove(crew->due.items, crew->due.items + 1, --crew->due.count * sizeof *crew->due.items);
    }
    lm_unlock(&crew->lock);
    return has_turn;
}

static void *work(void *argument) {
    lm_crew_member *member = argument;
    lm_crew *crew = member->crew;
    while (next_turn(crew, member)) atomic_load (&crew->take_turn)(crew->engine, member->table);
    return NULL;
}

static bool hire(lm_crew *crew, lamina_status *status) {
    lm_crew_member *member = &crew->members[crew->count];
    member->crew = crew;
    if (!lm_thread_start(&member->thread, "lamina-merge", work, member, status)) return false;
    crew->count++;
    return true;
}

static bool add_due(lm_crew *crew, lamina_table_id table, lamina_status *status) {
    if (crew->turns >= crew->last_turn || is_due(crew, table)) return true;
    bool hires = !is_dismissed(crew) && crew->count < LM_CREW_SIZE && count_members(crew, 0) == 0;
    if (hires && !hire(crew, status) && crew->count == 0) return false;
    pthread_cond_signal(&crew->called);
    return LM_PUSH(&crew->due, table, status);
}

bool lm_crew_call(lm_crew *crew, lamina_table_id table, lamina_status *status) {
    if (atomic_load(&crew->take_turn) == NULL) return true;
    lm_lock(&crew->lock);
    bool ok = add_due(crew, table, status);
    lm_unlock(&crew->lock);
    return ok;
}

void lm_crew_await(lm_crew *crew, lamina_table_id table, unsigned turns) {
    lm_lock(&crew->lock);
    const uint64_t last_turn = crew->turns + turns;
    while (crew->turns <= last_turn && (is_due(crew, table) || count_members(crew, table) > 0))
        lm_wait(&crew->progressed, &crew->lock);
    lm_unlock(&crew->lock);
}
