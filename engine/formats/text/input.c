#include "formats/text/input.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/value.h"
#include "formats/text/stream.h"
#include "write/loading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_BYTES = 16 * 1024, HELD_BACK_BYTES = 16 };

/* Of a long path, the end says the most. */
static void set_name(lamina_input *input, const char *name) {
    size_t size = strlen(name);
    bool too_long = size >= sizeof input->name;
    if (too_long) name += size - (sizeof input->name - sizeof "...");
    while (too_long && (*name & 0xc0) == 0x80) name++;
    snprintf(input->name, sizeof input->name, "%s%s", too_long ? "..." : "", name);
}

static bool duplicate(int fd, lamina_input *input, lamina_status *status) {
    input->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return input->fd >= 0 || lm_fail_errno(status, "cannot read %s", input->name);
}

static bool copy_stream(lamina_db *db, int fd, lamina_input *input, lamina_status *status) {
    if (!lm_db_scratch_file(db, &input->fd, status)) return false;
    char piece[PIECE_BYTES];
    size_t got = 0;
    size_t unbroken = 0; /* A line without an end must not fill the disk. */
    do {
        if (!lm_stream_read(fd, piece, sizeof piece, &got, input->name, status)) return false;
        bool has_line_end = memchr(piece, '\n', got) != NULL || memchr(piece, '\r', got) != NULL;
        unbroken = has_line_end ? 0 : unbroken + got;
        if (unbroken > LM_MAX_RECORD_BYTES) {
            return lm_fail(status, LAMINA_LIMIT, "%s has a line that is over the limit of %d MiB for a row",
                           input->name, LAMINA_MAX_ROW_BYTES >> 20);
        }
        if (!lm_write_at(input->fd, (lm_bytes){piece, got}, input->size, "a copy of the input", status)) {
            return false;
        }
        input->size += got;
    } while (got > 0);
    return true;
}

static bool open_input(lamina_db *db, int fd, lamina_input *input, lamina_status *status) {
    struct stat file;
    if (fstat(fd, &file) != 0) return lm_fail_errno(status, "cannot read %s", input->name);
    if (S_ISDIR(file.st_mode)) return lm_fail(status, LAMINA_INVALID, "%s is a directory", input->name);
    off_t start = S_ISREG(file.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
    if (start < 0 || start >= file.st_size) return copy_stream(db, fd, input, status);
    input->start = (uint64_t)start;
    input->size = (uint64_t)(file.st_size - start);
    return duplicate(fd, input, status);
}

lamina_code lamina_input_open(lamina_db *db, int fd, const char *name, lamina_input **input,
                              lamina_status *status) {
    if (!LM_NEW(*input, 1, status)) return status->code;
    (*input)->fd = -1;
    set_name(*input, name == NULL ? "the input" : name);
    if (open_input(db, fd, *input, status)) return lm_result(true, status);
    lamina_input_close(*input);
    *input = NULL;
    return status->code;
}

void lamina_input_close(lamina_input *input) {
    if (input != NULL && input->fd >= 0) close(input->fd);
    free(input);
}

bool lm_input_reader_open(lm_input_reader *source, const lamina_input *input, const char *encoding,
                          lamina_status *status) {
    source->input = *input;
    source->is_open = duplicate(input->fd, &source->input, status);
    if (!source->is_open || encoding == NULL) return source->is_open;
    /* iconv takes an empty name for the locale's encoding. */
    if (encoding[0] != '\0') source->converter = iconv_open("UTF-8", encoding);
    if (encoding[0] == '\0' || (intptr_t)source->converter == -1) {
        char shown[LM_DESCRIPTION_SIZE];
        return lm_fail(status, LAMINA_INVALID, "unknown encoding %s: `iconv -l` lists the names",
                       lm_text_describe(lm_bytes_of(encoding), shown));
    }
    source->encoding = encoding;
    return true;
}

void lm_input_reader_close(lm_input_reader *source) {
    if (source->encoding != NULL) iconv_close(source->converter);
    if (source->is_open) close(source->input.fd);
    *source = (lm_input_reader){0};
}

void lm_input_reader_rewind(lm_input_reader *source) {
    source->offset = 0;
    if (source->encoding != NULL) iconv(source->converter, NULL, NULL, NULL, NULL);
}

/* Reads up to `*size` bytes without moving on. */
static bool peek(const lm_input_reader *source, char *data, size_t *size, lamina_status *status) {
    const lamina_input *input = &source->input;
    if (*size > input->size - source->offset) *size = input->size - source->offset;
    return lm_read_at(input->fd, data, *size, input->start + source->offset, input->name, status);
}

/* A converter may hold a letter back, to see whether an accent follows it. */
static void flush_converter(const lm_input_reader *source, lm_buffer *buffer) {
    char *out = buffer->data + buffer->size;
    size_t room = HELD_BACK_BYTES;
    iconv(source->converter, NULL, NULL, &out, &room);
    buffer->size = (size_t)(out - buffer->data);
}

static bool read_converted(lm_input_reader *source, lm_buffer *buffer, size_t room, lamina_status *status) {
    const size_t size_before = buffer->size;
    while (!lm_input_reader_ended(source)) {
        char piece[PIECE_BYTES];
        size_t unread = sizeof piece;
        if (!peek(source, piece, &unread, status)) return false;
        char *in = piece;
        char *out = buffer->data + buffer->size;
        iconv(source->converter, &in, &unread, &out, &room);
        buffer->size = (size_t)(out - buffer->data);
        source->offset += (size_t)(in - piece);
        if (in > piece) continue;
        return buffer->size > size_before ||
               lm_fail(status, LAMINA_INVALID, "the text is not %s; correct the option encoding",
                       source->encoding);
    }
    flush_converter(source, buffer);
    return true;
}

bool lm_input_reader_read(lm_input_reader *source, lm_buffer *buffer, size_t size, lamina_status *status) {
    lm_assert(size > PIECE_BYTES);
    if (!lm_buffer_reserve(buffer, size)) return lm_no_memory(status);
    if (source->encoding != NULL) return read_converted(source, buffer, size - HELD_BACK_BYTES, status);
    if (!peek(source, buffer->data + buffer->size, &size, status)) return false;
    buffer->size += size;
    source->offset += size;
    return true;
}

bool lm_fail_not_utf8(lm_bytes text, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    bool has_zero = memchr(text.data, '\0', text.size) != NULL;
    return lm_fail(status, LAMINA_INVALID,
                   "%s is not UTF-8; name the file's own encoding in the option encoding, as in '%s'",
                   lm_text_describe(text, shown), has_zero ? "utf-16le" : "windows-1252");
}
