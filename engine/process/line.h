/* A connection between a caller and the holder, through the Unix socket SOCKET.
 *
 * The holder greets, and then the caller: a size (4 bytes), and a text that names the release. All else comes
 * in frames: a kind (1 byte), the size of the content (4), a hash of it (8), and the content. The caller
 * sends calls of one or more frames, and gets one reply to each. While the holder works it sends zeros
 * between frames, so silence means that it is stopped.
 *
 * The greeting brings the line's permit: see database/permit.h. */
#ifndef LM_PROCESS_LINE_H
#define LM_PROCESS_LINE_H

#include "base/buffer.h"

#include <stdatomic.h>

typedef enum {
    LM_FRAME_REPLY = 'R', /* code (1 byte), message, and the result */
    LM_FRAME_UPKEEP = 'U',
    LM_FRAME_COMMIT = 'C', /* These five are laid out in shipping.c. */
    LM_FRAME_TABLE = 'T',
    LM_FRAME_PART = 'P',
    LM_FRAME_CHUNK = 'K',
    LM_FRAME_READS = 'Q'
} lm_frame_kind;

typedef enum {
    LM_LINE_OPEN,
    LM_LINE_STALLED, /* The other side has been silent for all of the patience. */
    LM_LINE_ENDED
} lm_line_state;

#define LM_FOR_EVER INT64_MAX

typedef struct {
    int fd;
    int permit;
    lm_line_state state;
    int64_t patience_ms;
    const atomic_bool *stop; /* Or NULL. Once it is set, the patience is over. */
    bool has_stalled;        /* Unlike the state, this outlasts a close. */
    bool hears_beats;        /* It is a caller's. */
    lm_buffer in;
    size_t taken;
    lm_buffer out;
    size_t frame_start;
} lm_line;

#define LM_NO_LINE ((lm_line){.fd = -1, .permit = -1, .state = LM_LINE_ENDED})

/* Only those who may write to the directory can connect. `*fd` is unshared. */
bool lm_listen(const char *root, int *fd, lamina_status *status);
void lm_stop_listening(const char *root, int *fd);

/* Both make `line`, which is closed, open. The first is false if nobody is connecting. The second fails with
 * the line ENDED if nobody listens, and OPEN if another release does. */
bool lm_line_accept(int listener, lm_line *line);
bool lm_line_connect(const char *root, lm_line *line, lamina_status *status);

/* Keeps the patience and `stop`. */
void lm_line_close(lm_line *line);

/* A frame's content is what is put in the buffer between these two. Frames wait for a flush, or until they
 * are many. */
lm_buffer *lm_frame_start(lm_line *line, lm_frame_kind kind);
bool lm_frame_end(lm_line *line, lamina_status *status);
bool lm_line_flush(lm_line *line, lamina_status *status);

/* Waits for the first byte of a frame. */
bool lm_frame_peek(lm_line *line, uint8_t *kind, lamina_status *status);

/* The content lasts until the next call on the line. Errors: INVALID, LIMIT; LOCKED if the line is not open.
 */
bool lm_frame_take(lm_line *line, lm_frame_kind kind, lm_parser *content, lamina_status *status);

/* Fails with LAMINA_INVALID unless exactly all of the content was read, and made sense. */
bool lm_frame_done(const lm_parser *content, lamina_status *status);

/* Takes the other side's greeting. Errors: LOCKED, for another release. */
bool lm_line_take_greeting(lm_line *line, lamina_status *status);

void lm_line_beat(const lm_line *line);

#endif
