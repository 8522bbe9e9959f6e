/* One thread accepts connections, and gives each a thread of its own, so that neither a slow caller nor a
 * long request holds up another. Once a request is whole, a new Lua state answers it with
 * lamina.requests.serve.
 *
 * Only the accepting thread fills and empties slots, and closes their sockets. */
#include "server.h"

#include "lamina_private.h"
#include "socket.h"
#include "thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_CALLERS = 64,
    /* When all slots are taken, a caller that keeps its thread waiting this long is cut off. */
    GRACE_MS = 250,
    CROWDED_POLL_MS = 20
};

typedef enum { EMPTY, WAITING, WORKING, ENDED } slot_state;

typedef struct {
    lb_server *server;
    pthread_t thread;
    int socket;
    _Atomic slot_state state;
    _Atomic int64_t waiting_since_ms;
    lb_message request;
} slot;

struct lb_server {
    lamina_db *db;
    char *path;
    char *module_path;
    char *policy_path;
    int directory;
    int listener;
    int bell; /* Wakes the accepting thread. */
    pthread_t thread;
    bool running;
    atomic_bool stop;
    slot slots[MAX_CALLERS];
};

static int64_t monotonic_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* ---- A caller's thread ------------------------------------------------------------------------- */

static void begin_waiting(slot *caller) {
    caller->waiting_since_ms = monotonic_ms();
    caller->state = WAITING;
}

static int is_stopping(lua_State *L) {
    lb_server *server = lua_touserdata(L, lua_upvalueindex(1));
    lua_pushboolean(L, server->stop);
    return 1;
}

