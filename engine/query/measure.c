#include "query/measure.h"

/* A sum has no methods here, as they depend on what it adds. */
static const struct {
    const char *name;
    size_t fewest_arguments;
    size_t most_arguments;
    const lm_measure_methods *methods;
    int variant;
} MEASURES[] = {
    {"count", 0, 1, &lm_count_methods, 0},
    {"sum", 1, 1, NULL, LM_TOTAL},
    {"avg", 1, 1, NULL, LM_MEAN},
    {"min", 1, 1, &lm_extreme_methods, LM_LEAST},
    {"max", 1, 1, &lm_extreme_methods, LM_GREATEST},
    {"var_pop", 1, 1, &lm_variance_methods, 0},
    {"var_samp", 1, 1, &lm_variance_methods, LM_OF_SAMPLE},
    {"stddev_pop", 1, 1, &lm_variance_methods, LM_ROOT},
    {"stddev_samp", 1, 1, &lm_variance_methods, LM_OF_SAMPLE | LM_ROOT},
    {"percentile", 2, 2, &lm_percentile_methods, 0},
    {"group_concat", 2, 2, &lm_concat_methods, 0},
    {"first", 1, 1, &lm_first_methods, 0},
    {"only", 1, 1, &lm_only_methods, 0},
    {"at_min", 2, 2, &lm_at_extreme_methods, LM_LEAST},
    {"at_max", 2, 2, &lm_at_extreme_methods, LM_GREATEST},
};

static const lm_measure_methods *sum_methods(lamina_type type) {
    if (lm_type_is_boxed(type)) return &lm_any_sum_methods;
    return lm_type_is_real(type) ? &lm_real_sum_methods : &lm_integer_sum_methods;
}

bool lm_measure_bind(const lamina_measure_plan *plan, lm_measure *measure, lamina_status *status) {
    for (size_t i = 0; i < LM_LENGTH(MEASURES); i++) {
        if (strcmp(MEASURES[i].name, plan->function) != 0 ||
            plan->argument_count < MEASURES[i].fewest_arguments ||
            plan->argument_count > MEASURES[i].most_arguments) {
            continue;
        }
        *measure = (lm_measure){plan, MEASURES[i].methods, .variant = MEASURES[i].variant};
        if (plan->argument_count > 0) measure->input = plan->arguments[0]->type;
        if (measure->methods == NULL) measure->methods = sum_methods(measure->input);
        return true;
    }
    return lm_fail(status, LAMINA_INVALID, "there is no aggregate '%s' of %zu arguments", plan->function,
                   plan->argument_count);
}

bool lm_fail_in_measure(const lm_measure *measure, lamina_status *status) {
    return measure->plan->label == NULL ? false : lm_fail_in(status, "%s", measure->plan->label);
}

bool lm_tallies_cover(lm_tallies *tallies, size_t count, lamina_status *status) {
    size_t size = tallies->measure->methods->tally_size;
    if (count <= tallies->count) return true;
    tallies->items = lm_grow(tallies->items, &tallies->capacity, count, size);
    if (tallies->items == NULL || tallies->capacity < count) return lm_no_memory(status);
    memset(lm_tally(tallies, tallies->count), 0, (count - tallies->count) * size);
    tallies->count = count;
    return true;
}

void lm_tallies_free(lm_tallies *tallies) {
    const lm_measure_methods *methods = tallies->measure->methods;
    for (size_t i = 0; methods->release != NULL && i < tallies->count; i++)
        methods->release(lm_tally(tallies, i));
    free(tallies->items);
    *tallies = (lm_tallies){.measure = tallies->measure};
}

bool lm_tallies_clear_one(lm_tallies *tallies, lamina_status *status) {
    const lm_measure_methods *methods = tallies->measure->methods;
    if (tallies->count > 0 && methods->release != NULL) methods->release(tallies->items);
    tallies->count = 0;
    return lm_tallies_cover(tallies, 1, status);
}

bool lm_tallies_add(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *arguments) {
    const lm_measure *measure = tallies->measure;
    size_t argument_count = measure->plan->argument_count;
    bool added = false;
    if (measure->methods->add_batch != NULL &&
        !measure->methods->add_batch(tallies, scratch, rows, argument_count > 0 ? arguments : NULL, &added)) {
        return false;
    }
    if (added) return true;
    if (!lm_numbers_spread(scratch, &rows->numbers, rows->count)) return false;
    for (uint32_t row = 0; row < rows->count; row++) {
        lamina_value values[2] = {0};
        for (size_t i = 0; i < argument_count; i++) values[i] = lm_array_value(&arguments[i], row);
        if (lm_measure_passes_over(measure, values)) continue;
        if (!measure->methods->add(tallies, lm_tally(tallies, rows->numbers.of_row[row]), values,
                                   scratch->status)) {
            return false;
        }
    }
    return true;
}

/* ---- One group, for the caller ------------------------------------------------------------------- */

struct lamina_accumulator {
    lm_measure measure;
    lm_tallies tallies;
    lm_scratch scratch;
    char room[LAMINA_WIDE_BYTES];
};

lamina_code lamina_accumulator_open(const lamina_measure_plan *measure, lamina_accumulator **accumulator,
                                    lamina_status *status) {
    lamina_accumulator *opened = NULL;
    *accumulator = NULL;
    if (!LM_NEW(opened, 1, status)) return status->code;
    opened->tallies.measure = &opened->measure;
    if (!lm_measure_bind(measure, &opened->measure, status) ||
        !lm_tallies_cover(&opened->tallies, 1, status)) {
        free(opened);
        return status->code;
    }
    *accumulator = opened;
    return lm_result(true, status);
}

void lamina_accumulator_close(lamina_accumulator *accumulator) {
    if (accumulator == NULL) return;
    lm_tallies_free(&accumulator->tallies);
    lm_scratch_free(&accumulator->scratch);
    free(accumulator);
}

static bool accumulate(lamina_accumulator *self, const lamina_value *arguments, bool adds,
                       lamina_status *status) {
    const lm_measure *measure = &self->measure;
    lamina_value values[2] = {0};
    for (size_t i = 0; i < measure->plan->argument_count; i++) values[i] = lm_scalar_import(&arguments[i]);
    if (!adds && measure->methods->remove == NULL) {
        return lm_fail(status, LAMINA_INVALID, "%s cannot take back a row", measure->plan->function);
    }
    return lm_measure_passes_over(measure, values) ||
           (adds ? measure->methods->add : measure->methods->remove)(&self->tallies, self->tallies.items,
                                                                     values, status);
}

lamina_code lamina_accumulator_add(lamina_accumulator *accumulator, const lamina_value *arguments,
                                   lamina_status *status) {
    return lm_result(accumulate(accumulator, arguments, true, status), status);
}

lamina_code lamina_accumulator_remove(lamina_accumulator *accumulator, const lamina_value *arguments,
                                      lamina_status *status) {
    return lm_result(accumulate(accumulator, arguments, false, status), status);
}

lamina_code lamina_accumulator_result(lamina_accumulator *accumulator, lamina_value *result,
                                      lamina_status *status) {
    const lm_measure *measure = &accumulator->measure;
    lamina_value value = {0};
    accumulator->scratch.status = status;
    lm_scratch_reset(&accumulator->scratch);
    bool ok = measure->methods->result(measure, accumulator->tallies.items, &accumulator->scratch, &value);
    *result = lm_scalar_export(&value, accumulator->room);
    return lm_result(ok, status);
}
