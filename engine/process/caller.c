/* Making a call happen once, whatever becomes of the holder.
 *
 * When no reply comes, the caller tries to take its permit back. If it gets it, the call has not happened and
 * never will. If not, it reads the store's files, and so learns what the holder wrote:
 *
 *   the holder is     the call is in the store     it is not
 *   gone              done                         make it again, to the next holder
 *   silent            done                         wait: the holder has stopped just before writing it */
#include "base/clock.h"
#include "base/fault.h"
#include "database/permit.h"
#include "process/exchange.h"
#include "store/journal.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

/* Even without a busy timeout, a holder needs a moment to answer, or to start or finish holding. */
enum { LEAST_PATIENCE_MS = 1000, PAUSE_MICROSECONDS = 2000 };

/* A line that lasted this long was to a holder at work, and its successor gets the whole patience again. */
enum { LIVELY_MICROSECONDS = 200000 };

/* ---- Callers ----------------------------------------------------------------------------------------- */

void lm_caller_free(lm_engine *engine, lm_caller *caller) {
    lm_signal_lower(engine->directory.signals_fd, LM_CALLER, caller->id);
    lm_line_close(&caller->line);
    free(caller);
}

static bool borrow_caller(lm_engine *engine, lm_caller **caller, lamina_status *status) {
    lm_exchange *exchange = engine->exchange;
    pthread_mutex_lock(&exchange->lock);
    *caller = exchange->idle_callers;
    if (*caller != NULL) exchange->idle_callers = (*caller)->next;
    pthread_mutex_unlock(&exchange->lock);
    if (*caller != NULL) return true;

    uint64_t id = 0;
    if (getrandom(&id, sizeof id, 0) != sizeof id) return lm_fail_errno(status, "cannot choose an id");
    if (!LM_NEW(*caller, 1, status)) return false;
    **caller = (lm_caller){.line = LM_NO_LINE, .id = id >> (64 - LM_SHORT_SIGNAL_BITS)};
    if (lm_signal_raise(engine->directory.signals_fd, LM_CALLER, (*caller)->id, status)) return true;
    free(*caller);
    return false;
}

static void return_caller(lm_engine *engine, lm_caller *caller) {
    lm_exchange *exchange = engine->exchange;
    pthread_mutex_lock(&exchange->lock);
    caller->next = exchange->idle_callers;
    exchange->idle_callers = caller;
    pthread_mutex_unlock(&exchange->lock);
}

/* ---- One attempt ------------------------------------------------------------------------------------- */

typedef enum {
    DONE,
    FAILED,   /* It has not happened, unless the code is IO. */
    NO_HOLDER /* It has not happened, and is to be made again. */
} attempt_outcome;

/* False if there is no reply; otherwise `*outcome` is what it says. */
static bool take_reply(lm_caller *caller, const lm_call *call, attempt_outcome *outcome,
                       lamina_status *status) {
    lm_parser reply;
    if (!lm_frame_take(&caller->line, LM_FRAME_REPLY, &reply, status)) return false;
    uint8_t code = lm_take_byte(&reply);
    const char *message = lm_take_text(&reply);
    if (code == LAMINA_OK) {
        *outcome = DONE;
        return call->take(call->context, caller, &reply, status) && lm_frame_done(&reply, status);
    }
    *outcome = FAILED;
    if (message == NULL || code > LAMINA_UNJUDGED) lm_reject(&reply);
    if (!lm_frame_done(&reply, status)) return false;
    lm_status_set(status, code, "%s", message);
    return true;
}

static bool look_in_store(lm_engine *engine, lm_caller *caller, const lm_call *call, bool *happened,
                          lamina_status *status) {
    lm_lock(&engine->commit_lock);
    bool ok = lm_engine_follow_locked(engine, LM_AS_WRITTEN, status);
    lm_unlock(&engine->commit_lock);
    if (!ok || !call->find(call->context, caller, happened, status)) return false;
    if (*happened) lm_journal_raise_alarm(engine->directory.root.text);
    return true;
}

static attempt_outcome leave_in_doubt(lamina_status *status) {
    lm_status_prefix(status, "the holder gave no reply, so the change may or may not have been made");
    status->code = LAMINA_IO;
    return FAILED;
}

