/* A child process that converts between a file's format and Arrow. Its standard input is a socket, on which
 * both sides send notes and record batches; lamina/_converter.py is the other end.
 *
 *   number   8 bytes, in the machine's order
 *   note     a number of bytes, and those
 *   batches  for each its number of rows and its arrays; then NONE
 *   array    its null count, offset and number of buffers; for each buffer a note, or NONE
 *
 * Arrays have no children and no dictionary. */
#include "converter.h"

#include "lua/arrow.h"
#include "lua/core.h"
#include "lua/fields.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONVERTER "lamina.core.converter"

enum { NONE = -1, MOST_BUFFERS = 3, DECIMAL_BYTES = 16 };

typedef struct {
    pid_t child;
    int socket;
} converter;

/* ---- The socket -------------------------------------------------------------------------------- */

static bool receive(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(socket, (char *)data + done, size - done, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
        if (count > 0) done += (size_t)count;
    }
    return true;
}

static bool transmit(int socket, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) done += (size_t)count;
    }
    return true;
}

static bool receive_number(int socket, int64_t *number) {
    return receive(socket, number, sizeof *number);
}

static bool send_number(int socket, int64_t number) {
    return transmit(socket, &number, sizeof number);
}

static bool send_note(int socket, const void *data, int64_t size) {
    if (data == NULL) return send_number(socket, NONE);
    return send_number(socket, size) && transmit(socket, data, (size_t)size);
}

/* ---- Receiving batches ------------------------------------------------------------------------- */

typedef struct {
    struct ArrowArray array;
    struct ArrowSchema field;
    void *buffers[MOST_BUFFERS];
} column;

/* The engine reads a schema or a batch and releases it before it asks for more, so one of each will do. */
typedef struct {
    int socket;
    size_t width;
    column *columns;
    struct ArrowArray **arrays;
    struct ArrowSchema **fields;
} receiver;

static void mark_schema_released(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void mark_array_released(struct ArrowArray *array) {
    array->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    const receiver *self = stream->private_data;
    *schema = (struct ArrowSchema){.format = "+s",
                                   .n_children = (int64_t)self->width,
                                   .children = self->fields,
                                   .release = mark_schema_released};
    return 0;
}

static void free_buffers(column *each) {
    for (size_t i = 0; i < MOST_BUFFERS; i++) free(each->buffers[i]);
    memset(each->buffers, 0, sizeof each->buffers);
}

static bool receive_array(int socket, int64_t length, column *into) {
    struct ArrowArray *array = &into->array;
    free_buffers(into);
    *array = (struct ArrowArray){
        .length = length, .buffers = (const void **)into->buffers, .release = mark_array_released};
    if (!receive_number(socket, &array->null_count) || !receive_number(socket, &array->offset) ||
        !receive_number(socket, &array->n_buffers) || array->n_buffers > MOST_BUFFERS) {
        return false;
    }
    for (int64_t i = 0; i < array->n_buffers; i++) {
        int64_t size = 0;
        if (!receive_number(socket, &size)) return false;
        if (size < 0) continue;
        into->buffers[i] = malloc((size_t)size + 1);
        if (into->buffers[i] == NULL || !receive(socket, into->buffers[i], (size_t)size)) return false;
    }
    return true;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    const receiver *self = stream->private_data;
    int64_t length = 0;
    *batch = (struct ArrowArray){0};
    if (!receive_number(self->socket, &length)) return EIO;
    if (length == NONE) return 0;
    for (size_t i = 0; i < self->width; i++) {
        if (!receive_array(self->socket, length, &self->columns[i])) return EIO;
    }
    *batch = (struct ArrowArray){.length = length,
                                 .n_children = (int64_t)self->width,
                                 .children = self->arrays,
                                 .release = mark_array_released};
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "the program that converts the file has stopped, or memory ran out";
}

static void release_receiver(struct ArrowArrayStream *stream) {
    const receiver *self = stream->private_data;
    for (size_t i = 0; i < self->width; i++) free_buffers(&self->columns[i]);
    stream->release = NULL;
}

static void read_field(lua_State *L, int index, void *item) {
    ((column *)item)->field =
        (struct ArrowSchema){.format = lb_field_required_text(L, index, "format"),
                             .name = lb_field_required_text(L, index, "name"),
                             .flags = lb_field_flag(L, index, "nullable") ? ARROW_FLAG_NULLABLE : 0,
                             .release = mark_schema_released};
}

/* converter:receive_batches(fields). The stream's memory is Lua's, which the handle's attachment keeps. */
static int converter_receive_batches(lua_State *L) {
    lb_expect_table(L, 2, "the fields");
    lua_settop(L, 2);
    receiver *self = lua_newuserdatauv(L, sizeof *self, 0);
    self->columns = lb_to_array(L, 2, sizeof(column), read_field, &self->width);
    self->arrays = lua_newuserdatauv(L, self->width * sizeof(struct ArrowArray *), 0);
    self->fields = lua_newuserdatauv(L, self->width * sizeof(struct ArrowSchema *), 0);
    for (size_t i = 0; i < self->width; i++) {
        self->arrays[i] = &self->columns[i].array;
        self->fields[i] = &self->columns[i].field;
    }
    int memory_end = lua_gettop(L);
    self->socket = ((converter *)lb_check(L, 1, CONVERTER))->socket;
    struct ArrowArrayStream *stream = lb_new_stream(L, 1);
    lua_newtable(L);
    for (int index = 2; index <= memory_end; index++) {
        lua_pushvalue(L, index);
        lua_rawseti(L, -2, index);
    }
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_receiver, self};
    return 1;
}

