/* Each engine has at most one worker: a thread with a Lua state of its own, which sleeps, runs a round of
 * lamina.policy.rounds, and sleeps again. Every state that opens the engine holds a share of it, and the
 * last to let go ends it.
 *
 * `workers_lock` guards the list and each worker's `shares` and `joined`. No worker takes it, so it can be
 * held while one is joined. A worker's own lock guards its sleep, its counts and its report. */
#include "background.h"

#include "lamina_private.h"
#include "thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SHARE "lamina.core.background"

enum { STEPS_PER_HOOK = 1000, NANOSECONDS = 1000000000, MAX_REPORT_BYTES = 16 * 1024 };

static const double MIN_INTERVAL_SECONDS = 0.001;
static const double MAX_INTERVAL_SECONDS = 1e9;

typedef struct worker {
    struct worker *next;
    size_t shares;
    bool joined;
    pid_t process; /* A forked child has none of the threads, and leaves its parent's workers alone. */

    lamina_db *db;
    double interval;
    char *module_path;
    char *policy_path;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* `stop` or `hastened` is set, or a round has ended. */
    bool hastened;
    atomic_bool stop;
    uint64_t rounds_begun;
    uint64_t rounds_ended;
    size_t report_size;
    char report[MAX_REPORT_BYTES]; /* Messages, each ended by a zero byte. */
} worker;

static pthread_mutex_t workers_lock = PTHREAD_MUTEX_INITIALIZER;
static worker *workers;

static bool exit_is_handled; /* Under `workers_lock`. */
static pthread_once_t fork_handler_once = PTHREAD_ONCE_INIT;

/* ---- The thread -------------------------------------------------------------------------------- */

static worker **worker_slot(lua_State *L) {
    return lua_getextraspace(L);
}

static void raise_if_stopped(lua_State *L, lua_Debug *event) {
    (void)event;
    if (!atomic_load(&(*worker_slot(L))->stop)) return;
    lua_sethook(L, raise_if_stopped, LUA_MASKCOUNT, 1); /* So that no pcall carries on. */
    luaL_error(L, "the database is closing");
}

/* Returns the function that runs a round. */
static int load_rounds(lua_State *L) {
    worker *self = *worker_slot(L);
    lb_load_module(L, self->module_path, "lamina.policy.rounds", &self->stop);
    lb_push_lent_db(L, self->db);
    lua_pushstring(L, self->policy_path);
    lua_call(L, 2, 1);
    return 1;
}

/* Returns the round's report. Everything is loaded by the first round, so a short program pays nothing. */
static int run_round(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, worker_slot(L)) == LUA_TNIL) {
        load_rounds(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, worker_slot(L));
    }
    lua_call(L, 0, 1);
    return 1;
}

static int error_to_text(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    return 1;
}

static void set_report(worker *self, const char *report, size_t size) {
    if (size > MAX_REPORT_BYTES) size = MAX_REPORT_BYTES;
    pthread_mutex_lock(&self->lock);
    memcpy(self->report, report, size);
    if (size > 0) self->report[size - 1] = '\0';
    self->report_size = size;
    pthread_mutex_unlock(&self->lock);
}

/* Ends the round, if one has begun, and begins the next. Returns false instead if the worker is to stop. */
static bool sleep_until_next_round(worker *self) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)(self->interval * NANOSECONDS);
    deadline.tv_sec += nanoseconds / NANOSECONDS;
    deadline.tv_nsec = nanoseconds % NANOSECONDS;

    pthread_mutex_lock(&self->lock);
    self->rounds_ended = self->rounds_begun;
    pthread_cond_broadcast(&self->changed);
    int timed_out = 0;
    while (!atomic_load(&self->stop) && !self->hastened && !timed_out)
        timed_out = pthread_cond_timedwait(&self->changed, &self->lock, &deadline);
    self->hastened = false;
    bool goes_on = !atomic_load(&self->stop);
    if (goes_on) self->rounds_begun++;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static void *work(void *argument) {
    static const char NO_MEMORY[] = "the background thread is out of memory";
    worker *self = argument;
    lua_State *L = luaL_newstate();
    if (L == NULL) {
        set_report(self, NO_MEMORY, sizeof NO_MEMORY);
        return NULL;
    }
    *worker_slot(L) = self;
    lua_sethook(L, raise_if_stopped, LUA_MASKCOUNT, STEPS_PER_HOOK);
    while (sleep_until_next_round(self)) {
        lua_settop(L, 0);
        lua_pushcfunction(L, error_to_text);
        lua_pushcfunction(L, run_round);
        bool failed = lua_pcall(L, 0, 1, 1) != LUA_OK;
        size_t size = 0;
        const char *report = lua_tolstring(L, -1, &size);
        if (report != NULL) set_report(self, report, failed ? size + 1 : size);
    }
    lua_sethook(L, NULL, 0, 0);
    lua_close(L);
    return NULL;
}

/* ---- Starting and stopping: under `workers_lock` ----------------------------------------------- */

static void free_worker(worker *self) {
    lamina_close(self->db);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->module_path);
    free(self->policy_path);
    free(self);
}

