/* Chooses an encoding for a sequence, and writes it. */
#include "column/frames.h"
#include "column/kernels.h"
#include "column/sequence.h"

enum { SAMPLED_FRAMES = 32 };

/* Estimates, in bytes. */
typedef struct {
    size_t packed;
    size_t delta;
} frame_costs;

static int64_t difference(int64_t number, int64_t before) {
    return (int64_t)((uint64_t)number - (uint64_t)before);
}

static frame_costs estimate_frames(const int64_t *numbers, uint32_t count) {
    /* An odd stride does not fall in step with data whose period is a power of two. */
    uint32_t stride = (count / LM_FRAME_NUMBERS / SAMPLED_FRAMES | 1) * LM_FRAME_NUMBERS;
    frame_costs costs = {0};
    uint32_t sampled = 0;
    for (uint32_t at = 0; at < count; at += stride) {
        uint32_t length = count - at < LM_FRAME_NUMBERS ? count - at : LM_FRAME_NUMBERS;
        const int64_t *frame = numbers + at;
        int64_t deltas[LM_FRAME_NUMBERS];
        for (uint32_t i = 1; i < length; i++) deltas[i] = difference(frame[i], frame[i - 1]);
        deltas[0] = at == 0 ? difference(frame[1], frame[0]) : difference(frame[0], frame[-1]);
        costs.packed += lm_frame_cost(frame, length);
        costs.delta += lm_frame_cost(deltas, length);
        sampled += length;
    }
    lm_assert(sampled > 0);
    return (frame_costs){costs.packed * count / sampled, costs.delta * count / sampled};
}

static size_t frames_cost(const int64_t *numbers, uint32_t count) {
    size_t cost = 0;
    for (uint32_t at = 0; at < count; at += LM_FRAME_NUMBERS) {
        cost += lm_frame_cost(numbers + at, count - at < LM_FRAME_NUMBERS ? count - at : LM_FRAME_NUMBERS);
    }
    return cost;
}

/* Stops counting soon after `most`. */
static uint32_t count_runs(const int64_t *numbers, uint32_t count, uint32_t most) {
    uint32_t runs = 1;
    for (uint32_t i = 1; i < count && runs <= most; i++) runs += numbers[i] != numbers[i - 1];
    return runs;
}

/* Writes nothing unless the runs are long and take less than `budget` bytes. */
static bool try_runs(lm_buffer *buffer, const int64_t *numbers, uint32_t count, size_t budget) {
    uint32_t most = count / (LM_BLOCK_ROWS / LM_MAX_RUNS);
    if (count_runs(numbers, count, most) > most) return false;

    int64_t values[LM_MAX_RUNS];
    int64_t lengths[LM_MAX_RUNS];
    uint32_t runs = 0;
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && numbers[end] == numbers[start]) end++;
        values[runs] = numbers[start];
        lengths[runs++] = end - start;
    }
    if (frames_cost(values, runs) + frames_cost(lengths, runs) >= budget) return false;
    lm_put_byte(buffer, LM_ENCODING_RUNS);
    lm_put_varint(buffer, runs);
    lm_put_frames(buffer, values, runs);
    lm_put_frames(buffer, lengths, runs);
    return true;
}

/* The most entries, a power of two, with which a dictionary saves an eighth of `budget`; or 0. */
static uint32_t affordable_entries(uint32_t count, size_t budget) {
    uint32_t affordable = 0;
    for (unsigned bits = 1; 1U << bits <= LM_MAX_DICTIONARY_NUMBERS; bits++) {
        size_t entries_cost = (budget << bits) / count;
        size_t indexes_cost = (size_t)count * bits / 8 + (size_t)2 * (count / LM_FRAME_NUMBERS + 1);
        if (entries_cost + indexes_cost <= budget - budget / 8) affordable = 1U << bits;
    }
    return affordable;
}

/* Changes nothing unless so few numbers are distinct that it takes well under `budget` bytes. */
static bool try_dictionary(lm_buffer *buffer, int64_t *numbers, uint32_t count, size_t budget) {
    uint32_t most = affordable_entries(count, budget);
    if (most == 0) return false;
    int64_t entries[LM_MAX_DICTIONARY_NUMBERS];
    uint16_t slots[4 * LM_MAX_DICTIONARY_NUMBERS]; /* An entry's index plus one, or 0. */
    uint16_t indexes[LM_BLOCK_ROWS];
    size_t capacity = most < 64 ? 256 : (size_t)4 * most;
    memset(slots, 0, capacity * sizeof *slots);
    uint32_t entry_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        size_t slot = lm_hash_integer((uint64_t)numbers[i]) & (capacity - 1);
        while (slots[slot] != 0 && entries[slots[slot] - 1] != numbers[i]) slot = (slot + 1) & (capacity - 1);
        if (slots[slot] == 0) {
            if (entry_count == most) return false;
            entries[entry_count++] = numbers[i];
            slots[slot] = (uint16_t)entry_count;
        }
        indexes[i] = slots[slot] - 1;
    }
    for (uint32_t i = 0; i < count; i++) numbers[i] = indexes[i];
    lm_put_byte(buffer, LM_ENCODING_DICTIONARY);
    lm_put_varint(buffer, entry_count);
    lm_put_frames(buffer, entries, entry_count);
    lm_put_frames(buffer, numbers, count);
    return true;
}

