/* From 1 to LM_BLOCK_ROWS numbers, in whichever encoding is shortest. The reader knows how many there are.
 * A byte names the encoding, and what follows it is:
 *
 *   CONSTANT    signed: the number
 *   PLAIN       8 bytes for each number
 *   PACKED      frames (see frames.h): the numbers
 *   DELTA       signed: the first number; frames: each later one minus the one before
 *   RUNS        varint: how many runs; frames: their numbers; frames: their lengths
 *   DICTIONARY  varint: how many entries; frames: the entries; frames: each number's entry
 *   SCALED      signed: an origin; varint: a step; a sequence that is not SCALED: the steps to each number
 *
 * All arithmetic wraps at 64 bits. */
#ifndef LM_COLUMN_SEQUENCE_H
#define LM_COLUMN_SEQUENCE_H

#include "column/frames.h"

/* These numbers are stored. */
typedef enum {
    LM_ENCODING_CONSTANT = 0,
    LM_ENCODING_PLAIN = 1,
    LM_ENCODING_PACKED = 2,
    LM_ENCODING_DELTA = 3,
    LM_ENCODING_RUNS = 4,
    LM_ENCODING_DICTIONARY = 5,
    LM_ENCODING_SCALED = 6
} lm_encoding;

/* Works in place, and leaves the numbers overwritten. */
void lm_put_sequence(lm_buffer *buffer, int64_t *numbers, uint32_t count);

/* False, with the parser failed and the numbers unset, if the bytes are damaged. */
bool lm_take_sequence(lm_parser *parser, int64_t *numbers, uint32_t count);

/* A quicker way for most sequences. If it gives false, it has left the parser as it was for the other. */
bool lm_take_short_sequence(lm_parser *parser, lm_short_numbers *numbers, uint32_t count);

/* A sequence from which single numbers can be read. It borrows the bytes. */
typedef struct {
    uint8_t encoding; /* Within SCALED. */
    uint64_t origin;
    uint64_t step;
    uint64_t first;
    lm_marked_frames values;
    lm_marked_frames codes;
} lm_marked_sequence;

/* Both are false if the bytes are damaged. */
bool lm_mark_sequence(lm_parser *parser, uint32_t count, lm_marked_sequence *sequence);
bool lm_sequence_at(const lm_marked_sequence *sequence, uint32_t index, uint64_t *number);

/* Part of the format: an encoder stays within these, and a decoder refuses more. */
#define LM_MAX_RUNS 2048
#define LM_MAX_DICTIONARY_NUMBERS 4096

#endif