static worker *start_worker(lamina_db *db, double interval, const char *module_path, const char *policy_path,
                            lamina_status *status) {
    static const lamina_status NO_RESOURCES = {LAMINA_LIMIT, "cannot start the background thread"};
    *status = NO_RESOURCES;
    worker *self = calloc(1, sizeof *self);
    if (self == NULL) return NULL;

    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&self->lock, NULL);
    self->interval = interval;
    self->process = getpid();
    self->module_path = strdup(module_path);
    self->policy_path = strdup(policy_path);

    if (self->module_path != NULL && self->policy_path != NULL &&
        lamina_share(db, &self->db, status) == LAMINA_OK) {
        lamina_mark_upkeep(self->db);
        if (lb_start_thread(&self->thread, "lamina-policies", work, self) == 0) {
            self->next = workers;
            workers = self;
            return self;
        }
        *status = NO_RESOURCES;
    }
    free_worker(self);
    return NULL;
}

static worker *find_worker(const lamina_db *db) {
    worker *found = workers;
    while (found != NULL && lamina_engine_id(found->db) != lamina_engine_id(db)) found = found->next;
    return found;
}

static void join_worker(worker *self) {
    if (self->joined) return;
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->stop, true);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    lamina_interrupt(self->db);
    pthread_join(self->thread, NULL);
    self->joined = true;
}

/* ---- Shares ------------------------------------------------------------------------------------ */

static void join_all_at_exit(void) {
    pthread_mutex_lock(&workers_lock);
    for (worker *each = workers; each != NULL; each = each->next) join_worker(each);
    pthread_mutex_unlock(&workers_lock);
}

static void forget_workers(void) {
    pthread_mutex_init(&workers_lock, NULL);
    workers = NULL;
    exit_is_handled = false;
}

static void install_fork_handler(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

static void release_share(void *object) {
    worker *self = object;
    if (getpid() != self->process) return;
    pthread_mutex_lock(&workers_lock);
    bool last = --self->shares == 0;
    if (last) {
        join_worker(self);
        worker **link = &workers;
        while (*link != self) link = &(*link)->next;
        *link = self->next;
    }
    pthread_mutex_unlock(&workers_lock);
    if (last) free_worker(self);
}

/* background.start(db, interval, module_path, policy_path) */
static int background_start(lua_State *L) {
    double interval = luaL_checknumber(L, 2);
    const char *module_path = luaL_checkstring(L, 3);
    const char *policy_path = luaL_checkstring(L, 4);
    if (!(interval >= MIN_INTERVAL_SECONDS)) interval = MIN_INTERVAL_SECONDS;
    if (interval > MAX_INTERVAL_SECONDS) interval = MAX_INTERVAL_SECONDS;
    lb_check(L, 1, LB_DB);
    lb_handle *share = lb_new(L, SHARE, 1, release_share); /* Closing the database releases it too. */
    lamina_db *db = lb_check(L, 1, LB_DB);

    pthread_once(&fork_handler_once, install_fork_handler);
    lamina_status status;
    pthread_mutex_lock(&workers_lock);
    /* Exit handlers run last first. A database is open by now, so ours runs before the engine's. */
    if (!exit_is_handled) exit_is_handled = atexit(join_all_at_exit) == 0;
    worker *found = find_worker(db);
    if (found == NULL) found = start_worker(db, interval, module_path, policy_path, &status);
    if (found != NULL) found->shares++;
    pthread_mutex_unlock(&workers_lock);

    if (found == NULL) lb_raise_status(L, &status);
    share->object = found;
    return 1;
}

/* background.await_round(db) */
static int background_await_round(lua_State *L) {
    const lamina_db *db = lb_check(L, 1, LB_DB);
    pthread_mutex_lock(&workers_lock);
    worker *found = find_worker(db);
    if (found != NULL) found->shares++;
    pthread_mutex_unlock(&workers_lock);
    if (found == NULL) return 0;

    pthread_mutex_lock(&found->lock);
    uint64_t awaited = found->rounds_begun;
    while (found->rounds_ended < awaited) pthread_cond_wait(&found->changed, &found->lock);
    pthread_mutex_unlock(&found->lock);
    release_share(found);
    return 0;
}

/* share:hasten() */
static int share_hasten(lua_State *L) {
    worker *self = lb_check(L, 1, SHARE);
    if (getpid() != self->process) return 0;
    pthread_mutex_lock(&self->lock);
    self->hastened = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return 0;
}

/* share:report() */
static int share_report(lua_State *L) {
    worker *self = lb_check(L, 1, SHARE);
    if (getpid() != self->process) lb_raise(L, LAMINA_CLOSED, "a forked child has no background thread");
    char report[MAX_REPORT_BYTES];
    pthread_mutex_lock(&self->lock);
    size_t size = self->report_size;
    memcpy(report, self->report, size);
    pthread_mutex_unlock(&self->lock);
    lua_pushlstring(L, report, size);
    return 1;
}

void lb_push_background(lua_State *L) {
    static const luaL_Reg methods[] = {{"hasten", share_hasten}, {"report", share_report}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"start", background_start}, {"await_round", background_await_round}, {NULL, NULL}};
    lb_define(L, SHARE, "background thread", methods);
    luaL_newlib(L, functions);
}
