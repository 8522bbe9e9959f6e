#include "table/rewrite.h"

#include "part/writer.h"
#include "table/events.h"
#include "table/visibility.h"

/* A block, or a tail. */
typedef struct {
    uint32_t source;
    uint32_t block;
    lm_sort_key first;
    lm_sort_key last;
} run;

typedef struct {
    const lm_rewrite_plan *plan;
    const lm_view *input;
    LM_LIST(run) runs;
    lm_visibility visibility;
    lm_slice slice;
    lm_mask alive;
    LM_LIST(lm_cached *) columns; /* Of the block, as they are stored. */
    LM_LIST(lamina_value) values;
    lm_part_writer *open;
    lm_part_writer *closed;
} rewriter;

static bool list_runs(rewriter *self, lamina_status *status) {
    for (uint32_t i = 0; i < self->input->count; i++) {
        lm_source source = self->input->sources[i];
        if (source.part == NULL) {
            const lm_entry *last = lm_tail_entry(source.tail, lm_tail_count(source.tail) - 1);
            const run whole = {i, 0, lm_tail_entry(source.tail, 0)->sort_key, last->sort_key};
            if (!LM_PUSH(&self->runs, whole, status)) return false;
            continue;
        }
        for (uint32_t number = 0; number < source.part->rows.count; number++) {
            const lm_block *block = &source.part->rows.blocks[number];
            const run one = {i, number, lm_block_first(block), lm_block_last(block)};
            if (!LM_PUSH(&self->runs, one, status)) return false;
        }
    }
    return true;
}

static int compare_runs(const void *left, const void *right) {
    return lm_sort_key_compare(((const run *)left)->first, ((const run *)right)->first);
}

/* True if reading the runs one after another gives the rows by place, which spares the sorter. */
static bool order_runs(rewriter *self) {
    const run *runs = self->runs.items;
    if (self->runs.count > 1) qsort(self->runs.items, self->runs.count, sizeof *runs, compare_runs);
    for (size_t i = 0; i < self->runs.count; i++) {
        bool mixes_partitions =
            self->input->sources[runs[i].source].part == NULL && runs[i].first.partition.size > 0;
        if (mixes_partitions || (i > 0 && lm_sort_key_compare(runs[i - 1].last, runs[i].first) >= 0))
            return false;
    }
    /* Under one version, rows sort by id alone, and only an update gives a later statement an earlier id. */
    return !self->plan->as_one_statement || !self->plan->has_updates;
}

static void release_columns(rewriter *self) {
    while (self->columns.count > 0) lm_cache_release(self->columns.items[--self->columns.count]);
}

static bool load_columns(rewriter *self, const lm_layout *layout, lamina_status *status) {
    const lm_slice *slice = &self->slice;
    if (!LM_RESERVE(&self->columns, layout->count, status) ||
        !LM_RESERVE(&self->values, layout->count, status)) {
        return false;
    }
    for (size_t *i = &self->columns.count; *i < layout->count; ++*i) {
        if (!lm_part_vector(slice->source.part, slice->block->first_chunk + LM_FIRST_COLUMN_CHUNK + *i,
                            layout->columns[*i].type, slice->count, &self->columns.items[*i], status)) {
            return false;
        }
    }
    return true;
}

static bool read_values(rewriter *self, uint32_t index, lm_row *row, lamina_status *status) {
    if (self->slice.block == NULL) {
        const lm_entry *entry = lm_tail_entry(self->slice.source.tail, index);
        row->layout = entry->layout;
        row->values = entry->values;
        return true;
    }
    row->layout = lm_block_layout(self->slice.source.part, self->slice.block);
    if (self->columns.count == 0 && !load_columns(self, row->layout, status)) return false;
    for (size_t i = 0; i < row->layout->count; i++) {
        self->values.items[i] = lm_vector_value(lm_cached_vector(self->columns.items[i]), index);
    }
    row->values = self->values.items;
    return true;
}

