/* The hash join. If its right input outgrows the budget, both inputs are dealt out to partitions by their
 * keys, the partitions are joined one by one, and the result is read from a spool. */
#include "query/drain.h"
#include "query/probe.h"

/* Past the last, a partition has too many rows of one key to be split. */
enum { INDEX_BYTES_PER_ROW = 40, MOST_LEVELS = 6 };
/* A long list has to be sorted, which pays sooner if an index then finds the rows. */
enum { FEW_KEYS = 1024, ROWS_PER_LISTED_KEY = 64, ROWS_PER_KEY_WITHOUT_INDEX = 512 };

/* What the table tells the scan that one of the left keys comes from. */
typedef struct {
    lm_plan_step *scan; /* Or NULL. */
    lm_narrowing narrowing;
    lamina_value bounds[2];
    lamina_value *listed;
} key_filter;

typedef struct {
    lm_plan_step step;
    lm_join join;
    key_filter *filters;
    lm_parameter_set table_parameters;
    uint64_t known_at; /* Of the table. */
    bool spilled;
    lm_spool joined; /* If it has spilled. */
} join_step;

typedef struct {
    lm_spool_stream stream;
    lm_probe probe;
    bool closes;
    bool left_ended;
} join_stream;

static const lm_join_output OUTPUTS[] = {
    [LAMINA_JOIN_INNER] = {.pairs = true},
    [LAMINA_JOIN_LEFT] = {.pairs = true, .unmatched_left = true},
    [LAMINA_JOIN_RIGHT] = {.pairs = true, .unmatched_right = true},
    [LAMINA_JOIN_FULL] = {.pairs = true, .unmatched_left = true, .unmatched_right = true},
    [LAMINA_JOIN_SEMI] = {.matched_left = true},
    [LAMINA_JOIN_ANTI] = {.unmatched_left = true},
    [LAMINA_JOIN_RIGHT_SEMI] = {.matched_right = true},
    [LAMINA_JOIN_RIGHT_ANTI] = {.unmatched_right = true},
};

/* ---- Narrowing the left input's scan ------------------------------------------------------------- */

/* Finds the column of a scan that an expression over the rows of `step` passes on unchanged, if leaving out
 * rows there only leaves out rows here. The steps on the way then depend on the parameters that the table has
 * `read`. */
static lm_plan_step *find_scan(lm_plan_step *step, const lamina_expr *expr, lm_parameter_set read,
                               size_t *column) {
    if (expr->kind == LAMINA_EXPR_CAST && expr->type.kind == LAMINA_BIGINT &&
        expr->arguments[0]->type.kind == LAMINA_INT) {
        expr = expr->arguments[0];
    }
    if (expr->kind != LAMINA_EXPR_COLUMN) return NULL;
    const lamina_plan *plan = step->plan;
    lm_plan_step *scan = NULL;
    if (expr->index >= plan->width) return NULL;
    if (plan->kind == LAMINA_PLAN_SCAN) {
        *column = expr->index;
        return plan->columns[*column] < LAMINA_MAX_COLUMNS ? step : NULL;
    }
    if (plan->kind == LAMINA_PLAN_PROJECT ||
        (plan->kind == LAMINA_PLAN_AGGREGATE && expr->index < plan->expression_count)) {
        scan = find_scan(step->inputs[0], plan->expressions[expr->index], read, column);
    } else if (plan->kind == LAMINA_PLAN_FILTER ||
               (plan->kind == LAMINA_PLAN_JOIN && !lm_join_has_ending(&((join_step *)step)->join))) {
        scan = find_scan(step->inputs[0], expr, read, column);
    }
    if (scan != NULL) step->parameters |= read;
    return scan;
}

static bool list_keys(const lm_join_table *table, size_t key, lamina_type type, key_filter *filter,
                      lamina_status *status) {
    size_t count = 0;
    if (!LM_NEW(filter->listed, table->chains, status)) return false;
    for (uint32_t head = 0; head < table->head_count; head++) {
        if (table->heads[head] == LM_NONE) continue;
        filter->listed[count++] = table->is_direct ? lm_integer_scalar(type, table->bounds->min + head)
                                                   : lm_keys_value(&table->keys, head, key, type);
    }
    filter->narrowing.conditions[0] = (lamina_condition){NULL, LAMINA_ANY_OF, filter->listed, count};
    filter->narrowing.count = 1;
    return true;
}

