/* The operators that sort, and that rank. Each share of the input gathers its rows. If they outgrow the
 * budget they go to the scratch file in sorted runs, which are merged at the end. */
#include "query/drain.h"
#include "query/order.h"

/* The first is what sorting needs beside the rows. The second keeps a top-N from pruning at every row. */
enum { BYTES_TO_SORT_A_ROW = 28, FEWEST_SPARE_ROWS = 64, MERGED_BYTES = 1 << 20 };

typedef struct {
    lm_plan_step step;
    lm_ordering ordering;
    uint64_t wanted; /* So many of the first rows are asked for. */
    uint64_t kept;   /* So many were when it sorted. */
    lm_spool sorted;
    lm_spool ranked;
    uint64_t known_at;
} sort;

typedef struct {
    const sort *sort;
    lm_spool gathered;
    bool has_cutoff; /* Its first rows are the wanted number, in order. No row after those is needed. */
    LM_LIST(lm_spool) runs;
} share;

void lm_sort_expect(lm_plan_step *step, uint64_t rows) {
    ((sort *)step)->wanted = rows;
}

static bool compile(lm_plan_step *step) {
    sort *self = (sort *)step;
    const lamina_plan *plan = step->plan;
    const lamina_plan *input = plan->inputs[0];
    bool ranks = plan->kind == LAMINA_PLAN_RANK;
    bool sound = plan->width == input->width + (ranks ? 3 : 0) &&
                 (!ranks || plan->partition_count <= plan->order_count);
    for (size_t i = 0; i < plan->order_count; i++) sound &= plan->order[i].column < input->width;
    self->ordering = (lm_ordering){plan->order, plan->order_count};
    self->wanted = UINT64_MAX;
    self->sorted = lm_spool_for(step, input->types, input->width);
    self->ranked = lm_spool_for(step, plan->types, plan->width);
    return lm_plan_is_sound(step, sound);
}

static bool order_spool(const sort *self, lm_spool *spool, lamina_status *status) {
    uint32_t count = spool->rows.count;
    spool->order_count = self->wanted < count ? (uint32_t)self->wanted : count;
    return count == 0 || lm_order_rows(self->step.query, self->ordering, &spool->rows, &spool->order, status);
}

/* Keeps only the rows that are wanted so far. */
static bool prune(share *self, lm_scratch *scratch) {
    lm_spool *gathered = &self->gathered;
    lm_rows best = {.types = gathered->rows.types, .width = gathered->rows.width};
    bool ok = order_spool(self->sort, gathered, scratch->status);
    for (size_t piece = 0; ok && piece < lm_spool_pieces(gathered); piece++) {
        lm_batch batch;
        ok = lm_spool_read(gathered, scratch, piece, &batch) && lm_rows_add(&best, scratch, &batch);
    }
    lm_spool_free(gathered);
    gathered->rows = best;
    self->has_cutoff = true;
    return ok;
}

static bool drop_rows_past_cutoff(const share *self, lm_scratch *scratch, lm_batch *batch) {
    const lm_rows *best = &self->gathered.rows;
    lm_ordering ordering = self->sort->ordering;
    uint32_t cutoff = (uint32_t)self->sort->wanted - 1;
    uint32_t *rows = NULL;
    uint32_t count = 0;
    if (!LM_TAKE(scratch, rows, batch->count)) return false;
    /* Nearly all rows are past it by their first key alone. */
    const lamina_sort_key *key = ordering.keys;
    const lm_array first = ordering.count > 0 ? batch->columns[key->column] : (lm_array){.boxed = true};
    bool by_words = !first.boxed && !best->columns[key->column].boxed &&
                    !lm_array_is_null(&best->columns[key->column], cutoff);
    bool is_real = lm_type_is_real(first.type);
    const lamina_value limit =
        by_words ? lm_array_value(&best->columns[key->column], cutoff) : (lamina_value){0};
    for (uint32_t row = 0; row < batch->count; row++) {
        if (by_words && !lm_array_is_null(&first, row)) {
            const lamina_value value = {.integer = first.words[lm_array_item(&first, row)]};
            if (is_real           ? key->descending ? value.real < limit.real : value.real > limit.real
                : key->descending ? value.integer < limit.integer
                                  : value.integer > limit.integer) {
                continue;
            }
        }
        if (lm_compare_rows(ordering, batch->columns, row, best->columns, cutoff) < 0) rows[count++] = row;
    }
    return lm_batch_select(scratch, batch, best->width, rows, count, batch);
}

