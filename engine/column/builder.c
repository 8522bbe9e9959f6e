#include "column/builder.h"

#include "column/chunk.h"
#include "column/dictionary.h"
#include "column/kernels.h"

#include <math.h>

enum { MAX_TEXT_BYTES = 1 << 30 };

struct lm_builder {
    lamina_type type;
    LM_LIST(int64_t) numbers; /* As in a loose column, but those of NULL rows are not set yet. */
    lm_mask nulls;
    uint32_t null_count;
    lm_dictionary dictionary;
    bool allows_repeats;
    LM_LIST(int64_t) entry_sizes;
};

bool lm_builder_create(lamina_type type, lm_builder **builder, lamina_status *status) {
    if (!LM_NEW(*builder, 1, status)) return false;
    (*builder)->type = type;
    return true;
}

void lm_builder_free(lm_builder *builder) {
    if (builder == NULL) return;
    free(builder->numbers.items);
    lm_dictionary_free(&builder->dictionary);
    free(builder->entry_sizes.items);
    free(builder);
}

void lm_builder_allow_repeats(lm_builder *builder) {
    builder->allows_repeats = true;
}

static void mark_null(lm_builder *builder, size_t row) {
    lm_mask_add(&builder->nulls, (uint32_t)row);
    builder->null_count++;
}

static void add_numbers(lm_builder *builder, const lamina_value *values, size_t count, size_t stride) {
    size_t first = builder->numbers.count;
    int64_t *numbers = builder->numbers.items + first;
    for (size_t i = 0; i < count; i++) {
        const lamina_value *value = &values[i * stride];
        numbers[i] = value->integer;
        if (lm_is_null(value)) mark_null(builder, first + i);
    }
    builder->numbers.count += count;
}

static bool check_text_size(const lm_builder *builder, lamina_status *status) {
    return builder->dictionary.text.size < MAX_TEXT_BYTES ||
           lm_fail(status, LAMINA_LIMIT, "one block of a column cannot hold 1 GiB of text");
}

/* Text that has not repeated for a while seldom will, and hashing is most of the cost of adding it. */
static bool add_entry(lm_builder *builder, size_t row, lm_bytes text, uint32_t *entry,
                      lamina_status *status) {
    enum { ROWS_TO_JUDGE = 128 };
    if (builder->allows_repeats && row >= ROWS_TO_JUDGE && builder->dictionary.entries.count == row)
        return lm_dictionary_list(&builder->dictionary, text, entry, status);
    return lm_dictionary_intern(&builder->dictionary, text, entry, status);
}

static bool add_text(lm_builder *builder, const lamina_value *values, size_t count, size_t stride,
                     lamina_status *status) {
    int64_t *numbers = builder->numbers.items + builder->numbers.count;
    for (size_t i = 0; i < count; i++) {
        const lamina_value *value = &values[i * stride];
        uint32_t entry = 0;
        if (lm_is_null(value)) {
            mark_null(builder, builder->numbers.count + i);
        } else if (stride == 0 && i > 0) {
            entry = (uint32_t)numbers[0];
        } else if (!add_entry(builder, builder->numbers.count + i, lm_value_bytes(value), &entry, status)) {
            return false;
        }
        numbers[i] = entry;
    }
    builder->numbers.count += count;
    return check_text_size(builder, status);
}

static bool make_room(lm_builder *builder, size_t count, lamina_status *status) {
    if (count > LM_BLOCK_ROWS - builder->numbers.count) {
        return lm_fail(status, LAMINA_LIMIT, "one block cannot hold more than %d rows", LM_BLOCK_ROWS);
    }
    return LM_RESERVE(&builder->numbers, count, status);
}

bool lm_builder_add(lm_builder *builder, const lamina_value *values, size_t count, size_t stride,
                    lamina_status *status) {
    if (count == 0) return true;
    if (!make_room(builder, count, status)) return false;
    if (lm_type_storage(builder->type) == LM_BYTES) return add_text(builder, values, count, stride, status);
    add_numbers(builder, values, count, stride);
    return true;
}

