/* Bit-packed numbers. They are cut into frames of 64, the last perhaps shorter, so that an outlier or a
 * drift widens only its own frame:
 *
 *   signed   the frame's least number, minus that of the frame before (or 0), wrapping
 *   byte     bits in a field: 0 to 56, or 64
 *   fields   each number minus the least, lowest bit first, padded with zeros to a whole byte */
#ifndef LM_COLUMN_FRAMES_H
#define LM_COLUMN_FRAMES_H

#include "base/buffer.h"
#include "column/vector.h"

#define LM_FRAME_NUMBERS 64

/* About how many bytes one frame of `count` numbers takes. */
size_t lm_frame_cost(const int64_t *numbers, uint32_t count);

void lm_put_frames(lm_buffer *buffer, const int64_t *numbers, uint32_t count);

/* Sets every number, even if the parser fails. */
void lm_take_frames(lm_parser *parser, int64_t *numbers, uint32_t count);

/* False if the numbers may lie too far apart, or the bytes are damaged. */
bool lm_take_short_frames(lm_parser *parser, lm_short_numbers *numbers, uint32_t count);

/* Frames with a mark at every eighth, from which single numbers can be read. It borrows the bytes. */
#define LM_MARK_NUMBERS (8 * LM_FRAME_NUMBERS)

typedef struct {
    uint64_t base; /* That of the frame before. */
    uint64_t sum;  /* Of the numbers before, wrapping. */
    uint32_t offset;
} lm_frame_mark;

typedef struct {
    lm_bytes bytes;
    uint32_t count;
    lm_frame_mark marks[LM_BLOCK_ROWS / LM_MARK_NUMBERS];
} lm_marked_frames;

/* The frames may only be read if the parser has not failed. */
void lm_mark_frames(lm_parser *parser, uint32_t count, bool with_sums, lm_marked_frames *frames);
uint64_t lm_frames_at(const lm_marked_frames *frames, uint32_t index);

/* Both need the sums. The first adds up the first `count` numbers. The second gives the index of the one that
 * takes the sum above `total`, or their count. */
uint64_t lm_frames_sum(const lm_marked_frames *frames, uint32_t count);
uint32_t lm_frames_reach(const lm_marked_frames *frames, uint64_t total);

#endif
