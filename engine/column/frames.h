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

#endif
