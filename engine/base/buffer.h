/* Writing and reading byte strings. Both sides remember a failure and ignore what follows it, so a run
 * of calls needs one check at its end. */
#ifndef LM_BASE_BUFFER_H
#define LM_BASE_BUFFER_H

#include "base/bytes.h"
#include "base/status.h"

/* Starts zeroed. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;    /* Memory ran out. */
    uint8_t format; /* See lm_buffer_need_format(). */
} lm_buffer;

void lm_buffer_free(lm_buffer *buffer);

/* Makes room for `extra` more bytes. */
bool lm_buffer_reserve(lm_buffer *buffer, size_t extra);

static inline void lm_buffer_clear(lm_buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
    buffer->format = 0;
}

/* Notes that a build older than `format` would misread what is being put. If the bytes become a record, the
 * database is raised to that format first. */
static inline void lm_buffer_need_format(lm_buffer *buffer, uint8_t format) {
    if (buffer->format < format) buffer->format = format;
}

static inline lm_bytes lm_buffer_bytes(const lm_buffer *buffer) {
    return (lm_bytes){buffer->data, buffer->size};
}

static inline bool lm_buffer_ok(const lm_buffer *buffer, lamina_status *status) {
    return !buffer->failed || lm_no_memory(status);
}

static inline void lm_put(lm_buffer *buffer, const void *data, size_t size) {
    if (size == 0 || (size > buffer->capacity - buffer->size && !lm_buffer_reserve(buffer, size))) return;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

static inline void lm_put_byte(lm_buffer *buffer, uint8_t byte) {
    lm_put(buffer, &byte, 1);
}

/* Big-endian, so that the bytes sort as the numbers do. */
static inline void lm_put_ordered(lm_buffer *buffer, uint64_t number) {
    uint64_t swapped = __builtin_bswap64(number);
    lm_put(buffer, &swapped, sizeof swapped);
}

enum { LM_MAX_VARINT_BYTES = 10 };

/* Seven bits a byte, lowest first. */
static inline void lm_put_varint(lm_buffer *buffer, uint64_t number) {
    if (LM_MAX_VARINT_BYTES > buffer->capacity - buffer->size &&
        !lm_buffer_reserve(buffer, LM_MAX_VARINT_BYTES))
        return;
    char *end = buffer->data + buffer->size;
    for (; number >= 0x80; number >>= 7) *end++ = (char)(number | 0x80);
    *end++ = (char)number;
    buffer->size = (size_t)(end - buffer->data);
}

/* A varint with the sign in its lowest bit. */
static inline void lm_put_signed(lm_buffer *buffer, int64_t number) {
    uint64_t doubled = (uint64_t)number << 1;
    lm_put_varint(buffer, number < 0 ? ~doubled : doubled);
}

void lm_put_sized(lm_buffer *buffer, lm_bytes bytes);  /* A varint length, then the bytes. */
void lm_put_text(lm_buffer *buffer, const char *text); /* Sized, with its terminator; NULL is empty. */
void lm_put_format(lm_buffer *buffer, const char *format, ...) LM_PRINTF(2); /* Without a terminator. */

/* Reads what the lm_put functions wrote. After a failure every read gives zero or nothing. */
typedef struct {
    lm_bytes rest;
    bool failed; /* The bytes ran out, or were malformed. */
} lm_parser;

static inline void lm_reject(lm_parser *parser) {
    *parser = (lm_parser){.failed = true};
}

static inline lm_bytes lm_take(lm_parser *parser, size_t size) {
    if (size > parser->rest.size) lm_reject(parser);
    if (parser->failed || size == 0) return (lm_bytes){"", 0};
    lm_bytes taken = {parser->rest.data, size};
    parser->rest.data += size;
    parser->rest.size -= size;
    return taken;
}

static inline uint8_t lm_take_byte(lm_parser *parser) {
    return (uint8_t)lm_take(parser, 1).data[0];
}

static inline uint64_t lm_take_varint(lm_parser *parser) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = lm_take_byte(parser);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return parser->failed ? 0 : number;
    }
    lm_reject(parser);
    return 0;
}

static inline int64_t lm_take_signed(lm_parser *parser) {
    uint64_t folded = lm_take_varint(parser);
    return (int64_t)((folded & 1) != 0 ? ~(folded >> 1) : folded >> 1);
}

static inline lm_bytes lm_take_sized(lm_parser *parser) {
    return lm_take(parser, lm_take_varint(parser));
}

uint64_t lm_take_ordered(lm_parser *parser);
const char *lm_take_text(lm_parser *parser);

/* A number of items that take a byte or more each, so a damaged count cannot ask for much memory. */
size_t lm_take_count(lm_parser *parser);

/* Fails with LAMINA_CORRUPT, naming `what`, unless exactly all the bytes were read. */
bool lm_parser_done(const lm_parser *parser, const char *what, lamina_status *status);

#endif
