#include "query/grouper.h"

static void free_groups(lm_grouper *self) {
    for (size_t i = 0; self->pairs != NULL && i < self->grouping->measure_count; i++) {
        lm_tallies_free(&self->tallies[i]);
        lm_grouper_free(&self->pairs[i]);
    }
    free(self->tallies);
    free(self->pairs);
    self->tallies = NULL;
    self->pairs = NULL;
    lm_keys_free(&self->keys);
    lm_within_budget(self->grouping->step->query, &self->held, 0);
}

void lm_grouper_free(lm_grouper *grouper) {
    if (grouper->grouping == NULL) return;
    free_groups(grouper);
    lm_partitions_free(grouper->spilled);
    grouper->spilled = NULL;
}

static bool start(lm_grouper *self, lamina_status *status) {
    const lm_grouping *grouping = self->grouping;
    if (self->pairs != NULL) return true;
    self->keys.width = grouping->key_count;
    if (!LM_NEW(self->tallies, grouping->measure_count, status) ||
        !LM_NEW(self->pairs, grouping->measure_count, status)) {
        return false;
    }
    for (size_t i = 0; i < grouping->measure_count; i++) {
        self->tallies[i].measure = &grouping->measures[i];
        if (!grouping->measures[i].plan->distinct) continue;
        self->pairs[i] = (lm_grouper){&grouping->pairings[i], .may_spill = self->may_spill};
    }
    return true;
}

static bool add_keys(lm_grouper *self, lm_scratch *scratch, const lm_array *keys, uint32_t count,
                     lm_numbers *numbers) {
    if (!start(self, scratch->status) || !lm_keys_add(&self->keys, scratch, keys, count, numbers))
        return false;
    for (size_t i = 0; i < self->grouping->measure_count; i++) {
        if (!lm_tallies_cover(&self->tallies[i], self->keys.count, scratch->status)) return false;
    }
    return true;
}

static bool array_of_groups(const lm_grouper *self, lm_scratch *scratch, const uint32_t *groups,
                            uint32_t count, lm_array *array) {
    int64_t *words = NULL;
    if (!LM_TAKE(scratch, words, count)) return false;
    for (size_t row = 0; row < count; row++) words[row] = groups[row];
    *array = (lm_array){LM_BIGINT_TYPE, .size = count, .words = words, .bounds = {0, self->keys.count - 1}};
    return true;
}

static bool add_pairs(lm_grouper *self, size_t measure, lm_scratch *scratch, lm_grouped *rows,
                      const lm_array *arguments) {
    lm_grouper *pairs = &self->pairs[measure];
    lm_array columns[3];
    for (size_t i = 1; i < pairs->grouping->key_count; i++) columns[i] = arguments[i - 1];
    bool ok = lm_numbers_spread(scratch, &rows->numbers, rows->count) &&
              array_of_groups(self, scratch, rows->numbers.of_row, rows->count, columns) &&
              lm_grouper_add(pairs, scratch, &(lm_batch){rows->count, columns});
    self->overflowed |= pairs->overflowed;
    return ok;
}

/* Leaves the arguments with the rows that pass, whose groups go to `passed`. */
static bool filter_rows(lm_scratch *scratch, lm_grouped *rows, lm_array *arguments, size_t argument_count,
                        lm_grouped *passed) {
    uint32_t *chosen = NULL;
    uint32_t *groups = NULL;
    if (!lm_numbers_spread(scratch, &rows->numbers, rows->count) || !LM_TAKE(scratch, chosen, rows->count) ||
        !LM_TAKE(scratch, groups, rows->count)) {
        return false;
    }
    *passed = (lm_grouped){lm_array_true_rows(&arguments[argument_count], rows->count, chosen),
                           .numbers.of_row = groups};
    lm_gather_codes(rows->numbers.of_row, chosen, passed->count, groups);
    return lm_arrays_select(scratch, arguments, argument_count, chosen, passed->count);
}

static bool measure_rows(lm_grouper *self, lm_scratch *scratch, lm_grouped *rows, lm_array *arguments) {
    for (size_t i = 0; i < self->grouping->measure_count; i++) {
        const lamina_measure_plan *plan = self->grouping->measures[i].plan;
        lm_grouped passed;
        lm_grouped *taken = plan->filter != NULL ? &passed : rows;
        if (plan->filter != NULL && !filter_rows(scratch, rows, arguments, plan->argument_count, &passed))
            return false;
        if (taken->count > 0 &&
            !(plan->distinct ? add_pairs(self, i, scratch, taken, arguments)
                             : lm_tallies_add(&self->tallies[i], scratch, taken, arguments))) {
            return false;
        }
        arguments += plan->argument_count + (plan->filter != NULL);
    }
    return true;
}

