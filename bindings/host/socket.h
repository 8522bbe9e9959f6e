/* The Unix socket in a database's directory, and the messages on it. A message is its size, as four bytes
 * with the lowest first, and that many bytes; an open file may come with it.
 *
 * A connection carries three: the holder's greeting, one request, and one reply. */
#ifndef LB_SOCKET_H
#define LB_SOCKET_H

#include <stdbool.h>
#include <stddef.h>

#define LB_SOCKET_NAME "SOCKET"
#define LB_GREETING "lamina requests 1"

enum { LB_MAX_REQUEST_BYTES = 16 * 1024 * 1024, LB_NO_FILE = -1 };

/* Each of these two takes a descriptor of the directory, and returns one of a socket, or -1 with `errno`.
 * Listening replaces the socket of an earlier holder, so only the holder may do it. */
int lb_socket_listen(int directory);
int lb_socket_connect(int directory);

typedef struct {
    char *bytes;
    size_t size;
    int file; /* Or LB_NO_FILE. */
} lb_message;

/* `flags` are those of send(). False if the connection has ended, or its timeout has passed. */
bool lb_socket_send(int socket, const char *bytes, size_t size, int file, int flags);

/* Also false for a message of more than `most` bytes. Free `*message` either way. */
bool lb_socket_receive(int socket, size_t most, lb_message *message);
void lb_message_free(lb_message *message);

#endif