static int close_stream(lua_State *L) {
    luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

/* Only a regular file is taken, because reading anything else could wait for ever. */
static void push_file(lua_State *L, lb_message *request) {
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
    stream->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    struct stat facts;
    bool regular = request->file != LB_NO_FILE && fstat(request->file, &facts) == 0 && S_ISREG(facts.st_mode);
    stream->f = regular ? fdopen(request->file, "rb") : NULL;
    if (stream->f == NULL) {
        lua_pop(L, 1);
        lua_pushnil(L);
        return;
    }
    stream->closef = close_stream;
    request->file = LB_NO_FILE;
}

/* Returns the reply. */
static int run_request(lua_State *L) {
    slot *caller = lua_touserdata(L, 1);
    lb_server *server = caller->server;
    lb_load_module(L, server->module_path, "lamina.requests.serve", &server->stop);
    lb_push_lent_db(L, server->db);
    lua_pushstring(L, server->path);
    lua_pushstring(L, server->policy_path);
    lua_pushlightuserdata(L, server);
    lua_pushcclosure(L, is_stopping, 1);
    lua_pushlstring(L, caller->request.bytes, caller->request.size);
    push_file(L, &caller->request);
    lua_call(L, 6, 1);
    return 1;
}

static void answer(slot *caller) {
    lua_State *L = luaL_newstate();
    if (L == NULL) return;
    lua_pushcfunction(L, run_request);
    lua_pushlightuserdata(L, caller);
    /* If Lua itself fails, its message is the reply, which the caller shows as it is. */
    lua_pcall(L, 1, 1, 0);
    if (lua_type(L, -1) == LUA_TSTRING) {
        size_t size = 0;
        const char *reply = lua_tolstring(L, -1, &size);
        /* In this order, either the stop is seen here, or the stopping thread sees the wait and ends it. */
        begin_waiting(caller);
        lb_socket_send(caller->socket, reply, size, LB_NO_FILE, caller->server->stop ? MSG_DONTWAIT : 0);
    }
    lua_close(L);
}

static void *serve_caller(void *argument) {
    slot *caller = argument;
    if (lb_socket_send(caller->socket, LB_GREETING, strlen(LB_GREETING), LB_NO_FILE, 0) &&
        lb_socket_receive(caller->socket, LB_MAX_REQUEST_BYTES, &caller->request)) {
        caller->state = WORKING;
        if (!caller->server->stop) answer(caller);
    }
    lb_message_free(&caller->request);
    caller->state = ENDED;
    eventfd_write(caller->server->bell, 1);
    return NULL;
}

/* ---- The accepting thread ---------------------------------------------------------------------- */

static void empty_slot(slot *caller) {
    pthread_join(caller->thread, NULL);
    shutdown(caller->socket, SHUT_RDWR); /* A forked child may have the descriptor too. */
    close(caller->socket);
    caller->state = EMPTY;
}

/* Returns NULL if all are taken, and then makes room for the next try. */
static slot *find_empty_slot(lb_server *server) {
    slot *found = NULL;
    for (slot *each = server->slots; each < server->slots + MAX_CALLERS; each++) {
        if (each->state == ENDED) empty_slot(each);
        if (each->state == EMPTY) found = each;
    }
    for (slot *each = server->slots; found == NULL && each < server->slots + MAX_CALLERS; each++) {
        bool stalls = each->state == WAITING && monotonic_ms() - each->waiting_since_ms > GRACE_MS;
        if (stalls) shutdown(each->socket, SHUT_RDWR);
    }
    return found;
}

static bool admit(lb_server *server, slot *caller) {
    caller->socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (caller->socket < 0) return false;
    caller->server = server;
    caller->request = (lb_message){.file = LB_NO_FILE};
    begin_waiting(caller);
    if (pthread_create(&caller->thread, NULL, serve_caller, caller) == 0) return true;
    close(caller->socket);
    caller->state = EMPTY;
    return false;
}

static void *accept_callers(void *argument) {
    lb_server *server = argument;
    bool exhausted = false; /* Of descriptors or threads, which only time can mend. */
    while (!server->stop) {
        slot *vacant = find_empty_slot(server);
        bool accepts = vacant != NULL && !exhausted;
        struct pollfd watched[] = {{server->bell, POLLIN, 0}, {accepts ? server->listener : -1, POLLIN, 0}};
        poll(watched, 2, accepts ? -1 : CROWDED_POLL_MS);
        eventfd_t rings = 0;
        eventfd_read(server->bell, &rings);
        exhausted = accepts && watched[1].revents != 0 && !admit(server, vacant);
    }
    for (slot *each = server->slots; each < server->slots + MAX_CALLERS; each++) {
        if (each->state == WAITING) shutdown(each->socket, SHUT_RDWR);
    }
    for (slot *each = server->slots; each < server->slots + MAX_CALLERS; each++) {
        if (each->state != EMPTY) empty_slot(each);
    }
    return NULL;
}

/* ---- Starting and stopping --------------------------------------------------------------------- */

static bool open_descriptors(lb_server *server) {
    server->directory = open(server->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (server->directory < 0) return false;
    server->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->bell < 0) return false;
    server->listener = lb_socket_listen(server->directory);
    return server->listener >= 0;
}

static bool start_thread(lb_server *server) {
    errno = lb_start_thread(&server->thread, "lamina-requests", accept_callers, server);
    server->running = errno == 0;
    return server->running;
}

lb_server *lb_server_start(lamina_db *db, const lb_server_options *options, lamina_status *status) {
    lb_server *server = calloc(1, sizeof *server);
    if (server != NULL) {
        server->directory = server->listener = server->bell = -1;
        server->path = strdup(options->path);
        server->module_path = strdup(options->module_path);
        server->policy_path = strdup(options->policy_path);
        if (server->path != NULL && server->module_path != NULL && server->policy_path != NULL &&
            lamina_share(db, &server->db, status) == LAMINA_OK && open_descriptors(server) &&
            start_thread(server)) {
            return server;
        }
    }
    status->code = LAMINA_IO;
    snprintf(status->message, sizeof status->message, "cannot take requests from other processes: %s",
             strerror(errno));
    lb_server_free(server);
    return NULL;
}

void lb_server_stop(lb_server *server) {
    if (!server->running) return;
    server->running = false;
    unlinkat(server->directory, LB_SOCKET_NAME, 0);
    server->stop = true;
    lamina_interrupt(server->db);
    eventfd_write(server->bell, 1);
    pthread_join(server->thread, NULL);
}

void lb_server_free(lb_server *server) {
    if (server == NULL) return;
    lb_server_stop(server);
    if (server->listener >= 0) close(server->listener);
    if (server->bell >= 0) close(server->bell);
    if (server->directory >= 0) close(server->directory);
    lamina_close(server->db);
    free(server->path);
    free(server->module_path);
    free(server->policy_path);
    free(server);
}
