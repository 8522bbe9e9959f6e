#include "process/line.h"

#include "base/clock.h"
#include "base/files.h"
#include "store/journal.h"
#include "store/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "SOCKET"

/* The largest frame has a chunk, which may hold a row of the greatest size. */
enum { MAX_FRAME_BYTES = 2 * LAMINA_MAX_ROW_BYTES, STEP_BYTES = 256 * 1024, LEAST_ROOM = 4096 };
enum { STOP_POLL_MS = 20 };

typedef struct __attribute__((packed)) {
    uint8_t kind;
    uint32_t size;
    uint64_t hash;
} frame_header;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} descriptor_envelope;

/* ---- The socket -------------------------------------------------------------------------------------- */

/* An address holds about 100 bytes, so it names the directory by a descriptor. */
static struct sockaddr_un address_in(int directory) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, directory);
    return address;
}

static int new_socket(void) {
    return LM_UNSHARED(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

/* Connecting takes the right to write to the socket. */
static bool copy_rights(int directory) {
    struct stat facts;
    if (fstat(directory, &facts) != 0) return false;
    bool same_group =
        fchownat(directory, SOCKET_NAME, facts.st_uid, facts.st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
        fchownat(directory, SOCKET_NAME, (uid_t)-1, facts.st_gid, AT_SYMLINK_NOFOLLOW) == 0;
    mode_t writers = S_IWUSR | (facts.st_mode & (S_IWGRP | S_IWOTH));
    if (!same_group && (writers & S_IWOTH) == 0) writers = S_IWUSR;
    mode_t readers = writers << 1U;
    return fchmodat(directory, SOCKET_NAME, readers | writers, AT_SYMLINK_NOFOLLOW) == 0;
}

bool lm_listen(const char *root, int *fd, lamina_status *status) {
    int directory = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const struct sockaddr_un address = address_in(directory);
    *fd = directory < 0 ? -1 : new_socket();
    if (*fd >= 0) unlinkat(directory, SOCKET_NAME, 0);
    /* Nobody can connect before listen(), and so before the rights are set. */
    bool ok = (*fd >= 0 && bind(*fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
               copy_rights(directory) && listen(*fd, SOMAXCONN) == 0) ||
              lm_fail_errno(status, "other processes cannot write: cannot make '%s/" SOCKET_NAME "'", root);
    if (directory >= 0) close(directory);
    if (!ok) lm_close_unshared(fd);
    return ok;
}

void lm_stop_listening(const char *root, int *fd) {
    lm_path path;
    lamina_status ignored;
    if (*fd >= 0 && lm_path_join(&path, root, SOCKET_NAME, &ignored)) unlink(path.text);
    lm_close_unshared(fd);
}

void lm_line_close(lm_line *line) {
    if (line->fd >= 0) shutdown(line->fd, SHUT_RDWR);
    lm_close_unshared(&line->fd);
    if (line->permit >= 0) close(line->permit);
    line->permit = -1;
    lm_buffer_free(&line->in);
    lm_buffer_free(&line->out);
    line->taken = 0;
    line->state = LM_LINE_ENDED;
}

/* ---- Bytes ------------------------------------------------------------------------------------------- */

static bool lose(lm_line *line, lm_line_state state, lamina_status *status) {
    line->state = state;
    line->has_stalled = state == LM_LINE_STALLED;
    return lm_fail(status, LAMINA_LOCKED, "the other process does not answer");
}

/* Gives the events that came, or 0 once the patience is over. */
static int await(const lm_line *line, short events) {
    const int64_t started = lm_clock_coarse();
    for (;;) {
        struct pollfd watched = {.fd = line->fd, .events = events};
        if (poll(&watched, 1, line->patience_ms == LM_FOR_EVER ? -1 : STOP_POLL_MS) > 0)
            return watched.revents;
        bool stopped = line->stop != NULL && atomic_load(line->stop);
        /* This process may itself have been stopped meanwhile, so it looks once more. */
        if (stopped || (lm_clock_coarse() - started) / 1000 > line->patience_ms)
            return poll(&watched, 1, 0) > 0 ? watched.revents : 0;
    }
}

/* Adds what has come. A caller that lacks its permit takes the descriptor that comes with it. */
static bool receive(lm_line *line, size_t wanted, lamina_status *status) {
    lm_buffer *in = &line->in;
    if (!lm_buffer_reserve(in, wanted < LEAST_ROOM ? LEAST_ROOM : wanted < STEP_BYTES ? wanted : STEP_BYTES))
        return lm_no_memory(status);
    descriptor_envelope envelope = {.space = {0}};
    struct iovec room = {in->data + in->size, in->capacity - in->size};
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};
    if (line->permit < 0) {
        message.msg_control = &envelope;
        message.msg_controllen = CMSG_LEN(sizeof line->permit);
    }
    ssize_t received = recvmsg(line->fd, &message, MSG_CMSG_CLOEXEC);
    if (received < 0 && (errno == EAGAIN || errno == EINTR)) return true;
    if (received <= 0) return lose(line, LM_LINE_ENDED, status);
    if (envelope.header.cmsg_type == SCM_RIGHTS)
        memcpy(&line->permit, envelope.space + CMSG_LEN(0), sizeof line->permit);
    in->size += (size_t)received;
    return true;
}

/* Memory is taken as the bytes come, and not for what a header promises. */
static bool await_bytes(lm_line *line, size_t count, lamina_status *status) {
    lm_buffer *in = &line->in;
    if (in->size - line->taken >= count) return true;
    if (line->taken > 0) memmove(in->data, in->data + line->taken, in->size - line->taken);
    in->size -= line->taken;
    line->taken = 0;
    if (in->size == 0 && in->capacity > 4 * (size_t)STEP_BYTES) lm_buffer_free(in);
    while (in->size < count) {
        if (line->fd < 0) return lose(line, LM_LINE_ENDED, status);
        if (await(line, POLLIN) == 0) return lose(line, LM_LINE_STALLED, status);
        if (!receive(line, count - in->size, status)) return false;
    }
    return true;
}

static bool send_all(lm_line *line, lm_bytes bytes, lamina_status *status) {
    while (bytes.size > 0) {
        ssize_t sent = send(line->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent >= 0) {
            bytes = (lm_bytes){bytes.data + sent, bytes.size - (size_t)sent};
            continue;
        }
        if (errno != EAGAIN && errno != EINTR) return lose(line, LM_LINE_ENDED, status);
        int events = await(line, line->hears_beats ? POLLOUT | POLLIN : POLLOUT);
        if (events == 0) return lose(line, LM_LINE_STALLED, status);
        if ((events & POLLIN) != 0 && !receive(line, 1, status)) return false;
    }
    return true;
}

bool lm_line_flush(lm_line *line, lamina_status *status) {
    bool ok = send_all(line, lm_buffer_bytes(&line->out), status);
    lm_buffer_clear(&line->out);
    if (line->out.capacity > 4 * (size_t)STEP_BYTES) lm_buffer_free(&line->out);
    return ok;
}

void lm_line_beat(const lm_line *line) {
    send(line->fd, "", 1, MSG_NOSIGNAL);
}

/* ---- Frames ------------------------------------------------------------------------------------------ */

lm_buffer *lm_frame_start(lm_line *line, lm_frame_kind kind) {
    const frame_header header = {.kind = (uint8_t)kind};
    line->frame_start = line->out.size;
    lm_put(&line->out, &header, sizeof header);
    return &line->out;
}

static bool check_size(size_t size, lamina_status *status) {
    return size <= MAX_FRAME_BYTES ||
           lm_fail(status, LAMINA_LIMIT,
                   "a message between processes may have %d bytes, and this one has %zu", MAX_FRAME_BYTES,
                   size);
}

bool lm_frame_end(lm_line *line, lamina_status *status) {
    if (!lm_buffer_ok(&line->out, status)) return false;
    frame_header *header = (frame_header *)(line->out.data + line->frame_start);
    const lm_bytes content = {(const char *)(header + 1),
                              line->out.size - line->frame_start - sizeof *header};
    if (!check_size(content.size, status)) return false;
    header->size = (uint32_t)content.size;
    header->hash = lm_hash_bytes(content);
    return line->out.size < STEP_BYTES || lm_line_flush(line, status);
}

bool lm_frame_peek(lm_line *line, uint8_t *kind, lamina_status *status) {
    for (;; line->taken++) {
        if (!await_bytes(line, 1, status)) return false;
        *kind = (uint8_t)line->in.data[line->taken];
        if (*kind != 0 || !line->hears_beats) return true;
    }
}

static bool refuse_frame(lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "a message from another process is damaged");
}

bool lm_frame_take(lm_line *line, lm_frame_kind kind, lm_parser *content, lamina_status *status) {
    uint8_t found = 0;
    frame_header header;
    if (!lm_frame_peek(line, &found, status)) return false;
    if (found != kind) return refuse_frame(status);
    if (!await_bytes(line, sizeof header, status)) return false;
    memcpy(&header, line->in.data + line->taken, sizeof header);
    if (!check_size(header.size, status) || !await_bytes(line, sizeof header + header.size, status))
        return false;
    *content = (lm_parser){.rest = {line->in.data + line->taken + sizeof header, header.size}};
    line->taken += sizeof header + header.size;
    return lm_hash_bytes(content->rest) == header.hash || refuse_frame(status);
}

bool lm_frame_done(const lm_parser *content, lamina_status *status) {
    return (!content->failed && content->rest.size == 0) || refuse_frame(status);
}

/* ---- Greeting ---------------------------------------------------------------------------------------- */

/* Every release greets in this shape, and so can tell at once that its peer is of another. */
static const struct __attribute__((packed)) {
    uint32_t size;
    char text[sizeof LM_PROTOCOL];
} GREETING = {sizeof LM_PROTOCOL, LM_PROTOCOL};

static bool put_greeting(lm_line *line, lamina_status *status) {
    lm_put(&line->out, &GREETING, sizeof GREETING);
    return lm_buffer_ok(&line->out, status);
}

bool lm_line_take_greeting(lm_line *line, lamina_status *status) {
    if (!await_bytes(line, sizeof GREETING.size, status)) return false;
    if (memcmp(line->in.data + line->taken, &GREETING, sizeof GREETING.size) == 0) {
        if (!await_bytes(line, sizeof GREETING, status)) return false;
        const char *greeting = line->in.data + line->taken;
        line->taken += sizeof GREETING;
        if (memcmp(greeting, &GREETING, sizeof GREETING) == 0) return true;
    }
    return lm_fail(status, LAMINA_LOCKED,
                   "another release of Lamina has the database open: this one speaks %s", LM_PROTOCOL);
}

/* A new socket has room for the greeting. */
static bool greet(lm_line *line) {
    lamina_status ignored;
    if (!put_greeting(line, &ignored)) return false;
    descriptor_envelope envelope = {.space = {0}};
    envelope.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof line->permit), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(envelope.space + CMSG_LEN(0), &line->permit, sizeof line->permit);
    struct iovec bytes = {line->out.data, line->out.size};
    const struct msghdr message = {
        .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &envelope, .msg_controllen = sizeof envelope};
    lm_buffer_clear(&line->out);
    return sendmsg(line->fd, &message, MSG_NOSIGNAL) == (ssize_t)bytes.iov_len;
}

bool lm_line_accept(int listener, lm_line *line) {
    line->state = LM_LINE_OPEN;
    line->permit = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (line->permit >= 0)
        line->fd = LM_UNSHARED(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (line->fd >= 0 && greet(line)) return true;
    lm_line_close(line);
    return false;
}

bool lm_line_connect(const char *root, lm_line *line, lamina_status *status) {
    int directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct sockaddr_un address = address_in(directory);
    line->hears_beats = true;
    line->fd = directory < 0 ? -1 : new_socket();
    bool connected =
        (line->fd >= 0 && connect(line->fd, (const struct sockaddr *)&address, sizeof address) == 0) ||
        lm_fail_errno(status, "cannot reach its socket");
    if (directory >= 0) close(directory);
    if (!connected) return false;
    line->state = LM_LINE_OPEN;
    if (!lm_line_take_greeting(line, status)) return false;
    if (line->permit < 0) return lm_fail(status, LAMINA_IO, "cannot call the holder: too many open files");
    return put_greeting(line, status);
}
