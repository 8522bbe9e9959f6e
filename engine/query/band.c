#include "query/band.h"

#include "column/statistics.h"

/* Up to here it is quicker to try a whole chain. */
enum { SHORT_CHAIN = 16 };

typedef struct {
    int64_t low;
    int64_t high;
    uint32_t row; /* LM_NONE if an end is NULL, which nothing matches. */
} interval;

void lm_band_free(lm_band *band, lamina_query *query) {
    free(band->rows);
    free(band->lows);
    free(band->highs);
    free(band->of_row);
    if (band->held > 0) lm_within_budget(query, &band->held, 0);
    *band = (lm_band){0};
}

static int64_t rank_at(const lm_array *array, uint32_t row) {
    const lamina_value value = lm_array_value(array, row);
    return lm_type_is_wide(array->type) ? lm_real_rank((double)lm_scalar_units(&value))
                                        : lm_value_rank(&value);
}

static bool has_both_ends(const lm_array *ends, uint32_t row) {
    return !lm_array_is_null(&ends[0], row) && !lm_array_is_null(&ends[1], row);
}

static bool has_long_chain(const lm_chains *chains) {
    for (size_t head = 0; head < chains->head_count; head++) {
        uint32_t length = 0;
        for (uint32_t row = chains->heads[head]; row != LM_NONE; row = chains->next[row]) {
            if (++length > SHORT_CHAIN) return true;
        }
    }
    return false;
}

static bool read_intervals(const lm_spool *spool, lm_stream *stream, lm_node *const *nodes,
                           interval *intervals) {
    const lm_scratch mark = stream->scratch;
    uint32_t row = 0;
    for (size_t piece = 0; piece < lm_spool_pieces(spool); piece++) {
        lm_batch batch;
        lm_array *ends = NULL;
        if (!lm_spool_read(spool, &stream->scratch, piece, &batch)) return false;
        const lm_frame frame = lm_frame_of(stream, &batch);
        if (!lm_evaluate_all(&frame, nodes, 2, &ends)) return false;
        for (uint32_t i = 0; i < batch.count; i++, row++) {
            intervals[row] = has_both_ends(ends, i)
                                 ? (interval){rank_at(&ends[0], i), rank_at(&ends[1], i), row}
                                 : (interval){.row = LM_NONE};
        }
        lm_scratch_return_to(&stream->scratch, &mark);
    }
    return true;
}

static int compare_intervals(const void *left, const void *right) {
    const interval *a = left;
    const interval *b = right;
    if (a->low != b->low) return a->low < b->low ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static void lay_out(lm_band *band, const lm_chains *chains, const interval *by_row, interval *sorted) {
    uint32_t count = 0;
    for (size_t head = 0; head < chains->head_count; head++) {
        uint32_t first = chains->heads[head];
        uint32_t start = count;
        if (first == LM_NONE) continue;
        for (uint32_t row = first; row != LM_NONE; row = chains->next[row]) {
            if (by_row[row].row != LM_NONE) sorted[count++] = by_row[row];
        }
        qsort(sorted + start, count - start, sizeof *sorted, compare_intervals);
        band->of_row[first] = (struct lm_band_row){.chain_start = start, .chain_end = count};
    }
    for (uint32_t place = 0; place < count; place++) {
        band->rows[place] = sorted[place].row;
        band->lows[place] = sorted[place].low;
        band->highs[band->leaves + place] = sorted[place].high;
        band->of_row[sorted[place].row].place = place;
    }
    /* The leaves past the last place are 0. A search that stops at one has passed its end anyway. */
    for (size_t node = band->leaves; node-- > 1;) {
        const int64_t *children = &band->highs[2 * node];
        band->highs[node] = children[0] > children[1] ? children[0] : children[1];
    }
}

bool lm_band_index(lm_band *band, const lm_chains *chains, lm_stream *stream, lm_node *const *ends) {
    lamina_status *status = stream->scratch.status;
    size_t count = chains->count;
    interval *intervals = NULL;
    if (!has_long_chain(chains)) return true;
    for (band->leaves = 1; band->leaves < count;) band->leaves *= 2;
    bool ok = LM_NEW(intervals, 2 * count, status) && LM_NEW(band->rows, count, status) &&
              LM_NEW(band->lows, count, status) && LM_NEW(band->highs, 2 * band->leaves, status) &&
              LM_NEW(band->of_row, count, status) && read_intervals(chains->spool, stream, ends, intervals);
    if (ok) lay_out(band, chains, intervals, intervals + count);
    free(intervals);
    lm_within_budget(stream->step->query, &band->held,
                     count * (sizeof *band->rows + sizeof *band->lows + sizeof *band->of_row) +
                         2 * band->leaves * sizeof *band->highs);
    return ok;
}

/* The first row from a place on whose upper end is high enough: up and right until a subtree has one, then
 * down to its first. */
static uint32_t match_from(const lm_band *band, const lm_band_search *search, uint32_t place) {
    if (place >= search->end) return LM_NONE;
    size_t node = band->leaves + place;
    for (; band->highs[node] < search->least_high; node++) {
        while (node % 2 == 1) node /= 2;
        if (node == 0) return LM_NONE;
    }
    while (node < band->leaves) node = 2 * node + (band->highs[2 * node] < search->least_high);
    return node - band->leaves < search->end ? band->rows[node - band->leaves] : LM_NONE;
}

static uint32_t end_of_lows(const lm_band *band, uint32_t start, uint32_t end, int64_t greatest_low) {
    while (start < end) {
        uint32_t middle = start + (end - start) / 2;
        if (band->lows[middle] <= greatest_low) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    return start;
}

bool lm_band_start(const lm_band *band, lm_scratch *scratch, const lm_array *ends, uint32_t count,
                   uint32_t *matches, lm_band_search **searches) {
    if (!LM_TAKE(scratch, *searches, count)) return false;
    for (uint32_t row = 0; row < count; row++) {
        if (!has_both_ends(ends, row)) matches[row] = LM_NONE;
        if (matches[row] == LM_NONE) continue;
        const struct lm_band_row *head = &band->of_row[matches[row]];
        lm_band_search *search = &(*searches)[row];
        search->end = end_of_lows(band, head->chain_start, head->chain_end, rank_at(&ends[0], row));
        search->least_high = rank_at(&ends[1], row);
        matches[row] = match_from(band, search, head->chain_start);
    }
    return true;
}

uint32_t lm_band_next(const lm_band *band, const lm_band_search *search, uint32_t match) {
    return match_from(band, search, band->of_row[match].place + 1);
}
