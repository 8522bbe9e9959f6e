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
    bool in_order; /* A block that comes after all others of which this is true, and so skips the sorter. */
} run;

/* The rows of a block that go to one of the two parts. */
typedef struct {
    uint32_t count;
    uint16_t positions[LM_BLOCK_ROWS];
    uint64_t versions[LM_BLOCK_ROWS];
    uint64_t row_ids[LM_BLOCK_ROWS];
    uint64_t ends[LM_BLOCK_ROWS];
} selection;

typedef struct {
    const lm_rewrite_plan *plan;
    const lm_view *input;
    LM_LIST(run) runs;
    lm_visibility visibility;
    lm_slice slice;
    lm_mask alive;
    selection *selected;
    LM_LIST(lm_cached *) vectors; /* For each stored column of the block, NULL until it is needed. */
    LM_LIST(lm_column_values) columns;
    LM_LIST(lamina_value) values;
    const lm_layout *stored; /* The last layout that was met, */
    lm_layout *kept;         /* and, held, what is left of it. */
    lm_part_writer *open;
    lm_part_writer *closed;
} rewriter;

static bool is_among(uint32_t id, const uint32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == id) return true;
    }
    return false;
}

static size_t count_among(const lm_layout *layout, const uint32_t *ids, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < layout->count; i++) found += is_among(layout->columns[i].id, ids, count);
    return found;
}

bool lm_source_stores_any(lm_source source, const uint32_t *ids, size_t count) {
    size_t layouts = source.part != NULL ? source.part->descriptor.layout_count : lm_tail_count(source.tail);
    for (uint32_t i = 0; i < layouts; i++) {
        const lm_layout *layout =
            source.part != NULL ? source.part->descriptor.layouts[i] : lm_tail_entry(source.tail, i)->layout;
        if (layout != NULL && count_among(layout, ids, count) > 0) return true;
    }
    return false;
}

static bool keeps_column(const rewriter *self, size_t stored_at) {
    return !is_among(self->stored->columns[stored_at].id, self->plan->left_out, self->plan->left_out_count);
}

/* Sets `stored` and `kept`, which are the same unless a column goes. */
static bool meet_layout(rewriter *self, lm_layout *layout, lamina_status *status) {
    if (layout == self->stored) return true;
    size_t going = count_among(layout, self->plan->left_out, self->plan->left_out_count);
    lm_layout_release(self->kept);
    self->stored = layout;
    self->kept = going == 0 ? lm_layout_hold(layout) : NULL;
    if (going == 0) return true;
    if (!lm_layout_create(layout->count - going, &self->kept, status)) return false;
    for (size_t i = 0, kept = 0; i < layout->count; i++) {
        if (keeps_column(self, i)) self->kept->columns[kept++] = layout->columns[i];
    }
    return true;
}

static bool list_runs(rewriter *self, lamina_status *status) {
    for (uint32_t i = 0; i < self->input->count; i++) {
        lm_source source = self->input->sources[i];
        if (source.part == NULL) {
            const lm_entry *last = lm_tail_entry(source.tail, lm_tail_count(source.tail) - 1);
            const run whole = {i, 0, lm_tail_entry(source.tail, 0)->sort_key, last->sort_key, false};
            if (!LM_PUSH(&self->runs, whole, status)) return false;
            continue;
        }
        for (uint32_t number = 0; number < source.part->rows.count; number++) {
            const lm_block *block = &source.part->rows.blocks[number];
            const run one = {i, number, lm_block_first(block), lm_block_last(block), false};
            if (!LM_PUSH(&self->runs, one, status)) return false;
        }
    }
    return true;
}

static int compare_runs(const void *left, const void *right) {
    return lm_sort_key_compare(((const run *)left)->first, ((const run *)right)->first);
}

static void order_runs(rewriter *self) {
    if (self->runs.count > 1) qsort(self->runs.items, self->runs.count, sizeof(run), compare_runs);
    /* Under one version rows sort by id alone, and an update gives a later statement an earlier id. */
    if (self->plan->as_one_statement && self->plan->has_updates) return;
    const run *previous = NULL;
    for (size_t i = 0; i < self->runs.count; i++) {
        run *next = &self->runs.items[i];
        if (self->input->sources[next->source].part == NULL) continue;
        next->in_order = previous == NULL || lm_sort_key_compare(previous->last, next->first) < 0;
        if (next->in_order) previous = next;
    }
}

static bool is_erased(const lm_rewrite_plan *plan, lm_sort_key row) {
    return plan->erased != NULL && lm_row_ids_has(plan->erased, row.address.row_id);
}