/* ---- Sending batches, which are of the types that the engine gives ------------------------------ */

static int64_t buffer_size(const char *format, const struct ArrowArray *array, int64_t buffer) {
    int64_t end = array->offset + array->length;
    bool is_text = format[0] == 'u' || format[0] == 'z';
    if (buffer == 0 || format[0] == 'b') return (end + 7) / 8;
    if (is_text && buffer == 1) return (end + 1) * (int64_t)sizeof(int32_t);
    if (is_text) return ((const int32_t *)array->buffers[1])[end];
    if (format[0] == 'd') return end * DECIMAL_BYTES;
    bool is_short = format[0] == 'i' || format[0] == 'f' || strcmp(format, "tdD") == 0;
    return end * (int64_t)(is_short ? sizeof(int32_t) : sizeof(int64_t));
}

static bool send_batch(int socket, const column *columns, const struct ArrowArray *batch) {
    bool ok = send_number(socket, batch->length);
    for (int64_t i = 0; ok && i < batch->n_children; i++) {
        const struct ArrowArray *array = batch->children[i];
        const int64_t head[] = {array->null_count, array->offset, array->n_buffers};
        ok = transmit(socket, head, sizeof head);
        for (int64_t buffer = 0; ok && buffer < array->n_buffers; buffer++)
            ok = send_note(socket, array->buffers[buffer],
                           buffer_size(columns[i].field.format, array, buffer));
    }
    return ok;
}

/* converter:send_batch(stream, fields) returns the rows sent, 0 at the end, or nil if the child has gone. */
static int converter_send_batch(lua_State *L) {
    size_t width = 0;
    const column *columns = lb_to_array(L, 3, sizeof(column), read_field, &width);
    const converter *self = lb_check(L, 1, CONVERTER);
    struct ArrowArrayStream *stream = lb_check_stream(L, 2);
    struct ArrowArray batch = {0};
    if (stream->get_next(stream, &batch) != 0) lb_raise_stream_error(L, stream);
    bool ended = batch.release == NULL;
    int64_t rows = ended ? 0 : batch.length;
    bool sent = ended ? send_number(self->socket, NONE)
                      : (size_t)batch.n_children == width && send_batch(self->socket, columns, &batch);
    if (!ended) batch.release(&batch);
    lua_pushinteger(L, rows);
    return sent ? 1 : 0;
}

/* ---- Notes and the process --------------------------------------------------------------------- */

static int converter_send(lua_State *L) {
    size_t size = 0;
    const char *note = luaL_checklstring(L, 2, &size);
    const converter *self = lb_check(L, 1, CONVERTER);
    (void)send_note(self->socket, note, (int64_t)size); /* A child that has gone shows at the next receive. */
    return 0;
}

/* Returns nothing if the child has gone. */
static int converter_receive(lua_State *L) {
    int64_t size = 0;
    if (!receive_number(((converter *)lb_check(L, 1, CONVERTER))->socket, &size) || size < 0) return 0;
    luaL_Buffer note;
    char *bytes = luaL_buffinitsize(L, &note, (size_t)size);
    if (!receive(((converter *)lb_check(L, 1, CONVERTER))->socket, bytes, (size_t)size)) return 0;
    luaL_pushresultsize(&note, (size_t)size);
    return 1;
}

static void release_converter(void *object) {
    converter *self = object;
    if (self->child > 0) {
        kill(self->child, SIGKILL); /* It has said all that anybody wants to hear. */
        while (waitpid(self->child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    if (self->socket >= 0) close(self->socket);
    free(self);
}

/* Returns 0, or the number of the error. */
static int spawn(converter *self, char *const *arguments, int output) {
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    self->socket = ends[0];
    int error = posix_spawn_file_actions_init(&actions);
    if (error == 0) {
        error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
        if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (error == 0) error = posix_spawnp(&self->child, arguments[0], &actions, NULL, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    return error;
}

/* converter(arguments, output) returns the converter, or nil and the reason. */
static int start_converter(lua_State *L) {
    lua_settop(L, 2);
    size_t count = 0;
    const char **texts = lb_to_texts(L, 1, &count);
    if (count == 0) lb_raise(L, LAMINA_INVALID, "a converter needs a program");
    const char **arguments = lua_newuserdatauv(L, (count + 1) * sizeof *arguments, 0);
    memcpy(arguments, texts, count * sizeof *arguments);
    arguments[count] = NULL;

    lb_handle *handle = lb_new(L, CONVERTER, 0, release_converter);
    converter *self = malloc(sizeof *self);
    if (self == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    *self = (converter){.socket = -1};
    handle->object = self;
    int error = spawn(self, (char *const *)arguments, lua_isnil(L, 2) ? STDERR_FILENO : lb_output_fd(L, 2));
    if (error == 0) return 1;
    self->child = 0;
    lua_pushnil(L);
    lua_pushstring(L, strerror(error));
    return 2;
}

void lb_define_converter(lua_State *L) {
    static const luaL_Reg methods[] = {{"send", converter_send},
                                       {"receive", converter_receive},
                                       {"send_batch", converter_send_batch},
                                       {"receive_batches", converter_receive_batches},
                                       {NULL, NULL}};
    lb_define(L, CONVERTER, "converter", methods);
    lua_pushcfunction(L, start_converter);
    lua_setfield(L, -2, "converter");
}