static bool needed(const lm_rewrite_plan *plan, const lm_row *row) {
    uint64_t end = row->end != 0 ? row->end : plan->generation_end;
    return end == 0 || (plan->retention != NULL &&
                        lm_retention_needs(plan->retention, row->sort_key.address.version, end));
}

static bool copy_row(rewriter *self, const run *from, uint32_t index, lamina_status *status) {
    lm_row row = {0};
    if (lm_slice_layout(&self->slice, index) == NULL) return true;
    if (!lm_slice_sort_key(&self->slice, index, &row.sort_key, status)) return false;
    const lm_lookup lookup = {true, from->source, {from->block, index}, row.sort_key};
    if (!lm_mask_has(&self->alive, index) &&
        !lm_lookup_end(self->input, LM_EVERY_VERSION, &lookup, &row.end, status)) {
        return false;
    }
    if (!needed(self->plan, &row)) return true;
    if (self->plan->as_one_statement) row.sort_key.address.version = LM_PROVISIONAL;
    return read_values(self, index, &row, status) &&
           lm_part_writer_row(row.end == 0 ? self->open : self->closed, &row, status);
}

static bool copy_run(rewriter *self, const run *from, lamina_status *status) {
    if (self->plan->stop != NULL && atomic_load(self->plan->stop)) {
        return lm_fail(status, LAMINA_CLOSED, "the merge was interrupted");
    }
    bool ok = lm_slice_move(&self->slice, self->input->sources[from->source], from->block, status) &&
              lm_visible_rows(&self->visibility, from->source, &self->slice, &self->alive, status);
    for (uint32_t index = 0; ok && index < self->slice.count; index++)
        ok = copy_row(self, from, index, status);
    release_columns(self);
    return ok;
}

static lm_step pass_on_kill(void *context, const lm_event *death, lamina_status *status) {
    rewriter *self = context;
    lm_lookup target = death->row;
    if (!target.found && !lm_lookup_sort_key(self->input, death->row.sort_key, &target, status))
        return LM_FAILED;
    if (target.found) return LM_CONTINUE;
    uint64_t end = self->plan->as_one_statement ? LM_PROVISIONAL : death->version;
    return lm_continue_if(lm_part_writer_kill(self->open, death->row.sort_key, end, status));
}

static bool start_writers(rewriter *self, lamina_status *status) {
    lm_part_plan plan = {.env = self->plan->env,
                         .rows_in_order = order_runs(self),
                         .key_ids = self->plan->schema->key_ids,
                         .key_count = self->plan->schema->definition.key_count};
    if (!lm_part_writer_create(&plan, &self->closed, status)) return false;
    plan.open = true;
    return lm_part_writer_create(&plan, &self->open, status);
}

bool lm_rewrite(const lm_rewrite_plan *plan, const lm_view *input, lm_view **output, lamina_status *status) {
    const lm_event_range deaths = {.until = UINT64_MAX, .deaths = true};
    rewriter self = {.plan = plan, .input = input, .slice = {.env = plan->env, .schema = plan->schema}};
    lm_source made[2] = {0};
    bool ok = list_runs(&self, status) && start_writers(&self, status) &&
              lm_visibility_prepare(&self.visibility, input, LM_EVERY_VERSION, status);
    for (size_t i = 0; ok && i < self.runs.count; i++) ok = copy_run(&self, &self.runs.items[i], status);
    ok = ok && lm_events_visit(input, deaths, pass_on_kill, &self, status) &&
         lm_part_writer_finish(self.open, &made[0].part, status) &&
         lm_part_writer_finish(self.closed, &made[1].part, status) &&
         lm_view_create(made, LM_LENGTH(made), output, status);

    for (size_t i = 0; i < LM_LENGTH(made); i++) lm_source_release(made[i]);
    lm_part_writer_free(self.open);
    lm_part_writer_free(self.closed);
    lm_slice_free(&self.slice);
    lm_visibility_free(&self.visibility);
    free(self.runs.items);
    free(self.columns.items);
    free(self.values.items);
    return ok;
}