/* Fills in the row's sort key and end, as they will be in the new part. */
static bool judge_row(rewriter *self, const run *from, uint32_t index, lm_row *row, bool *needed,
                      lamina_status *status) {
    const lm_rewrite_plan *plan = self->plan;
    row->end = 0;
    if (!lm_slice_sort_key(&self->slice, index, &row->sort_key, status)) return false;
    if (!lm_mask_has(&self->alive, index)) {
        const lm_lookup lookup = {true, from->source, {from->block, index}, row->sort_key};
        if (!lm_lookup_end(self->input, LM_EVERY_VERSION, &lookup, &row->end, status)) return false;
    }
    uint64_t end = row->end != 0 ? row->end : plan->generation_end;
    *needed = end == 0 || (plan->retention != NULL &&
                           lm_retention_needs(plan->retention, row->sort_key.address.version, end));
    if (is_erased(plan, row->sort_key)) *needed = false;
    if (plan->as_one_statement) row->sort_key.address.version = LM_PROVISIONAL;
    return true;
}

static bool copy_entry(rewriter *self, lm_row row, lamina_status *status) {
    if (!meet_layout(self, row.layout, status)) return false;
    if (self->kept != row.layout) {
        if (!LM_RESERVE(&self->values, row.layout->count, status)) return false;
        for (size_t i = 0, kept = 0; i < row.layout->count; i++) {
            if (keeps_column(self, i)) self->values.items[kept++] = row.values[i];
        }
        row.layout = self->kept;
        row.values = self->values.items;
    }
    return lm_part_writer_row(row.end == 0 ? self->open : self->closed, &row, status);
}

static bool copy_tail(rewriter *self, const run *from, lamina_status *status) {
    for (uint32_t index = 0; index < self->slice.count; index++) {
        const lm_entry *entry = lm_tail_entry(self->slice.source.tail, index);
        lm_row row = {.layout = entry->layout, .values = entry->values};
        bool needed = false;
        if (entry->layout != NULL && !judge_row(self, from, index, &row, &needed, status)) return false;
        if (needed && !copy_entry(self, row, status)) return false;
    }
    return true;
}

static bool select_rows(rewriter *self, const run *from, const lm_mask *among, lamina_status *status) {
    selection *rows = self->selected;
    rows->count = 0;
    LM_EACH_BIT(index, among->words, self->slice.count) {
        lm_row row;
        bool needed = false;
        if (!judge_row(self, from, (uint32_t)index, &row, &needed, status)) return false;
        if (!needed) continue;
        rows->positions[rows->count] = (uint16_t)index;
        rows->versions[rows->count] = row.sort_key.address.version;
        rows->row_ids[rows->count] = row.sort_key.address.row_id;
        rows->ends[rows->count++] = row.end;
    }
    return true;
}

/* Columns keep the types that they were stored in. */
static bool load_columns(rewriter *self, bool only_key, lamina_status *status) {
    const lm_schema *schema = self->plan->schema;
    const lm_layout *layout = self->stored;
    const lm_slice *slice = &self->slice;
    if (!LM_RESERVE(&self->columns, layout->count, status)) return false;
    while (self->vectors.count < layout->count) {
        if (!LM_PUSH(&self->vectors, NULL, status)) return false;
    }
    for (size_t i = 0, kept = 0; i < layout->count; i++) {
        if (!keeps_column(self, i)) continue;
        lm_column_values *column = &self->columns.items[kept++];
        lm_cached **vector = &self->vectors.items[i];
        uint64_t ordinal = slice->block->first_chunk + LM_FIRST_COLUMN_CHUNK + i;
        if (only_key && !is_among(layout->columns[i].id, schema->key_ids, schema->definition.key_count))
            continue;
        if (*vector == NULL && !lm_part_vector(slice->source.part, ordinal, layout->columns[i].type,
                                               slice->count, vector, status)) {
            return false;
        }
        *column =
            (lm_column_values){.vector = lm_cached_vector(*vector), .selection = self->selected->positions};
    }
    return true;
}

static bool sort_rows(rewriter *self, const lm_part_rows *rows, lm_part_writer *writer,
                      lamina_status *status) {
    if (!LM_RESERVE(&self->values, self->stored->count, status)) return false;
    for (uint32_t i = 0; i < rows->values.count; i++) {
        const lm_row row = {{rows->partition, {rows->versions[i], rows->row_ids[i]}},
                            rows->ends[i],
                            rows->layout,
                            self->values.items};
        lm_column_batch_row(&rows->values, i, self->values.items);
        if (!lm_part_writer_row(writer, &row, status)) return false;
    }
    return true;
}