static bool write_run(share *self, lm_scratch *scratch) {
    lm_spool *gathered = &self->gathered;
    if (gathered->rows.count == 0) return true;
    if (!order_spool(self->sort, gathered, scratch->status) || !lm_spool_flush(gathered, scratch) ||
        !LM_PUSH(&self->runs, *gathered, scratch->status)) {
        return false;
    }
    *gathered = self->sort->sorted;
    self->has_cutoff = false;
    return true;
}

static bool take_rows(void *context, lm_stream *from, lm_batch *batch) {
    share *self = context;
    lm_spool *gathered = &self->gathered;
    uint64_t wanted = self->sort->wanted;
    if (self->has_cutoff && !drop_rows_past_cutoff(self, &from->scratch, batch)) return false;
    if (batch->count == 0) return true;
    if (!lm_rows_add(&gathered->rows, &from->scratch, batch)) return false;
    if (gathered->rows.count / 2 > wanted && gathered->rows.count > FEWEST_SPARE_ROWS &&
        !prune(self, &from->scratch)) {
        return false;
    }
    size_t bytes = gathered->rows.bytes + (size_t)gathered->rows.count * BYTES_TO_SORT_A_ROW;
    return lm_within_budget(gathered->query, &gathered->held, bytes) || write_run(self, &from->scratch);
}

/* ---- Merging runs -------------------------------------------------------------------------------- */

typedef struct {
    const lm_spool *run;
    lm_scratch scratch;
    size_t next_piece;
    lm_batch batch;
    uint32_t row;
} run_reader;

/* `heap` has the readers that have rows, with the one whose row comes first at the top. */
typedef struct {
    sort *sort;
    run_reader *readers;
    run_reader **heap;
    size_t count;
} merge;

static bool comes_first(const merge *self, const run_reader *left, const run_reader *right) {
    int order = lm_compare_rows(self->sort->ordering, left->batch.columns, left->row, right->batch.columns,
                                right->row);
    return order != 0 ? order < 0 : left < right;
}

static void sift_down(merge *self, size_t at) {
    run_reader **heap = self->heap;
    for (size_t child = 2 * at + 1; child < self->count; at = child, child = 2 * at + 1) {
        if (child + 1 < self->count && comes_first(self, heap[child + 1], heap[child])) child++;
        if (!comes_first(self, heap[child], heap[at])) return;
        run_reader *lower = heap[at];
        heap[at] = heap[child];
        heap[child] = lower;
    }
}

static bool read_piece(run_reader *reader) {
    lm_scratch_reset(&reader->scratch);
    reader->row = 0;
    reader->batch.count = 0;
    return reader->next_piece == lm_spool_pieces(reader->run) ||
           lm_spool_read(reader->run, &reader->scratch, reader->next_piece++, &reader->batch);
}

static bool merge_batch(merge *self, lm_scratch *scratch) {
    lm_spool *sorted = &self->sort->sorted;
    size_t width = sorted->rows.width;
    uint32_t most = sorted->query->batch_rows;
    lamina_value *values = NULL;
    lm_batch batch = {0};
    if (!LM_TAKE(scratch, values, width * most) || !LM_TAKE(scratch, batch.columns, width)) return false;
    for (size_t bytes = 0; batch.count < most && bytes < MERGED_BYTES && self->count > 0; batch.count++) {
        run_reader *top = self->heap[0];
        for (size_t i = 0; i < width; i++) {
            lamina_value *value = &values[i * most + batch.count];
            *value = lm_array_value(&top->batch.columns[i], top->row);
            bytes += value->size;
            if (!lm_scalar_keep(scratch, value)) return false;
        }
        if (++top->row == top->batch.count && !read_piece(top)) return false;
        if (top->batch.count == 0) self->heap[0] = self->heap[--self->count];
        sift_down(self, 0);
    }
    for (size_t i = 0; i < width; i++) {
        if (!lm_array_of_values(scratch, sorted->rows.types[i], values + i * most, batch.count,
                                &batch.columns[i])) {
            return false;
        }
    }
    return lm_spool_add(sorted, scratch, &batch);
}

