#include "process/exchange.h"

#include "lamina_private.h"
#include "process/server.h"

static void end_exchange(lm_engine *engine) {
    lm_exchange *exchange = engine->exchange;
    lm_server_stop(exchange->server);
    while (exchange->idle_callers != NULL) {
        lm_caller *caller = exchange->idle_callers;
        exchange->idle_callers = caller->next;
        lm_caller_free(engine, caller);
    }
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

/* A holder without a socket still serves its own process, and its statistics say what is wrong. */
static void serve_if_holder(lm_engine *engine) {
    lm_exchange *exchange = engine->exchange;
    lm_assert_held(&engine->commit_lock);
    if (lm_engine_holds(engine) && exchange->server == NULL && exchange->serving_problem.code == LAMINA_OK)
        lm_server_start(engine, &exchange->server, &exchange->serving_problem);
}

bool lm_exchange_hold(lm_engine *engine, lamina_status *status) {
    lm_lock(&engine->commit_lock);
    bool ok = lm_engine_take_over(engine, status);
    serve_if_holder(engine);
    lm_unlock(&engine->commit_lock);
    return ok;
}

bool lm_exchange_join(lm_engine *engine, bool tries_to_hold, lamina_status *status) {
    lm_lock(&engine->commit_lock);
    if (engine->exchange == NULL && LM_NEW(engine->exchange, 1, status)) {
        pthread_mutex_init(&engine->exchange->lock, NULL);
        engine->exchange->hold = lm_exchange_hold;
        engine->end_exchange = end_exchange;
    }
    bool ok = engine->exchange != NULL;
    if (ok) serve_if_holder(engine);
    lm_unlock(&engine->commit_lock);
    return ok && (!tries_to_hold || lm_exchange_hold(engine, status) || status->code == LAMINA_LOCKED);
}

bool lamina_holds(const lamina_db *db) {
    return !lm_engine_inherited(db->engine) && lm_engine_holds(db->engine);
}

const char *lamina_serving_problem(const lamina_db *db) {
    lm_engine *engine = db->engine;
    if (lm_engine_inherited(engine)) return NULL;
    lm_lock(&engine->commit_lock);
    const lamina_status *problem = engine->exchange == NULL ? NULL : &engine->exchange->serving_problem;
    const char *message = problem == NULL || problem->code == LAMINA_OK ? NULL : problem->message;
    lm_unlock(&engine->commit_lock);
    return message;
}
