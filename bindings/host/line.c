/* A line: the caller's end of one connection to the holder of a database. */
#include "lua/core.h"
#include "lua/fields.h"
#include "socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE "lamina.core.line"

static void release_line(void *object) {
    int *socket = object;
    if (*socket >= 0) close(*socket);
    free(socket);
}

static int socket_of(lua_State *L) {
    return *(int *)lb_check(L, 1, LINE);
}

static int connect_to(const char *path) {
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return -1;
    int socket = lb_socket_connect(directory);
    int reason = errno;
    close(directory);
    errno = reason;
    return socket;
}

static int connect_line(lua_State *L) {
    const char *path = lb_to_text(L, 1, "the path");
    lb_handle *handle = lb_new(L, LINE, 0, release_line);
    int *socket = malloc(sizeof *socket);
    if (socket == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    handle->object = socket;
    *socket = connect_to(path);
    if (*socket >= 0) return 1;
    if (errno == EACCES) {
        lb_raise(L, LAMINA_READ_ONLY, "only those who may write to '%s' can send requests to its holder",
                 path);
    }
    if (errno != ENOENT && errno != ECONNREFUSED && errno != EAGAIN) {
        lb_raise(L, LAMINA_IO, "cannot reach the holder of '%s': %s", path, strerror(errno));
    }
    lua_pushnil(L);
    return 1;
}

/* A signal ends the wait early, so that the interpreter can act on Ctrl-C. */
static int line_wait(lua_State *L) {
    int milliseconds = (int)lb_to_integer(L, 2, "the wait");
    struct pollfd watched = {.fd = socket_of(L), .events = POLLIN};
    lua_pushboolean(L, poll(&watched, 1, milliseconds) > 0);
    return 1;
}

static int line_send(lua_State *L) {
    size_t size = 0;
    const char *bytes = luaL_checklstring(L, 2, &size);
    int file = lua_isnoneornil(L, 3) ? LB_NO_FILE : fileno(lb_to_file(L, 3));
    lua_pushboolean(L, lb_socket_send(socket_of(L), bytes, size, file, 0));
    return 1;
}

static int line_receive(lua_State *L) {
    lb_handle *guard = lb_new_guard(L);
    lb_message message;
    bool received = lb_socket_receive(socket_of(L), UINT32_MAX, &message);
    size_t size = message.size;
    guard->object = message.bytes;
    message.bytes = NULL;
    lb_message_free(&message);
    if (received) {
        lua_pushlstring(L, guard->object, size);
    } else {
        lua_pushnil(L);
    }
    return 1;
}

void lb_define_line(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"wait", line_wait}, {"send", line_send}, {"receive", line_receive}, {NULL, NULL}};
    lb_define(L, LINE, "connection", methods);
    lua_pushcfunction(L, connect_line);
    lua_setfield(L, -2, "connect");
    lb_set_text(L, "GREETING", LB_GREETING);
    lb_set_integer(L, "MAX_REQUEST_BYTES", LB_MAX_REQUEST_BYTES);
}