static bool merge_runs(sort *self, lm_scratch *scratch, const share *shares, unsigned share_count) {
    size_t run_count = 0;
    for (unsigned i = 0; i < share_count; i++) run_count += shares[i].runs.count;
    merge merging = {.sort = self};
    if (!LM_TAKE_ZEROED(scratch, merging.readers, run_count) || !LM_TAKE(scratch, merging.heap, run_count))
        return false;
    bool ok = true;
    for (const share *from = shares; from < shares + share_count; from++) {
        for (size_t i = 0; ok && i < from->runs.count; i++) {
            run_reader *reader = merging.heap[merging.count] = &merging.readers[merging.count];
            merging.count++;
            *reader = (run_reader){&from->runs.items[i], .scratch.status = scratch->status};
            ok = read_piece(reader);
        }
    }
    for (size_t i = merging.count; ok && i-- > 0;) sift_down(&merging, i);
    const lm_scratch mark = *scratch;
    while (ok && merging.count > 0 && lm_spool_rows(&self->sorted) < self->wanted) {
        ok = merge_batch(&merging, scratch);
        lm_scratch_return_to(scratch, &mark);
    }
    for (size_t i = 0; i < run_count; i++) lm_scratch_free(&merging.readers[i].scratch);
    return ok;
}

static bool finish(sort *self, lm_scratch *scratch, share *shares, unsigned share_count) {
    bool has_runs = false;
    for (unsigned i = 0; i < share_count; i++) has_runs |= shares[i].runs.count > 0;
    for (unsigned i = 0; i < share_count; i++) {
        if (has_runs ? !write_run(&shares[i], scratch)
                     : !lm_spool_absorb(&self->sorted, scratch, &shares[i].gathered)) {
            return false;
        }
    }
    return has_runs ? merge_runs(self, scratch, shares, share_count)
                    : order_spool(self, &self->sorted, scratch->status);
}

static bool sort_input(sort *self) {
    lm_plan_step *step = &self->step;
    lm_scratch *scratch = &lm_main_stream(step)->scratch;
    unsigned share_count = 1;
    share *shares = NULL;
    if (!lm_drain_prepare(step, step->inputs[0], &share_count) || !LM_TAKE(scratch, shares, share_count))
        return false;
    for (unsigned i = 0; i < share_count; i++) shares[i] = (share){self, .gathered = self->sorted};
    bool ok = lm_drain(step->inputs[0], share_count, &(lm_sink){step, shares, sizeof *shares, take_rows}) &&
              finish(self, scratch, shares, share_count);
    for (share *used = shares; used < shares + share_count; used++) {
        for (size_t i = 0; i < used->runs.count; i++) lm_spool_free(&used->runs.items[i]);
        free(used->runs.items);
        lm_spool_free(&used->gathered);
    }
    return ok;
}

/* ---- Ranking ------------------------------------------------------------------------------------- */

enum { ROW_NUMBER, RANK, DENSE_RANK, RANKS };

typedef struct {
    lm_rows last; /* The row before the batch, if there is one. */
    int64_t ranks[RANKS];
} ranking;

/* Flags the rows that differ from the one before in a key. A column at a time, the loads of rows that lie far
 * apart in memory overlap. */
static bool find_changes(lm_scratch *scratch, lm_ordering ordering, const lm_batch *batch,
                         const lm_rows *last, uint8_t **changes) {
    enum { AHEAD = 16 };
    uint8_t *flags = NULL;
    size_t count = batch->count;
    if (!LM_TAKE_ZEROED(scratch, flags, count)) return false;
    *changes = flags;
    flags[0] = last->count == 0 || lm_compare_rows(ordering, last->columns, 0, batch->columns, 0) != 0;
    for (size_t i = 0; i < ordering.count; i++) {
        lm_array *column = &batch->columns[ordering.keys[i].column];
        if (!lm_array_flatten(scratch, column, batch->count)) return false;
        const lm_array flat = *column;
        for (size_t row = 1; row < count; row++) {
            bool is_null = flat.nulls != NULL && flat.nulls[row] != 0;
            if (flat.boxed && row + AHEAD < count) __builtin_prefetch(flat.values[row + AHEAD].bytes);
            if (flags[row] != 0) continue;
            if (flat.nulls != NULL && (is_null || flat.nulls[row - 1] != 0)) {
                flags[row] = flat.nulls[row] != flat.nulls[row - 1];
            } else if (flat.boxed) {
                flags[row] = lm_scalar_compare(&flat.values[row - 1], &flat.values[row]) != 0;
            } else if (flat.words[row - 1] != flat.words[row]) {
                flags[row] = !lm_type_is_real(flat.type) ||
                             lm_real_rank(flat.reals[row - 1]) != lm_real_rank(flat.reals[row]);
            }
        }
    }
    return true;
}

