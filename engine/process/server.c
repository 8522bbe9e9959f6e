#include "process/server.h"

#include "base/fault.h"
#include "base/thread.h"
#include "process/shipping.h"
#include "process/upkeep.h"
#include "store/signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_LINES = 1024, BEAT_MS = 100, REPLY_PATIENCE_MS = 5000, ACCEPT_PAUSE_MICROSECONDS = 1000 };

typedef struct {
    lm_session session;
    pthread_t thread;
    atomic_bool ended;
} worker;

struct lm_server {
    lamina_db db; /* Without a reference on the engine. */
    int listener;
    int stop_event;
    pthread_t thread;
    LM_LIST(worker *) workers;
};

/* ---- A line ------------------------------------------------------------------------------------------ */

/* A holder that is closing or exiting gives no reply, so that the caller goes on to the next. */
static bool reply(lm_session *session, bool ok, const lm_buffer *result, const lamina_status *status) {
    lm_line *line = &session->line;
    lamina_status ignored;
    if (line->state != LM_LINE_OPEN || (!ok && status->code == LAMINA_CLOSED) || result->failed) return false;
    lm_fault_point("call.served");
    lm_buffer *frame = lm_frame_start(line, LM_FRAME_REPLY);
    lm_put_byte(frame, ok ? LAMINA_OK : status->code);
    lm_put_text(frame, ok ? NULL : status->message);
    if (ok) lm_put(frame, result->data, result->size);
    pthread_mutex_lock(&session->lock);
    line->patience_ms = REPLY_PATIENCE_MS;
    bool sent = lm_frame_end(line, &ignored) && lm_line_flush(line, &ignored);
    line->patience_ms = LM_FOR_EVER;
    pthread_mutex_unlock(&session->lock);
    return sent;
}

/* Each of these is false if the line cannot go on, as after a call that was not read to its end. */
static bool serve_commit(lm_session *session, lm_buffer *result) {
    lamina_status status;
    lm_origin origin = {.permit = session->line.permit};
    lamina_txn *txn = NULL;
    lamina_commit_info info = {0};
    bool received = lm_receive_commit(session->db->engine, &session->line, &origin, &txn, &status);
    bool ok = received && lm_commit(txn, lm_commit_in_holder, &info, &status);
    if (txn != NULL) lm_txn_end(txn);
    lm_put_commit_info(result, &info);
    bool replied = reply(session, ok, result, &status);
    if (ok) lm_merge_after_commit(txn, &info);
    lamina_txn_close(txn);
    return received && replied;
}

static bool serve_upkeep(lm_session *session, lm_buffer *result) {
    lamina_status status;
    bool received = false;
    bool ok = lm_upkeep_serve(session->db, &session->line, &received, result, &status);
    return reply(session, ok, result, &status) && received;
}

void lm_session_serve(lm_session *session) {
    lamina_status ignored;
    lm_buffer result = {0};
    uint8_t kind = 0;
    for (bool goes_on = true; goes_on && lm_frame_peek(&session->line, &kind, &ignored);) {
        atomic_store(&session->busy, true);
        lm_buffer_clear(&result);
        goes_on = kind == LM_FRAME_UPKEEP ? serve_upkeep(session, &result) : serve_commit(session, &result);
        atomic_store(&session->busy, false);
    }
    lm_buffer_free(&result);
}

/* ---- The records of callers -------------------------------------------------------------------------- */

typedef struct {
    int signals;
    lm_store_batch batch;
} sweep;

static lm_step sweep_caller(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    sweep *self = context;
    uint64_t caller = lm_key_number(key, 0) % (UINT64_C(1) << LM_SHORT_SIGNAL_BITS);
    if (!lm_signal_raised(self->signals, LM_CALLER, caller))
        lm_store_batch_delete(&self->batch, lm_key_of(key));
    return LM_CONTINUE;
}

/* It asks through a descriptor of its own, which also sees the callers that this process had as a follower.
 * What it fails to delete is left to the next sweep. */
static void sweep_callers(lm_engine *engine) {
    lm_store *store = engine->catalog.env.store;
    const lm_range records = {.prefix = LM_KEY(LM_KEY_CALLER)};
    lamina_status ignored;
    sweep self = {.signals = -1};
    if (lm_signals_open(engine->directory.root.text, false, &self.signals, &ignored) &&
        lm_store_visit(store, &records, sweep_caller, &self, &ignored)) {
        lm_store_write(store, &self.batch, &ignored);
    }
    lm_store_batch_free(&self.batch);
    lm_close_unshared(&self.signals);
}

