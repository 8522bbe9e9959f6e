#include "column/frames.h"

#include "column/kernels.h"

enum {
    /* With its offset in a byte, a field of up to this size lies within one load of 64 bits. */
    MAX_SHIFTED_BITS = 56,
    USUAL_HEADER_BYTES = 2,
    SHORT_BITS = 16,
    SHORT_SLACK_BYTES = 16,
    SLACK_BYTES = sizeof(uint64_t) /* Fields are read and written a word at a time. */
};

static unsigned field_bits(lm_interval bounds) {
    uint64_t spread = lm_interval_spread(bounds);
    unsigned bits = spread == 0 ? 0 : 64 - (unsigned)__builtin_clzll(spread);
    return bits > MAX_SHIFTED_BITS ? 64 : bits;
}

static size_t fields_size(unsigned bits, uint32_t count) {
    return ((size_t)bits * count + 7) / 8;
}

static uint32_t frame_length(uint32_t remaining) {
    return remaining < LM_FRAME_NUMBERS ? remaining : LM_FRAME_NUMBERS;
}

size_t lm_frame_cost(const int64_t *numbers, uint32_t count) {
    return USUAL_HEADER_BYTES + fields_size(field_bits(lm_kernels()->bound(numbers, count)), count);
}

typedef struct {
    char *next;
    uint64_t pending;      /* The bits of the byte at `next` so far. */
    unsigned pending_bits; /* Below 8. */
} bit_writer;

static inline void write_bits(bit_writer *writer, uint64_t field, unsigned bits) {
    uint64_t word = writer->pending | field << writer->pending_bits;
    unsigned filled = writer->pending_bits + bits;
    memcpy(writer->next, &word, sizeof word);
    writer->next += filled / 8;
    writer->pending = bits == 64 ? 0 : word >> (filled & ~7U);
    writer->pending_bits = filled % 8;
}

static void pack(const int64_t *numbers, uint32_t count, uint64_t base, unsigned bits, char *fields) {
    bit_writer writer = {.next = fields};
    size_t at = 0;
    /* Each write waits for the one before, so small fields are joined first. */
    for (; 4 * bits <= MAX_SHIFTED_BITS && at + 4 <= count; at += 4) {
        uint64_t four = 0;
        for (size_t i = 4; i-- > 0;) four = four << bits | ((uint64_t)numbers[at + i] - base);
        write_bits(&writer, four, 4 * bits);
    }
    for (; at < count; at++) write_bits(&writer, (uint64_t)numbers[at] - base, bits);
}

void lm_put_frames(lm_buffer *buffer, const int64_t *numbers, uint32_t count) {
    const lm_kernel_set *kernels = lm_kernels();
    uint64_t base = 0;
    for (uint32_t at = 0; at < count; at += LM_FRAME_NUMBERS) {
        uint32_t length = frame_length(count - at);
        lm_interval bounds = kernels->bound(numbers + at, length);
        unsigned bits = field_bits(bounds);
        lm_put_signed(buffer, (int64_t)((uint64_t)bounds.min - base));
        lm_put_byte(buffer, (uint8_t)bits);
        base = (uint64_t)bounds.min;
        if (bits == 0) continue;
        if (!lm_buffer_reserve(buffer, fields_size(bits, length) + SLACK_BYTES)) return;
        pack(numbers + at, length, base, bits, buffer->data + buffer->size);
        buffer->size += fields_size(bits, length);
    }
}

static void take_fields(lm_parser *parser, unsigned bits, uint32_t count, uint64_t base, int64_t *numbers) {
    if (bits > MAX_SHIFTED_BITS && bits != 64) parser->failed = true;
    lm_bytes fields = lm_take(parser, fields_size(bits, count));
    if (bits == 0 || parser->failed) {
        for (uint32_t i = 0; i < count; i++) numbers[i] = (int64_t)base;
    } else if (bits == 64) {
        for (uint32_t i = 0; i < count; i++) {
            uint64_t field;
            memcpy(&field, fields.data + i * sizeof field, sizeof field);
            numbers[i] = (int64_t)(base + field);
        }
    } else if (parser->rest.size >= SLACK_BYTES) {
        lm_kernels()->unpack(fields.data, bits, count, base, numbers);
    } else {
        char padded[LM_FRAME_NUMBERS * MAX_SHIFTED_BITS / 8 + SLACK_BYTES] = {0};
        memcpy(padded, fields.data, fields.size);
        lm_kernels()->unpack(padded, bits, count, base, numbers);
    }
}

