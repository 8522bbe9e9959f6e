/* A file to load, and reading it as UTF-8 any number of times. */
#ifndef LM_FORMATS_TEXT_INPUT_H
#define LM_FORMATS_TEXT_INPUT_H

#include "base/buffer.h"

#include <iconv.h>

enum { LM_FILE_NAME_SIZE = 300 }; /* Leaves most of a message for the cause. */

/* Twice what a value or a row may hold, because quoting and hexadecimal can double them. */
#define LM_MAX_CELL_BYTES ((size_t)2 * LAMINA_MAX_VALUE_BYTES + 1024)
#define LM_MAX_RECORD_BYTES ((size_t)2 * LAMINA_MAX_ROW_BYTES + 1024 * 1024)

/* A stretch of a regular file, fixed when it was opened. */
struct lamina_input {
    int fd;
    uint64_t start;
    uint64_t size;
    bool mid_file; /* It does not start where the text does. */
    char name[LM_FILE_NAME_SIZE];
};

/* Starts zeroed. It has a descriptor of its own, so it outlives its input. */
typedef struct {
    lamina_input input;
    bool is_open;
    uint64_t offset;      /* How much of the input has been read. */
    const char *encoding; /* Borrowed; NULL if nothing is converted. */
    iconv_t converter;
} lm_input_reader;

bool lm_input_reader_open(lm_input_reader *source, const lamina_input *input, const char *encoding,
                          lamina_status *status);
void lm_input_reader_close(lm_input_reader *source);

void lm_input_reader_rewind(lm_input_reader *source);

/* Appends about `size` bytes, or what is left. Bytes that the encoding does not have fail with
 * LAMINA_INVALID, but only after all the text before them has been given out by an earlier call. */
bool lm_input_reader_read(lm_input_reader *source, lm_buffer *buffer, size_t size, lamina_status *status);

static inline bool lm_input_reader_ended(const lm_input_reader *source) {
    return source->offset == source->input.size;
}

/* Fails with a message that says how to load text in another encoding. */
bool lm_fail_not_utf8(lm_bytes text, lamina_status *status);

#endif