LM_SPECIALISED void gather_codes(unsigned width, const lm_column_values *column, uint32_t first,
                                 uint32_t count, uint64_t base, int64_t *restrict numbers) {
    const void *codes = column->vector->codes;
    const uint16_t *selection = column->selection;
    if (selection == NULL) {
        for (size_t i = 0; i < count; i++) numbers[i] = (int64_t)(base + lm_code_at(codes, width, first + i));
    } else {
        for (size_t i = 0; i < count; i++)
            numbers[i] = (int64_t)(base + lm_code_at(codes, width, selection[first + i]));
    }
}

static void gather_nulls(lm_builder *builder, const lm_column_values *column, uint32_t first,
                         uint32_t count) {
    const lm_vector *vector = column->vector;
    const uint16_t *selection = column->selection;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = selection == NULL ? first + i : selection[first + i];
        if (selection == NULL && vector->nulls[at / 64] >> at % 64 == 0) {
            i += 63 - at % 64;
        } else if (lm_vector_is_null(vector, at)) {
            mark_null(builder, builder->numbers.count + i);
        }
    }
}

/* Turns the vector's codes that have just been gathered into entries of the builder's own dictionary. */
static bool translate_codes(lm_builder *builder, const lm_vector *vector, uint32_t count,
                            lamina_status *status) {
    enum { ENTRIES_CLEARED_PER_ROW = 32 };
    uint16_t known[LM_BLOCK_ROWS]; /* For each code, its entry plus one, or 0. */
    bool remembers = vector->max_code < LM_BLOCK_ROWS && vector->max_code / ENTRIES_CLEARED_PER_ROW < count;
    if (remembers) memset(known, 0, (vector->max_code + 1) * sizeof *known);
    int64_t *numbers = builder->numbers.items;
    for (size_t row = builder->numbers.count, end = row + count; row < end; row++) {
        if (vector->nulls != NULL && lm_mask_has(&builder->nulls, (uint32_t)row)) continue;
        uint64_t code = (uint64_t)numbers[row];
        uint32_t entry = 0;
        if (remembers && known[code] != 0) {
            entry = known[code] - 1U;
        } else if (!lm_dictionary_intern(&builder->dictionary, lm_vector_entry(vector, code), &entry,
                                         status)) {
            return false;
        } else if (remembers) {
            known[code] = (uint16_t)(entry + 1);
        }
        numbers[row] = entry;
    }
    return check_text_size(builder, status);
}

static bool add_vector(lm_builder *builder, const lm_column_values *column, uint32_t first, uint32_t count,
                       lamina_status *status) {
    const lm_vector *vector = column->vector;
    lm_assert(lm_type_equal(vector->type, builder->type));
    if (!make_room(builder, count, status)) return false;
    bool has_dictionary = lm_type_storage(builder->type) == LM_BYTES;
    uint64_t base = has_dictionary ? 0 : vector->base;
    int64_t *numbers = builder->numbers.items + builder->numbers.count;
    if (vector->width == 0) {
        gather_codes(0, column, first, count, base, numbers);
    } else {
        LM_FOR_WIDTH(vector->width, gather_codes, column, first, count, base, numbers);
    }
    if (vector->nulls != NULL) gather_nulls(builder, column, first, count);
    if (has_dictionary && !translate_codes(builder, vector, count, status)) return false;
    builder->numbers.count += count;
    return true;
}

bool lm_builder_add_column(lm_builder *builder, const lm_column_values *column, uint32_t first,
                           uint32_t count, lamina_status *status) {
    lm_assert(count > 0 && !lm_column_is_absent(column));
    if (column->vector != NULL) return add_vector(builder, column, first, count, status);
    if (column->selection == NULL)
        return lm_builder_add(builder, column->values + first * column->stride, count, column->stride,
                              status);
    for (uint32_t row = first; row < first + count; row++) {
        if (!lm_builder_add(builder, column->values + column->selection[row] * column->stride, 1, 1, status))
            return false;
    }
    return true;
}

