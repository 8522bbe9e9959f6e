/* Reads single numbers of a sequence, trusting none of its lengths and indexes. */
#include "column/sequence.h"

/* The lengths of runs take the place of the codes. */
static bool mark_lists(lm_parser *parser, uint32_t count, lm_marked_sequence *sequence) {
    bool has_runs = sequence->encoding == LM_ENCODING_RUNS;
    uint64_t listed = lm_take_varint(parser);
    if (listed > (has_runs ? LM_MAX_RUNS : LM_MAX_DICTIONARY_NUMBERS)) return false;
    lm_mark_frames(parser, (uint32_t)listed, false, &sequence->values);
    lm_mark_frames(parser, has_runs ? (uint32_t)listed : count, has_runs, &sequence->codes);
    return true;
}

static bool mark_unscaled(lm_parser *parser, uint32_t count, lm_marked_sequence *sequence) {
    switch (sequence->encoding) {
    case LM_ENCODING_CONSTANT:
        sequence->first = (uint64_t)lm_take_signed(parser);
        return true;
    case LM_ENCODING_PLAIN:
        sequence->values.bytes = lm_take(parser, count * sizeof(uint64_t));
        return true;
    case LM_ENCODING_PACKED:
        lm_mark_frames(parser, count, false, &sequence->values);
        return true;
    case LM_ENCODING_DELTA:
        sequence->first = (uint64_t)lm_take_signed(parser);
        lm_mark_frames(parser, count - 1, true, &sequence->values);
        return true;
    case LM_ENCODING_RUNS:
    case LM_ENCODING_DICTIONARY:
        return mark_lists(parser, count, sequence);
    default:
        return false;
    }
}

bool lm_mark_sequence(lm_parser *parser, uint32_t count, lm_marked_sequence *sequence) {
    lm_assert(count > 0 && count <= LM_BLOCK_ROWS);
    sequence->first = sequence->origin = 0;
    sequence->step = 1;
    sequence->encoding = lm_take_byte(parser);
    if (sequence->encoding == LM_ENCODING_SCALED) {
        sequence->origin = (uint64_t)lm_take_signed(parser);
        sequence->step = lm_take_varint(parser);
        sequence->encoding = lm_take_byte(parser);
    }
    return mark_unscaled(parser, count, sequence) && !parser->failed;
}

bool lm_sequence_at(const lm_marked_sequence *sequence, uint32_t index, uint64_t *number) {
    uint64_t unscaled = sequence->first;
    uint64_t listed = index;
    switch (sequence->encoding) {
    case LM_ENCODING_CONSTANT:
        break;
    case LM_ENCODING_PLAIN:
        memcpy(&unscaled, sequence->values.bytes.data + index * sizeof unscaled, sizeof unscaled);
        break;
    case LM_ENCODING_DELTA:
        unscaled += lm_frames_sum(&sequence->values, index);
        break;
    default:
        if (sequence->encoding == LM_ENCODING_RUNS) listed = lm_frames_reach(&sequence->codes, index);
        if (sequence->encoding == LM_ENCODING_DICTIONARY) listed = lm_frames_at(&sequence->codes, index);
        if (listed >= sequence->values.count) return false;
        unscaled = lm_frames_at(&sequence->values, (uint32_t)listed);
    }
    *number = sequence->origin + unscaled * sequence->step;
    return true;
}
