/* Runs a predicate on a vector, by turning it into a question about the vector's codes.
 *
 * Each function marks the rows whose code passes. It may mark or skip rows that are NULL or not among
 * `rows`, as is quickest. */
#include "column/kernels.h"
#include "column/predicate_private.h"

#include <math.h>

static lm_interval stored_bounds(const lm_vector *vector) {
    return (lm_interval){(int64_t)vector->base, (int64_t)(vector->base + vector->max_code)};
}

/* `wanted` bounds an integer, or the bits of a real read as one. It may be empty. */
static void mark_stored(const lm_vector *vector, lm_interval wanted, lm_mask *marks) {
    lm_interval bounds = stored_bounds(vector);
    if (wanted.min < bounds.min) wanted.min = bounds.min;
    if (wanted.max > bounds.max) wanted.max = bounds.max;
    if (wanted.min > wanted.max) return;
    const lm_code_interval codes = {(uint64_t)wanted.min - vector->base, (uint64_t)wanted.max - vector->base};
    lm_kernels()->mark_interval(vector, codes, marks);
}

/* A real's rank is its magnitude's bits with its sign, and all NaNs have the rank after infinity's. So the
 * ranks come down to an interval of magnitudes for either sign, and the NaNs of either sign. */
static void mark_reals(const lm_vector *vector, lm_interval ranks, lm_mask *marks) {
    int64_t infinity = lm_real_rank(INFINITY);
    if (ranks.min > infinity + 1) return;
    int64_t min = ranks.min < -infinity ? -infinity : ranks.min;
    if (ranks.max >= 0) {
        mark_stored(vector, (lm_interval){min < 0 ? 0 : min, ranks.max > infinity ? INT64_MAX : ranks.max},
                    marks);
    }
    if (min <= 0) {
        mark_stored(vector, (lm_interval){INT64_MIN + (ranks.max < 0 ? -ranks.max : 0), INT64_MIN - min},
                    marks);
    }
    if (ranks.max > infinity) mark_stored(vector, (lm_interval){INT64_MIN + infinity + 1, -1}, marks);
}

static void mark_ranks(const lm_vector *vector, lm_interval ranks, lm_mask *marks) {
    if (lm_type_storage(vector->type) == LM_REALS) {
        mark_reals(vector, ranks, marks);
    } else {
        mark_stored(vector, ranks, marks);
    }
}

static void mark_compared(lamina_test test, int64_t rank, const lm_vector *vector, lm_mask *marks) {
    if (test == LAMINA_LE) mark_ranks(vector, (lm_interval){INT64_MIN, rank}, marks);
    if (test == LAMINA_GE) mark_ranks(vector, (lm_interval){rank, INT64_MAX}, marks);
    if (test == LAMINA_LT && rank > INT64_MIN) mark_ranks(vector, (lm_interval){INT64_MIN, rank - 1}, marks);
    if (test == LAMINA_GT && rank < INT64_MAX) mark_ranks(vector, (lm_interval){rank + 1, INT64_MAX}, marks);
}

static inline int64_t rank_at(const lm_vector *vector, unsigned width, bool integers, uint32_t row) {
    int64_t stored = (int64_t)(vector->base + lm_code_at(vector->codes, width, row));
    return integers ? stored : lm_value_rank(&(lamina_value){.type = vector->type, .integer = stored});
}

LM_SPECIALISED void mark_by_search(unsigned width, const lm_predicate *predicate, const lm_vector *vector,
                                   const lm_mask *rows, lm_mask *marks) {
    bool integers = lm_type_storage(vector->type) == LM_INTEGERS;
    LM_EACH_BIT(row, rows->words, vector->count) {
        int64_t rank = rank_at(vector, width, integers, row);
        uint64_t bit = lm_predicate_sieve_bit(predicate, rank);
        if ((predicate->sieve[bit / 64] >> bit % 64 & 1) == 0) continue;
        size_t at = lm_predicate_seek(predicate, rank);
        if (at < predicate->count && predicate->ranks[at] == rank) lm_mask_add(marks, row);
    }
}

static void mark_narrow_members(const int64_t *integers, size_t count, const lm_vector *vector,
                                lm_mask *marks) {
    uint64_t members[(UINT16_MAX + 1) / 64];
    memset(members, 0, ((vector->max_code | UINT8_MAX) + 1) / 8);
    for (size_t i = 0; i < count; i++) {
        uint64_t code = (uint64_t)integers[i] - vector->base;
        members[code / 64] |= UINT64_C(1) << code % 64;
    }
    lm_kernels()->mark_members(vector, members, marks);
}