static bool copy_rows(rewriter *self, const run *from, const lm_mask *among, lm_part_writer *writer,
                      lamina_status *status) {
    const lm_part *part = self->slice.source.part;
    const lm_block *block = self->slice.block;
    const selection *selected = self->selected;
    if (!select_rows(self, from, among, status)) return false;
    if (selected->count == 0) return true;

    if (!meet_layout(self, lm_block_layout(part, block), status) || !load_columns(self, true, status))
        return false;
    lm_layout *layout = self->kept;
    const lm_part_rows rows = {block->partition,   layout,
                               selected->versions, selected->row_ids,
                               selected->ends,     {self->columns.items, layout->count, selected->count}};
    bool copied = false;
    bool untouched = from->in_order && selected->count == block->rows && layout == self->stored;
    if (untouched && !lm_part_writer_copy(writer, part, block, &rows, &copied, status)) return false;
    if (copied) return true;
    if (!load_columns(self, false, status)) return false;
    return from->in_order ? lm_part_writer_batch(writer, &rows, status)
                          : sort_rows(self, &rows, writer, status);
}

static bool copy_block(rewriter *self, const run *from, lamina_status *status) {
    lm_mask dead;
    lm_mask_fill(&dead, self->slice.count);
    lm_mask_subtract(&dead, &self->alive);
    if (self->selected == NULL && !LM_NEW(self->selected, 1, status)) return false;
    bool ok = copy_rows(self, from, &self->alive, self->open, status) &&
              copy_rows(self, from, &dead, self->closed, status);
    while (self->vectors.count > 0) lm_cache_release(self->vectors.items[--self->vectors.count]);
    return ok;
}

static bool copy_runs(rewriter *self, bool in_order, lamina_status *status) {
    for (size_t i = 0; i < self->runs.count; i++) {
        const run *from = &self->runs.items[i];
        if (from->in_order != in_order) continue;
        if (self->plan->stop != NULL && atomic_load(self->plan->stop))
            return lm_fail(status, LAMINA_CLOSED, "the merge was interrupted");
        if (!lm_slice_move(&self->slice, self->input->sources[from->source], from->block, status))
            return false;
        if (!lm_visible_rows(&self->visibility, from->source, &self->slice, &self->alive, status))
            return false;
        if (!(self->slice.block == NULL ? copy_tail : copy_block)(self, from, status)) return false;
    }
    return true;
}

static lm_step pass_on_kill(void *context, const lm_event *death, lamina_status *status) {
    rewriter *self = context;
    lm_lookup target = death->row;
    if (is_erased(self->plan, target.sort_key)) return LM_CONTINUE;
    if (!target.found && !lm_lookup_sort_key(self->input, death->row.sort_key, &target, status))
        return LM_FAILED;
    if (target.found) return LM_CONTINUE;
    uint64_t end = self->plan->as_one_statement ? LM_PROVISIONAL : death->version;
    return lm_continue_if(lm_part_writer_kill(self->open, death->row.sort_key, end, status));
}

static bool start_writers(rewriter *self, lamina_status *status) {
    lm_part_plan plan = {.env = self->plan->env,
                         .key_ids = self->plan->schema->key_ids,
                         .key_count = self->plan->schema->definition.key_count};
    if (!lm_part_writer_create(&plan, &self->closed, status)) return false;
    plan.open = true;
    return lm_part_writer_create(&plan, &self->open, status);
}

static bool rewrite(rewriter *self, lm_source made[2], lamina_status *status) {
    const lm_event_range deaths = {.until = UINT64_MAX, .deaths = true};
    if (!list_runs(self, status) || !start_writers(self, status)) return false;
    if (!lm_visibility_prepare(&self->visibility, self->input, LM_EVERY_VERSION, status)) return false;
    order_runs(self);
    /* What has to be sorted goes first, since the writers merge it in among the rest. */
    if (!copy_runs(self, false, status) || !copy_runs(self, true, status)) return false;
    if (!lm_events_visit(self->input, deaths, pass_on_kill, self, status)) return false;
    return lm_part_writer_finish(self->open, &made[0].part, status) &&
           lm_part_writer_finish(self->closed, &made[1].part, status);
}

bool lm_rewrite(const lm_rewrite_plan *plan, const lm_view *input, lm_view **output, lamina_status *status) {
    rewriter self = {.plan = plan, .input = input, .slice = {.env = plan->env, .schema = plan->schema}};
    lm_source made[2] = {0};
    bool ok = rewrite(&self, made, status) && lm_view_create(made, LM_LENGTH(made), output, status);
    for (size_t i = 0; i < LM_LENGTH(made); i++) lm_source_release(made[i]);
    lm_part_writer_free(self.open);
    lm_part_writer_free(self.closed);
    lm_layout_release(self.kept);
    lm_slice_free(&self.slice);
    lm_visibility_free(&self.visibility);
    free(self.runs.items);
    free(self.selected);
    free(self.vectors.items);
    free(self.columns.items);
    free(self.values.items);
    return ok;
}