/* A NULL row repeats its neighbour, so that it neither widens the bounds nor breaks a run. */
static void fill_nulls(lm_builder *builder) {
    int64_t *numbers = builder->numbers.items;
    uint32_t count = (uint32_t)builder->numbers.count;
    uint32_t first_value = 0;
    while (first_value < count && lm_mask_has(&builder->nulls, first_value)) first_value++;
    int64_t first_number = first_value < count ? numbers[first_value] : 0;
    LM_EACH_BIT(row, builder->nulls.words, count) {
        numbers[row] = row == 0 ? first_number : numbers[row - 1];
    }
}

static bool lend_column(lm_builder *builder, lm_loose_column *column, lamina_status *status) {
    lm_assert(builder->numbers.count > 0);
    *column = (lm_loose_column){
        .type = builder->type, .count = (uint32_t)builder->numbers.count, .numbers = builder->numbers.items};
    if (builder->null_count > 0) {
        fill_nulls(builder);
        column->nulls = builder->nulls.words;
    }
    if (lm_type_storage(builder->type) != LM_BYTES) return true;

    /* Rows that are all NULL still need an entry to point at. */
    const lm_dictionary *dictionary = &builder->dictionary;
    column->entry_count = dictionary->entries.count == 0 ? 1 : (uint32_t)dictionary->entries.count;
    if (!LM_RESERVE(&builder->entry_sizes, column->entry_count, status)) return false;
    column->entry_sizes = builder->entry_sizes.items;
    for (size_t i = 0; i < dictionary->entries.count; i++)
        column->entry_sizes[i] = dictionary->entries.items[i].size;
    column->text = lm_buffer_bytes(&dictionary->text);
    if (dictionary->entries.count == 0) {
        column->text = lm_blank_entry(builder->type);
        column->entry_sizes[0] = (int64_t)column->text.size;
    }
    return true;
}

static lm_interval rank_reals(const lm_loose_column *column) {
    double min = INFINITY;
    double max = -INFINITY;
    uint32_t nans = 0;
    for (uint32_t row = 0; row < column->count; row++) {
        double real = (lamina_value){.integer = column->numbers[row]}.real;
        min = real < min ? real : min;
        max = real > max ? real : max;
        nans += isnan(real) != 0;
    }
    return (lm_interval){lm_real_rank(nans == column->count ? NAN : min), lm_real_rank(nans > 0 ? NAN : max)};
}

static lm_interval rank_entries(const lm_builder *builder) {
    lm_interval ranks = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < builder->dictionary.entries.count; i++) {
        lm_bytes entry = lm_dictionary_at(&builder->dictionary, i);
        const lamina_value value = {.type = builder->type, .size = (uint32_t)entry.size, .bytes = entry.data};
        ranks = lm_interval_with(ranks, lm_value_rank(&value));
    }
    return ranks;
}

static lm_interval rank_column(const lm_builder *builder, const lm_loose_column *column) {
    if (builder->null_count == column->count) return (lm_interval){0, 0};
    switch (lm_type_storage(builder->type)) {
    case LM_INTEGERS:
        return lm_kernels()->bound(column->numbers, column->count);
    case LM_REALS:
        return rank_reals(column);
    default:
        return rank_entries(builder);
    }
}

static void empty(lm_builder *builder) {
    if (builder->null_count > 0) builder->nulls = (lm_mask){0};
    builder->null_count = 0;
    builder->numbers.count = 0;
    lm_dictionary_clear(&builder->dictionary);
}

bool lm_builder_chunk(lm_builder *builder, lm_buffer *chunk, lm_pieces *pieces, lm_statistics *statistics,
                      lamina_status *status) {
    lm_loose_column column;
    bool ok = lend_column(builder, &column, status);
    if (ok) {
        lm_interval ranks = rank_column(builder, &column);
        *statistics = (lm_statistics){.min = ranks.min, .max = ranks.max, .null_count = builder->null_count};
        ok = pieces != NULL && lm_worth_paging(&column) ? lm_paged_encode(&column, chunk, pieces, status)
                                                        : lm_chunk_encode(&column, chunk, status);
    }
    empty(builder);
    return ok;
}

bool lm_builder_vector(lm_builder *builder, lm_vector **vector, lamina_status *status) {
    lm_loose_column column;
    *vector = NULL;
    bool ok = lend_column(builder, &column, status) && lm_vector_create(&column, vector, status);
    empty(builder);
    return ok;
}
