/* Reading and writing a descriptor that is the caller's, and may be a pipe or non-blocking. */
#ifndef LM_FORMATS_TEXT_STREAM_H
#define LM_FORMATS_TEXT_STREAM_H

#include "base/bytes.h"
#include "base/status.h"

/* `*got` is 0 at the end. `what` names the file in a message. */
bool lm_stream_read(int fd, char *data, size_t size, size_t *got, const char *what, lamina_status *status);

bool lm_stream_write(int fd, lm_bytes bytes, const char *what, lamina_status *status);

#endif