/* A list lets the scan use its table's key index, or else skip rows before it decodes their other columns. */
static bool narrow_scans(join_step *self) {
    const lm_join_table *table = &self->join.table;
    for (size_t i = 0; i < self->step.plan->key_count; i++) {
        key_filter *filter = &self->filters[i];
        lamina_type type = self->step.plan->keys[i].right->type;
        if (filter->scan == NULL) continue;
        uint64_t rows = lm_scan_table_rows(filter->scan);
        bool has_key = lm_scan_has_key(filter->scan, filter->narrowing.column);
        uint64_t rows_per_key =
            has_key || table->chains <= FEW_KEYS ? ROWS_PER_LISTED_KEY : ROWS_PER_KEY_WITHOUT_INDEX;
        if (table->chains <= rows / rows_per_key && !lm_type_is_wide(type) &&
            (!lm_type_is_text(type) || has_key || table->chains == 1)) {
            if (!list_keys(table, i, type, filter, lm_query_status(self->step.query))) return false;
        } else if (table->bounds[i].min <= table->bounds[i].max) {
            filter->bounds[0] = lm_integer_scalar(type, table->bounds[i].min);
            filter->bounds[1] = lm_integer_scalar(type, table->bounds[i].max);
            filter->narrowing.conditions[0] = (lamina_condition){NULL, LAMINA_GE, &filter->bounds[0], 1};
            filter->narrowing.conditions[1] = (lamina_condition){NULL, LAMINA_LE, &filter->bounds[1], 1};
            filter->narrowing.count = 2;
        }
    }
    return true;
}

/* ---- Compiling ----------------------------------------------------------------------------------- */

static bool compile_pairs(join_step *self, const lamina_join_key *pairs, size_t count, lm_node **lefts,
                          lm_node **rights) {
    for (size_t i = 0; i < count; i++) {
        if (!lm_step_add_node(&self->step, pairs[i].left, &lefts[i]) ||
            !lm_step_add_node(&self->step, pairs[i].right, &rights[i])) {
            return false;
        }
        self->table_parameters |= rights[i]->parameters;
    }
    return true;
}

static bool compile_keys(join_step *self) {
    lm_plan_step *step = &self->step;
    lm_join *join = &self->join;
    const lamina_join_key *keys = step->plan->keys;
    const lamina_join_key *band = step->plan->band;
    if (!lm_plan_is_sound(step, band == NULL || step->plan->condition != NULL) ||
        !compile_pairs(self, keys, step->plan->key_count, join->left_keys, join->right_keys) ||
        !compile_pairs(self, band, band == NULL ? 0 : 2, join->left_ends, join->right_ends)) {
        return false;
    }
    /* A table that may differ from what the same parameters gave before could not be known to have changed.
     */
    for (size_t i = 0; !step->is_volatile && i < step->plan->key_count; i++) {
        key_filter *filter = &self->filters[i];
        if (keys[i].null_matches || self->join.gives.unmatched_left) continue;
        filter->scan =
            find_scan(step->inputs[0], keys[i].left, self->table_parameters, &filter->narrowing.column);
        if (filter->scan != NULL) lm_scan_add_narrowing(filter->scan, &filter->narrowing);
    }
    return true;
}

static bool compile(lm_plan_step *step) {
    join_step *self = (join_step *)step;
    lm_join *join = &self->join;
    const lamina_plan *plan = join->plan = step->plan;
    const lamina_plan *right = plan->inputs[1];
    if (!lm_plan_is_sound(step, (size_t)plan->join < LM_LENGTH(OUTPUTS))) return false;
    join->gives = OUTPUTS[plan->join];
    size_t width = join->gives.pairs          ? plan->inputs[0]->width + right->width
                   : lm_join_has_ending(join) ? right->width
                                              : plan->inputs[0]->width;
    join->table.spool = lm_spool_for(step, right->types, right->width);
    self->joined = lm_spool_for(step, plan->types, plan->width);
    self->table_parameters = step->inputs[1]->parameters;
    if (!lm_plan_is_sound(step, plan->width == width) ||
        !LM_COMPILED_NEW(step->query, join->left_keys, plan->key_count) ||
        !LM_COMPILED_NEW(step->query, join->right_keys, plan->key_count) ||
        !LM_COMPILED_NEW(step->query, self->filters, plan->key_count)) {
        return false;
    }
    return compile_keys(self) &&
           (plan->condition == NULL || lm_step_add_node(step, plan->condition, &join->condition));
}

static bool index_band(lm_join *join, lm_stream *stream) {
    lm_join_table *table = &join->table;
    const lm_chains chains = {&table->spool, table->count, table->heads, table->head_count, table->next};
    return join->plan->band == NULL || lm_band_index(&table->band, &chains, stream, join->right_ends);
}