void lm_take_frames(lm_parser *parser, int64_t *numbers, uint32_t count) {
    uint64_t base = 0;
    for (uint32_t at = 0; at < count; at += LM_FRAME_NUMBERS) {
        base += (uint64_t)lm_take_signed(parser);
        take_fields(parser, lm_take_byte(parser), frame_length(count - at), base, numbers + at);
    }
}

/* The least and greatest numbers that the frames' headers allow. */
static bool bound_short_frames(lm_parser parser, uint32_t count, lm_interval *bounds) {
    uint64_t base = 0;
    *bounds = (lm_interval){INT64_MAX, INT64_MIN};
    for (uint32_t at = 0; at < count; at += LM_FRAME_NUMBERS) {
        base += (uint64_t)lm_take_signed(&parser);
        unsigned bits = lm_take_byte(&parser);
        if (bits > SHORT_BITS || (int64_t)base > INT64_MAX - UINT16_MAX) return false;
        lm_take(&parser, fields_size(bits, frame_length(count - at)));
        *bounds =
            lm_interval_with(lm_interval_with(*bounds, (int64_t)base), (int64_t)base + ((1 << bits) - 1));
    }
    return !parser.failed && lm_interval_spread(*bounds) <= UINT16_MAX;
}

bool lm_take_short_frames(lm_parser *parser, lm_short_numbers *numbers, uint32_t count) {
    const lm_kernel_set *kernels = lm_kernels();
    lm_interval bounds;
    if (!bound_short_frames(*parser, count, &bounds)) return false;
    numbers->base = bounds.min;
    uint64_t offset = -(uint64_t)bounds.min;
    for (uint32_t at = 0; at < count; at += LM_FRAME_NUMBERS) {
        offset += (uint64_t)lm_take_signed(parser);
        unsigned bits = lm_take_byte(parser);
        bool has_slack = parser->rest.size >= fields_size(bits, LM_FRAME_NUMBERS) + SHORT_SLACK_BYTES;
        const char *start =
            parser->rest.data; /* A frame of equal numbers has fields of 0 bits, and so no bytes to read. */
        lm_bytes fields = lm_take(parser, fields_size(bits, frame_length(count - at)));
        if (has_slack) {
            kernels->unpack_short(start, bits, (uint16_t)offset, numbers->codes + at);
            continue;
        }
        char padded[LM_FRAME_NUMBERS * SHORT_BITS / 8 + SHORT_SLACK_BYTES] = {0};
        kernels->unpack_short(memcpy(padded, fields.data, fields.size), bits, (uint16_t)offset,
                              numbers->codes + at);
    }
    return true;
}

/* ---- Single numbers ---------------------------------------------------------------------------------- */

typedef struct {
    lm_parser parser; /* At the fields, if a frame has been entered. */
    uint64_t base;
    unsigned bits;
    uint32_t length;
    uint32_t next; /* The index of the next frame's first number. */
    uint32_t count;
} frame_cursor;

static frame_cursor cursor_at(const lm_marked_frames *frames, uint32_t mark) {
    const uint32_t offset = frames->marks[mark].offset;
    return (frame_cursor){.parser.rest = {frames->bytes.data + offset, frames->bytes.size - offset},
                          .base = frames->marks[mark].base,
                          .next = mark * LM_MARK_NUMBERS,
                          .count = frames->count};
}

static inline void enter_frame(frame_cursor *cursor) {
    cursor->base += (uint64_t)lm_take_signed(&cursor->parser);
    cursor->bits = lm_take_byte(&cursor->parser);
    cursor->length = frame_length(cursor->count - cursor->next);
    cursor->next += cursor->length;
}

