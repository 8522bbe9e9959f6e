#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 64 };

void lm_buffer_free(lm_buffer *buffer) {
    free(buffer->data);
    *buffer = (lm_buffer){0};
}

bool lm_buffer_reserve(lm_buffer *buffer, size_t extra) {
    if (buffer->failed) return false;
    if (buffer->data != NULL && extra <= buffer->capacity - buffer->size) return true;
    size_t capacity = buffer->capacity < SMALLEST_CAPACITY ? SMALLEST_CAPACITY : buffer->capacity * 2;
    if (capacity - buffer->size < extra) capacity = buffer->size + extra;
    char *data = extra > SIZE_MAX / 2 ? NULL : realloc(buffer->data, capacity);
    if (data == NULL) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void lm_put_sized(lm_buffer *buffer, lm_bytes bytes) {
    lm_put_varint(buffer, bytes.size);
    lm_put(buffer, bytes.data, bytes.size);
}

void lm_put_text(lm_buffer *buffer, const char *text) {
    lm_put_sized(buffer, (lm_bytes){text, text == NULL ? 0 : strlen(text) + 1});
}

void lm_put_format(lm_buffer *buffer, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    lm_put(buffer, text, (size_t)size);
    free(text);
}

uint64_t lm_take_ordered(lm_parser *parser) {
    return lm_bytes_head(lm_take(parser, sizeof(uint64_t)));
}

const char *lm_take_text(lm_parser *parser) {
    lm_bytes bytes = lm_take_sized(parser);
    if (bytes.size == 0) return NULL;
    if (bytes.data[bytes.size - 1] == '\0') return bytes.data;
    lm_reject(parser);
    return NULL;
}

size_t lm_take_count(lm_parser *parser) {
    uint64_t count = lm_take_varint(parser);
    if (count <= parser->rest.size) return count;
    lm_reject(parser);
    return 0;
}

bool lm_parser_done(const lm_parser *parser, const char *what, lamina_status *status) {
    if (!parser->failed && parser->rest.size == 0) return true;
    return lm_fail(status, LAMINA_CORRUPT, "%s is damaged", what);
}
