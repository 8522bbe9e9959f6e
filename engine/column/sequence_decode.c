/* Reads a sequence, trusting none of its lengths and indexes. */
#include "column/frames.h"
#include "column/sequence.h"

static void fill(int64_t *numbers, size_t count, int64_t number) {
    for (size_t i = 0; i < count; i++) numbers[i] = number;
}

static bool take_plain(lm_parser *parser, int64_t *numbers, uint32_t count) {
    lm_bytes bytes = lm_take(parser, count * sizeof *numbers);
    memcpy(numbers, bytes.data, bytes.size);
    return !parser->failed;
}

static void take_deltas(lm_parser *parser, int64_t *numbers, uint32_t count) {
    numbers[0] = lm_take_signed(parser);
    lm_take_frames(parser, numbers + 1, count - 1);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += (uint64_t)numbers[i];
        numbers[i] = (int64_t)sum;
    }
}

/* False unless they cover exactly `count` numbers. */
static bool take_run_lengths(lm_parser *parser, int64_t *lengths, uint32_t runs, uint64_t count) {
    lm_take_frames(parser, lengths, runs);
    for (size_t run = 0; run < runs; run++) {
        if ((uint64_t)lengths[run] > count) return false;
        count -= (uint64_t)lengths[run];
    }
    return count == 0;
}

static bool take_runs(lm_parser *parser, int64_t *numbers, uint32_t count) {
    int64_t values[LM_MAX_RUNS];
    int64_t lengths[LM_MAX_RUNS];
    uint64_t runs = lm_take_varint(parser);
    if (runs > LM_MAX_RUNS) return false;
    lm_take_frames(parser, values, (uint32_t)runs);
    if (!take_run_lengths(parser, lengths, (uint32_t)runs, count)) return false;
    for (size_t run = 0; run < runs; numbers += lengths[run++])
        fill(numbers, (size_t)lengths[run], values[run]);
    return true;
}

static bool take_dictionary(lm_parser *parser, int64_t *numbers, uint32_t count) {
    int64_t entries[LM_MAX_DICTIONARY_NUMBERS];
    uint64_t entry_count = lm_take_varint(parser);
    if (entry_count > LM_MAX_DICTIONARY_NUMBERS) return false;
    lm_take_frames(parser, entries, (uint32_t)entry_count);
    lm_take_frames(parser, numbers, count);
    for (uint32_t i = 0; i < count; i++) {
        if ((uint64_t)numbers[i] >= entry_count) return false;
        numbers[i] = entries[numbers[i]];
    }
    return true;
}

static bool take_unscaled(lm_parser *parser, uint8_t encoding, int64_t *numbers, uint32_t count) {
    switch (encoding) {
    case LM_ENCODING_CONSTANT:
        fill(numbers, count, lm_take_signed(parser));
        return true;
    case LM_ENCODING_PLAIN:
        return take_plain(parser, numbers, count);
    case LM_ENCODING_PACKED:
        lm_take_frames(parser, numbers, count);
        return true;
    case LM_ENCODING_DELTA:
        take_deltas(parser, numbers, count);
        return true;
    case LM_ENCODING_RUNS:
        return take_runs(parser, numbers, count);
    case LM_ENCODING_DICTIONARY:
        return take_dictionary(parser, numbers, count);
    default:
        return false;
    }
}

static bool take_scaled(lm_parser *parser, int64_t *numbers, uint32_t count) {
    uint64_t origin = (uint64_t)lm_take_signed(parser);
    uint64_t step = lm_take_varint(parser);
    if (!take_unscaled(parser, lm_take_byte(parser), numbers, count)) return false;
    for (uint32_t i = 0; i < count; i++) numbers[i] = (int64_t)(origin + (uint64_t)numbers[i] * step);
    return true;
}

bool lm_take_sequence(lm_parser *parser, int64_t *numbers, uint32_t count) {
    uint8_t encoding = lm_take_byte(parser);
    bool sound = encoding == LM_ENCODING_SCALED ? take_scaled(parser, numbers, count)
                                                : take_unscaled(parser, encoding, numbers, count);
    if (!sound) parser->failed = true;
    return !parser->failed;
}

static void fill_short(uint16_t *codes, size_t count, uint16_t code) {
    for (size_t i = 0; i < count; i++) codes[i] = code;
}

static bool take_short_runs(lm_parser *parser, lm_short_numbers *numbers, uint32_t count) {
    lm_short_numbers values;
    int64_t lengths[LM_MAX_RUNS];
    uint64_t runs = lm_take_varint(parser);
    if (runs > LM_MAX_RUNS || !lm_take_short_frames(parser, &values, (uint32_t)runs)) return false;
    if (!take_run_lengths(parser, lengths, (uint32_t)runs, count)) return false;
    numbers->base = values.base;
    uint16_t *codes = numbers->codes;
    for (size_t run = 0; run < runs; codes += lengths[run++])
        fill_short(codes, (size_t)lengths[run], values.codes[run]);
    return true;
}

static bool take_short_dictionary(lm_parser *parser, lm_short_numbers *numbers, uint32_t count) {
    lm_short_numbers entries;
    uint64_t entry_count = lm_take_varint(parser);
    if (entry_count > LM_MAX_DICTIONARY_NUMBERS ||
        !lm_take_short_frames(parser, &entries, (uint32_t)entry_count) ||
        !lm_take_short_frames(parser, numbers, count) || numbers->base != 0) {
        return false;
    }
    numbers->base = entries.base;
    for (uint32_t i = 0; i < count; i++) {
        if (numbers->codes[i] >= entry_count) return false;
        numbers->codes[i] = entries.codes[numbers->codes[i]];
    }
    return true;
}

static bool take_short(lm_parser *parser, lm_short_numbers *numbers, uint32_t count) {
    switch (lm_take_byte(parser)) {
    case LM_ENCODING_CONSTANT:
        numbers->base = lm_take_signed(parser);
        fill_short(numbers->codes, count, 0);
        return true;
    case LM_ENCODING_PACKED:
        return lm_take_short_frames(parser, numbers, count);
    case LM_ENCODING_RUNS:
        return take_short_runs(parser, numbers, count);
    case LM_ENCODING_DICTIONARY:
        return take_short_dictionary(parser, numbers, count);
    default:
        return false;
    }
}

bool lm_take_short_sequence(lm_parser *parser, lm_short_numbers *numbers, uint32_t count) {
    lm_parser ahead = *parser;
    if (!take_short(&ahead, numbers, count) || ahead.failed) return false;
    *parser = ahead;
    return true;
}