/* Leaves the batch with the rows whose groups are in memory. */
static bool spill_new_groups(lm_grouper *self, lm_scratch *scratch, lm_batch *batch, lm_grouped *known) {
    const lm_grouping *grouping = self->grouping;
    lm_numbers numbers;
    uint32_t *kept = NULL;
    uint32_t *others = NULL;
    uint32_t *groups = NULL;
    uint32_t other_count = 0;
    if (!lm_keys_find(&self->keys, scratch, batch->columns, batch->count, &numbers) ||
        !lm_numbers_spread(scratch, &numbers, batch->count) || !LM_TAKE(scratch, kept, batch->count) ||
        !LM_TAKE(scratch, others, batch->count) || !LM_TAKE(scratch, groups, batch->count)) {
        return false;
    }
    *known = (lm_grouped){.numbers.of_row = groups};
    for (uint32_t row = 0; row < batch->count; row++) {
        if (numbers.of_row[row] == LM_NONE) {
            others[other_count++] = row;
        } else {
            groups[known->count] = numbers.of_row[row];
            kept[known->count++] = row;
        }
    }
    lm_batch spilled;
    return lm_batch_select(scratch, batch, grouping->input_width, others, other_count, &spilled) &&
           lm_partitions_add(self->spilled, scratch, spilled.columns, grouping->key_count, &spilled) &&
           lm_batch_select(scratch, batch, grouping->input_width, kept, known->count, batch);
}

static bool mind_budget(lm_grouper *self, lamina_status *status) {
    const lm_grouping *grouping = self->grouping;
    size_t bytes = lm_keys_bytes(&self->keys);
    for (size_t i = 0; i < grouping->measure_count; i++) {
        bytes +=
            self->tallies[i].count * grouping->measures[i].methods->tally_size + self->tallies[i].heap_bytes;
    }
    if (lm_within_budget(grouping->step->query, &self->held, bytes) || self->spilled != NULL ||
        grouping->key_count == 0) {
        return true;
    }
    self->overflowed = !self->may_spill;
    if (self->overflowed) return lm_no_memory(status);
    const lm_spool model = lm_spool_for(grouping->step, grouping->input_types, grouping->input_width);
    return lm_partitions_create(&model, self->level, &self->spilled, status);
}

bool lm_grouper_add(lm_grouper *grouper, lm_scratch *scratch, lm_batch *batch) {
    lm_grouped rows = {.count = batch->count};
    if (grouper->spilled != NULL ? !spill_new_groups(grouper, scratch, batch, &rows)
                                 : !add_keys(grouper, scratch, batch->columns, batch->count, &rows.numbers)) {
        return false;
    }
    return rows.count == 0 ||
           (measure_rows(grouper, scratch, &rows, batch->columns + grouper->grouping->key_count) &&
            mind_budget(grouper, scratch->status));
}

/* Reads the keys of as many groups from `first` on as make a batch, with room for the measures after them. */
static bool read_keys(const lm_grouper *self, lm_scratch *scratch, uint32_t first, lm_batch *batch) {
    const lm_grouping *grouping = self->grouping;
    const lamina_query *query = grouping->step->query;
    uint32_t rest = self->keys.count - first;
    batch->count = rest < query->batch_rows ? rest : query->batch_rows;
    return lm_not_interrupted(query, scratch->status) &&
           LM_TAKE(scratch, batch->columns, grouping->key_count + grouping->measure_count) &&
           lm_keys_read(&self->keys, scratch, grouping->input_types, first, batch->count, batch->columns);
}

/* `renumbered` has the group here of each of the other's. */
static bool absorb_pairs(lm_grouper *self, size_t measure, lm_scratch *scratch, const lm_grouper *other,
                         const uint32_t *renumbered) {
    const lm_scratch mark = *scratch;
    lm_batch batch;
    for (uint32_t first = 0; first < other->keys.count; first += batch.count) {
        uint32_t *groups = NULL;
        lm_numbers unused;
        if (!read_keys(other, scratch, first, &batch) || !LM_TAKE(scratch, groups, batch.count)) return false;
        for (uint32_t row = 0; row < batch.count; row++) groups[row] = renumbered[batch.columns->words[row]];
        if (!array_of_groups(self, scratch, groups, batch.count, batch.columns) ||
            !add_keys(&self->pairs[measure], scratch, batch.columns, batch.count, &unused)) {
            return false;
        }
        lm_scratch_return_to(scratch, &mark);
    }
    return true;
}