static bool rank_batch(sort *self, lm_scratch *scratch, const lm_batch *batch, ranking *so_far) {
    const lamina_plan *plan = self->step.plan;
    const lm_ordering partition = {plan->order, plan->partition_count};
    const lm_ordering within = {plan->order + plan->partition_count,
                                plan->order_count - plan->partition_count};
    int64_t most = plan->row_count == 0 ? INT64_MAX : (int64_t)plan->row_count;
    int64_t *ranks = so_far->ranks;
    int64_t *words = NULL;
    uint32_t *rows = NULL;
    lm_batch ranked = {0};
    if (!LM_TAKE(scratch, words, RANKS * batch->count) || !LM_TAKE(scratch, rows, batch->count) ||
        !LM_TAKE(scratch, ranked.columns, plan->width)) {
        return false;
    }
    uint8_t *new_partition = NULL;
    uint8_t *new_peers = NULL;
    if (!find_changes(scratch, partition, batch, &so_far->last, &new_partition) ||
        !find_changes(scratch, within, batch, &so_far->last, &new_peers)) {
        return false;
    }
    for (uint32_t row = 0; row < batch->count; row++) {
        if (new_partition[row] != 0) ranks[ROW_NUMBER] = ranks[DENSE_RANK] = 0;
        ranks[ROW_NUMBER]++;
        if (new_partition[row] != 0 || new_peers[row] != 0) {
            ranks[RANK] = ranks[ROW_NUMBER];
            ranks[DENSE_RANK]++;
        }
        if (ranks[RANK] > most) continue;
        for (size_t i = 0; i < RANKS; i++) words[i * batch->count + ranked.count] = ranks[i];
        rows[ranked.count++] = row;
    }
    size_t width = plan->width - RANKS;
    lm_batch last;
    lm_rows_free(&so_far->last);
    if (!lm_batch_select(scratch, batch, width, &(uint32_t){batch->count - 1}, 1, &last) ||
        !lm_rows_add(&so_far->last, scratch, &last)) {
        return false;
    }
    if (ranked.count == 0) return true;
    for (size_t i = 0; i < width; i++) ranked.columns[i] = batch->columns[i];
    for (size_t i = 0; i < RANKS; i++) {
        const int64_t *column = words + i * batch->count;
        ranked.columns[width + i] = (lm_array){LM_BIGINT_TYPE, .size = ranked.count, .words = column,
                                               .bounds = lm_kernels()->bound(column, ranked.count)};
    }
    return lm_arrays_select(scratch, ranked.columns, width, rows, ranked.count) &&
           lm_spool_add(&self->ranked, scratch, &ranked);
}

static bool rank_sorted(sort *self) {
    lm_scratch *scratch = &lm_main_stream(&self->step)->scratch;
    ranking so_far = {.last = {.types = self->sorted.rows.types, .width = self->sorted.rows.width}};
    bool ok = true;
    for (size_t piece = 0; ok && piece < lm_spool_pieces(&self->sorted); piece++) {
        lm_batch batch;
        lm_scratch_reset(scratch);
        ok = lm_spool_read(&self->sorted, scratch, piece, &batch) &&
             rank_batch(self, scratch, &batch, &so_far);
    }
    lm_rows_free(&so_far.last);
    lm_spool_free(&self->sorted);
    return ok;
}

static void release(lm_plan_step *step) {
    sort *self = (sort *)step;
    lm_spool_free(&self->sorted);
    lm_spool_free(&self->ranked);
    self->known_at = 0;
}

const lm_spool *lm_sort_output(const lm_plan_step *step) {
    const sort *self = (const sort *)step;
    return step->plan->kind == LAMINA_PLAN_RANK ? &self->ranked : &self->sorted;
}

static bool prepare(lm_plan_step *step) {
    sort *self = (sort *)step;
    if (!lm_still_known(step->query, self->known_at, step->parameters) || self->kept < self->wanted) {
        release(step);
        if (!sort_input(self) || (step->plan->kind == LAMINA_PLAN_RANK && !rank_sorted(self))) return false;
        self->known_at = step->query->clock;
        self->kept = self->wanted;
    }
    lm_step_offer_spool(step, lm_sort_output(step));
    return true;
}

static bool rewind_sorted(lm_stream *stream, lm_span_of_morsels span) {
    lm_spool_stream_rewind(stream, lm_sort_output(stream->step), span);
    return true;
}

const lm_operator lm_sort_operator = {sizeof(sort),  sizeof(lm_spool_stream), .compile = compile, prepare,
                                      rewind_sorted, lm_spool_stream_next,    .release = release};