static void mark_listed(const lm_predicate *predicate, const lm_vector *vector, const lm_mask *rows,
                        lm_mask *marks) {
    bool integers = lm_type_storage(vector->type) == LM_INTEGERS;
    size_t first = 0;
    size_t end = predicate->count;
    if (integers) {
        lm_interval bounds = stored_bounds(vector);
        first = lm_predicate_seek(predicate, bounds.min);
        if (bounds.max < INT64_MAX) end = lm_predicate_seek(predicate, bounds.max + 1);
    }
    if (end - first <= LM_MOST_PASSES) {
        for (size_t i = first; i < end; i++) {
            mark_ranks(vector, (lm_interval){predicate->ranks[i], predicate->ranks[i]}, marks);
        }
    } else if (integers && vector->width <= 2) {
        mark_narrow_members(predicate->ranks + first, end - first, vector, marks);
    } else {
        LM_FOR_WIDTH(vector->width, mark_by_search, predicate, vector, rows, marks);
    }
}

static void mark_numbers(const lm_predicate *predicate, const lm_vector *vector, const lm_mask *rows,
                         lm_mask *marks) {
    if (!lm_predicate_has_list(predicate)) {
        mark_compared(predicate->test, predicate->ranks[0], vector, marks);
        return;
    }
    mark_listed(predicate, vector, rows, marks);
    if (predicate->test != LAMINA_NE) return;
    for (uint32_t word = 0; word < LM_MASK_WORDS; word++) marks->words[word] = ~marks->words[word];
}

static bool code_passes(const lm_predicate *predicate, const lm_vector *vector, uint64_t code) {
    const lamina_value value = lm_vector_decode(vector, code);
    return lm_predicate_passes(predicate, &value);
}

/* Most entries differ from a text in size or in their last byte, which is quicker to see than their order. */
static bool entry_is(const lm_vector *vector, uint32_t code, lm_bytes text) {
    lm_bytes entry = lm_vector_entry(vector, code);
    return entry.size == text.size &&
           (text.size == 0 || entry.data[text.size - 1] == text.data[text.size - 1]) &&
           lm_bytes_equal(entry, text);
}

static bool entry_passes(const lm_predicate *predicate, const lm_vector *vector, uint32_t code) {
    if (!lm_predicate_has_list(predicate) || predicate->count != 1)
        return code_passes(predicate, vector, code);
    return entry_is(vector, code, lm_value_bytes(predicate->values)) == (predicate->test == LAMINA_ANY_OF);
}

/* Compares each entry of the dictionary once, or each row if there are fewer of those. */
static void mark_text(const lm_predicate *predicate, const lm_vector *vector, const lm_mask *rows,
                      lm_mask *marks) {
    if (lm_mask_count(rows) <= vector->max_code) {
        LM_EACH_BIT(row, rows->words, vector->count) {
            if (entry_passes(predicate, vector, lm_vector_code(vector, row))) lm_mask_add(marks, row);
        }
        return;
    }
    lm_mask members = {0};
    lm_code_interval span = {0};
    uint32_t count = 0;
    for (uint32_t code = 0; code <= vector->max_code; code++) {
        if (!entry_passes(predicate, vector, code)) continue;
        lm_mask_add(&members, code);
        if (count++ == 0) span.min = code;
        span.max = code;
    }
    if (count == span.max - span.min + 1) {
        lm_kernels()->mark_interval(vector, span, marks);
    } else if (count > 0) {
        lm_kernels()->mark_members(vector, members.words, marks);
    }
}

void lm_predicate_filter(const lm_predicate *predicate, const lm_vector *vector, lm_mask *rows) {
    lm_mask marks = {0};
    if (vector->width == 0) {
        if (code_passes(predicate, vector, 0)) marks = *rows;
    } else if (lm_type_storage(vector->type) == LM_BYTES) {
        mark_text(predicate, vector, rows, &marks);
    } else {
        mark_numbers(predicate, vector, rows, &marks);
    }
    lm_vector_drop_nulls(vector, &marks);
    if (predicate->null_passes && vector->nulls != NULL) {
        for (uint32_t word = 0; word < lm_mask_words(vector->count); word++)
            marks.words[word] |= vector->nulls[word];
    }
    for (uint32_t word = 0; word < LM_MASK_WORDS; word++) rows->words[word] &= marks.words[word];
}
