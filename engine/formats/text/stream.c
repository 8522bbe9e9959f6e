#include "formats/text/stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* After a failed transfer: true, once the descriptor is ready, if it is worth another try. */
static bool await(int fd, short event) {
    struct pollfd watched = {.fd = fd, .events = event};
    return errno == EINTR || (errno == EAGAIN && TEMP_FAILURE_RETRY(poll(&watched, 1, -1)) >= 0);
}

bool lm_stream_read(int fd, char *data, size_t size, size_t *got, const char *what, lamina_status *status) {
    ssize_t result;
    while ((result = read(fd, data, size)) < 0) {
        if (!await(fd, POLLIN)) return lm_fail_errno(status, "cannot read %s", what);
    }
    *got = (size_t)result;
    return true;
}

bool lm_stream_write(int fd, lm_bytes bytes, const char *what, lamina_status *status) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(fd, bytes.data + done, bytes.size - done);
        if (written < 0 && !await(fd, POLLOUT)) return lm_fail_errno(status, "cannot write %s", what);
        if (written > 0) done += (size_t)written;
    }
    return true;
}