bool lm_grouper_absorb(lm_grouper *grouper, lm_scratch *scratch, lm_grouper *other) {
    const lm_grouping *grouping = grouper->grouping;
    uint32_t *renumbered = NULL;
    if (other->keys.count == 0) return true;
    if (!LM_TAKE(scratch, renumbered, other->keys.count)) return false;
    const lm_scratch mark = *scratch;
    lm_batch batch;
    for (uint32_t first = 0; first < other->keys.count; first += batch.count) {
        lm_numbers numbers;
        if (!read_keys(other, scratch, first, &batch) ||
            !add_keys(grouper, scratch, batch.columns, batch.count, &numbers) ||
            !lm_numbers_spread(scratch, &numbers, batch.count)) {
            return false;
        }
        memcpy(renumbered + first, numbers.of_row, batch.count * sizeof *renumbered);
        lm_scratch_return_to(scratch, &mark);
    }
    for (size_t i = 0; i < grouping->measure_count; i++) {
        lm_tallies *tallies = &grouper->tallies[i];
        if (grouping->measures[i].plan->distinct &&
            !absorb_pairs(grouper, i, scratch, &other->pairs[i], renumbered)) {
            return false;
        }
        for (uint32_t group = 0; group < other->keys.count; group++) {
            void *tally = lm_tally(tallies, renumbered[group]);
            if (!tallies->measure->methods->merge(tallies, tally, lm_tally(&other->tallies[i], group),
                                                  scratch->status)) {
                return false;
            }
        }
    }
    return true;
}

static bool measure_pairs(void *tallies, lm_scratch *scratch, lm_batch *pairs) {
    uint32_t *groups = NULL;
    if (!LM_TAKE(scratch, groups, pairs->count)) return false;
    for (uint32_t row = 0; row < pairs->count; row++) groups[row] = (uint32_t)pairs->columns->words[row];
    return lm_tallies_add(tallies, scratch, &(lm_grouped){pairs->count, .numbers.of_row = groups},
                          pairs->columns + 1);
}

static bool read_results(const lm_tallies *tallies, lm_scratch *scratch, uint32_t first, uint32_t count,
                         lm_array *results) {
    const lm_measure *measure = tallies->measure;
    lamina_value *values = NULL;
    if (!LM_TAKE_ZEROED(scratch, values, count)) return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!measure->methods->result(measure, lm_tally(tallies, first + i), scratch, &values[i]))
            return false;
    }
    return lm_array_of_values(scratch, measure->plan->type, values, count, results);
}

static bool give_groups(lm_grouper *self, lm_scratch *scratch, lm_group_taker *take, void *context) {
    const lm_grouping *grouping = self->grouping;
    const lm_scratch mark = *scratch;
    for (size_t i = 0; self->keys.count > 0 && i < grouping->measure_count; i++) {
        if (!grouping->measures[i].plan->distinct) continue;
        if (!lm_grouper_finish(&self->pairs[i], scratch, measure_pairs, &self->tallies[i])) return false;
    }
    lm_batch batch;
    for (uint32_t first = 0; first < self->keys.count; first += batch.count) {
        if (!read_keys(self, scratch, first, &batch)) return false;
        for (size_t i = 0; i < grouping->measure_count; i++) {
            if (!read_results(&self->tallies[i], scratch, first, batch.count,
                              &batch.columns[grouping->key_count + i])) {
                return false;
            }
        }
        if (!take(context, scratch, &batch)) return false;
        lm_scratch_return_to(scratch, &mark);
    }
    return true;
}

static bool add_spool(lm_grouper *self, lm_scratch *scratch, const lm_spool *spool) {
    const lm_scratch mark = *scratch;
    for (size_t piece = 0; piece < lm_spool_pieces(spool); piece++) {
        lm_batch batch;
        if (!lm_spool_read(spool, scratch, piece, &batch) || !lm_grouper_add(self, scratch, &batch))
            return false;
        lm_scratch_return_to(scratch, &mark);
    }
    return true;
}

bool lm_grouper_finish(lm_grouper *grouper, lm_scratch *scratch, lm_group_taker *take, void *context) {
    lm_numbers unused;
    if (grouper->grouping->key_count == 0 && !add_keys(grouper, scratch, NULL, 1, &unused)) return false;
    if (!give_groups(grouper, scratch, take, context)) return false;
    free_groups(grouper);
    bool ok = true;
    for (size_t i = 0; ok && grouper->spilled != NULL && i < LM_PARTITIONS; i++) {
        lm_grouper part = {grouper->grouping, .may_spill = true, .level = grouper->level + 1};
        ok = add_spool(&part, scratch, &grouper->spilled->spools[i]);
        lm_spool_free(&grouper->spilled->spools[i]);
        ok = ok && lm_grouper_finish(&part, scratch, take, context);
        lm_grouper_free(&part);
    }
    return ok;
}
