#include "socket.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A peer that stalls for this long in the middle of a message has lost its connection. */
static const struct timeval STALL_LIMIT = {.tv_sec = 30};

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} file_envelope;

/* An address holds about 100 bytes, so it names the directory by its descriptor. */
static struct sockaddr_un address_in(int directory) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" LB_SOCKET_NAME, directory);
    return address;
}

static int give_up(int socket) {
    int reason = errno;
    close(socket);
    errno = reason;
    return -1;
}

/* Connecting takes the right to write to the socket, which goes to those who may write to the directory. */
static bool copy_rights(int directory) {
    struct stat facts;
    if (fstat(directory, &facts) != 0) return false;
    bool same_group =
        fchownat(directory, LB_SOCKET_NAME, facts.st_uid, facts.st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
        fchownat(directory, LB_SOCKET_NAME, (uid_t)-1, facts.st_gid, AT_SYMLINK_NOFOLLOW) == 0;
    mode_t writers = S_IWUSR | (facts.st_mode & (S_IWGRP | S_IWOTH));
    if (!same_group && (writers & S_IWOTH) == 0) writers = S_IWUSR;
    mode_t readers = writers << 1U;
    return fchmodat(directory, LB_SOCKET_NAME, readers | writers, AT_SYMLINK_NOFOLLOW) == 0;
}

int lb_socket_listen(int directory) {
    struct sockaddr_un address = address_in(directory);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0) return -1;
    unlinkat(directory, LB_SOCKET_NAME, 0);
    /* Nobody can connect before listen(), and so before the rights are set. */
    bool ok = bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && copy_rights(directory) &&
              listen(listener, SOMAXCONN) == 0;
    return ok ? listener : give_up(listener);
}

int lb_socket_connect(int directory) {
    struct sockaddr_un address = address_in(directory);
    /* It must not wait here for a holder whose queue is full. */
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (line < 0) return -1;
    bool ok = connect(line, (struct sockaddr *)&address, sizeof address) == 0 && fcntl(line, F_SETFL, 0) == 0;
    return ok ? line : give_up(line);
}

static bool send_all(int socket, const char *bytes, size_t size, int file, int flags) {
    while (size > 0) {
        struct iovec rest = {(void *)bytes, size};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        file_envelope envelope = {.space = {0}};
        if (file != LB_NO_FILE) {
            envelope.header = (struct cmsghdr){
                .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
            memcpy(envelope.space + CMSG_LEN(0), &file, sizeof file);
            header.msg_control = &envelope;
            header.msg_controllen = sizeof envelope;
        }
        ssize_t sent = sendmsg(socket, &header, flags | MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0) return false;
        bytes += sent;
        size -= (size_t)sent;
        file = LB_NO_FILE;
    }
    return true;
}

bool lb_socket_send(int socket, const char *bytes, size_t size, int file, int flags) {
    uint32_t prefix = htole32((uint32_t)size);
    return size <= UINT32_MAX &&
           setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &STALL_LIMIT, sizeof STALL_LIMIT) == 0 &&
           send_all(socket, (const char *)&prefix, sizeof prefix, file, flags) &&
           send_all(socket, bytes, size, LB_NO_FILE, flags);
}

static bool receive_all(int socket, void *bytes, size_t size, int *file) {
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)bytes + done, size - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        file_envelope envelope = {.space = {0}};
        /* There is room for exactly one file in a message. The kernel closes any others. */
        if (*file == LB_NO_FILE) {
            header.msg_control = &envelope;
            header.msg_controllen = CMSG_LEN(sizeof *file);
        }
        ssize_t received = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR) continue;
        if (received <= 0) return false;
        if (envelope.header.cmsg_type == SCM_RIGHTS) memcpy(file, envelope.space + CMSG_LEN(0), sizeof *file);
        done += (size_t)received;
    }
    return true;
}

bool lb_socket_receive(int socket, size_t most, lb_message *message) {
    *message = (lb_message){.file = LB_NO_FILE};
    uint32_t prefix = 0;
    if (setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &STALL_LIMIT, sizeof STALL_LIMIT) != 0 ||
        !receive_all(socket, &prefix, sizeof prefix, &message->file) || le32toh(prefix) > most) {
        return false;
    }
    message->size = le32toh(prefix);
    message->bytes = malloc(message->size + 1);
    return message->bytes != NULL && receive_all(socket, message->bytes, message->size, &message->file);
}

void lb_message_free(lb_message *message) {
    free(message->bytes);
    if (message->file != LB_NO_FILE) close(message->file);
    *message = (lb_message){.file = LB_NO_FILE};
}