static inline lm_bytes pass_fields(frame_cursor *cursor) {
    if (cursor->bits > MAX_SHIFTED_BITS && cursor->bits != 64) lm_reject(&cursor->parser);
    return lm_take(&cursor->parser, fields_size(cursor->bits, cursor->length));
}

/* Passes the fields, and adds up the first `count` of their numbers. */
static uint64_t sum_fields(frame_cursor *cursor, uint32_t count) {
    if (cursor->bits == 0) return cursor->base * count;
    int64_t numbers[LM_FRAME_NUMBERS];
    uint64_t sum = 0;
    take_fields(&cursor->parser, cursor->bits, cursor->length, cursor->base, numbers);
    for (uint32_t i = 0; i < count; i++) sum += (uint64_t)numbers[i];
    return sum;
}

void lm_mark_frames(lm_parser *parser, uint32_t count, bool with_sums, lm_marked_frames *frames) {
    lm_assert(count <= LM_BLOCK_ROWS);
    frame_cursor cursor = {*parser, .count = count};
    uint64_t sum = 0;
    frames->bytes = parser->rest;
    frames->count = count;
    while (cursor.next < count && !cursor.parser.failed) {
        uint32_t offset = (uint32_t)(parser->rest.size - cursor.parser.rest.size);
        if (cursor.next % LM_MARK_NUMBERS == 0)
            frames->marks[cursor.next / LM_MARK_NUMBERS] = (lm_frame_mark){cursor.base, sum, offset};
        enter_frame(&cursor);
        if (with_sums) {
            sum += sum_fields(&cursor, cursor.length);
        } else {
            pass_fields(&cursor);
        }
    }
    *parser = cursor.parser;
}

uint64_t lm_frames_at(const lm_marked_frames *frames, uint32_t index) {
    lm_assert(index < frames->count);
    frame_cursor cursor = cursor_at(frames, index / LM_MARK_NUMBERS);
    lm_bytes fields = {"", 0};
    while (cursor.next <= index) {
        enter_frame(&cursor);
        fields = pass_fields(&cursor);
    }
    size_t bit = (size_t)(index % LM_FRAME_NUMBERS) * cursor.bits;
    size_t left = fields.size - bit / 8;
    uint64_t word = 0;
    memcpy(&word, fields.data + bit / 8, left < sizeof word ? left : sizeof word);
    return cursor.base + (cursor.bits == 64 ? word : word >> bit % 8 & ((UINT64_C(1) << cursor.bits) - 1));
}

uint64_t lm_frames_sum(const lm_marked_frames *frames, uint32_t count) {
    lm_assert(count <= frames->count);
    if (count == 0) return 0;
    const uint32_t mark = (count - 1) / LM_MARK_NUMBERS;
    frame_cursor cursor = cursor_at(frames, mark);
    uint64_t sum = frames->marks[mark].sum;
    while (cursor.next < count) {
        uint32_t left = count - cursor.next;
        enter_frame(&cursor);
        sum += sum_fields(&cursor, left < cursor.length ? left : cursor.length);
    }
    return sum;
}

uint32_t lm_frames_reach(const lm_marked_frames *frames, uint64_t total) {
    if (frames->count == 0) return 0;
    uint32_t mark = (frames->count - 1) / LM_MARK_NUMBERS;
    while (frames->marks[mark].sum > total) mark--;
    frame_cursor cursor = cursor_at(frames, mark);
    uint64_t sum = frames->marks[mark].sum;
    while (cursor.next < frames->count) {
        int64_t numbers[LM_FRAME_NUMBERS];
        enter_frame(&cursor);
        take_fields(&cursor.parser, cursor.bits, cursor.length, cursor.base, numbers);
        for (uint32_t i = 0; i < cursor.length; i++) {
            sum += (uint64_t)numbers[i];
            if (sum > total) return cursor.next - cursor.length + i;
        }
    }
    return frames->count;
}
