/* Measures the rows of one block, cell by cell. `rows` are the chosen ones that are not NULL. */
#include "query/tally.h"

static inline size_t cell_of(const lm_cells *cells, size_t row) {
    return cells->count == 1 ? 0 : cells->of_row[row];
}

static void count_values(const lm_vector *input, const lm_mask *chosen, const lm_cells *cells,
                         lm_tally *tallies) {
    for (size_t i = 0; i < cells->used_count; i++) {
        tallies[cells->used[i]] = (lm_tally){.count = cells->sizes[cells->used[i]]};
    }
    if (input == NULL || input->nulls == NULL) return;
    lm_mask nulls = {0};
    for (uint32_t word = 0; word < lm_mask_words(input->count); word++) {
        nulls.words[word] = input->nulls[word] & chosen->words[word];
    }
    if (cells->count == 1) {
        tallies[0].count -= lm_mask_count(&nulls);
        return;
    }
    LM_EACH_BIT(row, nulls.words, input->count) {
        tallies[cells->of_row[row]].count--;
    }
}

static void sum_codes(const lm_vector *input, const lm_mask *rows, const lm_cells *cells, lm_tally *tallies) {
    if (cells->count == 1) {
        tallies[0].integer_sum = lm_kernels()->sum_codes(input, rows);
    } else if (cells->by_codes && input->width < 8) {
        uint64_t sums[LM_BLOCK_ROWS];
        lm_cells_sum(cells, input, rows, sums);
        for (size_t i = 0; i < cells->used_count; i++)
            tallies[cells->used[i]].integer_sum = sums[cells->used[i]];
    } else {
        LM_EACH_BIT(row, rows->words, input->count) {
            tallies[cells->of_row[row]].integer_sum += lm_vector_code(input, row);
        }
    }
}

static void sum_integers(const lm_vector *input, const lm_mask *rows, const lm_cells *cells,
                         lm_tally *tallies) {
    if (input->width > 0) sum_codes(input, rows, cells, tallies);
    for (size_t i = 0; i < cells->used_count; i++) {
        lm_tally *tally = &tallies[cells->used[i]];
        tally->integer_sum += (lm_int128)(int64_t)input->base * tally->count;
    }
}

static void sum_halves(bool high, const lm_vector *input, const lm_mask *rows, const lm_cells *cells,
                       lm_tally *tallies) {
    LM_EACH_BIT(row, rows->words, input->count) {
        lm_int128 units = lm_wide_read(lm_vector_entry(input, lm_vector_code(input, row)).data);
        tallies[cell_of(cells, row)].integer_sum += high ? units >> 64 : (uint64_t)units;
    }
}

static inline double real_at(const lm_vector *input, uint32_t row) {
    return (lamina_value){.integer = lm_vector_integer(input, row)}.real;
}

static void sum_reals(const lm_vector *input, const lm_mask *rows, const lm_cells *cells, lm_tally *tallies) {
    if (cells->count > 1) {
        LM_EACH_BIT(row, rows->words, input->count) {
            lm_real_sum_add(&tallies[cells->of_row[row]].real_sum, real_at(input, row));
        }
        return;
    }
    lm_real_sum total = {0}; /* It stays in registers. */
    LM_EACH_BIT(row, rows->words, input->count) {
        lm_real_sum_add(&total, real_at(input, row));
    }
    tallies[0].real_sum = total;
}

static void pick_numbers(const lm_measure *measure, const lm_vector *input, const lm_mask *rows,
                         const lm_cells *cells, lm_tally *restrict tallies) {
    if (cells->count == 1 && lm_type_storage(input->type) == LM_INTEGERS) {
        lm_code_interval codes =
            input->width == 0 ? (lm_code_interval){0} : lm_kernels()->bound_codes(input, rows);
        uint64_t code = measure->function == LAMINA_MIN ? codes.min : codes.max;
        tallies[0].best_number = lm_tally_order(measure, (int64_t)(input->base + code));
        return;
    }
    for (size_t i = 0; i < cells->used_count; i++) tallies[cells->used[i]].best_number = INT64_MAX;
    LM_EACH_BIT(row, rows->words, input->count) {
        int64_t order = lm_tally_order(measure, lm_vector_integer(input, row));
        lm_tally *tally = &tallies[cell_of(cells, row)];
        if (order < tally->best_number) tally->best_number = order;
    }
}

static void pick_texts(const lm_measure *measure, const lm_vector *input, const lm_mask *rows,
                       const lm_cells *cells, lm_tally *tallies) {
    /* The cell that last met each entry. Meeting it again can change nothing. */
    uint16_t met_by[LM_BLOCK_ROWS];
    memset(met_by, 0xff, (input->max_code + 1) * sizeof *met_by);
    LM_EACH_BIT(row, rows->words, input->count) {
        uint64_t code = lm_vector_code(input, row);
        size_t cell = cell_of(cells, row);
        if (met_by[code] == cell) continue;
        met_by[code] = (uint16_t)cell;
        lm_bytes text = lm_vector_entry(input, code);
        lm_bytes *best = &tallies[cell].best_text;
        if (best->data == NULL || lm_tally_prefers(measure, text, *best)) *best = text;
    }
}

void lm_tally_cells(const lm_measure *measure, bool high_halves, const lm_vector *input, const lm_mask *rows,
                    const lm_cells *cells, lm_tally *tallies) {
    count_values(input, rows, cells, tallies);
    lm_tally_kind kind = lm_tally_kind_of(measure);
    if (input == NULL || kind == LM_COUNTING) return;
    lm_mask values = *rows;
    lm_vector_drop_nulls(input, &values);
    if (lm_mask_empty(&values)) return;
    if (lm_measure_has_halves(measure)) {
        sum_halves(high_halves, input, &values, cells, tallies);
    } else if (kind == LM_SUMMING_INTEGERS) {
        sum_integers(input, &values, cells, tallies);
    }
    if (kind == LM_SUMMING_REALS) sum_reals(input, &values, cells, tallies);
    if (kind == LM_PICKING_NUMBER) pick_numbers(measure, input, &values, cells, tallies);
    if (kind == LM_PICKING_TEXT) pick_texts(measure, input, &values, cells, tallies);
}