static bool index_table(join_step *self) {
    lm_join *join = &self->join;
    lm_stream *stream = lm_main_stream(&self->step);
    bool needs_nulls = join->gives.pairs && join->gives.unmatched_left;
    return lm_join_table_index(&join->table, stream, join->right_keys) && index_band(join, stream) &&
           (!needs_nulls || lm_rows_add_nulls(&join->table.spool.rows, &stream->scratch)) &&
           (!lm_join_has_ending(join) ||
            LM_NEW(join->table.matched, join->table.count, stream->scratch.status));
}

/* ---- Spilling ------------------------------------------------------------------------------------ */

static bool keep_joined(join_step *self, lm_scratch *scratch, const lm_batch *batch) {
    return lm_not_interrupted(self->step.query, scratch->status) &&
           (batch->count == 0 || lm_spool_add(&self->joined, scratch, batch));
}

static bool join_in_memory(join_step *self, const lm_spool *left, const lm_spool *right) {
    lm_join *join = &self->join;
    lm_stream *stream = lm_main_stream(&self->step);
    lm_stream *from = lm_stream_input(stream, 0);
    lm_probe probe = {0};
    lm_batch batch;
    lm_join_table_free(&join->table);
    for (size_t piece = 0; piece < lm_spool_pieces(right); piece++) {
        lm_scratch_reset(&stream->scratch);
        if (!lm_spool_read(right, &stream->scratch, piece, &batch) ||
            !lm_rows_add(&join->table.spool.rows, &stream->scratch, &batch)) {
            return false;
        }
    }
    lm_within_budget(self->step.query, &join->table.spool.held, join->table.spool.rows.bytes);
    if (!index_table(self)) return false;
    for (size_t piece = 0; piece < lm_spool_pieces(left); piece++) {
        lm_scratch_reset(&from->scratch);
        if (!lm_spool_read(left, &from->scratch, piece, &batch) ||
            !lm_probe_start(&probe, join, from, &batch))
            return false;
        while (!lm_probe_is_done(&probe)) {
            lm_scratch_reset(&stream->scratch);
            if (!lm_probe_next(&probe, join, stream, &batch) || !keep_joined(self, &stream->scratch, &batch))
                return false;
        }
    }
    do {
        lm_scratch_reset(&stream->scratch);
        if (!lm_probe_ending(&probe, join, &stream->scratch, &batch) ||
            !keep_joined(self, &stream->scratch, &batch)) {
            return false;
        }
    } while (batch.count > 0);
    return true;
}

/* Empties the spool. */
static bool deal_out(join_step *self, lm_spool *spool, lm_node *const *keys, unsigned level,
                     lm_partitions **partitions) {
    lm_stream *stream = lm_main_stream(&self->step);
    size_t key_count = self->step.plan->key_count;
    if (!lm_partitions_create(spool, level, partitions, stream->scratch.status)) return false;
    for (size_t piece = 0; piece < lm_spool_pieces(spool); piece++) {
        lm_batch batch;
        lm_array *values = NULL;
        lm_scratch_reset(&stream->scratch);
        if (!lm_spool_read(spool, &stream->scratch, piece, &batch)) return false;
        const lm_frame frame = lm_frame_of(stream, &batch);
        if (!lm_evaluate_all(&frame, keys, key_count, &values) ||
            !lm_partitions_add(*partitions, &stream->scratch, values, key_count, &batch)) {
            return false;
        }
    }
    lm_spool_free(spool);
    return true;
}

static bool table_fits(const join_step *self, const lm_spool *right) {
    size_t per_row = INDEX_BYTES_PER_ROW + (self->step.plan->band != NULL ? LM_BAND_BYTES_PER_ROW : 0);
    return lm_spool_bytes(right) + lm_spool_rows(right) * per_row <= self->step.query->budget / 3;
}

static bool join_spools(join_step *self, lm_spool *left, lm_spool *right, unsigned level) {
    uint64_t right_rows = lm_spool_rows(right);
    if (right_rows == 0 && lm_spool_rows(left) == 0) return true;
    if (level == MOST_LEVELS || self->step.plan->key_count == 0 ||
        (level > 0 && (table_fits(self, right) || lm_spool_pieces(right) <= 1))) {
        return join_in_memory(self, left, right);
    }
    lm_partitions *lefts = NULL;
    lm_partitions *rights = NULL;
    bool ok = deal_out(self, right, self->join.right_keys, level, &rights) &&
              deal_out(self, left, self->join.left_keys, level, &lefts);
    for (size_t i = 0; ok && i < LM_PARTITIONS; i++) {
        bool has_all = lm_spool_rows(&rights->spools[i]) == right_rows;
        ok = join_spools(self, &lefts->spools[i], &rights->spools[i], has_all ? MOST_LEVELS : level + 1);
        lm_spool_free(&lefts->spools[i]);
        lm_spool_free(&rights->spools[i]);
    }
    lm_partitions_free(lefts);
    lm_partitions_free(rights);
    return ok;
}