/* ---- The threads ------------------------------------------------------------------------------------- */

static void *work(void *argument) {
    worker *self = argument;
    lm_session *session = &self->session;
    lamina_status status;
    if (lm_line_take_greeting(&session->line, &status)) {
        lm_session_serve(session);
    } else {
        reply(session, false, &(lm_buffer){0}, &status);
    }
    pthread_mutex_lock(&session->lock);
    lm_line_close(&session->line);
    pthread_mutex_unlock(&session->lock);
    sweep_callers(session->db->engine);
    atomic_store(&self->ended, true);
    return NULL;
}

static void free_worker(worker *self) {
    lm_line_close(&self->session.line);
    pthread_mutex_destroy(&self->session.lock);
    free(self);
}

static bool accept_line(lm_server *server) {
    lamina_status ignored;
    worker *made = NULL;
    if (server->workers.count == MAX_LINES || !LM_RESERVE(&server->workers, 1, &ignored) ||
        !LM_NEW(made, 1, &ignored)) {
        return false;
    }
    made->session.db = &server->db;
    made->session.line = LM_NO_LINE;
    made->session.line.patience_ms = LM_FOR_EVER;
    pthread_mutex_init(&made->session.lock, NULL);
    if (!lm_line_accept(server->listener, &made->session.line) ||
        !lm_thread_start(&made->thread, "lamina-line", work, made, &ignored)) {
        free_worker(made);
        return false;
    }
    server->workers.items[server->workers.count++] = made;
    return true;
}

/* Shows the callers that wait that this process runs, and frees the workers that have ended. */
static void tend_workers(lm_server *server) {
    for (size_t i = server->workers.count; i-- > 0;) {
        worker *each = server->workers.items[i];
        if (atomic_load(&each->ended)) {
            pthread_join(each->thread, NULL);
            free_worker(each);
            server->workers.items[i] = server->workers.items[--server->workers.count];
        } else if (atomic_load(&each->session.busy) && pthread_mutex_trylock(&each->session.lock) == 0) {
            lm_line_beat(&each->session.line);
            pthread_mutex_unlock(&each->session.lock);
        }
    }
}

static void end_workers(lm_server *server) {
    for (size_t i = 0; i < server->workers.count; i++) {
        lm_session *session = &server->workers.items[i]->session;
        pthread_mutex_lock(&session->lock);
        if (session->line.fd >= 0) shutdown(session->line.fd, SHUT_RD);
        pthread_mutex_unlock(&session->lock);
    }
    for (tend_workers(server); server->workers.count > 0; tend_workers(server))
        usleep(ACCEPT_PAUSE_MICROSECONDS);
}

static void *accept_lines(void *argument) {
    lm_server *server = argument;
    struct pollfd watched[] = {{server->stop_event, POLLIN, 0}, {server->listener, POLLIN, 0}};
    while (watched[0].revents == 0) {
        if (watched[1].revents != 0 && !accept_line(server)) usleep(ACCEPT_PAUSE_MICROSECONDS);
        tend_workers(server);
        poll(watched, LM_LENGTH(watched), server->workers.count == 0 ? -1 : BEAT_MS);
    }
    lm_stop_listening(server->db.engine->directory.root.text, &server->listener);
    end_workers(server);
    return NULL;
}

static void free_server(lm_server *server) {
    lm_stop_listening(server->db.engine->directory.root.text, &server->listener);
    if (server->stop_event >= 0) close(server->stop_event);
    free(server->workers.items);
    free(server);
}

bool lm_server_start(lm_engine *engine, lm_server **server, lamina_status *status) {
    lm_server *made = NULL;
    sweep_callers(engine);
    if (!LM_NEW(made, 1, status)) return false;
    made->db.engine = engine;
    made->listener = -1;
    made->stop_event = eventfd(0, EFD_CLOEXEC);
    if ((made->stop_event >= 0 || lm_fail_errno(status, "other processes cannot write")) &&
        lm_listen(engine->directory.root.text, &made->listener, status) &&
        lm_thread_start(&made->thread, "lamina-socket", accept_lines, made, status)) {
        *server = made;
        return true;
    }
    free_server(made);
    return false;
}

void lm_server_stop(lm_server *server) {
    if (server == NULL) return;
    atomic_store(&server->db.interrupted, true);
    eventfd_write(server->stop_event, 1);
    pthread_join(server->thread, NULL);
    free_server(server);
}