static void put_deltas(lm_buffer *buffer, int64_t *numbers, uint32_t count) {
    lm_put_byte(buffer, LM_ENCODING_DELTA);
    lm_put_signed(buffer, numbers[0]);
    for (size_t i = 0; i + 1 < count; i++) numbers[i] = difference(numbers[i + 1], numbers[i]);
    lm_put_frames(buffer, numbers, count - 1);
}

/* For numbers that are not all equal. */
static void put_unscaled(lm_buffer *buffer, int64_t *numbers, uint32_t count) {
    frame_costs costs = estimate_frames(numbers, count);
    /* Deltas are slower to decode, so they have to save something. */
    bool by_delta = costs.delta < costs.packed - costs.packed / 16;
    size_t cost = by_delta ? costs.delta : costs.packed;
    if (try_runs(buffer, numbers, count, cost) || try_dictionary(buffer, numbers, count, cost)) return;
    if (cost >= count * sizeof *numbers) {
        lm_put_byte(buffer, LM_ENCODING_PLAIN);
        lm_put(buffer, numbers, count * sizeof *numbers);
    } else if (by_delta) {
        put_deltas(buffer, numbers, count);
    } else {
        lm_put_byte(buffer, LM_ENCODING_PACKED);
        lm_put_frames(buffer, numbers, count);
    }
}

/* Divides by multiplying, which is exact for the multiples of `step` and several times as fast. */
typedef struct {
    uint64_t step;
    unsigned twos;         /* The step is an odd number times 2^twos. */
    uint64_t inverse;      /* Of that odd number, modulo 2^64. */
    uint64_t max_quotient; /* What is not a multiple gives more than this. */
} divider;

static divider divider_of(uint64_t step) {
    divider by = {.step = step, .twos = lm_lowest_bit(step), .max_quotient = UINT64_MAX / step};
    uint64_t odd = step >> by.twos;
    by.inverse = odd; /* Right in its lowest 3 bits; each round of Newton's method doubles that. */
    for (unsigned round = 0; round < 5; round++) by.inverse *= 2 - odd * by.inverse;
    return by;
}

static uint64_t divide(uint64_t number, divider by) {
    uint64_t product = number * by.inverse;
    return product >> by.twos | product << (-by.twos & 63);
}

static uint64_t greatest_common_divisor(uint64_t left, uint64_t right) {
    while (right != 0) {
        uint64_t remainder = left % right;
        left = right;
        right = remainder;
    }
    return left;
}

/* The largest step that leads from the least number to all others: a second or an hour for most
 * timestamps, and 2^29 for floats that are held as doubles. */
static divider common_step(const int64_t *numbers, uint32_t count, lm_interval bounds) {
    divider by = divider_of(lm_interval_spread(bounds));
    for (uint32_t i = 0; i < count && by.step > 1; i++) {
        uint64_t distance = (uint64_t)difference(numbers[i], bounds.min);
        if (divide(distance, by) > by.max_quotient)
            by = divider_of(greatest_common_divisor(by.step, distance));
    }
    return by;
}

void lm_put_sequence(lm_buffer *buffer, int64_t *numbers, uint32_t count) {
    lm_assert(count > 0 && count <= LM_BLOCK_ROWS);
    lm_interval bounds = lm_kernels()->bound(numbers, count);
    if (count == 1 || bounds.min == bounds.max) {
        lm_put_byte(buffer, LM_ENCODING_CONSTANT);
        lm_put_signed(buffer, bounds.min);
        return;
    }
    divider by = common_step(numbers, count, bounds);
    if (by.step > 1) {
        lm_put_byte(buffer, LM_ENCODING_SCALED);
        lm_put_signed(buffer, bounds.min);
        lm_put_varint(buffer, by.step);
        for (uint32_t i = 0; i < count; i++) {
            numbers[i] = (int64_t)divide((uint64_t)difference(numbers[i], bounds.min), by);
        }
    }
    put_unscaled(buffer, numbers, count);
}