static bool join_spilled(join_step *self) {
    lm_plan_step *step = &self->step;
    const lamina_plan *left_plan = step->plan->inputs[0];
    lm_spool left = lm_spool_for(step, left_plan->types, left_plan->width);
    lm_spool right = self->join.table.spool;
    self->join.table.spool = lm_spool_for(step, right.rows.types, right.rows.width);
    self->spilled = left.to_file = self->joined.to_file = true;
    bool ok = lm_spool_flush(&right, &lm_main_stream(step)->scratch) &&
              lm_collect(step, step->inputs[0], &left) && join_spools(self, &left, &right, 0);
    lm_spool_free(&left);
    lm_spool_free(&right);
    lm_join_table_free(&self->join.table);
    return ok;
}

/* ---- Running ------------------------------------------------------------------------------------- */

static void release(lm_plan_step *step) {
    join_step *self = (join_step *)step;
    for (size_t i = 0; self->filters != NULL && i < step->plan->key_count; i++) {
        free(self->filters[i].listed);
        self->filters[i].listed = NULL;
        self->filters[i].narrowing.count = 0;
    }
    lm_join_table_free(&self->join.table);
    lm_spool_free(&self->joined);
    self->known_at = 0;
    self->spilled = false;
}

static bool build(join_step *self) {
    lm_plan_step *step = &self->step;
    lm_spool *right = &self->join.table.spool;
    release(step);
    if (!lm_collect(step, step->inputs[1], right)) return false;
    if (right->extents.count > 0 ||
        (step->plan->key_count > 0 && !table_fits(self, right) && right->rows.count > 0)) {
        if (!join_spilled(self)) return false;
    } else if (!index_table(self) || !narrow_scans(self)) {
        return false;
    }
    self->known_at = step->query->clock;
    return true;
}

/* Then the left input need not be read. */
static bool gives_nothing(const join_step *self) {
    return self->join.table.count == 0 && !self->join.gives.unmatched_left;
}

static bool prepare(lm_plan_step *step) {
    join_step *self = (join_step *)step;
    lm_join_table *table = &self->join.table;
    lm_parameter_set read = self->spilled ? step->parameters : self->table_parameters;
    if (!lm_still_known(step->query, self->known_at, read) && !build(self)) return false;
    if (self->spilled) lm_step_offer_spool(step, &self->joined);
    if (self->spilled || gives_nothing(self)) return true;
    if (table->matched != NULL) memset(table->matched, 0, table->count * sizeof *table->matched);
    if (!lm_step_prepare_input(step)) return false;
    step->has_ending |= lm_join_has_ending(&self->join);
    return true;
}

static bool rewind_join(lm_stream *stream, lm_span_of_morsels span) {
    const join_step *step = (join_step *)stream->step;
    join_stream *self = (join_stream *)stream;
    self->probe = (lm_probe){0};
    self->closes = span.closes;
    self->left_ended = gives_nothing(step);
    if (step->spilled) lm_spool_stream_rewind(stream, &step->joined, span);
    return step->spilled || self->left_ended || lm_stream_rewind_input(stream, span);
}

static bool next(lm_stream *stream, lm_batch *batch) {
    const join_step *step = (join_step *)stream->step;
    join_stream *self = (join_stream *)stream;
    if (step->spilled) return lm_spool_stream_next(stream, batch);
    while (!self->left_ended) {
        if (lm_probe_is_done(&self->probe)) {
            lm_stream *from = lm_stream_input(stream, 0);
            if (!lm_stream_next(from, batch)) return false;
            self->left_ended = batch->count == 0;
            if (self->left_ended) break;
            if (!lm_probe_start(&self->probe, &step->join, from, batch)) return false;
        }
        lm_scratch_reset(&stream->scratch);
        if (!lm_not_interrupted(step->step.query, stream->scratch.status) ||
            !lm_probe_next(&self->probe, &step->join, stream, batch)) {
            return false;
        }
        if (batch->count > 0) return true;
    }
    return !self->closes || lm_probe_ending(&self->probe, &step->join, &stream->scratch, batch);
}

const lm_operator lm_join_operator = {sizeof(join_step), sizeof(join_stream), true, compile,
                                      prepare,           rewind_join,         next, .release = release};