/* The holder has taken the permit. */
static attempt_outcome resolve(lm_engine *engine, lm_caller *caller, const lm_call *call,
                               lamina_status *status) {
    lm_line *line = &caller->line;
    for (attempt_outcome outcome = FAILED;;) {
        bool happened = false;
        bool is_silent = line->state == LM_LINE_STALLED;
        if (!look_in_store(engine, caller, call, &happened, status)) return leave_in_doubt(status);
        if (happened || !is_silent) return happened ? DONE : NO_HOLDER;
        if (call->stop != NULL && atomic_load(call->stop)) return leave_in_doubt(status);
        line->state = LM_LINE_OPEN;
        if (take_reply(caller, call, &outcome, status)) return outcome;
    }
}

static attempt_outcome attempt(lm_engine *engine, lm_caller *caller, const lm_call *call,
                               lamina_status *status) {
    lm_line *line = &caller->line;
    attempt_outcome outcome = FAILED;
    if (line->fd < 0 && !lm_line_connect(engine->directory.root.text, line, status)) {
        outcome = line->state == LM_LINE_OPEN ? FAILED : NO_HOLDER;
        lm_line_close(line);
        return outcome;
    }
    lm_permit_give(line->permit);
    bool sent = call->put(call->context, caller, status) && lm_line_flush(line, status);
    lm_fault_point("call.sent");
    /* A holder that refuses a call part of the way through says why, and hangs up. */
    if ((sent || line->state == LM_LINE_ENDED) && take_reply(caller, call, &outcome, status)) {
        if (!sent) lm_line_close(line);
        return outcome;
    }
    if (!lm_permit_take(line->permit) && call->find != NULL) {
        outcome = resolve(engine, caller, call, status);
    } else {
        outcome = line->state == LM_LINE_OPEN ? FAILED : NO_HOLDER;
    }
    lm_line_close(line);
    return outcome;
}

/* ---- The call ---------------------------------------------------------------------------------------- */

static lm_call_outcome explain_failure_to_hold(const char *root, lamina_status *status) {
    if (eaccess(root, W_OK) != 0 && (errno == EACCES || errno == EROFS))
        lm_status_set(status, LAMINA_READ_ONLY, "only those who may write to '%s' can change it", root);
    return LM_CALL_FAILED;
}

static lm_call_outcome persist(lm_engine *engine, lm_caller *caller, const lm_call *call,
                               lamina_status *status) {
    lm_line *line = &caller->line;
    line->patience_ms = call->patience_ms < LEAST_PATIENCE_MS ? LEAST_PATIENCE_MS : call->patience_ms;
    line->stop = call->stop;
    for (int64_t troubled_since = lm_clock_coarse();;) {
        const int64_t started = lm_clock_coarse();
        line->has_stalled = false;
        attempt_outcome outcome = attempt(engine, caller, call, status);
        if (outcome != NO_HOLDER) return outcome == DONE ? LM_CALL_DONE : LM_CALL_FAILED;
        const lamina_status cause = *status;
        const int64_t now = lm_clock_coarse();
        if (!line->has_stalled && now - started > LIVELY_MICROSECONDS) troubled_since = now;

        if (engine->exchange->hold(engine, status)) return LM_CALL_IS_OURS;
        if (status->code != LAMINA_LOCKED)
            return explain_failure_to_hold(engine->directory.root.text, status);
        bool stopped = call->stop != NULL && atomic_load(call->stop);
        if (stopped || (now - troubled_since) / 1000 >= line->patience_ms) {
            const lamina_status held = *status;
            lm_status_set(status, stopped ? LAMINA_CLOSED : LAMINA_LOCKED,
                          "%.700s, which does not answer%s%.200s", held.message,
                          cause.code == LAMINA_IO ? ": " : "", cause.code == LAMINA_IO ? cause.message : "");
            return LM_CALL_FAILED;
        }
        usleep(PAUSE_MICROSECONDS);
    }
}

lm_call_outcome lm_call_holder(lm_engine *engine, const lm_call *call, lamina_status *status) {
    lm_caller *caller = NULL;
    if (lm_engine_holds(engine)) return LM_CALL_IS_OURS;
    if (!borrow_caller(engine, &caller, status)) return LM_CALL_FAILED;
    lm_call_outcome outcome = persist(engine, caller, call, status);
    /* After a doubtful call, its record could be taken for that of the next. */
    if (outcome == LM_CALL_IS_OURS || (outcome == LM_CALL_FAILED && status->code == LAMINA_IO)) {
        lm_caller_free(engine, caller);
    } else {
        return_caller(engine, caller);
    }
    return outcome;
}
